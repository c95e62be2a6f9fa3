package domain

import (
	"iter"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
)

// Halo is a plan for filling each rank's ghost cells from the ranks that own them.
type Halo struct {
	comm        *comm.Comm
	view        Box
	sends, gets []crossing // by rank
}

// crossing is the cells, in this rank's coordinates, that go to or come from a rank.
type crossing struct {
	rank int
	box  Box
}

// NewHalo is collective. Each rank gives the cells that it owns, which no other may, and the larger
// view that its buffer holds. An axis wraps around every period cells, or not at all where that is 0.
func NewHalo(c *comm.Comm, owned, view Box, period Vec) (*Halo, error) {
	type block struct {
		Owned, View Box
		Period      Vec
	}
	blocks, err := gather(c, block{owned, view, period})
	if err != nil {
		return nil, err
	}
	h := &Halo{comm: c, view: view}
	var problem error
	for rank, b := range blocks {
		if err := checkHalo(b.Owned, b.View, b.Period, blocks[0].Period); err != nil {
			return nil, onRank(rank, err)
		}
	}
	for rank, b := range blocks {
		for shift := range images(owned, b.View, period) {
			if rank != c.Rank() || shift != (Vec{}) {
				h.sends = append(h.sends, crossing{rank, owned.Intersect(b.View.From(shift))})
			}
		}
		for shift := range images(b.Owned, view, period) {
			if rank == c.Rank() && shift == (Vec{}) {
				continue
			}
			ghosts := view.Intersect(b.Owned.Shift(shift))
			if h.gets = append(h.gets, crossing{rank, ghosts}); ghosts.Overlaps(owned) {
				problem = errs.Invalid("the cells %v are also owned by rank %d", ghosts.Intersect(owned), rank)
			}
		}
	}
	if err := c.Agree("plan", "halo", problem, nil, nil); err != nil {
		return nil, err
	}
	return h, nil
}

func checkHalo(owned, view Box, period, common Vec) error {
	for _, b := range [...]Box{owned, view, {Size: period}} {
		if err := b.Check(); err != nil {
			return err
		}
	}
	if period != common {
		return errs.Invalid("the period is %v, but %v on rank 0", period, common)
	}
	if !view.Contains(owned) {
		return errs.Invalid("the view %v does not hold the owned cells %v", view, owned)
	}
	return nil
}

// images yields each shift, by whole periods, that makes owned overlap view.
func images(owned, view Box, period Vec) iter.Seq[Vec] {
	return func(yield func(Vec) bool) {
		if owned.Empty() || view.Empty() {
			return
		}
		first, count := [3]int{}, [3]int{1, 1, 1}
		for axis, length := range period.axes() {
			if length > 0 {
				start, end := owned.span(axis)
				from, until := view.span(axis)
				first[axis] = floorDiv(from-end, length) + 1
				count[axis] = floorDiv(until-start-1, length) + 1 - first[axis]
			}
		}
		for i := range vec(count).Volume() {
			shift := vec(first).Add(Position(vec(count), i)).Mul(period)
			if owned.Shift(shift).Overlaps(view) && !yield(shift) {
				return
			}
		}
	}
}

func floorDiv(a, b int) int { return (a - (a%b+b)%b) / b }

// Exchange is collective. It copies into the ghosts of buf, which holds the view, their owners'
// values, corners included. Ghosts that nobody owns are left alone. T must have no pointers.
func Exchange[T any](h *Halo, buf []T) error {
	var err error
	if len(buf) != h.view.Len() {
		err = errs.Invalid("the buffer has %d elements, but the view %v has %d", len(buf), h.view, h.view.Len())
	}
	if err := h.comm.Agree("exchange", "halo", err, nil, nil); err != nil {
		return err
	}
	out := make([]comm.Message[T], len(h.sends))
	for i, send := range h.sends {
		out[i] = comm.Message[T]{Rank: send.rank, Data: make([]T, 0, send.box.Len())}
		for row := range rows(buf, h.view, send.box) {
			out[i].Data = append(out[i].Data, row...)
		}
	}
	in, err := comm.Sparse(h.comm, out)
	if err != nil {
		return err
	}
	if len(in) != len(h.gets) {
		return comm.ErrMismatch
	}
	for i, get := range h.gets {
		data := in[i].Data
		for row := range rows(buf, h.view, get.box) {
			data = data[copy(row, data):]
		}
	}
	return nil
}

// rows yields the rows of part within buf, which holds view.
func rows[T any](buf []T, view, part Box) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start := part.Offset.Sub(view.Offset)
		for z := range part.Size.Z {
			for y := range part.Size.Y {
				at := start.X + view.Size.X*(start.Y+y+view.Size.Y*(start.Z+z))
				if !yield(buf[at : at+part.Size.X]) {
					return
				}
			}
		}
	}
}
