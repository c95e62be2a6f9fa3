package h5hut

import (
	"path"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// Attribs is the attributes of the file, a step or a field. If that is missing, their methods say so.
type Attribs struct {
	file  *File
	group *h5.Group
	err   error
}

// FileAttribs returns the attributes of the file.
func (f *File) FileAttribs() Attribs { return Attribs{file: f, group: f.file.Group} }

// StepAttribs returns the attributes of the current step.
func (f *File) StepAttribs() Attribs {
	if f.step == nil {
		return Attribs{file: f, err: errNoStep}
	}
	return Attribs{file: f, group: f.step}
}

// FieldAttribs returns the attributes of a field of the current step.
func (f *File) FieldAttribs(field string) Attribs {
	g, err := f.openField(field)
	return Attribs{f, g, err}
}

// WriteAttrib stores numbers, as a one-dimensional attribute even if there is only one.
func WriteAttrib[T Number](a Attribs, name string, values ...T) error { return a.write(name, values) }

// WriteString stores text.
func (a Attribs) WriteString(name, text string) error {
	if a.err == nil && strings.Contains(text, "\x00") {
		a.err = errs.Invalid("the text holds a NUL")
	}
	return a.write(name, h5.Value{Data: text, Type: dtype.Text{Bytes: len(text) + 1}})
}

func (a Attribs) write(name string, value any) error {
	err := a.err
	if err == nil && len(name) > maxName {
		err = checkName(name)
	}
	if err == nil && a.file.mode == AppendOnly {
		var exists bool
		if exists, err = found(a.group.Attr(name)); exists {
			err = a.file.mayReplace("the attribute")
		}
	}
	if err == nil {
		err = a.group.SetAttr(name, value)
	}
	return a.file.changed("write attribute", a.path(name), err)
}

func (a Attribs) path(name string) string {
	if a.group == nil {
		return "@" + name
	}
	return a.group.Path() + "@" + name
}

func (a Attribs) lookUp(name string) (h5.Attribute, error) {
	if a.err != nil {
		return h5.Attribute{}, a.err
	}
	return a.group.Attr(name)
}

// ReadAttrib returns the numbers of an attribute, which must be stored as T.
func ReadAttrib[T Number](a Attribs, name string) (values []T, err error) {
	attr, err := a.lookUp(name)
	if err == nil {
		err = checkStored[T]("the attribute", attr.Type)
	}
	if err == nil {
		values, err = h5.ReadAttr[[]T](a.group, name)
	}
	return values, a.file.done("read attribute", a.path(name), err)
}

// ReadString returns the text of an attribute.
func (a Attribs) ReadString(name string) (text string, err error) {
	if err = a.err; err == nil {
		text, err = h5.ReadAttr[string](a.group, name)
	}
	return text, a.file.done("read attribute", a.path(name), err)
}

// Has reports whether there is an attribute of that name.
func (a Attribs) Has(name string) (has bool, err error) {
	if err = a.err; err == nil {
		has, err = found(a.group.Attr(name))
	}
	return has, a.file.done("look up", a.path(name), err)
}

// Info describes an attribute.
func (a Attribs) Info(name string) (Info, error) {
	attr, err := a.lookUp(name)
	return attribInfo(attr), a.file.done("describe", a.path(name), err)
}

// List describes the attributes in the order in which they are stored, which is that of H5hut's indices.
func (a Attribs) List() (all []Info, err error) {
	if a.err != nil {
		return nil, a.file.done("list the attributes of", "", a.err)
	}
	for attr, err := range a.group.Attrs(h5.ByCreation) {
		if err != nil {
			return nil, a.file.done("list the attributes of", a.group.Path(), err)
		}
		all = append(all, attribInfo(attr))
	}
	return all, nil
}

func attribInfo(a h5.Attribute) Info {
	info := Info{a.Name, a.Type, a.Len()}
	if text, ok := a.Type.(dtype.Text); ok && !text.Variable {
		info.Len *= text.Bytes
	}
	return info
}

func datasetInfos(datasets ...*h5.Dataset) (all []Info) {
	for _, d := range datasets {
		all = append(all, Info{path.Base(d.Path()), d.Type(), d.Len()})
	}
	return all
}
