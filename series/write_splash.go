package series

import (
	"errors"
	"path"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/splash"
)

type splashWriter struct {
	*splash.Collector
	v *conversion
}

func newSplashWriter(v *conversion, base string) (writer, error) {
	c, err := splash.OpenParallel(v.Comm, base, splash.ModeCreate, splash.Options{File: v.File})
	return splashWriter{c, v}, err
}

func (w splashWriter) begin(step int) (*h5.Group, error) { return w.Iteration(step) }

// create keeps the records' first names, since libSplash takes any.
func (w splashWriter) create(step *h5.Group, columns []*column) error {
	var meshes domain.Box
	taken, described := names{}, map[string]bool{}
	for _, c := range columns {
		if c.Kind == Mesh {
			meshes = domain.Bounds(meshes, c.stored())
		}
		for dir := path.Dir(c.first.name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			taken[dir] = true
		}
	}
	for _, c := range columns {
		name := taken.unique(path.Clean("/" + c.first.name)[1:])
		err := w.createDataset(step, name, c, meshes)
		if err != nil {
			return err
		}
		attrs := c.attrs
		if holder := c.holderOf(name); holder == "" {
			attrs = append(attrs, c.shared...)
		} else if !described[holder] {
			g, err := step.OpenGroup(holder)
			if err == nil {
				err = w.v.carry(g, c.shared)
			}
			if described[holder] = true; err != nil {
				return err
			}
		}
		if err := errors.Join(w.v.remember(c.to, c, name), w.v.carry(c.to, attrs)); err != nil {
			return err
		}
	}
	return nil
}

// createDataset gives particles that have no domain that of the step's meshes, if there are any.
func (w splashWriter) createDataset(step *h5.Group, name string, c *column, meshes domain.Box) (err error) {
	shape, opts := c.shape(c.Dims), []h5.DatasetOption(nil)
	if c.Len == 0 {
		shape, opts = nil, append(opts, h5.Null())
	}
	if c.to, err = step.CreateDataset(name, c.t, shape, opts...); err != nil {
		return err
	}
	d := splash.Domain{Class: splash.Grid, Global: c.stored()}
	if c.Kind == Particles {
		d.Class = splash.Poly
		if !c.Placed && !meshes.Empty() {
			d.Global = meshes
		}
	} else if c.Len == 0 {
		d.Global.Size = domain.Vec{}
	}
	return w.SetDomain(c.to, d, c.index())
}
