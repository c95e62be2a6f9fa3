package splash

import (
	"errors"
	"path"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
)

// WriteParticles stores each field of the struct T as a Poly dataset below group, named as by
// domain.Columns, in one collective transfer. The class of d may be left out.
func WriteParticles[T any](c *Collector, id int, group string, particles []T, d Domain) error {
	_, err := domain.Columns[T]()
	r := request{op: "write", id: id, name: group, dims: 1, count: domain.XYZ(len(particles), 1, 1), domain: &d}
	r.problem = errors.Join(err, d.makePoly())
	p, err := c.plan(r)
	if err == nil {
		mine := domain.Patch{Start: p.Offset.X, Count: len(particles)}
		err = domain.WriteColumns(particles, mine.Selection(), func(column domain.Column) (*h5.Dataset, error) {
			r.name, r.elem = path.Join(group, column.Name), column.GoType
			return c.createDataset(r, p, true)
		})
	}
	return c.wrap("write", pathOf(id, group), err)
}

// ReadParticles returns as structs the particles below group of every patch, or else file, that
// overlaps a box of absolute cells. They include some outside the box; an empty box gets none.
// T may have fewer fields than there are datasets.
func ReadParticles[T any](c *Collector, id int, group string, box Box) (particles []T, err error) {
	columns, err := domain.Columns[T]()
	if err != nil {
		return nil, c.wrap("read", pathOf(id, group), err)
	}
	record, err := c.Record(id, path.Join(group, columns[0].Name))
	if err != nil {
		return nil, err
	}
	if err = errors.Join(box.Check(), record.need(Poly)); err == nil {
		particles, err = domain.ReadRows[T](record.Pieces, box, func(first *h5.Dataset, column domain.Column) (*h5.Dataset, error) {
			return first.File().OpenDataset(pathOf(id, path.Join(group, column.Name)))
		})
	}
	if err = c.share("read", id, group, err); err != nil {
		return nil, err
	}
	return particles, nil
}
