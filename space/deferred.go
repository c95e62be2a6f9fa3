package space

import (
	"slices"
	"sync/atomic"
)

const (
	// unknown is the n of a selection whose union is put off. Exported functions settle it first.
	unknown = -1
	// mostDeferred bounds the boxes, and so the memory, that a union which is never used holds.
	mostDeferred = 1 << 16
)

// A deferral is a union that waits for more boxes. Joining one box to a tree copies part of the
// tree, so a loop that adds n of them would take more than the n log n of one call.
type deferral struct {
	operands atomic.Pointer[[2]Selection] // what came before, and a box; once settled, the union and None
	depth    int
}

// deferUnion returns the union of a tree or a deferral with a box, not yet worked out.
func deferUnion(a, b Selection) (s Selection, ok bool) {
	if a.isBox() {
		a, b = b, a
	}
	if !b.isBox() || a.body == nil || a.n != unknown && a.body.root == nil || a.Rank() != b.Rank() {
		return s, false
	}
	operands := &[2]Selection{a, b}
	s = Selection{bounds: hull(operands[:]), n: unknown, body: &body{later: new(deferral)}}
	if a.n == unknown {
		s.body.later.depth = a.body.later.depth + 1
	}
	s.body.later.operands.Store(operands)
	if _, fits := volume(s.size()); !fits || s.body.later.depth == mostDeferred {
		s.settle()
	}
	return s, true
}

// settle works out a union that was put off.
func (s *Selection) settle() {
	if s.n == unknown {
		*s = s.body.later.result()
	}
}

func (d *deferral) result() Selection {
	two := d.operands.Load()
	if two[1].n == 0 {
		return two[0]
	}
	parts := make([]Selection, 0, d.depth+2)
	for ; two[0].n == unknown; two = two[0].body.later.operands.Load() {
		parts = append(parts, two[1])
	}
	parts = append(parts, two[1], two[0])
	s := unionNow(parts)
	if s.Err() != nil { // the limit on steps is for each pair, and one box at a time needs fewest
		s = None()
		for _, part := range slices.Backward(parts) {
			s = unionNow([]Selection{s, part})
		}
	}
	d.operands.Store(&[2]Selection{s})
	return s
}
