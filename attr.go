package h5

import (
	"bytes"
	"cmp"
	"io/fs"
	"iter"
	"reflect"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/transfer"
)

func (h *handle) SetAttr(name string, value any) error {
	c := change{op: "set attribute", path: h.path, attr: name}
	return h.edit(&c, func(node *object.Node) error {
		if err := checkName(name); err != nil {
			return err
		}
		m, buffer, err := h.file.formOf(value)
		if err != nil {
			return err
		}
		data, digest, err := h.file.encode(m, buffer)
		if err != nil {
			return err
		}
		c.digest = m.digest ^ digest
		return node.SetAttrLike(&m.Template, name, !isASCII(name), data)
	})
}

func (h *handle) RemoveAttr(name string) error {
	return h.edit(&change{op: "remove attribute", path: h.path, attr: name}, func(node *object.Node) error {
		return node.RemoveAttr(name)
	})
}

// Attribute is an attribute as it was when it was looked up. If its value has a variable length, reading
// it after it has been replaced or removed is fs.ErrNotExist.
type Attribute struct {
	Name  string
	Type  dtype.Type
	Shape []int // empty for a scalar, and nil for a null dataspace

	owner *handle
	data  []byte
	drops int // the graph's count when it was looked up
}

var errReplaced = errs.New(fs.ErrNotExist, "the attribute was replaced or removed after it was looked up")

// set makes a the attribute of an object that has stored data in that form.
func (a *Attribute) set(owner *handle, form *format.Attribute, data []byte, drops int) {
	a.Name, a.Type, a.owner, a.data, a.drops = form.Name, form.Type, owner, data, drops
	if !form.Space.Null {
		a.Shape = append([]int{}, form.Space.Dims...)
	}
}

func (h *handle) Attr(name string) (a Attribute, err error) {
	err = h.view("read attribute", func(node *object.Node) error { return a.find(h, node, name) })
	return a, aboutAttr(name, err)
}

func (a *Attribute) find(owner *handle, node *object.Node, name string) error {
	drops := owner.file.graph.Drops()
	form, data, err := node.AttrApart(name)
	if err == nil && form == nil {
		err = errs.New(fs.ErrNotExist, "the attribute does not exist")
	}
	if form != nil {
		a.set(owner, form, data, drops)
	}
	return err
}

// aboutAttr makes an error about an object name one of its attributes.
func aboutAttr(name string, err error) error {
	if e, ok := err.(*Error); ok && e != errNoHandle { //nolint:errorlint // made just now
		e.Path += "@" + name
	}
	return err
}

func (h *handle) Attrs(order Order) iter.Seq2[Attribute, error] {
	return func(yield func(Attribute, error) bool) {
		var all []format.Attribute
		var drops int
		err := h.view("list attributes of", func(node *object.Node) (err error) {
			drops = h.file.graph.Drops()
			all, err = node.Attrs(order.internal())
			return err
		})
		if err != nil {
			yield(Attribute{}, err)
			return
		}
		for i := range all {
			var a Attribute
			if a.set(h, &all[i], all[i].Data, drops); !yield(a, nil) {
				return
			}
		}
	}
}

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
	return a.owner.file.engine.Decode(a.Type, a.data, b)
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
