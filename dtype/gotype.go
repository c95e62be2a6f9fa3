package dtype

import (
	"math/big"
	"reflect"
	"strconv"
)

// GoType returns the type that an element of t has when it is read into an any.
//
//	integer, enum, bitfield, time   the narrowest of int8 to uint64 that is as wide, or *big.Int
//	float                           float32 if that holds every value, or float64
//	h5py's bool                     bool
//	complex, h5py's complex         complex64 or complex128
//	string                          string
//	opaque                          []byte
//	reference                       Ref
//	compound                        map[string]any
//	array, sequence                 a slice, flat for an array of any rank
//
// The result is nil if t could not be built.
func GoType(t Type) reflect.Type {
	if IsBool(t) {
		return reflect.TypeFor[bool]()
	}
	switch t := t.(type) {
	case *Compound:
		if re, _, ok := ComplexParts(t); ok {
			return LiteralType(Complex{Part: re.Type.(Float)})
		}
		return reflect.TypeFor[map[string]any]()
	case *Array:
		return sliceOf(GoType(t.Elem))
	case *Sequence:
		return sliceOf(GoType(t.Elem))
	}
	return LiteralType(t)
}

func sliceOf(elem reflect.Type) reflect.Type {
	if elem == nil {
		return nil
	}
	return reflect.SliceOf(elem)
}

// LiteralType returns a Go type that reads t quickly and without h5py's
// conventions. It differs from [GoType] in that every enum is an integer, every
// compound is a struct whose field i is member i, and an array is a flat Go array.
//
// The result is nil if t has parts and is not valid, or could not be built.
func LiteralType(t Type) reflect.Type {
	switch t.(type) {
	case *Compound, *Array, *Sequence:
		if Validate(t) != nil {
			return nil
		}
	}
	return literal(t)
}

func literal(t Type) reflect.Type {
	switch t := t.(type) {
	case Integer:
		return goInteger(t.Bytes, t.Precision, t.Signed)
	case *Enum:
		return literal(t.Base)
	case Bitfield:
		return goInteger(t.Bytes, t.Precision, false)
	case Time:
		return goInteger(t.Bytes, t.Precision, true)
	case Float:
		return either[float32, float64](t.fitsFloat32())
	case Complex:
		return either[complex64, complex128](t.Part.fitsFloat32())
	case Text:
		return reflect.TypeFor[string]()
	case Opaque:
		return reflect.TypeFor[[]byte]()
	case Reference:
		return reflect.TypeFor[Ref]()
	case *Array:
		return reflect.ArrayOf(t.Len(), literal(t.Elem))
	case *Sequence:
		return reflect.SliceOf(literal(t.Elem))
	case *Compound:
		fields := make([]reflect.StructField, len(t.Members))
		for i, m := range t.Members {
			tag := reflect.StructTag("h5name:" + strconv.Quote(m.Name))
			fields[i] = reflect.StructField{Name: "M" + strconv.Itoa(i), Type: literal(m.Type), Tag: tag}
		}
		return reflect.StructOf(fields)
	}
	return nil
}

func either[A, B any](first bool) reflect.Type {
	if first {
		return reflect.TypeFor[A]()
	}
	return reflect.TypeFor[B]()
}

func goInteger(size, precision int, signed bool) reflect.Type {
	switch {
	case size == 1:
		return either[int8, uint8](signed)
	case size == 2:
		return either[int16, uint16](signed)
	case size <= 4:
		return either[int32, uint32](signed)
	case precision <= 64:
		return either[int64, uint64](signed)
	}
	return reflect.TypeFor[*big.Int]()
}

// fitsFloat32 reports whether float32 holds every value exactly.
func (t Float) fitsFloat32() bool {
	if t.ExpBits < 1 || t.ExpBits > 8 || t.MantBits > 23 {
		return false
	}
	largest, smallest := 1<<t.ExpBits-2-t.Bias, 1-t.Bias-t.MantBits
	return largest <= 127 && smallest >= -149
}
