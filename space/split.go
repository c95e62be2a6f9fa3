package space

import (
	"iter"
	"math"
	"slices"
)

// A plan is what the parts of one Split share.
type plan struct {
	Selection
	*buckets        // of a point list
	shape    []int  // of a tile
	base     int    // position of the selection's first element within a concatenation
	members  []Part // of one tile of a concatenation, which has a plan per tile
	steps    []int  // of a tree: see walker
	inline   [8]int // spares small plans further allocations
}

// Split cuts s along a regular grid of tiles of the given shape. It yields each tile that holds
// selected elements once, in row-major order, and its cost follows those tiles rather than the grid.
//
// The shape is read when iteration begins. It must have the rank of s, positive sizes, and a volume
// that fits in an int; otherwise nothing is yielded.
func (s Selection) Split(tile []int) iter.Seq[Part] {
	return func(yield func(Part) bool) { s.split(tile, 0, yield) }
}

func (s Selection) split(shape []int, base int, yield func(Part) bool) {
	s.settle()
	if n, ok := volume(shape); !ok || n == 0 || s.n == 0 || len(shape) != s.Rank() {
		return
	}
	p := &plan{Selection: s, base: base}
	tiles := slab{free: p.inline[:]}
	p.shape = tiles.clone(shape)
	switch {
	case s.body == nil:
		p.splitBox(&tiles, yield)
	case s.body.coords != nil:
		p.splitPoints(yield)
	case s.body.operands != nil:
		p.splitConcat(yield)
	case s.body.flat != nil:
		fromTree(s.body.flat.tree(s.n), 1, s.bounds).split(shape, base, yield)
	default:
		p.splitTree(yield)
	}
}

// A slab hands out small slices that stay valid, with few allocations.
type slab struct {
	free []int
	size int
}

func (s *slab) clone(values []int) []int {
	n := len(values)
	if len(s.free) < n {
		s.size = min(4*(s.size+n), 1024)
		s.free = make([]int, s.size)
	}
	out := s.free[:n:n]
	s.free = s.free[n:]
	copy(out, values)
	return out
}

// window returns the coordinates that a tile covers along an axis.
func (p *plan) window(tile []int, axis int) (lo, hi int) {
	lo = tile[axis] * p.shape[axis]
	return lo, lo + min(p.shape[axis], math.MaxInt-lo)
}

func (p *plan) splitBox(tiles *slab, yield func(Part) bool) {
	var buf [4]int
	tile := buf[:0]
	for axis, size := range p.shape {
		tile = append(tile, p.bounds[axis]/size)
	}
	for yield(Part{Tile: tiles.clone(tile), plan: p}) {
		axis := len(tile) - 1
		for ; axis >= 0; axis-- {
			lo, hi := p.extent(axis)
			if _, end := p.window(tile, axis); end < hi {
				tile[axis]++
				break
			}
			tile[axis] = lo / p.shape[axis]
		}
		if axis < 0 {
			return
		}
	}
}

func (p *plan) splitTree(yield func(Part) bool) {
	rank := len(p.shape)
	p.steps = p.body.signedStrides(p.shape)
	t := treeSplitter{plan: p, tile: make([]int, rank), sets: make([]nodeSet, rank)}
	t.sets[0].add(p.body.root)
	t.split(0, yield)
}

// signedStrides returns the strides of a row-major array, negated on reversed axes.
func (b *body) signedStrides(shape []int) []int {
	steps := appendStrides(nil, shape)
	for axis := range steps {
		if b.reversed>>axis&1 != 0 {
			steps[axis] = -steps[axis]
		}
	}
	return steps
}

// A treeSplitter finds the occupied tiles an axis at a time.
type treeSplitter struct {
	*plan
	tile  []int
	sets  []nodeSet // by axis, the nodes within the tile's range on all earlier axes
	tiles slab
}

func (t *treeSplitter) split(axis int, yield func(Part) bool) bool {
	nodes, size := t.sets[axis].nodes, t.shape[axis]
	t.tile[axis] = -1
	for hi := 0; ; {
		x := math.MaxInt
		for _, nd := range nodes {
			if x = min(x, nd.next(hi)); x-hi < size && x < math.MaxInt {
				break
			}
		}
		switch {
		case x == math.MaxInt:
			return true
		case x-hi < size:
			t.tile[axis]++
		default:
			t.tile[axis] = x / size
		}
		_, hi = t.window(t.tile, axis)
		if axis == len(t.tile)-1 {
			if !yield(Part{Tile: t.tiles.clone(t.tile), plan: t.plan}) {
				return false
			}
			continue
		}
		t.gather(axis)
		if !t.split(axis+1, yield) {
			return false
		}
	}
}

// gather collects the children within the tile's range on an axis.
func (t *treeSplitter) gather(axis int) {
	lo, hi := t.window(t.tile, axis)
	children := &t.sets[axis+1]
	children.nodes = children.nodes[:0]
	clear(children.index)
	for _, nd := range t.sets[axis].nodes {
		nd.clip(lo, hi, false, func(b band) bool {
			children.add(b.child)
			return true
		})
	}
}

// A nodeSet lists distinct nodes: the first few are searched, the others indexed.
type nodeSet struct {
	nodes []*node
	index map[*node]bool
}

func (s *nodeSet) add(nd *node) {
	const searched = 8
	if slices.Contains(s.nodes[:min(len(s.nodes), searched)], nd) {
		return
	}
	if len(s.nodes) >= searched {
		if s.index[nd] {
			return
		}
		if s.index == nil {
			s.index = map[*node]bool{}
		}
		s.index[nd] = true
	}
	s.nodes = append(s.nodes, nd)
}
