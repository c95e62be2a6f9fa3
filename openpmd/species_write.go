package openpmd

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// The records of a species that the standard names.
const (
	position       = "position"
	positionOffset = "positionOffset"
	id             = "id"
)

// SpeciesWriter adds records to a species, until its iteration is closed.
type SpeciesWriter struct {
	// Group is the species in its file, for further attributes; see SetAttr.
	Group *h5.Group

	iteration *Iteration
	path      string
	patches   []Patch // by rank
	mine      domain.Patch
	total     int

	position, offset []string // the components of those records
}

// CreateSpecies starts a species of which this rank has n particles, after those of the lower ranks.
// They lie in region, which becomes the rank's particle patch. If a rank has particles but gives the
// zero Region, the species gets no patches.
//
// It needs a record "position". When the iteration closes, a missing "positionOffset" is added as zeros.
func (it *Iteration) CreateSpecies(name string, n int, region Region) (*SpeciesWriter, error) {
	w := &SpeciesWriter{iteration: it, path: it.info.particles + "/" + name}
	err := cmp.Or(it.checkWriting(), checkName(name))
	if err == nil {
		err = w.gatherPatches(Patch{Region: region, Count: n})
	}
	if err == nil {
		w.Group, err = it.Group.CreateGroup(w.path)
	}
	if err != nil {
		return nil, it.wrap("create", w.path, err)
	}
	it.species = append(it.species, w)
	return w, nil
}

func (w *SpeciesWriter) gatherPatches(mine Patch) error {
	c := w.iteration.series.comm
	parts, err := comm.Allgather(c, []Patch{mine})
	if err != nil {
		return err
	}
	if w.patches = slices.Concat(parts...); len(w.patches) != c.Size() {
		return comm.ErrMismatch
	}
	for rank := range w.patches {
		p := &w.patches[rank]
		if err := errors.Join(p.Region.check(), domain.Line(w.total, p.Count).Check()); err != nil {
			return errs.Invalid("rank %d: %v", rank, err)
		}
		p.Start, w.total = w.total, w.total+p.Count
	}
	w.mine = domain.Patch{Start: w.patches[c.Rank()].Start, Count: mine.Count}
	return nil
}

// WriteRecord stores a record in one collective transfer. Each Data has this rank's n elements.
// A position has the dimension Length unless it is given another, and an integer "id" is stored as uint64.
func (w *SpeciesWriter) WriteRecord(r Record) error {
	c := creation{Iteration: w.iteration}
	datasets, err := w.create(&c, r)
	if err == nil {
		at := []h5.TransferOption{h5.At(w.mine.Selection())}
		err = c.store(r, datasets, func(d *h5.Dataset, data any) h5.Transfer {
			return h5.Transfer{Dataset: d, Buffer: data, Options: at}
		})
	}
	if err == nil {
		w.note(r)
	}
	return c.end(w.path+"/"+r.Name, err)
}

// CreateRecord is WriteRecord for data that is written piece by piece: components give a Type instead.
// It returns their datasets, with nil for a constant, and where in them this rank's particles start.
func (w *SpeciesWriter) CreateRecord(r Record) (datasets []*h5.Dataset, start int, err error) {
	c := creation{Iteration: w.iteration}
	if datasets, err = w.create(&c, r); err == nil {
		w.note(r)
	}
	return datasets, w.mine.Start, c.end(w.path+"/"+r.Name, err)
}

func (w *SpeciesWriter) create(c *creation, r Record) ([]*h5.Dataset, error) {
	switch r.Name {
	case patchGroup:
		return nil, errs.Invalid("the name %s is reserved", r.Name)
	case position, positionOffset:
		r.UnitDimension = cmp.Or(r.UnitDimension, Length)
	case id:
		r.Components = slices.Clone(r.Components)
		for i, c := range r.Components {
			if t, err := c.storedType(); err == nil && t.Class() == dtype.ClassInteger {
				r.Components[i].Type = dtype.Uint64
			}
		}
	}
	_, datasets, err := c.record(w.path+"/"+r.Name, r, []int{w.total})
	return datasets, err
}

// note remembers the components that finish needs.
func (w *SpeciesWriter) note(r Record) {
	for _, c := range r.Components {
		switch r.Name {
		case position:
			w.position = append(w.position, c.Name)
		case positionOffset:
			w.offset = append(w.offset, c.Name)
		}
	}
}

// Unit is the unit of a record that WriteParticles makes.
type Unit struct {
	Dimension  Dimension
	SI         float64 // a zero is written as 1
	TimeOffset float64
}

// WriteParticles stores this rank's particles in one collective transfer. Each field of the struct T
// is a scalar record, and each nested struct a record of components; they go by their `h5:"name"`
// tags. units, which may be nil, is by the name of the record.
func WriteParticles[T any](w *SpeciesWriter, particles []T, units map[string]Unit) error {
	c := creation{Iteration: w.iteration}
	records, err := recordsOf[T](units)
	var datasets []*h5.Dataset // in the order of the columns
	for i := 0; err == nil && i < len(records); i++ {
		var more []*h5.Dataset
		more, err = w.create(&c, records[i])
		datasets = append(datasets, more...)
	}
	if err == nil {
		err = domain.WriteColumns(particles, w.mine.Selection(), func(domain.Column) (d *h5.Dataset, _ error) {
			d, datasets = datasets[0], datasets[1:]
			return d, nil
		})
	}
	for i := 0; err == nil && i < len(records); i++ {
		w.note(records[i])
	}
	return c.end(w.path, err)
}

func recordsOf[T any](units map[string]Unit) (records []Record, err error) {
	columns, err := domain.Columns[T]()
	for _, column := range columns {
		name, component, _ := strings.Cut(column.Name, "/")
		if column.GoType.Kind() > lastNumberKind {
			return nil, errs.Invalid("the field %s is not a number", column.Name)
		}
		unit := units[name]
		if len(records) == 0 || records[len(records)-1].Name != name {
			records = append(records, Record{Name: name, UnitDimension: unit.Dimension, TimeOffset: unit.TimeOffset})
		}
		r := &records[len(records)-1]
		r.Components = append(r.Components, Component{Name: component, UnitSI: unit.SI, Type: column.Type})
	}
	for name := range units {
		if err == nil && !slices.ContainsFunc(records, func(r Record) bool { return r.Name == name }) {
			err = errs.Invalid("there is a unit for %s, but no such field", name)
		}
	}
	return records, err
}

// finish adds what the standard wants beside the position.
func (w *SpeciesWriter) finish() error {
	slices.Sort(w.position)
	slices.Sort(w.offset)
	switch {
	case w.position == nil:
		return errs.Invalid("the species has no record %s, which the standard demands", position)
	case w.offset == nil:
		zeros := Record{Name: positionOffset}
		for _, name := range w.position {
			zeros.Components = append(zeros.Components, Constant(name, 0.0))
		}
		if err := w.WriteRecord(zeros); err != nil {
			return err
		}
	case !slices.Equal(w.position, w.offset):
		return errs.Invalid("%s has the components %q, but %s has %q", position, w.position, positionOffset, w.offset)
	}
	return w.writePatches()
}
