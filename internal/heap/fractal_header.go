package heap

import (
	"bytes"
	"math/bits"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

const (
	headerStart       = "FRHP\x00"
	checksummedBlocks = 1 << 1 // a header flag
	checksumSize      = 4
)

// header is a fractal heap's header (specification III.G).
type header struct {
	idSize, flags, maxManaged int

	lastHugeID, hugeTree    int
	free, freeManager       int
	span, allocated, cursor int // cursor is the heap offset of the next direct block
	managedCount            int
	hugeSize, hugeCount     int
	tinySize, tinyCount     int

	table
	startRows int
	root      entry
	rootRows  int // 0: the root is a direct block
	pipeline  []byte
}

// table is the doubling table (specification III.G): rows of width blocks, whose size doubles from
// the third row on. Blocks up to maxDirect hold objects; larger ones are tables themselves.
type table struct{ width, startSize, maxDirect, offsetBits int }

func log2(n int) int { return bits.Len(uint(n)) - 1 }

func (t table) blockSize(row int) int { return t.startSize << max(row-1, 0) }
func (t table) directRows() int       { return log2(t.maxDirect) - log2(t.startSize) + 2 }
func (t table) offsetSize() int       { return (t.offsetBits + 7) / 8 }

// rowsIn returns the number of rows that span size bytes, a power of two.
func (t table) rowsIn(size int) int { return log2(size) - log2(t.width*t.startSize) + 1 }

// maxRows keeps every offset within an int.
func (t table) maxRows() int { return t.rowsIn(1 << min(t.offsetBits, 62)) }

// rowOffset returns where a row starts, which is the span of the rows before it.
func (t table) rowOffset(row int) int {
	if row == 0 {
		return 0
	}
	return t.width * t.blockSize(row)
}

// locate returns the row of the block that holds offset, its index in the table, and its start.
func (t table) locate(offset int) (row, index, start int) {
	row = bits.Len(uint(offset) >> log2(t.width*t.startSize))
	column := (offset - t.rowOffset(row)) >> log2(t.blockSize(row))
	return row, row*t.width + column, t.rowOffset(row) + column*t.blockSize(row)
}

func (h *header) lengthSize() int {
	return min((log2(h.maxDirect)+7)/8, format.Width(h.maxManaged))
}

// headerSize is the size of a header without filters.
func headerSize(sizes format.Sizes) int { return 26 + 12*sizes.Length + 3*sizes.Offset }

// readHeader returns the header at addr with its checksum, and what follows it in an anchor.
func readHeader(s *store.Store, addr int) (encoded, after []byte, err error) {
	var last []byte
	for range 100 {
		size := headerSize(s.Sizes())
		b, err := s.ReadUpTo(addr, max(size, store.AnchorSize))
		if err != nil {
			return nil, nil, err
		}
		c := format.NewCursor(b, s.Sizes())
		expect(&c, headerStart)
		c.Skip(2)
		if filters := c.U16(); filters > 0 {
			size += s.Sizes().Length + 4 + filters
		}
		if err = c.Err(); err == nil && size > len(b) {
			b, err = s.Read(addr, size)
		}
		if err != nil {
			return nil, nil, err
		}
		if format.Verify(b[:size]) {
			return b[:size], b[size:], nil
		}
		if bytes.Equal(b, last) {
			break
		}
		last = b // a live writer may have been flipping it
	}
	return nil, nil, errs.Corrupt("checksum mismatch")
}

func decodeHeader(b []byte, sizes format.Sizes) (header, error) {
	c := format.NewCursor(b, sizes)
	c.Skip(len(headerStart))
	h := header{idSize: c.U16()}
	filters := c.U16()
	h.flags, h.maxManaged = c.U8(), c.U32()
	h.lastHugeID, h.hugeTree = c.Uint(sizes.Length), c.Addr()
	h.free, h.freeManager = c.Uint(sizes.Length), c.Addr()
	for _, field := range h.statistics() {
		*field = c.Uint(sizes.Length)
	}
	h.table = table{width: c.U16(), startSize: c.Length(), maxDirect: c.Length(), offsetBits: c.U16()}
	h.startRows, h.root.addr, h.rootRows = c.U16(), c.Addr(), c.U16()
	if filters > 0 {
		h.root.stored, h.root.mask, h.pipeline = c.Length(), uint32(c.U32()), c.Bytes(filters)
	}
	if err := c.Err(); err != nil {
		return h, err
	}
	return h, h.validate()
}

func (h *header) statistics() []*int {
	return []*int{&h.span, &h.allocated, &h.cursor, &h.managedCount, &h.hugeSize, &h.hugeCount, &h.tinySize, &h.tinyCount}
}

func (h *header) validate() error {
	const largestDirect = 1 << 31
	for _, n := range []int{h.width, h.startSize, h.maxDirect} {
		if n > largestDirect || bits.OnesCount(uint(n)) != 1 {
			return errs.Corrupt("the doubling table has a dimension of %d", n)
		}
	}
	switch {
	case h.startSize > h.maxDirect || h.offsetBits > 64 || h.maxRows() < 1 || h.rootRows > h.maxRows():
		return errs.Corrupt("%d rows of %d blocks of %d to %d bytes do not suit %d-bit offsets",
			h.rootRows, h.width, h.startSize, h.maxDirect, h.offsetBits)
	case h.rootRows > h.directRows() && h.rowsIn(2*h.maxDirect) < 1:
		return errs.Corrupt("an indirect block of %d bytes has no room for a row", 2*h.maxDirect)
	case h.idSize < 1+h.offsetSize()+h.lengthSize():
		return errs.Corrupt("IDs of %d bytes cannot name an object", h.idSize)
	}
	return nil
}

// encode returns the header of a heap without filters, with its checksum.
func (h *header) encode(sizes format.Sizes) []byte {
	b := append(make([]byte, 0, store.AnchorSize), headerStart...)
	put := func(value, size int) { b = format.AppendUint(b, value, size) }
	put(h.idSize, 2)
	put(0, 2)
	put(h.flags, 1)
	put(h.maxManaged, 4)
	put(h.lastHugeID, sizes.Length)
	put(h.hugeTree, sizes.Offset)
	put(h.free, sizes.Length)
	put(h.freeManager, sizes.Offset)
	for _, field := range h.statistics() {
		put(*field, sizes.Length)
	}
	put(h.width, 2)
	put(h.startSize, sizes.Length)
	put(h.maxDirect, sizes.Length)
	put(h.offsetBits, 2)
	put(h.startRows, 2)
	put(h.root.addr, sizes.Offset)
	put(h.rootRows, 2)
	return format.AppendChecksum(b, 0)
}

// ledger is what appending needs to know and the format has no place for. It follows the header in
// the anchor, where other readers see unused space, and changes with it in one sector write. Its
// checksum covers the header too, so it is void once another program has edited the heap.
type ledger struct {
	tail        int // the heap offset after the last managed object
	total, dead int // bytes of objects, and of those that were removed
}

const (
	ledgerStart = "TAIL\x00"
	ledgerSize  = len(ledgerStart) + 3*8 + checksumSize
)

func (l ledger) appendTo(header []byte) []byte {
	b := append(header, ledgerStart...)
	for _, field := range []int{l.tail, l.total, l.dead} {
		b = format.AppendUint(b, field, 8)
	}
	return format.AppendChecksum(b, 0)
}

func decodeLedger(header, after []byte) (l ledger, ok bool) {
	c := format.NewCursor(after, format.Native)
	if string(c.Bytes(len(ledgerStart))) != ledgerStart {
		return l, false
	}
	l = ledger{tail: c.U64(), total: c.U64(), dead: c.U64()}
	return l, len(after) >= ledgerSize && format.Verify(append(bytes.Clone(header), after[:ledgerSize]...))
}
