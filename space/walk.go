package space

import "math"

// A walker turns the elements of a tree into runs. Offsets on the way may wrap around; the sums
// that reach a Run do not.
type walker struct {
	steps []int // offset between neighbours along each axis; negative where the order is reversed
	plan  *plan // with tile, the window; nil for the whole tree
	tile  []int
}

// window returns the tree's coordinates to walk along an axis. A reversed axis is walked in its
// mirror image, where the order is ascending again.
func (w *walker) window(axis int) (lo, hi int) {
	if w.plan == nil {
		return 0, math.MaxInt
	}
	lo, hi = w.plan.window(w.tile, axis)
	if w.steps[axis] < 0 {
		start, end := w.plan.extent(axis)
		return start + (end - min(hi, end)), start + (end - max(lo, start))
	}
	return lo, hi
}

// walk adds the elements of nd that are within the window. offset is that of coordinate 0 on this
// and later axes, and pos that of nd's first element.
func (w *walker) walk(k *sink, nd *node, axis, offset, pos int, yield consumer) bool {
	lo, hi := w.window(axis)
	return w.walkRange(k, nd, axis, lo, hi, offset, pos, yield)
}

func (w *walker) walkRange(k *sink, nd *node, axis, lo, hi, offset, pos int, yield consumer) bool {
	return nd.clip(lo, hi, true, func(b band) bool { return w.walkBand(k, &b, axis, offset, pos, yield) })
}

// walkBand sets fields one by one: copying a struct that was just written stalls the processor.
func (w *walker) walkBand(k *sink, b *band, axis, offset, pos int, yield consumer) bool {
	step := w.steps[axis]
	offset, pos = offset+b.start*step, pos+b.pos
	// If the child is a single run, the whole band follows from it by arithmetic.
	var probe sink
	r := &probe.last
	switch {
	case b.child == element:
		r.Offset, r.Pos, r.Count = offset, pos, 1
		r.setLen(1)
	case b.width == 1 && b.count == 1:
		return w.walk(k, b.child, axis+1, offset, pos, yield)
	case !w.walk(&probe, b.child, axis+1, offset, pos, nil):
		return w.walkRows(k, b, axis, offset, pos, yield)
	case r.Count == 0:
		return true
	}
	var loops [2]loop
	loops[0].count, loops[0].offsetStep, loops[0].posStep = b.width, step, b.child.n
	loops[1].count, loops[1].offsetStep, loops[1].posStep = b.count, b.stride*step, b.posStep
	return k.addNested(r, loops[:], yield)
}

// walkRows walks a band whose child is several runs.
func (w *walker) walkRows(k *sink, b *band, axis, offset, pos int, yield consumer) bool {
	if cap(k.batch) == 0 {
		return false // k is a probe too, and has its answer
	}
	step := w.steps[axis]
	for i := range b.count {
		for j := range b.width {
			if !w.walk(k, b.child, axis+1, offset+(i*b.stride+j)*step, pos+i*b.posStep+j*b.child.n, yield) {
				return false
			}
		}
	}
	return true
}

// walkPositions adds elements [from, to) of nd: part of one child, whole children, and part of one more.
func (w *walker) walkPositions(k *sink, nd *node, axis, from, to, offset, pos int) bool {
	step := w.steps[axis]
	lo, child, rest := nd.seek(from)
	if rest > 0 || to-from < child.n {
		n := min(child.n-rest, to-from)
		if !w.walkPositions(k, child, axis+1, rest, rest+n, offset+lo*step, pos+from-rest) {
			return false
		}
		if from+n == to {
			return true
		}
		lo++
	}
	if to == nd.n {
		return w.walkRange(k, nd, axis, lo, math.MaxInt, offset, pos, nil)
	}
	hi, child, rest := nd.seek(to)
	if lo < hi && !w.walkRange(k, nd, axis, lo, hi, offset, pos, nil) {
		return false
	}
	return rest == 0 || w.walkPositions(k, child, axis+1, 0, rest, offset+hi*step, pos+to-rest)
}
