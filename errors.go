package h5

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/vfs"
)

// Kinds of failure, for errors.Is. Errors also match fs.ErrNotExist, fs.ErrExist, fs.ErrClosed,
// fs.ErrPermission, fs.ErrInvalid and errors.ErrUnsupported where those apply.
var (
	ErrCorrupt  = errs.ErrCorrupt  // the file is damaged, or is not HDF5
	ErrMismatch = errs.ErrMismatch // ranks made different calls
	ErrRange    = errs.ErrRange    // a value does not fit its type, or a selection its shape
	ErrLimit    = errs.ErrLimit    // see Limits
)

// Error is the type of the errors that this package returns.
type Error struct {
	Op   string // what was being done
	File string
	Path string // of the object in the file, if any
	Err  error  // the cause
}

// Error names the operation, the object and the cause.
func (e *Error) Error() string {
	object := e.File
	if e.Path != "" {
		object += ":" + e.Path
	}
	return "h5: " + e.Op + " " + object + ": " + e.Err.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

var (
	errReadOnly = errs.New(fs.ErrPermission, "the file is read-only; open it with h5.ReadWrite")
	errNoHandle = &Error{Op: "use", File: "an object", Err: errs.Invalid("it is nil, or was not opened from a file")}
)

func (f *file) wrap(op, path string, err error) error {
	if err == nil {
		return nil
	}
	// The storage's own mention of the operation and the file would only repeat ours, if it is all that err says.
	if direct, ok := errors.AsType[*fs.PathError](err); ok && (direct.Path == f.name || direct.Path == f.opts.Path) && direct.Error() == err.Error() {
		err = direct.Err
	}
	if op == "create" && errors.Is(err, vfs.ErrLocked) && f.comm.Size() == 1 {
		err = fmt.Errorf("%w; ranks that share a file pass h5.Parallel", err)
	}
	return &Error{Op: op, File: f.name, Path: path, Err: err}
}

func errorAbout(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", what, err)
}
