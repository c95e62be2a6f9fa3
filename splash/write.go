package splash

import (
	"cmp"
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
)

// Selection says which elements of a buffer are moved, and so leaves ghost cells out. The zero
// Selection is a whole slice, as one dimension.
type Selection struct {
	// Dims is the dataset's number of dimensions. Zero means the fewest that hold it. All ranks give the same.
	Dims int
	// Count is the number of elements along each axis. In one dimension, the zero Vec means as many
	// as Offset and Stride find in the slice.
	Count Vec
	// Buffer is the size of the whole buffer. Zero means Offset + Count × Stride, or in one dimension any length.
	Buffer Vec
	Offset Vec // of the first element in the buffer
	Stride Vec // from one element to the next; a zero is 1
}

// view returns the selection of a buffer of that length, placed at the dataset's origin.
func (s Selection) view(length int) (domain.View, error) {
	v := domain.View{Box: Box{Size: s.Count}, Buffer: s.Buffer, Start: s.Offset, Stride: s.Stride}
	if s.Dims <= 1 && s.Count == (Vec{}) && (s.Buffer == Vec{} || s.Buffer.Dims() == 1) {
		v.Box = domain.Line(0, 0)
		if rest := length - s.Offset.X; rest > 0 {
			v.Box.Size.X = (rest-1)/max(s.Stride.X, 1) + 1
		}
	}
	if s.Dims <= 1 && s.Buffer == (Vec{}) && v.BufferSize().Dims() == 1 {
		v.Buffer = domain.XYZ(length, 1, 1)
	}
	return v, v.Check(length)
}

// Placement puts a rank's elements in a dataset.
type Placement struct {
	Size   Vec // of the whole dataset, the same on all ranks
	Offset Vec // of this rank's first element
}

// Write stores a dataset, replacing any of that name. The ranks' blocks are put together as
// domain.Place does: in rank order if they have one dimension, and otherwise by the topology.
func Write[T any](c *Collector, id int, name string, data []T, sel Selection) error {
	return write(c, request{id: id, name: name}, data, sel)
}

// WriteAt is Write with each rank's place given.
func WriteAt[T any](c *Collector, id int, name string, data []T, sel Selection, at Placement) error {
	return write(c, request{id: id, name: name, at: &at}, data, sel)
}

// WriteDomain is Write for a domain dataset. A Grid must be the size of its domain: the global one
// in a parallel collector, and the local one in a serial collector.
func WriteDomain[T any](c *Collector, id int, name string, data []T, sel Selection, d Domain) error {
	return write(c, request{id: id, name: name, domain: &d}, data, sel)
}

// WriteDomainAt is WriteDomain with each rank's place given.
func WriteDomainAt[T any](c *Collector, id int, name string, data []T, sel Selection, at Placement, d Domain) error {
	return write(c, request{id: id, name: name, at: &at, domain: &d}, data, sel)
}

func write[T any](c *Collector, r request, data []T, sel Selection) error {
	view, err := sel.view(len(data))
	r.op, r.dims, r.count, r.problem = "write", sel.Dims, view.Box.Size, err
	r.elem = reflect.TypeFor[T]()
	if err := c.write(r, data, view); err != nil {
		return c.wrap(r.op, pathOf(r.id, r.name), err)
	}
	return nil
}

func (c *Collector) write(r request, data any, view domain.View) error {
	if p, ok := c.planAlone(r); ok {
		if d, err := c.createDataset(r, p, false); err == nil {
			return c.writeOrUndo(d, r, data, view, p.problem)
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	p, err := c.plan(r)
	if err != nil {
		return err
	}
	d, err := c.createDataset(r, p, true)
	if err != nil || p.Size.Volume() == 0 {
		return err
	}
	view.Box.Offset = p.Offset
	return domain.Write(d, data, view, h5.Collective())
}

// writeOrUndo lets a rank's problem ride on the transfer, which it spoils, so that ranks without
// problems meet only once.
func (c *Collector) writeOrUndo(d *h5.Dataset, r request, data any, view domain.View, problem error) error {
	if view.Box.Offset = r.at.Offset; problem != nil {
		view = domain.View{Box: domain.Line(0, -1)}
	}
	err := domain.Write(d, data, view, h5.Collective())
	if err == nil || errors.Is(err, h5.ErrMismatch) {
		return err
	}
	return errors.Join(cmp.Or(c.comm.Agree(r.op, d.Path(), problem, nil, nil), err), d.File().Remove(d.Path()))
}

func checkName(name string) error {
	for part := range strings.SplitSeq(name, "/") {
		if part != "" && part != "." {
			return nil
		}
	}
	return errs.Invalid("the name is empty")
}

// createDataset makes the dataset of a plan. One without elements has a null dataspace.
func (c *Collector) createDataset(r request, p plan, replacing bool) (*h5.Dataset, error) {
	t, err := typeFor(r.elem)
	if err != nil {
		return nil, err
	}
	step, err := c.step(r.id)
	if err != nil {
		return nil, err
	}
	shape, opts := p.Size.Shape(p.dims), c.layout
	if p.Size.Volume() == 0 {
		shape, opts = nil, []h5.DatasetOption{h5.Null()}
	} else if r.growable {
		opts = append(slices.Clip(opts), h5.MaxShape(slices.Repeat([]int{h5.Unlimited}, p.dims)...))
	}
	path := strings.TrimLeft(r.name, "/")
	d, err := step.CreateDataset(path, t, shape, opts...)
	if replacing && errors.Is(err, fs.ErrExist) {
		if err = removeDataset(step, path); err == nil {
			d, err = step.CreateDataset(path, t, shape, opts...)
		}
	}
	if err == nil && r.domain != nil {
		err = c.writeDomain(d, *r.domain, p.index)
	}
	return d, err
}

// removeDataset makes way for a dataset, but never at the cost of a group.
func removeDataset(g *h5.Group, path string) error {
	if _, err := g.OpenDataset(path); err != nil {
		return err
	}
	return g.Remove(path)
}
