package domain

import (
	"reflect"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/errs"
)

// maxResultBytes is the most that a query allocates: the default of h5.Limits.ReadBytes.
const maxResultBytes = 16 << 30

func allocate[T any](n int, box Box) ([]T, error) {
	if n > maxResultBytes/max(int(reflect.TypeFor[T]().Size()), 1) {
		return nil, errs.Limit("the %d elements of the box %v are over the limit of %d bytes for a result; read it in parts", n, box, maxResultBytes)
	}
	return make([]T, n), nil
}

// Source calls fn with a dataset, whose file stays open until fn returns.
type Source func(fn func(*h5.Dataset) error) error

// Opened returns the Source of a dataset whose file the caller keeps open.
func Opened(d *h5.Dataset) Source { return func(fn func(*h5.Dataset) error) error { return fn(d) } }

// Piece is one dataset of a record: the only one in a shared file, or one for each file of a set.
type Piece struct {
	Box    Box   // the cells that it stands for, in the coordinates of queries
	Len    int   // of particles: the number of elements
	Index  Index // of particles, if they have one
	Source Source
}

func (p Piece) patches() Index {
	if p.Index == nil {
		return Index{{Box: p.Box, Count: p.Len}}
	}
	return p.Index
}

// Part is some of the answer to a query.
type Part[T any] struct {
	Box  Box
	Len  int // the number of elements, known before they are loaded
	Data []T
	// Valid is, for a grid, the parts of Box that are stored. The other cells are zero.
	Valid []Box

	source Source // until it is loaded
	at     h5.TransferOption
}

// Load reads Data, unless that has been done. It is independent.
func (p *Part[T]) Load() error {
	if p.source == nil {
		return nil
	}
	return p.source(func(d *h5.Dataset) error {
		data, err := h5.Read[T](d, p.at)
		if err == nil && len(data) != p.Len {
			err = errs.Invalid("%s gives %d elements of %v where the query found %d", nameOf(d), len(data), reflect.TypeFor[T](), p.Len)
		}
		if err == nil {
			p.Data, p.source = data, nil
		}
		return err
	})
}

// Select returns the particles near region, not yet loaded: a part for each patch that overlaps it,
// and for each overlapping piece that has no index. Parts are whole, so they may hold particles
// outside region. None is empty.
func Select[T any](pieces []Piece, region Box) (parts []Part[T]) {
	for _, piece := range pieces {
		for _, p := range piece.patches().Overlapping(region) {
			part := Part[T]{Box: p.Box, Len: p.Count, source: piece.Source}
			if piece.Index != nil {
				part.at = h5.At(p.Selection())
			}
			parts = append(parts, part)
		}
	}
	return parts
}

// ReadGrid returns the cells of box, x fastest, gathered from the pieces that overlap it. It is independent.
func ReadGrid[T any](pieces []Piece, box Box) (Part[T], error) {
	if err := box.Check(); err != nil {
		return Part[T]{}, err
	}
	data, err := allocate[T](box.Len(), box)
	if err != nil {
		return Part[T]{}, err
	}
	valid, err := ReadInto(pieces, data, View{Box: box})
	if err != nil {
		return Part[T]{}, err
	}
	return Part[T]{Box: box, Len: len(data), Data: data, Valid: valid}, nil
}

// ReadInto is ReadGrid for the caller's buffer, with v.Box in the coordinates of the pieces. It
// returns the boxes that it filled, and leaves other cells alone.
func ReadInto(pieces []Piece, buf any, v View) (valid []Box, err error) {
	if err := v.Box.Check(); err != nil {
		return nil, err
	}
	for _, piece := range pieces {
		both := piece.Box.Intersect(v.Box)
		if both.Empty() {
			continue
		}
		local := v
		local.Box = v.Box.From(piece.Box.Offset)
		if err := piece.Source(func(d *h5.Dataset) error {
			if size, err := SizeOf(d.Shape()); err != nil || size != piece.Box.Size {
				return errs.Invalid("the grid %s has the shape %v, which disagrees with its domain %v", nameOf(d), d.Shape(), piece.Box)
			}
			return Read(d, buf, local)
		}); err != nil {
			return nil, err
		}
		valid = append(valid, both)
	}
	return valid, nil
}
