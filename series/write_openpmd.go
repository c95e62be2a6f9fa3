package series

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/openpmd"
)

type openPMDWriter struct {
	*openpmd.Series
	v         *conversion
	iteration *openpmd.Iteration
}

func newOpenPMDWriter(v *conversion, path string) (writer, error) {
	s, err := openpmd.Create(path, openpmd.Options{Comm: v.Comm, File: v.File})
	return &openPMDWriter{Series: s, v: v}, err
}

// begin takes the step's number for its time, which an attribute of the source may replace.
func (w *openPMDWriter) begin(step int) (_ *h5.Group, err error) {
	if w.iteration, err = w.WriteIteration(step, openpmd.Clock{Time: float64(step), Dt: 1}); err != nil {
		return nil, err
	}
	return w.iteration.Group, nil
}

var notInIdentifier = regexp.MustCompile(`\W`)

func identifier(name string) string { return notInIdentifier.ReplaceAllString(name, "_") }

func anyComponents([]*column) bool { return true }

func (w *openPMDWriter) create(step *h5.Group, columns []*column) error {
	taken := names{}
	for _, components := range quantities(ofKind(columns, Mesh), anyComponents) {
		mesh := meshOf(components[0])
		mesh.Record = recordOf(taken, components)
		if err := w.iteration.WriteMesh(mesh, domain.View{}); err != nil {
			return err
		}
		if err := w.describe(step, meshesGroup, mesh.Record, components); err != nil {
			return err
		}
	}
	type key struct {
		name string
		len  int
	}
	taken = names{}
	for _, species := range groupBy(ofKind(columns, Particles), func(c *column) key { return key{c.species, c.Len} }) {
		if err := w.createSpecies(step, taken.unique(identifier(cmp.Or(species[0].species, particlesGroup))), species); err != nil {
			return err
		}
	}
	return nil
}

// meshOf returns the grid of a column. Its attributes then replace these where they say more.
func meshOf(c *column) openpmd.Mesh {
	m, labelled := openpmd.Mesh{Shape: c.shape(c.Dims)}, c.Dims
	if parameters := c.attr("geometryParameters").text(); c.attr("geometry").text() == openpmd.ThetaMode && c.Dims == 3 {
		m.Geometry, m.GeometryParameters, labelled = openpmd.ThetaMode, cmp.Or(parameters, "imag=+"), 2
	}
	where := c.geometry()
	m.GridGlobalOffset, m.GridSpacing = where.origin[:labelled], where.spacing[:labelled]
	slices.Reverse(m.GridGlobalOffset)
	slices.Reverse(m.GridSpacing)
	return m
}

func recordOf(taken names, components []*column) openpmd.Record {
	r, used := openpmd.Record{Name: taken.unique(identifier(components[0].quantity))}, names{}
	for _, c := range components {
		r.Components = append(r.Components, openpmd.Component{Name: used.unique(identifier(c.component)), Type: c.t})
		if c.member == "" {
			r.Components[len(r.Components)-1].Value = c.constant
		}
	}
	return r
}

// describe finds the datasets of a quantity that has been made in parent, and stores their attributes.
func (w *openPMDWriter) describe(step *h5.Group, parent string, r openpmd.Record, components []*column) error {
	quantity, err := step.OpenObject(path.Join(parent, r.Name))
	if err != nil {
		return err
	}
	// The standard wants these on the quantity, wherever the source has them.
	ofQuantity := []string{"unitDimension", "timeOffset", "geometry", "geometryParameters", "dataOrder", "axisLabels", "gridSpacing", "gridGlobalOffset", "gridUnitSI"}
	ofComponent, restated := []string{"unitSI", position}, []string{originAttr, spacingAttr}
	first := components[0]
	shared := slices.Concat(pick(first, ofQuantity), first.shared.without(slices.Concat(ofQuantity, ofComponent, restated)...))
	for i, c := range components {
		name := path.Join(parent, r.Name, r.Components[i].Name)
		o, err := step.OpenObject(name)
		if err != nil {
			return err
		}
		c.to, _ = o.(*h5.Dataset)
		own := slices.Concat(pick(c, ofComponent), c.attrs.without(slices.Concat(ofQuantity, ofComponent, restated)...))
		if c.component == "" {
			own, shared = append(own, shared...), nil
		}
		if err := errors.Join(w.v.remember(o, c, name), w.v.carry(o, own)); err != nil {
			return err
		}
	}
	return w.v.carry(quantity, shared)
}

func pick(c *column, names []string) (found attributes) {
	for _, name := range names {
		if a := c.attr(name); a.name != "" {
			found = append(found, a)
		}
	}
	return found
}

// createSpecies has the first rank count all the particles. Which rank copies them is no patch.
func (w *openPMDWriter) createSpecies(step *h5.Group, name string, columns []*column) error {
	n := columns[0].Len
	if w.v.Comm.Rank() > 0 {
		n = 0
	}
	species, err := w.iteration.CreateSpecies(name, n, openpmd.Region{})
	if err != nil {
		return err
	}
	made, taken := map[string][]openpmd.Component{}, names{patchesGroup: true}
	for _, components := range quantities(columns, anyComponents) {
		r := recordOf(taken, components)
		if _, _, err := species.CreateRecord(r); err != nil {
			return err
		}
		if err := w.describe(step, path.Join(particlesGroup, name), r, components); err != nil {
			return err
		}
		made[r.Name] = r.Components
	}
	like := made[position]
	if like == nil {
		w.v.notice("the species %s has no position, which openPMD demands: it gets one of zeros", name)
		if like = made[positionOffset]; like == nil {
			like = []openpmd.Component{{Name: axes[0]}}
		}
	}
	for _, demanded := range []string{position, positionOffset} {
		if made[demanded] == nil && err == nil {
			err = createFiller(species, demanded, like)
		}
	}
	return err
}

// createFiller adds a record of zeros, marked so that a further conversion drops it again.
func createFiller(species *openpmd.SpeciesWriter, name string, like []openpmd.Component) error {
	r := openpmd.Record{Name: name}
	for _, c := range like {
		r.Components = append(r.Components, openpmd.Constant(c.Name, 0.0))
	}
	_, _, err := species.CreateRecord(r)
	for i := 0; err == nil && i < len(like); i++ {
		var o h5.Object
		if o, err = species.Group.OpenObject(path.Join(name, like[i].Name)); err == nil {
			err = openpmd.SetAttr(o, nameAttr, fillerName)
		}
	}
	return err
}
