// Package h5hut writes and reads the files of H5hut: steps that hold particles (H5Part) and fields
// (H5Block), with attributes and attachments. It keeps H5hut's names; docs/h5hut.md maps each call.
//
// Triples are (x,y,z), which H5hut calls (i,j,k), with x fastest in memory. Ranges are inclusive.
//
// All ranks make the calls that open, close, change the file, set a view or move data, and a fault
// on one is an error on all. Calls that only list or describe, attribute reads and region queries
// are local. A File belongs to one goroutine.
package h5hut

import (
	"io/fs"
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
		return invalid("the name %q must have 1 to %d bytes, and no slash", name, maxName)
	}
	return nil
}

// checkStored refuses to convert, as H5hut does for fields and attributes. Byte order is free.
func checkStored[T Number](name string, stored dtype.Type) error {
	if want := dtype.Of[T](); dtype.GoType(stored) != dtype.GoType(want) {
		return invalid("%s is stored as %v, not %v", name, stored, want)
	}
	return nil
}

func invalid(format string, args ...any) error { return errs.New(fs.ErrInvalid, format, args...) }

func outOfRange(format string, args ...any) error { return errs.New(errs.ErrRange, format, args...) }
