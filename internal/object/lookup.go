package object

import "github.com/h5/h5/internal/format"

// inHeader reports whether a table is an unedited object's handful of attributes. They are read
// straight from its header, which spares most objects a table.
func (n *Node) inHeader(kind *tableKind) bool { return kind == attributeTable && !n.edited && n.few }

func (n *Node) hasFewAttributes() bool {
	if len(n.disk.messages) > 2*maxCompact {
		return false
	}
	info, err := n.info(attributeTable)
	return err == nil && info.Heap == format.Undefined
}

// eachInHeader calls fn with those attributes until it returns false.
func (n *Node) eachInHeader(fn func(entry) bool) error {
	for i := range n.disk.messages {
		if m := &n.disk.messages[i]; m.is(format.MsgAttribute) {
			if e, err := n.g.parse(attributeTable, m); err != nil || !fn(e) {
				return n.wrap(err)
			}
		}
	}
	return nil
}

// plainAttribute returns the one among them of a name, or nil if there is none or any part of it is shared.
func (n *Node) plainAttribute(name string) []byte {
	for i := range n.disk.messages {
		if m := &n.disk.messages[i]; m.is(format.MsgAttribute) && m.flags&flagShared == 0 && format.IsPlainAttribute(m.data, name) {
			return m.data
		}
	}
	return nil
}

// read returns the entry of a name, with nil raw if there is none.
func (n *Node) read(kind *tableKind, name string) (found entry, err error) {
	if n.inHeader(kind) {
		err = n.eachInHeader(func(e entry) bool {
			if e.name == name {
				found = e
			}
			return e.name != name
		})
		return found, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	t, err := n.table(kind)
	if err != nil {
		return entry{}, err
	}
	p, err := t.find(name)
	return p.entry, n.wrap(err)
}

func (n *Node) readAll(kind *tableKind, order Order) ([]entry, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	t, err := n.table(kind)
	if err != nil {
		return nil, err
	}
	all, err := t.list(order)
	return all, n.wrap(err)
}

// decodeAll needs g.mu.
func decodeAll[T any](n *Node, kind *tableKind, order Order, decode func(*Node, *entry) (T, error)) ([]T, error) {
	all := make([]entry, 0, maxCompact)
	var err error
	if n.inHeader(kind) {
		err = n.eachInHeader(func(e entry) bool {
			all = append(all, e)
			return true
		})
		sortEntries(all, order, true)
	} else {
		all, err = n.readAll(kind, order)
	}
	if err != nil {
		return nil, err
	}
	values := make([]T, len(all))
	for i := range all {
		if values[i], err = decode(n, &all[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Tracked reports whether the creation order of the links, and of the attributes, is recorded.
func (n *Node) Tracked() (links, attrs bool, err error) {
	_, err = view(n, func(n *Node) (struct{}, error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		t, err := n.table(attributeTable)
		if attrs = err == nil && t.tracked; err == nil && n.kind == KindGroup {
			t, err = n.table(linkTable)
			links = err == nil && t.tracked
		}
		return struct{}{}, err
	})
	return links, attrs, err
}
