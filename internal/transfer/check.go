package transfer

import (
	"context"
	"iter"
	"runtime/debug"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/store"
)

// Findings takes what a check learns about one object. It must be safe for concurrent use.
type Findings interface {
	Allocated(what string, addr, size int)
	Collection(addr int) // of the global heap, in use
	Fault(err error)
	Checked(bytes int)
}

// Published returns an Engine, and its graph, that see only what is in the file, for reading.
func (e *Engine) Published() (*Engine, *object.Graph) {
	g := object.NewGraph(e.store)
	published := New(e.store, g, e.opts)
	published.heaps.census = e.heaps.census
	return published, g
}

// probe is a stored tile that has to be read.
type probe struct {
	d     *Dataset
	chunk chunkindex.Chunk
	found Findings
}

// Check verifies the indexes and elements of datasets, on all cores. It fails only if ctx is done.
func (e *Engine) Check(ctx context.Context, datasets iter.Seq2[*object.Node, Findings]) error {
	probes := func(yield func(probe) bool) {
		for node, found := range datasets {
			d, err := e.load(node)
			if err != nil {
				found.Fault(err)
			} else if !d.probes(found, yield) {
				return
			}
		}
	}
	effort := func(p probe) int { return p.d.tileBytes() }
	return share(e, e.cores, nil, nil, batched(probes, effort, leastShare), func(w *worker, p *probe) error {
		if err := w.check(p); err != nil {
			p.found.Fault(err)
		}
		p.found.Checked(p.chunk.Size)
		return context.Cause(ctx)
	})
}

// batched groups items until their effort reaches least.
func batched[T any](items iter.Seq[T], effort func(T) int, least int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var batch []T
		total := 0
		for item := range items {
			batch = append(batch, item)
			if total += min(effort(item), least) + runEffort; total >= least {
				if !yield(batch) {
					return
				}
				batch, total = nil, 0
			}
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}

// probes checks all that needs no reading of elements, and yields the rest.
func (d *Dataset) probes(found Findings, yield func(probe) bool) bool {
	n, err := 0, d.checkStorage()
	if err == nil && !d.chunked() && !d.desc.Space.Null {
		if n, err = d.StoredBytes(); err == nil && n > 0 && d.start != format.Undefined {
			err = d.e.store.Check(d.start, n)
		}
	}
	switch {
	case err != nil:
		found.Fault(err)
	case d.index != nil:
		return d.chunkProbes(found, yield)
	case n == 0:
	case d.start == format.Undefined:
		n, _ = d.bytes() // checkStorage has
		found.Fault(d.e.CheckValues(d.desc.Type, d.compact[:n], found))
	case !d.hasHeap:
		found.Allocated("contiguous data", d.start, n)
		found.Checked(n)
	default:
		found.Allocated("contiguous data", d.start, n)
		for tile := range tilesOf(d.shape, d.tile) {
			if !yield(probe{d, chunkindex.Chunk{Tile: tile, Entry: chunkindex.Entry{Size: d.inside(tile) * d.size}}, found}) {
				return false
			}
		}
	}
	return true
}

func (d *Dataset) chunkProbes(found Findings, yield func(probe) bool) bool {
	broken := d.index.Visit(found.Allocated)
	found.Fault(broken)
	for chunk, err := range d.index.All() {
		if err != nil {
			if broken == nil {
				found.Fault(err)
			}
			break
		}
		if err := d.checkEntry(chunk); err != nil {
			found.Fault(err)
			continue
		}
		found.Allocated("chunk", chunk.Addr, chunk.Size)
		if !d.within(chunk.Tile) || !d.hasHeap && (d.e.PointersOnly || !d.filtered(chunk.Tile)) {
			found.Checked(chunk.Size)
		} else if !yield(probe{d, chunk, found}) {
			return false
		}
	}
	return true
}

func (w *worker) check(p *probe) (err error) {
	defer store.CatchFault(debug.SetPanicOnFault(true), &err)
	d := p.d
	if !d.hasHeap {
		_, err := w.loadWhole(d, p.chunk)
		return err
	}
	data, err := w.loadInside(d, p.chunk)
	if err != nil {
		return err
	}
	err = w.checkValues(d.desc.Type, data, p.found)
	if d.chunked() {
		return chunkError(p.chunk.Tile, p.chunk.Entry, err)
	}
	return err
}

// CheckValues follows every heap ID in elements of type t.
func (e *Engine) CheckValues(t dtype.Type, data []byte, found Findings) error {
	if !dtype.HasHeap(t) {
		return nil
	}
	return e.withEnv(func(w *worker) error { return w.checkValues(t, data, found) })
}

func (w *worker) checkValues(t dtype.Type, data []byte, found Findings) error {
	w.needEnv()
	if w.e.PointersOnly {
		if err := w.e.heaps.census.count(&w.heap, t, data); err != nil {
			return err
		}
	}
	heap := &watchedHeap{view: &w.heap, found: found}
	from := convert.Env{Heap: heap, Sizes: w.e.store.Sizes()}
	wide, n := convert.Widen(t), len(data)/t.Size()
	return convert.Transcode(wide, t, sized(&w.staged, n*wide.Size()), data, n, &convert.Env{Heap: heap}, &from, nil)
}

// watchedHeap notes the collections that are read, and stores nothing.
type watchedHeap struct {
	view  *heapView
	found Findings
	last  int
}

func (h *watchedHeap) Get(addr, index int) ([]byte, error) {
	data, err := h.view.Get(addr, index)
	if err == nil && addr != h.last {
		h.last = addr
		h.found.Collection(addr)
	}
	return data, err
}

func (*watchedHeap) Put([]byte) (addr, index int, err error) { return 1, 1, nil }
