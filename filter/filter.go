// Package filter compresses, rearranges and checksums the chunks of a dataset.
//
// Give the result of a constructor such as [Gzip] or [Shuffle] to h5.Filters when creating a
// dataset. Reading needs no set-up, unless a file uses a filter that is not built in: see
// [Register]. [Bind] and [Pipeline] apply filters to raw chunks, without a file.
package filter

import (
	"fmt"

	"github.com/h5/h5/dtype"
)

// The numbers that identify the built-in filters in a file.
const (
	IDGzip        = 1
	IDShuffle     = 2
	IDFletcher32  = 3
	IDSzip        = 4
	IDNBit        = 5
	IDScaleOffset = 6
	IDBzip2       = 307
	IDLZF         = 32000
	IDBlosc       = 32001
	IDLZ4         = 32004
	IDBitshuffle  = 32008
	IDZstd        = 32015
)

// Filter is one step of a pipeline, as the filter pipeline message stores it (specification IV.A.2.l).
type Filter struct {
	ID       int
	Name     string   // for people; may be empty
	Optional bool     // a chunk that the filter cannot handle or shrink may skip it
	Params   []uint32 // the filter's "client data"
}

// Chunk describes the chunks that a pipeline works on.
type Chunk struct {
	Type  dtype.Type
	Shape []int
	Fill  []byte // one element as stored; nil if the dataset defines no fill value
}

// elementSize is 1 for a chunk of plain bytes, which has no type.
func (c Chunk) elementSize() int {
	if c.Type == nil {
		return 1
	}
	return max(c.Type.Size(), 1)
}

func (c Chunk) elements() int {
	n := 1
	for _, d := range c.Shape {
		n *= d
	}
	return n
}

// param returns parameter i, or fallback if the filter has too few.
func (f Filter) param(i, fallback int) int {
	if i < len(f.Params) {
		return int(f.Params[i])
	}
	return fallback
}

// label names the filter in errors.
func (f Filter) label() string {
	if name := f.knownName(); name != "" {
		return fmt.Sprintf("filter %q (%d)", name, f.ID)
	}
	return fmt.Sprintf("filter %d", f.ID)
}

// optional builds a filter that a chunk may skip. Bind checks the parameters.
func optional(id int, name string, params ...int) Filter {
	f := Filter{ID: id, Name: name, Optional: true}
	for _, p := range params {
		// Saturate, so that a value too wide to store cannot wrap into the valid range.
		f.Params = append(f.Params, uint32(min(max(p, -1<<31), 1<<31-1)))
	}
	return f
}

// bytes is the size of a chunk, as far as a parameter can hold it.
func (c Chunk) bytes() uint32 { return uint32(min(c.elements()*c.elementSize(), 1<<32-1)) }
