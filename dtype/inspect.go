package dtype

import (
	"bytes"
	"math/big"
	"slices"
)

// Equal reports whether a and b are stored identically, with their members in
// the same order.
func Equal(a, b Type) bool {
	if a == b {
		return true
	}
	switch a := a.(type) {
	case *Compound:
		b, ok := b.(*Compound)
		return ok && a != nil && b != nil && a.Bytes == b.Bytes && slices.EqualFunc(a.Members, b.Members, func(x, y Member) bool {
			return x.Name == y.Name && x.Offset == y.Offset && Equal(x.Type, y.Type)
		})
	case *Enum:
		b, ok := b.(*Enum)
		return ok && a != nil && b != nil && a.Base == b.Base && slices.EqualFunc(a.Members, b.Members, func(x, y EnumMember) bool {
			return x.Name == y.Name && bytes.Equal(x.Value, y.Value)
		})
	case *Array:
		b, ok := b.(*Array)
		return ok && a != nil && b != nil && slices.Equal(a.Dims, b.Dims) && Equal(a.Elem, b.Elem)
	case *Sequence:
		b, ok := b.(*Sequence)
		return ok && a != nil && b != nil && a.Bytes == b.Bytes && Equal(a.Elem, b.Elem)
	}
	return false
}

// HasHeap reports whether any part of an element lives in the file's global
// heap: a variable-length string, a sequence, or a reference other than an
// [ObjectRef].
func HasHeap(t Type) bool {
	return contains(t, func(t Type) bool {
		switch t := t.(type) {
		case Text:
			return t.Variable
		case Reference:
			return t.Kind != ObjectRef
		case *Sequence:
			return true
		}
		return false
	})
}

// HasRefs reports whether any part of an element is a reference.
func HasRefs(t Type) bool {
	return contains(t, func(t Type) bool {
		_, ok := t.(Reference)
		return ok
	})
}

func contains(t Type, match func(Type) bool) bool {
	if match(t) {
		return true
	}
	switch t := t.(type) {
	case *Compound:
		return slices.ContainsFunc(t.Members, func(m Member) bool { return contains(m.Type, match) })
	case *Array:
		return contains(t.Elem, match)
	case *Sequence:
		return contains(t.Elem, match)
	}
	return false
}

// IsBool reports whether t is a boolean as h5py stores it: a one-byte enum of
// FALSE = 0 and TRUE = 1.
func IsBool(t Type) bool {
	e, ok := t.(*Enum)
	if !ok || len(e.Members) != 2 {
		return false
	}
	has := func(name, value string) bool {
		return slices.ContainsFunc(e.Members, func(m EnumMember) bool { return m.Name == name && string(m.Value) == value })
	}
	return has("FALSE", "\x00") && has("TRUE", "\x01")
}

// ComplexParts returns the real and imaginary parts of a [Complex], or of a
// compound of two equal floats named r and i, as h5py stores complex numbers.
func ComplexParts(t Type) (re, im Member, ok bool) {
	switch t := t.(type) {
	case Complex:
		return Member{"r", 0, t.Part}, Member{"i", t.Part.Bytes, t.Part}, true
	case *Compound:
		if len(t.Members) != 2 {
			break
		}
		re, im = t.Members[0], t.Members[1]
		if re.Name == "i" {
			re, im = im, re
		}
		if _, isFloat := re.Type.(Float); isFloat && re.Type == im.Type && re.Name == "r" && im.Name == "i" {
			return re, im, true
		}
	}
	return Member{}, Member{}, false
}

// Value returns the number that one stored element holds, such as the Value of
// an [EnumMember].
func (t Integer) Value(stored []byte) *big.Int {
	if t.Order == LittleEndian {
		stored = slices.Clone(stored)
		slices.Reverse(stored)
	}
	v := new(big.Int).SetBytes(stored)
	if t.check() != nil {
		return v
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(t.Precision))
	v.Rsh(v, uint(t.Offset)).Mod(v, modulus)
	if t.Signed && v.Bit(t.Precision-1) == 1 {
		v.Sub(v, modulus)
	}
	return v
}
