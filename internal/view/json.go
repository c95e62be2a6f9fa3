package view

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"strconv"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// encoder appends one element, of a type that dtype.LiteralType gives, as JSON.
type encoder func([]byte, reflect.Value) []byte

// encoder returns the encoder of a type stored in f. It writes what H5Web's assertScalarValue expects:
// compounds and complex numbers are lists of their parts, arrays are flat, and enums are numbers.
func (s *Server) encoder(f *h5.File, t dtype.Type) encoder {
	switch t := t.(type) {
	case *dtype.Compound:
		members := make([]encoder, len(t.Members))
		for i, m := range t.Members {
			members[i] = s.encoder(f, m.Type)
		}
		return func(b []byte, v reflect.Value) []byte {
			return appendList(b, len(members), func(b []byte, i int) []byte { return members[i](b, v.Field(i)) })
		}
	case *dtype.Array:
		return listOf(s.encoder(f, t.Elem))
	case *dtype.Sequence:
		return listOf(s.encoder(f, t.Elem))
	case dtype.Reference:
		return func(b []byte, v reflect.Value) []byte { return appendText(b, s.refText(f, v.Interface().(dtype.Ref))) }
	case dtype.Opaque:
		return func(b []byte, v reflect.Value) []byte { return appendText(b, hex.EncodeToString(v.Bytes())) }
	}
	return appendPlain
}

func listOf(item encoder) encoder {
	return func(b []byte, v reflect.Value) []byte {
		return appendList(b, v.Len(), func(b []byte, i int) []byte { return item(b, v.Index(i)) })
	}
}

func appendList(b []byte, n int, item func([]byte, int) []byte) []byte {
	b = append(b, '[')
	for i := range n {
		if i > 0 {
			b = append(b, ',')
		}
		b = item(b, i)
	}
	return append(b, ']')
}

// appendPlain is the encoder of numbers and text.
func appendPlain(b []byte, v reflect.Value) []byte {
	switch {
	case v.CanInt():
		return strconv.AppendInt(b, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(b, v.Uint(), 10)
	case v.CanFloat():
		return appendFloat(b, v.Float())
	case v.CanComplex():
		parts := [...]float64{real(v.Complex()), imag(v.Complex())}
		return appendList(b, 2, func(b []byte, i int) []byte { return appendFloat(b, parts[i]) })
	case v.Kind() == reflect.String:
		return appendText(b, v.String())
	}
	rounded, _ := v.Interface().(*big.Int).Float64() // H5Web takes exact integers of 64 bits only
	return appendFloat(b, rounded)
}

// appendFloat writes NaN as null, as h5grove does, and an infinity as a number that overflows to it.
// What could pass for a large integer gets an exponent: see web/exact.js.
func appendFloat(b []byte, x float64) []byte {
	switch {
	case math.IsNaN(x):
		return append(b, "null"...)
	case math.IsInf(x, 1):
		return append(b, "1e999"...)
	case math.IsInf(x, -1):
		return append(b, "-1e999"...)
	case math.Abs(x) >= 1<<53:
		return strconv.AppendFloat(b, x, 'e', -1, 64)
	}
	// H5Web compares a fill value with the elements of a Float32Array, so a float32 keeps all its digits.
	return strconv.AppendFloat(b, x, 'g', -1, 64)
}

func appendText(b []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return append(b, quoted...)
}

// appendNested appends values, which are the elements from first on of an array of that shape, with
// the brackets and commas of nested lists that fall among them.
func appendNested(b []byte, encode encoder, values reflect.Value, shape []int, first int) []byte {
	brackets := func(bracket byte, at int) {
		for axis := len(shape) - 1; axis >= 0 && at%shape[axis] == 0; axis-- {
			b, at = append(b, bracket), at/shape[axis]
		}
	}
	for i := range values.Len() {
		if first+i > 0 {
			b = append(b, ',')
		}
		brackets('[', first+i)
		b = encode(b, values.Index(i))
		brackets(']', first+i+1)
	}
	return b
}

// emptyJSON is the value of a shape that has no elements.
func emptyJSON(shape []int) []byte {
	if shape == nil {
		return []byte("null")
	}
	return []byte("[]")
}

// valuesIn counts the JSON values in an element of t, taking a sequence as one.
func valuesIn(t dtype.Type) int {
	n := 1
	switch t := t.(type) {
	case *dtype.Compound:
		for _, m := range t.Members {
			n += valuesIn(m.Type)
		}
	case *dtype.Array:
		n += t.Len() * valuesIn(t.Elem)
	case dtype.Complex:
		n += 2
	}
	return n
}
