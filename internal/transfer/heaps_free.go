package transfer

import (
	"bytes"
	"maps"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/store"
)

// Published heap IDs are never overwritten, so at a commit the committer can still read each tile as
// it was. What that points at, and the tile as it is does not, is dead, unless it is shared. In what
// this writer stores, only the fill value is. Inherited elements may share by design or by damage,
// so they free nothing before an audit has followed every heap ID of the file.

// past is what has happened to a dataset since the last commit.
type past struct {
	was    *Dataset // nil if it had no values to lose
	now    *Dataset // may be stale, but nothing has changed since
	litter *litter

	mu       sync.Mutex
	replaced map[string]bool // the tiles of the chunks that were stored or deleted, packed
	// firstRow is where this rank's first write began, and rows is one past the last row that it wrote.
	firstRow, rows int
}

// census is the heap objects that an audit has met.
type census struct {
	mu          sync.Mutex
	met, shared heap.Objects
}

// count notes what elements point at.
func (c *census) count(heaps object.HeapReader, t dtype.Type, elements []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return object.WalkValues(heaps, t, elements, func(addr, index int) bool {
		return c.met.Set(addr, index, true) || c.shared.Set(addr, index, true)
	})
}

// mourner finds the heap objects that a dataset has lost.
type mourner struct {
	*worker
	reader *heap.GlobalReader
	dead   *heap.Objects
}

// set puts what elements point at among the dead, or takes it out.
func (m mourner) set(d *Dataset, elements []byte, dead bool) error {
	return object.WalkValues(m.reader, d.desc.Type, elements, func(addr, index int) bool { return m.dead.Set(addr, index, dead) })
}

// remember, under the Engine's mutex, returns the past of a dataset that is about to change, or nil
// if its elements have nothing in the heap.
func (e *Engine) remember(d *Dataset) *past {
	if !d.hasHeap {
		return nil
	}
	p := e.heaps.pasts[d.addr]
	if p != nil {
		p.now = d
		return p
	}
	p = &past{now: d, litter: &e.heaps.litter}
	l := &d.desc.Layout
	stored := l.Class == format.Compact || l.Class != format.Virtual && l.Addr != format.Undefined && !e.store.Fresh(l.Addr)
	if stored && e.comm.Rank() == 0 && object.OwnsHeap(d.desc.Type) {
		if was, err := e.described(d.addr, d.desc); err == nil { // as it did for d
			p.was = was
		}
	}
	if e.heaps.pasts == nil {
		e.heaps.pasts = map[int]*past{}
	}
	e.heaps.pasts[d.addr] = p
	return p
}

// replace notes that a chunk is being stored or deleted. p may be nil.
func (p *past) replace(tile []int) {
	if p == nil {
		return
	}
	key := string(appendInts(nil, tile...))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replaced[key] { // this is how a Resize that cuts off unpublished values shows
		p.litter.suspected.Store(true)
	} else if p.replaced == nil {
		p.replaced = map[string]bool{}
	}
	p.replaced[key] = true
}

// eachChangedTile calls fn with the tiles of d, which is p.was or p.now, that may differ between them.
func (p *past) eachChangedTile(d *Dataset, fn func(tile []int) error) error {
	if !d.chunked() {
		return d.eachStoredTile(fn)
	}
	tile := make([]int, len(d.tile))
	for _, key := range slices.Sorted(maps.Keys(p.replaced)) {
		in := wire{[]byte(key)}
		for i := range tile {
			tile[i] = in.int()
		}
		if err := fn(tile); err != nil {
			return err
		}
	}
	return nil
}

// freeValues, on the committer, gives up the heap objects of the elements that have been overwritten,
// cut off or removed. Those of a dataset that cannot be read, or trusted, are leaked.
func (e *Engine) freeValues(removed map[int]*object.Dataset) error {
	e.graph.DropValues(e.sweep)
	var losers []int
	for addr, p := range e.heaps.pasts {
		if p.was != nil && removed[addr] == nil {
			losers = append(losers, addr)
		}
	}
	for addr, desc := range removed {
		if desc != nil && object.OwnsHeap(desc.Type) {
			losers = append(losers, addr)
		}
	}
	if len(losers) == 0 {
		return nil
	}
	if err := e.store.Accept(); err != nil {
		return err
	}
	w := e.worker(nil)
	defer w.done(nil)
	reader := heap.NewGlobalReader(e.store)
	for _, addr := range slices.Sorted(slices.Values(losers)) {
		e.graph.DropValues(func(dead *heap.Objects) error { return mourner{w, reader, dead}.find(addr, removed[addr]) })
	}
	return nil
}

