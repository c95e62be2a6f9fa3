package transfer

import (
	"iter"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/space"
)

// Addressed reports whether elements of type t hold addresses in their file.
func Addressed(t dtype.Type) bool { return dtype.HasHeap(t) || dtype.HasRefs(t) }

// within reports whether any of a tile lies inside the extent.
func (d *Dataset) within(tile []int) bool {
	for i, t := range tile {
		if d.shape[i] == 0 || t > (d.shape[i]-1)/d.tile[i] {
			return false
		}
	}
	return true
}

// checkEntry holds a chunk's place and size against the file and the shape.
func (d *Dataset) checkEntry(c chunkindex.Chunk) error {
	err := d.e.store.Check(c.Addr, c.Size)
	if err == nil && d.within(c.Tile) && !d.filtered(c.Tile) && c.Size != d.tileBytes() {
		err = errs.Corrupt("it has %d bytes where its shape needs %d", c.Size, d.tileBytes())
	}
	return chunkError(c.Tile, c.Entry, err)
}

// loadWhole returns a stored tile in w's own buffer.
func (w *worker) loadWhole(d *Dataset, c chunkindex.Chunk) ([]byte, error) {
	if err := d.decodable(c.Entry); err != nil {
		return nil, err
	}
	data := sized(&w.tile, d.tileBytes())
	if d.filtered(c.Tile) {
		return data, chunkError(c.Tile, c.Entry, w.decode(d, data, c.Entry))
	}
	return data, w.load(d, c.Tile, data)
}

// tilesOf yields the coordinates of every tile of a grid over shape, in row-major order.
func tilesOf(shape, tile []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for part := range space.All(shape).Split(tile) {
			if !yield(part.Tile) {
				return
			}
		}
	}
}

// clipped returns the box of one tile of a grid over shape.
func clipped(shape, tile, at []int) (start, size []int) {
	both := make([]int, 2*len(at))
	start, size = both[:len(at):len(at)], both[len(at):]
	for i, t := range at {
		start[i] = t * tile[i]
		size[i] = min(tile[i], shape[i]-start[i])
	}
	return start, size
}

// copyBox copies a box of elements between two row-major arrays, from the start of one slice to the
// start of the other. They may be the same slice if dstShape is nowhere larger.
func copyBox(dst []byte, dstShape []int, src []byte, srcShape, box []int, size int) {
	dstRow, srcRow, whole := size, size, true
	for i := 1; i < len(box); i++ {
		dstRow, srcRow = dstRow*dstShape[i], srcRow*srcShape[i]
		whole = whole && box[i] == dstShape[i] && box[i] == srcShape[i]
	}
	switch {
	case len(box) == 0:
		copy(dst, src[:size])
	case whole:
		copy(dst, src[:box[0]*srcRow])
	default:
		for i := range box[0] {
			copyBox(dst[i*dstRow:], dstShape[1:], src[i*srcRow:], srcShape[1:], box[1:], size)
		}
	}
}

// StoredMappings returns the mappings of a virtual dataset, without looking for its sources.
func (e *Engine) StoredMappings(node *object.Node) ([]format.Mapping, error) {
	d, err := e.load(node)
	if err != nil {
		return nil, err
	}
	return d.Mappings()
}
