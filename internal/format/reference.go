package format

import (
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

// RefHeaderSize is the size of the kind and flags that start a reference of HDF5 1.12. An element
// always holds them. The rest follows in place if RefInline; otherwise the element goes on with
// the rest's 4-byte length and its global heap ID.
const RefHeaderSize = 2

const (
	refObject = 2 + iota
	refRegion
	refAttribute

	refEncoding = 1 // the version that the datatype states
	refExternal = 1 // flag
)

// RefInline reports whether the reference that starts with header lies wholly in its element.
func RefInline(header []byte) bool {
	return len(header) >= RefHeaderSize && header[0] == refObject && header[1]&refExternal == 0
}

// DecodeRef reads a whole reference in the encoding of HDF5 1.12 (VIII.B), header included.
// It calls shape only for a region that grows with a dataset in this file. Such a region in another
// file, whose shape is not known here, reads as a reference to the dataset.
func DecodeRef(b []byte, shape func(addr int) ([]int, error)) (dtype.Ref, error) {
	c := NewCursor(b, Sizes{})
	kind, flags := c.within("kind", c.U8(), refObject, refAttribute), c.U8()
	ref := dtype.Ref{Addr: c.count(c.within("size of an address", c.U8(), 1, 16))}
	if flags&refExternal != 0 {
		ref.File = string(c.Bytes(c.U16()))
	}
	switch kind {
	case refAttribute:
		ref.Attr = string(c.Bytes(c.U16()))
	case refRegion:
		c.Skip(8) // the selection's length and rank
		stored := c.selection()
		open := stored.Kind == SelectAll || stored.UnlimitedAxis() >= 0
		if c.err != nil || open && ref.File != "" {
			break
		}
		var dims []int
		if open {
			var err error
			dims, err = shape(ref.Addr)
			c.Fail(err)
		}
		ref.Region = c.resolve(stored, dims)
	}
	return ref, c.errorIn("reference")
}

func (c *Cursor) resolve(stored Selection, shape []int) *space.Selection {
	sel := stored.Resolve(shape)
	if err := sel.Err(); err != nil {
		c.corrupt("%v", err)
	}
	return &sel
}

// AppendRef encodes a reference that is not null, header included. File and Attr must each fit in
// 65,535 bytes.
func AppendRef(b []byte, ref dtype.Ref) []byte {
	kind := refObject
	if ref.Region != nil {
		kind = refRegion
	} else if ref.Attr != "" {
		kind = refAttribute
	}
	b = AppendAddr(append(b, byte(kind), byte(flag(ref.File != "", refExternal)), 8), ref.Addr)
	if ref.File != "" {
		b = append(AppendUint(b, len(ref.File), 2), ref.File...)
	}
	switch kind {
	case refAttribute:
		b = append(AppendUint(b, len(ref.Attr), 2), ref.Attr...)
	case refRegion:
		at := len(b)
		b = AppendSelection(appendUints(b, []int{0, ref.Region.Rank()}, 4), SelectionOf(*ref.Region))
		AppendUint(b[:at], len(b)-at-8, 4)
	}
	return b
}

// RetargetRef appends a whole reference to b with the address that to gives for its own, and all
// else as it is. It appends nothing if that is 0. A reference into another file is not changed.
func RetargetRef(b, ref []byte, to func(addr int) (int, error)) ([]byte, error) {
	c := NewCursor(ref, Sizes{})
	kind, flags := c.within("kind", c.U8(), refObject, refAttribute), c.U8()
	addr := c.count(c.within("size of an address", c.U8(), 1, 16))
	if c.err != nil || flags&refExternal != 0 {
		return append(b, ref...), c.errorIn("reference")
	}
	addr, err := to(addr)
	if err != nil || addr == 0 {
		return b, err
	}
	if b = AppendAddr(append(b, byte(kind), byte(flags), 8), addr); kind != refObject {
		b = append(b, ref[c.pos:]...)
	}
	return b, nil
}
