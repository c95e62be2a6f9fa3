package openpmd

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strconv"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/convention"
	"github.com/h5/h5/internal/errs"
)

// Clock is the time of an iteration.
type Clock struct {
	Time, Dt float64 // the time, and the step that led to it
	UnitSI   float64 // seconds per unit; a zero is written as 1
}

// Iteration is one output step of a series.
type Iteration struct {
	Index int
	Clock
	// Group is the iteration in its file, for further attributes; see SetAttr.
	Group *h5.Group

	series    *Series
	info      Info
	writing   bool
	closed    bool
	species   []*SpeciesWriter
	constants *h5.File // see constant
}

// WriteIteration closes the iteration that is being written, if any, and starts another, which must not exist.
func (s *Series) WriteIteration(index int, clock Clock) (*Iteration, error) {
	it, err := s.writeIteration(index, clock)
	return it, wrap("start an iteration of", s.name, "", err)
}

func (s *Series) writeIteration(index int, clock Clock) (it *Iteration, err error) {
	at, exists := find(s.entries, index)
	switch err = s.checkWritable(); {
	case err != nil:
	case index < 0:
		err = errs.Invalid("the index %d is negative", index)
	case exists:
		err = errs.New(fs.ErrExist, "iteration %d exists", index)
	default:
		err = s.closeIterations(func(it *Iteration) bool { return it.writing })
	}
	if err != nil {
		return nil, err
	}
	file, e := s.file, entry{Index: index}
	if s.pattern == nil {
		err = s.addPaths()
	} else {
		e.Digits = s.pattern.width
		file, err = s.createFile(s.pattern.file(e))
	}
	if err != nil {
		return nil, err
	}
	clock.UnitSI = cmp.Or(clock.UnitSI, 1)
	it = &Iteration{Index: index, Clock: clock, series: s, info: s.info, writing: true}
	if err := it.create(file); err != nil {
		if s.pattern != nil {
			err = errors.Join(err, file.Abort())
		}
		return nil, err
	}
	s.entries, s.open = slices.Insert(s.entries, at, e), append(s.open, it)
	return it, nil
}

func (it *Iteration) create(file *h5.File) (err error) {
	if it.Group, err = file.CreateGroup(dataGroup + "/" + strconv.Itoa(it.Index)); err != nil {
		return err
	}
	a := attrs{Object: it.Group}
	a.set("time", it.Time)
	a.set("dt", it.Dt)
	a.set("timeUnitSI", it.UnitSI)
	_, meshes := it.Group.CreateGroup(it.info.meshes)
	_, particles := it.Group.CreateGroup(it.info.particles)
	return cmp.Or(a.err, meshes, particles)
}

// ReadIteration opens an iteration for reading. In a file-based series it holds a file until it is closed.
func (s *Series) ReadIteration(index int) (*Iteration, error) {
	it, err := s.readIteration(index)
	return it, wrap("read an iteration of", s.name, "", err)
}

func (s *Series) readIteration(index int) (*Iteration, error) {
	at, err := s.existing(index)
	if slices.ContainsFunc(s.open, func(it *Iteration) bool { return it.writing && it.Index == index }) {
		err = errs.Invalid("iteration %d is still being written", index)
	}
	if err := s.comm.Agree("read an iteration of", s.name, err, nil, nil); err != nil {
		return nil, err
	}
	it := &Iteration{Index: index, series: s, info: s.info}
	file, e := s.file, s.entries[at]
	if s.pattern != nil {
		var entries []entry
		if file, it.info, entries, err = s.openFile(s.pattern.file(e)); err != nil {
			return nil, err
		}
		e.Digits = 0
		if at := slices.IndexFunc(entries, func(e entry) bool { return e.Index == index }); at >= 0 {
			e = entries[at]
		}
	}
	if it.Group, err = file.OpenGroup(groupOf(e)); err == nil {
		a := &attrs{Object: it.Group}
		it.Clock = Clock{get(a, "time", 0.0), get(a, "dt", 0.0), get(a, "timeUnitSI", 1.0)}
		err = a.err
	}
	if err = s.comm.Agree("describe an iteration of", s.name, err, nil, nil); err != nil {
		if s.pattern != nil {
			err = errors.Join(err, file.Abort())
		}
		return nil, err
	}
	s.open = append(s.open, it)
	return it, nil
}

// Close ends the iteration, and commits it if it was written. A species without a position is an
// error, but is committed too. Closing again does nothing.
func (it *Iteration) Close() (err error) {
	if it.closed {
		return nil
	}
	for _, species := range it.species {
		err = errors.Join(err, it.wrap("finish", species.path, species.finish()))
	}
	if it.writing && it.series.pattern == nil {
		err = errors.Join(err, it.series.file.Flush())
	}
	return errors.Join(err, it.release((*h5.File).Close))
}

func (it *Iteration) release(end func(*h5.File) error) (err error) {
	s := it.series
	it.closed, s.open = true, slices.DeleteFunc(s.open, func(other *Iteration) bool { return other == it })
	if it.constants != nil {
		err = it.constants.Abort()
	}
	if s.pattern != nil {
		err = errors.Join(err, end(it.Group.File()))
	}
	return err
}

func (it *Iteration) checkWriting() error {
	switch {
	case it.closed:
		return errs.New(fs.ErrClosed, "the iteration is closed")
	case !it.writing:
		return errs.New(fs.ErrPermission, "the iteration is open for reading only")
	}
	return nil
}

// wrap names an object by its path in the iteration.
func (it *Iteration) wrap(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return wrap(op, it.Group.File().Name(), it.Group.Path()+"/"+path, err)
}

// MeshNames lists the meshes, sorted.
func (it *Iteration) MeshNames() ([]string, error) { return it.names(it.info.meshes) }

// SpeciesNames lists the species, sorted.
func (it *Iteration) SpeciesNames() ([]string, error) { return it.names(it.info.particles) }

func (it *Iteration) names(path string) ([]string, error) {
	if path == "" {
		return nil, nil
	}
	return convention.LinkNames(it.Group, path)
}

// member opens a mesh or a species.
func (it *Iteration) member(kind, path, name string) (h5.Object, error) {
	switch {
	case it.closed:
		return nil, errs.New(fs.ErrClosed, "the iteration is closed")
	case path == "" || name == "":
		return nil, errs.New(fs.ErrNotExist, "there is no %s %q", kind, name)
	}
	return it.Group.OpenObject(path + "/" + name)
}
