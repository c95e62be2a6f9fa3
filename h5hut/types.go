package h5hut

import (
	"strings"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// Vec is a position or a size, in cells or in ranks.
type Vec = domain.Vec

// Box is Size cells from Offset on.
type Box = domain.Box

// Number is an element type. H5hut itself knows only float64, float32, int64 and int32.
type Number = comm.Number

// Info describes a particle dataset, an attribute or an attachment.
type Info struct {
	Name string
	Type dtype.Type
	Len  int // in elements; of a fixed-length string, its bytes with the terminator
}

// maxName is the longest name that H5hut's buffers hold.
const maxName = 63

func checkName(name string) error {
	if name == "" || name == "." || len(name) > maxName || strings.ContainsAny(name, "/\x00") {
		return errs.Invalid("the name %q must have 1 to %d bytes, and no slash", name, maxName)
	}
	return nil
}

// checkStored refuses to convert, as H5hut does for fields and attributes. Byte order is free.
func checkStored[T Number](name string, stored dtype.Type) error {
	if want := dtype.Of[T](); dtype.GoType(stored) != dtype.GoType(want) {
		return errs.Invalid("%s is stored as %v, not %v", name, stored, want)
	}
	return nil
}

func outOfRange(format string, args ...any) error { return errs.New(errs.ErrRange, format, args...) }
