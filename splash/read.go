package splash

import (
	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
)

// Read returns a whole dataset, converted to T, and its size.
func Read[T any](c *Collector, id int, name string) (data []T, size Vec, err error) {
	err = c.read(id, name, func(d *h5.Dataset, stored Vec) (err error) {
		data, err = h5.Read[T](d)
		size = stored
		return err
	})
	return data, size, err
}

// ReadBox returns the elements of a box, which counts from the dataset's first and must lie within it.
func ReadBox[T any](c *Collector, id int, name string, box Box) (data []T, err error) {
	err = c.read(id, name, func(d *h5.Dataset, size Vec) error {
		err := checkWithin(box, size)
		if err == nil && !box.Empty() {
			data, err = h5.Read[T](d, h5.At(box.Selection(len(d.Shape()))))
		}
		return err
	})
	return data, err
}

// ReadInto fills the selected part of buf with the elements from offset on, and leaves the rest alone.
func ReadInto[T any](c *Collector, id int, name string, buf []T, sel Selection, offset Vec) error {
	return c.read(id, name, func(d *h5.Dataset, size Vec) error {
		view, err := sel.view(len(buf))
		if view.Box.Offset = offset; err == nil {
			err = checkWithin(view.Box, size)
		}
		if err != nil {
			return err
		}
		return domain.Read(d, buf, view)
	})
}

func checkWithin(box Box, size Vec) error {
	err := box.Check()
	if err == nil && !(Box{Size: size}).Contains(box) {
		err = errs.New(errs.ErrRange, "the box %v is outside the dataset's size %v", box, size)
	}
	return err
}

// read runs a plain read on every rank.
func (c *Collector) read(id int, name string, fn func(d *h5.Dataset, size Vec) error) error {
	if err := c.settle(id); err != nil {
		return err
	}
	return c.share("read", id, name, c.source(id, name)(func(d *h5.Dataset) error {
		size, err := domain.SizeOf(d.Shape())
		if err != nil {
			return err
		}
		return fn(d, size)
	}))
}

// share ends a read by telling every rank of any one's failure.
func (c *Collector) share(op string, id int, name string, err error) error {
	path := pathOf(id, name)
	return c.wrap(op, path, c.comm.Agree(op, path, err, nil, nil))
}

// Container is the answer to a domain query: libSplash's DataContainer.
type Container[T any] struct {
	Class Class
	Parts []domain.Part[T]
}

// Len returns the number of elements in all the parts, loaded or not.
func (r Container[T]) Len() (n int) {
	for i := range r.Parts {
		n += r.Parts[i].Len
	}
	return n
}

// Bounds returns the smallest box that holds every part.
func (r Container[T]) Bounds() (all Box) {
	for i := range r.Parts {
		all = domain.Bounds(all, r.Parts[i].Box)
	}
	return all
}

// Element returns an element by its index in all the parts together, loading its part if need be.
func (r Container[T]) Element(index int) (element T, err error) {
	for i, rest := 0, index; i < len(r.Parts) && rest >= 0; i++ {
		part := &r.Parts[i]
		if rest < part.Len {
			if err = part.Load(); err == nil {
				element = part.Data[rest]
			}
			return element, err
		}
		rest -= part.Len
	}
	return element, errs.New(errs.ErrRange, "splash: there is no element %d among %d", index, r.Len())
}

// ReadDomain returns the elements of a domain dataset in a box of absolute cells, converted to T.
// Each rank asks for a box of its own. One that overlaps nothing gets no parts.
//
// A Grid gives one part, exactly the box; cells that are not stored are zero, and outside the part's
// Valid boxes. Poly data gives a whole part for each indexed patch, or else each file, that overlaps
// the box and has elements. An empty box gets no elements, except that a parallel collector gives
// it all its Poly data, as libSplash does.
func ReadDomain[T any](c *Collector, id int, name string, box Box) (Container[T], error) {
	return query[T](c, id, name, box, true)
}

// ReadDomainLazy is ReadDomain, but leaves each Poly part unread until its Load is called, which
// must be before the collector is closed.
func ReadDomainLazy[T any](c *Collector, id int, name string, box Box) (Container[T], error) {
	return query[T](c, id, name, box, false)
}

func query[T any](c *Collector, id int, name string, box Box, load bool) (Container[T], error) {
	record, err := c.Record(id, name)
	if err != nil {
		return Container[T]{}, err
	}
	answer := Container[T]{Class: record.Class}
	switch err = box.Check(); {
	case err != nil:
	case record.Class == Grid:
		answer.Parts, err = gridParts[T](record.Pieces, box)
	case c.parallel && box.Empty():
		whole := record.Pieces[0]
		label := whole.Box
		whole.Index, whole.Box = nil, Box{Size: one} // found even if its domain has no cells
		for _, part := range domain.Select[T]([]domain.Piece{whole}, whole.Box) {
			part.Box = label
			answer.Parts = append(answer.Parts, part)
		}
	default:
		answer.Parts = domain.Select[T](record.Pieces, box)
	}
	for i := 0; load && err == nil && i < len(answer.Parts); i++ {
		err = answer.Parts[i].Load()
	}
	if err = c.share("read the domain of", id, name, err); err != nil {
		return Container[T]{}, err
	}
	return answer, nil
}

func gridParts[T any](pieces []domain.Piece, box Box) ([]domain.Part[T], error) {
	wanted := box.Empty()
	for _, piece := range pieces {
		wanted = wanted || piece.Box.Overlaps(box)
	}
	if !wanted {
		return nil, nil
	}
	part, err := domain.ReadGrid[T](pieces, box)
	return []domain.Part[T]{part}, err
}

// ReadDomainInto fills the selected part of buf with the cells of a Grid from the absolute offset on.
// It returns the boxes that are stored, and leaves other cells alone.
func ReadDomainInto[T any](c *Collector, id int, name string, buf []T, sel Selection, offset Vec) (valid []Box, err error) {
	record, err := c.Record(id, name)
	if err != nil {
		return nil, err
	}
	view, err := sel.view(len(buf))
	if view.Box.Offset = offset; err == nil {
		err = record.need(Grid)
	}
	if err == nil {
		valid, err = domain.ReadInto(record.Pieces, buf, view)
	}
	return valid, c.share("read the domain of", id, name, err)
}

func (r Record) need(class Class) error {
	if r.Class != class {
		return errs.Invalid("the class is %v, not %v", r.Class, class)
	}
	return nil
}
