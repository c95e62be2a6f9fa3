package object

import "github.com/h5/h5/internal/format"

// AttrValue is an attribute as those who only read it need it.
type AttrValue struct {
	Form *AttrForm // nil if there is no such attribute
	Data []byte
	Addr int // in place of Data, where a large value lies in a read-only file; otherwise 0
}

// AttrValue is a faster Attr.
func (n *Node) AttrValue(name string) (AttrValue, error) {
	var p format.AttributeParts
	if n.few && n.frozen() {
		if v := n.plainValue(&p, n.plainAttribute(name), 0); v.Form != nil {
			return v, nil
		}
	}
	return view(n, func(n *Node) (v AttrValue, err error) {
		e, far, err := n.readHead(name)
		if err != nil || e.raw == nil {
			return v, err
		}
		if v = n.plainValue(&p, e.raw, far.size); v.Form != nil {
			if far.size > 0 {
				v.Addr = far.addr + len(e.raw) - len(p.Data)
			}
			return v, nil
		}
		if far.size > 0 {
			if e, err = n.read(attributeTable, name); err != nil {
				return v, err
			}
		}
		a, err := n.decodeAttribute(&e)
		if err != nil {
			return v, err
		}
		return AttrValue{Form: &AttrForm{Type: a.Type, Space: a.Space, Size: len(a.Data)}, Data: a.Data}, nil
	})
}

// plainValue splits raw into p, and returns its value, or none if anything is shared or damaged. If
// whole is not 0, raw is only the start of a message of that size, and the value gets no Data.
func (n *Node) plainValue(p *format.AttributeParts, raw []byte, whole int) AttrValue {
	if raw == nil || p.Split(raw) != nil {
		return AttrValue{}
	}
	switch form := n.g.forms.of(p, n.g.sizes); {
	case form == nil || form.Size > max(whole-len(raw), 0)+len(p.Data):
		return AttrValue{}
	case whole > 0:
		return AttrValue{Form: form}
	default:
		return AttrValue{Form: form, Data: p.Data[:form.Size:form.Size]}
	}
}

// readHead is read for an attribute. Of a large one in a read-only file it may return only the
// start, and then also where all of it lies.
func (n *Node) readHead(name string) (e entry, far extent, err error) {
	if !n.g.readOnly || n.few {
		e, err = n.read(attributeTable, name)
		return e, far, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	t, err := n.table(attributeTable)
	if err != nil {
		return e, far, err
	}
	if d, ok := t.base.(*dense); ok {
		e, _, err = d.findBy(name, func(record []byte) (entry, error) {
			e, at, err := d.head(record)
			if e.name == name {
				far = at
			}
			return e, err
		})
		return e, far, n.wrap(err)
	}
	p, err := t.find(name)
	return p.entry, far, n.wrap(err)
}

// head is entry for readHead.
func (d *dense) head(record []byte) (e entry, far extent, err error) {
	const large, usualHead = 64 << 10, 512
	if record[recordFlagsAt]&flagShared == 0 {
		far.addr, far.size = d.heap.Outside(d.kind.id(record))
	}
	if far.size > large {
		m := message{kind: uint16(format.MsgAttribute)}
		if m.data, err = d.g.store.Read(far.addr, usualHead); err != nil {
			return e, far, err
		}
		if e, err = d.g.parse(attributeTable, &m); err == nil {
			return e, far, nil
		}
	}
	e, err = d.entry(record)
	return e, extent{}, err
}
