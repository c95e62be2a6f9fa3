package object

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
)

// Order is the order of a listing.
type Order int

// The orders. Where creation order is not tracked, ByCreation is the order of storage.
const (
	ByName Order = iota
	ByCreation
)

const (
	maxCompact      = 8       // entries that stay in the header
	maxCompactBytes = 8 << 10 // a continuation is copied at every change, so it must stay small
	lastAttrOrder   = math.MaxUint16
)

// tableKind is what differs between the storage of links and of attributes.
type tableKind struct {
	what                 string
	item, info           format.MessageType
	part                 part
	heap                 heap.Kind
	treeType             int
	recordSize           int // of the name index (III.A.2, types 5 and 8)
	idAt, idSize, hashAt int
}

var (
	linkTable = &tableKind{
		what: "link", item: format.MsgLink, info: format.MsgLinkInfo, part: partLinks, heap: heap.Links,
		treeType: btree.LinkNames, recordSize: 11, idAt: 4, idSize: 7, hashAt: 0,
	}
	attributeTable = &tableKind{
		what: "attribute", item: format.MsgAttribute, info: format.MsgAttributeInfo, part: partAttributes, heap: heap.Attributes,
		treeType: btree.AttributeNames, recordSize: 17, idAt: 0, idSize: 8, hashAt: 13,
	}
)

// entry is a link or an attribute, kept encoded.
type entry struct {
	name    string
	raw     []byte // the message; nil once removed
	order   int
	flags   uint8 // of the message
	pending bool  // set since the last commit
	shadows bool  // the table's base has an entry of this name
}

// base is storage outside the header.
type base interface {
	find(name string) (e entry, ok bool, err error)
	all() ([]entry, error) // in the order of storage
	visit(fn store.Visit) error
}

// table holds the links or the attributes of one object.
type table struct {
	kind     *tableKind
	base     base
	entries  []entry   // all there are, or, over a base that is not absorbed, the edits
	index    nameIndex // into entries, once there are many
	departed []entry   // published links that were removed
	next     int       // creation order
	tracked  bool
	absorbed bool // entries has taken in the base
	owned    bool // ready for edits
	changed  bool
}

// parse makes an entry of a message, which may be kept in the heap of shared messages.
func (g *Graph) parse(kind *tableKind, m *message) (entry, error) {
	e := entry{order: int(m.order), flags: m.flags &^ flagShared}
	var name []byte
	var err error
	if e.raw, _, err = g.contents(m); err != nil {
		return e, err
	}
	if kind == linkTable {
		name, err = format.LinkName(e.raw)
		e.order = linkOrder(e.raw)
	} else {
		name, err = format.AttributeName(e.raw)
	}
	e.name = unsafe.String(unsafe.SliceData(name), len(name)) // messages never change
	return e, err
}

// table returns the loaded table of a kind. It needs n.mu, or the graph to itself.
func (n *Node) table(kind *tableKind) (*table, error) {
	slot := &n.attrs
	if kind == linkTable {
		if err := n.expect(KindGroup); err != nil {
			return nil, err
		}
		slot = &n.links
	}
	switch {
	case *slot != nil:
	case !n.stored():
		*slot = new(table).empty(kind)
	default:
		t := new(table)
		if err := t.load(n, kind); err != nil {
			return nil, n.wrap(err)
		}
		*slot = t
	}
	return *slot, nil
}

// empty makes t the table of a fresh object, and returns it.
func (t *table) empty(kind *tableKind) *table {
	*t = table{kind: kind, entries: t.entries[:0], tracked: true, owned: true, changed: true}
	return t
}

func (t *table) load(n *Node, kind *tableKind) (err error) {
	t.kind = kind
	info, err := n.info(kind)
	if err != nil {
		return err
	}
	t.tracked, t.next = info.TrackOrder, info.MaxOrder
	if kind == attributeTable && find(n.disk.messages, kind.info) == nil { // no attributes yet
		t.tracked = n.disk.tracksOrder()
	}
	if t.base, err = n.openBase(kind, info); t.base != nil || err != nil {
		return err
	}
	count := 0
	for i := range n.disk.messages {
		if n.disk.messages[i].is(kind.item) {
			count++
		}
	}
	t.entries = make([]entry, 0, count)
	for i := range n.disk.messages {
		if m := &n.disk.messages[i]; m.is(kind.item) {
			e, err := n.g.parse(kind, m)
			if err != nil {
				return err
			}
			t.entries = append(t.entries, e)
		}
	}
	return nil
}

