package space

import (
	"math"
	"slices"
)

// groupPieces caps the pieces in a group that does not repeat. A set operation copies only the
// groups that it changes, so adding one box to a large selection stays cheap.
const groupPieces = 128

// A builder makes nodes for one axis from ranges given in ascending order. It can be reused.
type builder struct {
	pending  []piece // absolute, and not yet in a group
	groups   []group
	slab     int // pieces to allocate at once; a node keeps its whole slab alive, so only for bulk work
	spare    []piece
	overflow bool // some node had more than math.MaxInt elements
}

func (b *builder) add(start, end int, child *node) {
	switch {
	case child == nil:
	case b.continues(start, child):
		b.pending[len(b.pending)-1].end = end
	default:
		b.pending = append(b.pending, piece{start: start, end: end, child: child})
	}
}

// repeat adds count copies of a motif, whose coordinates are those of the first copy.
func (b *builder) repeat(motif []piece, stride, count int) {
	if len(motif) == 0 {
		return
	}
	if evenlySpaced(motif, stride) {
		motif, stride, count = motif[:1], stride/len(motif), count*len(motif)
	}
	switch p := motif[0]; {
	case p.end-p.start == stride:
		b.add(p.start, p.start+stride*count, p.child)
	case count == 1:
		for _, p := range motif {
			b.add(p.start, p.end, p.child)
		}
	default:
		b.addGroup(b.newGroup(motif, stride, count))
	}
}

// evenlySpaced reports whether a motif is itself a repetition of its first piece.
func evenlySpaced(motif []piece, stride int) bool {
	first, step := motif[0], stride/len(motif)
	for i, p := range motif {
		if p.start != first.start+i*step || p.end != first.end+i*step || !same(p.child, first.child) {
			return false
		}
	}
	return stride%len(motif) == 0
}

// addRun adds the offsets of a run as coordinates of the last axis.
func (b *builder) addRun(r Run) {
	b.repeat([]piece{{start: r.Offset, end: r.Offset + r.Len, child: element}}, r.OffsetStep, r.Count)
}

func (b *builder) addGroup(g group) {
	b.flush()
	b.groups = append(b.groups, g)
}

// continues reports whether a range that starts at x would fuse with the previous one.
func (b *builder) continues(x int, child *node) bool {
	n := len(b.pending)
	return n > 0 && b.pending[n-1].end == x && same(b.pending[n-1].child, child)
}

func (b *builder) newGroup(motif []piece, stride, count int) group {
	n := len(motif)
	if len(b.spare) < n {
		b.spare = make([]piece, max(n, b.slab))
	}
	g := group{start: motif[0].start, stride: stride, count: count, pieces: b.spare[:n:n]}
	b.spare = b.spare[n:]
	g.end = motif[n-1].end + (count-1)*stride
	for i, p := range motif {
		g.pieces[i] = piece{start: p.start - g.start, end: p.end - g.start, pos: g.each, child: p.child}
		g.each = b.sum(g.each, p.end-p.start, p.child.n)
	}
	return g
}

// sum returns total + count*each, noting an overflow.
func (b *builder) sum(total, count, each int) int {
	n, ok := multiply(count, each)
	if !ok || n > math.MaxInt-total {
		b.overflow = true
		return math.MaxInt
	}
	return total + n
}

// flush shares the pending pieces evenly among groups.
func (b *builder) flush() {
	rest := b.pending
	for left := (len(rest) + groupPieces - 1) / groupPieces; left > 0; left-- {
		n := len(rest) / left
		b.groups = append(b.groups, b.newGroup(rest[:n], 0, 1))
		rest = rest[n:]
	}
	b.pending = b.pending[:0]
}

// finish returns the node, or nil if nothing was added, and empties the builder.
func (b *builder) finish() *node {
	b.flush()
	var nd *node
	switch len(b.groups) {
	case 0:
		return nil
	case 1:
		both := &struct {
			node
			only [1]group
		}{only: [1]group(b.groups)}
		nd, both.groups = &both.node, both.only[:]
	default:
		nd = &node{groups: slices.Clone(b.groups)}
	}
	b.groups = b.groups[:0]
	for i := range nd.groups {
		g := &nd.groups[i]
		g.pos = nd.n
		nd.n = b.sum(nd.n, g.count, g.each)
	}
	return nd
}

// A rowBuilder makes a tree from stretches of the last axis, given in row-major order.
type rowBuilder struct {
	levels []builder
	last   []int // coordinates of the last element; empty before the first
}

func newRowBuilder(rank int) *rowBuilder { return &rowBuilder{levels: make([]builder, rank)} }

// follows reports whether coord comes after every element added so far.
func (r *rowBuilder) follows(coord []int) bool { return slices.Compare(coord, r.last) > 0 }

// add adds n elements from coord on. It needs r.follows(coord).
func (r *rowBuilder) add(coord []int, n int) {
	inner := len(coord) - 1
	if len(r.last) > 0 {
		axis := 0
		for axis < inner && coord[axis] == r.last[axis] {
			axis++
		}
		r.closeBelow(axis)
	}
	r.levels[inner].add(coord[inner], coord[inner]+n, element)
	r.last = append(r.last[:0], coord...)
	r.last[inner] += n - 1
}

func (r *rowBuilder) closeBelow(axis int) {
	for i := len(r.last) - 1; i > axis; i-- {
		r.levels[i-1].add(r.last[i-1], r.last[i-1]+1, r.levels[i].finish())
	}
}

// finish returns the tree, or nil if nothing was added, and empties the builder.
func (r *rowBuilder) finish() *node {
	r.closeBelow(0)
	r.last = r.last[:0]
	return r.levels[0].finish()
}
