package h5

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/object"
)

// The attributes of the HDF5 Dimension Scale Specification.
const (
	classAttr  = "CLASS"
	scaleClass = "DIMENSION_SCALE"
	nameAttr   = "NAME"
	usersAttr  = "REFERENCE_LIST"   // of a scale: the axes that it is attached to
	scalesAttr = "DIMENSION_LIST"   // of a dataset: the scales of each axis
	labelsAttr = "DIMENSION_LABELS" // of a dataset
)

// scaleUser is an element of usersAttr.
type scaleUser struct {
	Dataset dtype.Ref `h5:"dataset"`
	Axis    int32     `h5:"dimension"`
}

// terminated returns text as libhdf5 stores a C string.
func terminated(text string) Value {
	return Value{Data: dtype.Raw(text + "\x00"), Type: dtype.Text{Bytes: len(text) + 1, Pad: dtype.NullTerminated}, Shape: []int{}}
}

// optionalAttr is ReadAttr, but a missing attribute is the zero value.
func optionalAttr[T any](d *Dataset, name string) (value T, err error) {
	if _, err = d.Attr(name); errors.Is(err, fs.ErrNotExist) {
		return value, d.view("read attribute of", func(*object.Node) error { return nil }) // unless d is what is gone
	}
	return ReadAttr[T](d, name)
}

// perAxis returns an attribute that has an element for each axis, of which axis must be one.
func perAxis[T any](d *Dataset, op, name string, axis int) ([]T, error) {
	rank := len(d.Shape())
	if axis < 0 || axis >= rank {
		return nil, d.file.wrap(op, d.path, errs.New(ErrRange, "there is no axis %d among its %d", axis, rank))
	}
	values, err := optionalAttr[[]T](d, name)
	return append(values, make([]T, rank)...)[:rank], err
}

// editScales runs a call that reads and rewrites the attributes of scales.
func (d *Dataset) editScales(fn func() error) error {
	if d == nil || d.file == nil {
		return errNoHandle
	}
	d.file.scales.Lock()
	defer d.file.scales.Unlock()
	return fn()
}

// MakeScale makes the dataset a dimension scale: coordinates for an axis of other datasets, and to
// netCDF a dimension. The name may be empty.
func (d *Dataset) MakeScale(name string) error {
	return d.editScales(func() error {
		if err := d.markScale(); err != nil {
			return err
		}
		return d.SetAttr(nameAttr, terminated(name))
	})
}

func (d *Dataset) markScale() error {
	class, err := optionalAttr[string](d, classAttr)
	if err != nil || class == scaleClass {
		return err
	}
	if _, err := d.Attr(scalesAttr); err == nil || class != "" {
		return d.file.wrap("make a scale of", d.path, errs.Invalid("it has scales of its own, or another CLASS"))
	}
	return d.SetAttr(classAttr, terminated(scaleClass))
}

// ScaleName reports whether the dataset is a dimension scale, and returns the name that it was given.
func (d *Dataset) ScaleName() (name string, isScale bool, err error) {
	if d == nil || d.file == nil {
		return "", false, errNoHandle
	}
	class, err := optionalAttr[any](d, classAttr)
	if err != nil || class != any(scaleClass) {
		return "", false, err
	}
	name, err = optionalAttr[string](d, nameAttr)
	return name, true, err
}

// attachment is both ends of the tie between an axis and a scale.
type attachment struct {
	scales [][]dtype.Ref
	users  []scaleUser
	user   scaleUser
}

func (d *Dataset) attachment(op string, axis int, scale *Dataset) (a attachment, err error) {
	if scale == nil || scale.file != d.file || scale.ref.Addr() == d.ref.Addr() {
		return a, d.file.wrap(op, d.path, errs.Invalid("the scale must be another dataset of the same file"))
	}
	if a.scales, err = perAxis[[]dtype.Ref](d, op, scalesAttr, axis); err == nil {
		a.users, err = optionalAttr[[]scaleUser](scale, usersAttr)
	}
	a.user = scaleUser{d.Ref(), int32(axis)}
	return a, err
}