var noStorage = format.LinkInfo{Heap: format.Undefined, NameIndex: format.Undefined, OrderIndex: format.Undefined}

// info decodes the link or attribute info message on disk.
func (n *Node) info(kind *tableKind) (format.LinkInfo, error) {
	m := find(n.disk.messages, kind.info)
	switch {
	case m != nil && kind == linkTable:
		return format.DecodeLinkInfo(m.data, n.g.sizes)
	case m == nil || n.disk.old: // version 1 headers have compact attributes only
		return noStorage, nil
	}
	info, err := format.DecodeAttributeInfo(m.data, n.g.sizes)
	return format.LinkInfo(info), err
}

// openBase returns nil if the entries are in the header.
func (n *Node) openBase(kind *tableKind, info format.LinkInfo) (base, error) {
	if info.Heap != format.Undefined {
		return n.g.openDense(kind, info)
	}
	if kind == linkTable && !n.fresh && find(n.disk.messages, kind.info) == nil {
		return n.g.openSymbols(find(n.disk.messages, format.MsgSymbolTable))
	}
	return nil, nil
}

// layered reports whether entries holds only the edits to base.
func (t *table) layered() bool { return t.base != nil && !t.absorbed }

// position returns where entries has name, removed or not, or -1.
func (t *table) position(name string) int {
	const searchable = 16
	if t.index == nil && len(t.entries) > searchable {
		t.index = indexOf(t.entries)
	}
	if t.index != nil {
		return t.index.find(t.entries, name)
	}
	for i := range t.entries {
		if t.entries[i].name == name {
			return i
		}
	}
	return -1
}

// place is the result of a search, and where put records a change.
type place struct {
	entry     // raw is nil if there is none
	at    int // in entries, or -1
}

func (t *table) find(name string) (place, error) {
	if i := t.position(name); i >= 0 {
		return place{t.entries[i], i}, nil
	}
	if !t.layered() {
		return place{at: -1}, nil
	}
	e, ok, err := t.base.find(name)
	e.shadows = ok
	return place{e, -1}, err
}

// put records e, which may be a removal, at the place found for its name.
func (t *table) put(g *Graph, p place, e entry) {
	e.shadows, e.pending, t.changed = p.shadows, true, true
	if p.at >= 0 {
		t.entries[p.at] = e
		return
	}
	const least = 3
	switch n := len(t.entries); {
	case n < cap(t.entries):
	case n == 0: // tables that follow each other tend to be alike
		t.entries = g.entries.take(min(max(g.lastLen[t.kind.part], least), maxCompact))[:0]
	default:
		t.entries = slices.Grow(t.entries, 2*n) // append alone grows a long slice slowly
	}
	g.lastLen[t.kind.part] = len(t.entries) + 1
	if t.index != nil {
		t.index = t.index.add(e.name, len(t.entries))
	}
	t.entries = append(t.entries, e)
}

// list returns a copy of the entries.
func (t *table) list(order Order) (all []entry, err error) {
	if t.layered() {
		if all, err = t.base.all(); err != nil {
			return nil, err
		}
		if len(t.entries) > 0 {
			all = slices.DeleteFunc(all, func(e entry) bool { return t.position(e.name) >= 0 })
		}
	}
	all = slices.Grow(all, len(t.entries))
	for _, e := range t.entries {
		if e.raw != nil {
			all = append(all, e)
		}
	}
	sortEntries(all, order, t.tracked || t.owned || t.kind == attributeTable)
	return all, nil
}

// withoutRemoved works in place.
func withoutRemoved(entries []entry) []entry {
	for i := range entries {
		if entries[i].raw == nil {
			return slices.DeleteFunc(entries, func(e entry) bool { return e.raw == nil })
		}
	}
	return entries
}

func byName(a, b entry) int  { return strings.Compare(a.name, b.name) }
func byOrder(a, b entry) int { return cmp.Compare(a.order, b.order) }

func sortEntries(all []entry, order Order, numbered bool) {
	for i := 1; i < len(all); i++ { // most lists are in order already
		switch a, b := &all[i-1], &all[i]; {
		case order == ByName && a.name > b.name:
			slices.SortFunc(all, byName)
			return
		case order == ByCreation && numbered && a.order > b.order:
			slices.SortStableFunc(all, byOrder)
			return
		}
	}
}
