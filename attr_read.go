package h5

import (
	"bytes"
	"cmp"
	"reflect"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/transfer"
)

// Len returns the number of elements.
func (a Attribute) Len() int {
	if a.Shape == nil {
		return 0
	}
	n, _ := transfer.Volume(a.Shape, 1) // they are all in memory
	return n
}

// Read fills buf, a slice of Len elements or a pointer to the only one.
func (a Attribute) Read(buf any) error {
	return a.read(func() error {
		b, err := bufferOf(buf, a.Type)
		if err != nil {
			return err
		}
		return a.decode(b)
	})
}

func (a *Attribute) read(fn func() error) error {
	if a.owner == nil {
		return errNoHandle
	}
	return aboutAttr(a.Name, a.owner.view("read attribute", func(node *object.Node) error {
		if dtype.HasHeap(a.Type) && a.drops != a.owner.file.graph.Drops() {
			if now, found, err := node.Attr(a.Name); err != nil || !found || !bytes.Equal(now.Data, a.data) {
				return cmp.Or(err, errReplaced)
			}
		}
		return fn()
	}))
}

func (a *Attribute) decode(b transfer.Buffer) error {
	n := b.Len
	if b.Elem == nil && n%a.Type.Size() == 0 {
		n /= a.Type.Size()
	}
	if n != a.Len() {
		return errs.Invalid("it has %d elements, but there is room for %d; a slice takes any number", a.Len(), n)
	}
	if a.addr != 0 {
		return a.fetch(b)
	}
	return a.owner.file.engine.Decode(a.Type, a.data, b)
}

// fetch is decode for a value that has been left in the file.
func (a *Attribute) fetch(b transfer.Buffer) error {
	f, size := a.owner.file, a.Len()*a.Type.Size()
	if plan, err := convert.Decoder(a.Type, b.Elem, false); err == nil && plan.Identity() {
		return f.store.ReadAt(unsafe.Slice((*byte)(b.Ptr), size), a.addr)
	}
	data, err := f.store.Read(a.addr, size)
	if err != nil {
		return err
	}
	return f.engine.Decode(a.Type, data, b)
}

// ReadAttr returns an attribute's value. T is a scalar or struct for an attribute of one element,
// or a slice, flat or nested to the attribute's shape. With any, it is what dtype.GoType says, or a
// flat slice of that unless the attribute is a scalar.
func ReadAttr[T any](o Object, name string) (value T, err error) {
	if handleOf(o) == nil && (o == nil || reflect.ValueOf(o).Kind() == reflect.Pointer && reflect.ValueOf(o).IsNil()) {
		return value, errNoHandle
	}
	h := handleOf(o)
	if h == nil { // a caller's type that wraps one of ours
		a, err := o.Attr(name)
		if err != nil {
			return value, err
		}
		h = a.owner
	}
	err = h.view("read attribute", func(node *object.Node) error {
		var a Attribute
		if err := a.find(h, node, name); err != nil {
			return err
		}
		return a.decodeInto(reflect.ValueOf(&value).Elem())
	})
	return value, aboutAttr(name, err)
}

func (a *Attribute) decodeInto(v reflect.Value) error {
	t := v.Type()
	if t.Kind() == reflect.Interface && t.NumMethod() == 0 && (a.Shape == nil || len(a.Shape) > 0) {
		flat := reflect.New(reflect.SliceOf(dtype.GoType(a.Type))).Elem()
		err := a.decodeInto(flat)
		v.Set(flat)
		return err
	}
	if t == reflect.TypeFor[dtype.Raw]() {
		v.SetBytes(make([]byte, a.Len()*a.Type.Size()))
		return a.decode(transfer.Buffer{Ptr: v.UnsafePointer(), Len: v.Len()})
	}
	for depth, leaf := 1, t; leaf.Kind() == reflect.Slice; depth++ {
		leaf = leaf.Elem()
		each := spread(transfer.Buffer{Len: 1, Elem: leaf}, a.Type)
		if depth > 1 && (depth != len(a.Shape) || each.Len != 1) || each.Len == 0 || !decodes(a.Type, each.Elem) {
			continue
		}
		if err := a.owner.file.affordable(a.Len(), each.Elem); err != nil {
			return err
		}
		n := a.Len() / each.Len
		flat := reflect.MakeSlice(reflect.SliceOf(leaf), n, n)
		if err := a.decode(transfer.Buffer{Ptr: flat.UnsafePointer(), Len: n * each.Len, Elem: each.Elem}); err != nil {
			return err
		}
		if depth > 1 {
			flat = nest(flat, t, a.Shape)
		}
		v.Set(flat)
		return nil
	}
	return a.decode(spread(transfer.Buffer{Ptr: v.Addr().UnsafePointer(), Len: 1, Elem: t}, a.Type))
}

// nest cuts flat into slices of slices, of type t.
func nest(flat reflect.Value, t reflect.Type, shape []int) reflect.Value {
	if len(shape) == 1 {
		return flat
	}
	if flat.Len() == 0 {
		return reflect.MakeSlice(t, 0, 0)
	}
	rows, n := reflect.MakeSlice(t, shape[0], shape[0]), flat.Len()/shape[0]
	for i := range shape[0] {
		rows.Index(i).Set(nest(flat.Slice3(i*n, (i+1)*n, (i+1)*n), t.Elem(), shape[1:]))
	}
	return rows
}
