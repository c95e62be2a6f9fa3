package series

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/h5hut"
)

type h5hutWriter struct {
	*h5hut.File
	v *conversion
}

func newH5hutWriter(v *conversion) (writer, error) {
	f, err := h5hut.OpenFile(v.Path, h5hut.WriteOnly, h5hut.Options{Comm: v.Comm, File: v.File})
	return h5hutWriter{f, v}, err
}

func (w h5hutWriter) begin(step int) (*h5.Group, error) {
	if err := w.SetStep(step); err != nil {
		return nil, err
	}
	return w.HDF5().OpenGroup(w.GetStepNameFormat().Name(step))
}

func (w h5hutWriter) create(step *h5.Group, columns []*column) error {
	// A name that needs no change must not be taken by one that does.
	slices.SortStableFunc(columns, func(a, b *column) int {
		return cmp.Compare(len(a.first.name)-len(a.quantity), len(b.first.name)-len(b.quantity))
	})
	particles, taken := ofKind(columns, Particles), names{fieldsGroup: true}
	several := len(groupBy(particles, func(c *column) string { return c.species })) > 1
	for _, c := range particles {
		name := join(c.quantity, c.component)
		if c.quantity == position && slices.Contains(axes, c.component) {
			name = c.component
		}
		if several {
			name = join(c.species, name)
		}
		name = taken.unique(shortened(name))
		if err := w.createDataset(step, name, name, c, slices.Concat(c.attrs, c.shared)); err != nil {
			return err
		}
	}
	taken = names{}
	for _, field := range quantities(ofKind(columns, Mesh), func(components []*column) bool {
		slices.SortStableFunc(components, func(a, b *column) int { return strings.Compare(a.component, b.component) })
		return len(components) == 3 && !slices.ContainsFunc(components, func(c *column) bool {
			return !slices.Contains(axes, c.component) || c.t != components[0].t
		})
	}) {
		if err := w.createField(step, taken.unique(shortened(field[0].quantity)), field); err != nil {
			return err
		}
	}
	return nil
}

// shortened leaves room for a number within H5hut's 63 bytes.
func shortened(name string) string {
	if len(name) > 63 {
		return strings.ToValidUTF8(name[:58], "")
	}
	return name
}

func (w h5hutWriter) createField(step *h5.Group, name string, components []*column) error {
	g, err := step.CreateGroup(fieldsGroup + "/" + name)
	if err != nil {
		return err
	}
	first := components[0]
	attrs := first.shared
	for i, c := range components {
		own, known := c.attrs, name+"/"+strconv.Itoa(i)
		if len(components) == 1 {
			known = name
		}
		if len(components) == 1 && c.holder == "" {
			attrs, own = own, nil // H5hut looks for attributes only on the field
		}
		if err := w.createDataset(g, strconv.Itoa(i), known, c, own); err != nil {
			return err
		}
	}
	if where := first.geometry(); where != plainGeometry && first.attr(originAttr).name == "" && first.attr(spacingAttr).name == "" {
		err = errors.Join(g.SetAttr(originAttr, where.origin[:]), g.SetAttr(spacingAttr, where.spacing[:]))
	}
	return errors.Join(err, w.v.carry(g, attrs))
}

// createDataset makes the dataset at path of the record that is known by name.
func (w h5hutWriter) createDataset(parent *h5.Group, path, name string, c *column, attrs attributes) (err error) {
	t := c.t
	if c.member == "" {
		t = widened(t)
	}
	if c.to, err = parent.CreateDataset(path, t, c.shape(3)); err != nil {
		return err
	}
	return errors.Join(w.v.remember(c.to, c, name), w.v.carry(c.to, attrs))
}

// widened returns the narrowest of H5hut's integers that holds every value of t, or else t.
func widened(t dtype.Type) dtype.Type {
	switch {
	case t.Class() == dtype.ClassInteger && t.Size() < 4:
		return dtype.Int32
	case t == dtype.Uint32:
		return dtype.Int64
	}
	return t
}
