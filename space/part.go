package space

import (
	"math"
	"slices"
)

// Part is the elements of a selection within one tile, as yielded by [Selection.Split].
// It stays valid afterwards, and any goroutine may use it.
type Part struct {
	Tile []int // coordinates in the grid of tiles; read-only

	plan   *plan
	lo, hi int // the bucket of a point list
}

// Len returns the number of elements, counting repeats.
func (p Part) Len() int {
	if p.plan.buckets != nil {
		return p.hi - p.lo
	}
	return p.measure().n
}

// Measure returns Len, the offset within the tile of the lowest element, and one past that of the highest.
func (p Part) Measure() (n, lo, hi int) {
	m := p.measure()
	return m.n, m.first, m.last + 1
}

// Ordered reports whether the runs ascend without repeats. If so, a part whose Len is the volume
// of the tile covers it.
func (p Part) Ordered() bool {
	return p.plan.Ordered() || p.ascends()
}

func (p Part) ascends() bool {
	if offsets, _, ok := p.Points(); ok {
		for i := 1; i < len(offsets); i++ {
			if offsets[i] <= offsets[i-1] {
				return false
			}
		}
		return true
	}
	end, ordered := 0, true
	p.Runs(make([]Run, 4), func(runs []Run) bool {
		for _, r := range runs {
			ordered = ordered && r.Offset >= end
			end = r.Offset + (r.Count-1)*r.OffsetStep + r.Len
		}
		return ordered
	})
	return ordered
}

// Points returns, if the selection is a point list, the offset within the tile and the position in
// the selection of each element. Positions ascend. Both slices are read-only.
func (p Part) Points() (offsets, positions []int, ok bool) {
	b := p.plan.buckets
	if b == nil {
		return nil, nil, false
	}
	return b.offsets[p.lo:p.hi:p.hi], b.positions[p.lo:p.hi:p.hi], true
}

// Runs passes the elements to yield, in the selection's order, until it returns false. Offsets are
// within the full shape of the tile. Batches are built in the capacity of dst, or in a fresh
// buffer if it has none, and are valid only during the call to yield.
func (p Part) Runs(dst []Run, yield func([]Run) bool) {
	k := newSink(dst)
	p.addRuns(&k, yield)
	k.close(yield)
}

func (p *Part) addRuns(k *sink, yield consumer) bool {
	plan := p.plan
	switch {
	case plan.body == nil:
		return p.addBox(k, yield)
	case plan.body.root != nil:
		w := walker{steps: plan.steps, plan: plan, tile: p.Tile}
		return w.walk(k, plan.body.root, 0, p.treeOrigin(), plan.base, yield)
	}
	offsets, positions, _ := p.Points()
	for i, offset := range offsets {
		if !k.addBlock(offset, plan.base+positions[i], 1, yield) {
			return false
		}
	}
	for i := range plan.members {
		if !plan.members[i].addRuns(k, yield) {
			return false
		}
	}
	return true
}

// treeOrigin returns the offset within the tile, far outside it, of the tree's coordinate zero.
func (p *Part) treeOrigin() (offset int) {
	for axis, step := range p.plan.steps {
		x := p.Tile[axis] * p.plan.shape[axis]
		if step < 0 {
			lo, hi := p.plan.extent(axis)
			x = lo + hi - 1 - x
		}
		offset -= x * step
	}
	return offset
}

// boxRange returns where the box's part of the tile starts along an axis, in the tile and in the
// box, and its length.
func (p *Part) boxRange(axis int) (inTile, inBox, n int) {
	corner, end := p.plan.window(p.Tile, axis)
	lo, hi := p.plan.extent(axis)
	start := max(lo, corner)
	return start - corner, start - lo, min(hi, end) - start
}

func (p *Part) addBox(k *sink, yield consumer) bool {
	var buf [4]loop
	loops, size := buf[:0], p.plan.size()
	r, offsetStep, posStep := block(0, p.plan.base, 1), 1, 1
	for axis := len(size) - 1; axis >= 0; axis-- {
		inTile, inBox, n := p.boxRange(axis)
		r.Offset += inTile * offsetStep
		r.Pos += inBox * posStep
		if n > 1 {
			loops = append(loops, loop{n, offsetStep, posStep})
		}
		offsetStep *= p.plan.shape[axis]
		posStep *= size[axis]
	}
	return k.addNested(&r, loops, yield)
}

// A measurement is a number of elements and the offsets of the lowest and highest.
type measurement struct{ n, first, last int }

var nothing = measurement{first: math.MaxInt}

func (m *measurement) include(other measurement) {
	*m = measurement{m.n + other.n, min(m.first, other.first), max(m.last, other.last)}
}

func (p *Part) measure() (m measurement) {
	switch plan := p.plan; {
	case plan.body == nil:
		m.n = 1
		for axis, size := range plan.shape {
			start, _, n := p.boxRange(axis)
			m = measurement{m.n * n, m.first*size + start, m.last*size + start + n - 1}
		}
	case plan.body.root != nil:
		m = p.measureTree(plan.body.root, 0)
	case plan.buckets != nil:
		offsets := plan.offsets[p.lo:p.hi]
		m = measurement{len(offsets), slices.Min(offsets), slices.Max(offsets)}
	default:
		m = nothing
		for i := range plan.members {
			m.include(plan.members[i].measure())
		}
	}
	return m
}

func (p *Part) measureTree(nd *node, axis int) measurement {
	lo, hi := p.plan.window(p.Tile, axis)
	step := max(p.plan.steps[axis], -p.plan.steps[axis])
	m := nothing
	nd.clip(lo, hi, false, func(b band) bool {
		child := measurement{n: 1}
		if b.child != element {
			child = p.measureTree(b.child, axis+1)
		}
		if child.n > 0 {
			first := b.start - lo
			last := first + (b.count-1)*b.stride + b.width - 1
			m.include(measurement{child.n * b.width * b.count, child.first + first*step, child.last + last*step})
		}
		return true
	})
	return m
}
