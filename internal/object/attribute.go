package object

import (
	"io/fs"
	"math"
	"strings"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// decodeAttribute resolves shared parts. TypeRef stays set only for a committed datatype.
func (n *Node) decodeAttribute(e *entry) (format.Attribute, error) {
	var p format.AttributeParts
	if v := n.plainValue(&p, e.raw, 0); v.Form != nil {
		return format.Attribute{Name: string(p.Name), UTF8: p.UTF8, Type: v.Form.Type, Space: v.Form.Space, Data: v.Data}, nil
	}
	a, err := format.DecodeAttribute(e.raw, n.g.sizes)
	if err == nil && (a.TypeRef != nil || a.SpaceRef != nil) {
		a, err = n.g.resolveAttribute(a)
	}
	return a, n.wrap(err)
}

func (g *Graph) resolveAttribute(a format.Attribute) (format.Attribute, error) {
	if a.TypeRef != nil {
		data, err := g.resolve(*a.TypeRef, format.MsgDatatype)
		if err == nil {
			a.Type, _, err = format.DecodeDatatype(data, g.sizes)
		}
		if err != nil {
			return a, err
		}
		if a.TypeRef.InHeap {
			a.TypeRef = nil
		}
	}
	if a.SpaceRef != nil {
		data, err := g.resolve(*a.SpaceRef, format.MsgDataspace)
		if err == nil {
			a.Space, err = format.DecodeDataspace(data, g.sizes)
		}
		if a.SpaceRef = nil; err != nil {
			return a, err
		}
	}
	err := a.Trim()
	return a, err
}

// Attr returns the attribute of the given name, and whether there is one. Its TypeRef is set,
// beside Type, if the type is a committed one.
func (n *Node) Attr(name string) (a format.Attribute, found bool, err error) {
	found, err = view(n, func(n *Node) (bool, error) {
		e, err := n.read(attributeTable, name)
		if err == nil && e.raw != nil {
			a, err = n.decodeAttribute(&e)
		}
		return err == nil && e.raw != nil, err
	})
	return a, found, err
}

// Attrs lists the attributes.
func (n *Node) Attrs(order Order) ([]format.Attribute, error) {
	return view(n, func(n *Node) ([]format.Attribute, error) {
		return decodeAll(n, attributeTable, order, (*Node).decodeAttribute)
	})
}

// AttrNames lists the names of the attributes, even of those that cannot be decoded.
func (n *Node) AttrNames(order Order) ([]string, error) {
	return view(n, func(n *Node) ([]string, error) {
		all, err := n.readAll(attributeTable, order)
		names := make([]string, len(all))
		for i := range all {
			names[i] = strings.Clone(all[i].name)
		}
		return names, err
	})
}

// SetAttr adds an attribute, or replaces one, which keeps its place in creation order. It copies
// Data. A TypeRef must name a committed datatype of this file.
func (n *Node) SetAttr(a format.Attribute) error {
	return n.edit(func(n *Node) error {
		raw, err := n.encodeAttribute(&a)
		if err != nil {
			return err
		}
		return n.setAttribute(a.Name, raw, a.TypeRef)
	})
}

func (n *Node) setAttribute(name string, raw []byte, typeRef *format.Shared) (err error) {
	if n.disk.old && n.spot().compactOnly&partAttributes != 0 && len(raw) > maxMessage {
		return needsRepack("the header at %#x has no way to hold an attribute of %d bytes", n.addr, len(raw))
	}
	var committed *Node
	if typeRef != nil {
		if committed, err = n.g.committedType(typeRef.Addr); err != nil {
			return err
		}
	}
	t, err := n.editable(attributeTable)
	if err == nil && t.tracked && t.next >= lastAttrOrder {
		err = n.wrap(t.recycleOrders(n.g))
	}
	if err != nil {
		return err
	}
	return n.putAttribute(entry{name: name, raw: raw}, committed)
}

func (n *Node) encodeAttribute(a *format.Attribute) ([]byte, error) {
	if a.Name == "" || hasNUL(a.Name) {
		return nil, errs.Invalid("%q cannot be the name of an attribute", a.Name)
	}
	if a.Type == nil || len(a.Space.Dims) > format.MaxRank || a.Space.Len() > len(a.Data) ||
		a.Space.Len()*a.Type.Size() != len(a.Data) {
		return nil, errs.Invalid("attribute %q: %d bytes are not %v of %v", a.Name, len(a.Data), a.Space.Dims, a.Type)
	}
	if a.SpaceRef = nil; a.TypeRef != nil && a.TypeRef.InHeap {
		a.TypeRef = nil
	}
	raw := n.g.keep(n.kind, a.Append(n.g.scratch[:0]))
	if len(raw)-len(a.Data) > math.MaxUint16 {
		return nil, fits("name and datatype of the attribute", len(raw)-len(a.Data))
	}
	return raw, nil
}

// recycleOrders deals with running out of creation orders, which have 16 bits: it takes back those
// of removed attributes if that gains many, and otherwise stops tracking.
func (t *table) recycleOrders(g *Graph) error {
	if err := t.absorb(); err != nil {
		return err
	}
	if t.tracked = len(t.entries) < lastAttrOrder/2; t.tracked {
		return t.renumber(g)
	}
	return nil
}

// putAttribute sets or, if e.raw is nil, removes an attribute of a table that is editable.
func (n *Node) putAttribute(e entry, committed *Node) error {
	t := n.attrs
	p, err := t.find(e.name)
	var former *Node
	switch {
	case err != nil:
		return n.wrap(err)
	case p.raw != nil:
		if addr := n.g.attributeType(p.raw); addr != 0 {
			if former, err = n.g.releasable(addr); err != nil {
				return err
			}
		}
		e.order = p.order
	case e.raw == nil:
		return errs.New(fs.ErrNotExist, "attribute %q does not exist", e.name)
	default:
		e.order = t.next
		t.next++
	}
	if err := n.dropValue(&p.entry); err != nil {
		return err
	}
	n.change()
	t.put(n.g, p, e)
	if committed != nil {
		n.hold(committed, 1)
	}
	return n.release(former)
}

// attributeType returns the address of an attribute's committed datatype, or 0.
func (g *Graph) attributeType(raw []byte) int {
	if len(raw) < 2 || raw[1] == 0 { // no flags, so nothing is shared
		return 0
	}
	if a, err := format.DecodeAttribute(raw, g.sizes); err == nil && a.TypeRef != nil && !a.TypeRef.InHeap {
		return a.TypeRef.Addr
	}
	return 0
}

// RemoveAttr removes an attribute. If there is none of that name, that is fs.ErrNotExist.
func (n *Node) RemoveAttr(name string) error {
	return n.edit(func(n *Node) error {
		if _, err := n.editable(attributeTable); err != nil {
			return err
		}
		return n.putAttribute(entry{name: name}, nil)
	})
}
