package series

import (
	"slices"
	"strconv"

	"github.com/h5/h5"
	"github.com/h5/h5/h5hut"
)

// The groups of H5hut that hold the fields of a step, and the attachments of a file.
const (
	fieldsGroup = "Block"
	attachments = "Attachment"
)

type h5hutReader struct{ *h5hut.File }

func openH5hut(path string, opts []h5.FileOption) (reader, error) {
	f, err := h5hut.OpenFile(path, h5hut.ReadOnly, h5hut.Options{File: opts})
	return h5hutReader{f}, err
}

func (r h5hutReader) steps() ([]int, error) { return r.Steps() }

func (r h5hutReader) list(step *Step) error {
	if err := r.SetStep(step.Number); err != nil {
		return err
	}
	g, err := r.HDF5().OpenGroup(r.GetStepNameFormat().Name(step.Number))
	if err != nil {
		return err
	}
	step.within = func(fn func(*h5.Group) error) error { return fn(g) }
	add := func(name string, kind Kind, path, holder string, aliases ...string) {
		step.entries = append(step.entries, entry{name, func() (*Record, error) {
			d, err := g.OpenDataset(path)
			if err != nil {
				return nil, err
			}
			record, err := single(H5hut, name, kind, d)
			if err != nil {
				return nil, err
			}
			record.aliases = aliases
			return record, record.describe(g, path, holder)
		}})
	}
	datasets, err := r.Datasets()
	if err != nil {
		return err
	}
	for _, d := range datasets {
		add(d.Name, Particles, d.Name, "")
	}
	fields, err := r.Fields()
	for _, field := range fields {
		holder := fieldsGroup + "/" + field.Name
		for i := range field.Components {
			component := "/" + strconv.Itoa(i)
			name := field.Name
			if field.Components > 1 {
				name += component
			} else if slices.ContainsFunc(datasets, func(d h5hut.Info) bool { return d.Name == name }) {
				name = holder
			}
			add(name, Mesh, holder+component, holder, field.Name+component, holder+component)
		}
	}
	return err
}
