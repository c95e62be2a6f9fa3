package comm

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// Number is an element type that can be summed and compared.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Op is a way to combine numbers.
type Op int

// The ways to combine numbers. Integer sums wrap around.
const (
	Sum Op = iota
	Min
	Max
)

// String returns the name of the constant.
func (op Op) String() string {
	if op < Sum || op > Max {
		return fmt.Sprintf("Op(%d)", int(op))
	}
	return [...]string{"Sum", "Min", "Max"}[op]
}

// apply combines src into dst, element by element.
func (r Reduction) apply(dst, src []byte) { combiners[r.Kind](dst, src, r.Op) }

var combiners = [...]func(dst, src []byte, op Op){
	reflect.Int: combine[int], reflect.Int8: combine[int8], reflect.Int16: combine[int16],
	reflect.Int32: combine[int32], reflect.Int64: combine[int64],
	reflect.Uint: combine[uint], reflect.Uint8: combine[uint8], reflect.Uint16: combine[uint16],
	reflect.Uint32: combine[uint32], reflect.Uint64: combine[uint64],
	reflect.Float32: combine[float32], reflect.Float64: combine[float64],
}

func combine[T Number](dstBytes, srcBytes []byte, op Op) {
	dst, src := fromBytes[T](dstBytes), fromBytes[T](srcBytes)
	dst = dst[:len(src)]
	switch op {
	case Sum:
		for i, v := range src {
			dst[i] += v
		}
	case Min:
		for i, v := range src {
			dst[i] = min(dst[i], v)
		}
	case Max:
		for i, v := range src {
			dst[i] = max(dst[i], v)
		}
	}
}

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

func toBytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*sizeOf[T]())
}

func fromBytes[T any](b []byte) []T {
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/sizeOf[T]())
}

func mapSlice[From, To any](from []From, convert func(From) To) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}

// element is what ranks compare, and report, about an element type.
type element struct {
	name   string
	kind   reflect.Kind
	digest uint64
	err    error // why it cannot be sent
}

var elements sync.Map // reflect.Type to *element

func elementOf[T any]() *element {
	t := reflect.TypeFor[T]()
	if e, ok := elements.Load(t); ok {
		return e.(*element)
	}
	e := &element{name: t.String(), kind: t.Kind(), digest: mixString(uint64(t.Size()), t.String())}
	if hasPointers(t) {
		e.err = fmt.Errorf("comm: cannot send %v: it holds pointers", t)
	} else if t.Size() == 0 {
		e.err = fmt.Errorf("comm: cannot send %v: it has no size", t)
	}
	elements.Store(t, e)
	return e
}

func hasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return hasPointers(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if hasPointers(t.Field(i).Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128
	}
}
