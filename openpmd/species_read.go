package openpmd

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/convention"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// Species is a kind of particle in an iteration, as it was looked up.
type Species struct {
	Name    string
	Len     int      // the number of particles
	Records []Record // sorted by name
	Group   *h5.Group

	iteration *Iteration
}

// Species looks up a species.
func (it *Iteration) Species(name string) (*Species, error) {
	s, err := it.readSpecies(name)
	return s, it.wrap("read", it.info.particles+"/"+name, err)
}

func (it *Iteration) readSpecies(name string) (*Species, error) {
	o, err := it.member("species", it.info.particles, name)
	if err != nil {
		return nil, err
	}
	g, ok := o.(*h5.Group)
	if !ok {
		return nil, errs.Corrupt("the species is not a group")
	}
	names, err := convention.LinkNames(g, ".")
	if err != nil {
		return nil, err
	}
	s := &Species{Name: name, Group: g, iteration: it}
	for _, name := range names {
		if name != patchGroup {
			if err := s.addRecord(name); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *Species) addRecord(name string) error {
	o, err := s.Group.OpenObject(name)
	if err != nil {
		return err
	}
	r, err := s.iteration.readRecord(name, o)
	if err != nil {
		return err
	}
	if s.Records = append(s.Records, r); len(s.Records) == 1 {
		s.Len = r.Components[0].Dataset.Len()
	}
	for _, c := range r.Components {
		if d := c.Dataset; d.Len() != s.Len || d.Len() > 0 && len(d.Shape()) != 1 {
			return errs.Corrupt("%s has the shape %v, but %s has %d particles", d.Path(), d.Shape(), s.Records[0].Name, s.Len)
		}
	}
	return nil
}

// Component returns a component by its path in the species, such as "position/x" or "id".
func (s *Species) Component(path string) (Component, error) {
	name, component, _ := strings.Cut(path, "/")
	for _, r := range s.Records {
		if r.Name == name {
			return r.Component(component)
		}
	}
	return Component{}, errs.New(fs.ErrNotExist, "openpmd: the species %s has no record %q", s.Name, name)
}

// Share selects this rank's part when the particles are dealt out evenly, in order.
func (s *Species) Share() space.Selection {
	c := s.iteration.series.comm
	start, n := domain.Share(s.Len, c.Size(), c.Rank())
	return domain.Patch{Start: start, Count: n}.Selection()
}

// ReadParticles returns the particles that this rank selects, as structs like those of WriteParticles.
// T may have fewer fields than there are records. See Species.Share and Species.Near.
func ReadParticles[T any](s *Species, selected space.Selection) (particles []T, err error) {
	columns, err := domain.Columns[T]()
	components := make(map[string]Component, len(columns))
	for i := 0; err == nil && i < len(columns); i++ {
		components[columns[i].Name], err = s.Component(columns[i].Name)
	}
	if err == nil && selected.Len() > 0 {
		if outside := selected.Check([]int{s.Len}); outside != nil {
			err = errs.New(errs.ErrRange, "%v", outside)
		}
	}
	if err = cmp.Or(selected.Err(), err); err == nil {
		particles, err = domain.Allocate[T](selected.Len())
	}
	// Constants are in a file of their own, and so need a transfer of their own.
	read := func(constant bool) error {
		return domain.ReadColumns(particles, selected, func(column domain.Column) (*h5.Dataset, error) {
			if c := components[column.Name]; (c.Value != nil) == constant {
				return c.Dataset, nil
			}
			return nil, nil
		})
	}
	if err := s.iteration.read(s.Group.Path(), err, func() error { return errors.Join(read(false), read(true)) }); err != nil {
		return nil, err
	}
	return particles, nil
}
