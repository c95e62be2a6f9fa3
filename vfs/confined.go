package vfs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/h5/h5/internal/errs"
)

// Confined returns the files below dir, read-only, under the name "posix". Paths are relative to
// dir. One that leaves it, by "..", by being absolute or through a symbolic link, is fs.ErrPermission.
func Confined(dir string) FS { return confinedFS{dir: cmp.Or(dir, ".")} }

type confinedFS struct {
	readOnlyFS
	dir string
}

func (confinedFS) Name() string { return osFS{}.Name() }

func (c confinedFS) Open(path string, mode Mode) (File, error) {
	if mode != ReadOnly {
		return nil, pathError("open", path, errReadOnly)
	}
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	file, err := openPatiently(func(path string, flag int) (*os.File, error) { return root.OpenFile(path, flag, 0) }, path, os.O_RDONLY)
	if err == nil {
		return adopt(file, filepath.Join(c.dir, path), mode)
	}
	// Package os does not export its error for an escape, so get one to compare with.
	if _, escape := root.Lstat(".."); errors.Is(err, errors.Unwrap(escape)) {
		err = pathError("open", path, errs.New(fs.ErrPermission, "it lies outside %s", c.dir))
	}
	return nil, err
}
