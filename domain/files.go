package domain

import (
	"container/list"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/h5/h5"
)

// Files opens files on demand and bounds how many are open, closing the one that was used longest
// ago. It belongs to one rank, so it is not for Parallel files. It is safe for concurrent use.
type Files struct {
	limit int
	opts  []h5.FileOption

	mu     sync.Mutex
	idle   sync.Cond // a file has lost its last user
	byName map[string]*list.Element
	recent list.List // of *openFile, the latest first
	closed bool
}

type openFile struct {
	name  string
	file  *h5.File
	users int
}

// NewFiles returns a set that keeps at most limit files open, or any number if that is 0.
// It passes opts to h5.Open.
func NewFiles(limit int, opts ...h5.FileOption) *Files {
	s := &Files{limit: limit, opts: opts, byName: map[string]*list.Element{}}
	s.idle.L = &s.mu
	return s
}

// Use calls fn with the named file, waiting for room if it must. fn must not call the set's methods,
// or keep handles of the file.
func (s *Files) Use(name string, fn func(*h5.File) error) error {
	f, err := s.acquire(name)
	if err != nil {
		return err
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f.users--
		s.idle.Broadcast()
	}()
	return fn(f.file)
}

// Source returns the Source of the dataset at path in the named file.
func (s *Files) Source(name, path string) Source {
	return func(fn func(*h5.Dataset) error) error {
		return s.Use(name, func(f *h5.File) error {
			d, err := f.OpenDataset(path)
			if err != nil {
				return err
			}
			return fn(d)
		})
	}
}

func (s *Files) acquire(name string) (*openFile, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !s.closed {
		if e := s.byName[name]; e != nil {
			s.recent.MoveToFront(e)
			f := e.Value.(*openFile)
			f.users++
			return f, nil
		}
		if s.limit <= 0 || s.recent.Len() < s.limit {
			file, err := h5.Open(name, s.opts...)
			if err != nil {
				return nil, err
			}
			s.byName[name] = s.recent.PushFront(&openFile{name: name, file: file})
		} else if err := s.evict(); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("open %s: %w", name, fs.ErrClosed)
}

// evict closes the oldest file that is not in use, or else waits for a change.
func (s *Files) evict() error {
	for e := s.recent.Back(); e != nil; e = e.Prev() {
		if e.Value.(*openFile).users == 0 {
			return s.drop(e)
		}
	}
	s.idle.Wait()
	return nil
}

func (s *Files) drop(e *list.Element) error {
	f := s.recent.Remove(e).(*openFile)
	delete(s.byName, f.name)
	return f.file.Close()
}

// Forget closes the named file if it is open, so that the next use sees it as it is then.
func (s *Files) Forget(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for e := s.byName[name]; e != nil; e = s.byName[name] {
		if e.Value.(*openFile).users == 0 {
			return s.drop(e)
		}
		s.idle.Wait()
	}
	return nil
}

// Close waits for the uses under way and closes every file. Later uses are fs.ErrClosed.
func (s *Files) Close() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.closed = true; s.recent.Len() > 0; {
		err = errors.Join(err, s.evict())
	}
	return err
}
