package cli

import (
	"context"
	"errors"
	"io"

	"github.com/h5/h5"
)

// dumpJSON writes the whole of f as JSON lines. A limit below zero is none.
func dumpJSON(_ context.Context, _ io.Writer, _ *h5.File, _ int) error {
	return errors.ErrUnsupported
}
