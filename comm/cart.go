package comm

import (
	"fmt"
	"slices"
)

// Dims returns the sides of a grid of the given number of ranks. It keeps the positive entries of
// dims, and replaces its zeros with sides that are as even as possible, largest first.
func Dims(ranks int, dims []int) ([]int, error) {
	rest, free := ranks, 0
	for _, side := range dims {
		switch {
		case side == 0:
			free++
		case side > 0 && rest%side == 0:
			rest /= side
		default:
			rest = 0
		}
	}
	if rest < 1 || free == 0 && rest != 1 {
		return nil, fmt.Errorf("comm: %d ranks do not make a grid of %v", ranks, dims)
	}
	sides, grid := evenFactors(rest, free, rest), slices.Clone(dims)
	for axis, side := range grid {
		if side == 0 {
			grid[axis], sides = sides[0], sides[1:]
		}
	}
	return grid, nil
}

// evenFactors returns count descending factors of n, none above limit, of which the first is as
// small as it can be, then the second, and so on. It returns nil if there are none.
func evenFactors(n, count, limit int) []int {
	if n == 1 {
		return slices.Repeat([]int{1}, count)
	}
	for first := 2; first <= min(n, limit) && count > 0; first++ {
		if n%first == 0 {
			if rest := evenFactors(n/first, count-1, first); rest != nil {
				return append([]int{first}, rest...)
			}
		}
	}
	return nil
}

// Cart is a Comm whose ranks form a grid in row-major order: the last axis varies fastest.
type Cart struct {
	*Comm
	dims     []int
	periodic []bool
}

// Cart arranges c's ranks in a grid. Zeros in dims are chosen as by Dims, and a nil periodic means
// that no axis wraps around. Every rank makes the call, but it does not communicate: the result
// shares c's ranks and messages, and needs no freeing.
func (c *Comm) Cart(dims []int, periodic []bool) (*Cart, error) {
	grid, err := Dims(c.size, dims)
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	if len(periodic) != len(dims) {
		err = fmt.Errorf("comm: Cart: %d periodic flags for %d axes", len(periodic), len(dims))
	}
	c.Record("Cart", fmt.Sprint(grid, " periodic ", periodic), 0, err)
	if err != nil {
		return nil, err
	}
	return &Cart{c, grid, slices.Clone(periodic)}, nil
}

// Dims returns the number of ranks along each axis.
func (g *Cart) Dims() []int { return slices.Clone(g.dims) }

// Periodic reports, for each axis, whether it wraps around.
func (g *Cart) Periodic() []bool { return slices.Clone(g.periodic) }

// Coords returns this rank's place in the grid.
func (g *Cart) Coords() []int { return g.CoordsOf(g.rank) }

// CoordsOf returns the place of a rank in the grid, or nil if there is no such rank.
func (g *Cart) CoordsOf(rank int) []int {
	if rank < 0 || rank >= g.size {
		return nil
	}
	coords := make([]int, len(g.dims))
	for axis, side := range slices.Backward(g.dims) {
		coords[axis], rank = rank%side, rank/side
	}
	return coords
}

// RankAt returns the rank at a place, wrapping around periodic axes, or NoRank if it is not in the grid.
func (g *Cart) RankAt(coords []int) int {
	if len(coords) != len(g.dims) {
		return NoRank
	}
	rank := 0
	for axis, side := range g.dims {
		at := coords[axis]
		if g.periodic[axis] {
			at = (at%side + side) % side
		}
		if at < 0 || at >= side {
			return NoRank
		}
		rank = rank*side + at
	}
	return rank
}

// Shift returns the ranks that this one receives from and sends to when all move data by the given
// number of places along an axis. Beyond an edge, or along an axis that the grid lacks, is NoRank.
func (g *Cart) Shift(axis, by int) (from, to int) {
	if axis < 0 || axis >= len(g.dims) {
		return NoRank, NoRank
	}
	behind, ahead := g.Coords(), g.Coords()
	behind[axis] -= by
	ahead[axis] += by
	return g.RankAt(behind), g.RankAt(ahead)
}
