package h5hut

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// WriteData stores this rank's view of a particle dataset. One that exists is overwritten in place.
func WriteData[T Number](f *File, name string, data []T) error {
	w := writing{File: f}
	d, err := w.column(name, dtype.Of[T]())
	if err == nil {
		t := f.particles.transfer(d, data, len(data))
		err = d.Write(data, append(t.Options, f.writeMode())...)
	}
	if err == nil {
		err = w.keepIndex(d)
	}
	return w.end(name, err)
}

// WriteParticles stores each field of the struct T as a dataset, in one collective transfer through
// the view. Fields are numbers, and go by their `h5:"name"` tags. A stride does not apply.
func WriteParticles[T any](f *File, particles []T) error {
	w := writing{File: f}
	var datasets []*h5.Dataset
	err := domain.WriteColumns(particles, f.particles.selection(), func(c domain.Column) (*h5.Dataset, error) {
		if class := c.Type.Class(); class != dtype.ClassInteger && class != dtype.ClassFloat {
			return nil, errs.Invalid("the field %s is not a number", c.Name)
		}
		d, err := w.column(c.Name, c.Type)
		datasets = append(datasets, d)
		return d, err
	}, f.writeMode())
	for i := 0; err == nil && i < len(datasets); i++ {
		err = w.keepIndex(datasets[i])
	}
	return w.end("", err)
}

func (w *writing) column(name string, t dtype.Type) (*h5.Dataset, error) {
	view := &w.particles
	switch err := checkName(name); {
	case err != nil:
		return nil, err
	case name == blockGroup:
		return nil, errs.Invalid("the name %s is reserved for fields", name)
	case w.step == nil:
		return nil, errNoStep
	}
	// A rank that passed (-1,-1) to SetView has no view, but still joins the others' write.
	if !view.set && view.total == 0 {
		return nil, errs.Invalid("no view is set; call SetNumParticles first")
	}
	d, isNew, err := w.dataset(name, t, domain.XYZ(view.total, 1, 1), domain.XYZ(w.chunk, 1, 1), 1)
	if isNew {
		w.created = append(w.created, name)
	} else if err == nil && d.Len() != view.total {
		err = errs.Invalid("%s has %d elements, but the view was set for %d", name, d.Len(), view.total)
	}
	return d, err
}

