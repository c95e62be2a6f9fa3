package series

import (
	"reflect"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// blockBytes bounds the elements that are in memory at once.
const blockBytes = 16 << 20

func blockLen(t dtype.Type) int { return max(blockBytes/max(t.Size(), 4), 1) }

// Part is some of the answer to a query, not yet read.
type Part struct {
	Box domain.Box
	Len int // the number of values

	record *Record
	piece  *domain.Piece // of placed particles, with the first of them; nil for cells
	start  int
}

// Select answers a query for a box of absolute cells. A box that overlaps nothing gets no parts.
//
// A mesh gives one part, exactly the box, and so do particles that are not Placed. Placed particles
// give a whole part for each patch, or else each file, that overlaps the box and has any. As in
// libSplash, an empty box gets all the particles of a shared file.
func (r *Record) Select(box domain.Box) ([]Part, error) {
	if err := box.Check(); err != nil {
		return nil, err
	}
	switch {
	case !r.Placed:
		if !box.Empty() && !slices.ContainsFunc(r.Pieces, func(p domain.Piece) bool { return p.Box.Overlaps(box) }) {
			return nil, nil
		}
		return []Part{{Box: box, Len: box.Len(), record: r}}, nil
	case box.Empty() && len(r.Pieces) == 1 && r.Pieces[0].Box == r.Domain:
		return r.All(), nil
	}
	return slices.DeleteFunc(r.All(), func(p Part) bool { return !p.Box.Overlaps(box) }), nil
}

// All answers a query for the whole domain. A record without elements has no parts.
func (r *Record) All() (parts []Part) {
	if !r.Placed && r.Len > 0 {
		return []Part{{Box: r.Domain, Len: r.Domain.Len(), record: r}}
	}
	for i := range r.Pieces {
		piece := &r.Pieces[i]
		patches := piece.Index
		if patches == nil {
			patches = domain.Index{{Box: piece.Box, Count: piece.Len}}
		}
		for _, patch := range patches {
			if patch.Count > 0 {
				parts = append(parts, Part{patch.Box, patch.Count, r, piece, patch.Start})
			}
		}
	}
	return parts
}

// Scan reads the part in bounded memory, x fastest. It calls fn with one slice of elem after another.
// stored is nil if all their cells are stored, and otherwise tells which; the others are zero.
func (p Part) Scan(elem reflect.Type, fn func(values any, stored []bool) error) error {
	if p.Len == 0 {
		return nil
	}
	if p.piece != nil {
		return p.piece.Source(func(d *h5.Dataset) error { return p.scanParticles(d, elem, fn) })
	}
	for start, shape := range h5.Boxes(p.Box.Size.Shape(3), nil, blockLen(p.record.Type)) {
		box := boxOf(start, shape).Shift(p.Box.Offset)
		values := newSlice(elem, box.Len())
		valid, err := domain.ReadInto(p.record.Pieces, values, domain.View{Box: box})
		if err == nil {
			err = fn(values, storedCells(box, valid))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p Part) scanParticles(d *h5.Dataset, elem reflect.Type, fn func(any, []bool) error) error {
	shape, flat := d.Shape(), len(d.Shape()) == 1
	if flat {
		shape = []int{p.Len}
	}
	for start, size := range h5.Boxes(shape, nil, blockLen(d.Type())) {
		if start = slices.Clone(start); flat {
			start[0] += p.start
		}
		at := space.Box(start, size)
		values := newSlice(elem, at.Len())
		if err := d.Read(values, h5.At(at)); err != nil {
			return err
		}
		if err := fn(values, nil); err != nil {
			return err
		}
	}
	return nil
}

// boxOf turns a box of a dataset of up to three dimensions into cells.
func boxOf(start, shape []int) domain.Box {
	at, size := append([]int{0, 0, 0}, start...)[len(start):], append([]int{1, 1, 1}, shape...)[len(shape):]
	return domain.Box{Offset: domain.XYZ(at[2], at[1], at[0]), Size: domain.XYZ(size[2], size[1], size[0])}
}

func storedCells(box domain.Box, valid []domain.Box) []bool {
	if slices.Contains(valid, box) {
		return nil
	}
	stored := make([]bool, box.Len())
	for _, v := range valid {
		from, to := v.From(box.Offset).Offset, v.From(box.Offset).End()
		for z := from.Z; z < to.Z; z++ {
			for y := from.Y; y < to.Y; y++ {
				for x := from.X; x < to.X; x++ {
					stored[x+box.Size.X*(y+box.Size.Y*z)] = true
				}
			}
		}
	}
	if !slices.Contains(stored, false) {
		return nil
	}
	return stored
}

// Read returns the values of the parts one after another, converted to T. Cells that are not stored are zero.
func Read[T any](parts ...Part) ([]T, error) {
	total := 0
	for _, p := range parts {
		if total += p.Len; total < 0 {
			return nil, errs.Limit("series: the parts have too many values to count")
		}
	}
	all, err := domain.Allocate[T](total)
	all = all[:0]
	for i := 0; err == nil && i < len(parts); i++ {
		err = parts[i].Scan(reflect.TypeFor[T](), func(values any, _ []bool) error {
			all = append(all, values.([]T)...)
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}
