package chunkindex

import (
	"cmp"
	"math"
	"slices"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/format"
)

const (
	layoutVersion = 4 // the first with version 2 B-trees

	// Small nodes suit an index that starts small and may grow by a chunk per commit, since each
	// commit copies a path. Large ones take fewer reads, and are libhdf5's choice.
	smallNode, largeNode = 512, 2048
	largeIndex           = 128 // chunks
	leastFanout          = 8

	splitPercent, mergePercent = 100, 40
)

// NewLayout returns the layout of a dataset with no chunks yet.
func NewLayout(chunk []int, elemSize int) format.Layout {
	l := format.Layout{
		Version: layoutVersion, Class: format.Chunked, Addr: format.Undefined,
		Chunk: slices.Clone(chunk), ElemSize: elemSize, Index: format.BTreeV2,
		NodeSize: largeNode, SplitPercent: splitPercent, MergePercent: mergePercent,
	}
	size := elemSize
	for _, n := range chunk {
		size = format.Product(size, n)
	}
	if size > math.MaxUint32 {
		l.Version++ // only libhdf5 2.0 and later read such chunks, and only in its layout
	}
	return l
}

// writtenCodec returns the codec that Flush will use.
func (x *Index) writtenCodec() codec {
	if t, ok := x.opened.(*v2); ok {
		return t.codec
	}
	return x.newCodec(x.layout.Version)
}

// Resizing must be called before the dataset grows. An implicit index would gain chunks that were
// never filled, so the next Flush replaces it; the result says whether that Flush is needed.
func (x *Index) Resizing() (flush bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.outgrown = x.layout.Index == format.Implicit
	return x.outgrown
}

// Flush writes the edits to fresh space, frees the blocks that this replaces, and returns the
// layout to publish. An edited index of another kind becomes a version 2 B-tree.
func (x *Index) Flush() (format.Layout, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	layout := x.layout
	if x.edits.len() == 0 && !x.outgrown {
		return layout, nil
	}
	s, err := x.source()
	if err != nil {
		return layout, err
	}
	t, ok := s.(*v2)
	if ok {
		err = t.apply(x.edits.inOrder())
	} else {
		t, layout, err = x.rebuild()
	}
	if err == nil {
		t.last, err = t.tree.Last()
		t.last = slices.Clone(t.last)
	}
	if err == nil {
		layout.Addr, err = t.tree.Flush()
	}
	if err != nil {
		return x.layout, err
	}
	x.layout, x.opened, x.edits, x.outgrown = layout, t, edits{list: list{rank: x.rank}}, false
	return layout, nil
}

// apply makes sorted edits in the tree.
func (t *v2) apply(edited list) error {
	t.leaf.set(nil)
	last, err := t.tree.Last()
	if err != nil {
		return err
	}
	inside := 0
	for last != nil && inside < edited.len() && t.leaf.compare(last, edited.tile(inside)) >= 0 {
		inside++
	}
	var record []byte
	for i := range inside {
		if c := edited.at(i); c.Entry == missing {
			_, err = t.tree.Delete(t.leaf.seek(c.Tile))
		} else {
			record = t.appendRecord(record[:0], c)
			_, err = t.tree.Put(t.leaf.seek(c.Tile), record)
		}
		if err != nil {
			return err
		}
	}
	a := appender{v2: t}
	for i := inside; i < edited.len(); i++ {
		if c := edited.at(i); c.Entry != missing {
			a.add(c)
		}
	}
	return a.drain()
}

// rebuild returns a tree of the stored chunks and the edits, and frees the index that it replaces.
func (x *Index) rebuild() (*v2, format.Layout, error) {
	l := NewLayout(x.layout.Chunk, x.layout.ElemSize)
	l.Version, l.UnfilteredEdges = max(l.Version, x.layout.Version), x.layout.UnfilteredEdges
	var blocks []extent
	if err := x.opened.visit(func(_ string, addr, size int) { blocks = append(blocks, extent{addr, size}) }); err != nil {
		return nil, l, err
	}
	c := x.newCodec(l.Version)
	p := btree.Params{Type: btree.Chunks, RecordSize: c.size() + 8*x.rank, SplitPercent: splitPercent, MergePercent: mergePercent}
	if x.Filtered {
		p.Type = btree.FilteredChunks
	}
	if len(blocks) == 0 && x.edits.len() < largeIndex {
		l.NodeSize = smallNode
	}
	const pointerSize = 18 // at most
	for l.NodeSize < leastFanout*(p.RecordSize+pointerSize) {
		l.NodeSize *= 2
	}
	p.NodeSize = l.NodeSize
	a := appender{v2: newV2(&x.dataset, btree.New(x.store, p), c)}
	err := x.merge(x.batch, x.edits.inOrder(), a.add)
	if err = cmp.Or(err, a.drain()); err != nil {
		return nil, l, err
	}
	for _, b := range blocks {
		x.store.Free(b.addr, b.size)
	}
	return a.v2, l, nil
}

// appender adds chunks at the end of a tree, many at a time.
type appender struct {
	*v2
	records []byte
	err     error
}

func (a *appender) add(c Chunk) bool {
	const limit = 16 << 10
	if a.err == nil {
		a.err = a.codec.check(c.Tile, c.Entry)
	}
	if a.records = a.appendRecord(a.records, c); len(a.records) >= limit {
		return a.drain() == nil
	}
	return a.err == nil
}

func (a *appender) drain() error {
	if a.err == nil {
		a.err = a.tree.Append(a.records)
	}
	a.records = a.records[:0]
	return a.err
}
