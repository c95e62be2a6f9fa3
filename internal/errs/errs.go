// Package errs holds the error values that every layer shares. The root package exports them.
package errs

import (
	"errors"
	"fmt"
	"io/fs"
)

// The kinds of failure that callers tell apart with errors.Is.
var (
	ErrCorrupt  = errors.New("file is damaged")
	ErrMismatch = errors.New("ranks disagree")
	ErrRange    = errors.New("value out of range")
	ErrLimit    = errors.New("limit exceeded")
)

// New returns an error that matches kind with errors.Is but prints only its own message.
func New(kind error, format string, args ...any) error {
	return &kindError{kind: kind, cause: fmt.Errorf(format, args...)}
}

// Corrupt reports a structure that breaks the format. Name the structure and its address.
func Corrupt(format string, args ...any) error { return New(ErrCorrupt, format, args...) }

// Limit reports valid input that is past a documented limit. Name the limit and how to raise it.
func Limit(format string, args ...any) error { return New(ErrLimit, format, args...) }

// Invalid reports an argument or a call that makes no sense, as fs.ErrInvalid.
func Invalid(format string, args ...any) error { return New(fs.ErrInvalid, format, args...) }

// Unsupported reports a valid request or structure that h5 does not handle.
func Unsupported(format string, args ...any) error {
	return New(errors.ErrUnsupported, format, args...)
}

type kindError struct{ kind, cause error }

func (e *kindError) Error() string   { return e.cause.Error() }
func (e *kindError) Unwrap() []error { return []error{e.kind, e.cause} }
