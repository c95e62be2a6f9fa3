package chunkindex

import (
	"cmp"
	"encoding/binary"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/store"
)

// v2 is a version 2 B-tree whose records are an entry and a tile (specification VII.E).
type v2 struct {
	*dataset
	tree  *btree.Tree
	codec codec
	leaf  leaf
	last  []byte // the last record, if a Flush has found it; chunks are often added after it
}

func openV2(d *dataset) (source, error) {
	tree, err := btree.Open(d.store, d.layout.Addr)
	if err != nil {
		return nil, err
	}
	p := tree.Params()
	c, ok := d.codecFor(p.RecordSize-8*d.rank, p.Type == btree.FilteredChunks)
	if !ok || p.Type != btree.Chunks && p.Type != btree.FilteredChunks {
		return nil, errs.Corrupt("chunk B-tree at %#x: records of type %d and %d bytes do not suit the dataset",
			d.layout.Addr, p.Type, p.RecordSize)
	}
	return newV2(d, tree, c), nil
}

func newV2(d *dataset, tree *btree.Tree, c codec) *v2 {
	return &v2{d, tree, c, leaf{size: tree.Params().RecordSize, keyAt: c.size()}, nil}
}

func (t *v2) lookup(tile []int) (Entry, error) {
	var record []byte
	if i, known := t.leaf.find(tile); i >= 0 {
		record = t.leaf.record(i)
	} else if !known && (t.last == nil || t.leaf.compare(t.last, tile) >= 0) {
		found, records, err := t.tree.FindNear(t.leaf.seek(tile))
		if err != nil {
			return missing, err
		}
		if record = found; records != nil {
			t.leaf.set(records)
		}
	}
	if record == nil {
		return missing, nil
	}
	return t.codec.decode(record, t.layout.Addr)
}

func (t *v2) scan(from []int, yield func([]int, Entry) bool) error {
	tile := make([]int, t.rank)
	var order ascending
	for record, err := range t.tree.From(t.leaf.seek(from)) {
		if err != nil {
			return err
		}
		e, err := t.codec.decode(record, t.layout.Addr)
		if err == nil && !t.leaf.decodeKey(tile, record) {
			err = errs.Corrupt("chunk B-tree at %#x: a chunk has impossible coordinates", t.layout.Addr)
		}
		if err = cmp.Or(err, order.check(tile, t.layout.Addr)); err != nil {
			return err
		}
		if e != missing && !yield(tile, e) {
			break
		}
	}
	return nil
}

func (t *v2) visit(fn store.Visit) error {
	if err := t.tree.Visit(fn); err != nil {
		return err
	}
	return verify(t, t.rank)
}

func (t *v2) appendRecord(b []byte, c Chunk) []byte {
	b = t.codec.append(b, c.Entry)
	for _, at := range c.Tile {
		b = binary.LittleEndian.AppendUint64(b, uint64(at))
	}
	return b
}
