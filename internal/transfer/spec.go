package transfer

import (
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

const (
	maxCompact    = 1<<16 - 16 // a header message has a 16-bit size
	maxContiguous = 1 << 52
	maxChunkBytes = 1<<32 - 1 // as libhdf5 before 2.0 has it

	chosenChunk = 1 << 20
	// A chunk that rows are appended to is smaller, because each Flush stores it again.
	chosenGrowingChunk = 64 << 10
)

// Spec is what a caller asks of a new dataset. Type and Shape have been checked.
type Spec struct {
	Type     dtype.Type
	Shape    []int
	MaxShape []int
	Null     bool
	Compact  bool
	Chunked  bool
	Chunk    []int // chosen if empty
	Filters  []filter.Filter
	Fill     []byte
	Virtual  bool
	Mappings []format.Mapping
}

// Describe returns the description of a dataset that meets the spec.
func (s *Spec) Describe() (*object.Dataset, error) {
	d := &object.Dataset{
		Type:  s.Type,
		Space: format.Dataspace{Null: s.Null, Dims: slices.Clone(s.Shape)},
		Fill:  format.FillValue{AllocTime: format.AllocLate, WriteTime: format.FillIfSet, Defined: s.Fill != nil, Value: s.Fill},
	}
	bytes, _ := Volume(s.Shape, s.Type.Size())
	if s.Null {
		bytes = 0
	}
	grows := s.MaxShape != nil && !slices.Equal(s.MaxShape, s.Shape)
	switch chunked := s.Chunked || grows || len(s.Filters) > 0; {
	case s.Virtual:
		return d, s.describeVirtual(d)
	case s.Null && len(s.Shape) > 0:
		return nil, errs.Invalid("a null dataspace has no shape")
	case chunked && (s.Compact || len(s.Shape) == 0):
		return nil, errs.Invalid("a compact, scalar or null dataset cannot have chunks, filters or growth")
	case chunked:
		return d, s.describeChunks(d)
	case s.Compact && bytes > maxCompact:
		return nil, errs.Limit("%d bytes are too many for compact storage, which takes %d", bytes, maxCompact)
	case s.Compact:
		d.Layout = format.Layout{Class: format.Compact, Size: bytes, Data: make([]byte, bytes)}
		d.Fill.AllocTime = format.AllocEarly
		fillOf(d).spread(d.Layout.Data)
	case bytes > maxContiguous:
		return nil, errs.Limit("%d bytes are too many for one block of a file; use Chunks", bytes)
	default:
		d.Layout = format.Layout{Class: format.Contiguous, Addr: format.Undefined, Size: bytes}
	}
	return d, nil
}

func (s *Spec) maxShape() ([]int, error) {
	most := slices.Clone(s.MaxShape)
	if most == nil {
		most = slices.Clone(s.Shape)
	}
	if len(most) != len(s.Shape) {
		return nil, errs.Invalid("the maximum shape %v and the shape %v differ in rank", most, slices.Clone(s.Shape))
	}
	for i, n := range most {
		if n != format.Unlimited && n < s.Shape[i] {
			return nil, errs.Invalid("dimension %d has size %d but a maximum of %d", i, s.Shape[i], n)
		}
	}
	return most, nil
}

func (s *Spec) describeChunks(d *object.Dataset) error {
	most, err := s.maxShape()
	if err != nil {
		return err
	}
	chunk := slices.Clone(s.Chunk)
	if len(chunk) == 0 {
		chunk = chooseChunk(s.Shape, most, s.Type.Size())
	}
	if len(chunk) != len(most) {
		return errs.Invalid("the chunk shape %v and the shape %v differ in rank", chunk, d.Space.Dims)
	}
	for i, n := range chunk {
		if n < 1 {
			return errs.Invalid("dimension %d of the chunk shape has size %d", i, n)
		}
		if most[i] != format.Unlimited {
			chunk[i] = max(min(n, most[i]), 1)
		}
	}
	if bytes, ok := Volume(chunk, s.Type.Size()); !ok || bytes > maxChunkBytes {
		return errs.Limit("a chunk of %v is 4 GiB or more, which libhdf5 1.x cannot read", chunk)
	}
	d.Space.MaxDims, d.Layout = most, chunkindex.NewLayout(chunk, s.Type.Size())
	// Parallel libhdf5 loses what it appends to a dataset that is not marked so.
	d.Fill.AllocTime = format.AllocEarly
	if len(s.Filters) > 0 {
		d.Filters, err = filter.Bind(s.Filters, filter.Chunk{Type: s.Type, Shape: chunk, Fill: s.Fill})
	}
	return err
}

// chooseChunk picks a chunk shape that divides the dataset about evenly, and is longest along the
// last axis, where runs are.
func chooseChunk(shape, most []int, size int) []int {
	chunk, target := slices.Clone(shape), chosenChunk
	for i, n := range most {
		if n == format.Unlimited && i > 0 {
			chunk[i] = max(chunk[i], 64)
		} else if i > 0 {
			chunk[i] = max(n, 1)
		}
	}
	if chunk[0] = max(chunk[0], 1); most[0] != shape[0] {
		row, ok := Volume(chunk[1:], size)
		if ok && chunk[0] <= chosenGrowingChunk/row {
			chunk[0] = chosenGrowingChunk / row
		}
	}
	for {
		if bytes, ok := Volume(chunk, size); ok && bytes <= target {
			return chunk
		}
		longest, length := -1, 0
		for i, n := range chunk {
			if i == len(chunk)-1 && i > 0 {
				n = (n + 3) / 4
			}
			if chunk[i] > 1 && n > length {
				longest, length = i, n
			}
		}
		if longest < 0 {
			return chunk
		}
		chunk[longest] = (chunk[longest] + 1) / 2
	}
}
