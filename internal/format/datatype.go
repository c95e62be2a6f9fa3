package format

import (
	"cmp"
	"math"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// MaxNesting is how deep datatypes may lie within one another.
const MaxNesting = 64

// widestNumber is, in bytes, all that a 16-bit offset and precision can reach.
const widestNumber = 16 << 10

// Versions of the datatype message, by what each introduces.
const (
	typeOriginal = 1 + iota
	typeArrays
	typePacked // unpadded names, short member offsets, VAX order
	typeAnyRef
	typeComplex
)

const (
	vlenString         = 1 // in the low four class bits
	complexHomogeneous = 1
	typeHeaderSize     = 8
)

// typeHeader is the start of every datatype message (IV.A.2.d).
type typeHeader struct {
	version, bits, size int
}

func (h typeHeader) has(bit int) bool { return h.bits&bit != 0 }

// DecodeDatatype reads a datatype message (IV.A.2.d) of version 1 to 5 from the start of b, and
// returns how many bytes it took. Common scalar types are returned without allocating.
func DecodeDatatype(b []byte, s Sizes) (t dtype.Type, n int, err error) {
	c := NewCursor(b, s)
	t, _ = c.datatype(0)
	if c.err != nil {
		return nil, 0, c.errorIn("datatype message")
	}
	return t, c.pos, nil
}

// datatype returns a type, which means nothing if c has failed, and the size its message states.
func (c *Cursor) datatype(depth int) (t dtype.Type, statedSize int) {
	if depth > MaxNesting {
		c.Fail(errs.Limit("types are nested more than %d deep, which is a fixed limit", MaxNesting))
	}
	word := c.U32()
	h := typeHeader{
		version: c.within("version", word>>4&0xf, typeOriginal, typeComplex),
		bits:    word >> 8,
		size:    c.within("size", c.U32(), 1, math.MaxUint32),
	}
	if c.err != nil {
		return nil, 0
	}
	class := dtype.Class(word & 0xf)
	if h.size > widestNumber && (class <= dtype.ClassTime || class == dtype.ClassBitfield) {
		c.Fail(errs.Limit("a number of %d bytes is past the fixed limit of %d", h.size, widestNumber))
		return nil, 0
	}
	switch class {
	case dtype.ClassInteger:
		t = boxInteger(c.integer(h))
	case dtype.ClassFloat:
		t = c.boxedFloat(h)
	case dtype.ClassTime:
		t = dtype.Time{Bytes: h.size, Order: h.order(), Precision: c.within("precision", c.U16(), 1, 8*h.size)}
	case dtype.ClassString:
		t = boxText(h.size, false, h.bits)
	case dtype.ClassBitfield:
		i := c.integer(h)
		t = dtype.Bitfield{
			Bytes: i.Bytes, Order: i.Order, Offset: i.Offset, Precision: i.Precision, LowPad: i.LowPad, HighPad: i.HighPad,
		}
	case dtype.ClassOpaque:
		const longestTag = 248 // its room is a multiple of 8 that fits in a byte
		t = dtype.Opaque{Bytes: h.size, Tag: string(untilNUL(c.Bytes(c.within("tag length", h.bits&0xff, 0, longestTag))))}
	case dtype.ClassCompound:
		t = c.compound(h, depth)
	case dtype.ClassReference:
		t = c.reference(h)
	case dtype.ClassEnum:
		t = c.enum(h, depth)
	case dtype.ClassSequence:
		t = c.variable(h, depth)
	case dtype.ClassArray:
		t = c.array(h, depth)
	case dtype.ClassComplex:
		t = c.complex(h, depth)
	default:
		c.corrupt("unknown class %d", int(class))
	}
	return t, h.size
}

// AppendDatatype encodes t, which must pass dtype.Validate.
func AppendDatatype(b []byte, t dtype.Type) []byte {
	b, _ = appendDatatype(b, t)
	return b
}

// appendDatatype also returns the version that it wrote, since no type is older than its parts.
func appendDatatype(b []byte, t dtype.Type) ([]byte, int) {
	from := len(b)
	b = AppendUint(append(b, 0, 0, 0, 0), t.Size(), 4)
	class, version, bits := t.Class(), typeOriginal, 0
	switch t := t.(type) {
	case dtype.Integer:
		b = appendUints(b, []int{t.Offset, t.Precision}, 2)
		bits = numberBits(t.Order, t.LowPad, t.HighPad) | flag(t.Signed, integerSigned)
	case dtype.Float:
		b, version, bits = appendFloat(b, t)
	case dtype.Time:
		b, bits = AppendUint(b, t.Precision, 2), numberBits(t.Order, false, false)
	case dtype.Text:
		bits = int(t.Pad) | int(t.Charset)<<4
		if t.Variable {
			b, class, bits = AppendDatatype(b, dtype.Uint8), dtype.ClassSequence, bits<<4|vlenString
		}
	case dtype.Bitfield:
		b, bits = appendUints(b, []int{t.Offset, t.Precision}, 2), numberBits(t.Order, t.LowPad, t.HighPad)
	case dtype.Opaque:
		b, bits = appendZeros(append(b, t.Tag...), pad8(len(t.Tag))), len(t.Tag)+pad8(len(t.Tag))
	case *dtype.Compound:
		b, version = appendCompound(b, t)
		bits = len(t.Members)
	case dtype.Reference:
		if bits = int(t.Kind); t.Kind == dtype.AnyRef {
			version, bits = typeAnyRef, refObject|refEncoding<<4
		}
	case *dtype.Enum:
		b, version, bits = appendEnum(b, t), typePacked, len(t.Members)
	case *dtype.Sequence:
		b, version = appendDatatype(b, t.Elem)
	case *dtype.Array:
		b, version = appendDatatype(appendUints(append(b, byte(len(t.Dims))), t.Dims, 4), t.Elem)
		version = max(version, typePacked)
	case dtype.Complex:
		b, version, bits = AppendDatatype(b, t.Part), typeComplex, complexHomogeneous
	}
	AppendUint(b[:from], int(class)|version<<4|bits<<8, 4)
	return b, version
}

// memberName reads the name of a compound's or enum's member.
func (c *Cursor) memberName(version int) string {
	name := c.CString()
	if version < typePacked {
		c.Skip(pad8(len(name) + 1))
	}
	return name
}

func (c *Cursor) compound(h typeHeader, depth int) dtype.Type {
	n := h.bits & 0xffff
	if !c.fits(n, typeHeaderSize) {
		return nil
	}
	t := &dtype.Compound{Bytes: h.size, Members: make([]dtype.Member, n)}
	var growth []int // by member; nil unless some member's size differs from the stated one
	for i := range t.Members {
		var stated int
		if t.Members[i], stated = c.member(h, depth); c.err != nil {
			return nil
		}
		if m := t.Members[i]; m.Type.Size() != stated && dtype.HasHeap(m.Type) {
			if growth == nil {
				growth = make([]int, n)
			}
			growth[i] = m.Type.Size() - stated
		}
	}
	if growth != nil {
		shiftMembers(t, growth)
	}
	c.within("size", t.Bytes, 1, math.MaxUint32)
	for _, m := range t.Members {
		if m.Offset < 0 || m.Offset+m.Type.Size() > t.Bytes {
			c.corrupt("member %q lies outside its compound", m.Name)
		}
	}
	return t
}

func (c *Cursor) member(h typeHeader, depth int) (m dtype.Member, statedSize int) {
	m.Name = c.memberName(h.version)
	if h.version >= typePacked {
		m.Offset = c.Uint(Width(h.size))
	} else {
		m.Offset = c.U32()
	}
	var dims []int // before the array class, a member could have dimensions of its own
	if h.version == typeOriginal {
		rank := c.within("rank of a member", c.U8(), 0, 4)
		c.Skip(11)
		dims = c.counts(rank, 4)
		c.Skip(4 * (4 - rank))
	}
	m.Type, statedSize = c.datatype(depth + 1 + min(1, len(dims)))
	if len(dims) > 0 {
		m.Type = c.arrayOf(m.Type, dims)
		statedSize *= Dataspace{Dims: dims}.Len()
	}
	return m, statedSize
}

// shiftMembers makes room for members whose size in the file is not the one stated, as libhdf5
// does for variable-length types that were described as they are in memory.
func shiftMembers(t *dtype.Compound, growth []int) {
	order := make([]int, len(t.Members))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(t.Members[i].Offset, t.Members[j].Offset) })
	shift := 0
	for _, i := range order {
		t.Members[i].Offset += shift
		shift += growth[i]
	}
	t.Bytes += shift
}

