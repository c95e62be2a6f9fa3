// Package btree reads HDF5's version 1 B-trees, and reads and edits its version 2 B-trees.
//
// Edits are copy-on-write. They gather in memory; Flush writes the changed paths and a header to
// fresh space and frees what they replace, so the tree at the previous address stays whole.
package btree

import (
	"fmt"
	"math"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// The record types of version 2 B-trees (specification III.A.2).
const (
	HugeObjects               = 1
	FilteredHugeObjects       = 2
	DirectHugeObjects         = 3
	DirectFilteredHugeObjects = 4
	LinkNames                 = 5
	LinkOrder                 = 6
	SharedMessages            = 7
	AttributeNames            = 8
	AttributeOrder            = 9
	Chunks                    = 10
	FilteredChunks            = 11
)

// Params fixes the shape of a version 2 B-tree. Zeros for the last three mean 512, 100 and 40.
type Params struct {
	Type, RecordSize                     int
	NodeSize, SplitPercent, MergePercent int
}

// Compare places a stored record or key relative to the one sought: negative if the stored one
// sorts first, zero if they match, positive if the stored one sorts last.
type Compare func(stored []byte) (int, error)

// Tree is a version 2 B-tree of opaque records of one size (specification III.A.2).
//
// Reads may run concurrently; an edit or Flush needs the Tree to itself. Records that it returns
// are read-only, and valid until the next edit.
type Tree struct {
	store  *store.Store
	params Params
	addr   int // of the header, as last read or written
	root   child
	depth  int
	levels []level // by depth, leaves first
	cache  Cache[int, checkedNode]
	dirty  bool
	broken error // an edit failed half-way
}

// level holds what the format derives from the node size for the nodes of one depth.
type level struct {
	room        int // records that fit
	least, most int // libhdf5 merges and splits a node whose count equals these, so never pass them
	subtree     int // records that fit in the node and all below it
	totalWidth  int // bytes of a subtree's record count, in a pointer to such a node
}

const (
	checksumSize = 4
	nodePrefix   = 6 // signature, version and type
	nodeOverhead = nodePrefix + checksumSize
)

// New returns an empty tree, which takes no space until Flush.
func New(s *store.Store, p Params) *Tree {
	if p.NodeSize == 0 {
		p.NodeSize = 512
	}
	if p.SplitPercent == 0 {
		p.SplitPercent, p.MergePercent = 100, 40
	}
	t := &Tree{store: s, params: p, addr: format.Undefined, root: noChild, dirty: true}
	if !t.addLevel() {
		t.broken = errs.Limit("B-tree records of %d bytes do not fit nodes of %d", p.RecordSize, p.NodeSize)
	}
	return t
}

// Open reads the header at addr. The caller checks the record type and size in Params.
func Open(s *store.Store, addr int) (*Tree, error) {
	b, err := ReadBlock(s, "BTHD", "B-tree header", addr, headerSize(s.Sizes()))
	if err != nil {
		return nil, err
	}
	c := format.NewCursor(b[5:], s.Sizes())
	t := &Tree{store: s, addr: addr}
	p := &t.params
	p.Type, p.NodeSize, p.RecordSize, t.depth = c.Uint(1), c.Uint(4), c.Uint(2), c.Uint(2)
	p.SplitPercent, p.MergePercent = c.Uint(1), c.Uint(1)
	t.root = child{addr: c.Addr(), count: c.Uint(2), total: c.Length()}
	if c.Err() != nil {
		return nil, errs.Corrupt("B-tree header at %#x: %w", addr, c.Err())
	}
	if t.root.count > t.root.total {
		return nil, errs.Corrupt("B-tree header at %#x: the root has more records than the tree", addr)
	}
	if t.root.total == 0 {
		t.root, t.depth = noChild, 0
	}
	for range t.depth + 1 {
		if !t.addLevel() {
			return nil, errs.Corrupt("B-tree header at %#x: no tree of depth %d has nodes of %d bytes and records of %d",
				addr, t.depth, p.NodeSize, p.RecordSize)
		}
	}
	// Every node is checked against its parent's counts, so this bounds any walk by the file's size.
	if total := t.root.total; total > math.MaxInt/p.RecordSize || s.Check(0, total*p.RecordSize) != nil {
		return nil, errs.Corrupt("B-tree header at %#x: %d records do not fit in the file", addr, total)
	}
	return t, nil
}

// Params returns the shape of the tree.
func (t *Tree) Params() Params { return t.params }

// Len returns the number of records.
func (t *Tree) Len() int { return t.root.total }

func headerSize(s format.Sizes) int { return 18 + s.Offset + s.Length + checksumSize }

func (t *Tree) appendHeader(b []byte) []byte {
	p, sizes := t.params, t.store.Sizes()
	b = append(b, 'B', 'T', 'H', 'D', 0, byte(p.Type))
	b = format.AppendUint(b, p.NodeSize, 4)
	b = format.AppendUint(b, p.RecordSize, 2)
	b = format.AppendUint(b, t.depth, 2)
	b = append(b, byte(p.SplitPercent), byte(p.MergePercent))
	b = format.AppendUint(b, t.root.addr, sizes.Offset)
	b = format.AppendUint(b, t.root.count, 2)
	b = format.AppendUint(b, t.root.total, sizes.Length)
	return format.AppendChecksum(b, 0)
}

// pointerSize returns the size of a child pointer in a node of the given depth.
func (t *Tree) pointerSize(depth int) int {
	if depth == 0 {
		return 0
	}
	return t.store.Sizes().Offset + format.Width(t.levels[0].room) + t.levels[depth-1].totalWidth
}

// addLevel derives the next level up, and reports whether there can be one.
func (t *Tree) addLevel() bool {
	p, depth := t.params, len(t.levels)
	if p.RecordSize <= 0 {
		return false
	}
	pointer := t.pointerSize(depth)
	l := level{room: (p.NodeSize - nodeOverhead - pointer) / (p.RecordSize + pointer)}
	if l.room < 1 {
		return false
	}
	l.subtree = l.room
	if depth > 0 {
		below := t.levels[depth-1].subtree
		if below > (math.MaxInt-l.room)/(l.room+1) {
			return false
		}
		l.subtree += (l.room + 1) * below
		l.totalWidth = format.Width(l.subtree)
	}
	l.most = min(l.room*p.SplitPercent/100, l.room, math.MaxUint16)
	l.least = max(min(l.room*p.MergePercent/100, l.most/2), 1)
	t.levels = append(t.levels, l)
	return true
}

// ReadBlock reads size bytes that end in a checksum. Unless signature is empty they must start with
// it and with version 0. The result lacks the checksum; what names the structure in errors.
func ReadBlock(s *store.Store, signature, what string, addr, size int) ([]byte, error) {
	b, err := s.Read(addr, size)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s at %#x: %w", what, addr, err)
	case size <= len(signature)+checksumSize || string(b[:len(signature)]) != signature:
		return nil, errs.Corrupt("%s at %#x: wrong signature", what, addr)
	case !format.Verify(b):
		return nil, errs.Corrupt("%s at %#x: checksum mismatch", what, addr)
	case signature != "" && b[len(signature)] != 0:
		return nil, errs.Corrupt("%s at %#x: unknown version %d", what, addr, b[len(signature)])
	}
	return b[:size-checksumSize], nil
}
