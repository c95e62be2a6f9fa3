package format

import (
	"math"
	"slices"

	"github.com/h5/h5/space"
)

// SelectionKind is the form of a stored selection.
type SelectionKind int

// The forms, numbered as on disk.
const (
	SelectNone SelectionKind = iota
	SelectPoints
	SelectHyperslab
	SelectAll
)

// Selection is a set of elements as region references and virtual datasets store it (VIII.A).
// Unlike a space.Selection it may depend on the shape that it is applied to.
type Selection struct {
	Kind SelectionKind
	Rank int // zero for SelectNone and SelectAll

	// A regular hyperslab. On one axis, Count or Block may be Unlimited.
	Start, Stride, Count, Block []int

	// Coords holds the points; or, for a hyperslab without Start, each box's first and last element.
	Coords []int
}

const hyperslabRegular = 1

// SelectionOf returns the stored form of sel. Only a list of points keeps an order of its own.
func SelectionOf(sel space.Selection) Selection {
	if sel.Len() == 0 {
		return Selection{Kind: SelectNone}
	}
	if sel.Rank() == 0 {
		return Selection{Kind: SelectAll}
	}
	if coords, ok := sel.PointList(); ok {
		return Selection{Kind: SelectPoints, Rank: sel.Rank(), Coords: coords}
	}
	s := Selection{Kind: SelectHyperslab, Rank: sel.Rank()}
	if start, stride, count, block, ok := sel.Regular(); ok {
		s.Start, s.Stride, s.Count, s.Block = start, stride, count, block
		return s
	}
	for start, size := range sel.Boxes() {
		s.Coords = appendBox(s.Coords, start, size)
	}
	return s
}

func appendBox(coords, start, size []int) []int {
	coords = append(coords, start...)
	for i, n := range size {
		coords = append(coords, start[i]+n-1)
	}
	return coords
}

// UnlimitedAxis returns the axis along which s has no end, or -1.
func (s Selection) UnlimitedAxis() int {
	return max(slices.Index(s.Count, Unlimited), slices.Index(s.Block, Unlimited))
}

// Resolve returns the elements that s selects in an array of the given shape. An unlimited axis
// ends where the array does; nothing else is clipped, so Check the result.
func (s Selection) Resolve(shape []int) space.Selection {
	switch {
	case s.Kind == SelectAll:
		return space.All(shape)
	case s.Kind == SelectPoints:
		return space.Points(s.Rank, s.Coords)
	case s.Start != nil:
		if axis := s.UnlimitedAxis(); axis >= 0 && s.Rank == len(shape) {
			return s.clip(axis, shape[axis])
		}
		return space.Hyperslab(s.Start, s.Stride, s.Count, s.Block)
	case len(s.Coords) == 0:
		return space.None()
	}
	boxes := make([]space.Selection, 0, len(s.Coords)/(2*s.Rank))
	for box := range slices.Chunk(s.Coords, 2*s.Rank) {
		size := slices.Clone(box[s.Rank:])
		for i := range size {
			size[i] -= box[i] - 1
		}
		boxes = append(boxes, space.Box(box[:s.Rank], size))
	}
	return space.Union(boxes...)
}

// clip ends the unlimited axis at the given size, which may cut the last block short.
func (s Selection) clip(axis, size int) space.Selection {
	slab := func(start, count, block int) space.Selection {
		with := func(values []int, v int) []int { return slices.Replace(slices.Clone(values), axis, axis+1, v) }
		return space.Hyperslab(with(s.Start, start), s.Stride, with(s.Count, count), with(s.Block, block))
	}
	start, stride, block := s.Start[axis], s.Stride[axis], s.Block[axis]
	if size <= start {
		return space.None()
	}
	if block == Unlimited || block >= stride {
		return slab(start, 1, size-start)
	}
	whole, rest := (size-start)/stride, (size-start)%stride
	switch {
	case rest >= block:
		return slab(start, whole+1, block)
	case rest == 0:
		return slab(start, whole, block)
	}
	return space.Union(slab(start, whole, block), slab(size-rest, 1, rest))
}

