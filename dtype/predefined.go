package dtype

import (
	"cmp"
	"encoding/binary"
	"slices"
)

// heapIDSize is the size of a length, an 8-byte address and an index.
const heapIDSize = 16

// Little-endian integers and IEEE 754 floats.
var (
	Int8   Type = integer(1, true)
	Int16  Type = integer(2, true)
	Int32  Type = integer(4, true)
	Int64  Type = integer(8, true)
	Uint8  Type = integer(1, false)
	Uint16 Type = integer(2, false)
	Uint32 Type = integer(4, false)
	Uint64 Type = integer(8, false)

	Float16  Type = ieee(2, 5)
	BFloat16 Type = ieee(2, 8)
	Float32  Type = ieee(4, 8)
	Float64  Type = ieee(8, 11)
)

// String is UTF-8 text of any length.
var String Type = Text{Bytes: heapIDSize, Variable: true, Charset: UTF8}

// Booleans and complex numbers as h5py stores them: an enum of FALSE and TRUE,
// and compounds of r and i.
var (
	Bool       = EnumOf(Int8, map[string]int{"FALSE": 0, "TRUE": 1})
	Complex64  = CompoundOf(Member{Name: "r", Type: Float32}, Member{Name: "i", Type: Float32})
	Complex128 = CompoundOf(Member{Name: "r", Type: Float64}, Member{Name: "i", Type: Float64})
)

// References. Every version of libhdf5, and h5py, reads the first two.
var (
	ObjectReference Type = Reference{Bytes: 8, Kind: ObjectRef}
	RegionReference Type = Reference{Bytes: 12, Kind: RegionRef}
	AnyReference    Type = Reference{Bytes: 2 + heapIDSize, Kind: AnyRef}
)

func integer(size int, signed bool) Integer {
	return Integer{Bytes: size, Signed: signed, Precision: 8 * size}
}

func ieee(size, expBits int) Float {
	bits := 8 * size
	mantBits := bits - 1 - expBits
	return Float{
		Bytes: size, Precision: bits, SignBit: bits - 1,
		ExpOffset: mantBits, ExpBits: expBits, MantBits: mantBits,
		Bias: 1<<(expBits-1) - 1, Norm: NormImplied,
	}
}

// FixedString holds up to size bytes of text, padded with NULs, like NumPy's
// "S" types.
func FixedString(size int) Type {
	return Text{Bytes: size, Pad: NullPadded}
}

// ArrayOf is an array of elem with the given dimensions.
func ArrayOf(elem Type, dims ...int) Type {
	if elem == nil {
		return invalidf("array has no element type")
	}
	return &Array{Dims: slices.Clone(dims), Elem: elem}
}

// SequenceOf is a list of elem of any length.
func SequenceOf(elem Type) Type {
	return &Sequence{Bytes: heapIDSize, Elem: elem}
}

// CompoundOf packs the members one after another, ignoring their offsets.
func CompoundOf(members ...Member) Type {
	t := &Compound{Members: slices.Clone(members)}
	for i, m := range members {
		if m.Type == nil {
			return invalidf("member %q has no type", m.Name)
		}
		t.Members[i].Offset = t.Bytes
		t.Bytes += m.Type.Size()
	}
	return t
}

// EnumOf names values of base, an integer type of at most 8 bytes with no
// unused bits. The members are in order of value.
func EnumOf(base Type, values map[string]int) Type {
	b, ok := base.(Integer)
	if !ok || b.Bytes < 1 || b.Bytes > 8 || b.Precision != 8*b.Bytes {
		return invalidf("the base of an enum must be a plain integer, not %v", base)
	}
	names := make([]string, 0, len(values))
	for name := range values {
		names = append(names, name)
	}
	slices.Sort(names)
	slices.SortStableFunc(names, func(x, y string) int { return cmp.Compare(values[x], values[y]) })
	t := &Enum{Base: b}
	for _, name := range names {
		v, unused := values[name], 64-b.Precision
		if b.Signed && v<<unused>>unused != v || !b.Signed && (v < 0 || v>>b.Precision != 0) {
			return invalidf("enum value %s = %d does not fit %v", name, v, base)
		}
		stored := binary.LittleEndian.AppendUint64(nil, uint64(v))[:b.Bytes]
		if b.Order == BigEndian {
			slices.Reverse(stored)
		}
		t.Members = append(t.Members, EnumMember{Name: name, Value: stored})
	}
	return t
}

// WithOrder returns t with every number in it stored in the given byte order,
// as in WithOrder(Int16, BigEndian).
func WithOrder(t Type, order ByteOrder) Type {
	switch t := t.(type) {
	case Integer:
		t.Order = order
		return t
	case Float:
		t.Order = order
		return t
	case Bitfield:
		t.Order = order
		return t
	case Time:
		t.Order = order
		return t
	case Complex:
		t.Part.Order = order
		return t
	case *Enum:
		e := &Enum{Base: t.Base}
		e.Base.Order = order
		for _, m := range t.Members {
			m.Value = slices.Clone(m.Value)
			if order != t.Base.Order {
				slices.Reverse(m.Value)
			}
			e.Members = append(e.Members, m)
		}
		return e
	case *Compound:
		c := &Compound{Bytes: t.Bytes, Members: slices.Clone(t.Members)}
		for i, m := range c.Members {
			c.Members[i].Type = WithOrder(m.Type, order)
		}
		return c
	case *Array:
		return &Array{Dims: t.Dims, Elem: WithOrder(t.Elem, order)}
	case *Sequence:
		return &Sequence{Bytes: t.Bytes, Elem: WithOrder(t.Elem, order)}
	}
	return t
}
