package object

import (
	"cmp"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
)

// Visit verifies and lists what the object has on disk: its header, the storage of its links and
// attributes, and the names of its external files. Elements and chunk indexes are left out.
func (n *Node) Visit(fn store.Visit) error {
	_, err := view(n, func(n *Node) (struct{}, error) { return struct{}{}, n.wrap(n.visit(fn, true)) })
	return err
}

func (n *Node) visit(fn store.Visit, symbolTables bool) error {
	if !n.stored() {
		fn("object header", n.addr, store.AnchorSize)
		return nil
	}
	fn("object header", n.addr, len(n.disk.first))
	for _, b := range n.disk.blocks {
		fn("object header continuation", b.addr, b.size)
	}
	for _, kind := range []*tableKind{linkTable, attributeTable} {
		if kind == linkTable && (n.kind != KindGroup || !symbolTables && find(n.disk.messages, kind.info) == nil) {
			continue
		}
		info, err := n.info(kind)
		if err != nil {
			return err
		}
		b, err := n.openBase(kind, info)
		if b != nil {
			err = b.visit(fn)
		}
		if err != nil {
			return err
		}
	}
	var external format.ExternalFiles
	var err error
	if !decodeInto(&external, n, format.MsgExternalFiles, format.DecodeExternalFiles, &err) || err != nil {
		return err
	}
	names, err := heap.OpenLocal(n.g.store, external.Heap)
	if err == nil {
		names.Visit(fn)
	}
	return err
}

// VisitExtension verifies and lists the superblock extension and the shared messages.
func (g *Graph) VisitExtension(fn store.Visit) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	n, err := g.extensionNode()
	if n == nil {
		return err
	}
	at, indexes, err := g.sharedIndexes()
	if err = cmp.Or(err, n.visit(fn, true)); err != nil || at.size == 0 {
		return err
	}
	fn("shared message table", at.addr, at.size)
	for _, index := range indexes {
		if err := g.visitSharedIndex(index, fn); err != nil {
			return err
		}
	}
	return nil
}

func (g *Graph) visitSharedIndex(index sharedIndex, fn store.Visit) error {
	if index.addr == format.Undefined {
		return nil
	}
	messages, err := heap.OpenFractal(g.store, index.heap)
	if err == nil {
		err = messages.Visit(fn)
	}
	if err != nil {
		return err
	}
	if !index.isTree {
		record := 5 + max(12, 4+g.sizes.Offset)
		fn("shared message list", index.addr, len("SMLI")+index.listMax*record+checksumSize)
		return nil
	}
	tree, err := btree.Open(g.store, index.addr)
	if err != nil {
		return err
	}
	return tree.Visit(fn)
}

// bury frees what a dead object had, as far as its extent is certain. Symbol tables and version 1
// chunk trees stay, since the sizes of their nodes are not stored with them.
func (c *commit) bury(n *Node) {
	if n.kind == KindDatatype && n.disk.old { // early writers did not always count its users
		return
	}
	if c.free(func(fn store.Visit) error { return n.visit(fn, false) }); n.kind == KindDataset {
		c.free(n.visitElements)
	}
}

func (n *Node) visitElements(fn store.Visit) error {
	d, s := n.dataset.Load(), n.g.store // decoded at the death, while its datatype lived
	if d == nil || d.Layout.Addr == format.Undefined || d.Layout.Addr == 0 {
		return nil
	}
	l := d.Layout
	if l.Class == format.Contiguous && l.Size == d.bytes() {
		fn("contiguous data", l.Addr, l.Size)
		return s.Check(l.Addr, l.Size)
	}
	if l.Class != format.Chunked {
		return nil
	}
	index, err := chunkindex.Open(s, l, chunkindex.Geometry{Dims: d.Space.Dims, MaxDims: d.Space.MaxDims, Filtered: len(d.Filters) > 0})
	if err != nil {
		return err
	}
	blocks := fn
	if l.Index == format.BTreeV1 {
		blocks = func(string, int, int) {}
	}
	if err := index.Visit(blocks); err != nil {
		return err
	}
	for chunk, err := range index.All() {
		if err == nil {
			err = s.Check(chunk.Addr, chunk.Size)
		}
		if err != nil {
			return err
		}
		fn("chunk", chunk.Addr, chunk.Size)
	}
	return nil
}
