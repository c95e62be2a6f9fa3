package domain

import (
	"cmp"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// View says which cells of a dataset a buffer holds. The zero View holds none.
type View struct {
	// Box is the cells, counted from the dataset's first. Its ghosts may lie outside the dataset.
	Box Box
	// Owned is the disjoint parts of Box that Write stores; the rest are ghosts. Nil means all of Box.
	Owned []Box

	Buffer Vec // the size of the whole buffer; zero: Start + Box.Size × Stride
	Start  Vec // where in the buffer the first cell of Box is
	Stride Vec // the step in the buffer from one cell to the next; a zero is 1
}

// Ghosted returns the view of a buffer that holds owned and a border of ghosts around it.
func Ghosted(owned Box, ghosts Vec) View { return View{Box: owned.Grow(ghosts), Owned: []Box{owned}} }

// Write stores the owned cells of buf, a slice. It is independent unless opts say otherwise; in a
// collective call, one rank's bad view is an error on all.
func Write(d *h5.Dataset, buf any, v View, opts ...h5.TransferOption) error {
	if v.Owned == nil && v.dense() && !v.Box.Empty() && len(opts) == 1 { // the usual case, without garbage
		return d.Write(buf, h5.At(v.Box.Selection(len(d.Shape()))), opts[0])
	}
	t := v.Writing(d, buf)
	return d.Write(t.Buffer, append(t.Options, opts...)...)
}

// Read fills buf, a slice, ghosts included. Cells that lie outside the dataset are left alone.
func Read(d *h5.Dataset, buf any, v View, opts ...h5.TransferOption) error {
	t := v.Reading(d, buf)
	return d.Read(t.Buffer, append(t.Options, opts...)...)
}

// Writing returns what Write would do, for File.WriteAll.
func (v View) Writing(d *h5.Dataset, buf any) h5.Transfer {
	if v.Owned == nil {
		return v.transfer(d, buf, v.Box)
	}
	return v.transfer(d, buf, v.Owned...)
}

// Reading returns what Read would do, for File.ReadAll.
func (v View) Reading(d *h5.Dataset, buf any) h5.Transfer {
	size, err := SizeOf(d.Shape())
	if err != nil || v.Box.Check() != nil {
		return v.transfer(d, buf, v.Box) // which the dataset refuses
	}
	return v.transfer(d, buf, v.Box.Intersect(Box{Size: size}))
}

// transfer leaves all checks to the dataset, which shares what it finds with the other ranks.
func (v View) transfer(d *h5.Dataset, buf any, boxes ...Box) h5.Transfer {
	t := h5.Transfer{Dataset: d, Buffer: buf, Options: make([]h5.TransferOption, 0, 4)}
	if !slices.ContainsFunc(boxes, func(b Box) bool { return !b.Empty() || b.Check() != nil }) {
		t.Buffer, t.Options = nil, append(t.Options, h5.At(space.None()))
		return t
	}
	dims := len(d.Shape())
	t.Options = append(t.Options, h5.At(selectEach(boxes, func(b Box) space.Selection { return b.Selection(dims) })))
	if len(boxes) > 1 || boxes[0] != v.Box || !v.dense() {
		t.Options = append(t.Options, h5.Memory(v.BufferSize().Shape(3), selectEach(boxes, v.memory)))
	}
	return t
}

// Check returns an error unless a buffer of the given length suits v. Transfers find the same
// faults; this finds them before a dataset is made for the buffer.
func (v View) Check(length int) error {
	if err := v.Box.Check(); err != nil || v.Box.Empty() && length == 0 {
		return err
	}
	size := v.BufferSize()
	if size.Volume() != length {
		return errs.Invalid("the buffer has %d elements, which is not the size %v", length, size)
	}
	for _, b := range v.Owned {
		if !v.Box.Contains(b) {
			return errs.Invalid("the owned cells %v are not within the view %v", b, v.Box)
		}
	}
	if v.dense() || v.Box.Empty() {
		return nil
	}
	if err := v.memory(v.Box).Check(size.Shape(3)); err != nil {
		return errs.New(errs.ErrRange, "%v cells from %v on, %v apart, do not fit a buffer of %v", v.Box.Size, v.Start, v.stride(), size)
	}
	return nil
}

// dense reports whether the buffer holds Box and nothing else.
func (v View) dense() bool {
	return v.Start == Vec{} && (v.Buffer == Vec{} || v.Buffer == v.Box.Size) && v.stride() == Vec{1, 1, 1}
}

// memory selects a part of Box in the buffer.
func (v View) memory(part Box) space.Selection {
	stride := v.stride()
	start := v.Start.Add(part.Offset.Sub(v.Box.Offset).Mul(stride))
	return space.Hyperslab(start.Shape(3), stride.Shape(3), part.Size.Shape(3), nil)
}

// BufferSize returns Buffer, or its default.
func (v View) BufferSize() Vec {
	if v.Buffer != (Vec{}) {
		return v.Buffer
	}
	return v.Start.Add(v.Box.Size.Mul(v.stride()))
}

func (v View) stride() Vec {
	return Vec{cmp.Or(v.Stride.X, 1), cmp.Or(v.Stride.Y, 1), cmp.Or(v.Stride.Z, 1)}
}

func selectEach[T any](items []T, selection func(T) space.Selection) space.Selection {
	if len(items) == 1 {
		return selection(items[0])
	}
	all := make([]space.Selection, len(items))
	for i, item := range items {
		all[i] = selection(item)
	}
	return space.Concat(all...)
}
