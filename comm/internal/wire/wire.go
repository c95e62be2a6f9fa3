// Package wire carries errors between ranks so that errors.Is still recognises them.
package wire

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync"
	"syscall"

	"github.com/h5/h5/internal/errs"
)

var (
	mu    sync.RWMutex
	kinds = []error{
		errs.ErrCorrupt, errs.ErrMismatch, errs.ErrRange, errs.ErrLimit,
		fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrClosed, fs.ErrInvalid,
		errors.ErrUnsupported, context.Canceled, context.DeadlineExceeded,
		io.EOF, io.ErrUnexpectedEOF, io.ErrShortWrite,
	}
)

// Register adds an error that survives the trip. Its text identifies it.
func Register(kind error) {
	mu.Lock()
	defer mu.Unlock()
	if kind != nil && !slices.ContainsFunc(kinds, func(known error) bool { return errors.Is(kind, known) && errors.Is(known, kind) }) {
		kinds = append(kinds, kind)
	}
}

// Error is an error as another rank sees it.
type Error struct {
	Text  string
	Kinds []string
	Errno syscall.Errno
}

// Pack describes err, which must not be nil.
func Pack(err error) *Error {
	e := &Error{Text: err.Error()}
	errors.As(err, &e.Errno)
	mu.RLock()
	defer mu.RUnlock()
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			e.Kinds = append(e.Kinds, kind.Error())
		}
	}
	return e
}

func (e *Error) Error() string { return e.Text }

// Unwrap returns the registered errors, and the system error, that the original matched.
func (e *Error) Unwrap() []error {
	var matched []error
	if e.Errno != 0 {
		matched = append(matched, e.Errno)
	}
	mu.RLock()
	defer mu.RUnlock()
	for _, kind := range kinds {
		if slices.Contains(e.Kinds, kind.Error()) {
			matched = append(matched, kind)
		}
	}
	return matched
}

// Encode serialises a value made of strings, integers and Errors, which cannot fail.
func Encode(value any) []byte {
	b, _ := json.Marshal(value)
	return b
}

// Decode is the inverse of Encode.
func Decode(b []byte, value any) error { return json.Unmarshal(b, value) }
