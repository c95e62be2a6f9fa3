package domain

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// Column is a field of a struct that is kept as a dataset of its own.
type Column struct {
	Name   string       // as in dtype.Fields; the fields of a nested struct are "position/x"
	Type   dtype.Type   // how dtype.For stores it
	GoType reflect.Type // of the field
	offset int
}

// Columns lists the columns of the struct T, in order.
func Columns[T any]() ([]Column, error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct {
		return nil, errs.Invalid("columns are the fields of a struct, which %v is not", t)
	}
	columns, err := appendColumns(nil, t, "", 0)
	if err == nil && len(columns) == 0 {
		err = errs.Invalid("%v has no exported fields", t)
	}
	return columns, err
}

func appendColumns(to []Column, t reflect.Type, prefix string, offset int) ([]Column, error) {
	fields, _, err := dtype.Fields(t)
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		c := Column{Name: prefix + f.Name, GoType: f.Type, offset: offset + f.Offset}
		if c.Type, err = dtype.For(f.Type); err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
		if f.Type.Kind() != reflect.Struct || c.Type.Class() != dtype.ClassCompound {
			to = append(to, c)
		} else if to, err = appendColumns(to, f.Type, c.Name+"/", c.offset); err != nil {
			return nil, err
		}
	}
	return to, nil
}

// WriteColumns stores each field of rows in a dataset of its own, at the elements selected, in one
// collective call. dataset creates or opens the dataset of a column, all in one file; it returns nil
// to leave the column out, and must do the same on every rank.
func WriteColumns[T any](rows []T, at space.Selection, dataset func(Column) (*h5.Dataset, error), opts ...h5.TransferOption) error {
	transfers, copies, err := planColumns(rows, at, dataset)
	if err != nil || len(transfers) == 0 {
		return err
	}
	for _, c := range copies {
		for i := range rows {
			c.values.Index(i).Set(field(&rows[i], c.Column))
		}
	}
	return transfers[0].Dataset.File().WriteAll(transfers, opts...)
}

// ReadColumns fills rows from the elements selected, as WriteColumns stores them. The fields of
// columns that are left out keep their values.
func ReadColumns[T any](rows []T, at space.Selection, dataset func(Column) (*h5.Dataset, error), opts ...h5.TransferOption) error {
	return readColumns(rows, at, dataset, func(transfers []h5.Transfer) error {
		return transfers[0].Dataset.File().ReadAll(transfers, opts...)
	})
}

// ReadRows returns as structs the particles that Select finds. It is independent. The pieces are
// those of any one column, and sibling opens another column of the same piece, or returns nil to leave it out.
func ReadRows[T any](pieces []Piece, region Box, sibling func(*h5.Dataset, Column) (*h5.Dataset, error)) ([]T, error) {
	found, total := make([]Index, len(pieces)), 0
	for i, piece := range pieces {
		found[i] = piece.patches().Overlapping(region)
		total = min(total+min(found[i].Len(), maxCoordinate), maxCoordinate)
	}
	all, err := allocate[T](total, region)
	if err != nil {
		return nil, err
	}
	rest := all
	for i, piece := range pieces {
		rows := rest[:found[i].Len()]
		if rest = rest[len(rows):]; len(rows) == 0 {
			continue
		}
		if err := piece.Source(func(first *h5.Dataset) error {
			return readColumns(rows, found[i].Selection(), func(c Column) (*h5.Dataset, error) {
				d, err := sibling(first, c)
				if err == nil && d != nil && d.Len() != piece.Len {
					err = errs.Invalid("%s has %d elements, but %s has %d", nameOf(d), d.Len(), first.Path(), piece.Len)
				}
				return d, err
			}, readEach)
		}); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func readEach(transfers []h5.Transfer) error {
	for _, t := range transfers {
		if err := t.Dataset.Read(t.Buffer, t.Options...); err != nil {
			return err
		}
	}
	return nil
}

func readColumns[T any](rows []T, at space.Selection, dataset func(Column) (*h5.Dataset, error), read func([]h5.Transfer) error) error {
	transfers, copies, err := planColumns(rows, at, dataset)
	if err != nil || len(transfers) == 0 {
		return err
	}
	if err := read(transfers); err != nil {
		return err
	}
	for _, c := range copies {
		for i := range rows {
			field(&rows[i], c.Column).Set(c.values.Index(i))
		}
	}
	return nil
}

// columnCopy is a column that cannot be moved in place.
type columnCopy struct {
	Column
	values reflect.Value
}

func planColumns[T any](rows []T, at space.Selection, dataset func(Column) (*h5.Dataset, error)) (transfers []h5.Transfer, copies []columnCopy, err error) {
	columns, err := Columns[T]()
	if err != nil {
		return nil, nil, err
	}
	for _, c := range columns {
		d, err := dataset(c)
		if err != nil {
			return nil, nil, err
		}
		if d == nil {
			continue
		}
		t := h5.Transfer{Dataset: d, Options: []h5.TransferOption{h5.At(at)}}
		switch kind := c.GoType.Kind(); {
		case len(rows) == 0:
			if at.Err() == nil && at.Len() == 0 { // which suits a null dataspace too
				t.Options[0] = h5.At(space.None())
			}
		case kind >= reflect.Int && kind <= reflect.Float64:
			// Numbers are aligned to their size, so the field is every stride-th number of rows.
			stride := int(unsafe.Sizeof(rows[0]) / c.GoType.Size())
			n := (len(rows)-1)*stride + 1
			t.Buffer = reflect.SliceAt(c.GoType, unsafe.Add(unsafe.Pointer(&rows[0]), c.offset), n).Interface()
			t.Options = append(t.Options, h5.Memory([]int{n}, space.Hyperslab([]int{0}, []int{stride}, []int{len(rows)}, nil)))
		default:
			values := reflect.MakeSlice(reflect.SliceOf(c.GoType), len(rows), len(rows))
			t.Buffer, copies = values.Interface(), append(copies, columnCopy{c, values})
		}
		transfers = append(transfers, t)
	}
	return transfers, copies, nil
}

func field[T any](row *T, c Column) reflect.Value {
	return reflect.NewAt(c.GoType, unsafe.Add(unsafe.Pointer(row), c.offset)).Elem()
}
