package object

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
)

const (
	symbolNodeStart = "SNOD\x01"
	symbolNodeHead  = 8
	scratchPadSize  = 16
	cachesSoftLink  = 2
)

// symbols is an old-style group: a B-tree of symbol table nodes, and a heap of names (III.B, C).
// It hands out its entries as link messages with native sizes.
type symbols struct {
	g     *Graph
	tree  *btree.V1
	names *heap.Local
}

func (g *Graph) openSymbols(m *message) (base, error) {
	table, err := format.DecodeSymbolTable(m.data, g.sizes)
	if err != nil {
		return nil, err
	}
	names, err := heap.OpenLocal(g.store, table.Heap)
	if err != nil {
		return nil, err
	}
	return &symbols{g, btree.GroupTree(g.store, table.BTree), names}, nil
}

func symbolSize(s format.Sizes) int { return s.Length + s.Offset + 8 + scratchPadSize }

// node returns the packed entries of a symbol table node.
func (s *symbols) node(addr int) ([]byte, error) {
	const usualEntries = 8
	size := symbolSize(s.g.sizes)
	b, err := s.g.store.ReadUpTo(addr, symbolNodeHead+usualEntries*size)
	if err != nil {
		return nil, err
	}
	if len(b) < symbolNodeHead || string(b[:len(symbolNodeStart)]) != symbolNodeStart {
		return nil, errs.Corrupt("symbol table node at %#x: wrong signature or version", addr)
	}
	used := size * int(binary.LittleEndian.Uint16(b[symbolNodeHead-2:]))
	if b = b[symbolNodeHead:]; used <= len(b) {
		return b[:used], nil
	}
	return s.g.store.Read(addr+symbolNodeHead, used)
}

// name returns the name whose offset starts b, which is a key or an entry.
func (s *symbols) name(b []byte) ([]byte, error) {
	c := format.NewCursor(b, s.g.sizes)
	offset := c.Length()
	if c.Err() != nil {
		return nil, c.Err()
	}
	return s.names.Bytes(offset)
}

func (s *symbols) entry(b []byte) (entry, error) {
	name, err := s.name(b)
	if err != nil {
		return entry{}, err
	}
	c := format.NewCursor(b[s.g.sizes.Length:], s.g.sizes)
	l := format.Link{Name: string(name), Addr: c.Addr()}
	if c.U32() == cachesSoftLink {
		c.Skip(4)
		l.Kind = format.Soft
		l.Target, err = s.names.String(c.U32())
		c.Fail(err)
		c.Fail(fits("target of a soft link", len(l.Target)))
	}
	if l.Name == "" {
		c.Fail(errs.Corrupt("a symbol table entry has no name"))
	}
	return entry{name: l.Name, raw: l.Append(make([]byte, 0, len(l.Name)+len(l.Target)+16))}, c.Err()
}

func (s *symbols) find(name string) (entry, bool, error) {
	compare := func(b []byte) (int, error) {
		stored, err := s.name(b)
		return strings.Compare(string(stored), name), err
	}
	item, err := s.tree.Find(compare)
	if err != nil || item.Addr == format.Undefined {
		return entry{}, false, err
	}
	packed, err := s.node(item.Addr)
	for b := range slices.Chunk(packed, symbolSize(s.g.sizes)) {
		if order, err := compare(b); err != nil || order == 0 {
			e, err := s.entry(b)
			return e, err == nil, err
		}
	}
	return entry{}, false, err
}

