package h5

import (
	"reflect"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/transfer"
	"github.com/h5/h5/space"
)

// Value stands in for a plain Go value where the stored type or shape must be given.
// With a Type but neither Data nor Shape, it has a null dataspace: no elements and no shape.
type Value struct {
	Data  any
	Type  dtype.Type // nil: from Data
	Shape []int      // nil: from Data; empty: a scalar
}

// array is a value as elements in a row.
type array struct {
	t      dtype.Type
	space  format.Dataspace
	buffer transfer.Buffer
}

func valueOf(value any) (v Value) {
	switch given := value.(type) {
	case Value:
		v = given
	case *Value:
		if given != nil {
			v = *given
		}
	default:
		v.Data = value
	}
	return v
}

func arrayOf(value any) (a array, err error) {
	v := valueOf(value)
	if a.t = v.Type; a.t != nil {
		if err := dtype.Validate(a.t); err != nil {
			return a, err
		}
		a.t = convert.Widen(a.t)
	}
	count := 0
	switch data := v.Data.(type) {
	case nil:
		if a.t == nil {
			return a, errs.Invalid("the value is nil")
		}
		a.space.Null = v.Shape == nil
	case dtype.Raw:
		if a.t == nil || len(data)%a.t.Size() != 0 {
			return a, errs.Invalid("raw bytes need a Value with their Type, and must be whole elements of it")
		}
		count = len(data) / a.t.Size()
		a.buffer, _ = bufferOf(data, a.t) // a slice
		a.space.Dims = []int{count}
	default:
		flat, err := convert.Flatten(data, a.t)
		if err == nil && a.t == nil {
			a.t, err = dtype.For(flat.Elem)
		}
		if err != nil {
			return a, err
		}
		count, a.space.Dims = flat.Len, flat.Shape
		a.buffer = transfer.Buffer{Ptr: flat.Ptr, Len: flat.Len, Elem: flat.Elem}
	}
	if v.Shape != nil {
		if n, err := checkShape(v.Shape, 1); err != nil {
			return a, err
		} else if n != count {
			return a, errs.Invalid("the value has length %d, which is not that of the shape %v", count, v.Shape)
		}
		a.space.Dims = slices.Clone(v.Shape)
	}
	return a, nil
}

// checkShape returns the size of an array of elements of that size.
func checkShape(shape []int, size int) (int, error) {
	if len(shape) > space.MaxRank {
		return 0, errs.Limit("a shape has at most %d dimensions, not %d", space.MaxRank, len(shape))
	}
	for _, n := range shape {
		if n < 0 {
			return 0, errs.Invalid("the shape %v has a negative size", slices.Clone(shape))
		}
	}
	n, ok := transfer.Volume(shape, size)
	if !ok {
		return 0, errs.Limit("a shape of %v holds more than 2^62 bytes", slices.Clone(shape))
	}
	return n, nil
}

// bufferOf describes the memory of a slice, or of what a pointer points at, as elements of type t.
func bufferOf(buf any, t dtype.Type) (b transfer.Buffer, err error) {
	v := reflect.ValueOf(buf)
	switch {
	case buf == nil:
		return b, nil
	case v.Kind() == reflect.Slice:
		b = transfer.Buffer{Ptr: v.UnsafePointer(), Len: v.Len(), Elem: v.Type().Elem()}
	case v.Kind() == reflect.Pointer && !v.IsNil() && v.Elem().Kind() != reflect.Slice:
		b = transfer.Buffer{Ptr: v.UnsafePointer(), Len: 1, Elem: v.Type().Elem()}
	default:
		return b, errs.Invalid("the buffer must be a slice, not type %T", buf)
	}
	if _, raw := buf.(dtype.Raw); raw {
		b.Elem = nil
		return b, nil
	}
	if b.Elem.Kind() == reflect.Slice && !decodes(t, b.Elem) && decodes(t, b.Elem.Elem()) {
		return b, errs.Invalid("the buffer must be one flat slice in row-major order, not type %T", buf)
	}
	return spread(b, t), nil
}

// spread counts the members of Go arrays as elements, unless an element of t takes a whole array.
func spread(b transfer.Buffer, t dtype.Type) transfer.Buffer {
	for b.Elem.Kind() == reflect.Array && !decodes(t, b.Elem) {
		b.Len, b.Elem = b.Len*b.Elem.Len(), b.Elem.Elem()
	}
	return b
}

func decodes(t dtype.Type, into reflect.Type) bool {
	_, err := convert.Decoder(t, into, false)
	return err == nil
}

// affordable refuses to allocate n elements of a Go type past the limit.
func (f *file) affordable(n int, elem reflect.Type) error {
	if bytes, ok := transfer.Volume([]int{n}, int(elem.Size())); !ok || bytes > f.opts.limits.ReadBytes {
		return errs.Limit("%d elements of %v are over the limit of %d bytes for a result; "+
			"read into your own buffer, read a part, or raise Limits.ReadBytes", n, elem, f.opts.limits.ReadBytes)
	}
	return nil
}
