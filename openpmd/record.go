package openpmd

import (
	"cmp"
	"io/fs"
	"reflect"
	"slices"
	"strconv"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convention"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/vfs"
)

// Scalar is the name of the only component of a scalar record.
const Scalar = ""

// lastNumberKind ends the kinds that an element may have, which start with reflect.Bool.
const lastNumberKind = reflect.Complex128

// Record is a physical quantity: a mesh, or a property of a species.
type Record struct {
	Name          string
	UnitDimension Dimension
	TimeOffset    float64 // from the time of the iteration, in its unit
	Components    []Component
}

// Component is one array of a record. Values and Constant make one for writing.
type Component struct {
	Name     string    // such as "x", or Scalar
	UnitSI   float64   // the factor from stored values to SI; a zero is written as 1
	Position []float64 // of a mesh: where in its cell a value lies, along each axis; nil is written as zeros

	Data  any        // for writing: this rank's slice
	Value any        // of a constant component: the number that all its elements have
	Type  dtype.Type // as stored; for writing, nil means that of Data or Value

	// Dataset holds the elements of a component that was looked up, while its iteration is open.
	// That of a constant component is not in the file, but reads as if it were.
	Dataset *h5.Dataset

	iteration *Iteration
}

// Values returns a component of which this rank holds data.
func Values[T comm.Number](name string, data []T) Component { return Component{Name: name, Data: data} }

// Constant returns a component whose elements all have one value, which is stored once.
func Constant[T comm.Number](name string, value T) Component {
	return Component{Name: name, Value: value}
}

// Component returns the component of that name, or fs.ErrNotExist.
func (r Record) Component(name string) (Component, error) {
	for _, c := range r.Components {
		if c.Name == name {
			return c, nil
		}
	}
	return Component{}, errs.New(fs.ErrNotExist, "openpmd: the record %s has no component %q", r.Name, name)
}

