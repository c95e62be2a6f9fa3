package store

import (
	"errors"
	"fmt"
	"io"

	"github.com/h5/h5/internal/errs"
)

// Check returns ErrCorrupt unless n bytes at addr lie inside the file.
func (s *Store) Check(addr, n int) error {
	if addr >= 0 && n >= 0 {
		if n <= s.Size()-addr {
			return nil
		}
		if err := s.measure(); err != nil {
			return err
		}
		if n <= s.Size()-addr {
			return nil
		}
	}
	return errs.Corrupt("%d bytes at %#x lie outside the file, which ends at %#x", n, addr, s.Size())
}

// Holds reports whether the file has grown over n bytes at addr.
func (s *Store) Holds(addr, n int) bool {
	return n <= int(s.size.Load())-addr || s.measure() == nil && n <= int(s.size.Load())-addr
}

func (s *Store) measure() error {
	size, err := s.file.Size()
	if err == nil {
		s.size.Store(size - int64(s.base))
	}
	return err
}

// Read returns a copy of n bytes at addr.
func (s *Store) Read(addr, n int) ([]byte, error) {
	if err := s.Check(addr, n); err != nil {
		return nil, err
	}
	p := make([]byte, n)
	return p, s.ReadAt(p, addr)
}

// ReadUpTo is Read, but stops at the end of the file.
func (s *Store) ReadUpTo(addr, n int) ([]byte, error) {
	if err := s.Check(addr, n); errors.Is(err, errs.ErrCorrupt) && addr >= 0 {
		n = min(n, max(s.Size()-addr, 1))
	} else if err != nil {
		return nil, err
	}
	return s.Read(addr, n)
}

// ReadAt fills p from addr. Space that is allocated but not yet written reads as zeros.
func (s *Store) ReadAt(p []byte, addr int) error {
	if addr == s.super.Root && len(p) <= len(s.opened) {
		copy(p, s.opened)
		return nil
	}
	if len(p) <= smallRead {
		if view := s.View(addr, len(p)); view != nil {
			return copyMapped(p, view)
		}
	}
	return s.ReadByCall(p, addr)
}

// ReadByCall is ReadAt without the mapping.
func (s *Store) ReadByCall(p []byte, addr int) error {
	if err := s.Check(addr, len(p)); err != nil {
		return err
	}
	if err := s.drainOver(addr, len(p)); err != nil {
		return err
	}
	_, blank := s.blanks.survey(s.base+addr, s.base+addr+len(p))
	clear(p[blank-s.base-addr:])
	p = p[:blank-s.base-addr]
	n, err := s.file.ReadAt(p, int64(s.base+addr))
	switch {
	case n == len(p):
		return nil
	case err != nil && !errors.Is(err, io.EOF):
		return fmt.Errorf("read %d bytes at %#x: %w", len(p), addr, err)
	case s.Writable() && addr+n >= s.space.publishedEnd():
		clear(p[n:])
		return nil
	}
	return errs.Corrupt("%d bytes at %#x lie outside the file, which has shrunk", len(p), addr)
}

// smallRead is the size up to which copying from the mapping beats a system call, once it is in use.
const smallRead = 64 << 10
