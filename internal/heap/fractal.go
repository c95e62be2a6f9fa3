package heap

import (
	"sync"

	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// The kinds of heap ID, with version 0, as the high half of its first byte gives them
// (specification III.G).
const (
	managedID = 0x00
	hugeID    = 0x10
	tinyID    = 0x20
)

// Fractal is a fractal heap (specification III.G), safe for concurrent use. It reads any, and
// appends to those that it made.
//
// It keeps the blocks that it reads, so a reader of a live file opens it after reading whatever
// holds the IDs.
type Fractal struct {
	s    *store.Store
	addr int
	size int // of the header's allocation

	mu sync.Mutex
	header
	filters []filter.Filter
	blocks  map[int][]byte // direct blocks by heap offset
	cached  int            // their total size
	recent  block
	huge    *btree.Tree // opened when first needed
	appender
}

// block is a direct block (specification III.G), whole and unfiltered.
type block struct {
	offset, addr int
	data         []byte
}

func (b *block) holds(offset int) bool { return offset >= b.offset && offset-b.offset < len(b.data) }

// OpenFractal reads the header at addr.
func OpenFractal(s *store.Store, addr int) (*Fractal, error) {
	h := &Fractal{s: s, addr: addr}
	encoded, after, err := readHeader(s, addr)
	if err == nil {
		h.header, err = decodeHeader(encoded, s.Sizes())
	}
	if err == nil && h.pipeline != nil {
		h.filters, err = format.DecodePipeline(h.pipeline, s.Sizes())
	}
	if err != nil {
		return nil, h.failure(err)
	}
	h.size = len(encoded)
	if ledger, ok := decodeLedger(encoded, after); ok && h.resume(ledger) {
		h.size = store.AnchorSize
	}
	return h, nil
}

func (h *Fractal) failure(err error) error { return located("fractal heap", h.addr, err) }

// Addr returns the address of the header, which never changes.
func (h *Fractal) Addr() int { return h.addr }

// IDSize returns the length of the heap's IDs.
func (h *Fractal) IDSize() int { return h.idSize }

// Get returns the object that id names. The bytes are read-only and stay valid; those of a tiny
// object are part of id.
func (h *Fractal) Get(id []byte) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	object, err := h.get(id)
	return object, h.failure(err)
}

func (h *Fractal) get(id []byte) ([]byte, error) {
	c := format.NewCursor(id, h.s.Sizes())
	first := c.U8()
	switch first & 0xf0 {
	case managedID:
		offset, n := c.Uint(h.offsetSize()), c.Uint(h.lengthSize())
		if c.Err() != nil {
			return nil, c.Err()
		}
		return h.managed(offset, n)
	case hugeID:
		object, err := h.findHuge(&c)
		if err != nil {
			return nil, err
		}
		return h.load(object.entry, object.size)
	case tinyID:
		const longestShortID = 18
		n := first & 0x0f
		if h.idSize > longestShortID {
			n = n<<8 | c.U8()
		}
		object := c.Bytes(n + 1)
		return object, c.Err()
	}
	return nil, errs.Corrupt("ID %x is of no known kind", id)
}

func (h *Fractal) managed(offset, n int) ([]byte, error) {
	b := &h.open
	if !b.holds(offset) {
		if b = &h.recent; !b.holds(offset) {
			found, err := h.blockAt(offset)
			if err != nil {
				return nil, err
			}
			*b = found
		}
	}
	start := offset - b.offset
	if start < h.blockOverhead() || n == 0 || n > len(b.data)-start {
		return nil, errs.Corrupt("an object of %d bytes at offset %d does not lie inside a block", n, offset)
	}
	return b.data[start : start+n : start+n], nil
}

// Visit lists the header, the blocks, the huge objects and any free-space manager, and verifies all
// but the objects. Call it when nothing waits for Flush.
func (h *Fractal) Visit(fn store.Visit) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	fn("fractal heap header", h.addr, h.size)
	err := h.visitBlock(&h.root, 0, h.startSize, h.rootRows, fn)
	if err == nil {
		err = h.visitHuge(fn)
	}
	if err == nil && h.freeManager != format.Undefined {
		err = visitFreeSpace(h.s, h.freeManager, fn)
	}
	return h.failure(err)
}

// visitFreeSpace verifies and lists the header and the section list of the free-space manager at
// addr (specification III.H).
func visitFreeSpace(s *store.Store, addr int, fn store.Visit) error {
	const what = "free-space manager"
	sizes := s.Sizes()
	size := 18 + 7*sizes.Length + sizes.Offset
	b, err := btree.ReadBlock(s, "FSHD", what, addr, size)
	if err != nil {
		return err
	}
	fn(what, addr, size)
	c := format.NewCursor(b[len(b)-sizes.Offset-2*sizes.Length:], sizes)
	list, used, allocated := c.Addr(), c.Length(), c.Length()
	if c.Err() != nil || list == format.Undefined {
		return located(what, addr, c.Err())
	}
	if err := s.Check(list, allocated); err != nil {
		return located(what, addr, err)
	}
	if _, err := btree.ReadBlock(s, "FSSE", "free-space sections", list, used); err != nil {
		return err
	}
	fn("free-space sections", list, allocated)
	return nil
}
