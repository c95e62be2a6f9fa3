package chunkindex

import (
	"cmp"
	"encoding/binary"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// v1 is a version 1 B-tree (specification III.A.1). A key holds a chunk's size, its filter mask,
// and the coordinates of its first element, with a zero after them.
type v1 struct {
	*dataset
	tree    *btree.V1
	leaf    leaf
	addrs   []int // of the leaf's chunks
	offsets []int // scratch for a key
}

func openV1(d *dataset) source {
	return &v1{
		dataset: d,
		tree:    btree.ChunkTree(d.store, d.layout.Addr, d.rank),
		leaf:    leaf{size: 8 + 8*(d.rank+1), keyAt: 8},
		offsets: make([]int, d.rank+1),
	}
}

func (t *v1) key(tile []int) []int {
	for i, at := range tile {
		t.offsets[i] = format.Product(at, t.layout.Chunk[i])
	}
	return t.offsets
}

func (t *v1) entry(key []byte, addr int) Entry {
	switch {
	case addr == format.Undefined:
		return missing
	case !t.Filtered:
		return Entry{Addr: addr, Size: t.chunkBytes}
	}
	return Entry{addr, int(binary.LittleEndian.Uint32(key)), binary.LittleEndian.Uint32(key[4:])}
}

func (t *v1) lookup(tile []int) (Entry, error) {
	key := t.key(tile)
	i, known := t.leaf.find(key[:t.rank])
	if !known {
		_, keys, addrs, err := t.tree.FindNear(t.leaf.seek(key))
		if err != nil {
			return missing, err
		}
		t.leaf.set(keys)
		t.addrs = addrs
		i, _ = t.leaf.find(key[:t.rank])
	}
	if i < 0 {
		return missing, nil
	}
	return t.entry(t.leaf.record(i), t.addrs[i]), nil
}

func (t *v1) scan(from []int, yield func([]int, Entry) bool) error {
	tile := make([]int, t.rank)
	var order ascending
	for item, err := range t.tree.From(t.leaf.seek(t.key(from))) {
		if err != nil {
			return err
		}
		ok := t.leaf.decodeKey(tile, item.Key)
		for i, n := range t.layout.Chunk {
			ok = ok && tile[i]%n == 0
			tile[i] /= n
		}
		if !ok {
			err = errs.Corrupt("chunk B-tree at %#x: the chunk at %#x is not on the grid", t.layout.Addr, item.Addr)
		}
		if err = cmp.Or(err, order.check(tile, t.layout.Addr)); err != nil {
			return err
		}
		if e := t.entry(item.Key, item.Addr); e != missing && !yield(tile, e) {
			break
		}
	}
	return nil
}

func (t *v1) visit(fn store.Visit) error {
	super := t.store.Superblock()
	k := super.K.ChunkInternal
	if super.Version >= 2 && super.Extension != format.Undefined {
		k = 0 // the extension may set smaller nodes, so claim only the bytes in use
	}
	if err := t.tree.Visit(k, fn); err != nil {
		return err
	}
	return verify(t, t.rank)
}
