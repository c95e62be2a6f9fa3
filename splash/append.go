package splash

import (
	"errors"
	"io/fs"
	"reflect"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
)

// Reserve makes a dataset of zeros for AppendAt to fill. Each rank gives the size of its block, which
// is placed as by Write, and gets the size of the dataset and its offset in it.
func Reserve[T any](c *Collector, id int, name string, dims int, count Vec) (Placement, error) {
	return reserve[T](c, request{id: id, name: name, dims: dims, count: count})
}

// ReserveGlobal is Reserve with the size of the whole dataset given.
func ReserveGlobal[T any](c *Collector, id int, name string, dims int, size Vec) error {
	_, err := reserve[T](c, request{id: id, name: name, dims: dims, at: &Placement{Size: size}})
	return err
}

// ReserveDomain is Reserve for a domain dataset.
func ReserveDomain[T any](c *Collector, id int, name string, dims int, count Vec, d Domain) (Placement, error) {
	return reserve[T](c, request{id: id, name: name, dims: dims, count: count, domain: &d})
}

// ReserveDomainGlobal is ReserveGlobal for a domain dataset.
func ReserveDomainGlobal[T any](c *Collector, id int, name string, dims int, size Vec, d Domain) error {
	_, err := reserve[T](c, request{id: id, name: name, dims: dims, at: &Placement{Size: size}, domain: &d})
	return err
}

func reserve[T any](c *Collector, r request) (Placement, error) {
	r.op, r.elem, r.growable = "reserve", reflect.TypeFor[T](), true
	p, err := c.plan(r)
	if err == nil {
		_, err = c.createDataset(r, p, true)
	}
	return p.Placement, c.wrap(r.op, pathOf(r.id, r.name), err)
}

// AppendAt writes into a reserved dataset from offset on, and never grows it. It is independent, so
// with several ranks the id must be in the file that they last wrote to together.
func AppendAt[T any](c *Collector, id int, name string, data []T, sel Selection, offset Vec) error {
	view, err := sel.view(len(data))
	view.Box.Offset = offset
	switch {
	case err != nil:
	case c.comm.Size() == 1 || !c.writable() || c.closed:
		if err = c.agree("append to", name, id, nil); err == nil && (c.out == nil || c.out.name != c.fileName(id)) {
			if _, err = c.ReadMeta(id, name); err == nil {
				_, err = c.step(id)
			}
		}
	case c.out == nil || c.out.name != c.fileName(id):
		err = errs.Invalid("the ranks do not have the file of id %d open for writing; reserve in it, or call Resume", id)
	}
	if err == nil {
		err = c.source(id, name)(func(d *h5.Dataset) error {
			size, err := domain.SizeOf(d.Shape())
			if err = errors.Join(err, checkWithin(view.Box, size)); err != nil {
				return err
			}
			return domain.Write(d, data, view)
		})
	}
	return c.wrap("append to", pathOf(id, name), err)
}

// Resume makes an iteration the one being written, creating it if it is missing, and commits the one
// before. Every call that writes does that, except AppendAt. All ranks call it.
func (c *Collector) Resume(id int) error {
	return c.edit("resume", id, "", nil, func(*h5.Group) error { return nil })
}

// Append adds elements to the end of a one-dimensional dataset, in rank order, and makes the dataset
// if it is missing. One that Write made cannot grow.
func Append[T any](c *Collector, id int, name string, data []T, sel Selection) error {
	return grow(c, request{id: id, name: name}, data, sel)
}

// AppendDomain is Append for Poly data, and sets the domain attributes anew. The class of d may be left out.
func AppendDomain[T any](c *Collector, id int, name string, data []T, sel Selection, d Domain) error {
	return grow(c, request{id: id, name: name, domain: &d, problem: d.makePoly()}, data, sel)
}

func (d *Domain) makePoly() error {
	if d.Class == Undefined {
		d.Class = Poly
	}
	return Record{Class: d.Class}.need(Poly)
}

func grow[T any](c *Collector, r request, data []T, sel Selection) error {
	view, err := sel.view(len(data))
	r.op, r.elem, r.growable = "append to", reflect.TypeFor[T](), true
	r.dims, r.count, r.problem = 1, view.Box.Size, errors.Join(r.problem, err)
	p, err := c.plan(r)
	if err == nil {
		view.Box.Offset = p.Offset
		err = c.grow(r, p, data, view)
	}
	return c.wrap(r.op, pathOf(r.id, r.name), err)
}

func (c *Collector) grow(r request, p plan, data any, view domain.View) error {
	step, err := c.step(r.id)
	if err != nil {
		return err
	}
	d, err := step.OpenDataset(pathOf(r.id, r.name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d, err = c.createDataset(r, p, true)
	case err != nil:
	case d.Shape() == nil:
		d, err = c.recreate(d, r, p)
	default:
		return c.extend(d, r, p, data, view)
	}
	if err != nil || p.Size.Volume() == 0 {
		return err
	}
	return domain.Write(d, data, view, h5.Collective())
}

// recreate replaces a dataset that has a null dataspace, which cannot grow, and keeps its attributes.
func (c *Collector) recreate(old *h5.Dataset, r request, p plan) (*h5.Dataset, error) {
	var names []string
	var values []h5.Value
	for a, err := range old.Attrs(h5.ByCreation) {
		v := h5.Value{Type: a.Type, Shape: a.Shape}
		if err == nil && a.Len() > 0 {
			v.Data, err = h5.ReadAttr[any](old, a.Name)
		}
		if err != nil {
			return nil, err
		}
		names, values = append(names, a.Name), append(values, v)
	}
	plain := r
	plain.domain = nil
	d, err := c.createDataset(plain, p, true)
	for i := 0; i < len(names) && err == nil; i++ {
		err = d.SetAttr(names[i], values[i])
	}
	if err == nil && r.domain != nil {
		err = c.writeDomain(d, *r.domain, p.index)
	}
	return d, err
}

func (c *Collector) extend(d *h5.Dataset, r request, p plan, data any, view domain.View) error {
	if len(d.Shape()) != 1 {
		return errs.Invalid("only a dataset of one dimension can grow, not one of shape %v", d.Shape())
	}
	if class, err := h5.ReadAttr[Class](d, "_class"); err == nil && class == Grid {
		return errs.Invalid("a Grid cannot grow, as it would disagree with its domain")
	}
	length := d.Len()
	index, err := domain.LoadIndex(d, length)
	if err != nil {
		return err
	}
	if err := d.Resize(length + p.Size.X); err != nil {
		return err
	}
	view.Box.Offset.X += length
	if err := domain.Write(d, data, view, h5.Collective()); err != nil {
		return errors.Join(err, d.Resize(length))
	}
	if r.domain == nil {
		return nil // any index is left too short, and so is ignored
	}
	if index != nil || length == 0 {
		index = append(index, p.index...)
	}
	return c.writeDomain(d, *r.domain, index)
}
