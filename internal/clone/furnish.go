package clone

import (
	"cmp"
	"reflect"
	"slices"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/transfer"
)

// furnish gives a copy all that its header holds.
func (t *tree) furnish(it *item) error {
	source, err := t.from.Graph.Node(it.addr)
	if err != nil {
		return t.lose(it.path, err)
	}
	comment, err := source.Comment()
	if comment != "" {
		err = it.node.SetComment(comment)
	}
	if err := t.lose(it.path, err); err != nil {
		return err
	}
	if it.desc != nil {
		if err := t.lose(it.path, t.furnishDataset(it, source)); err != nil {
			return err
		}
	}
	if err := t.copyAttributes(it, source); err != nil {
		return err
	}
	for _, link := range it.links {
		if link.Kind == format.Hard {
			link.Addr = t.byAddr[link.Addr].node.Addr()
		}
		if err := t.lose(it.path, it.node.AddLink(link)); err != nil {
			return err
		}
	}
	return nil
}

// furnishDataset stores the parts of a description that hold addresses or elements.
func (t *tree) furnishDataset(it *item, source *object.Node) error {
	old, err := source.Dataset()
	if err != nil {
		return err
	}
	desc, changed := *it.desc, false
	var lost error
	if desc.Fill.Defined && transfer.Addressed(old.Type) {
		desc.Fill.Value, lost = t.mover.Import(old.Type, old.Fill.Value, t.mapRef)
		changed = true
	}
	switch desc.Layout.Class {
	case format.Compact:
		n := old.Space.Len() * old.Type.Size()
		if len(old.Layout.Data) < n {
			err = errs.Corrupt("its header holds %d bytes of data, where the shape needs %d", len(old.Layout.Data), n)
		} else {
			desc.Layout.Data, err = t.mover.Import(old.Type, old.Layout.Data[:n], t.mapRef)
		}
		changed = true
	case format.Virtual:
		var mappings []format.Mapping
		if mappings, err = t.from.Engine.StoredMappings(source); err == nil && len(mappings) > 0 {
			desc.Layout.Addr, desc.Layout.HeapIndex = t.to.Engine.PutShared(format.AppendMappings(nil, mappings))
			changed = true
		}
	}
	if changed {
		err = cmp.Or(it.node.SetDataset(&desc), err)
	}
	return cmp.Or(lost, err)
}

func (t *tree) copyAttributes(it *item, source *object.Node) error {
	_, tracked, _ := source.Tracked() // if it fails, so does the listing that it is about
	all, err := source.Attrs(order(tracked))
	if err != nil && t.Lost != nil {
		var names []string
		names, err = source.AttrNames(order(tracked))
		all = nil
		for _, name := range names {
			if a, found, err := source.Attr(name); err == nil && found {
				all = append(all, a)
			} else if err := t.lose(it.path+"@"+name, err); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return t.lose(it.path, err)
	}
	for _, a := range all {
		if err := t.copyAttribute(it.node, a); err != nil {
			if err := t.lose(it.path+"@"+a.Name, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tree) copyAttribute(to *object.Node, a format.Attribute) (lost error) {
	if a.TypeRef != nil {
		addr, err := t.committed(a.TypeRef.Addr)
		if a.TypeRef = nil; err != nil {
			return err
		} else if addr != 0 {
			a.TypeRef = &format.Shared{Addr: addr}
		}
	}
	if transfer.Addressed(a.Type) {
		if err := dtype.Validate(a.Type); err != nil {
			return err
		}
		severed := false
		a.Data, lost = t.mover.Import(a.Type, a.Data, func(ref dtype.Ref) (dtype.Ref, error) {
			ref, err := t.mapRef(ref)
			severed = severed || ref.Addr == 0
			return ref, err
		})
		if a.Type = convert.Widen(a.Type); lost != nil && t.Lost == nil {
			return lost
		}
		if severed && lost == nil {
			if left, err := t.detachScales(&a); err != nil || !left {
				return err
			}
		}
	}
	return cmp.Or(to.SetAttr(a), lost)
}

// detachScales takes null references out of the two attributes that tie dimension scales to their
// users, because libhdf5 fails on them. It reports whether anything is left of the attribute.
func (t *tree) detachScales(a *format.Attribute) (left bool, err error) {
	switch stored := a.Type.(type) {
	case *dtype.Sequence:
		if a.Name != "DIMENSION_LIST" || stored.Elem != dtype.ObjectReference {
			break
		}
		axes := make([][]dtype.Ref, a.Space.Len())
		b := transfer.Buffer{Ptr: unsafe.Pointer(unsafe.SliceData(axes)), Len: len(axes), Elem: reflect.TypeFor[[]dtype.Ref]()}
		if err := t.to.Engine.Decode(a.Type, a.Data, b); err != nil {
			return false, err
		}
		for i := range axes {
			axes[i] = slices.DeleteFunc(axes[i], func(ref dtype.Ref) bool { return ref.Addr == 0 })
			left = left || len(axes[i]) > 0
		}
		a.Data, _, err = t.to.Engine.Encode(a.Type, b)
		return left, err
	case *dtype.Compound:
		if a.Name != "REFERENCE_LIST" || len(a.Space.Dims) != 1 || stored.Members[0].Type != dtype.ObjectReference {
			break
		}
		var kept []byte
		for user := range slices.Chunk(a.Data, stored.Bytes) {
			if [8]byte(user[stored.Members[0].Offset:]) != [8]byte{} {
				kept = append(kept, user...)
			}
		}
		a.Data, a.Space = kept, format.Dataspace{Dims: []int{len(kept) / stored.Bytes}}
		return len(kept) > 0, nil
	}
	return true, nil
}
