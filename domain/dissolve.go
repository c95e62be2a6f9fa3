package domain

import (
	"container/heap"
	"slices"

	"github.com/h5/h5/comm"
)

// Dissolve shares out the cells of overlapping views, so that each is in exactly one of the boxes
// returned, and those of view i lie within it.
//
// Overlaps are cut down the middle, the largest first, as H5hut does. Where that covers every cell
// once, each view gets one box: H5hut's reduced view. Cells that it drops or leaves shared go to the
// first view that has them.
func Dissolve(views []Box) [][]Box {
	var pairs overlaps
	neighbours := make([][]int, len(views))
	for p := range views {
		for q := p + 1; q < len(views); q++ {
			if cells := views[p].Intersect(views[q]).Len(); cells > 0 {
				pairs = append(pairs, overlap{p, q, cells})
				neighbours[p], neighbours[q] = append(neighbours[p], q), append(neighbours[q], p)
			}
		}
	}
	reduced := reduce(views, pairs)
	owned := make([][]Box, len(views))
	for p, view := range views {
		var earlier []Box
		taken := []Box{reduced[p]}
		for _, q := range neighbours[p] {
			if q < p {
				earlier, taken = append(earlier, reduced[q]), append(taken, views[q])
			} else {
				taken = append(taken, reduced[q])
			}
		}
		owned[p] = append(reduced[p].Subtract(earlier...), view.Subtract(taken...)...)
	}
	return owned
}

// Own is collective. It dissolves the views of all ranks, and returns a View of this rank's that
// writes only its share, and the bounds of them all.
func Own(c *comm.Comm, view Box) (mine View, bounds Box, err error) {
	if err := c.Agree("dissolve", "views", view.Check(), nil, nil); err != nil {
		return View{}, Box{}, err
	}
	parts, err := comm.Gather(c, []Box{view}, 0)
	if err != nil {
		return View{}, Box{}, err
	}
	views := slices.Concat(parts...) // on rank 0 alone, which saves the others the work
	shares, bounds := Dissolve(views), Bounds(views...)
	for rank := range shares {
		shares[rank] = append(shares[rank], bounds)
	}
	share, err := comm.Scatter(c, shares, 0)
	if err != nil {
		return View{}, Box{}, err
	}
	last := len(share) - 1
	return View{Box: view, Owned: share[:last:last]}, share[last], nil
}

// reduce cuts pairs of views apart. Overlaps only shrink, so a pair is weighed again when its turn comes.
func reduce(views []Box, pairs overlaps) []Box {
	views = slices.Clone(views)
	for heap.Init(&pairs); len(pairs) > 0; {
		top := &pairs[0]
		p, q := &views[top.p], &views[top.q]
		cells := p.Intersect(*q).Len()
		if cells > 0 && cells < top.cells {
			top.cells = cells
			heap.Fix(&pairs, 0)
			continue
		}
		if heap.Pop(&pairs); cells > 0 {
			*p, *q = cut(*p, *q)
		}
	}
	return views
}

// cut parts two boxes along the axis that keeps the most of them, if neither spans the other along it.
func cut(p, q Box) (keptP, keptQ Box) {
	keptP, keptQ = p, q
	best := -1.0
	for axis := range 3 {
		a, b := p, q
		lower, upper := &a, &b
		if b.Offset.axes()[axis] < a.Offset.axes()[axis] {
			lower, upper = upper, lower
		}
		lowStart, lowEnd := lower.span(axis)
		upStart, upEnd := upper.span(axis)
		if upEnd <= lowEnd {
			continue
		}
		middle := (lowEnd + upStart + 1) >> 1
		*lower, *upper = lower.withSpan(axis, lowStart, middle), upper.withSpan(axis, middle, upEnd)
		if kept := weight(a) + weight(b); kept > best {
			best, keptP, keptQ = kept, a, b
		}
	}
	return keptP, keptQ
}

// weight is H5hut's measure of a box: the volume between the centres of its corner cells.
func weight(b Box) float64 { return float64(b.Size.Sub(Vec{1, 1, 1}).Volume()) }

type overlap struct{ p, q, cells int }

// overlaps is a heap: the largest first, and then in order of p and q.
type overlaps []overlap

func (o overlaps) Len() int      { return len(o) }
func (o overlaps) Swap(i, j int) { o[i], o[j] = o[j], o[i] }
func (o *overlaps) Push(x any)   { *o = append(*o, x.(overlap)) }

func (o *overlaps) Pop() any {
	last := (*o)[len(*o)-1]
	*o = (*o)[:len(*o)-1]
	return last
}

func (o overlaps) Less(i, j int) bool {
	a, b := o[i], o[j]
	if a.cells != b.cells {
		return a.cells > b.cells
	}
	return a.p < b.p || a.p == b.p && a.q < b.q
}
