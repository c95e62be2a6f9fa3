package transfer

import "github.com/h5/h5/internal/errs"

type virtualState struct{}

// Sources opens the other files that a file names.
type Sources interface{}

func (d *Dataset) loadVirtual() {}

func (j *job) readVirtual() error { return errs.Unsupported("virtual datasets cannot be read") }

type external struct{ d *Dataset }

func (x external) ReadAt([]byte, int) error {
	return errs.Unsupported("external storage cannot be read")
}
