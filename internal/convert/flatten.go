package convert

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"reflect"
	"slices"
	"unsafe"

	"github.com/h5/h5/dtype"
)

// Flat is Len Go values of type Elem in a row, and the shape they stand for.
type Flat struct {
	Ptr   unsafe.Pointer
	Len   int
	Elem  reflect.Type
	Shape []int // empty, not nil, for a scalar
}

// maxNesting is a dataspace's highest rank, plus an array type's.
const maxNesting = 64

// Flatten takes apart a scalar, a slice, nested arrays, rectangular nested slices,
// or a pointer to one of them. Every level of slices and arrays is a dimension,
// but for the innermost that an element of stored needs; stored may be nil.
// The result shares the value's memory if that is in one piece.
func Flatten(value any, stored dtype.Type) (Flat, error) {
	v := reflect.ValueOf(value)
	if v.Kind() == reflect.Pointer && v.Type() != reflect.TypeFor[*big.Int]() {
		v = v.Elem()
	}
	if !v.IsValid() {
		return Flat{}, errors.New("value is nil")
	}
	rank, err := rankOf(v.Type(), stored)
	if err != nil {
		return Flat{}, err
	}
	// Levels from solid on are arrays, so a value at the level before is in one piece.
	f, solid := Flat{Len: 1, Elem: v.Type(), Shape: make([]int, rank)}, 0
	for level, first := 0, v; level < rank; level++ {
		if f.Elem.Kind() == reflect.Array {
			f.Shape[level] = f.Elem.Len()
		} else if solid = level + 1; f.Len > 0 {
			f.Shape[level] = first.Len()
		}
		over, length := bits.Mul64(uint64(f.Len), uint64(f.Shape[level]))
		if over != 0 || length > math.MaxInt {
			return Flat{}, fmt.Errorf("%v has too many elements", v.Type())
		}
		if f.Len, f.Elem = int(length), f.Elem.Elem(); f.Len > 0 {
			first = first.Index(0)
		}
	}
	switch {
	case solid > 1:
		return f, f.gather(v, solid)
	case solid == 1:
		f.Ptr = v.UnsafePointer()
	case v.CanAddr():
		f.Ptr = v.Addr().UnsafePointer()
	default:
		held := reflect.New(v.Type())
		held.Elem().Set(v)
		f.Ptr = held.UnsafePointer()
	}
	return f, nil
}

// rankOf counts the levels of t that are dimensions: as many as can be.
func rankOf(t reflect.Type, stored dtype.Type) (int, error) {
	levels := append(make([]reflect.Type, 0, 8), t)
	for t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
		if t = t.Elem(); len(levels) > maxNesting {
			return 0, fmt.Errorf("%v is nested more than %d deep", levels[0], maxNesting)
		}
		levels = append(levels, t)
	}
	if stored == nil || len(levels) == 1 {
		return len(levels) - 1, nil
	}
	var failures []error
	for rank, elem := range slices.Backward(levels) {
		_, err := Encoder(stored, elem, false)
		if err == nil {
			return rank, nil
		}
		failures = append(failures, err)
	}
	// The element of a flat slice is what the caller most likely meant.
	return 0, failures[len(failures)-2]
}

// gather copies nested slices, whose innermost level of slices is depth deep.
func (f *Flat) gather(v reflect.Value, depth int) error {
	if err := f.eachRow(v, 0, depth, func(reflect.Value) {}); err != nil || f.Len == 0 {
		return err
	}
	all := reflect.MakeSlice(reflect.SliceOf(f.Elem), f.Len, f.Len)
	f.Ptr = all.UnsafePointer()
	rowLen, done := (&dtype.Array{Dims: f.Shape[depth-1:]}).Len(), 0
	return f.eachRow(v, 0, depth, func(row reflect.Value) {
		done += reflect.Copy(all.Slice(done, f.Len), reflect.SliceAt(f.Elem, row.UnsafePointer(), rowLen))
	})
}

func (f *Flat) eachRow(v reflect.Value, level, depth int, use func(row reflect.Value)) error {
	if v.Len() != f.Shape[level] {
		return fmt.Errorf("nested slices are not rectangular: lengths %d and %d on axis %d; ragged rows need a sequence type",
			f.Shape[level], v.Len(), level)
	}
	if level == depth-1 {
		use(v)
		return nil
	}
	for i := range v.Len() {
		if err := f.eachRow(v.Index(i), level+1, depth, use); err != nil {
			return err
		}
	}
	return nil
}
