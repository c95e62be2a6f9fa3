package splash

import (
	"errors"
	"io/fs"
	"reflect"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
)

// WriteAttribute sets an attribute of a dataset, of a group, which is made if it is missing, or with
// no dataName of the iteration. It replaces one of that name, type and shape included.
//
// The value is one element, a slice of them, or slices nested up to three deep with x innermost. An
// h5.Value gives a flat slice a shape. All ranks call it with the same value.
func (c *Collector) WriteAttribute(id int, dataName, name string, value any) error {
	stored, problem := attributeValue(value)
	return c.edit("write attribute "+name+" of", id, dataName, problem, func(step *h5.Group) error {
		o, err := step.OpenObject(pathOf(id, dataName))
		if errors.Is(err, fs.ErrNotExist) {
			o, err = step.CreateGroup(pathOf(id, dataName))
		}
		if err != nil {
			return err
		}
		return o.SetAttr(name, stored)
	})
}

// WriteGlobalAttribute is WriteAttribute for the file of an id. Where one file holds every
// iteration, as with a serial collector, the id makes no difference.
func (c *Collector) WriteGlobalAttribute(id int, name string, value any) error {
	op := "write attribute " + name + " of"
	stored, problem := attributeValue(value)
	err := c.agree(op, "/", id, problem)
	if err == nil && c.filePerID() {
		_, err = c.step(id)
	}
	if err == nil {
		err = c.out.file.SetAttr(name, stored)
	}
	return c.wrap(op, "/", err)
}

// attributeValue gives a value the type and shape that libSplash would.
func attributeValue(value any) (v h5.Value, err error) {
	v, ok := value.(h5.Value)
	if !ok {
		v.Data = value
	}
	if triple, ok := v.Data.(Vec); ok && v.Type == nil {
		if min(triple.X, triple.Y, triple.Z) < 0 {
			return v, errs.Invalid("%v is negative, and a Dim is unsigned", triple)
		}
		v.Data = dimOf(triple)
	}
	if v.Data == nil {
		if v.Type == nil {
			err = errs.Invalid("the value is nil")
		}
		return v, err
	}
	data := reflect.ValueOf(v.Data)
	elem, depth := data.Type(), 0
	for ; elem.Kind() == reflect.Slice && depth <= 3; depth++ {
		elem = elem.Elem()
	}
	if max(depth, len(v.Shape)) > 3 {
		return v, errs.Invalid("an attribute has at most three dimensions")
	}
	if v.Type != nil {
		return v, nil
	}
	if v.Shape == nil && depth == 1 && data.Len() == 1 {
		v.Shape = []int{}
	}
	if elem.Kind() == reflect.String && elem != reflect.TypeFor[VLString]() {
		v.Type = fixedString(longest(data))
		return v, nil
	}
	v.Type, err = typeFor(elem)
	return v, err
}

// longest returns the length of the longest string in nested slices.
func longest(v reflect.Value) (length int) {
	if v.Kind() == reflect.String {
		return v.Len()
	}
	for i := range v.Len() {
		length = max(length, longest(v.Index(i)))
	}
	return length
}

// ReadAttribute returns an attribute of a dataset or group, or with no dataName of the iteration,
// converted to T as by h5.ReadAttr. A dtype.Raw gets the stored bytes.
func ReadAttribute[T any](c *Collector, id int, dataName, name string) (value T, err error) {
	err = c.withObject(id, dataName, func(o h5.Object) (err error) {
		value, err = readAttr[T](o, name)
		return err
	})
	return value, c.wrap("read attribute "+name+" of", pathOf(id, dataName), err)
}

// ReadGlobalAttribute is ReadAttribute for the file of an id.
func ReadGlobalAttribute[T any](c *Collector, id int, name string) (value T, err error) {
	err = c.withGlobal(id, name, func(o h5.Object) (err error) {
		value, err = readAttr[T](o, name)
		return err
	})
	return value, c.wrap("read attribute "+name+" of", "/", err)
}

func readAttr[T any](o h5.Object, name string) (value T, err error) {
	if triple, ok := any(&value).(*Vec); ok {
		*triple, err = readVec(o, name)
		return value, err
	}
	return h5.ReadAttr[T](o, name)
}

func readVec(o h5.Object, name string) (Vec, error) {
	v, err := h5.ReadAttr[Vec3[int]](o, name)
	return Vec(v), err
}

// AttributeInfo describes the attribute that ReadAttribute would read.
func (c *Collector) AttributeInfo(id int, dataName, name string) (info Info, err error) {
	err = c.withObject(id, dataName, describeInto(&info, name))
	return info, c.wrap("describe attribute "+name+" of", pathOf(id, dataName), err)
}

// GlobalAttributeInfo describes the attribute that ReadGlobalAttribute would read.
func (c *Collector) GlobalAttributeInfo(id int, name string) (info Info, err error) {
	err = c.withGlobal(id, name, describeInto(&info, name))
	return info, c.wrap("describe attribute "+name+" of", "/", err)
}

func describeInto(info *Info, name string) func(h5.Object) error {
	return func(o h5.Object) error {
		a, err := o.Attr(name)
		if err == nil {
			*info, err = infoOf(name, a.Type, a.Shape)
		}
		return err
	}
}

// Attributes describes the attributes of a dataset or group, or with no dataName of the iteration,
// in the order of their names. The index of patches is not among them.
func (c *Collector) Attributes(id int, dataName string) (infos []Info, err error) {
	err = c.withObject(id, dataName, listInto(&infos))
	return infos, c.wrap("list attributes of", pathOf(id, dataName), err)
}

// GlobalAttributes is Attributes for the file of an id.
func (c *Collector) GlobalAttributes(id int) (infos []Info, err error) {
	err = c.use(id, func(f *h5.File) error {
		if err := listInto(&infos)(f); err != nil {
			return err
		}
		custom, err := f.OpenGroup(oldGlobals)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return listInto(&infos)(custom)
	})
	return infos, c.wrap("list attributes of", "/", err)
}

func listInto(infos *[]Info) func(h5.Object) error {
	return func(o h5.Object) error {
		for a, err := range o.Attrs(h5.ByName) {
			var info Info
			if err == nil {
				info, err = infoOf(a.Name, a.Type, a.Shape)
			}
			if err != nil {
				return err
			}
			if a.Name != domain.IndexAttr {
				*infos = append(*infos, info)
			}
		}
		return nil
	}
}

func (c *Collector) withObject(id int, dataName string, fn func(h5.Object) error) error {
	return c.use(id, func(f *h5.File) error {
		o, err := f.OpenObject(pathOf(id, dataName))
		if err != nil {
			return err
		}
		return fn(o)
	})
}

// oldGlobals is the group on which libSplash kept global attributes before version 1.4.
const oldGlobals = "/custom"

func (c *Collector) withGlobal(id int, name string, fn func(h5.Object) error) error {
	return c.use(id, func(f *h5.File) error {
		if _, err := f.Attr(name); errors.Is(err, fs.ErrNotExist) {
			if custom, err := f.OpenGroup(oldGlobals); err == nil {
				return fn(custom)
			}
		}
		return fn(f)
	})
}
