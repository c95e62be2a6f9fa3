package transfer

import (
	"errors"
	"fmt"
	"sync"

	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// scratchFile takes what a rank's log has no room for in memory. It is made when first needed.
type scratchFile struct {
	mu   sync.Mutex
	file vfs.File
	end  int64
}

// add writes b after everything else, and returns where that is.
func (f *scratchFile) add(s *store.Store, b []byte) (at vfs.Extent, err error) {
	f.mu.Lock()
	if f.file == nil {
		f.file, err = s.Scratch()
	}
	at = vfs.Extent{Offset: f.end, Length: int64(len(b))}
	f.end += at.Length
	f.mu.Unlock()
	if err != nil {
		return at, fmt.Errorf("make a scratch file for the log of independent writes: %w", err)
	}
	return at, f.replace(at, b)
}

func (f *scratchFile) replace(at vfs.Extent, b []byte) error {
	_, err := f.file.WriteAt(b, at.Offset)
	return err
}

func (f *scratchFile) read(at vfs.Extent) ([]byte, error) {
	b := make([]byte, at.Length)
	if n, err := f.file.ReadAt(b, at.Offset); n < len(b) {
		return nil, errors.Join(errors.New("read back the log of independent writes"), err)
	}
	return b, nil
}

func (f *scratchFile) close() (err error) {
	if f.file != nil {
		err, f.file = f.file.Close(), nil
	}
	return err
}
