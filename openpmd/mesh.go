package openpmd

import (
	"cmp"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
)

// The geometries of the standard.
const (
	Cartesian = "cartesian"
	ThetaMode = "thetaMode" // the first axis of the shape counts azimuthal modes, and has no label
)

// Mesh is a record on a regular grid. For writing, it needs a Name, Components and a Shape.
type Mesh struct {
	Record
	Shape []int // of every component; for a mesh that was looked up, of the first

	Geometry           string    // default: Cartesian
	GeometryParameters string    // such as "m=1;imag=+", which ThetaMode needs
	DataOrder          string    // "C", the default, or "F" if the per-axis attributes are fastest axis first
	AxisLabels         []string  // default: the last of z, y, x; for ThetaMode r, z
	GridSpacing        []float64 // default: ones
	GridGlobalOffset   []float64 // default: zeros
	GridUnitSI         float64   // metres per unit of those two; a zero is written as 1
}

// complete fills in the defaults.
func (m *Mesh) complete() {
	m.Geometry, m.DataOrder, m.GridUnitSI = cmp.Or(m.Geometry, Cartesian), cmp.Or(m.DataOrder, "C"), cmp.Or(m.GridUnitSI, 1)
	switch {
	case m.AxisLabels != nil:
	case m.Geometry == ThetaMode:
		m.AxisLabels = []string{"r", "z"}
	default:
		m.AxisLabels = []string{"z", "y", "x"}[3-min(len(m.Shape), 3):]
	}
	axes := len(m.AxisLabels)
	if m.GridSpacing == nil {
		m.GridSpacing = slices.Repeat([]float64{1}, axes)
	}
	if m.GridGlobalOffset == nil {
		m.GridGlobalOffset = make([]float64, axes)
	}
	m.Components = slices.Clone(m.Components)
	for i := range m.Components {
		if m.Components[i].Position == nil {
			m.Components[i].Position = make([]float64, axes)
		}
	}
}

func (m *Mesh) check() error {
	axes := len(m.Shape)
	if m.Geometry == ThetaMode {
		axes--
	}
	switch {
	case axes < 1 || len(m.Shape) > 3 || slices.Min(m.Shape) < 0:
		return errs.Invalid("a %s mesh cannot have the shape %v", m.Geometry, m.Shape)
	case len(m.AxisLabels) != axes || len(m.GridSpacing) != axes || len(m.GridGlobalOffset) != axes:
		return errs.Invalid("the grid of %d labels, %d spacings and %d offsets disagrees with the shape %v",
			len(m.AxisLabels), len(m.GridSpacing), len(m.GridGlobalOffset), m.Shape)
	case m.Geometry == ThetaMode && m.GeometryParameters == "":
		return errs.Invalid("the geometry %s needs GeometryParameters", ThetaMode)
	case m.DataOrder != "C" && m.DataOrder != "F":
		return errs.Invalid(`the data order is %q, not "C" or "F"`, m.DataOrder)
	}
	for _, c := range m.Components {
		if len(c.Position) != axes || !(slices.Min(c.Position) >= 0 && slices.Max(c.Position) < 1) {
			return errs.Invalid("the position %v of the component %q is not %d numbers in [0,1)", c.Position, c.Name, axes)
		}
	}
	return nil
}

// WriteMesh stores a mesh in one collective transfer. The view says which cells this rank's Data
// holds, and which of them are ghosts; the zero View holds none. All else is the same on every rank.
func (it *Iteration) WriteMesh(m Mesh, view domain.View) error {
	w, path := creation{Iteration: it}, it.info.meshes+"/"+m.Name
	m.complete()
	if err := m.check(); err != nil {
		return w.end(path, err)
	}
	record, datasets, err := w.record(path, m.Record, m.Shape)
	a := attrs{record, err}
	a.set("geometry", m.Geometry)
	a.setText("geometryParameters", m.GeometryParameters)
	a.set("dataOrder", m.DataOrder)
	a.set("axisLabels", m.AxisLabels)
	a.set("gridSpacing", m.GridSpacing)
	a.set("gridGlobalOffset", m.GridGlobalOffset)
	a.set("gridUnitSI", m.GridUnitSI)
	if a.err == nil {
		a.err = w.store(m.Record, datasets, view.Writing)
	}
	return w.end(path, a.err)
}

// Mesh looks up a mesh. Attributes that the file lacks have their defaults.
func (it *Iteration) Mesh(name string) (m Mesh, err error) {
	o, err := it.member("mesh", it.info.meshes, name)
	if err == nil {
		m.Record, err = it.readRecord(name, o)
	}
	if err != nil {
		return Mesh{}, it.wrap("read", it.info.meshes+"/"+name, err)
	}
	a := &attrs{Object: o}
	m.Shape = m.Components[0].Dataset.Shape()
	m.Geometry, m.GeometryParameters = get(a, "geometry", ""), get(a, "geometryParameters", "")
	m.DataOrder, m.AxisLabels = get(a, "dataOrder", ""), get[[]string](a, "axisLabels", nil)
	m.GridSpacing, m.GridGlobalOffset = get[[]float64](a, "gridSpacing", nil), get[[]float64](a, "gridGlobalOffset", nil)
	m.GridUnitSI = get(a, "gridUnitSI", 1.0)
	if m.complete(); len(m.GridSpacing) != len(m.AxisLabels) || len(m.GridGlobalOffset) != len(m.AxisLabels) {
		a.fault("its %d axisLabels, %d gridSpacing and %d gridGlobalOffset disagree", len(m.AxisLabels), len(m.GridSpacing), len(m.GridGlobalOffset))
	}
	if a.err != nil {
		return Mesh{}, a.err
	}
	return m, nil
}

// ReadView fills buf with this rank's view of a mesh component, converted to T and ghosts included.
// Only ghosts may lie outside the mesh; they are left alone.
func ReadView[T any](c Component, buf []T, view domain.View) error {
	var problem error
	if c.Dataset != nil {
		inside := view.Box
		if view.Owned != nil {
			inside = domain.Bounds(view.Owned...)
		}
		var size domain.Vec
		if size, problem = domain.SizeOf(c.Dataset.Shape()); problem == nil && !(domain.Box{Size: size}).Contains(inside) {
			problem = errs.New(errs.ErrRange, "the view %v reaches past the mesh of %v cells", inside, size)
		}
	}
	return c.read(problem, func() error { return domain.Read(c.Dataset, buf, view, h5.Collective()) })
}

// Read returns the elements of a component converted to T: all of them, or those that h5.At selects.
// They are as stored; multiply by UnitSI for SI.
func Read[T any](c Component, opts ...h5.TransferOption) (values []T, err error) {
	if err := c.read(nil, func() error {
		values, err = h5.Read[T](c.Dataset, append([]h5.TransferOption{h5.Collective()}, opts...)...)
		return err
	}); err != nil {
		return nil, err
	}
	return values, nil
}

func (c Component) read(problem error, fn func() error) error {
	if c.iteration == nil || c.Dataset == nil {
		return errs.Invalid("openpmd: read %q: the component was not looked up in an iteration", c.Name)
	}
	return c.iteration.read(c.Dataset.Path(), problem, fn)
}
