package h5

import (
	"io/fs"
	"iter"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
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
		message, err := m.AppendAttributeHead(h.file.forms.scratch, name, !isASCII(name))
		if err != nil {
			return err
		}
		if message, c.digest, err = h.file.encode(message, m, buffer); err != nil {
			return err
		}
		c.digest ^= m.digest
		return node.SetEncodedAttr(name, message)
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
	addr  int // in place of data, where that is in the file; or 0
	drops int // the graph's count when it was looked up
}

var errReplaced = errs.New(fs.ErrNotExist, "the attribute was replaced or removed after it was looked up")

func shapeOf(s *format.Dataspace) []int {
	if s.Null {
		return nil
	}
	return append([]int{}, s.Dims...)
}

func (h *handle) Attr(name string) (a Attribute, err error) {
	err = h.view("read attribute", func(node *object.Node) error { return a.find(h, node, name) })
	return a, aboutAttr(name, err)
}

func (a *Attribute) find(owner *handle, node *object.Node, name string) error {
	drops := owner.file.graph.Drops()
	v, err := node.AttrValue(name)
	if err != nil {
		return err
	}
	if v.Form == nil {
		return errs.New(fs.ErrNotExist, "the attribute does not exist")
	}
	a.Name, a.Type, a.Shape = name, v.Form.Type, shapeOf(&v.Form.Space)
	a.owner, a.data, a.addr, a.drops = owner, v.Data, v.Addr, drops
	return nil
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
			a := &all[i]
			if !yield(Attribute{Name: a.Name, Type: a.Type, Shape: shapeOf(&a.Space), owner: h, data: a.Data, drops: drops}, nil) {
				return
			}
		}
	}
}
