package h5hut

import (
	"path"
	"strconv"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// blockGroup holds the fields of a step, each a group of the components "0", "1" and "2".
const blockGroup = "Block"

// FieldInfo describes a field.
type FieldInfo struct {
	Name       string
	Type       dtype.Type
	Components int // 1 for a scalar, 3 for a vector
	Dims       int // of its datasets: 3 from H5hut
	Size       Vec
	Chunk      Vec // zero if it is not chunked
}

// WriteScalarField stores the reduced view of data, which holds the whole view.
func WriteScalarField[T Number](f *File, name string, data []T) error {
	return f.writeField(name, dtype.Of[T](), data)
}

// WriteVector3dField is WriteScalarField for three components, in one collective transfer.
func WriteVector3dField[T Number](f *File, name string, x, y, z []T) error {
	return f.writeField(name, dtype.Of[T](), x, y, z)
}

func (f *File) writeField(name string, t dtype.Type, components ...any) error {
	w, group := writing{File: f}, blockGroup+"/"+name
	err := f.checkFieldCall(name)
	transfers := make([]h5.Transfer, len(components))
	for i := 0; err == nil && i < len(components); i++ {
		var d *h5.Dataset
		var isNew bool
		switch d, isNew, err = w.dataset(group+"/"+strconv.Itoa(i), t, f.field.extent, f.fieldChunk, 3); {
		case err != nil:
			continue
		case i > 0:
		case isNew:
			w.created = append(w.created, group)
		default:
			_, err = f.fieldOf(name, len(components))
		}
		transfers[i] = f.field.Writing(d, components[i])
	}
	if err == nil {
		err = f.file.WriteAll(transfers, f.writeMode())
	}
	return w.end(group, err)
}

func (f *File) checkFieldCall(name string) error {
	switch {
	case f.step == nil:
		return errNoStep
	case !f.field.set:
		return errNoFieldView
	}
	return checkName(name)
}

// ReadScalarField fills data with the view of a field, ghosts included. It must be stored as T.
func ReadScalarField[T Number](f *File, name string, data []T) error { return readField(f, name, data) }

// ReadVector3dField is ReadScalarField for three components.
func ReadVector3dField[T Number](f *File, name string, x, y, z []T) error {
	return readField(f, name, x, y, z)
}

func readField[T Number](f *File, name string, components ...[]T) error {
	var datasets []*h5.Dataset
	err := f.checkFieldCall(name)
	if err == nil {
		datasets, err = f.fieldOf(name, len(components))
	}
	transfers := make([]h5.Transfer, len(datasets))
	for i := 0; err == nil && i < len(datasets); i++ {
		d := datasets[i]
		var size Vec
		if size, err = domain.SizeOf(d.Shape()); err == nil && !(Box{Size: size}).Contains(f.field.inside) {
			err = outOfRange("the view %v reaches past the field of %v cells", rangeOf(f.field.inside), size)
		}
		if err == nil {
			err = checkStored[T]("the field", d.Type())
		}
		transfers[i] = f.field.Reading(d, components[i])
	}
	return f.readAll(blockGroup+"/"+name, err, transfers...)
}

func (f *File) openField(name string) (*h5.Group, error) {
	if f.step == nil {
		return nil, errNoStep
	}
	if name == "" {
		return nil, checkName(name)
	}
	return f.step.OpenGroup(blockGroup + "/" + name)
}

// components returns the datasets of a field: at least one.
func (f *File) components(name string) ([]*h5.Dataset, error) {
	g, err := f.openField(name)
	if err != nil {
		return nil, err
	}
	datasets, err := members[*h5.Dataset](g, ".", nil)
	if err == nil && len(datasets) == 0 {
		err = errs.Corrupt("the field %s has no components", name)
	}
	return datasets, err
}

func (f *File) fieldOf(name string, components int) ([]*h5.Dataset, error) {
	datasets, err := f.components(name)
	if err == nil && len(datasets) != components {
		return nil, errs.Invalid("the field has %d components, not %d", len(datasets), components)
	}
	return datasets, err
}

// GetFieldInfo describes a field.
func (f *File) GetFieldInfo(name string) (FieldInfo, error) {
	info := FieldInfo{Name: name}
	datasets, err := f.components(name)
	if err == nil {
		d := datasets[0]
		info.Type, info.Components, info.Dims = d.Type(), len(datasets), len(d.Shape())
		if info.Size, err = domain.SizeOf(d.Shape()); err == nil {
			info.Chunk, err = domain.SizeOf(d.Chunks())
		}
	}
	return info, f.done("describe", f.inStep(blockGroup+"/"+name), err)
}

// Fields describes the fields of the step in the order of their names, which is that of H5hut's indices.
func (f *File) Fields() (all []FieldInfo, err error) {
	var groups []*h5.Group
	if err = errNoStep; f.step != nil {
		groups, err = members[*h5.Group](f.step, blockGroup, nil)
	}
	for _, g := range groups {
		info, err := f.GetFieldInfo(path.Base(g.Path()))
		if err != nil {
			return nil, err
		}
		all = append(all, info)
	}
	return all, f.done("list the fields of", f.inStep(""), err)
}

// HasField reports whether the step has a field of that name.
func (f *File) HasField(name string) (bool, error) {
	has, err := found(f.openField(name))
	return has, f.done("look up", f.inStep(blockGroup+"/"+name), err)
}

// FieldPiece returns a component of a field for the queries of package domain, which are local and
// need no view.
func (f *File) FieldPiece(name string, component int) (piece domain.Piece, err error) {
	datasets, err := f.components(name)
	if err == nil && (component < 0 || component >= len(datasets)) {
		err = outOfRange("the field has no component %d", component)
	}
	if err == nil {
		piece.Source = domain.Opened(datasets[component])
		piece.Box.Size, err = domain.SizeOf(datasets[component].Shape())
	}
	return piece, f.done("query", f.inStep(blockGroup+"/"+name), err)
}