// eachNode calls fn with every symbol table node, in order.
func (s *symbols) eachNode(fn func(addr int, packed []byte) error) error {
	total := 0
	for item, err := range s.tree.All() {
		var packed []byte
		if err == nil {
			packed, err = s.node(item.Addr)
		}
		if total += len(packed); err == nil && total > s.g.store.Size() {
			err = errs.Corrupt("the symbol table node at %#x overlaps others", item.Addr)
		}
		if err == nil {
			err = fn(item.Addr, packed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *symbols) all() (all []entry, err error) {
	total := 0
	err = s.eachNode(func(addr int, packed []byte) error {
		for b := range slices.Chunk(packed, symbolSize(s.g.sizes)) {
			e, err := s.entry(b)
			if err != nil {
				return err
			}
			if total += len(e.name); total > s.g.store.Size() {
				return errs.Corrupt("the names of the symbol table node at %#x overlap others", addr)
			}
			e.order = len(all)
			all = append(all, e)
		}
		return nil
	})
	return all, err
}

func (s *symbols) visit(fn store.Visit) error {
	k, err := s.g.treeWidths()
	if err != nil {
		return err
	}
	s.names.Visit(fn)
	if err := s.tree.Visit(k.GroupInternal, fn); err != nil {
		return err
	}
	return s.eachNode(func(addr int, _ []byte) error {
		fn("symbol table node", addr, symbolNodeHead+2*k.GroupLeaf*symbolSize(s.g.sizes))
		return nil
	})
}

// appendHeapString appends text as a local heap holds it.
func appendHeapString(b []byte, text string) []byte {
	return append(append(b, text...), make([]byte, 8-len(text)%8)...)
}

// writeLocalHeap stores a full local heap (III.D) and returns its address.
func (g *Graph) writeLocalHeap(data []byte) int {
	const headSize, noFreeBlock = 32, 1
	addr := g.store.Alloc(headSize + len(data))
	b := format.AppendUint([]byte("HEAP\x00\x00\x00\x00"), len(data), 8)
	b = format.AppendAddr(format.AppendUint(b, noFreeBlock, 8), addr+headSize)
	g.store.Write(addr, append(b, data...))
	return addr
}

// symbolChild is a node of a symbol table, with the heap offset of the last name below it.
type symbolChild struct{ addr, lastName int }

// appendSymbols stores t as a whole symbol table, for a group whose header can hold nothing else.
func (c *commit) appendSymbols(list []message, n *Node, t *table) ([]message, error) {
	k, err := c.g.treeWidths()
	if err != nil {
		return nil, err
	}
	entries, err := t.list(ByName)
	if err != nil {
		return nil, err
	}
	names := appendHeapString(nil, "")
	var children []symbolChild
	for some := range slices.Chunk(entries, 2*max(k.GroupLeaf, 1)) {
		b := make([]byte, 0, symbolNodeHead+2*k.GroupLeaf*symbolSize(format.Native))
		child := symbolChild{addr: c.store.Alloc(cap(b))}
		b = format.AppendUint(append(b, symbolNodeStart+"\x00"...), len(some), 2)
		for _, e := range some {
			l, err := n.decodeLink(&e)
			if err != nil {
				return nil, err
			}
			child.lastName, names = len(names), appendHeapString(names, l.Name)
			cache, target := 0, 0
			if l.Kind == format.Soft {
				l.Addr, cache, target, names = format.Undefined, cachesSoftLink, len(names), appendHeapString(names, l.Target)
			}
			b = format.AppendAddr(format.AppendUint(b, child.lastName, 8), l.Addr)
			b = format.AppendUint(format.AppendUint(b, cache, 8), target, scratchPadSize)
		}
		c.store.Write(child.addr, b[:cap(b)])
		children = append(children, child)
	}
	for level := 0; level == 0 || len(children) > 1; level++ {
		children = c.writeSymbolLevel(children, level, 2*max(k.GroupInternal, 1))
	}
	table := format.SymbolTable{BTree: children[0].addr, Heap: c.g.writeLocalHeap(names)}
	return append(list, message{kind: uint16(format.MsgSymbolTable), data: table.Append(nil)}), nil
}

// writeSymbolLevel writes one level of a version 1 B-tree (III.A.1), and returns its nodes.
func (c *commit) writeSymbolLevel(children []symbolChild, level, width int) []symbolChild {
	nodes := make([]symbolChild, max((len(children)+width-1)/width, 1))
	size := 32 + 16*width
	first, key := c.store.Alloc(size*len(nodes)), 0
	addr := func(i int) int {
		if i < 0 || i == len(nodes) {
			return format.Undefined
		}
		return first + i*size
	}
	for i := range nodes {
		some := children[i*width : min((i+1)*width, len(children))]
		b := format.AppendUint(append(append(make([]byte, 0, size), "TREE"...), 0, byte(level)), len(some), 2)
		b = format.AppendUint(format.AppendAddr(format.AppendAddr(b, addr(i-1)), addr(i+1)), key, 8)
		for _, child := range some {
			key = child.lastName
			b = format.AppendUint(format.AppendAddr(b, child.addr), key, 8)
		}
		nodes[i] = symbolChild{addr(i), key}
		c.store.Write(addr(i), b[:size])
	}
	return nodes
}
