package format

import "github.com/h5/h5/filter"

const (
	maxFilters     = 32  // one for each bit of a chunk's mask
	firstNamedID   = 256 // version 2 stores no name for libhdf5's own filters
	filterOptional = 1
)

// DecodePipeline reads a filter pipeline message (IV.A.2.l) of version 1 or 2.
func DecodePipeline(b []byte, s Sizes) ([]filter.Filter, error) {
	c := NewCursor(b, s)
	padded := c.version(1, 2) == 1
	filters := make([]filter.Filter, c.within("number of filters", c.U8(), 0, maxFilters))
	c.Skip(flag(padded, 6))
	for i := range filters {
		f := &filters[i]
		f.ID = c.U16()
		nameSize := 0
		if padded || f.ID >= firstNamedID {
			nameSize = c.U16()
		}
		f.Optional = c.U16()&filterOptional != 0
		n := c.U16()
		f.Name = string(untilNUL(c.Bytes(nameSize)))
		if n > 0 && c.fits(n, 4) {
			f.Params = make([]uint32, n)
			for j := range f.Params {
				f.Params[j] = uint32(c.U32())
			}
		}
		c.Skip(min(flag(padded, n%2*4), c.Remaining()))
	}
	return filters, c.errorIn("filter pipeline message")
}

// AppendPipeline encodes the message in version 2.
func AppendPipeline(b []byte, filters []filter.Filter) []byte {
	b = append(b, 2, byte(len(filters)))
	for _, f := range filters {
		b = AppendUint(b, f.ID, 2)
		named := f.ID >= firstNamedID && f.Name != ""
		if f.ID >= firstNamedID {
			b = AppendUint(b, flag(named, len(f.Name)+1), 2)
		}
		b = appendUints(b, []int{flag(f.Optional, filterOptional), len(f.Params)}, 2)
		if named {
			b = appendCString(b, f.Name)
		}
		for _, p := range f.Params {
			b = AppendUint(b, int(p), 4)
		}
	}
	return b
}
