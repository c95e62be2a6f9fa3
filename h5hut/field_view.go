package h5hut

import (
	"cmp"
	"fmt"

	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
)

// Range is the cells from Start to End, inclusive.
type Range struct{ Start, End Vec }

var one = domain.XYZ(1, 1, 1)

func rangeOf(b Box) Range { return Range{b.Offset, b.End().Sub(one)} }

// Box returns the cells of r as an offset and a size.
func (r Range) Box() Box { return Box{Offset: r.Start, Size: r.End.Sub(r.Start).Add(one)} }

// String returns "i0..i1, j0..j1, k0..k1".
func (r Range) String() string {
	return fmt.Sprintf("%d..%d, %d..%d, %d..%d", r.Start.X, r.End.X, r.Start.Y, r.End.Y, r.Start.Z, r.End.Z)
}

// normal returns the box of r after swapping reversed bounds and raising negative starts to 0.
func (r Range) normal() Box {
	axis := func(a, b int) (start, n int) {
		start = max(min(a, b), 0)
		return start, max(min(max(a, b), 1<<62), -1) - start + 1
	}
	var b Box
	b.Offset.X, b.Size.X = axis(r.Start.X, r.End.X)
	b.Offset.Y, b.Size.Y = axis(r.Start.Y, r.End.Y)
	b.Offset.Z, b.Size.Z = axis(r.Start.Z, r.End.Z)
	return b
}

// fieldView is the cells that this rank's buffers hold. The zero value is no view.
type fieldView struct {
	domain.View
	set    bool
	inside Box  // the cells that a field must have; the rest of the view is a halo
	extent Vec  // of fields that are made for the view
	placed bool // by SetDims
}

var errNoFieldView = errs.Invalid("no field view is set; call SetFieldView or SetDims first")

// SetFieldView says which cells this rank's buffers hold. Reversed bounds are swapped and negative
// starts become 0. Fields reach as far as the views of all ranks. A cell in two views keeps either value.
func (f *File) SetFieldView(view Range) error {
	return f.SetFieldLayout(domain.View{Box: view.normal()})
}

// SetFieldLayout is SetFieldView for any buffer: with ghosts, with padding, or of no cells at all.
// Ghosts are not written, and may lie outside the field.
func (f *File) SetFieldLayout(view domain.View) error {
	inside := domain.Bounds(view.Box)
	if view.Owned != nil {
		inside = domain.Bounds(view.Owned...)
	}
	err := view.Check(view.BufferSize().Volume())
	if at := inside.Offset; err == nil && min(at.X, at.Y, at.Z) < 0 {
		err = outOfRange("the view %v starts below 0", rangeOf(inside))
	}
	end := inside.End()
	extent := []int{end.X, end.Y, end.Z}
	err = f.comm.Agree("set", "the field view", err, nil, extent)
	return f.setField(fieldView{View: view, inside: inside, extent: domain.XYZ(extent[0], extent[1], extent[2])}, err)
}

// SetFieldViewDissolveGhostZones is SetFieldView for views that overlap: each cell that any of them
// holds is written by exactly one rank. Reads fill the whole view.
func (f *File) SetFieldViewDissolveGhostZones(view Range) error {
	mine, bounds, err := domain.Own(f.comm, view.normal())
	return f.setField(fieldView{View: mine, inside: mine.Box, extent: bounds.End()}, err)
}

func (f *File) setField(view fieldView, err error) error {
	if err == nil {
		view.set = true
		f.field = view
	}
	return f.done("set the field view of", "", err)
}

// HasFieldView reports whether a field view is set.
func (f *File) HasFieldView() bool { return f.field.set }

// GetFieldView returns the cells that buffers hold, ghosts included, if a view is set.
func (f *File) GetFieldView() (view Range, ok bool) { return rangeOf(f.field.Box), f.field.set }

// GetReducedView returns the cells that this rank writes. That is one range, unless the rank has no
// cells or dissolving has left it several pieces.
func (f *File) GetReducedView() (ranges []Range) {
	boxes := f.field.Owned
	if boxes == nil {
		boxes = []Box{f.field.Box}
	}
	for _, b := range boxes {
		if !b.Empty() {
			ranges = append(ranges, rangeOf(b))
		}
	}
	return ranges
}

// SetGrid arranges the ranks for SetDims: grid.X of them along x, which varies fastest with rank.
func (f *File) SetGrid(grid Vec) error {
	var err error
	if grid.Volume() != f.comm.Size() {
		err = errs.Invalid("the grid %v does not have %d ranks", grid, f.comm.Size())
	}
	if err = f.comm.Agree("set the grid to", grid.String(), err, nil, nil); err == nil {
		f.grid = grid
	}
	return f.done("set the grid of", "", err)
}

// GetGridCoords returns where a rank lies in the grid.
func (f *File) GetGridCoords(rank int) (Vec, error) {
	if rank < 0 || rank >= f.grid.Volume() {
		return Vec{}, f.done("get grid coordinates in", "", outOfRange("rank %d is not in the grid %v", rank, f.grid))
	}
	return domain.Position(f.grid, rank), nil
}

// SetDims sets the view to this rank's block of the grid. All blocks have the same size.
func (f *File) SetDims(size Vec) error {
	var err error
	switch {
	case f.grid == Vec{}:
		err = errs.Invalid("no grid is set; call SetGrid first")
	case size.Volume() == 0 || domain.XYZ(size.Volume(), f.comm.Size(), 1).Volume() > 1<<60:
		err = outOfRange("blocks cannot have the size %v", size)
	}
	err = f.comm.Agree("set the block size to", size.String(), err, nil, nil)
	block := Box{Offset: domain.Position(f.grid, f.comm.Rank()).Mul(size), Size: size}
	return f.setField(fieldView{View: domain.View{Box: block}, inside: block, extent: f.grid.Mul(size), placed: true}, err)
}

// SetHalo widens the view of SetDims on both sides of each axis. The halo is not written; reads fill
// the part of it that lies within the field.
func (f *File) SetHalo(width Vec) error {
	view := f.field
	view.View = domain.Ghosted(view.inside, width)
	err := cmp.Or(Box{Size: width}.Check(), view.Box.Check())
	if !view.placed {
		err = errs.Invalid("a halo needs a block; call SetDims first")
	}
	return f.setField(view, f.comm.Agree("set", "the halo", err, nil, nil))
}

// SetFieldChunkSize stores later fields in chunks of that size. The zero Vec restores the default.
func (f *File) SetFieldChunkSize(size Vec) error {
	if size != (Vec{}) && size.Volume() == 0 {
		return f.done("set the chunk size of", "", errs.Invalid("a chunk of %v has no cells", size))
	}
	f.fieldChunk = size
	return nil
}
