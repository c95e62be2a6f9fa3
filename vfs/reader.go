package vfs

import (
	"io"
	"io/fs"

	"github.com/h5/h5/internal/errs"
)

var errReadOnly = errs.New(fs.ErrPermission, "read-only storage")

// readOnlyFile is the half of File that a read-only one refuses.
type readOnlyFile struct{}

func (readOnlyFile) WriteAt([]byte, int64) (int, error) { return 0, errReadOnly }
func (readOnlyFile) Truncate(int64) error               { return errReadOnly }
func (readOnlyFile) Sync() error                        { return nil }

// readOnlyFS is the half of FS that a read-only one refuses.
type readOnlyFS struct{}

func (readOnlyFS) Rename(_, _ string) error { return errReadOnly }
func (readOnlyFS) Remove(string) error      { return errReadOnly }
func (readOnlyFS) SyncDir(string) error     { return nil }

// Reader returns the first size bytes of r as a read-only File. Closing it leaves r open.
func Reader(r io.ReaderAt, size int64) File {
	return readerFile{section: io.NewSectionReader(r, 0, max(size, 0))}
}

type readerFile struct {
	readOnlyFile
	section *io.SectionReader
}

func (f readerFile) ReadAt(p []byte, offset int64) (int, error) { return f.section.ReadAt(p, offset) }
func (f readerFile) Size() (int64, error)                       { return f.section.Size(), nil }
func (readerFile) Close() error                                 { return nil }
