package series

import (
	"errors"
	"slices"

	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/splash"
)

// Truncate drops the steps of a series from one on, and returns their numbers. A step that has a file
// to itself goes with its file. Later steps go first, so an interruption leaves no gap, and calling
// it again finishes the job.
func Truncate(source string, from int) (dropped []int, err error) {
	s, err := Open(source)
	if err != nil {
		return nil, err
	}
	first, _ := slices.BinarySearch(s.Steps, from)
	if dropped, err = s.Steps[first:], s.Close(); err != nil || len(dropped) == 0 {
		return nil, err
	}
	if err := s.drop(dropped); err != nil {
		return nil, s.wrap("truncate", err)
	}
	return dropped, nil
}

func (s *Series) drop(steps []int) error {
	switch s.Convention {
	case H5hut:
		f, err := h5hut.OpenFile(s.path, h5hut.ReadWrite, h5hut.Options{})
		if err != nil {
			return err
		}
		return dropEach(f, f.DeleteStep, steps)
	case OpenPMD:
		f, err := openpmd.Append(s.path, openpmd.Options{})
		if err != nil {
			return err
		}
		return dropEach(f, f.RemoveIteration, steps)
	}
	if s.Layout != FilePerRank {
		return dropIDs(s.path, steps[0])
	}
	r := s.reader.(*splashReader)
	for file := range r.topology.Volume() {
		if err := dropIDs(r.fileName(0, file), steps[0]); err != nil {
			return err
		}
	}
	return nil
}

func dropIDs(base string, from int) error {
	c, err := splash.OpenParallel(nil, base, splash.ModeWrite, splash.Options{})
	if err != nil {
		return err
	}
	ids, err := c.EntryIDs()
	if err != nil {
		return finish(c, err)
	}
	return dropEach(c, c.RemoveID, slices.DeleteFunc(ids, func(id int) bool { return id < from }))
}

func dropEach(f editable, drop func(step int) error, steps []int) (err error) {
	for i := len(steps) - 1; err == nil && i >= 0; i-- {
		err = drop(steps[i])
	}
	return finish(f, err)
}

// editable is any of the conventions, open for writing.
type editable interface {
	Close() error
	Abort() error
}

// finish commits unless there is an error.
func finish(f editable, err error) error {
	if err != nil {
		return errors.Join(err, f.Abort())
	}
	return f.Close()
}