// check verifies what all ranks give alike.
func (r Record) check() error {
	if len(r.Components) == 0 {
		return errs.Invalid("the record %s has no components", r.Name)
	}
	for i, c := range r.Components {
		if c.Name != Scalar || len(r.Components) > 1 {
			if err := checkName(c.Name); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(r.Components[:i], func(other Component) bool { return other.Name == c.Name }) {
			return errs.Invalid("the record %s has two components %s", r.Name, c.Name)
		}
	}
	return checkName(r.Name)
}

func (c Component) storedType() (dtype.Type, error) {
	switch data := reflect.TypeOf(c.Data); {
	case c.Value != nil && c.Data != nil:
		return nil, errs.Invalid("the component %q has both data and a constant value", c.Name)
	case c.Type != nil:
		return c.Type, nil
	case c.Value != nil:
		return dtype.For(reflect.TypeOf(c.Value))
	case data == nil || data.Kind() != reflect.Slice:
		return nil, errs.Invalid("the component %q needs a slice, a constant value or a type", c.Name)
	default:
		return dtype.For(data.Elem())
	}
}

// creation is records being made below an iteration. If it fails it leaves none behind, so that the
// ranks need not meet beforehand to check their buffers.
type creation struct {
	*Iteration
	made []string
}

// record makes a record at path, and returns it and the dataset of each component, or nil for a constant.
func (w *creation) record(path string, r Record, shape []int) (record h5.Object, datasets []*h5.Dataset, err error) {
	if err := cmp.Or(w.checkWriting(), r.check()); err != nil {
		return nil, nil, err
	}
	parent := w.Group
	if r.Components[0].Name != Scalar {
		if parent, err = parent.CreateGroup(path); err != nil {
			return nil, nil, err
		}
		record, w.made = parent, append(w.made, path)
	}
	datasets = make([]*h5.Dataset, len(r.Components))
	for i, c := range r.Components {
		a := w.component(parent, cmp.Or(c.Name, path), c, shape)
		if record == nil && a.Object != nil {
			record, w.made = a.Object, append(w.made, path)
		}
		a.set("unitSI", cmp.Or(c.UnitSI, 1))
		if c.Position != nil {
			a.set("position", c.Position)
		}
		if a.err != nil {
			return nil, nil, a.err
		}
		datasets[i], _ = a.Object.(*h5.Dataset)
	}
	a := attrs{Object: record}
	a.set("unitDimension", r.UnitDimension.powers())
	a.set("timeOffset", r.TimeOffset)
	return record, datasets, a.err
}

func (w *creation) component(parent *h5.Group, path string, c Component, shape []int) attrs {
	t, err := c.storedType()
	if err != nil {
		return attrs{err: err}
	}
	if c.Value != nil {
		g, err := parent.CreateGroup(path)
		if err != nil {
			return attrs{err: err}
		}
		a := attrs{Object: g}
		a.set("value", h5.Value{Data: c.Value, Type: t, Shape: []int{}})
		a.set("shape", h5.Value{Data: shape, Type: dtype.Uint64})
		return a
	}
	var opts []h5.DatasetOption
	if filters := w.series.opts.Filters; len(filters) > 0 && !slices.Contains(shape, 0) {
		opts = append(opts, h5.Filters(filters...))
	}
	d, err := parent.CreateDataset(path, t, shape, opts...)
	if err != nil {
		return attrs{err: err}
	}
	return attrs{Object: d}
}

// store writes the components that are not constant, in one collective transfer.
func (w *creation) store(r Record, datasets []*h5.Dataset, plan func(d *h5.Dataset, data any) h5.Transfer) error {
	transfers := make([]h5.Transfer, 0, len(datasets))
	for i, d := range datasets {
		if d != nil {
			transfers = append(transfers, plan(d, r.Components[i].Data))
		}
	}
	if len(transfers) == 0 {
		return nil
	}
	return w.Group.File().WriteAll(transfers)
}

func (w *creation) end(path string, err error) error {
	for i := 0; err != nil && i < len(w.made); i++ {
		_ = w.Group.Remove(w.made[i]) // fails only on a file that will publish nothing more
	}
	return w.wrap("write", path, err)
}

func (it *Iteration) readRecord(name string, o h5.Object) (Record, error) {
	a := &attrs{Object: o}
	r := Record{Name: name, UnitDimension: a.dimension(), TimeOffset: get(a, "timeOffset", 0.0)}
	names := []string{Scalar}
	g, isGroup := o.(*h5.Group)
	if _, err := o.Attr("value"); isGroup && err != nil && a.err == nil {
		names, a.err = convention.LinkNames(g, ".")
	}
	for i := 0; a.err == nil && i < len(names); i++ {
		part := o
		if names[i] != Scalar {
			if part, a.err = g.OpenObject(names[i]); a.err != nil {
				break
			}
		}
		var c Component
		c, a.err = it.readComponent(names[i], part)
		r.Components = append(r.Components, c)
	}
	if len(r.Components) == 0 {
		a.fault("the record has no components")
	}
	return r, a.err
}

func (it *Iteration) readComponent(name string, o h5.Object) (Component, error) {
	a := &attrs{Object: o}
	c := Component{Name: name, UnitSI: get(a, "unitSI", 1.0), Position: get[[]float64](a, "position", nil), iteration: it}
	if c.Dataset, _ = o.(*h5.Dataset); c.Dataset == nil {
		c.Value, c.Dataset = it.constant(a)
	}
	if a.err != nil {
		return Component{}, a.err
	}
	c.Type = c.Dataset.Type()
	return c, nil
}

// constant returns the value of a constant component, and an unwritten dataset in memory that is
// filled with it. So every way to select and convert elements works for constants too.
func (it *Iteration) constant(a *attrs) (any, *h5.Dataset) {
	shape := get[[]int](a, "shape", nil)
	attr, err := a.Attr("value")
	if err != nil || len(shape) == 0 || slices.Min(shape) < 0 {
		a.fault("a constant component needs a value and a shape")
	}
	if a.err != nil {
		return nil, nil
	}
	value := reflect.New(dtype.GoType(attr.Type))
	if kind := value.Elem().Kind(); kind > lastNumberKind {
		a.fault("the constant value is %v, not a number", attr.Type)
	} else if a.err = attr.Read(value.Interface()); a.err == nil && it.constants == nil {
		it.constants, a.err = h5.Create(a.File().Name(), h5.Storage(vfs.Memory()))
	}
	if a.err != nil {
		return nil, nil
	}
	t, _ := dtype.For(value.Elem().Type()) // a number
	d, err := it.constants.OpenDataset(a.Path())
	if err != nil {
		d, a.err = it.constants.CreateDataset(a.Path(), t, shape, h5.Fill(value.Elem().Interface()))
	}
	return value.Elem().Interface(), d
}

// read runs fn on all ranks, unless one has a problem, and shares its outcome.
func (it *Iteration) read(path string, problem error, fn func() error) error {
	if it.closed {
		problem = errs.New(fs.ErrClosed, "the iteration is closed")
	}
	c, what := it.series.comm, "iteration "+strconv.Itoa(it.Index)
	err := c.Agree("read", what, problem, nil, nil)
	if err == nil {
		err = c.Agree("finish reading", what, fn(), nil, nil)
	}
	return wrap("read", it.Group.File().Name(), path, err)
}

// checkName holds the name of a record, component or species to the standard.
func checkName(name string) error {
	ok := name != ""
	for _, r := range name {
		ok = ok && (r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z')
	}
	if !ok {
		return errs.Invalid("the name %q is not made of letters, digits and _", name)
	}
	return nil
}
