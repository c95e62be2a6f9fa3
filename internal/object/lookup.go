package object

import "github.com/h5/h5/internal/format"

// fewAttributes reads an unedited object's handful of attributes straight from its header, which
// spares most objects a table. It reports whether that was possible.
func (n *Node) fewAttributes(kind *tableKind, few *[maxCompact]entry) ([]entry, bool) {
	if kind != attributeTable || n.edited {
		return nil, false
	}
	if info, err := n.info(kind); err != nil || info.Heap != format.Undefined {
		return nil, false
	}
	count := 0
	for i := range n.disk.messages {
		if m := &n.disk.messages[i]; m.is(kind.item) {
			e, err := n.g.parse(kind, m)
			if err != nil || count == len(few) {
				return nil, false
			}
			few[count] = e
			count++
		}
	}
	return few[:count], true
}

// read returns the entry of a name, with nil raw if there is none.
func (n *Node) read(kind *tableKind, name string) (entry, error) {
	var few [maxCompact]entry
	if all, ok := n.fewAttributes(kind, &few); ok {
		for _, e := range all {
			if e.name == name {
				return e, nil
			}
		}
		return entry{}, nil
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

// lookup decodes the entry of a name, if there is one.
func lookup[T any](n *Node, kind *tableKind, name string, decode func(*Node, []byte) (T, error)) (T, bool, error) {
	var e entry
	value, err := view(n, func(n *Node) (value T, err error) {
		if e, err = n.read(kind, name); err != nil || e.raw == nil {
			return value, err
		}
		return decode(n, e.raw)
	})
	return value, err == nil && e.raw != nil, err
}

// decodeAll needs g.mu.
func decodeAll[T any](n *Node, kind *tableKind, order Order, decode func(*Node, []byte) (T, error)) ([]T, error) {
	var few [maxCompact]entry
	all, ok := n.fewAttributes(kind, &few)
	var err error
	if ok {
		sortEntries(all, order, true)
	} else if all, err = n.readAll(kind, order); err != nil {
		return nil, err
	}
	values := make([]T, len(all))
	for i := range all {
		if values[i], err = decode(n, all[i].raw); err != nil {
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
