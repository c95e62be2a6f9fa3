package object

import (
	"fmt"
	"slices"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// commit is the state of one call of Commit.
type commit struct {
	encoder
	g     *Graph
	list  []message // scratch
	infos []byte    // scratch for the info messages in list
	freed []extent
	moves bool // some published object gains a link
}

// Commit writes, queues and frees all that the edits call for. The committer alone calls it, and
// then commits the store. Every rank calls Reset before it uses the graph again.
//
// Fresh objects are written where nothing points yet. Published ones change by flips, in an order
// that keeps two promises at every instant: no link count is too low, and an object that can be
// reached both before and after the commit can be reached during it.
func (g *Graph) Commit() error {
	g.beginEdit()
	defer g.endEdit()
	g.sweep()
	c := commit{g: g, encoder: encoder{store: g.store}}
	for _, n := range g.dirty {
		for target, gained := range n.holds {
			if gained > 0 && !n.dead && !target.fresh {
				target.peak += gained
				c.moves = c.moves || target.kind != KindDatatype || n.kind == KindGroup
			}
		}
	}
	for _, n := range g.dirty {
		var err error
		switch {
		case n.dead:
			c.bury(n)
		case n.fresh:
			err = c.create(n)
		default:
			err = c.publish(n)
		}
		if err != nil {
			return n.wrap(err)
		}
	}
	c.freeValues()
	// Freeing comes last, because space that was never published can be reused at once.
	for _, e := range c.freed {
		g.store.Free(e.addr, e.size)
	}
	return g.store.Err()
}

// Leaks reports whether an attempt to free space has failed, which fails nothing else. If the storage
// is to blame, that is kept for Leaked. Only the committer calls it, with the file at rest.
func (g *Graph) Leaks(err error) bool {
	if g.leaked == nil && storageFailed(err) {
		g.leaked = fmt.Errorf("no data is lost, but some space was not freed: %w", err)
	}
	return err != nil
}

// Leaked returns the first failure of the storage that has cost only space.
func (g *Graph) Leaked() error { return g.leaked }

// free frees what visit lists, or nothing if the structure is damaged or cannot be read.
func (c *commit) free(visit func(store.Visit) error) {
	before := len(c.freed)
	if c.g.Leaks(visit(func(_ string, addr, size int) { c.freed = append(c.freed, extent{addr, size}) })) {
		c.freed = c.freed[:before]
	}
}

func (c *commit) create(n *Node) error {
	if d := n.dataset.Load(); d != nil && len(d.External) > 0 {
		n.writeExternalNames(d.External)
	}
	s := n.spot()
	messages, flags, err := c.contents(n, s)
	if err == nil && n.links != nil {
		messages, err = c.appendLinks(messages, n, n.links, s)
	}
	if err != nil {
		return err
	}
	c.list = withCount(messages, n.count)
	c.store.Write(n.addr, c.anchor(s.size, flags, nil, c.list))
	c.freed = append(c.freed, n.disk.blocks...) // if it was written early
	return nil
}

func withCount(messages []message, count int) []message {
	if count == 1 {
		return messages
	}
	return slices.Insert(messages, 0, message{kind: uint16(format.MsgRefCount), flags: flagUnshareable, data: format.RefCount(count).Append(nil)})
}

// contents returns the messages and order flags that n's header is to have, except for changed links.
func (c *commit) contents(n *Node, s spot) ([]message, uint8, error) {
	list := c.list[:0]
	c.infos = c.infos[:0]
	relinked, reattributed := n.links != nil && n.links.changed, n.attrs != nil && n.attrs.changed
	for _, m := range n.messages {
		switch format.MessageType(m.kind) {
		case format.MsgLink, format.MsgLinkInfo, format.MsgSymbolTable:
			if relinked {
				continue
			}
		case format.MsgAttribute, format.MsgAttributeInfo:
			if reattributed {
				continue
			}
		}
		list = append(list, m)
	}
	if !reattributed {
		return upgrade(list, n, s), n.disk.flags & (headerTracksOrder | headerIndexesOrder), nil
	}
	var flags uint8
	if n.attrs.tracked {
		flags = headerTracksOrder
	}
	list, err := c.appendTable(list, n.attrs, s)
	return list, flags, err
}

// upgrade adds what the messages of a version 1 header lack to be those of version 2.
func upgrade(list []message, n *Node, s spot) []message {
	if !n.disk.old || s.split > 0 {
		return list
	}
	list = slices.DeleteFunc(list, func(m message) bool { return m.is(format.MsgAttributeInfo) })
	if find(list, format.MsgAttribute) == nil {
		return list
	}
	return append(list, message{kind: uint16(format.MsgAttributeInfo), flags: flagUnshareable, data: format.AttributeInfo(noStorage).Append(nil)})
}

func (c *commit) appendLinks(list []message, n *Node, t *table, s spot) ([]message, error) {
	if s.symbolic {
		return c.appendSymbols(list, n, t)
	}
	if find(list, format.MsgGroupInfo) == nil {
		list = append(list, defaultGroupInfo)
	}
	return c.appendTable(list, t, s)
}

// appendTable stores a changed table, and appends the messages that hold or locate it.
func (c *commit) appendTable(list []message, t *table, s spot) ([]message, error) {
	info, compact, err := c.storeTable(t, s.compactOnly&t.kind.part != 0)
	if err != nil {
		return nil, err
	}
	info.TrackOrder, info.MaxOrder = t.tracked, t.next
	from, flags := len(c.infos), uint8(0)
	switch {
	case t.kind == linkTable:
		c.infos = info.Append(c.infos)
	case s.compactOnly&partAttributes == 0 && (len(compact) > 0 || info.Heap != format.Undefined):
		c.infos, flags = format.AttributeInfo(info).Append(c.infos), flagUnshareable
	}
	if len(c.infos) > from {
		list = append(list, message{kind: uint16(t.kind.info), flags: flags, data: c.infos[from:]})
	}
	for i := range compact {
		e := &compact[i]
		m := message{kind: uint16(t.kind.item), flags: e.flags, data: e.raw}
		if t.kind == attributeTable {
			m.order = uint16(min(e.order, lastAttrOrder))
		}
		list = append(list, m)
	}
	return list, nil
}

// storeTable returns either where the table is stored, or the entries that the header is to hold.
func (c *commit) storeTable(t *table, compactOnly bool) (format.LinkInfo, []entry, error) {
	d, _ := t.base.(*dense)
	if t.layered() {
		var err error
		if d.worthRebuilding(t.entries) {
			err = t.absorb()
		}
		if storageFailed(err) {
			return noStorage, nil, err
		}
		if t.layered() {
			info, err := d.apply(t.entries)
			if err == nil {
				c.g.carry(d, info)
			}
			return info, nil, err
		}
	}
	// A symbol table is left alone: entries in other groups may cache its addresses.
	if d != nil {
		c.free(d.visit)
	}
	size, live := 0, withoutRemoved(t.entries)
	for i := range live {
		size += len(live[i].raw)
	}
	t.entries, t.index = live, nil
	sortEntries(live, ByCreation, true)
	if compactOnly || len(live) <= maxCompact && size <= maxCompactBytes {
		return noStorage, live, nil
	}
	info, err := c.g.buildDense(t.kind, live)
	return info, nil, err
}
