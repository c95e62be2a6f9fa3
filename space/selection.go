// Package space describes which elements of an N-dimensional array a transfer touches, and in
// what order.
//
// A [Selection] is an immutable value, safe to share between goroutines. Boxes, hyperslabs and the
// results of set operations are in row-major order; [Points] and [Concat] keep the order given.
// Constructors copy their arguments and never panic: bad arguments give an empty selection whose
// [Selection.Err] says why, and every operation passes that error on.
//
// [Selection.Split] and [Selection.Locator] turn a selection into runs of adjacent elements.
package space

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/h5/h5/internal/errs"
)

// MaxRank is the most axes that a selection, like an HDF5 dataspace, can have.
const MaxRank = 32

// Selection is a sequence of array elements. The zero value selects nothing.
type Selection struct {
	bounds []int // the start and then the size of the smallest box that holds every element
	n      int
	body   *body // nil if the selection is empty or is all of bounds in row-major order
}

// body holds one of: an error, a tree, a point list, a concatenation, a flattened box or a deferral.
type body struct {
	err error

	root     *node
	reversed uint32 // axes walked backwards; only for trees that are their own mirror image

	coords   []int
	shuffled bool // coords are not strictly ascending

	operands []Selection // never concatenations themselves
	ends     []int       // position after each operand

	flat *lattice // a 1-D selection whose periods nest, which a tree cannot hold compactly

	later *deferral
}

func failed(err error) Selection { return Selection{body: &body{err: err}} }

func invalid(format string, args ...any) Selection {
	return failed(fmt.Errorf("space: "+format, args...))
}

func tooLarge(op string) Selection {
	return failed(errs.Limit("space: %s: a coordinate or the number of elements does not fit in 63 bits", op))
}

func tooManyAxes(op string, rank int) Selection {
	return failed(errs.Limit("space: %s: rank %d is above the limit of %d", op, rank, MaxRank))
}

func empty(rank int) Selection { return Selection{bounds: make([]int, 2*rank)} }

// multiply returns a*b for non-negative operands, and whether it fits.
func multiply(a, b int) (int, bool) {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return int(lo), hi == 0 && lo <= math.MaxInt
}

func volume(shape []int) (n int, ok bool) {
	n = 1
	for _, size := range shape {
		if n, ok = multiply(n, size); !ok {
			return 0, false
		}
	}
	return n, true
}

// None selects nothing, in an array of any rank.
func None() Selection { return Selection{} }

// All selects every element of an array. A scalar, of rank 0, has one.
func All(shape []int) Selection {
	if len(shape) > MaxRank {
		return tooManyAxes("box", len(shape))
	}
	return Box(origin[:len(shape)], shape)
}

var origin [MaxRank]int

// Box selects size[i] elements from start[i] along each axis. An empty box is in bounds anywhere.
func Box(start, size []int) Selection {
	rank := len(start)
	if rank != len(size) {
		return invalid("box: start has %d axes but size has %d", rank, len(size))
	}
	if rank > MaxRank {
		return tooManyAxes("box", rank)
	}
	bounds := make([]int, 2*rank)
	n, signs, fits := 1, 0, true
	for i, lo := range start {
		bounds[i], bounds[rank+i] = lo, size[i]
		signs |= lo | (size[i] - 1) | size[i] | (lo + size[i])
		var ok bool
		n, ok = multiply(n, size[i])
		fits = fits && ok
	}
	if signs < 0 || !fits {
		return degenerateBox(bounds[:rank], bounds[rank:])
	}
	return Selection{bounds: bounds, n: n}
}

// degenerateBox tells apart the boxes that are empty, invalid and too large.
func degenerateBox(start, size []int) Selection {
	switch {
	case slices.Min(size) < 0:
		return invalid("box: size %v is negative", size)
	case slices.Min(size) == 0:
		return empty(len(size))
	case slices.Min(start) < 0:
		return invalid("box: start %v is negative", start)
	}
	return tooLarge("box")
}

// Hyperslab selects, along each axis, count blocks of block elements that begin stride apart, the
// first at start. A nil stride or block means ones. Blocks may touch but not overlap.
func Hyperslab(start, stride, count, block []int) Selection {
	rank := len(start)
	if rank > MaxRank {
		return tooManyAxes("hyperslab", rank)
	}
	if stride == nil {
		stride = ones[:rank]
	}
	if block == nil {
		block = ones[:rank]
	}
	if len(stride) != rank || len(count) != rank || len(block) != rank {
		return invalid("hyperslab: start, stride, count and block have %d, %d, %d and %d axes",
			rank, len(stride), len(count), len(block))
	}
	for i := range start {
		switch {
		case count[i] < 0 || block[i] < 0:
			return invalid("hyperslab: axis %d: count %d or block %d is negative", i, count[i], block[i])
		case stride[i] < 1:
			return invalid("hyperslab: axis %d: stride %d is not positive", i, stride[i])
		case count[i] > 1 && block[i] > stride[i]:
			return invalid("hyperslab: axis %d: blocks of %d overlap at stride %d", i, block[i], stride[i])
		}
	}
	if slices.Contains(count, 0) || slices.Contains(block, 0) {
		return empty(rank)
	}
	bounds := make([]int, 2*rank)
	n := 1
	for i, lo := range start {
		if lo < 0 {
			return invalid("hyperslab: axis %d: start %d is negative", i, lo)
		}
		reach, ok := multiply(count[i]-1, stride[i])
		if !ok || reach > math.MaxInt-lo-block[i] {
			return tooLarge("hyperslab")
		}
		if n, ok = multiply(n, count[i]*block[i]); !ok {
			return tooLarge("hyperslab")
		}
		bounds[i], bounds[rank+i] = lo, reach+block[i]
	}
	s := Selection{bounds: bounds, n: n}
	if !s.fillsBounds() {
		s.body = &body{root: regularTree(start, stride, count, block)}
	}
	return s
}

