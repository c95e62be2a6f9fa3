// Package series opens the files of libSplash, H5hut and openPMD alike, as numbered steps that hold
// records: meshes and particles. It recognises the convention, answers queries by box, converts
// between the three, describes a series in XDMF and drops steps.
//
// Triples are (x,y,z), with x the last, fastest axis of a dataset. A Series and what it returns
// belong to one goroutine. Reading is local, so each rank opens a Series of its own.
package series

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/convention"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/vfs"
)

// Convention is a way to lay out steps in HDF5 files.
type Convention string

// The conventions.
const (
	Splash  Convention = "splash"
	H5hut   Convention = "h5hut"
	OpenPMD Convention = "openpmd"
)

// Layout says how the steps of a series are spread over files.
type Layout string

// The layouts.
const (
	OneFile     Layout = "one file"
	FilePerStep Layout = "a file per step"
	FilePerRank Layout = "a file per rank"
)

// Series is an open series.
type Series struct {
	Convention Convention
	Layout     Layout
	Files      []string // that hold it
	Steps      []int    // ascending

	source string // as the user gave it
	path   string // as the convention's package takes it
	reader reader
}

// reader is what differs between the conventions.
type reader interface {
	steps() ([]int, error)
	// list fills in the records and the file of a step.
	list(*Step) error
	Close() error
}

// Open opens a series for reading. The source is a file, or the base name of a set of files:
// BASE_STEP.h5 or BASE_X_Y_Z.h5. A name with %T for the step, as openPMD has it, works too.
// One file of a set gives just what that file holds.
func Open(source string, opts ...h5.FileOption) (*Series, error) {
	s := &Series{source: vfs.Redact(source)}
	err := s.recognise(source, opts)
	if err == nil {
		err = s.open(opts)
	}
	if err != nil {
		return nil, s.wrap("open", err)
	}
	return s, nil
}

func (s *Series) open(opts []h5.FileOption) (err error) {
	switch s.Convention {
	case Splash:
		s.reader, err = openSplash(s, opts)
	case H5hut:
		s.reader, err = openH5hut(s.path, opts)
	default:
		s.reader, err = openOpenPMD(s.path, opts)
	}
	if err != nil {
		return err
	}
	if s.Steps, err = s.reader.steps(); err != nil {
		return errors.Join(err, s.reader.Close())
	}
	slices.Sort(s.Steps)
	s.Steps = slices.Compact(s.Steps)
	return nil
}

// Close releases the files, those of steps that are still open included.
func (s *Series) Close() error { return s.reader.Close() }

func (s *Series) wrap(op string, err error) error {
	return convention.Wrap("series", op, s.source, "", err)
}

// Step is one step of a series. Its records can be read until it is closed.
type Step struct {
	Number int

	series  *Series
	entries []entry
	// within calls fn with the step's group; of a file per rank, that in the first file.
	within func(fn func(*h5.Group) error) error
	close  func() error
}

// entry is a record that is looked up only when asked for, which may take every file of a set.
type entry struct {
	name string
	load func() (*Record, error)
}

// Step opens a step. If there is none of that number, the error is fs.ErrNotExist.
func (s *Series) Step(number int) (*Step, error) {
	if _, found := slices.BinarySearch(s.Steps, number); !found {
		return nil, s.wrap("read", errs.New(fs.ErrNotExist, "there is no step %d among %s", number, some(s.Steps)))
	}
	step := &Step{Number: number, series: s, close: func() error { return nil }}
	if err := s.reader.list(step); err != nil {
		return nil, errors.Join(s.wrap("read", err), step.Close())
	}
	return step, nil
}

// WithStep calls fn with a step, and closes it.
func (s *Series) WithStep(number int, fn func(*Step) error) error {
	step, err := s.Step(number)
	if err != nil {
		return err
	}
	return errors.Join(fn(step), step.Close())
}

// some spells out the start of a list for a message.
func some[T any](list []T) string {
	const most = 12
	if len(list) > most {
		return fmt.Sprintf("%v and %d more", list[:most], len(list)-most)
	}
	return fmt.Sprint(list)
}

// Close releases the step's file, if it has one to itself.
func (s *Step) Close() error { return s.close() }

// Names lists the records.
func (s *Step) Names() []string {
	names := make([]string, len(s.entries))
	for i, e := range s.entries {
		names[i] = e.name
	}
	return names
}

// Record looks up a record by its name, or else by the name that it had before it was converted.
// The "meshes/" or "particles/" of openPMD may be left out. If there is none, the error is fs.ErrNotExist.
func (s *Step) Record(name string) (*Record, error) {
	if i := slices.IndexFunc(s.entries, func(e entry) bool { return e.name == name }); i >= 0 {
		return s.load(s.entries[i])
	}
	var aliased *Record
	for _, e := range s.entries {
		if r, err := e.load(); err == nil && r.first.name == name {
			return r, nil
		} else if err == nil && aliased == nil && slices.Contains(r.aliases, name) {
			aliased = r
		}
	}
	if aliased != nil {
		return aliased, nil
	}
	return nil, s.series.wrap("read", errs.New(fs.ErrNotExist, "step %d has no record %s among %s", s.Number, name, some(s.Names())))
}

// Records looks up all the records.
func (s *Step) Records() (records []*Record, err error) {
	for _, e := range s.entries {
		r, err := s.load(e)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, nil
}

func (s *Step) load(e entry) (*Record, error) {
	r, err := e.load()
	return r, s.series.wrap(fmt.Sprintf("read %s in step %d of", e.name, s.Number), err)
}

// Time returns the step's attribute "time" or "TIME", if it has one that is a number.
func (s *Step) Time() (time float64, ok bool) {
	_ = s.within(func(g *h5.Group) (err error) {
		if time, err = h5.ReadAttr[float64](g, "time"); err != nil {
			time, err = h5.ReadAttr[float64](g, "TIME")
		}
		ok = err == nil
		return nil
	})
	return time, ok
}