// store writes both ends. A list with nothing in it is removed, as libhdf5 expects.
func (a *attachment) store(d, scale *Dataset) error {
	set := func(d *Dataset, name string, value any, empty bool) error {
		if !empty {
			return d.SetAttr(name, value)
		} else if _, err := d.Attr(name); err != nil {
			return nil
		}
		return d.RemoveAttr(name)
	}
	scales := Value{Data: a.scales, Type: dtype.SequenceOf(dtype.ObjectReference)}
	if err := set(d, scalesAttr, scales, len(slices.Concat(a.scales...)) == 0); err != nil {
		return err
	}
	return set(scale, usersAttr, a.users, len(a.users) == 0)
}

// AttachScale adds scale to the scales of an axis, and makes it a scale if it is not one.
// Detach a scale before removing either dataset.
func (d *Dataset) AttachScale(axis int, scale *Dataset) error {
	const op = "attach a scale to"
	return d.editScales(func() error {
		a, err := d.attachment(op, axis, scale)
		if err != nil {
			return err
		}
		if _, isScale, _ := d.ScaleName(); isScale {
			return d.file.wrap(op, d.path, errs.Invalid("it is a scale itself"))
		}
		if err := scale.markScale(); err != nil {
			return err
		}
		if !slices.Contains(a.scales[axis], scale.Ref()) {
			a.scales[axis] = append(a.scales[axis], scale.Ref())
		}
		if !slices.Contains(a.users, a.user) {
			a.users = append(a.users, a.user)
		}
		return a.store(d, scale)
	})
}

// DetachScale takes scale from the scales of an axis. If it is not one, the error is fs.ErrNotExist.
func (d *Dataset) DetachScale(axis int, scale *Dataset) error {
	const op = "detach a scale from"
	return d.editScales(func() error {
		a, err := d.attachment(op, axis, scale)
		if err != nil {
			return err
		}
		i := slices.Index(a.scales[axis], scale.Ref())
		if i < 0 {
			return d.file.wrap(op, d.path, errs.New(fs.ErrNotExist, "%s is not attached to axis %d", scale.path, axis))
		}
		a.scales[axis] = slices.Delete(a.scales[axis], i, i+1)
		a.users = slices.DeleteFunc(a.users, func(u scaleUser) bool { return u == a.user })
		return a.store(d, scale)
	})
}

// Scales returns the scales of an axis, in the order of their attachment. One that is in the
// dataset's group, or a group above it, has its Path; any other has a Path as from Deref.
func (d *Dataset) Scales(axis int) (scales []*Dataset, err error) {
	const op = "list the scales of"
	if d == nil || d.file == nil {
		return nil, errNoHandle
	}
	refs, err := perAxis[[]dtype.Ref](d, op, scalesAttr, axis)
	if err != nil {
		return nil, err
	}
	for _, ref := range refs[axis] {
		o, err := d.File().Deref(ref)
		if err != nil {
			return nil, err
		}
		scale, ok := o.(*Dataset)
		if !ok {
			return nil, d.file.wrap(op, d.path, errs.Corrupt("the scale at %#x is not a dataset", ref.Addr))
		}
		scale.nameNear(d.path)
		scales = append(scales, scale)
	}
	return scales, nil
}

// nameNear gives a fresh handle the path of a link to it in one of the groups above path.
func (h *handle) nameNear(path string) {
	for strings.HasPrefix(path, "/") && path != "/" {
		parent, _ := lastName(path)
		path = join("/", parent)
		group, err := h.file.root.OpenGroup(path)
		if err != nil || group.file != h.file {
			continue
		}
		for link := range group.Links(ByName) {
			if link.Ref.Addr == h.ref.Addr() {
				h.path = join(path, link.Name)
				return
			}
		}
	}
}

// SetLabel gives an axis a label.
func (d *Dataset) SetLabel(axis int, label string) error {
	return d.editScales(func() error {
		labels, err := perAxis[string](d, "label", labelsAttr, axis)
		if err != nil {
			return err
		}
		labels[axis] = label
		// libhdf5 converts nothing between character sets, and its readers ask for ASCII.
		return d.SetAttr(labelsAttr, Value{Data: labels, Type: dtype.Text{Bytes: dtype.String.Size(), Variable: true}})
	})
}

// Label returns the label of an axis, which is empty if it has none.
func (d *Dataset) Label(axis int) (string, error) {
	if d == nil || d.file == nil {
		return "", errNoHandle
	}
	labels, err := perAxis[string](d, "read a label of", labelsAttr, axis)
	if err != nil {
		return "", err
	}
	return labels[axis], nil
}