var ones = slices.Repeat([]int{1}, MaxRank)

// Len returns the number of elements, counting repeats.
func (s Selection) Len() int {
	s.settle()
	return s.n
}

// Rank returns the number of axes. It is 0 for [None] and after an error.
func (s Selection) Rank() int { return len(s.bounds) / 2 }

// Err reports bad arguments to the calls that made s. Any transfer that uses s returns it too.
func (s Selection) Err() error {
	s.settle()
	if s.body == nil {
		return nil
	}
	return s.body.err
}

// Bounds returns the smallest box that holds every element: all zeros if there are none.
func (s Selection) Bounds() (start, size []int) {
	s.settle()
	bounds, rank := slices.Clone(s.bounds), s.Rank()
	return bounds[:rank:rank], bounds[rank:]
}

func (s Selection) start() []int { return s.bounds[:s.Rank()] }
func (s Selection) size() []int  { return s.bounds[s.Rank():] }

// extent returns the first coordinate along an axis and one past the last.
func (s Selection) extent(axis int) (lo, hi int) {
	lo = s.bounds[axis]
	return lo, lo + s.bounds[s.Rank()+axis]
}

func (s Selection) fillsBounds() bool {
	n, ok := volume(s.size())
	return ok && n == s.n
}

func (s Selection) isBox() bool    { return s.body == nil && s.n > 0 }
func (s Selection) isPoints() bool { return s.body != nil && s.body.coords != nil }

// Check returns s.Err, or an error if s does not lie within an array of the given shape.
// An empty selection fits any array.
func (s Selection) Check(shape []int) error {
	s.settle()
	if s.n == 0 {
		return s.Err()
	}
	if len(s.bounds) != 2*len(shape) {
		return fmt.Errorf("space: selection has rank %d but shape %v has rank %d", s.Rank(), slices.Clone(shape), len(shape))
	}
	for axis, size := range shape {
		if _, hi := s.extent(axis); hi > size {
			return fmt.Errorf("space: selection is out of bounds: it reaches index %d on axis %d of shape %v",
				hi-1, axis, slices.Clone(shape))
		}
	}
	return nil
}

// Ordered reports whether the elements are in row-major order without repeats.
func (s Selection) Ordered() bool {
	b := s.body
	return b == nil || (b.reversed == 0 && !b.shuffled && b.operands == nil)
}

// Contiguous reports whether s is one ascending run of a row-major array, and where it begins.
// An empty selection is, at offset 0. The selection must pass [Selection.Check].
func (s Selection) Contiguous(shape []int) (offset int, ok bool) {
	s.settle()
	if s.n == 0 {
		return 0, s.body == nil
	}
	rank := len(shape)
	if len(s.bounds) != 2*rank {
		return 0, false
	}
	if s.body != nil {
		return s.contiguousBody(shape)
	}
	reach := 0
	for i, size := range shape {
		offset = offset*size + s.bounds[i]
		reach = reach*size + s.bounds[rank+i] - 1
	}
	if reach != s.n-1 {
		return 0, false
	}
	return offset, true
}

func (s Selection) contiguousBody(shape []int) (offset int, ok bool) {
	if !s.Ordered() {
		return 0, false
	}
	var buf [MaxRank]int
	first := linear(s.appendEdge(buf[:0], false), shape)
	if linear(s.appendEdge(buf[:0], true), shape)-first != s.n-1 {
		return 0, false
	}
	return first, true
}

// appendEdge appends the coordinates of the first or last element of an ordered selection.
func (s Selection) appendEdge(dst []int, last bool) []int {
	rank := s.Rank()
	switch {
	case s.isPoints() && last:
		return append(dst, s.body.coords[(s.n-1)*rank:]...)
	case s.isPoints():
		return append(dst, s.body.coords[:rank]...)
	case s.body != nil && s.body.root != nil:
		return s.body.root.appendEdge(dst, last)
	}
	for axis := range rank {
		x, hi := s.extent(axis)
		if last {
			x = hi - 1
		}
		dst = append(dst, x)
	}
	return dst
}

// linear returns the offset of an element in a row-major array.
func linear(coord, shape []int) (offset int) {
	for i, x := range coord {
		offset = offset*shape[i] + x
	}
	return offset
}

// appendStrides appends the distance between neighbours along each axis of a row-major array.
func appendStrides(dst, shape []int) []int {
	dst = append(dst, shape...)
	strides, step := dst[len(dst)-len(shape):], 1
	for i := len(shape) - 1; i >= 0; i-- {
		strides[i] = step
		step *= shape[i]
	}
	return dst
}
