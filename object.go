package h5

import (
	"io/fs"
	"iter"
	"strconv"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// Object is a *Group, a *Dataset or a *Datatype. A *File is its root group.
type Object interface {
	Path() string
	Ref() dtype.Ref
	File() *File
	SetAttr(name string, value any) error
	RemoveAttr(name string) error
	Attr(name string) (Attribute, error)
	Attrs(order Order) iter.Seq2[Attribute, error]
}

// Order is an order of links or attributes.
type Order int

// The orders.
const (
	ByName     Order = iota // byte by byte
	ByCreation              // where the file does not record that, as they are stored
)

func (o Order) internal() object.Order {
	if o == ByCreation {
		return object.ByCreation
	}
	return object.ByName
}

// object returns a handle of the right kind.
func (at place) object(path string) (Object, error) {
	h := at.file.handle(at.node, path)
	switch at.node.Kind() {
	case object.KindGroup:
		if err := at.file.checkDepth(path); err != nil {
			return nil, err
		}
		return &Group{h}, nil
	case object.KindDataset:
		d, err := at.dataset(path)
		if err != nil {
			return nil, err
		}
		return d, nil
	}
	t, err := at.node.Datatype()
	if err != nil {
		return nil, err
	}
	return &Datatype{h, t}, nil
}

// OpenObject opens the object at path, of whatever kind, following links.
func (g *Group) OpenObject(path string) (o Object, err error) {
	err = g.at("open", path, func(at place) (err error) {
		o, err = at.object(join(g.path, path))
		return err
	})
	return o, err
}

// Deref opens the object that a reference points at. Its Path is "#" and its address, because a
// reference holds no name. The reference's Region or Attr, if any, is the caller's to apply.
// Another file is found as for an external link.
func (f *File) Deref(ref dtype.Ref) (o Object, err error) {
	err = orNone(f).view("follow a reference in", func(*object.Node) error {
		if ref.Addr <= 0 {
			return errs.New(fs.ErrNotExist, "the reference is null")
		}
		at := place{file: f.file}
		if ref.File != "" {
			at, err = f.file.keep(ref.File)
		}
		if err == nil {
			at.node, err = at.file.graph.Node(ref.Addr)
		}
		if err == nil {
			o, err = at.object(addressName(ref.Addr))
		}
		return err
	})
	return o, err
}

// Datatype is a committed datatype: a type with a name and attributes, which datasets can share.
type Datatype struct {
	handle
	t dtype.Type
}

// Type returns the type.
func (t *Datatype) Type() dtype.Type {
	if t == nil {
		return nil
	}
	return t.t
}

// CommitType stores t under a name. Give the result to Committed for a dataset to share it.
func (g *Group) CommitType(path string, t dtype.Type) (committed *Datatype, err error) {
	c := &change{op: "commit type"}
	err = g.create(c, path, func(v vacancy) error {
		var err error
		if t, c.digest, err = g.file.storable(t); err != nil {
			return err
		}
		node := g.file.graph.NewDatatype(t)
		committed = &Datatype{g.file.handle(node, c.path), t}
		return v.fill(format.Link{Addr: node.Addr()})
	})
	if err != nil {
		return nil, err
	}
	return committed, nil
}

func addressName(addr int) string { return "#" + strconv.Itoa(addr) }
