package format

import (
	"fmt"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// Attribute is a small named array in an object's header or dense storage (IV.A.2.m).
type Attribute struct {
	Name  string
	UTF8  bool
	Type  dtype.Type
	Space Dataspace
	Data  []byte

	// TypeRef and SpaceRef are set if that part is kept elsewhere. After decoding such an
	// attribute, fill in Type and Space and call Trim.
	TypeRef, SpaceRef *Shared
}

const (
	attrSharedType = 1 << iota
	attrSharedSpace
)

// attributeHead is an attribute message (IV.A.2.m) as far as its name.
type attributeHead struct {
	flags, typeSize, spaceSize int
	padded, utf8               bool
	name                       []byte
}

func (h *attributeHead) decode(c *Cursor) {
	version := c.version(1, 3)
	if h.padded = version == 1; h.padded {
		c.Skip(1)
	} else {
		h.flags = c.flags(attrSharedType | attrSharedSpace)
	}
	nameSize := c.U16()
	h.typeSize, h.spaceSize = c.U16(), c.U16()
	h.utf8 = version == 3 && c.U8() == 1
	// The stored size counts a terminator.
	h.name = untilNUL(h.field(c, nameSize)[:max(0, flag(c.err == nil, nameSize-1))])
}

// field reads the name, type or dataspace, each of which version 1 pads.
func (h *attributeHead) field(c *Cursor, size int) []byte {
	b := c.Bytes(size)
	c.Skip(flag(h.padded, pad8(size)))
	return b
}

// AttributeName returns only the name in an attribute message, without allocating.
func AttributeName(b []byte) ([]byte, error) {
	c := NewCursor(b, Sizes{})
	var h attributeHead
	h.decode(&c)
	return h.name, c.errorIn("attribute message")
}

// DecodeAttribute reads an attribute message of version 1 to 3. If only the type, dataspace or
// data is at fault, the result still has its Name.
func DecodeAttribute(b []byte, s Sizes) (Attribute, error) {
	c := NewCursor(b, s)
	var h attributeHead
	h.decode(&c)
	a := Attribute{Name: string(h.name), UTF8: h.utf8}
	typ, space := h.field(&c, h.typeSize), h.field(&c, h.spaceSize)
	a.Data = c.Bytes(c.Remaining())
	var err error
	if h.flags&attrSharedType != 0 {
		a.TypeRef = c.shared(typ)
	} else {
		a.Type, _, err = DecodeDatatype(typ, s)
		c.Fail(err)
	}
	if h.flags&attrSharedSpace != 0 {
		a.SpaceRef = c.shared(space)
	} else {
		a.Space, err = DecodeDataspace(space, s)
		c.Fail(err)
	}
	if c.err != nil {
		return a, fmt.Errorf("attribute %q: %w", a.Name, c.err)
	}
	if h.flags == 0 {
		err = a.Trim()
	}
	return a, err
}

func (c *Cursor) shared(b []byte) *Shared {
	m, err := DecodeShared(b, c.sizes)
	c.Fail(err)
	return &m
}

// Trim cuts Data to the size that Type and Space give it.
func (a *Attribute) Trim() error {
	size := Product(a.Space.Len(), a.Type.Size())
	if size > len(a.Data) {
		return errs.Corrupt("attribute %q: holds %d bytes, needs %d", a.Name, len(a.Data), size)
	}
	a.Data = a.Data[:size:size]
	return nil
}

// Append encodes the message in version 3, with TypeRef and SpaceRef in place of what they stand
// for. The name with a terminator, and the encoded type, must each fit in 65,535 bytes.
func (a Attribute) Append(b []byte) []byte {
	flags := flag(a.TypeRef != nil, attrSharedType) | flag(a.SpaceRef != nil, attrSharedSpace)
	b = AppendUint(append(b, 3, byte(flags)), len(a.Name)+1, 2)
	sizesAt := len(b)
	b = appendCString(append(b, 0, 0, 0, 0, byte(flag(a.UTF8, 1))), a.Name)
	typeAt := len(b)
	if a.TypeRef != nil {
		b = a.TypeRef.Append(b)
	} else {
		b = AppendDatatype(b, a.Type)
	}
	spaceAt := len(b)
	if a.SpaceRef != nil {
		b = a.SpaceRef.Append(b)
	} else {
		b = a.Space.Append(b)
	}
	appendUints(b[:sizesAt], []int{spaceAt - typeAt, len(b) - spaceAt}, 2)
	return append(b, a.Data...)
}
