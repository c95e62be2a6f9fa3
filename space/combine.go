package space

import "math"

// An operator says which elements a set operation keeps.
type operator struct {
	name               string
	onlyA, onlyB, both bool
}

// maxSteps bounds the work of combining two trees, and so the size of the result (32 bytes a step).
const maxSteps = 1 << 22

// A combiner applies an operator to trees.
type combiner struct {
	operator
	levels []builder
	done   map[[2]*node]*node
	limit  int // steps allowed for one pair of trees
	steps  int // left; negative once the limit is passed
}

func (c *combiner) combine(a, b *node, axis int) *node {
	switch {
	case a == nil:
		return keep(b, c.onlyB)
	case b == nil:
		return keep(a, c.onlyA)
	case a == b:
		return keep(a, c.both)
	case axis == 0:
		return c.merge(a, b, axis)
	}
	nd, ok := c.done[[2]*node{a, b}]
	if !ok {
		nd = c.merge(a, b, axis)
		c.done[[2]*node{a, b}] = nd
	}
	return nd
}

func keep(nd *node, wanted bool) *node {
	if wanted {
		return nd
	}
	return nil
}

// merge sweeps along one axis of two nodes. Where they repeat, it works out one period only.
func (c *combiner) merge(nodeA, nodeB *node, axis int) *node {
	out := &c.levels[axis]
	a, b := cursor{groups: nodeA.groups}, cursor{groups: nodeB.groups}
	for x := 0; x < math.MaxInt && c.steps >= 0; c.steps-- {
		a.advance(x)
		b.advance(x)
		if g := c.untouched(&a, &b, x); g != nil && !out.continues(x, g.pieces[0].child) {
			out.addGroup(*g)
			x = g.end
			continue
		}
		if a.repeating != nil || b.repeating != nil {
			if period, count := commonPeriod(&a, &b, x); count > 1 {
				out.repeat(c.motif(a, b, x, x+period, axis), period, count)
				x += period * count
				continue
			}
		}
		// Leaping over a gap could miss, every time, the place where two periods line up.
		leap := a.repeating == nil || b.repeating == nil
		switch {
		case leap && a.child == nil && !c.onlyB:
			x = a.until
		case leap && b.child == nil && !c.onlyA:
			x = b.until
		default:
			end := min(a.until, b.until)
			out.add(x, end, c.combine(a.child, b.child, axis+1))
			x = end
		}
	}
	return out.finish()
}

// untouched returns the group at x if the result can share it whole.
func (c *combiner) untouched(a, b *cursor, x int) *group {
	switch {
	case c.onlyA && a.alone(b, x):
		return &a.groups[0]
	case c.onlyB && b.alone(a, x):
		return &b.groups[0]
	}
	return nil
}

// motif combines [x, end) piece by piece.
func (c *combiner) motif(a, b cursor, x, end, axis int) []piece {
	var out builder
	for ; x < end && c.steps >= 0; c.steps-- {
		a.advance(x)
		b.advance(x)
		next := min(a.until, b.until, end)
		out.add(x, next, c.combine(a.child, b.child, axis+1))
		x = next
	}
	return out.pending
}

// commonPeriod returns a period that both cursors follow from x on, and for how many repeats.
// Periods begin where an operand's do, so that its pieces stay whole.
func commonPeriod(a, b *cursor, x int) (period, count int) {
	if a.repeating == nil || (b.repeating != nil && b.repeating.stride > a.repeating.stride) {
		a, b = b, a
	}
	slow, fast := a.repeating, b.repeating
	if fast != nil && a.base == x {
		period, ok := multiply(slow.stride/gcd(slow.stride, fast.stride), fast.stride)
		reach := min(slow.end, fast.end) - x
		// The alternative is to take the slow pattern a piece at a time, each with a few groups of the fast one.
		if ok && reach/period > 1 && period/fast.stride/8 <= reach/slow.stride {
			return period, reach / period
		}
	}
	if fast != nil && b.base == x {
		if count := (min(fast.end, a.until) - x) / fast.stride; count > 1 {
			return fast.stride, count
		}
	}
	if a.base == x {
		return slow.stride, (min(slow.end, b.until) - x) / slow.stride
	}
	return 0, 0
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// A cursor reads a node at ascending coordinates.
type cursor struct {
	groups    []group // from the current one on
	repeating *group  // the group at the coordinate, if it repeats
	base      int     // start of the current repeat
	piece     int
	child     *node // nil in a gap
	until     int   // end of the piece or gap
}

func (c *cursor) advance(x int) {
	if x >= c.until {
		c.move(x)
	}
}

func (c *cursor) move(x int) {
	for len(c.groups) > 0 && c.groups[0].end <= x {
		c.groups = c.groups[1:]
	}
	c.repeating, c.child, c.until = nil, nil, math.MaxInt
	if len(c.groups) == 0 {
		return
	}
	g := &c.groups[0]
	if x < g.start {
		c.until = g.start
		return
	}
	if g.count > 1 {
		c.repeating = g
	}
	if base := g.start + g.repeatAt(x)*g.stride; base != c.base {
		c.base, c.piece = base, 0
	}
	for ; c.piece < len(g.pieces); c.piece++ {
		switch p := &g.pieces[c.piece]; {
		case x < c.base+p.start:
			c.until = c.base + p.start
			return
		case x < c.base+p.end:
			c.child, c.until = p.child, c.base+p.end
			return
		}
	}
	c.until = c.base + g.stride
}

// alone reports whether a group worth sharing starts at x and lies within a gap of the other node.
func (c *cursor) alone(other *cursor, x int) bool {
	if c.child == nil || other.child != nil {
		return false
	}
	g := &c.groups[0]
	return g.start == x && g.end < other.until && (g.count > 1 || len(g.pieces) >= groupPieces/4)
}
