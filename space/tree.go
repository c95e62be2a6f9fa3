package space

import (
	"math"
	"slices"
	"sort"
)

// A node is a non-empty set of coordinates along one axis, each with the node that says what is
// selected on the remaining axes. Nodes are immutable and shared, within a tree and between trees.
type node struct {
	groups []group // ascending; their extents are disjoint
	n      int     // elements
}

// element ends every path through a tree.
var element = &node{n: 1}

// A group is a motif of pieces that occurs count times, stride apart. Because a motif can have
// several pieces, rows that alternate between two patterns cost no more than one period does.
type group struct {
	start, end    int // of the first piece of the first repeat, and the last of the last
	stride, count int // stride is 0 if count is 1
	pos           int // elements of the node before this group
	each          int // elements in one repeat
	pieces        []piece
}

// A piece is a range of coordinates that share a child. Its fields count from its repeat's start.
type piece struct {
	start, end int
	pos        int
	child      *node
}

// A band is count ranges of width coordinates that share a child.
type band struct {
	start, width  int
	stride, count int
	pos, posStep  int // within the node
	child         *node
}

// regularTree builds a hyperslab whose arguments are known to be valid and non-empty.
func regularTree(start, stride, count, block []int) *node {
	levels := make([]struct {
		node
		group [1]group
		piece [1]piece
	}, len(start))
	child := element
	for i := len(start) - 1; i >= 0; i-- {
		width, step, repeats := block[i], stride[i], count[i]
		if repeats == 1 || width == step {
			width, step, repeats = width*repeats, 0, 1
		}
		l := &levels[i]
		l.piece[0] = piece{end: width, child: child}
		l.group[0] = group{
			start: start[i], end: start[i] + (repeats-1)*step + width,
			stride: step, count: repeats, each: width * child.n, pieces: l.piece[:],
		}
		l.node = node{groups: l.group[:], n: repeats * width * child.n}
		child = &l.node
	}
	return child
}

