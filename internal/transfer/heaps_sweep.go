package transfer

import (
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/store"
)

// A value that is overwritten before it is published leaves no trace in any tile. So a rank
// lists the collections that it has made since the last commit. Once an element may have been written
// twice, a sweep reads the tiles that have changed: what neither they nor a header point at is dead.

const (
	// leastSwept is how many bytes of collections are made between two sweeps that no commit asks for.
	leastSwept = 8 << 20
	// A sweep reads at most this much contiguous data that may never have been written, and so much
	// more for each byte at stake.
	mostBlank, blankPerByte = 64 << 20, 256
)

// litter is what a rank has put in the heap since the last commit.
type litter struct {
	suspected atomic.Bool  // some element may have been written twice
	credit    atomic.Int64 // bytes made since the last sweep, less what that read and kept
	inHeaders heap.Objects // guarded by the mutex of heaps

	mu             sync.Mutex
	made, unplaced map[int]madeCollection // by address, which is provisional in the latter
}

type madeCollection struct{ size, objects int }

func (l *litter) clear() {
	l.suspected.Store(false)
	l.credit.Store(0)
	l.inHeaders, l.made = heap.Objects{}, nil
}

// writer returns a GlobalWriter whose collections are listed.
func (l *litter) writer(s *store.Store, emit func(addr int, collection []byte)) *heap.GlobalWriter {
	w := heap.NewGlobalWriter(s.Alloc, emit)
	w.Closed = l.list
	return w
}

func (l *litter) list(addr, size, objects int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	into := &l.made
	if addr >= provisional {
		into = &l.unplaced
	}
	if *into == nil {
		*into = map[int]madeCollection{}
	}
	(*into)[addr] = madeCollection{size, objects}
	l.credit.Add(int64(size))
}

// Wrote follows every write of a request, whatever its outcome. d may be nil.
func (d *Dataset) Wrote(r *Request) {
	switch {
	case d == nil || !d.hasHeap:
	case !r.HasFile || r.File.Rank() == 0:
		d.wroteRows(0, -1)
	case r.File.Len() > 0:
		start, size := r.File.Bounds()
		d.wroteRows(start[0], start[0]+size[0])
	}
}

// Appended is Wrote for an Append, whose rows begin at start. The committer speaks for all ranks.
func (d *Dataset) Appended(start int) {
	if d != nil && d.hasHeap && d.e.comm.Rank() == 0 {
		d.wroteRows(start, -1)
	}
}

// wroteRows raises suspicion unless writes go down the first axis. An end of -1 is that of the dataset.
func (d *Dataset) wroteRows(start, end int) {
	if !d.changed.Load() || d.past == nil {
		return
	}
	if d.mu.RLock(); end < 0 && len(d.shape) > 0 {
		end = d.shape[0]
	}
	d.mu.RUnlock()
	p := d.past
	p.mu.Lock()
	defer p.mu.Unlock()
	if start < p.rows {
		p.litter.suspected.Store(true)
	}
	if p.rows == 0 {
		p.firstRow = start
	}
	p.rows = max(p.rows, end, 1)
}

// Littered reports whether a Sweep is due, which takes a lone rank. It may overlap any call.
func (e *Engine) Littered() bool {
	l := &e.heaps.litter
	return l.suspected.Load() && e.alone() && l.credit.Load() >= leastSwept
}

// Sweep frees the collections that hold only overwritten values, and were never published. It is
// exclusive. A failure to read leaves them for the next, and one to write is met again by the commit.
func (e *Engine) Sweep() {
	e.heaps.litter.credit.Store(0)
	if e.storeDirty(0) == nil {
		e.heaps.writeShared()
		e.graph.Leaks(e.sweep(nil))
		e.heaps.forgetReads()
	}
}

// sweep frees the listed collections that are dead, and puts the dead of the others in a set, if there is one.
func (e *Engine) sweep(dead *heap.Objects) error {
	l := &e.heaps.litter
	if !l.suspected.Load() || len(l.made) == 0 || !e.worthSweeping() {
		return nil
	}
	if err := e.store.Drain(); err != nil {
		return err
	}
	var live heap.Objects
	live.Add(&l.inHeaders)
	cost, err := e.mark(&live)
	if err != nil {
		return err
	}
	counts := live.Counts()
	for _, addr := range slices.Sorted(maps.Keys(l.made)) {
		c := l.made[addr]
		if counts[addr] == 0 {
			e.store.Free(addr, c.size)
			delete(l.made, addr)
			continue
		}
		cost += c.size
		for index := 1; dead != nil && counts[addr] < c.objects && index <= c.objects; index++ {
			dead.Set(addr, index, true)
		}
	}
	if dead != nil {
		dead.Subtract(&live)
	}
	l.credit.Store(int64(-cost))
	return nil
}

// worthSweeping keeps a few values from having all of a huge, new and nearly empty dataset read.
func (e *Engine) worthSweeping() bool {
	budget := mostBlank
	for _, c := range e.heaps.litter.made {
		budget += blankPerByte * c.size
	}
	for _, p := range e.heaps.pasts {
		if d := p.now; p.was == nil && d.start != format.Undefined {
			n, _ := d.bytes() // it was allocated
			budget -= n
		}
	}
	return budget >= 0
}

// mark puts what the changed tiles point at in live, and returns how many bytes those have. Removed
// datasets count, since the commit is yet to follow their heap IDs.
func (e *Engine) mark(live *heap.Objects) (bytes int, err error) {
	w, reader := e.worker(nil), heap.NewGlobalReader(e.store)
	defer w.done(nil)
	defer store.CatchFault(debug.SetPanicOnFault(true), &err)
	for _, p := range e.heaps.pasts {
		err := p.eachChangedTile(p.now, func(tile []int) error {
			elements, err := w.storedElements(p.now, tile)
			if bytes += len(elements); err != nil {
				return err
			}
			return object.WalkValues(reader, p.now.desc.Type, elements, func(addr, index int) bool { return live.Set(addr, index, true) })
		})
		if err != nil {
			return 0, err
		}
	}
	return bytes, nil
}
