package vfs

import (
	"io"
	"io/fs"
	"os"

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
// If r is an *os.File, writers see a reader until then, and so do not reuse the space that it reads.
func Reader(r io.ReaderAt, size int64) File {
	f := readerFile{section: io.NewSectionReader(r, 0, max(size, 0))}
	if file, ok := r.(*os.File); ok && file != nil {
		f.presence = announceReader(file)
	}
	return f
}

// announceReader takes a reader's lock through a handle of its own, which leaves the caller's locks
// as they are. It returns nil if the file cannot be opened by its name.
func announceReader(file *os.File) File {
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	own, err := OS().Open(file.Name(), ReadOnly)
	if err != nil {
		return nil
	}
	if same := own.(*osFile); os.SameFile(info, same.info) {
		_ = same.LockReader() // refused only by programs that would not heed it
	}
	return own
}

type readerFile struct {
	readOnlyFile
	section  *io.SectionReader
	presence File // may be nil
}

func (f readerFile) ReadAt(p []byte, offset int64) (int, error) { return f.section.ReadAt(p, offset) }
func (f readerFile) Size() (int64, error)                       { return f.section.Size(), nil }

func (f readerFile) Close() error {
	if f.presence == nil {
		return nil
	}
	return f.presence.Close()
}
