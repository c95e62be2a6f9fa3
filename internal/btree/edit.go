package btree

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/h5/h5/internal/errs"
)

// An edit first finds its path, which is where the caller's comparison can fail, and only then
// changes a node. On the way back up, each parent rebalances the child that the path went through.

// maxEditedNode bounds the memory that a stored node size can claim.
const maxEditedNode = 1 << 20

// path holds a position in each node from the root down. The last is that of a record.
type path []int

func (t *Tree) editable(depth int) error {
	if t.broken != nil {
		return t.broken
	}
	if depth == len(t.levels) && !t.addLevel() || t.levels[depth].most < 2 || t.params.NodeSize > maxEditedNode {
		return errs.Unsupported("B-tree at %#x: cannot edit nodes of %d bytes with records of %d",
			t.addr, t.params.NodeSize, t.params.RecordSize)
	}
	return nil
}

// locate returns the path to the matching record, or to where it belongs, and a copy of that record.
func (t *Tree) locate(p path, compare Compare) (path, []byte, error) {
	if err := t.editable(t.depth); err != nil || t.Len() == 0 {
		return append(p, 0), nil, err
	}
	for c, depth := t.root, t.depth; ; depth-- {
		n, err := t.load(c, depth)
		if err != nil {
			return nil, nil, err
		}
		i, found, err := t.search(n, compare)
		p = append(p, i)
		if found {
			return p, bytes.Clone(t.record(n, i)), nil
		}
		if err != nil || depth == 0 {
			return p, nil, err
		}
		c = n.children[i]
	}
}

// Put adds a copy of record, or replaces the one that matches and returns that.
func (t *Tree) Put(compare Compare, record []byte) (old []byte, err error) {
	size := t.params.RecordSize
	if len(record) != size {
		return nil, fmt.Errorf("a record of %d bytes for a B-tree whose records have %d", len(record), size)
	}
	p, old, err := t.locate(make(path, 0, 8), compare)
	if err != nil {
		return old, err
	}
	return old, t.change(p, func(n *node, i int) {
		n.records = slices.Replace(n.records, i*size, i*size+len(old), record...)
	})
}

// Append adds packed records, which must be in order and sort after all that the tree has. It is
// the fast way to build a tree, and leaves its nodes full.
func (t *Tree) Append(records []byte) error {
	size := t.params.RecordSize
	if err := t.editable(t.depth); err != nil {
		return err
	}
	if len(records)%size != 0 {
		return fmt.Errorf("%d bytes of records for a B-tree whose records have %d", len(records), size)
	}
	var p path
	for len(records) > 0 {
		p = t.toLastLeaf(p[:0])
		err := t.change(p, func(n *node, count int) {
			take := min(max(t.levels[0].most+1-count, 1)*size, len(records))
			n.records, records = append(n.records, records[:take]...), records[take:]
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Delete removes the record that matches and returns it, or nil if there is none.
func (t *Tree) Delete(compare Compare) (old []byte, err error) {
	p, old, err := t.locate(make(path, 0, 8), compare)
	if old == nil {
		return nil, err
	}
	size := t.params.RecordSize
	if len(p) > t.depth {
		return old, t.change(p, func(n *node, i int) { n.records = slices.Delete(n.records, i*size, (i+1)*size) })
	}
	// A record of an internal node gives way to its predecessor, the last of a leaf.
	var slot []byte
	if err := t.change(p, func(n *node, i int) { slot = t.record(n, i) }); err != nil {
		return nil, err
	}
	return old, t.change(t.toLastLeaf(p), func(n *node, count int) {
		copy(slot, t.record(n, count-1))
		n.records = n.records[:(count-1)*size]
	})
}

// last stands in a path for the position after a node's last record.
const last = -1

// toLastLeaf extends p to the end of the last leaf below it.
func (t *Tree) toLastLeaf(p path) path {
	for len(p) <= t.depth {
		p = append(p, last)
	}
	return p
}

// change applies fn to the node at the end of p. If that is a leaf, it then restores the balance.
func (t *Tree) change(p path, fn func(n *node, i int)) error {
	t.dirty = true
	if t.Len() == 0 {
		t.root.edited = t.newNode(0)
	}
	err := t.descend(&t.root, t.depth, p, fn)
	if err == nil && len(p) > t.depth {
		err = t.balanceRoot()
	}
	t.broken = err
	return err
}

func (t *Tree) descend(c *child, depth int, p path, fn func(n *node, i int)) error {
	n, err := t.own(c, depth)
	if err != nil {
		return err
	}
	i := p[0]
	if i == last {
		i = c.count
	}
	if len(p) == 1 {
		fn(n, i)
		t.recount(c)
		return nil
	}
	before := n.children[i].total
	if err := t.descend(&n.children[i], depth-1, p[1:], fn); err != nil {
		return err
	}
	c.total += n.children[i].total - before
	if len(p) > depth {
		err = t.balance(n, i, depth-1)
		c.count = t.count(n)
	}
	return err
}

func (t *Tree) newNode(depth int) *node {
	return &node{records: make([]byte, 0, (t.levels[depth].room+1)*t.params.RecordSize)}
}

// own returns c's node for editing, and frees its place on disk.
func (t *Tree) own(c *child, depth int) (*node, error) {
	if c.edited != nil {
		return c.edited, nil
	}
	n, err := t.load(*c, depth)
	if err != nil {
		return nil, err
	}
	t.cache.remove(c.addr)
	t.store.Free(c.addr, t.params.NodeSize)
	c.edited = n
	return n, nil
}

func (t *Tree) recount(c *child) {
	c.count = t.count(c.edited)
	c.total = c.count
	for i := range c.edited.children {
		c.total += c.edited.children[i].total
	}
}
