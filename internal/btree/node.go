package btree

import (
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// node is a leaf, or an internal node with one more child than it has records
// (specification III.A.2).
type node struct {
	records  []byte
	children []child
}

// child points at a node: on disk at addr, or in memory if it has been edited.
type child struct {
	addr         int
	count, total int // records in the node, and in it and all below
	edited       *node
}

var noChild = child{addr: format.Undefined}

// checkedNode is a node with all that it was checked against when it was read.
type checkedNode struct {
	*node
	against nodeKey
}

type nodeKey struct{ count, total, depth int }

func (c child) key(depth int) nodeKey { return nodeKey{c.count, c.total, depth} }

func (t *Tree) count(n *node) int { return len(n.records) / t.params.RecordSize }

func (t *Tree) record(n *node, i int) []byte {
	size := t.params.RecordSize
	return n.records[i*size : (i+1)*size : (i+1)*size]
}

func (t *Tree) load(c child, depth int) (*node, error) {
	if c.edited != nil {
		return c.edited, nil
	}
	if n, ok := t.cache.Get(c.addr); ok && n.against == c.key(depth) {
		return n.node, nil
	}
	n, err := t.readNode(c, depth)
	if err == nil {
		t.keep(c, depth, n)
	}
	return n, err
}

func (t *Tree) keep(c child, depth int, n *node) {
	const childSize = 32
	t.cache.Put(c.addr, checkedNode{n, c.key(depth)}, cap(n.records)+childSize*cap(n.children))
}

func nodeNames(depth int) (signature, what string) {
	if depth == 0 {
		return "BTLF", "B-tree leaf"
	}
	return "BTIN", "B-tree node"
}

func (t *Tree) readNode(c child, depth int) (*node, error) {
	signature, what := nodeNames(depth)
	if c.count < 1 || c.count > t.levels[depth].room {
		return nil, errs.Corrupt("%s at %#x: it cannot hold %d records", what, c.addr, c.count)
	}
	end := nodePrefix + c.count*t.params.RecordSize
	b, err := ReadBlock(t.store, signature, what, c.addr, end+(c.count+1)*t.pointerSize(depth)+checksumSize)
	if err != nil {
		return nil, err
	}
	if int(b[5]) != t.params.Type {
		return nil, errs.Corrupt("%s at %#x: records of type %d in a tree of type %d", what, c.addr, b[5], t.params.Type)
	}
	n := &node{records: b[nodePrefix:end]}
	missing := c.total - c.count
	if depth > 0 {
		n.children = make([]child, c.count+1)
		in := format.NewCursor(b[end:], t.store.Sizes())
		countWidth, totalWidth := format.Width(t.levels[0].room), t.levels[depth-1].totalWidth
		for i := range n.children {
			below := child{addr: in.Addr(), count: in.Uint(countWidth)}
			below.total = below.count
			if totalWidth > 0 {
				below.total = in.Uint(totalWidth)
			}
			if in.Err() != nil || below.total < below.count || below.total > missing {
				return nil, errs.Corrupt("%s at %#x: child %d has a wrong address or count", what, c.addr, i)
			}
			missing -= below.total
			n.children[i] = below
		}
	}
	if missing != 0 {
		return nil, errs.Corrupt("%s at %#x: it lacks the %d records that its parent counts", what, c.addr, c.total)
	}
	return n, nil
}

// appendNode appends n, padded to the node size.
func (t *Tree) appendNode(b []byte, n *node, depth int) []byte {
	start := len(b)
	signature, _ := nodeNames(depth)
	b = append(append(b, signature...), 0, byte(t.params.Type))
	b = append(b, n.records...)
	for _, c := range n.children {
		b = format.AppendUint(b, c.addr, t.store.Sizes().Offset)
		b = format.AppendUint(b, c.count, format.Width(t.levels[0].room))
		b = format.AppendUint(b, c.total, t.levels[depth-1].totalWidth)
	}
	b = format.AppendChecksum(b, start)
	return append(b, make([]byte, start+t.params.NodeSize-len(b))...)
}

// Flush writes the edits and returns the address of the header that shows them. With no edits it
// writes nothing.
func (t *Tree) Flush() (int, error) {
	if t.broken != nil || !t.dirty {
		return t.addr, t.broken
	}
	buf := make([]byte, 0, t.params.NodeSize)
	t.flushNode(&t.root, t.depth, buf)
	header := t.appendHeader(buf)
	if t.addr != format.Undefined {
		t.store.Free(t.addr, len(header))
	}
	t.addr, t.dirty = t.store.Alloc(len(header)), false
	t.store.Write(t.addr, header)
	return t.addr, nil
}

func (t *Tree) flushNode(c *child, depth int, buf []byte) {
	n := c.edited
	if n == nil {
		return
	}
	for i := range n.children {
		t.flushNode(&n.children[i], depth-1, buf)
	}
	c.addr, c.edited = t.store.Alloc(t.params.NodeSize), nil
	t.store.Write(c.addr, t.appendNode(buf, n, depth))
	t.keep(*c, depth, n)
}
