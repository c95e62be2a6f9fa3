package h5

import (
	"iter"

	"github.com/h5/h5/dtype"
)

// Each kind of Object spells out these methods, because a promoted one panics on a nil pointer.

// orNone returns an object's handle, or one on which every call fails.
func orNone(o Object) *handle {
	if h := handleOf(o); h != nil {
		return h
	}
	return new(handle)
}

// Path returns the path by which the object was opened or created.
func (g *Group) Path() string { return orNone(g).Path() }

// Ref returns a reference to the object, to be stored in a dataset or attribute of the same file.
// Two handles of one file have equal references if they are of the same object.
func (g *Group) Ref() dtype.Ref { return orNone(g).Ref() }

// File returns the file that holds the object.
func (g *Group) File() *File { return orNone(g).File() }

// SetAttr gives the object an attribute, replacing any of that name. The value is a number, bool,
// string or struct; slices or arrays of those, nested for more dimensions; or a Value.
func (g *Group) SetAttr(name string, value any) error { return orNone(g).SetAttr(name, value) }

// RemoveAttr deletes an attribute.
func (g *Group) RemoveAttr(name string) error { return orNone(g).RemoveAttr(name) }

// Attr returns the attribute of that name, or an error that is fs.ErrNotExist.
func (g *Group) Attr(name string) (Attribute, error) { return orNone(g).Attr(name) }

// Attrs yields the object's attributes as they are when the loop starts, or one error.
func (g *Group) Attrs(order Order) iter.Seq2[Attribute, error] { return orNone(g).Attrs(order) }

// Path is as [Group.Path].
func (d *Dataset) Path() string { return orNone(d).Path() }

// Ref is as [Group.Ref].
func (d *Dataset) Ref() dtype.Ref { return orNone(d).Ref() }

// File is as [Group.File].
func (d *Dataset) File() *File { return orNone(d).File() }

// SetAttr is as [Group.SetAttr].
func (d *Dataset) SetAttr(name string, value any) error { return orNone(d).SetAttr(name, value) }

// RemoveAttr is as [Group.RemoveAttr].
func (d *Dataset) RemoveAttr(name string) error { return orNone(d).RemoveAttr(name) }

// Attr is as [Group.Attr].
func (d *Dataset) Attr(name string) (Attribute, error) { return orNone(d).Attr(name) }

// Attrs is as [Group.Attrs].
func (d *Dataset) Attrs(order Order) iter.Seq2[Attribute, error] { return orNone(d).Attrs(order) }

// Path is as [Group.Path].
func (t *Datatype) Path() string { return orNone(t).Path() }

// Ref is as [Group.Ref].
func (t *Datatype) Ref() dtype.Ref { return orNone(t).Ref() }

// File is as [Group.File].
func (t *Datatype) File() *File { return orNone(t).File() }

// SetAttr is as [Group.SetAttr].
func (t *Datatype) SetAttr(name string, value any) error { return orNone(t).SetAttr(name, value) }

// RemoveAttr is as [Group.RemoveAttr].
func (t *Datatype) RemoveAttr(name string) error { return orNone(t).RemoveAttr(name) }

// Attr is as [Group.Attr].
func (t *Datatype) Attr(name string) (Attribute, error) { return orNone(t).Attr(name) }

// Attrs is as [Group.Attrs].
func (t *Datatype) Attrs(order Order) iter.Seq2[Attribute, error] { return orNone(t).Attrs(order) }

// Path is as [Group.Path].
func (f *File) Path() string { return orNone(f).Path() }

// Ref is as [Group.Ref].
func (f *File) Ref() dtype.Ref { return orNone(f).Ref() }

// File is as [Group.File].
func (f *File) File() *File { return orNone(f).File() }

// SetAttr is as [Group.SetAttr].
func (f *File) SetAttr(name string, value any) error { return orNone(f).SetAttr(name, value) }

// RemoveAttr is as [Group.RemoveAttr].
func (f *File) RemoveAttr(name string) error { return orNone(f).RemoveAttr(name) }

// Attr is as [Group.Attr].
func (f *File) Attr(name string) (Attribute, error) { return orNone(f).Attr(name) }

// Attrs is as [Group.Attrs].
func (f *File) Attrs(order Order) iter.Seq2[Attribute, error] { return orNone(f).Attrs(order) }