// DecodeSelection reads a selection of any version from the start of b, and returns how many
// bytes it took.
func DecodeSelection(b []byte) (s Selection, n int, err error) {
	c := NewCursor(b, Sizes{})
	s = c.selection()
	return s, c.pos, c.errorIn("selection")
}

func (c *Cursor) selection() Selection {
	s := Selection{Kind: SelectionKind(c.within("kind of selection", c.U32(), 0, int(SelectAll)))}
	latest := [...]int{SelectNone: 1, SelectPoints: 2, SelectHyperslab: 3, SelectAll: 1}[s.Kind]
	width, flags := 4, 0
	switch version := c.within("version", c.U32(), 1, latest); {
	case version == 1:
		c.Skip(8) // reserved, and a length that libhdf5 has not always got right
	case s.Kind == SelectPoints:
		width = c.U8()
	case version == 2:
		width, flags = 8, c.flags(hyperslabRegular)
		c.Skip(4)
	default:
		flags, width = c.flags(hyperslabRegular), c.U8()
	}
	if s.Kind == SelectNone || s.Kind == SelectAll {
		return s
	}
	if width != 2 && width != 4 && width != 8 {
		c.corrupt("coordinates are %d bytes wide", width)
	}
	s.Rank = c.within("rank", c.U32(), 1, MaxRank)
	if flags&hyperslabRegular != 0 {
		s.decodeRegular(c, width)
	} else {
		s.Coords = c.counts(Product(c.count(width), s.coordsPerItem()), width)
	}
	return s
}

// coordsPerItem returns how many of Coords describe one point or box.
func (s Selection) coordsPerItem() int { return s.Rank + flag(s.Kind == SelectHyperslab, s.Rank) }

func (s *Selection) decodeRegular(c *Cursor, width int) {
	for _, field := range [...]*[]int{&s.Start, &s.Stride, &s.Count, &s.Block} {
		*field = make([]int, s.Rank)
	}
	unlimited := 0
	for i := range s.Rank {
		s.Start[i], s.Stride[i], s.Count[i], s.Block[i] = c.count(width), c.count(width), c.orAllOnes(width), c.orAllOnes(width)
		unlimited += flag(s.Count[i] == Unlimited, 1) + flag(s.Block[i] == Unlimited, 1)
		c.within("stride", s.Stride[i], 1, math.MaxInt)
	}
	c.within("number of unlimited sizes", unlimited, 0, 1)
}

// AppendSelection encodes s. Only irregular selections that reach past 32 bits need libhdf5 1.12.
func AppendSelection(b []byte, s Selection) []byte {
	b = AppendUint(b, int(s.Kind), 4)
	if s.Kind == SelectNone || s.Kind == SelectAll {
		return appendUints(b, []int{1, 0, 0}, 4)
	}
	if s.Start != nil {
		b = append(AppendUint(b, 2, 4), hyperslabRegular)
		b = appendUints(b, []int{4 + 32*s.Rank, s.Rank}, 4)
		for i := range s.Rank {
			b = appendUints(b, []int{s.Start[i], s.Stride[i], s.Count[i], s.Block[i]}, 8)
		}
		return b
	}
	items, length := len(s.Coords)/s.coordsPerItem(), 8+4*len(s.Coords)
	if length <= math.MaxUint32 && (items == 0 || slices.Max(s.Coords) <= math.MaxUint32) {
		return appendUints(appendUints(b, []int{1, 0, length, s.Rank, items}, 4), s.Coords, 4)
	}
	if s.Kind == SelectPoints {
		b = append(AppendUint(b, 2, 4), 8)
	} else {
		b = append(AppendUint(b, 3, 4), 0, 8)
	}
	return appendUints(AppendUint(AppendUint(b, s.Rank, 4), items, 8), s.Coords, 8)
}
