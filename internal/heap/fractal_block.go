package heap

import (
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

const (
	directStart   = "FHDB\x00"
	indirectStart = "FHIB\x00"

	// largestFiltered bounds what a filter may expand a block or an object to.
	largestFiltered = 64 << 20
	// blockBudget bounds the direct blocks that a heap keeps. It is generous because an index lists
	// objects by the hash of their names, which jumps between all blocks.
	blockBudget = 128 << 20
)

// entry points to a block, from the header or an indirect block (specification III.G).
type entry struct {
	addr     int
	stored   int // the size of filtered bytes
	mask     uint32
	children []entry // an indirect block's entries, once read
	changed  bool    // they differ from those at addr
}

// prefixSize is the size of what starts every block: signature, version, heap address and offset.
func (h *Fractal) prefixSize() int { return len(directStart) + h.s.Sizes().Offset + h.offsetSize() }

func (h *Fractal) blockOverhead() int {
	if h.flags&checksummedBlocks != 0 {
		return h.prefixSize() + checksumSize
	}
	return h.prefixSize()
}

func (h *Fractal) appendPrefix(b []byte, start string, offset int) []byte {
	b = format.AppendUint(append(b, start...), h.addr, h.s.Sizes().Offset)
	return format.AppendUint(b, offset, h.offsetSize())
}

// checkPrefix ties a block to one place in one heap, so blocks can form no cycle and are not shared.
func (h *Fractal) checkPrefix(c *format.Cursor, start string, offset int) {
	expect(c, start)
	if heap, at := c.Addr(), c.Uint(h.offsetSize()); heap != h.addr || at != offset {
		c.Fail(errs.Corrupt("it belongs at offset %d of the heap at %#x, not at offset %d", at, heap, offset))
	}
}

func (h *Fractal) indirectSize(rows int) int {
	sizes := h.s.Sizes()
	size := h.prefixSize() + rows*h.width*sizes.Offset + checksumSize
	if h.pipeline != nil {
		size += min(rows, h.directRows()) * h.width * (sizes.Length + 4)
	}
	return size
}

// expand reads the entries of the indirect block that e points to.
func (h *Fractal) expand(e *entry, offset, rows int) error {
	if e.children != nil {
		return nil
	}
	b, err := btree.ReadBlock(h.s, "", "indirect block", e.addr, h.indirectSize(rows))
	if err != nil {
		return err
	}
	c := format.NewCursor(b, h.s.Sizes())
	h.checkPrefix(&c, indirectStart, offset)
	children := make([]entry, rows*h.width)
	for i := range children {
		children[i].addr = c.Addr()
		if h.pipeline != nil && i < h.directRows()*h.width {
			children[i].stored, children[i].mask = c.Length(), uint32(c.U32())
		}
	}
	if c.Err() == nil {
		e.children = children
	}
	return located("indirect block", e.addr, c.Err())
}

// childRows returns the number of rows in a block of the given row: 0 if it is direct.
func (t table) childRows(row int) int {
	if row < t.directRows() {
		return 0
	}
	return t.rowsIn(t.blockSize(row))
}

// descend finds the entry, start and size of the direct block for a heap offset. It calls prepare
// on each indirect block on the way, which must leave its children in place.
func (h *Fractal) descend(offset int, prepare func(e *entry, offset, rows int) error) (e *entry, start, size int, err error) {
	e, size = &h.root, h.startSize
	if offset < 0 || offset >= max(h.rowOffset(h.rootRows), size) {
		return nil, 0, 0, errs.Corrupt("offset %d lies outside the heap", offset)
	}
	for rows := h.rootRows; rows > 0; {
		if err := prepare(e, start, rows); err != nil {
			return nil, 0, 0, err
		}
		row, index, within := h.locate(offset - start)
		e, start, size, rows = &e.children[index], start+within, h.blockSize(row), h.childRows(row)
	}
	return e, start, size, nil
}

func (h *Fractal) blockAt(offset int) (block, error) {
	e, start, size, err := h.descend(offset, h.expand)
	if err != nil {
		return block{}, err
	}
	data, ok := h.blocks[start]
	if !ok {
		if data, err = h.readDirect(*e, start, size); err != nil {
			return block{}, err
		}
		h.keep(start, data)
	}
	return block{offset: start, addr: e.addr, data: data}, nil
}

// keep caches a direct block, and drops others at random to make room.
func (h *Fractal) keep(offset int, data []byte) {
	if h.blocks == nil {
		h.blocks = map[int][]byte{}
	}
	h.cached += len(data)
	for other, dropped := range h.blocks {
		if h.cached <= blockBudget {
			break
		}
		delete(h.blocks, other)
		h.cached -= len(dropped)
	}
	h.blocks[offset] = data
}

func (h *Fractal) readDirect(e entry, offset, size int) ([]byte, error) {
	if e.addr == format.Undefined {
		return nil, errs.Corrupt("no block at offset %d", offset)
	}
	data, err := h.load(e, size)
	c := format.NewCursor(data, h.s.Sizes())
	c.Fail(err)
	h.checkPrefix(&c, directStart, offset)
	if h.flags&checksummedBlocks != 0 {
		// The checksum covers the whole block, with zeros in its own place.
		if stored := c.U32(); c.Err() == nil {
			clear(data[c.Pos()-checksumSize : c.Pos()])
			if uint32(stored) != format.Checksum(data) {
				c.Fail(errs.Corrupt("checksum mismatch"))
			}
		}
	}
	return data, located("direct block", e.addr, c.Err())
}

// load returns the size bytes of a direct block or a huge object, with any filters undone.
func (h *Fractal) load(e entry, size int) ([]byte, error) {
	if h.pipeline == nil {
		return h.s.Read(e.addr, size)
	}
	stored, err := h.s.Read(e.addr, e.stored)
	if err != nil {
		return nil, err
	}
	if size > largestFiltered {
		return nil, errs.Limit("a filtered heap block of %d bytes is past the fixed limit of %d", size, largestFiltered)
	}
	data := make([]byte, size)
	pipeline := filter.NewPipeline(h.filters, filter.Chunk{Type: dtype.Uint8, Shape: []int{size}})
	return data, pipeline.Decode(data, stored, e.mask, new(filter.Scratch))
}

func (h *Fractal) visitBlock(e *entry, offset, size, rows int, fn store.Visit) error {
	if e.addr == format.Undefined {
		return nil
	}
	if rows == 0 {
		if _, err := h.readDirect(*e, offset, size); err != nil {
			return err
		}
		if h.pipeline != nil {
			size = e.stored
		}
		fn("fractal heap direct block", e.addr, size)
		return nil
	}
	if err := h.expand(e, offset, rows); err != nil {
		return err
	}
	fn("fractal heap indirect block", e.addr, h.indirectSize(rows))
	for i := range e.children {
		row := i / h.width
		if err := h.visitBlock(&e.children[i], offset, h.blockSize(row), h.childRows(row), fn); err != nil {
			return err
		}
		offset += h.blockSize(row)
	}
	return nil
}
