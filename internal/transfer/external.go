package transfer

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// Sources opens the other files that a file names. What it lends lasts until use returns.
type Sources interface {
	// Dataset lends the dataset at path in a file, which is the Engine's own if it is ".". The
	// dataset comes from OpenSource. If the file or the dataset does not exist, use is not called.
	Dataset(file, path string, use func(*Dataset) error) error
	// Bytes lends a file of external storage.
	Bytes(file string, use func(io.ReaderAt) error) error
}

// external is the bytes of a dataset with external storage: stretches of other files, end to end
// (specification IV.A.2.h).
type external struct{ d *Dataset }

func (x external) ReadAt(p []byte, addr int) error {
	for _, file := range x.d.desc.External {
		size := file.Size
		if size == format.Unlimited {
			size = math.MaxInt - file.Offset
		}
		if addr >= size {
			addr -= size
			continue
		}
		part := p[:min(len(p), size-addr)]
		if file.Offset > math.MaxInt-addr-len(part) {
			return errs.Corrupt("external storage %q: an offset of %d is too large", file.Name, file.Offset)
		}
		err := x.d.e.opts.Sources.Bytes(file.Name, func(r io.ReaderAt) error {
			n, err := r.ReadAt(part, int64(file.Offset+addr))
			if n == len(part) || errors.Is(err, io.EOF) { // libhdf5 writes only as far as it must
				clear(part[n:])
				return nil
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("external storage %q: %w", file.Name, err)
		}
		if p, addr = p[len(part):], 0; len(p) == 0 {
			return nil
		}
	}
	return errs.Corrupt("the external storage of the dataset at %#x is smaller than its shape", x.d.addr)
}
