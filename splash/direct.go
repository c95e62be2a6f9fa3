package splash

import (
	"errors"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
)

// Iteration is Resume that returns the iteration's group, for datasets whose type is known only at
// run time. The group is valid until another iteration is written to.
func (c *Collector) Iteration(id int) (group *h5.Group, err error) {
	err = c.edit("resume", id, "", nil, func(step *h5.Group) error {
		group = step
		return nil
	})
	return group, err
}

// SetDomain makes a dataset of the group that Iteration returned a domain dataset. Poly data may have
// an index. All ranks call it with the same arguments.
func (c *Collector) SetDomain(to *h5.Dataset, d Domain, index domain.Index) error {
	stored := c.stored(d)
	size, err := domain.SizeOf(to.Shape())
	err = errors.Join(err, d.Class.check(), checkStorable(d.Global), checkStorable(stored.Local))
	if err == nil && d.Class == Grid {
		err = checkGrid(size, stored.absolute())
	}
	if err == nil {
		err = c.writeDomain(to, d, index)
	}
	return c.wrap("set the domain of", to.Path(), err)
}
