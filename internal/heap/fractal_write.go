package heap

import (
	"errors"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// Kind says what a heap is for.
type Kind int

// The kinds of heap that can be written.
const (
	Links      Kind = iota // 7-byte IDs
	Attributes             // 8-byte IDs
)

// blank returns the header of an empty heap. Its table is libhdf5's, but only what fits the smallest
// block is a managed object, so that no block is ever skipped. Direct blocks have no checksum and
// there is no free-space manager: either would make an append rewrite published bytes.
func blank(kind Kind) header {
	h := header{
		idSize: 7, table: table{width: 4, startSize: 512, maxDirect: 64 << 10, offsetBits: 32}, startRows: 1,
		hugeTree: format.Undefined, freeManager: format.Undefined, root: entry{addr: format.Undefined},
	}
	if kind == Attributes {
		h.idSize, h.startSize, h.offsetBits = 8, 1024, 40
	}
	h.maxManaged = h.startSize - len(directStart) - format.Native.Offset - h.offsetSize()
	return h
}

// appender is the state of a heap that h5 made and nothing else has edited.
type appender struct {
	ledger
	appendable bool

	open    block // the last direct block, once something has been inserted
	written int   // how much of it is on disk; 0 until all of it has been written once

	dirty      bool
	gainedHuge bool
	onDisk     bool   // the header has been written, and something published may point at it
	queued     []byte // the last header that went out as a flip
}

// NewFractal allocates the header of an empty heap, which Flush writes.
func NewFractal(s *store.Store, kind Kind) *Fractal {
	return &Fractal{
		s: s, addr: s.AllocAnchor(), size: store.AnchorSize, header: blank(kind),
		appender: appender{appendable: true, dirty: true},
	}
}

// resume adopts a ledger if the heap is laid out as appending expects.
func (h *Fractal) resume(l ledger) bool {
	ours := func(kind Kind) bool {
		want := blank(kind)
		return h.table == want.table && h.idSize == want.idSize && h.maxManaged == want.maxManaged
	}
	ok := (ours(Links) || ours(Attributes)) && h.s.Sizes() == format.Native &&
		h.flags == 0 && h.pipeline == nil && h.freeManager == format.Undefined &&
		l.tail >= 0 && l.tail <= h.allocated && (l.tail == 0) == (h.root.addr == format.Undefined) &&
		h.allocated <= h.span && h.lastHugeID == h.hugeCount
	if ok {
		h.appender = appender{ledger: l, appendable: true, onDisk: true}
	}
	return ok
}

// Appendable reports whether the heap takes Insert and Remove. If not, another program made or
// edited it, and the caller moves what is alive to a new one.
func (h *Fractal) Appendable() bool { return h.appendable }

// Usage returns the bytes of all objects ever inserted, and of those since removed. Only a rebuild
// wins the latter back.
func (h *Fractal) Usage() (total, dead int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.total, h.dead
}

var errForeign = errs.Unsupported("another program made or edited it, so it cannot be appended to")

// Insert adds a copy of object, which must not be empty, and appends its ID to id.
func (h *Fractal) Insert(id, object []byte) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var err error
	switch {
	case !h.appendable:
		err = errForeign
	case len(object) == 0:
		err = errors.New("an object cannot be empty")
	case len(object) > h.maxManaged:
		id, err = h.insertHuge(id, object)
	default:
		id, err = h.insertManaged(id, object)
	}
	if err != nil {
		return nil, h.failure(err)
	}
	h.total, h.dirty = h.total+len(object), true
	return id, nil
}

// Remove counts an object as dead. It stays readable, as the published file needs it to.
func (h *Fractal) Remove(id []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.appendable {
		return h.failure(errForeign)
	}
	c := format.NewCursor(id, format.Native)
	var size int
	if c.U8() == hugeID {
		object, err := h.findHuge(&c)
		c.Fail(err)
		size = object.size
	} else {
		c.Skip(h.offsetSize())
		size = c.Uint(h.lengthSize())
	}
	if c.Err() == nil {
		h.dead, h.dirty = h.dead+size, true
	}
	return h.failure(c.Err())
}

func (h *Fractal) insertManaged(id, object []byte) ([]byte, error) {
	if h.open.data == nil && h.tail > 0 {
		last, err := h.blockAt(h.tail - 1)
		if err != nil {
			return nil, err
		}
		if last.offset+len(last.data) != h.allocated || h.tail-last.offset < h.prefixSize() {
			return nil, errs.Corrupt("its objects end at offset %d, which is not in the last block", h.tail)
		}
		h.open, h.written, h.recent = last, h.tail-last.offset, block{}
	}
	if len(object) > h.allocated-h.tail {
		if err := h.addBlock(); err != nil {
			return nil, err
		}
	}
	id = format.AppendUint(append(id, managedID), h.tail, h.offsetSize())
	copy(h.open.data[h.tail-h.open.offset:], object)
	h.tail, h.free, h.managedCount = h.tail+len(object), h.free-len(object), h.managedCount+1
	return format.AppendUint(id, len(object), h.lengthSize()), nil
}

