package convert

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// array matches the outermost level of mem with some leading dimensions of t: all
// of them if that works, or else the fewest that do.
func (o options) array(t *dtype.Array, mem reflect.Type) (step, error) {
	failure := o.mismatch(t, mem)
	if mem.Kind() != reflect.Array && mem.Kind() != reflect.Slice {
		return step{}, failure
	}
	rank := len(t.Dims)
	for try := range rank {
		taken, elem := rank, t.Elem
		if try > 0 {
			if kind := mem.Elem().Kind(); kind != reflect.Array && kind != reflect.Slice {
				break
			}
			taken, elem = try, &dtype.Array{Dims: t.Dims[try:], Elem: t.Elem}
		}
		count := (&dtype.Array{Dims: t.Dims[:taken]}).Len()
		if mem.Kind() == reflect.Array && mem.Len() != count {
			continue
		}
		inner, err := o.compile(elem, mem.Elem())
		switch {
		case err != nil:
			failure = err
		case mem.Kind() == reflect.Slice:
			return o.fixedSlice(inner, t, elem, mem), nil
		default:
			dstSize, srcSize := orient(o, elem.Size(), int(mem.Elem().Size()))
			return repeat(inner, count, dstSize, srcSize), nil
		}
	}
	if nested, ok := t.Elem.(*dtype.Array); ok {
		return o.array(&dtype.Array{Dims: slices.Concat(t.Dims, nested.Dims), Elem: nested.Elem}, mem)
	}
	return step{}, failure
}

// repeat converts elements that are count packed parts of the given sizes.
func repeat(inner step, count, dstSize, srcSize int) step {
	s := inner.around(func(env *Env, dst, src span, n int) (err error) {
		switch {
		case dst.step == count*dstSize && src.step == count*srcSize:
			return inner.run(env, span{dst.p, dstSize}, span{src.p, srcSize}, n*count)
		case count < min(n, 16):
			for j := 0; j < count && err == nil; j++ {
				err = inner.run(env, dst.member(j*dstSize), src.member(j*srcSize), n)
			}
		default:
			for i := 0; i < n && err == nil; i++ {
				err = inner.run(env, span{dst.at(i), dstSize}, span{src.at(i), srcSize}, count)
			}
		}
		return err
	})
	s.identity = inner.identity
	return s
}

// sliceType makes and inspects Go slices of one type.
type sliceType struct {
	reflect.Type
	elemSize int
	align    int // of the elements if they are numbers, or 0
}

func newSliceType(t reflect.Type) sliceType {
	s := sliceType{Type: t, elemSize: int(t.Elem().Size())}
	if t.Elem().Kind() <= reflect.Complex128 {
		s.align = t.Elem().Align()
	}
	return s
}

// sliceHeader is laid out like every slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func (t *sliceType) elements(p unsafe.Pointer) (span, int) {
	h := (*sliceHeader)(p)
	return span{h.data, t.elemSize}, h.len
}

// decode points the slice at p to count fresh elements, converted from src.
func (t *sliceType) decode(env *Env, inner kernel, p unsafe.Pointer, src span, count, more int) error {
	h := (*sliceHeader)(p)
	switch {
	case count == 0:
		*h = sliceHeader{data: unsafe.Pointer(&struct{}{})}
		return nil
	case t.align > 0:
		*h = sliceHeader{unsafe.Pointer(&env.carve(count*t.elemSize, t.align, more)[0]), count, count}
	default:
		*h = sliceHeader{reflect.MakeSlice(t.Type, count, count).UnsafePointer(), count, count}
	}
	return inner(env, span{h.data, t.elemSize}, src, count)
}

// fixedSlice converts between slices and elements of t, each a row of elem.
func (o options) fixedSlice(inner step, t, elem dtype.Type, mem reflect.Type) step {
	slice, size, count := newSliceType(mem), elem.Size(), t.Size()/elem.Size()
	if !o.encode {
		return step{canFail: inner.canFail, usesEnv: true, run: func(env *Env, dst, src span, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = slice.decode(env, inner.run, dst.at(i), span{src.at(i), size}, count, n-i)
			}
			return err
		}}
	}
	return step{canFail: true, usesEnv: inner.usesEnv, run: func(env *Env, dst, src span, n int) (err error) {
		for i := 0; i < n && err == nil; i++ {
			values, length := slice.elements(src.at(i))
			if length != count {
				return errs.New(errs.ErrRange, "%v of length %d does not fit %v, which needs %d", mem, length, t, count)
			}
			err = inner.run(env, span{dst.at(i), size}, values, count)
		}
		return err
	}}
}

func (o options) sequence(t *dtype.Sequence, mem reflect.Type) (step, error) {
	if mem.Kind() != reflect.Slice {
		return step{}, o.mismatch(t, mem)
	}
	inner, err := o.compile(t.Elem, mem.Elem())
	if err != nil {
		return step{}, err
	}
	inner.usesEnv = true
	slice, size := newSliceType(mem), t.Elem.Size()
	if o.encode {
		return inner.around(func(env *Env, dst, src span, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				values, count := slice.elements(src.at(i))
				err = env.putSequence(dst.bytes(i, t.Bytes), inner.run, values, count, size)
			}
			return err
		}), nil
	}
	return inner.around(func(env *Env, dst, src span, n int) error {
		for i := range n {
			data, err := env.getList(src.bytes(i, t.Bytes), size)
			if err != nil {
				return err
			}
			if err := slice.decode(env, inner.run, dst.at(i), spanOf(data, size), len(data)/size, n-i); err != nil {
				return err
			}
		}
		return nil
	}), nil
}

// putSequence stores count values, converted to elements of size bytes. An empty
// sequence is null, as libhdf5 writes it.
func (e *Env) putSequence(stored []byte, inner kernel, values span, count, size int) error {
	if count == 0 {
		clear(stored)
		return nil
	}
	data := e.borrow(count * size)
	defer e.release(data)
	if err := inner(e, spanOf(data, size), values, count); err != nil {
		return err
	}
	return e.putList(stored, data, count)
}