func appendCompound(b []byte, t *dtype.Compound) ([]byte, int) {
	version := typePacked
	for _, m := range t.Members {
		var v int
		b, v = appendDatatype(AppendUint(appendCString(b, m.Name), m.Offset, Width(t.Bytes)), m.Type)
		version = max(version, v)
	}
	return b, version
}

func (c *Cursor) enum(h typeHeader, depth int) dtype.Type {
	parent, _ := c.datatype(depth + 1)
	base, ok := parent.(dtype.Integer)
	if !ok || base.Bytes != h.size {
		c.corrupt("the base of an enum is not an integer of its size")
	}
	n := h.bits & 0xffff
	if !c.fits(n, 1+h.size) {
		return nil
	}
	t := &dtype.Enum{Base: base, Members: make([]dtype.EnumMember, n)}
	for i := range t.Members {
		t.Members[i].Name = c.memberName(h.version)
	}
	// Types outlive the headers they come from and reach users, so they own their bytes.
	values := NewCursor(slices.Clone(c.Bytes(n*h.size)), c.sizes)
	for i := range t.Members {
		t.Members[i].Value = values.Bytes(h.size)
	}
	return t
}

func appendEnum(b []byte, t *dtype.Enum) []byte {
	b = AppendDatatype(b, t.Base)
	for _, m := range t.Members {
		b = appendCString(b, m.Name)
	}
	for _, m := range t.Members {
		b = append(b, m.Value...)
	}
	return b
}