// writeOpen sends out what the open block has gained.
func (h *Fractal) writeOpen() {
	used := h.tail - h.open.offset
	switch {
	case h.open.data == nil:
	case h.written == 0:
		h.s.Write(h.open.addr, h.open.data)
	case h.written < used:
		h.s.Write(h.open.addr+h.written, h.open.data[h.written:used])
	}
	h.written = used
}

// addBlock opens the next direct block. Blocks follow each other without gaps, so it starts at the
// offset that equals the size of all so far.
func (h *Fractal) addBlock() error {
	offset := h.allocated
	if offset == h.span {
		if err := h.growRoot(); err != nil {
			return err
		}
	}
	e, _, size, err := h.descend(offset, func(e *entry, offset, rows int) error {
		if e.addr == format.Undefined && e.children == nil {
			e.children = noChildren(rows * h.width)
		}
		err := h.expand(e, offset, rows)
		if err == nil {
			h.retire(e)
		}
		return err
	})
	if err != nil {
		return err
	}
	h.writeOpen()
	e.addr = h.s.Alloc(size)
	data := h.appendPrefix(make([]byte, 0, size), directStart, offset)
	h.open, h.written = block{offset: offset, addr: e.addr, data: data[:size]}, 0
	h.tail, h.allocated = offset+len(data), offset+size
	if h.rootRows > 0 {
		h.cursor = h.allocated
	} else {
		e.changed = true
	}
	return nil
}

func noChildren(n int) []entry { return slices.Repeat([]entry{{addr: format.Undefined}}, n) }

// retire frees the stored copy of an expanded indirect block, and has Flush write another.
func (h *Fractal) retire(e *entry) {
	if e.addr != format.Undefined {
		h.s.Free(e.addr, h.indirectSize(len(e.children)/h.width))
	}
	e.addr, e.changed = format.Undefined, true
}

// growRoot makes the root a direct block, then a table of one row, then of twice the rows.
func (h *Fractal) growRoot() error {
	rows := min(max(2*h.rootRows, 1), h.maxRows())
	switch {
	case h.span == 0:
		h.span, h.free = h.startSize, h.maxManaged
		return nil
	case rows == h.rootRows:
		return errs.Limit("it is full: the format allows %d bytes of links or attributes on one object", h.span)
	case h.rootRows == 0:
		h.root = entry{addr: format.Undefined, children: []entry{{addr: h.root.addr}}}
		h.free -= h.maxManaged
	default:
		if err := h.expand(&h.root, 0, h.rootRows); err != nil {
			return err
		}
		h.retire(&h.root)
	}
	h.root.children = append(h.root.children, noChildren(rows*h.width-len(h.root.children))...)
	h.free += h.capacity(rows) - h.capacity(h.rootRows)
	h.rootRows, h.span = rows, h.rowOffset(rows)
	return nil
}

// capacity returns the room for objects in a full table. The header counts it as free from the start.
func (h *Fractal) capacity(rows int) (n int) {
	for row := range rows {
		if row < h.directRows() {
			n += h.width * (h.blockSize(row) - h.prefixSize())
		} else {
			n += h.width * h.capacity(h.childRows(row))
		}
	}
	return n
}

// writeIndirect gives fresh space to every changed indirect block at or below e.
func (h *Fractal) writeIndirect(e *entry, offset int) {
	changed := e.changed
	if e.changed = false; !changed || e.children == nil {
		return
	}
	b := h.appendPrefix(make([]byte, 0, h.indirectSize(len(e.children)/h.width)), indirectStart, offset)
	for i := range e.children {
		h.writeIndirect(&e.children[i], offset)
		b = format.AppendAddr(b, e.children[i].addr)
		offset += h.blockSize(i / h.width)
	}
	b = format.AppendChecksum(b, 0)
	e.addr = h.s.Alloc(len(b))
	h.s.Write(e.addr, b)
}

// Flush writes what has changed, for the next commit to publish. The heap stays usable.
//
// A header that points at new blocks waits for them to be durable. Any other is harmless if it
// lands early, as it only claims more of the last block; so it goes out with the data, and the
// commit saves a sync. Either way it is durable before anything that holds a new ID.
func (h *Fractal) Flush() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.dirty {
		return nil
	}
	wait := h.root.changed || h.gainedHuge
	if h.queued != nil && !wait { // a write must not overtake an earlier flip
		current, err := h.s.Read(h.addr, len(h.queued))
		if err != nil {
			return h.failure(err)
		}
		wait = !slices.Equal(current, h.queued)
	}
	h.writeOpen()
	h.writeIndirect(&h.root, 0)
	if h.gainedHuge {
		var err error
		if h.hugeTree, err = h.huge.Flush(); err != nil {
			return h.failure(err)
		}
	}
	anchor := h.appendTo(h.encode(format.Native))[:store.AnchorSize]
	h.dirty, h.gainedHuge, h.queued = false, false, nil
	if wait && h.onDisk {
		h.queued = anchor
		return h.failure(h.s.Flip(store.Prepare, h.addr, anchor))
	}
	h.onDisk = true
	h.s.Write(h.addr, anchor)
	return nil
}
