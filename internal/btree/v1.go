package btree

import (
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// V1 is a version 1 B-tree (specification III.A.1). It is read-only, and safe for concurrent use.
type V1 struct {
	store    *store.Store
	root     int
	nodeType byte
	keySize  int
	usualK   int // sizes the first read of a node
	cache    Cache[int, *v1Node]
}

// Item is a child of a version 1 leaf: a symbol table node or a chunk.
type Item struct {
	Addr int
	Key  []byte // the key to its left, read-only
}

const (
	groupNodes = 0
	chunkNodes = 1
	anyLevel   = -1
)

// v1Node has a key before each child, and one after the last (specification III.A.1).
type v1Node struct {
	level    int
	keys     []byte
	children []int
}

// GroupTree returns the tree of a symbol table. Its keys are offsets of names in the local heap.
func GroupTree(s *store.Store, addr int) *V1 {
	return &V1{store: s, root: addr, nodeType: groupNodes, keySize: s.Sizes().Length, usualK: format.DefaultBTreeK.GroupInternal}
}

// ChunkTree returns the chunk index of a dataset of the given rank. Its keys hold a chunk's size,
// its filter mask, and rank+1 offsets.
func ChunkTree(s *store.Store, addr, rank int) *V1 {
	return &V1{store: s, root: addr, nodeType: chunkNodes, keySize: 8 + 8*(rank+1), usualK: format.DefaultBTreeK.ChunkInternal}
}

func (t *V1) key(n *v1Node, i int) []byte { return n.keys[i*t.keySize : (i+1)*t.keySize] }

func (t *V1) prefixSize() int { return 8 + 2*t.store.Sizes().Offset }

func (t *V1) nodeSize(children int) int {
	return t.prefixSize() + children*(t.store.Sizes().Offset+t.keySize) + t.keySize
}

func (t *V1) load(addr, level int) (*v1Node, error) {
	n, ok := t.cache.Get(addr)
	if !ok {
		var err error
		if n, err = t.readNode(addr); err != nil {
			return nil, fmt.Errorf("version 1 B-tree node at %#x: %w", addr, err)
		}
		t.cache.Put(addr, n, len(n.keys)+8*len(n.children))
	}
	if level != anyLevel && n.level != level {
		return nil, errs.Corrupt("B-tree node at %#x: level %d below a node of level %d", addr, n.level, level+1)
	}
	return n, nil
}

func (t *V1) readNode(addr int) (*v1Node, error) {
	b, err := t.store.ReadUpTo(addr, t.nodeSize(2*t.usualK))
	if err != nil {
		return nil, err
	}
	if len(b) < t.prefixSize() || string(b[:4]) != "TREE" || b[4] != t.nodeType {
		return nil, errs.Corrupt("wrong signature or type")
	}
	count := int(binary.LittleEndian.Uint16(b[6:]))
	if size := t.nodeSize(count); size > len(b) {
		if b, err = t.store.Read(addr, size); err != nil {
			return nil, err
		}
	}
	n := &v1Node{level: int(b[5]), keys: make([]byte, 0, (count+1)*t.keySize), children: make([]int, count)}
	in := format.NewCursor(b[t.prefixSize():], t.store.Sizes())
	for i := range n.children {
		n.keys = append(n.keys, in.Bytes(t.keySize)...)
		n.children[i] = in.Addr()
	}
	n.keys = append(n.keys, in.Bytes(t.keySize)...)
	return n, in.Err()
}

// search returns the only child of n that can hold what is sought. A group's child holds the names
// up to and including the key on its right; a chunk tree's, those from the key on its left.
func (t *V1) search(n *v1Node, compare Compare) (int, error) {
	i := 0
	for end := len(n.children) - 1; i < end; {
		middle := (i + end) / 2
		order, err := compare(t.key(n, middle+1))
		switch {
		case err != nil:
			return 0, err
		case order < 0 || order == 0 && t.nodeType == chunkNodes:
			i = middle + 1
		default:
			end = middle
		}
	}
	return i, nil
}

// Find returns the only item that can hold what is sought; the caller looks whether it does. If the
// tree is empty, its Addr is Undefined.
func (t *V1) Find(compare Compare) (Item, error) {
	item, _, _, err := t.FindNear(compare)
	return item, err
}

// FindNear is Find, but also returns the packed left keys and the addresses of that leaf's items.
func (t *V1) FindNear(compare Compare) (item Item, keys []byte, addrs []int, err error) {
	none := Item{Addr: format.Undefined}
	for addr, level := t.root, anyLevel; ; {
		n, err := t.load(addr, level)
		if err != nil || len(n.children) == 0 {
			return none, nil, nil, err
		}
		i, err := t.search(n, compare)
		if err != nil {
			return none, nil, nil, err
		}
		if n.level == 0 {
			return Item{n.children[i], t.key(n, i)}, n.keys[:len(n.keys)-t.keySize], n.children, nil
		}
		addr, level = n.children[i], n.level-1
	}
}

// All yields every item in order. An error ends the sequence.
func (t *V1) All() iter.Seq2[Item, error] { return t.From(beforeAll) }

// From yields the item that Find returns, and all after it.
func (t *V1) From(compare Compare) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		w := v1Walk{tree: t, seen: map[int]bool{}, item: func(item Item) bool { return yield(item, nil) }}
		if _, err := w.walk(t.root, anyLevel, compare); err != nil {
			yield(Item{}, err)
		}
	}
}

// Visit lists the tree's nodes, but not its items. Each has room for 2k children, where k is the
// file's setting for this kind of tree.
func (t *V1) Visit(k int, fn store.Visit) error {
	w := v1Walk{tree: t, seen: map[int]bool{}, item: func(Item) bool { return true }}
	w.node = func(addr int, n *v1Node) { fn("B-tree node", addr, t.nodeSize(max(2*k, len(n.children)))) }
	_, err := w.walk(t.root, anyLevel, beforeAll)
	return err
}

type v1Walk struct {
	tree *V1
	seen map[int]bool
	node func(addr int, n *v1Node) // may be nil
	item func(Item) bool
}

func (w *v1Walk) walk(addr, level int, from Compare) (more bool, err error) {
	if w.seen[addr] {
		return false, errs.Corrupt("B-tree node at %#x: it has two parents", addr)
	}
	w.seen[addr] = true
	n, err := w.tree.load(addr, level)
	if err != nil {
		return false, err
	}
	if w.node != nil {
		w.node(addr, n)
	}
	i, err := w.tree.search(n, from)
	for more = err == nil; more && i < len(n.children); i, from = i+1, beforeAll {
		if n.level == 0 {
			more = w.item(Item{n.children[i], w.tree.key(n, i)})
		} else {
			more, err = w.walk(n.children[i], n.level-1, from)
		}
	}
	return more, err
}
