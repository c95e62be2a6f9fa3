package space

import (
	"fmt"
	"iter"
	"math"
	"slices"
)

// Regular returns the arguments of a [Hyperslab] equal to s, if s is non-empty, in row-major order
// and recognisably one; a point list never is. An axis with one block has stride 1.
func (s Selection) Regular() (start, stride, count, block []int, ok bool) {
	s.settle()
	rank := s.Rank()
	if s.isBox() {
		start, block = s.Bounds()
		return start, slices.Clone(ones[:rank]), slices.Clone(ones[:rank]), block, true
	}
	if s.n == 0 || s.body.root == nil || !s.Ordered() {
		return nil, nil, nil, nil, false
	}
	axes, ok := s.body.root.regular()
	for _, r := range axes {
		if r.Count == 1 {
			r.OffsetStep = 1
		}
		start, stride = append(start, r.Offset), append(stride, r.OffsetStep)
		count, block = append(count, r.Count), append(block, r.Len)
	}
	return start, stride, count, block, ok
}

// regular returns the coordinates along each axis as a run, if the tree is a product of runs.
func (nd *node) regular() (axes []Run, ok bool) {
	for nd != element {
		if slices.ContainsFunc(nd.groups, func(g group) bool { return g.count > 1 && len(g.pieces) > 1 }) {
			return nil, false
		}
		var one sink
		child, pos := nd.groups[0].pieces[0].child, 0
		if !nd.clip(0, math.MaxInt, true, func(b band) bool {
			r := block(b.start, pos, b.width)
			r.repeat(b.count, b.stride, b.width)
			pos += b.count * b.width
			return same(b.child, child) && one.add(&r, nil)
		}) {
			return nil, false
		}
		axes, nd = append(axes, one.last), child
	}
	return axes, true
}

// Boxes yields the start and size of disjoint boxes that together hold the elements of s, sorted
// by start. The order and repeats of s are lost. It yields nothing for a concatenation whose
// [Union] has an error.
func (s Selection) Boxes() iter.Seq2[[]int, []int] {
	return func(yield func(start, size []int) bool) {
		s := s
		s.settle()
		root, err := s.set()
		if root == nil || err != nil {
			return
		}
		start, size := s.Bounds()
		var copies slab
		var visit func(nd *node, axis int) bool
		visit = func(nd *node, axis int) bool {
			if nd == element {
				return yield(copies.clone(start), copies.clone(size))
			}
			return nd.clip(0, math.MaxInt, true, func(b band) bool {
				for i := range b.count {
					start[axis], size[axis] = b.start+i*b.stride, b.width
					if !visit(b.child, axis+1) {
						return false
					}
				}
				return true
			})
		}
		visit(root, 0)
	}
}

// Shift moves every element by an offset along each axis, keeping their order.
func (s Selection) Shift(by []int) Selection {
	s.settle()
	if s.n == 0 {
		return s
	}
	if len(by) != s.Rank() {
		return invalid("shift: offset has %d axes but the selection has %d", len(by), s.Rank())
	}
	moved := Selection{bounds: slices.Clone(s.bounds), n: s.n}
	for axis, d := range by {
		switch lo, hi := s.extent(axis); {
		case d < -lo:
			return invalid("shift: axis %d: moving index %d by %d makes it negative", axis, lo, d)
		case d > math.MaxInt-hi:
			return tooLarge("shift")
		}
		moved.bounds[axis] += d
	}
	if s.body != nil {
		moved.body = s.body.shift(by)
	}
	return moved
}

func (b body) shift(by []int) *body {
	if b.root != nil {
		b.root = b.root.shift(by, map[*node]*node{})
	}
	if b.flat != nil {
		b.flat = &lattice{offset: b.flat.offset + by[0], loops: b.flat.loops}
	}
	b.coords, b.operands = slices.Clone(b.coords), slices.Clone(b.operands)
	for i := range b.coords {
		b.coords[i] += by[i%len(by)]
	}
	for i, operand := range b.operands {
		b.operands[i] = operand.Shift(by)
	}
	return &b
}

func (nd *node) shift(by []int, done map[*node]*node) *node {
	if slices.Equal(by, origin[:len(by)]) {
		return nd
	}
	if moved := done[nd]; moved != nil {
		return moved
	}
	moved := &node{groups: slices.Clone(nd.groups), n: nd.n}
	for i := range moved.groups {
		g := &moved.groups[i]
		g.start, g.end, g.pieces = g.start+by[0], g.end+by[0], slices.Clone(g.pieces)
		for j := range g.pieces {
			g.pieces[j].child = g.pieces[j].child.shift(by[1:], done)
		}
	}
	done[nd] = moved
	return moved
}

// String describes s in one short line, however many elements it has.
func (s Selection) String() string {
	s.settle()
	switch {
	case s.Err() != nil:
		return fmt.Sprintf("invalid (%v)", s.Err())
	case s.n == 0:
		return "none"
	case s.body == nil:
		return fmt.Sprintf("box %v+%v", s.start(), s.size())
	}
	if start, stride, count, block, ok := s.Regular(); ok {
		return fmt.Sprintf("hyperslab start %v stride %v count %v block %v", start, stride, count, block)
	}
	noun := "elements"
	if s.isPoints() {
		noun = "points"
	}
	return fmt.Sprintf("%d %s within %v+%v", s.n, noun, s.start(), s.size())
}
