//go:build !linux

package vfs

import "errors"

// Sync empties the drive's cache too: os.File.Sync is F_FULLFSYNC on macOS.
func (f *osFile) Sync() error { return f.file.Sync() }

func (f *osFile) Map(int) ([]byte, error) {
	return nil, pathError("map", f.path, errors.ErrUnsupported)
}

func (f *osFile) Allocate(_, _ int64) error {
	return pathError("allocate", f.path, errors.ErrUnsupported)
}

func (f *osFile) unmap() error { return nil }