// keepIndex leaves d with the view's index or with none, never with that of what it held before.
func (w *writing) keepIndex(d *h5.Dataset) error {
	isNew := false
	for _, name := range w.created {
		isNew = isNew || d.Path()[len(w.step.Path())+1:] == name
	}
	if !isNew {
		if err := d.RemoveAttr(domain.IndexAttr); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return w.particles.index.Store(d)
}

// ReadData fills data with the view of a particle dataset, or with all of it, converted to T.
func ReadData[T Number](f *File, name string, data []T) error {
	d, view, err := f.viewed(name)
	return f.readAll(name, err, view.transfer(d, data, len(data)))
}

// ReadParticles returns the particles in the view, or all of them, as structs. T may have fewer
// fields than there are datasets.
func ReadParticles[T any](f *File) (particles []T, err error) {
	columns, err := domain.Columns[T]()
	datasets := map[string]*h5.Dataset{}
	var view particleView
	for i := 0; err == nil && i < len(columns); i++ {
		name, first := columns[i].Name, columns[0].Name
		if datasets[name], view, err = f.viewed(name); err == nil && datasets[name].Len() != datasets[first].Len() {
			err = errs.Invalid("%s has %d elements, but %s has %d", name, datasets[name].Len(), first, datasets[first].Len())
		}
	}
	if err == nil {
		particles, err = domain.Allocate[T](view.count)
	}
	dataset := func(c domain.Column) (*h5.Dataset, error) { return datasets[c.Name], nil }
	if err := f.read("", err, func(collective bool) error {
		if collective {
			return domain.ReadColumns(particles, view.selection(), dataset)
		}
		return domain.ReadColumnsAlone(particles, view.selection(), dataset)
	}); err != nil {
		return nil, err
	}
	return particles, nil
}

// viewed opens a dataset, and returns what a read gets of it.
func (f *File) viewed(name string) (*h5.Dataset, particleView, error) {
	d, err := f.openDataset(name)
	switch {
	case err != nil:
		return nil, particleView{}, err
	case !f.particles.set:
		return d, particleView{count: d.Len()}, nil
	}
	return d, f.particles, f.particles.checkWithin(d.Len())
}

func (f *File) openDataset(name string) (*h5.Dataset, error) {
	if f.step == nil {
		return nil, errNoStep
	}
	d, err := f.step.OpenDataset(name)
	if err == nil && d.Shape() != nil && len(d.Shape()) != 1 {
		return nil, errs.Unsupported("particle datasets have one dimension, but %s has the shape %v", name, d.Shape())
	}
	return d, err
}

func (f *File) datasets() ([]*h5.Dataset, error) {
	if f.step == nil {
		return nil, errNoStep
	}
	return members[*h5.Dataset](f.step, ".", nil)
}

// Datasets describes the particle datasets of the step in the order of their names, which is that of
// H5hut's indices.
func (f *File) Datasets() ([]Info, error) {
	datasets, err := f.datasets()
	return datasetInfos(datasets...), f.done("list the datasets of", f.inStep(""), err)
}

// HasDataset reports whether the step has a particle dataset of that name.
func (f *File) HasDataset(name string) (has bool, err error) {
	if name != blockGroup {
		has, err = found(f.openDataset(name))
	}
	return has, f.done("look up", f.inStep(name), err)
}

// GetDatasetInfo describes a particle dataset.
func (f *File) GetDatasetInfo(name string) (Info, error) {
	d, err := f.openDataset(name)
	if err != nil {
		return Info{}, f.done("describe", f.inStep(name), err)
	}
	return datasetInfos(d)[0], nil
}

// Everywhere is the box of particles that have no index. It overlaps every region in practice.
var Everywhere = Box{Offset: domain.XYZ(-1<<59, -1<<59, -1<<59), Size: domain.XYZ(1<<60, 1<<60, 1<<60)}

// ParticlePiece returns a particle dataset and its index for the queries of package domain.
// Its box is the bounds of the index, or Everywhere.
func (f *File) ParticlePiece(name string) (domain.Piece, error) {
	d, err := f.openDataset(name)
	if err != nil {
		return domain.Piece{}, f.done("query", f.inStep(name), err)
	}
	piece := domain.Piece{Box: Everywhere, Len: d.Len(), Source: domain.Opened(d)}
	if piece.Index, err = domain.LoadIndex(d, d.Len()); piece.Index != nil {
		piece.Box = Box{}
		for _, patch := range piece.Index {
			piece.Box = domain.Bounds(piece.Box, patch.Box)
		}
	}
	return piece, f.done("query", d.Path(), err)
}

// ReadParticlesIn returns as structs the particles of every writer whose box overlaps region, and
// reads no others; unless the datasets share an index, that is all of them. It is local and ignores the view.
func ReadParticlesIn[T any](f *File, region Box) ([]T, error) {
	columns, err := domain.Columns[T]()
	if err = errors.Join(err, region.Check()); err != nil {
		return nil, f.done("query", f.inStep(""), err)
	}
	piece, err := f.ParticlePiece(columns[0].Name)
	for i := 1; err == nil && i < len(columns); i++ {
		// A dataset that was rewritten on its own may have moved the particles out of their boxes.
		var other domain.Piece
		if other, err = f.ParticlePiece(columns[i].Name); !slices.Equal(other.Index, piece.Index) {
			piece.Box, piece.Index = Everywhere, nil
		}
	}
	if err != nil {
		return nil, err
	}
	particles, err := domain.ReadRows[T]([]domain.Piece{piece}, region, func(_ *h5.Dataset, c domain.Column) (*h5.Dataset, error) {
		return f.openDataset(c.Name)
	})
	return particles, f.done("query", f.inStep(""), err)
}
