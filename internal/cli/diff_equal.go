package cli

import (
	"bytes"
	"math"
	"math/big"
	"reflect"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

// tolerance says how far apart equal numbers may be.
type tolerance struct{ absolute, relative float64 }

func (t tolerance) floats(a, b float64) bool {
	if gap := math.Abs(a - b); gap <= math.MaxFloat64 {
		return gap <= t.absolute+t.relative*math.Abs(a) || gap <= t.absolute+t.relative*math.Abs(b) || a == b
	}
	return a == b || math.IsNaN(a) && math.IsNaN(b)
}

// numbers compares real numbers of any two types, without rounding large integers.
func (t tolerance) numbers(a, b reflect.Value) bool {
	x, exactX := asFloat64(a)
	y, exactY := asFloat64(b)
	if exactX && exactY || math.IsNaN(x-y) || math.IsInf(x-y, 0) {
		return t.floats(x, y)
	}
	if t == (tolerance{}) && a.Kind() == b.Kind() && a.Kind() != reflect.Pointer {
		return a.Equal(b)
	}
	gap, _ := new(big.Float).Sub(exactNumber(a), exactNumber(b)).Float64()
	return math.Abs(gap) <= t.absolute+t.relative*max(math.Abs(x), math.Abs(y))
}

func asFloat64(v reflect.Value) (f float64, exact bool) {
	switch {
	case v.CanFloat():
		return v.Float(), true
	case v.CanInt():
		f = float64(v.Int())
	case v.CanUint():
		f = float64(v.Uint())
	default:
		f, _ = exactNumber(v).Float64()
	}
	return f, math.Abs(f) < 1<<53
}

// elementsEqual returns a test of whether x and y, slices of elements of types a and b, are equal at an index.
func (d *differ) elementsEqual(a, b dtype.Type, x, y reflect.Value) func(i int) bool {
	equal := d.equalityOf(a, b)
	general := func(i int) bool { return equal(x.Index(i), y.Index(i)) }
	if x.Type() != y.Type() {
		return general
	}
	switch x := x.Interface().(type) {
	case []float64:
		return numbersEqual(d.tolerance, x, y)
	case []float32:
		return numbersEqual(d.tolerance, x, y)
	case []int32:
		return numbersEqual(d.tolerance, x, y)
	case []uint32:
		return numbersEqual(d.tolerance, x, y)
	case []int16:
		return numbersEqual(d.tolerance, x, y)
	case []uint16:
		return numbersEqual(d.tolerance, x, y)
	case []int8:
		return numbersEqual(d.tolerance, x, y)
	case []uint8:
		return numbersEqual(d.tolerance, x, y)
	case []int64:
		y := y.Interface().([]int64)
		return func(i int) bool { return x[i] == y[i] || general(i) }
	}
	return general
}

// numbersEqual is elementsEqual for the types that a float64 holds exactly.
func numbersEqual[T int8 | int16 | int32 | uint8 | uint16 | uint32 | float32 | float64](t tolerance, x []T, other reflect.Value) func(i int) bool {
	y := other.Interface().([]T)
	return func(i int) bool {
		a, b := float64(x[i]), float64(y[i])
		return math.Abs(a-b) <= t.absolute || t.floats(a, b)
	}
}

// equality tests two elements, of the Go types that dtype.LiteralType gives.
type equality func(x, y reflect.Value) bool

// equalityOf returns the test for elements of two types, or nil if they are of different kinds.
func (d *differ) equalityOf(a, b dtype.Type) equality {
	if a.Class() == dtype.ClassFloat && b.Class() == dtype.ClassFloat {
		return func(x, y reflect.Value) bool { return d.floats(x.Float(), y.Float()) }
	} else if isRealNumber(a) && isRealNumber(b) {
		return d.numbers
	} else if a.Class() != b.Class() {
		return nil
	}
	switch a := a.(type) {
	case dtype.Text:
		return func(x, y reflect.Value) bool { return x.String() == y.String() }
	case dtype.Opaque:
		return func(x, y reflect.Value) bool { return bytes.Equal(x.Bytes(), y.Bytes()) }
	case dtype.Complex:
		return func(x, y reflect.Value) bool {
			return d.floats(real(x.Complex()), real(y.Complex())) && d.floats(imag(x.Complex()), imag(y.Complex()))
		}
	case dtype.Reference:
		return func(x, y reflect.Value) bool {
			p, q := x.Interface().(dtype.Ref), y.Interface().(dtype.Ref)
			return d.texts[0].target(p) == d.texts[1].target(q) && sameRegion(p.Region, q.Region)
		}
	case *dtype.Array:
		if b := b.(*dtype.Array); slices.Equal(a.Dims, b.Dims) {
			return listEquality(d.equalityOf(a.Elem, b.Elem))
		}
	case *dtype.Sequence:
		return listEquality(d.equalityOf(a.Elem, b.(*dtype.Sequence).Elem))
	case *dtype.Compound:
		return d.memberEquality(a, b.(*dtype.Compound))
	}
	return nil
}

func sameRegion(a, b *space.Selection) bool {
	if a == nil || b == nil {
		return a == b
	}
	apart := space.Xor(*a, *b)
	return a.Len() == b.Len() && apart.Len() == 0 && apart.Err() == nil
}

func listEquality(elem equality) equality {
	if elem == nil {
		return nil
	}
	return func(x, y reflect.Value) bool {
		equal := x.Len() == y.Len()
		for i := 0; equal && i < x.Len(); i++ {
			equal = elem(x.Index(i), y.Index(i))
		}
		return equal
	}
}

// memberEquality pairs off members by name, in any order.
func (d *differ) memberEquality(a, b *dtype.Compound) equality {
	if len(a.Members) != len(b.Members) {
		return nil
	}
	twins, members := make([]int, len(a.Members)), make([]equality, len(a.Members))
	for i, m := range a.Members {
		if twins[i] = i; b.Members[i].Name != m.Name {
			twins[i] = slices.IndexFunc(b.Members, func(other dtype.Member) bool { return other.Name == m.Name })
		}
		if twins[i] < 0 {
			return nil
		}
		if members[i] = d.equalityOf(m.Type, b.Members[twins[i]].Type); members[i] == nil {
			return nil
		}
	}
	return func(x, y reflect.Value) bool {
		for i, equal := range members {
			if !equal(x.Field(i), y.Field(twins[i])) {
				return false
			}
		}
		return true
	}
}

// withStoredBytes refines a test of the elements at an index by their bytes as stored: equal ones settle
// it, and without a tolerance so do different bits that a float64 has no room for.
func (d *differ) withStoredBytes(equal func(i int) bool, t dtype.Type, x, y []byte) func(i int) bool {
	var mask []byte
	if d.tolerance == (tolerance{}) {
		mask = droppedBits(t)
	}
	size := t.Size()
	return func(i int) bool {
		x, y := x[i*size:][:size], y[i*size:][:size]
		for at, bits := range mask {
			if (x[at]^y[at])&bits != 0 {
				return false
			}
		}
		return bytes.Equal(x, y) || equal(i)
	}
}

// droppedBits marks the last bits of each mantissa in an element that is too wide for a float64, if any is.
func droppedBits(t dtype.Type) (mask []byte) {
	const surelyKept = 50
	eachLeaf(t, 0, func(leaf dtype.Type, offset int) {
		if !isWideFloat(leaf) {
			return
		}
		if mask == nil {
			mask = make([]byte, t.Size())
		}
		f := leaf.(dtype.Float)
		for bit := f.MantOffset; bit < f.MantOffset+f.MantBits-surelyKept; bit++ {
			at := bit / 8
			switch f.Order {
			case dtype.BigEndian:
				at = f.Bytes - 1 - at
			case dtype.VAX:
				at = (f.Bytes - 1 - at) ^ 1
			}
			mask[offset+at] |= 1 << (bit % 8)
		}
	})
	return mask
}
