package cli

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

// sliceTypeOf returns the type of a slice that takes elements of t, as dtype.LiteralType has them.
func sliceTypeOf(t dtype.Type) (reflect.Type, error) {
	const largest = 1 << 30
	if t.Size() <= largest {
		if elem := dtype.LiteralType(t); elem != nil && elem.Size() <= largest {
			return reflect.SliceOf(elem), nil
		}
	}
	return nil, fmt.Errorf("elements of type %v: %w", t, errors.ErrUnsupported)
}

// memoryPerElement guesses how many bytes an element of t takes once it is read.
func memoryPerElement(t dtype.Type) int {
	if dtype.HasHeap(t) || dtype.HasRefs(t) {
		return 16 * t.Size()
	}
	if _, ok := t.(dtype.Text); ok {
		return t.Size() + 16
	}
	return max(t.Size(), 4)
}

// spareSlices holds a *sync.Pool of slices for each slice type. Fresh memory costs as much as reading into it.
var spareSlices sync.Map

func poolOf(sliceType reflect.Type) *sync.Pool {
	pool, ok := spareSlices.Load(sliceType)
	if !ok {
		pool, _ = spareSlices.LoadOrStore(sliceType, new(sync.Pool))
	}
	return pool.(*sync.Pool)
}

// takeSlice returns a slice of n elements of any value, which recycle may take back.
func takeSlice(sliceType reflect.Type, n int) reflect.Value {
	if spare, ok := poolOf(sliceType).Get().(*reflect.Value); ok && spare.Cap() >= n {
		return spare.Slice(0, n)
	}
	return reflect.MakeSlice(sliceType, n, n)
}

func recycle(slice reflect.Value) {
	if slice.IsValid() {
		poolOf(slice.Type()).Put(&slice)
	}
}

// readElements returns the selected elements in a slice of the type that sliceTypeOf gives.
func readElements(d *h5.Dataset, sel space.Selection) (reflect.Value, error) {
	sliceType, err := sliceTypeOf(d.Type())
	if err != nil {
		return reflect.Value{}, aboutObject("read", d, err)
	}
	values := takeSlice(sliceType, sel.Len())
	// Only a virtual dataset's source can hold what does not fit, and libhdf5 clamps that too.
	return values, d.Read(values.Interface(), h5.At(sel), h5.Clamp())
}

// readStored returns the selected elements as they are stored, in a dtype.Raw.
func readStored(d *h5.Dataset, sel space.Selection) (reflect.Value, error) {
	if _, err := sliceTypeOf(d.Type()); err != nil {
		return reflect.Value{}, aboutObject("read", d, err)
	}
	raw := takeSlice(reflect.TypeFor[dtype.Raw](), sel.Len()*d.Type().Size())
	return raw, d.Read(raw.Interface(), h5.At(sel))
}

// readAttrElements is readElements for all of an attribute.
func readAttrElements(a h5.Attribute) (reflect.Value, error) {
	sliceType, err := sliceTypeOf(a.Type)
	if err != nil {
		return reflect.Value{}, fmt.Errorf("attribute %s: %w", a.Name, err)
	}
	values := reflect.MakeSlice(sliceType, a.Len(), a.Len())
	return values, a.Read(values.Interface())
}

// aboutObject makes an error name its operation and object as the library's do.
func aboutObject(op string, o h5.Object, err error) error {
	return &h5.Error{Op: op, File: o.File().Name(), Path: o.Path(), Err: err}
}

// eachLeaf calls visit with every part of t, at offset, that is not a compound or an array, and with its offset.
func eachLeaf(t dtype.Type, offset int, visit func(leaf dtype.Type, offset int)) {
	switch t := t.(type) {
	case *dtype.Compound:
		for _, m := range t.Members {
			eachLeaf(m.Type, offset+m.Offset, visit)
		}
	case *dtype.Array:
		for i := range t.Len() {
			eachLeaf(t.Elem, offset+i*t.Elem.Size(), visit)
		}
	case dtype.Complex:
		visit(t.Part, offset)
		visit(t.Part, offset+t.Part.Bytes)
	default:
		visit(t, offset)
	}
}

// isWideFloat reports whether t is a float that loses digits in a float64.
func isWideFloat(t dtype.Type) bool {
	f, ok := t.(dtype.Float)
	return ok && f.MantBits > 52
}
