// Package chunkindex finds where the chunks of a dataset are stored.
//
// It reads every kind of index (specification III.A.1 and VII) and writes one, the version 2 B-tree,
// which alone can change by copying a path. Edits wait in memory until Flush.
package chunkindex

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// Entry says where a chunk is stored. Addr is format.Undefined if it is missing.
type Entry struct {
	Addr, Size int
	Mask       uint32 // the filters that were skipped
}

var missing = Entry{Addr: format.Undefined}

// Chunk is a stored chunk and its coordinates in the grid of chunks.
type Chunk struct {
	Tile []int
	Entry
}

// Geometry is what an index needs to know of its dataset, as stored beside the layout. An Index
// stays right when the dataset is resized; see Resizing.
type Geometry struct {
	Dims, MaxDims []int // MaxDims is negative where unlimited, and nil if equal to Dims
	Filtered      bool
}

// source is one kind of index as it is on disk. The Index's lock guards it.
type source interface {
	lookup(tile []int) (Entry, error)
	// scan yields the chunks from a tile on, perhaps after some before it, and reuses the tile that
	// it passes. The order is row-major unless the source is shuffled.
	scan(from []int, yield func(tile []int, e Entry) bool) error
	visit(fn store.Visit) error
}

// dataset is what every source needs.
type dataset struct {
	store *store.Store
	Geometry
	layout     format.Layout
	rank       int
	chunkBytes int // before filters
}

// Index is the chunk index of one dataset. It is safe for concurrent use.
type Index struct {
	mu sync.Mutex
	dataset
	opened   source // nil until needed
	edits    edits
	outgrown bool  // Flush must replace the index even without edits
	tile     []int // a copy of the caller's, which therefore does not escape
}

// Open returns the index that a chunked layout names. It reads nothing yet.
func Open(s *store.Store, l format.Layout, g Geometry) (*Index, error) {
	rank := len(l.Chunk)
	if g.MaxDims == nil {
		g.MaxDims = g.Dims
	}
	if l.Class != format.Chunked || rank == 0 || len(g.Dims) != rank || len(g.MaxDims) != rank {
		return nil, errs.Corrupt("chunk index at %#x: chunks of rank %d in a dataset of rank %d", l.Addr, rank, len(g.Dims))
	}
	size := max(l.ElemSize, 0)
	for _, n := range l.Chunk {
		size = format.Product(size, max(n, 0))
	}
	if size == 0 || size == math.MaxInt {
		return nil, errs.Corrupt("chunk index at %#x: impossible chunks of %v elements of %d bytes", l.Addr, l.Chunk, l.ElemSize)
	}
	g.Dims, g.MaxDims = slices.Clone(g.Dims), slices.Clone(g.MaxDims)
	return &Index{
		dataset: dataset{store: s, Geometry: g, layout: l, rank: rank, chunkBytes: size},
		edits:   edits{list: list{rank: rank}},
		tile:    make([]int, rank),
	}, nil
}

// sum adds two counts, stopping at math.MaxInt.
func sum(a, b int) int { return a + min(b, math.MaxInt-a) }

func (x *Index) source() (source, error) {
	if x.opened != nil {
		return x.opened, nil
	}
	s, err := x.openSource()
	if err == nil {
		x.opened = s
	}
	return s, err
}

func (d *dataset) openSource() (source, error) {
	if d.layout.Addr == format.Undefined {
		return empty{}, nil
	}
	switch d.layout.Index {
	case format.BTreeV1:
		d.store.Distrust()
		return openV1(d), nil
	case format.SingleChunk, format.Implicit:
		return openImplicit(d)
	case format.FixedArray:
		return openFixed(d)
	case format.ExtensibleArray:
		return openExtensible(d)
	case format.BTreeV2:
		return openV2(d)
	}
	return nil, errs.Unsupported("chunk index of type %d", d.layout.Index)
}

// Lookup returns the entry of the chunk at the given coordinates of the grid.
func (x *Index) Lookup(tile []int) (Entry, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.lookup(tile)
}

// lookup leaves a copy of tile in x.tile.
func (x *Index) lookup(tile []int) (Entry, error) {
	if len(tile) != x.rank {
		return missing, fmt.Errorf("%d chunk coordinates for a dataset of rank %d", len(tile), x.rank)
	}
	signs := 0
	for i, at := range tile {
		x.tile[i] = at
		signs |= at
	}
	if signs < 0 {
		return missing, fmt.Errorf("chunk %v has a negative coordinate", x.tile)
	}
	if e, ok := x.edits.get(x.tile); ok {
		return e, nil
	}
	s, err := x.source()
	if err != nil {
		return missing, err
	}
	return s.lookup(x.tile)
}

// Put records where a chunk is stored, and returns the entry that it replaces. The space of that
// chunk is the caller's to free. Without filters, Size and Mask are implied.
func (x *Index) Put(tile []int, e Entry) (old Entry, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if old, err = x.lookup(tile); err != nil {
		return missing, err
	}
	switch {
	case e.Addr == format.Undefined:
		e = missing
	case !x.Filtered:
		e = Entry{Addr: e.Addr, Size: x.chunkBytes}
	default:
		if err := x.writtenCodec().check(x.tile, e); err != nil {
			return missing, err
		}
	}
	if e != old {
		x.edits.put(x.tile, e)
	}
	return old, nil
}

// Delete makes a chunk missing, and returns the entry that it had.
func (x *Index) Delete(tile []int) (old Entry, err error) { return x.Put(tile, missing) }

// Visit lists the blocks of the index as last flushed, but not the chunks. It verifies checksums
// and order.
func (x *Index) Visit(fn store.Visit) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	s, err := x.source()
	if err != nil {
		return err
	}
	return s.visit(fn)
}

// empty is an index of any kind that has no block yet.
type empty struct{}

func (empty) lookup([]int) (Entry, error)               { return missing, nil }
func (empty) scan([]int, func([]int, Entry) bool) error { return nil }
func (empty) visit(store.Visit) error                   { return nil }
