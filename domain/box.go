package domain

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// Vec is a position or a size, in cells or in ranks.
type Vec struct{ X, Y, Z int }

// XYZ returns Vec{x, y, z}.
func XYZ(x, y, z int) Vec { return Vec{x, y, z} }

// SizeOf returns the size of an HDF5 shape of up to three dimensions. The nil shape of a null
// dataspace has the size (0,0,0).
func SizeOf(shape []int) (Vec, error) {
	if len(shape) > 3 {
		return Vec{}, errs.Unsupported("the shape %v has more than three dimensions", shape)
	}
	if shape == nil {
		return Vec{}, nil
	}
	size := [3]int{1, 1, 1}
	for i, n := range shape {
		size[len(shape)-1-i] = n
	}
	return vec(size), nil
}

func vec(a [3]int) Vec     { return Vec{a[0], a[1], a[2]} }
func (v Vec) axes() [3]int { return [3]int{v.X, v.Y, v.Z} }

// Add returns v + w.
func (v Vec) Add(w Vec) Vec { return Vec{v.X + w.X, v.Y + w.Y, v.Z + w.Z} }

// Sub returns v - w.
func (v Vec) Sub(w Vec) Vec { return Vec{v.X - w.X, v.Y - w.Y, v.Z - w.Z} }

// Mul returns the product of v and w, axis by axis.
func (v Vec) Mul(w Vec) Vec { return Vec{v.X * w.X, v.Y * w.Y, v.Z * w.Z} }

func (v Vec) min(w Vec) Vec { return Vec{min(v.X, w.X), min(v.Y, w.Y), min(v.Z, w.Z)} }
func (v Vec) max(w Vec) Vec { return Vec{max(v.X, w.X), max(v.Y, w.Y), max(v.Z, w.Z)} }

// Volume returns X·Y·Z: 0 unless all are positive, and the largest int if the product is larger.
func (v Vec) Volume() int {
	if v.X <= 0 || v.Y <= 0 || v.Z <= 0 {
		return 0
	}
	over, area := bits.Mul64(uint64(v.X), uint64(v.Y))
	high, volume := bits.Mul64(area, uint64(v.Z))
	if over|high != 0 || volume > math.MaxInt {
		return math.MaxInt
	}
	return int(volume)
}

// Dims returns the fewest dimensions that hold the size v: up to its last axis that is not 1.
func (v Vec) Dims() int {
	switch {
	case v.Z != 1:
		return 3
	case v.Y != 1:
		return 2
	}
	return 1
}

// Shape returns the first dims axes in HDF5's order, slowest first. dims is cut to between 0 and 3.
func (v Vec) Shape(dims int) []int { return []int{v.Z, v.Y, v.X}[3-min(max(dims, 0), 3):] }

// String returns "(x,y,z)".
func (v Vec) String() string { return fmt.Sprintf("(%d,%d,%d)", v.X, v.Y, v.Z) }

// Box is Size cells from Offset on.
type Box struct{ Offset, Size Vec }

// Line returns the one-dimensional box of n cells from offset on.
func Line(offset, n int) Box { return Box{Vec{offset, 0, 0}, Vec{n, 1, 1}} }

// maxCoordinate keeps sums and differences of a few coordinates within an int.
const maxCoordinate = 1 << 60

// Check returns an error if a size is negative, or a coordinate so large that arithmetic on it could overflow.
func (b Box) Check() error {
	if min(b.Size.X, b.Size.Y, b.Size.Z) < 0 {
		return errs.Invalid("the box %v has a negative size", b)
	}
	if most := b.Size.max(b.Offset); max(most.X, most.Y, most.Z) > maxCoordinate || min(b.Offset.X, b.Offset.Y, b.Offset.Z) < -maxCoordinate {
		return errs.New(errs.ErrRange, "the box %v has a coordinate beyond 2^60", b)
	}
	return nil
}

// End returns the corner just past the last cell.
func (b Box) End() Vec { return b.Offset.Add(b.Size) }

// Len returns the number of cells.
func (b Box) Len() int { return b.Size.Volume() }

// Empty reports whether b has no cells.
func (b Box) Empty() bool { return b.Size.X <= 0 || b.Size.Y <= 0 || b.Size.Z <= 0 }

// Shift returns b moved by the given distance.
func (b Box) Shift(by Vec) Box { return Box{b.Offset.Add(by), b.Size} }

// From returns b in coordinates that count from origin.
func (b Box) From(origin Vec) Box { return Box{b.Offset.Sub(origin), b.Size} }

// Grow returns b widened on both sides of each axis. An empty box stays as it is.
func (b Box) Grow(by Vec) Box {
	if b.Empty() {
		return b
	}
	return Box{b.Offset.Sub(by), b.Size.Add(by).Add(by)}
}

// Intersect returns the cells that are in both boxes, or the zero Box if there are none.
func (b Box) Intersect(other Box) Box {
	start := b.Offset.max(other.Offset)
	if both := (Box{start, b.End().min(other.End()).Sub(start)}); !both.Empty() {
		return both
	}
	return Box{}
}

// Overlaps reports whether the boxes share a cell. An empty box overlaps nothing.
func (b Box) Overlaps(other Box) bool { return !b.Intersect(other).Empty() }

// Contains reports whether every cell of other is in b.
func (b Box) Contains(other Box) bool { return other.Empty() || b.Intersect(other) == other }

// Subtract returns disjoint boxes that hold the cells of b that are in none of the others.
func (b Box) Subtract(others ...Box) []Box {
	if b.Empty() {
		return nil
	}
	rest := []Box{b}
	for _, other := range others {
		var next []Box
		for _, piece := range rest {
			next = piece.appendOutside(next, other)
		}
		rest = next
	}
	return rest
}

// appendOutside peels slabs off b, slowest axis first so that rows stay long.
func (b Box) appendOutside(to []Box, other Box) []Box {
	hole := b.Intersect(other)
	if hole.Empty() {
		return append(to, b)
	}
	for axis := 2; axis >= 0; axis-- {
		start, end := b.span(axis)
		from, until := hole.span(axis)
		if start < from {
			to = append(to, b.withSpan(axis, start, from))
		}
		if until < end {
			to = append(to, b.withSpan(axis, until, end))
		}
		b = b.withSpan(axis, from, until)
	}
	return to
}

func (b Box) span(axis int) (start, end int) { return b.Offset.axes()[axis], b.End().axes()[axis] }

func (b Box) withSpan(axis, start, end int) Box {
	offset, size := b.Offset.axes(), b.Size.axes()
	offset[axis], size[axis] = start, end-start
	return Box{vec(offset), vec(size)}
}

// Bounds returns the smallest box that holds the cells of all the boxes, or the zero Box if they have none.
func Bounds(boxes ...Box) Box {
	var all Box
	for _, b := range boxes {
		switch {
		case b.Empty():
		case all.Empty():
			all = b
		default:
			start := all.Offset.min(b.Offset)
			all = Box{start, all.End().max(b.End()).Sub(start)}
		}
	}
	return all
}

// Selection selects b in a dataset of dims dimensions. If b reaches into further axes the selection
// has those too, so that a transfer refuses it.
func (b Box) Selection(dims int) space.Selection {
	dims = max(dims, b.Size.Dims(), b.End().Dims())
	return space.Box(b.Offset.Shape(dims), b.Size.Shape(dims))
}

// String returns "(x,y,z)+(nx,ny,nz)".
func (b Box) String() string { return b.Offset.String() + "+" + b.Size.String() }
