package openpmd

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/convention"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/vfs"
)

// Options say who shares a series and how it is written. The zero value suits a serial program.
type Options struct {
	Comm *comm.Comm // the ranks that share the series; nil for one

	Author, Comment           string
	Software, SoftwareVersion string // default: this library

	Filters []filter.Filter // compress meshes and particles
	File    []h5.FileOption // such as h5.NoSync or h5.Align
}

// Series is one rank's handle on a series of iterations.
type Series struct {
	name     string
	opts     Options
	comm     *comm.Comm
	pattern  *pattern // nil if all iterations are in file
	file     *h5.File
	info     Info
	entries  []entry // ascending
	writable bool
	closed   bool
	open     []*Iteration
}

// Create starts a series. If the file name holds %T, or %06T for six digits, each iteration gets a
// file of its own; otherwise they share one. A file that exists is replaced when its first iteration ends.
func Create(path string, opts Options) (*Series, error) {
	return start("create", path, opts, true, func(s *Series) (err error) {
		if s.pattern == nil {
			s.file, err = s.createFile(path)
		}
		return err
	})
}

// Append opens a series to add iterations to it, or creates it.
func Append(path string, opts Options) (*Series, error) {
	return start("append to", path, opts, true, func(s *Series) error {
		if s.pattern != nil {
			return s.listFiles()
		}
		file, info, entries, err := s.openFile(path, h5.ReadWrite())
		if errors.Is(err, fs.ErrNotExist) {
			s.file, err = s.createFile(path)
			return err
		} else if err != nil {
			return err
		}
		if s.file, s.info, s.entries = file, info, entries; info.Encoding != GroupBased {
			return errs.Invalid("it is one file of a %s series; give its name with %%T", info.Encoding)
		}
		return nil
	})
}

// Open opens a series for reading. The path is as for Create, or names one file of a file-based
// series. A plain %T matches any padding.
func Open(path string, opts Options) (*Series, error) {
	return start("open", path, opts, false, func(s *Series) (err error) {
		if s.pattern == nil {
			s.file, s.info, s.entries, err = s.openFile(path)
			return err
		}
		if err := s.listFiles(); err != nil {
			return err
		}
		if len(s.entries) == 0 {
			return errs.New(fs.ErrNotExist, "no file matches")
		}
		file, info, _, err := s.openFile(s.pattern.file(s.entries[0]))
		if s.info = info; err != nil {
			return err
		}
		return file.Close()
	})
}

func start(op, path string, opts Options, writable bool, open func(*Series) error) (*Series, error) {
	s := &Series{name: vfs.Redact(path), opts: opts, comm: opts.Comm, writable: writable}
	if s.comm == nil {
		s.comm = comm.Self()
	}
	s.opts.File = slices.Concat(opts.File, []h5.FileOption{h5.Parallel(s.comm)})
	encoding := GroupBased
	if s.pattern = parsePattern(path); s.pattern != nil {
		encoding = FileBased
	}
	now := []int{int(time.Now().Unix())} // all ranks must store the same date
	err := s.comm.Agree(op, s.name, nil, nil, now)
	if err == nil {
		s.info = newInfo(opts, encoding, time.Unix(int64(now[0]), 0).UTC().Format(dateLayout))
		err = open(s)
	}
	if err != nil {
		return nil, errors.Join(wrap(op, s.name, "", err), s.Abort())
	}
	slices.SortStableFunc(s.entries, func(a, b entry) int { return cmp.Compare(a.Index, b.Index) })
	s.entries = slices.CompactFunc(s.entries, func(a, b entry) bool { return a.Index == b.Index })
	return s, nil
}

func (s *Series) listFiles() (err error) {
	if s.comm.Rank() == 0 {
		s.entries, err = s.pattern.list()
	}
	if err = s.comm.Agree("list", s.name, err, nil, nil); err == nil {
		s.entries, err = comm.BcastSlice(s.comm, s.entries, 0)
	}
	for _, e := range s.entries { // further files are padded like these
		if s.pattern.width == 0 && e.Digits > 1 && e.String()[0] == '0' {
			s.pattern.width = e.Digits
		}
	}
	return err
}

// Info describes the series.
func (s *Series) Info() Info { return s.info }

// Iterations returns the indices of the iterations, ascending.
func (s *Series) Iterations() []int {
	indices := make([]int, len(s.entries))
	for i, e := range s.entries {
		indices[i] = e.Index
	}
	return indices
}

func find(entries []entry, index int) (at int, found bool) {
	return slices.BinarySearchFunc(entries, index, func(e entry, index int) int { return cmp.Compare(e.Index, index) })
}

func (s *Series) existing(index int) (at int, err error) {
	at, found := find(s.entries, index)
	switch {
	case s.closed:
		return 0, fs.ErrClosed
	case !found:
		return 0, errs.New(fs.ErrNotExist, "there is no iteration %d", index)
	}
	return at, nil
}

func (s *Series) checkWritable() error {
	switch {
	case s.closed:
		return fs.ErrClosed
	case !s.writable:
		return errs.New(fs.ErrPermission, "the series is open for reading only")
	}
	return nil
}

// RemoveIteration deletes an iteration, and its file if it has one. It closes all open iterations first.
func (s *Series) RemoveIteration(index int) error {
	at, err := s.existing(index)
	if err = cmp.Or(s.checkWritable(), err); err == nil {
		err = s.closeIterations(func(*Iteration) bool { return true })
	}
	switch {
	case err != nil:
	case s.pattern == nil:
		err = s.file.Remove(groupOf(s.entries[at]))
	default:
		name := s.pattern.file(s.entries[at])
		if err = s.comm.Agree("release", name, nil, nil, nil); err != nil {
			break
		}
		if s.comm.Rank() == 0 {
			err = os.Remove(name)
		}
		err = s.comm.Agree("remove", name, err, nil, nil)
	}
	if err == nil {
		s.entries = slices.Delete(s.entries, at, at+1)
	}
	return wrap("remove an iteration of", s.name, "", err)
}

func (s *Series) closeIterations(which func(*Iteration) bool) (err error) {
	for _, it := range slices.Clone(s.open) {
		if which(it) {
			err = errors.Join(err, it.Close())
		}
	}
	return err
}

// Close closes the open iterations, and releases the series.
func (s *Series) Close() error {
	if s.closed {
		return wrap("close", s.name, "", fs.ErrClosed)
	}
	err := s.closeIterations(func(*Iteration) bool { return true })
	if s.closed = true; s.file != nil {
		err = errors.Join(err, s.file.Close())
	}
	return err
}

// Abort releases the series and drops the unfinished iteration. It does not wait for other ranks.
func (s *Series) Abort() (err error) {
	if s.closed {
		return wrap("abort", s.name, "", fs.ErrClosed)
	}
	for len(s.open) > 0 {
		err = errors.Join(err, s.open[0].release((*h5.File).Abort))
	}
	if s.closed = true; s.file != nil {
		err = errors.Join(err, s.file.Abort())
	}
	return err
}

func wrap(op, file, path string, err error) error {
	return convention.Wrap("openpmd", op, file, path, err)
}
