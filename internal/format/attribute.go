package format

import (
	"encoding/binary"
	"fmt"
	"strings"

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

// AttributeParts is an attribute message (IV.A.2.m) cut into its fields.
type AttributeParts struct {
	Name, Type, Space []byte
	Data              []byte // to the end of the message
	UTF8              bool

	flags, typeSize, spaceSize int
	padded                     bool
}

// Shares reports whether the type or the dataspace is kept elsewhere.
func (p *AttributeParts) Shares() bool { return p.flags != 0 }

// splitHead reads as far as the name.
func (p *AttributeParts) splitHead(c *Cursor) {
	const known = attrSharedType | attrSharedSpace
	version, flags := c.U8(), c.U8()
	switch p.padded = version == 1; {
	case version < 1 || version > 3:
		c.within("version", version, 1, 3)
	case p.padded:
	case flags&^known != 0:
		c.corrupt("unknown flags %#x", flags&^known)
	default:
		p.flags = flags
	}
	nameSize := c.U16()
	p.typeSize, p.spaceSize = c.U16(), c.U16()
	p.UTF8 = version == 3 && c.U8() == 1
	// The stored size counts a terminator.
	p.Name = untilNUL(p.field(c, nameSize)[:max(0, flag(c.err == nil, nameSize-1))])
}

// field reads the name, type or dataspace, each of which version 1 pads.
func (p *AttributeParts) field(c *Cursor, size int) []byte {
	b := c.Bytes(size)
	if p.padded {
		c.Skip(pad8(size))
	}
	return b
}

// Split cuts up an attribute message of version 1 to 3.
func (p *AttributeParts) Split(b []byte) error {
	c := Cursor{b: b}
	p.splitHead(&c)
	p.Type, p.Space = p.field(&c, p.typeSize), p.field(&c, p.spaceSize)
	if p.Data = c.b[c.pos:]; c.err != nil {
		return fmt.Errorf("attribute %q: %w", string(p.Name), c.err)
	}
	return nil
}

// AttributeName returns only the name in an attribute message, without allocating.
func AttributeName(b []byte) ([]byte, error) {
	c := Cursor{b: b}
	var p AttributeParts
	p.splitHead(&c)
	return p.Name, c.errorIn("attribute message")
}

// IsPlainAttribute reports quickly whether an attribute message has a name, and shares nothing. It
// may say no of one that does.
func IsPlainAttribute(b []byte, name string) bool {
	const fixed = 8
	if len(b) <= fixed+len(name) || b[1] != 0 || int(binary.LittleEndian.Uint16(b[2:])) != len(name)+1 {
		return false
	}
	return string(b[fixed+flag(b[0] == 3, 1):][:len(name)]) == name && strings.IndexByte(name, 0) < 0
}

// DecodeAttribute reads an attribute message of version 1 to 3. If only the type, dataspace or
// data is at fault, the result still has its Name.
func DecodeAttribute(b []byte, s Sizes) (Attribute, error) {
	var p AttributeParts
	if err := p.Split(b); err != nil {
		return Attribute{Name: string(p.Name), UTF8: p.UTF8}, err
	}
	a, err := p.Decode(s)
	if err == nil && !p.Shares() {
		err = a.Trim()
	}
	return a, err
}

// Decode is DecodeAttribute without Trim.
func (p *AttributeParts) Decode(s Sizes) (Attribute, error) {
	a, c := Attribute{Name: string(p.Name), UTF8: p.UTF8, Data: p.Data}, NewCursor(nil, s)
	var err error
	if p.flags&attrSharedType != 0 {
		a.TypeRef = c.shared(p.Type)
	} else {
		a.Type, _, err = DecodeDatatype(p.Type, s)
		c.Fail(err)
	}
	if p.flags&attrSharedSpace != 0 {
		a.SpaceRef = c.shared(p.Space)
	} else {
		a.Space, err = DecodeDataspace(p.Space, s)
		c.Fail(err)
	}
	if c.err != nil {
		return a, fmt.Errorf("attribute %q: %w", a.Name, c.err)
	}
	return a, nil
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
	var typeRoom, spaceRoom [32]byte
	typ, space := typeRoom[:0], spaceRoom[:0]
	if a.TypeRef != nil {
		typ = a.TypeRef.Append(typ)
	} else {
		typ = AppendDatatype(typ, a.Type)
	}
	if a.SpaceRef != nil {
		space = a.SpaceRef.Append(space)
	} else {
		space = a.Space.Append(space)
	}
	flagsAt := len(b) + 1
	b = AppendAttributeHead(b, a.Name, a.UTF8, typ, space)
	b[flagsAt] = byte(flag(a.TypeRef != nil, attrSharedType) | flag(a.SpaceRef != nil, attrSharedSpace))
	return append(b, a.Data...)
}

// AppendAttributeHead encodes a message up to its data, from a type and a dataspace that are encoded already.
func AppendAttributeHead(b []byte, name string, utf8 bool, typ, space []byte) []byte {
	n, t, s := len(name)+1, len(typ), len(space)
	b = append(b, 3, 0, byte(n), byte(n>>8), byte(t), byte(t>>8), byte(s), byte(s>>8), byte(flag(utf8, 1)))
	return append(append(appendCString(b, name), typ...), space...)
}
