package verify

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/internal/transfer"
)

// aboutContents are the kinds of error that the file causes, and not its storage.
var aboutContents = []error{errs.ErrCorrupt, errs.ErrLimit, errs.ErrRange, errors.ErrUnsupported, fs.ErrInvalid}

// Auditor returns a check of a file that reads only the elements which point at other things.
func Auditor(s *store.Store, e *transfer.Engine) store.Auditor {
	return func(shared func(addr, end int)) (bool, error) {
		faults := (&checker{store: s, shared: shared}).run(context.Background(), e)
		for _, fault := range faults {
			if !slices.ContainsFunc(aboutContents, func(kind error) bool { return errors.Is(fault.Err, kind) }) {
				return false, fault.Err
			}
		}
		return len(faults) == 0, nil
	}
}
