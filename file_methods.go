package h5

import (
	"iter"

	"github.com/h5/h5/dtype"
)

// A File spells out the methods of its root group, because a promoted one panics on a nil pointer.

func (f *File) group() *Group {
	if f == nil {
		return nil
	}
	return f.Group
}

// CommitType is [Group.CommitType] on the root.
func (f *File) CommitType(path string, t dtype.Type) (*Datatype, error) {
	return f.group().CommitType(path, t)
}

// Copy is [Group.Copy] on the root.
func (f *File) Copy(source Object, path string, opts ...CopyOption) error {
	return f.group().Copy(source, path, opts...)
}

// CreateDataset is [Group.CreateDataset] on the root.
func (f *File) CreateDataset(path string, t dtype.Type, shape []int, opts ...DatasetOption) (*Dataset, error) {
	return f.group().CreateDataset(path, t, shape, opts...)
}

// CreateGroup is [Group.CreateGroup] on the root.
func (f *File) CreateGroup(path string) (*Group, error) { return f.group().CreateGroup(path) }

// Exists is [Group.Exists] on the root.
func (f *File) Exists(path string) (bool, error) { return f.group().Exists(path) }

// Link is [Group.Link] on the root.
func (f *File) Link(path string) (Link, error) { return f.group().Link(path) }

// LinkExternal is [Group.LinkExternal] on the root.
func (f *File) LinkExternal(file, target, path string) error {
	return f.group().LinkExternal(file, target, path)
}

// LinkObject is [Group.LinkObject] on the root.
func (f *File) LinkObject(target Object, path string) error {
	return f.group().LinkObject(target, path)
}

// Links is [Group.Links] on the root.
func (f *File) Links(order Order) iter.Seq2[Link, error] { return f.group().Links(order) }

// OpenDataset is [Group.OpenDataset] on the root.
func (f *File) OpenDataset(path string) (*Dataset, error) { return f.group().OpenDataset(path) }

// OpenGroup is [Group.OpenGroup] on the root.
func (f *File) OpenGroup(path string) (*Group, error) { return f.group().OpenGroup(path) }

// OpenObject is [Group.OpenObject] on the root.
func (f *File) OpenObject(path string) (Object, error) { return f.group().OpenObject(path) }

// Remove is [Group.Remove] on the root.
func (f *File) Remove(path string) error { return f.group().Remove(path) }

// Rename is [Group.Rename] on the root.
func (f *File) Rename(from, to string) error { return f.group().Rename(from, to) }

// RequireGroup is [Group.RequireGroup] on the root.
func (f *File) RequireGroup(path string) (*Group, error) { return f.group().RequireGroup(path) }

// Symlink is [Group.Symlink] on the root.
func (f *File) Symlink(target, path string) error { return f.group().Symlink(target, path) }

// Walk is [Group.Walk] on the root.
func (f *File) Walk() iter.Seq2[Object, error] { return f.group().Walk() }

// WriteDataset is [Group.WriteDataset] on the root.
func (f *File) WriteDataset(path string, value any, opts ...DatasetOption) (*Dataset, error) {
	return f.group().WriteDataset(path, value, opts...)
}