// variable reads a variable-length type. Its size is that of a length and a heap ID, whatever the
// message states.
func (c *Cursor) variable(h typeHeader, depth int) dtype.Type {
	size := 8 + c.sizes.Offset
	if c.within("kind of variable-length type", h.bits&0xf, 0, vlenString) == vlenString {
		// The character does not count as a level, unless it can hold further types.
		nests := c.Remaining() > 0 && dtype.Class(c.b[c.pos]&0xf) != dtype.ClassInteger
		c.datatype(depth + flag(nests, 1))
		return boxText(size, true, h.bits>>4)
	}
	elem, _ := c.datatype(depth + 1)
	return &dtype.Sequence{Bytes: size, Elem: elem}
}

func (c *Cursor) array(h typeHeader, depth int) dtype.Type {
	rank := c.within("rank of an array", c.U8(), 1, MaxRank)
	padded := h.version < typePacked
	c.Skip(flag(padded, 3))
	dims := c.counts(rank, 4)
	c.Skip(flag(padded, 4*rank)) // a permutation that was never used
	elem, _ := c.datatype(depth + 1)
	return c.arrayOf(elem, dims)
}

func (c *Cursor) arrayOf(elem dtype.Type, dims []int) dtype.Type {
	if c.err != nil {
		return nil
	}
	c.within("size of an array", Product(Dataspace{Dims: dims}.Len(), elem.Size()), 1, math.MaxUint32)
	return &dtype.Array{Dims: dims, Elem: elem}
}

func (c *Cursor) complex(h typeHeader, depth int) dtype.Type {
	if h.bits&7 != complexHomogeneous {
		c.Fail(errs.Unsupported("complex numbers that are polar or have parts of two types"))
	}
	parent, _ := c.datatype(depth + 1)
	part, ok := parent.(dtype.Float)
	if !ok || 2*part.Bytes != h.size {
		c.corrupt("the parts of a complex number are not floats of half its size")
	}
	return dtype.Complex{Part: part}
}
