package store

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"math/bits"
	"path/filepath"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store/claim"
	"github.com/h5/h5/vfs"
)

func (s *Store) resolve() (err error) {
	o := &s.opts
	o.target = o.Path
	if replacer, ok := o.FS.(vfs.Replacer); ok {
		o.target, err = replacer.Resolve(o.Path)
	}
	return err
}

// create makes a valid, empty file: at Path if that is free, and otherwise beside it.
func (s *Store) create() error {
	o := &s.opts
	err := s.resolve()
	if err == nil {
		o.building = o.target
		s.file, err = s.openWriter(o.target, vfs.CreateNew)
	}
	if errors.Is(err, fs.ErrExist) {
		err = s.createBeside()
		if replacer, ok := o.FS.(vfs.Replacer); ok && err == nil {
			err = replacer.Inherit(o.target, o.building)
		}
	}
	if err != nil {
		return err
	}

	if n := len(o.UserBlock); n > 0 {
		s.base = max(SectorSize, 1<<bits.Len(uint(n-1)))
	}
	s.super = format.Superblock{
		Version: 2, Sizes: format.Native, Base: s.base, Extension: format.Undefined, DriverInfo: format.Undefined,
		Root: AnchorSize, EOF: s.base + 2*AnchorSize,
	}
	image := make([]byte, s.super.EOF)
	copy(image, o.UserBlock)
	copy(image[s.base:], s.super.Append(nil))
	copy(image[s.base+s.super.Root:], o.Root)
	s.size.Store(2 * AnchorSize)
	return s.put(image, -s.base)
}

// createBeside opens the file that will replace the target. The writer's lock on the target keeps
// other writers away from both, so the name can be fixed, and a killed job's leftover is found.
func (s *Store) createBeside() (err error) {
	o := &s.opts
	if o.replaces, err = s.openWriter(o.target, vfs.ReadWrite); err != nil {
		return err
	}
	o.building, o.replacing = claim.Sibling(o.target, ".new"), true
	if err := o.FS.Remove(o.building); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.file, err = s.openWriter(o.building, vfs.CreateNew)
	return err
}

// takeName makes the file's name durable at the first commit, moving it into place if it was built
// beside another. A file that was opened needs that too: whoever made it may not have synced.
func (s *Store) takeName(closing bool) error {
	o := &s.opts
	if s.commit.flushed {
		return nil
	}
	durable := s.durable(closing)
	var released error
	if o.replacing {
		if durable {
			if err := s.sync(); err != nil {
				return err
			}
		}
		if err := o.claim.Check(); err != nil {
			return err
		}
		if err := o.FS.Rename(o.building, o.target); err != nil {
			return err
		}
		old := o.replaces
		o.replaces = nil
		released = old.Close()
	}
	s.commit.flushed = true // the file holds its contents now, so Abort must not remove it
	if durable && o.File == nil {
		return errors.Join(released, o.FS.SyncDir(o.target))
	}
	return released
}

// Scratch returns a file beside this one for the rank's own use. It is gone once closed.
func (s *Store) Scratch() (vfs.File, error) {
	dir, _ := filepath.Split(s.opts.Path) // not Dir, which would cancel ".." against a symbolic link
	name := dir + ".h5-log-" + rand.Text()
	file, err := s.opts.FS.Open(name, vfs.CreateNew)
	if err != nil {
		return nil, err
	}
	// Where an open file can lose its name, even a kill leaves nothing behind.
	if s.Mapped() && s.opts.FS.Remove(name) == nil {
		return file, nil
	}
	return scratchFile{file, s.opts.FS, name}, nil
}

type scratchFile struct {
	vfs.File
	fs   vfs.FS
	name string
}

func (f scratchFile) Close() error { return errors.Join(f.File.Close(), f.fs.Remove(f.name)) }
