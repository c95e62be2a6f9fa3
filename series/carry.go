package series

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// openPMDLayout is the root attributes that describe one openPMD file and not its content.
var openPMDLayout = []string{"openPMD", "basePath", "iterationEncoding", "iterationFormat", "meshesPath", "particlesPath"}

// findGroups reads the attributes of the groups of a step that are not part of a record.
func (v *conversion) findGroups(step *h5.Group, records []*Record) error {
	v.groups = map[string]attributes{}
	taken := map[string]bool{}
	for _, r := range records {
		taken[r.holder], taken[r.Name] = true, true
	}
	for o, err := range step.Walk() {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(o.Path(), step.Path()+"/")
		patches := v.source.Convention == OpenPMD && slices.Contains(strings.Split(name, "/"), patchesGroup)
		if g, ok := o.(*h5.Group); ok && patches && path.Base(name) == patchesGroup && v.Convention != OpenPMD {
			v.notice("%s is left out: %s has no patches in metres", name, v.Convention)
		} else if ok && !patches && !taken[name] {
			if v.groups[name], err = readAttrs(g); err != nil {
				return err
			}
		}
	}
	return nil
}

// carryRest keeps what belongs to no record: the attributes of the step, of its other groups and of the file.
func (v *conversion) carryRest(from, to *h5.Group, columns []*column) error {
	attrs, err := readAttrs(from)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(v.groups)) {
		g, err := to.OpenGroup(name)
		if errors.Is(err, fs.ErrNotExist) && v.Convention == Splash && len(v.groups[name]) > 0 {
			g, err = to.CreateGroup(name)
		}
		if err == nil {
			if err := v.carry(g, v.groups[name]); err != nil {
				return err
			}
			continue
		}
		for _, a := range v.groups[name] {
			attrs = append(attrs, attribute{join(strings.ReplaceAll(name, "/", "_"), a.name), a.Value})
		}
	}
	changed, err := v.carryRoot(from.File(), to.File())
	if err != nil {
		return err
	}
	return errors.Join(v.carry(to, append(attrs, changed...)), v.carryPatches(from, to, columns))
}

// carryRoot keeps the file's attributes and attachments. Where files are merged into one, it returns
// the attributes whose values differ from those of an earlier step.
func (v *conversion) carryRoot(from, to *h5.File) (changed attributes, err error) {
	attrs, err := readAttrs(from)
	if old, missing := from.OpenGroup("custom"); err == nil && missing == nil && v.source.Convention == Splash {
		var more attributes
		more, err = readAttrs(old)
		attrs = append(attrs, more...)
	}
	if err != nil {
		return nil, err
	}
	if hasAttr(from, openPMDLayout[0]) {
		attrs = attrs.without(openPMDLayout...)
	}
	if v.root == nil || v.root.Name() != to.Name() {
		v.root, v.rooted = to, map[string]attribute{}
		if g, err := from.OpenGroup(attachments); err == nil {
			if err := to.Copy(g, attachments); err != nil {
				return nil, err
			}
		}
	}
	var fresh attributes
	for _, a := range attrs {
		if before, seen := v.rooted[a.name]; !seen {
			fresh, v.rooted[a.name] = append(fresh, a), a
		} else if fmt.Sprint(a.Data) != fmt.Sprint(before.Data) {
			changed = append(changed, a)
		}
	}
	return changed, v.carry(to, fresh)
}

