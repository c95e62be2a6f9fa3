package crashtest

import (
	"github.com/h5/h5"
	"github.com/h5/h5/internal/verdict"
)

var (
	try    = verdict.Try
	assert = verdict.Assert
	caught = verdict.Caught
)

func must[T any](v T, err error) T { return verdict.Must(v, err) }

// release lets go of a file whose outcome is of no interest, or that is closed already.
func release(f *h5.File) { _ = f.Abort() }
