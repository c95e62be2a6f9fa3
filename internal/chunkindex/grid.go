package chunkindex

import (
	"math"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// grid numbers the chunks of a dataset at its greatest extent in row-major order, except that an
// unlimited axis counts as the slowest. The specification (VII.B) numbers by the present extent,
// which libhdf5 does not.
type grid struct {
	counts, strides []int // by axis
	slowest         int
	total           int  // math.MaxInt if there is no end
	shuffled        bool // the numbering is not row-major
}

func (d *dataset) chunksAlong(axis, extent int) int {
	if extent <= 0 {
		return 0
	}
	return (extent-1)/d.layout.Chunk[axis] + 1
}

// newGrid returns the grid of a dataset that must have the given number of unlimited axes, 0 or 1.
func (d *dataset) newGrid(unlimited int) (grid, error) {
	g := grid{counts: make([]int, d.rank), strides: make([]int, d.rank), total: 1}
	for axis, extent := range d.MaxDims {
		g.counts[axis] = d.chunksAlong(axis, extent)
		if extent < 0 {
			g.counts[axis], g.slowest = math.MaxInt, axis
			unlimited--
		}
	}
	if unlimited != 0 {
		return g, errs.Corrupt("chunk index at %#x: its kind does not suit a maximum shape of %v", d.layout.Addr, d.MaxDims)
	}
	for axis, n := range slices.Backward(g.counts) {
		if axis != g.slowest {
			g.strides[axis], g.total = g.total, format.Product(g.total, n)
			g.shuffled = g.shuffled || axis < g.slowest && n > 1
		}
	}
	g.strides[g.slowest], g.total = g.total, format.Product(g.total, g.counts[g.slowest])
	return g, nil
}

// number returns the number of a tile, or math.MaxInt if it is outside the grid.
func (g *grid) number(tile []int) int {
	n := 0
	for axis, at := range tile {
		if at >= g.counts[axis] {
			return math.MaxInt
		}
		n = sum(n, format.Product(at, g.strides[axis]))
	}
	return n
}

// locate is the inverse of number, for n below g.total.
func (g *grid) locate(tile []int, n int) {
	for axis := len(tile) - 1; axis >= 0; axis-- {
		if axis != g.slowest {
			tile[axis], n = n%g.counts[axis], n/g.counts[axis]
		}
	}
	tile[g.slowest] = n
}