// groupsAfter returns the groups that end after x.
func (nd *node) groupsAfter(x int) []group {
	lo, hi := 0, len(nd.groups)
	for lo < hi {
		if mid := int(uint(lo+hi) >> 1); nd.groups[mid].end <= x {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return nd.groups[lo:]
}

// piecesAfter returns the pieces that end after x, which counts from the start of a repeat.
func (g *group) piecesAfter(x int) []piece {
	first := 0
	for n := len(g.pieces); n > 0; n /= 2 {
		if g.pieces[first+n/2].end <= x {
			first += n/2 + 1
			n--
		}
	}
	return g.pieces[first:]
}

// repeatAt returns the index of the last repeat that starts at or before x, or 0.
func (g *group) repeatAt(x int) int {
	if g.count == 1 || x <= g.start {
		return 0
	}
	return (x - g.start) / g.stride
}

// next returns the first coordinate at or after x, or math.MaxInt.
func (nd *node) next(x int) int {
	groups := nd.groupsAfter(x)
	if len(groups) == 0 {
		return math.MaxInt
	}
	g := &groups[0]
	base := g.start + g.repeatAt(x)*g.stride
	if pieces := g.piecesAfter(x - base); len(pieces) > 0 {
		return max(x, base+pieces[0].start)
	}
	return base + g.stride
}

// clip visits the parts of nd within [lo, hi) until visit returns false. Unless inOrder is set,
// the bands of a motif with several pieces interleave, which makes the cost independent of its count.
func (nd *node) clip(lo, hi int, inOrder bool, visit func(band) bool) bool {
	groups := nd.groupsAfter(lo)
	for i := range groups {
		g := &groups[i]
		for repeat := g.repeatAt(lo); repeat < g.count; {
			base := g.start + repeat*g.stride
			if base >= hi {
				return true
			}
			count, pieces := 1, g.pieces
			if base < lo {
				pieces = g.piecesAfter(lo - base)
			} else if g.count > 1 && (len(pieces) == 1 || !inOrder) {
				if room := hi - base - pieces[len(pieces)-1].end; room >= g.stride {
					count = min(g.count-repeat, room/g.stride+1)
				}
			}
			pos := g.pos + repeat*g.each
			for j := range pieces {
				p := &pieces[j]
				if base+p.start >= hi {
					return true
				}
				start := max(base+p.start, lo)
				if !visit(band{
					start: start, width: min(base+p.end, hi) - start, stride: g.stride, count: count,
					pos: pos + p.pos + (start-base-p.start)*p.child.n, posStep: g.each, child: p.child,
				}) {
					return false
				}
			}
			repeat += count
		}
	}
	return true
}

// seek finds element pos of nd: it is element rest of the child at coordinate x.
func (nd *node) seek(pos int) (x int, child *node, rest int) {
	g := &nd.groups[sort.Search(len(nd.groups), func(i int) bool { return nd.groups[i].pos > pos })-1]
	pos -= g.pos
	x = g.start + pos/g.each*g.stride
	pos %= g.each
	p := &g.pieces[sort.Search(len(g.pieces), func(i int) bool { return g.pieces[i].pos > pos })-1]
	pos -= p.pos
	return x + p.start + pos/p.child.n, p.child, pos % p.child.n
}

// descend follows leading coordinates, and returns the node below them (nil if there is none) and
// the position of its first element.
func (nd *node) descend(coord []int) (child *node, pos int) {
	for _, x := range coord {
		child = nil
		nd.clip(x, x+1, true, func(b band) bool {
			child, pos = b.child, pos+b.pos
			return false
		})
		if nd = child; nd == nil {
			break
		}
	}
	return nd, pos
}

// appendEdge appends the coordinates of the first or last element.
func (nd *node) appendEdge(dst []int, last bool) []int {
	for nd != element {
		if last {
			g := &nd.groups[len(nd.groups)-1]
			dst, nd = append(dst, g.end-1), g.pieces[len(g.pieces)-1].child
		} else {
			g := &nd.groups[0]
			dst, nd = append(dst, g.start), g.pieces[0].child
		}
	}
	return dst
}

// same reports whether two nodes are built alike. It may miss equal sets, which only costs sharing.
func same(a, b *node) bool {
	if a == b || a.n != b.n {
		return a == b
	}
	fuel := 1 << 12 // shared children can hold exponentially many paths
	return sameWithin(a, b, &fuel)
}

func sameWithin(a, b *node, fuel *int) bool {
	if a == b {
		return true
	}
	if *fuel--; *fuel < 0 || a.n != b.n || len(a.groups) != len(b.groups) {
		return false
	}
	for i := range a.groups {
		g, h := &a.groups[i], &b.groups[i]
		if g.start != h.start || g.end != h.end || g.stride != h.stride || len(g.pieces) != len(h.pieces) {
			return false
		}
		for j, p := range g.pieces {
			if q := h.pieces[j]; p.start != q.start || p.end != q.end || !sameWithin(p.child, q.child, fuel) {
				return false
			}
		}
	}
	return true
}

// treeBounds returns the start and then the size of the box around a tree.
func treeBounds(root *node, rank int) []int {
	bounds := slices.Repeat([]int{math.MaxInt}, 2*rank)
	start, end := bounds[:rank], bounds[rank:]
	clear(end)
	seen := map[*node]bool{}
	var visit func(nd *node, axis int)
	visit = func(nd *node, axis int) {
		start[axis] = min(start[axis], nd.groups[0].start)
		end[axis] = max(end[axis], nd.groups[len(nd.groups)-1].end)
		if axis == rank-1 || seen[nd] {
			return
		}
		seen[nd] = true
		for _, g := range nd.groups {
			for _, p := range g.pieces {
				visit(p.child, axis+1)
			}
		}
	}
	if rank > 0 {
		visit(root, 0)
	}
	for i := range end {
		end[i] -= start[i]
	}
	return bounds
}

// fromTree wraps a tree, which may be nil, as a selection. If bounds is nil it is computed.
func fromTree(root *node, rank int, bounds []int) Selection {
	if root == nil {
		return empty(rank)
	}
	if bounds == nil {
		bounds = treeBounds(root, rank)
	}
	s := Selection{bounds: bounds, n: root.n}
	if !s.fillsBounds() {
		s.body = &body{root: root}
	}
	return s
}