// carryPatches keeps openPMD's particle patches, which hold as long as the particles keep their order.
func (v *conversion) carryPatches(from, to *h5.Group, columns []*column) error {
	if v.source.Convention != OpenPMD || v.Convention != OpenPMD {
		return nil
	}
	for _, species := range groupBy(ofKind(columns, Particles), func(c *column) string { return c.species }) {
		c := species[0]
		quantity := c.Name
		if c.holder != "" {
			quantity = c.holder
		}
		patches, err := from.OpenGroup(path.Join(path.Dir(quantity), patchesGroup))
		if errors.Is(err, fs.ErrNotExist) || c.Len == 0 {
			continue
		}
		if err == nil {
			err = to.Copy(patches, path.Join(particlesGroup, identifier(c.species), patchesGroup))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// carry stores attributes in the form that the target gives them. One that openPMD defines replaces
// its default if it is of the right kind and length. Any other whose name is taken gets a "_" after it.
func (v *conversion) carry(to h5.Object, attrs attributes) error {
	carried := map[string]bool{}
	for _, a := range attrs {
		value, ok := v.restate(a)
		if !ok {
			v.notice("the attribute %s is left out: it is %v of the shape %v", a.name, a.Type, a.Shape)
			continue
		}
		name := a.name
		if old, err := to.Attr(name); err == nil && v.Convention == OpenPMD && !carried[name] && replaces(a, old) {
			if value.Shape = old.Shape; old.Len() != a.len() {
				value.Shape = []int{a.len()}
			}
			if isReal(old.Type) {
				value.Data, value.Type = a.numbers(), old.Type
			}
		} else {
			for hasAttr(to, name) || v.Convention == OpenPMD && name == "value" {
				name += "_"
			}
		}
		if err := to.SetAttr(name, value); err != nil {
			return err
		}
		carried[name] = true
	}
	return nil
}

func replaces(a attribute, standard h5.Attribute) bool {
	if slices.Contains(openPMDLayout, a.name) || a.name == "value" || a.name == "shape" {
		return false
	}
	if a.len() != standard.Len() && (a.name != position || a.len() < standard.Len()) { // some writers count the axis of modes
		return false
	}
	if standard.Type.Class() == dtype.ClassString {
		return a.texts() != nil
	}
	return a.numbers() != nil && (standard.Type.Class() == dtype.ClassFloat || dtype.Equal(a.Type, standard.Type))
}

// restate gives an attribute a form that the target's own library reads, if there is one.
func (v *conversion) restate(a attribute) (value h5.Value, ok bool) {
	if a.Data == nil {
		return value, false
	}
	value = a.Value
	if a.Shape == nil {
		return h5.Value{Type: a.Type}, v.Convention != OpenPMD
	}
	if v.Convention == v.source.Convention {
		return value, true
	}
	if v.Convention != Splash && !isReal(a.Type) && a.texts() == nil {
		if value, ok = flatten(a); !ok {
			return value, false
		}
	}
	n := reflect.ValueOf(value.Data).Len()
	switch {
	case n == 1 && (v.Convention != H5hut || a.texts() != nil):
		value.Shape = []int{}
	case v.Convention != Splash:
		value.Shape = []int{n}
	}
	if texts := a.texts(); texts != nil {
		value = textValue(value.Shape, texts...)
	}
	return value, n > 0 || v.Convention != OpenPMD
}

// flatten turns elements that are made of numbers of one type into a row of those.
func flatten(a attribute) (value h5.Value, ok bool) {
	parts := (&column{t: a.Type}).split()
	if parts == nil || slices.ContainsFunc(parts, func(c *column) bool { return c.t != parts[0].t }) {
		return value, false
	}
	flat := reflect.ValueOf(newSlice(dtype.LiteralType(parts[0].t), 0))
	var add func(reflect.Value)
	add = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Struct:
			for i := range v.NumField() {
				add(v.Field(i))
			}
		case reflect.Slice, reflect.Array:
			for i := range v.Len() {
				add(v.Index(i))
			}
		case reflect.Complex64, reflect.Complex128:
			add(reflect.ValueOf([]float64{real(v.Complex()), imag(v.Complex())}))
		default:
			flat = reflect.Append(flat, v.Convert(flat.Type().Elem()))
		}
	}
	add(reflect.ValueOf(a.Data))
	return h5.Value{Data: flat.Interface(), Type: parts[0].t}, true
}

// remember notes on a column what its new name and convention do not tell.
func (v *conversion) remember(o h5.Object, c *column, name string) error {
	var err error
	if first := (firstName{c.first.convention, c.first.name + c.member}); first != (firstName{v.Convention, name}) {
		err = o.SetAttr(nameAttr, textValue([]int{}, string(first.convention)+":"+first.name))
	}
	if v.Convention == Splash {
		return err
	}
	box := c.stored()
	at, size := box.Offset, box.Size
	if c.Placed || c.Kind == Mesh && (at.X != 0 || at.Y != 0 || at.Z != 0 || v.Convention == H5hut && c.Dims != 3) {
		err = errors.Join(err, o.SetAttr(domainAttr, []int{at.X, at.Y, at.Z, size.X, size.Y, size.Z, c.Dims}))
	}
	return errors.Join(err, c.index().Store(o))
}
