package heap

import (
	"fmt"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// expect consumes a signature and the version byte after it.
func expect(c *format.Cursor, start string) {
	if got := c.Bytes(len(start)); string(got) != start {
		c.Fail(errs.Corrupt("signature and version are %q, not %q", got, start))
	}
}

// located names the structure in which err, unless it is nil, arose.
func located(what string, addr int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s at %#x: %w", what, addr, err)
}
