package store

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/h5/h5/vfs"
)

// Close releases the file and its locks. It publishes nothing.
func (s *Store) Close() error {
	s.mapping.mapper = nil
	s.buffer.release()
	var err error
	for _, file := range []*vfs.File{&s.file, &s.opts.replaces} {
		if *file != nil {
			err = errors.Join(err, (*file).Close())
			*file = nil
		}
	}
	s.opts.claim.Release()
	s.opts.claim = nil
	return err
}

// Abort is Close, after removing what it can of the writes since the last commit.
func (s *Store) Abort() error {
	var err error
	switch {
	case s.file == nil || !s.Writable() || s.comm.Rank() != 0:
	case s.opts.claim.Check() != nil: // the file and its names are another writer's
	case s.opts.Mode == Create && !s.commit.flushed:
		// Removing first keeps the lock until the name is gone; Windows wants the other order.
		if s.opts.FS.Remove(s.opts.building) != nil {
			err = s.Close()
			if failed := s.opts.FS.Remove(s.opts.building); failed != nil && !errors.Is(failed, fs.ErrNotExist) {
				err = fmt.Errorf("remove the unfinished file: %w", failed)
			}
		}
	case s.comm.Size() > 1: // other ranks may still be writing
	case s.commit.flushed && s.Err() == nil:
		err = s.rewind()
	case s.Wrote():
		err = s.setLength(s.commit.knownSize)
	}
	return errors.Join(err, s.Close())
}
