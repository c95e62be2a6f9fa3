package cli

import (
	"errors"
	"iter"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/space"
)

// holdings is the part of a dataset that has to be read, because all the rest holds one value.
type holdings struct {
	dataset      *h5.Dataset
	shape, chunk []int // sparse holdings of a dataset without chunks have some of their own
	elements     int
	sparse       bool
	chunks       [][]int // if sparse, the offsets of the stored chunks, in row-major order
}

// holdingsOf finds whether so little of d is stored that it pays to read only that.
func holdingsOf(d *h5.Dataset) (holdings, error) {
	const small, leastShare = 1 << 14, 4
	all := holdings{dataset: d, shape: d.Shape(), chunk: d.Chunks(), elements: d.Len()}
	some := all
	some.sparse, some.elements = true, 0
	chunks := d.StoredChunks()
	switch {
	case all.elements <= small:
		return all, nil
	case d.Layout() == "contiguous":
		if stored, err := d.StoredSize(); stored > 0 || err != nil {
			return all, err
		}
		return some, nil
	case d.Layout() == "virtual" || d.Layout() == "external":
		region, err := d.StoredRegion()
		if errors.Is(err, h5.ErrLimit) || region.Len() >= all.elements/leastShare {
			return all, nil
		} else if err != nil {
			return all, err
		}
		some.chunk = tileFor(region, all.shape)
		chunks = tilesIn(region, some.chunk)
	case d.Layout() != "chunked":
		return all, nil
	}
	for chunk, err := range chunks {
		if err != nil {
			return all, err
		}
		if n := elementsIn(clipBox(chunk.Offset, some.chunk, all.shape)); n > 0 {
			some.chunks, some.elements = append(some.chunks, slices.Clone(chunk.Offset)), some.elements+n
		}
		if some.elements >= all.elements/leastShare {
			return all, nil
		}
	}
	return some, nil
}

// tileFor returns a box that stands in for a chunk: like the region's first, but worth a task.
func tileFor(region space.Selection, shape []int) []int {
	const least, most = 1 << 12, 1 << 18
	tile := slices.Repeat([]int{1}, len(shape))
	for _, size := range region.Boxes() {
		for _, tile = range h5.Boxes(size, nil, most) {
			break
		}
		break
	}
	for axis := len(tile) - 1; axis >= 0; axis-- {
		tile[axis] = min(tile[axis]*max(least/elementsIn(tile), 1), shape[axis])
	}
	return tile
}

// tilesIn yields the tiles that hold some of a region, in row-major order.
func tilesIn(region space.Selection, tile []int) iter.Seq2[h5.Chunk, error] {
	return func(yield func(h5.Chunk, error) bool) {
		for part := range region.Split(tile) {
			offset := slices.Clone(part.Tile)
			for i := range offset {
				offset[i] *= tile[i]
			}
			if !yield(h5.Chunk{Offset: offset}, nil) {
				return
			}
		}
	}
}

// boxes yields the start and size of boxes that cover the holdings once, each a task's worth of elements
// of that many bytes, or a whole chunk unless those are huge.
func (h holdings) boxes(elementBytes int) iter.Seq2[[]int, []int] {
	whole := h5.Boxes(h.shape, h.chunk, taskBytes/elementBytes)
	if h.sparse {
		whole = func(yield func(start, size []int) bool) {
			for i := 0; i < len(h.chunks) && yield(h.chunks[i], clipBox(h.chunks[i], h.chunk, h.shape)); i++ {
			}
		}
	}
	return func(yield func(start, size []int) bool) {
		for corner, size := range whole {
			if elementsIn(size) <= max(inFlightBytes/elementBytes, 1) {
				if !yield(corner, size) {
					return
				}
				continue
			}
			for start, size := range h5.Boxes(size, nil, inFlightBytes/elementBytes) {
				for i := range start {
					start[i] += corner[i]
				}
				if !yield(start, size) {
					return
				}
			}
		}
	}
}

// stores reports whether sparse holdings include the chunk at offset.
func (h holdings) stores(offset []int) bool {
	_, found := slices.BinarySearchFunc(h.chunks, offset, slices.Compare)
	return found
}

// unwritten returns the coordinates of an element that sparse holdings leave out.
func (h holdings) unwritten() []int {
	at := make([]int, len(h.shape))
	for h.stores(at) {
		for i := len(at) - 1; i >= 0; i-- {
			if at[i] += h.chunk[i]; at[i] < h.shape[i] {
				break
			}
			at[i] = 0
		}
	}
	return at
}

// outside yields the parts of boxes that sparse holdings leave out.
func (h holdings) outside(boxes iter.Seq2[[]int, []int]) iter.Seq2[[]int, []int] {
	if len(h.chunks) == 0 {
		return boxes
	}
	return func(yield func(start, size []int) bool) {
		for start, size := range boxes {
			for part := range space.Box(start, size).Split(h.chunk) {
				offset, from, n := slices.Clone(part.Tile), slices.Clone(start), slices.Clone(size)
				for i := range offset {
					offset[i] *= h.chunk[i]
					from[i] = max(start[i], offset[i])
					n[i] = min(start[i]+size[i], offset[i]+h.chunk[i]) - from[i]
				}
				if !h.stores(offset) && !yield(from, n) {
					return
				}
			}
		}
	}
}