// atOr returns the dataset at addr, or the removed one that desc describes if that is not nil.
func (e *Engine) atOr(addr int, desc *object.Dataset) (*Dataset, error) {
	if desc != nil {
		return e.described(addr, desc)
	}
	return e.at(addr)
}

// find looks at the dataset at addr, which has been removed if there is a desc.
func (m mourner) find(addr int, desc *object.Dataset) (err error) {
	defer store.CatchFault(debug.SetPanicOnFault(true), &err)
	d, err := m.e.atOr(addr, desc)
	if err == nil {
		err = d.checkStorage()
	}
	if p := m.e.heaps.pasts[addr]; err == nil && p != nil && p.was != nil {
		err = m.compare(p, d)
	}
	if err == nil && desc != nil {
		err = d.eachStoredTile(func(tile []int) error {
			elements, err := m.storedElements(d, tile)
			if err != nil {
				return err
			}
			return m.set(d, elements, true)
		})
	}
	if err == nil {
		err = m.set(d, d.desc.Fill.Value, false)
	}
	if err != nil || !m.e.store.Inherited(addr) || m.dead.Empty() {
		return err
	}
	return m.spareShared()
}

// spareShared leaves among the dead only those that are known to have had one owner.
func (m mourner) spareShared() error {
	span, err := m.reader.Span(m.dead)
	if err != nil {
		return err
	}
	trusted, err := m.e.store.Trusts(span)
	if trusted {
		m.dead.Subtract(&m.e.heaps.census.shared)
	} else {
		*m.dead = heap.Objects{}
	}
	return err
}

// compare finds the values that a dataset had, and d has not.
func (m mourner) compare(p *past, d *Dataset) error {
	return p.eachChangedTile(p.was, func(tile []int) error {
		was, err := m.storedElements(p.was, tile)
		if err != nil || was == nil {
			return err
		}
		was = append(m.staged[:0], was...)
		m.staged = was
		is, err := m.storedElements(d, tile)
		if err != nil || bytes.HasPrefix(is, was) {
			return err
		}
		if err := m.set(d, was, true); err != nil {
			return err
		}
		return m.set(d, is, false)
	})
}

// eachStoredTile calls fn with the tiles that have a place in this file.
func (d *Dataset) eachStoredTile(fn func(tile []int) error) error {
	if d.index != nil {
		for chunk, err := range d.index.All() {
			if err == nil {
				err = fn(chunk.Tile)
			}
			if err != nil {
				return err
			}
		}
	} else if !d.desc.Space.Null && (d.start != format.Undefined || d.compact != nil) {
		for tile := range tilesOf(d.shape, d.tile) {
			if err := fn(tile); err != nil {
				return err
			}
		}
	}
	return nil
}

// storedElements returns the elements of a tile that lie inside the extent, or nil if it is not stored.
// They are valid until w is next used.
func (w *worker) storedElements(d *Dataset, tile []int) ([]byte, error) {
	if !d.within(tile) {
		return nil, nil
	}
	if d.compact != nil {
		return d.compact[:min(d.tileBytes(), len(d.compact))], nil
	}
	entry, _, err := d.locate(tile, d.key(tile))
	if err != nil || entry.Addr == format.Undefined {
		return nil, err
	}
	return w.loadInside(d, chunkindex.Chunk{Tile: tile, Entry: entry})
}

// loadInside is loadWhole without what lies past the edge, which may be stale.
func (w *worker) loadInside(d *Dataset, c chunkindex.Chunk) ([]byte, error) {
	data, err := w.loadWhole(d, c)
	if err != nil {
		return nil, err
	}
	_, box := clipped(d.shape, d.tile, c.Tile)
	copyBox(data, box, data, d.tile, box, d.size)
	return data[:d.inside(c.Tile)*d.size], nil
}
