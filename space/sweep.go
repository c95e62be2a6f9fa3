package space

import (
	"math"
	"slices"
)

// sweepRank is the highest rank whose boxes are joined by sweeping.
const sweepRank = 3

// sweepBatch is the most boxes in one sweep, by rank. A sweep makes no intermediate trees, but when
// boxes overlap its cost grows as their number to the power of the rank.
var sweepBatch = [sweepRank + 1]int{1: math.MaxInt, 2: 256, 3: 48}

type corners struct{ lo, hi [sweepRank]int }

// A sweeper joins boxes that are added in the order of their start on the first axis.
type sweeper struct {
	levels []builder
	boxes  [sweepRank][]corners // by axis, those that cross the sweep on all earlier axes, sorted by start
}

// add queues a box, and reports whether the batch is full.
func (w *sweeper) add(s Selection) bool {
	var box corners
	for axis := range w.levels {
		box.lo[axis], box.hi[axis] = s.extent(axis)
	}
	w.boxes[0] = append(w.boxes[0], box)
	return len(w.boxes[0]) == sweepBatch[len(w.levels)]
}

// finish returns the union of the queued boxes, or nil, and forgets them.
func (w *sweeper) finish() *node {
	if len(w.boxes[0]) == 0 {
		return nil
	}
	root := w.sweep(0)
	w.boxes[0] = w.boxes[0][:0]
	return root
}

func (w *sweeper) sweep(axis int) *node {
	out, waiting := &w.levels[axis], w.boxes[axis]
	if axis == len(w.levels)-1 {
		covered := 0
		for i := range waiting {
			if box := &waiting[i]; box.hi[axis] > covered {
				out.add(max(covered, box.lo[axis]), box.hi[axis], element)
				covered = box.hi[axis]
			}
		}
		return out.finish()
	}
	active := w.boxes[axis+1][:0]
	for x := 0; x < math.MaxInt; {
		for ; len(waiting) > 0 && waiting[0].lo[axis] == x; waiting = waiting[1:] {
			at := len(active)
			for at > 0 && active[at-1].lo[axis+1] > waiting[0].lo[axis+1] {
				at--
			}
			active = slices.Insert(active, at, waiting[0])
		}
		next, kept := math.MaxInt, 0
		if len(waiting) > 0 {
			next = waiting[0].lo[axis]
		}
		for i := range active {
			if end := active[i].hi[axis]; end > x {
				next, active[kept] = min(next, end), active[i]
				kept++
			}
		}
		active = active[:kept]
		w.boxes[axis+1] = active
		out.add(x, next, w.sweep(axis+1))
		x = next
	}
	return out.finish()
}
