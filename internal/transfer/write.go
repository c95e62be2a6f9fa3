package transfer

import (
	"errors"
	"slices"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/recycle"
	"github.com/h5/h5/internal/store"
)

// largeChunk is the size past which an unfiltered chunk is written in place rather than assembled.
const largeChunk = 256 << 10

// Write is an independent write.
func (d *Dataset) Write(r *Request) error {
	var j job
	d.mu.RLock()
	err := d.prepare(&j, r, true)
	if err == nil {
		j.explain(Independent, "no collective option was given")
	}
	if err != nil || j.n == 0 || !d.needsSpace() && !j.bulk() {
		defer d.mu.RUnlock()
		if err != nil {
			return err
		}
		return j.writeNow()
	}
	d.mu.RUnlock()
	d.mu.Lock()
	if d.needsSpace() { // unless another goroutine was first
		if whole, _ := Volume(d.shape, 1); j.linear && j.n == whole && d.unallocated() {
			defer d.mu.Unlock()
			return j.writeFirst()
		}
		if err := d.allocate(); err != nil {
			d.mu.Unlock()
			return err
		}
	}
	if j.bulk() {
		defer d.mu.Unlock()
	} else {
		d.mu.Unlock()
		d.mu.RLock()
		defer d.mu.RUnlock()
	}
	return j.writeNow()
}

// writeFirst writes all of a dataset that has no space yet, which spares filling it.
func (j *job) writeFirst() error {
	d, s := j.d, j.d.e.store
	n := j.n * d.size
	d.start, _ = s.AllocData(n)
	d.placed = true
	err := j.writeNow()
	if err != nil {
		s.Free(d.start, n)
		d.start = format.Undefined
	}
	return err
}

// writeFailure makes a fault during a write as final as any other failed write.
func (e *Engine) writeFailure(err error) error {
	if err != nil && errors.Is(err, store.ErrFault) {
		return e.store.Fail(err)
	}
	return err
}

// writeNow does a write without the help of other ranks.
func (j *job) writeNow() error {
	d, e := j.d, j.d.e
	j.maps = (e.cores > 1 || !e.alone()) && d.pipeline == nil && e.store.MapsWrite(j.n*d.size)
	if j.maps && j.linear && d.start != format.Undefined {
		e.store.Prepare(d.start+j.first*d.size, j.n*d.size)
	}
	if !e.alone() {
		return e.writeFailure(j.eachPiece((*worker).writeOrLog))
	}
	if j.extendDirty() {
		return nil
	}
	err := j.eachPiece((*worker).writeOwned)
	if err == nil && d.chunked() && e.dirty.over(0) {
		err = e.storeDirty(e.dirty.room.limit() - dirtyBatch)
	}
	return e.writeFailure(err)
}

// extendDirty does a small write that lies inside the chunk last written, and does not complete it.
// That is what most appends are.
func (j *job) extendDirty() bool {
	d, chunk := j.d, j.d.e.dirty.last.Load()
	if chunk == nil || chunk.d != d || len(d.shape) > 1 && !slices.Equal(d.tile[1:], d.shape[1:]) {
		return false
	}
	memory, offset := j.verbatim(), j.first-chunk.key*d.volume
	if memory == nil || offset < 0 || offset+j.n >= d.volume {
		return false
	}
	lock := d.tileLock(chunk.key)
	lock.Lock()
	held := chunk.element != nil
	if held {
		copy(chunk.data[offset*d.size:], memory)
		chunk.written += j.n
	}
	lock.Unlock()
	return held
}

// writeOwned writes a piece of a tile that this rank owns.
func (w *worker) writeOwned(p piece) error {
	if err := w.writeTile(&p); err != nil || !w.e.dirty.over(dirtyLimit) {
		return err
	}
	return w.evict()
}

func (w *worker) writeTile(p *piece) error {
	d, s := w.j.d, w.e.store
	key := d.key(p.tile)
	lock := d.tileLock(key)
	lock.Lock()
	defer lock.Unlock()
	switch {
	case d.start != format.Undefined:
		return w.writePlain(p, d.start+d.sliceOffset(p.tile))
	case !d.chunked():
		return w.move(p, d.ownCompact(), 0)
	}
	if chunk := w.e.dirty.find(d, key); chunk != nil {
		return w.writeDirty(p, chunk)
	}
	covered := p.covers(d.inside(p.tile))
	if d.pipeline == nil {
		entry, _, err := d.locate(p.tile, key)
		switch missing := entry.Addr == format.Undefined; {
		case err != nil:
			return err
		case !missing && s.Fresh(entry.Addr):
			return w.writePlain(p, entry.Addr)
		case covered && !p.covers(d.volume) && w.j.assemblesEdge(p):
		case p.covers(d.volume), (missing || covered) && d.tileBytes() >= largeChunk, missing && d.crowded(p):
			return w.writeNewChunk(p)
		}
	}
	if err := d.holdable(); err != nil {
		return err
	}
	// The last chunk of a growing dataset is covered for now, but more will follow.
	if covered && (p.len() == d.volume || !d.growing(p.tile)) {
		tile, err := w.assemble(d, p.tile, nil, p)
		if err != nil {
			return err
		}
		return w.storeChunk(d, p.tile, tile)
	}
	chunk := &dirtyChunk{d: d, key: key, tile: slices.Clone(p.tile), data: recycle.Get(d.tileBytes())}
	if err := w.load(d, p.tile, chunk.data); err != nil {
		return err
	}
	w.e.dirty.add(chunk)
	return w.writeDirty(p, chunk)
}

// assemblesEdge reports whether an unfiltered chunk at the dataset's edge is better put together
// in memory and written by one call, than written with gaps into a mapping that is hardly used.
func (j *job) assemblesEdge(p *piece) bool {
	d := j.d
	return d.tileBytes() <= min(maxWindow, d.e.opts.MaxChunk) && 16*p.len() >= d.volume &&
		!d.growing(p.tile) && !j.maps
}

// crowded reports whether a new unfiltered chunk is better filled through the mapping than in memory,
// from where it would probably be pushed before it is complete.
func (d *Dataset) crowded(p *piece) bool {
	return d.tileBytes() >= largeChunk/8 && d.likelyFilled(p) && d.e.store.Mapped() && d.e.dirty.bytes.Load() >= dirtyLimit/4
}

// likelyFilled reports whether a piece is enough of its chunk to suggest that the rest will follow.
func (d *Dataset) likelyFilled(p *piece) bool { return 128*p.len() >= d.volume && !d.growing(p.tile) }

// growing reports whether Append or Resize may add to a tile.
func (d *Dataset) growing(tile []int) bool {
	for axis, t := range tile {
		if d.growsAlong(axis, t) {
			return true
		}
	}
	return false
}

func (d *Dataset) growsAlong(axis, tile int) bool {
	most := d.desc.Space.MaxDims
	return (tile+1)*d.tile[axis] > d.shape[axis] && most != nil && most[axis] != d.shape[axis]
}

// ownCompact returns compact data that may be changed, which the description's may not.
func (d *Dataset) ownCompact() []byte {
	if len(d.compact) > 0 && &d.compact[0] == &d.desc.Layout.Data[0] {
		d.compact = slices.Clone(d.compact)
	}
	return d.compact
}

func (w *worker) writeDirty(p *piece, chunk *dirtyChunk) error {
	if err := w.move(p, chunk.data, 0); err != nil {
		return err
	}
	d := chunk.d
	if chunk.written += p.len(); chunk.written != d.volume && (chunk.written != d.inside(p.tile) || d.growing(p.tile)) {
		return nil
	}
	return w.storeDirtyChunk(chunk) // probably complete
}

// writeNewChunk gives an unfiltered chunk new space and writes a piece straight into it.
func (w *worker) writeNewChunk(p *piece) error {
	d := w.j.d
	addr, zeros := w.e.store.AllocData(d.tileBytes())
	if !p.covers(d.volume) && (!zeros || d.fill != nil) {
		if err := w.e.fillRange(addr, d.volume, d.size, d.fill); err != nil {
			return err
		}
	} else if p.len() < d.inside(p.tile) && d.likelyFilled(p) {
		w.e.store.Window(addr, d.tileBytes(), 8*d.tileBytes()) // brings in its pages together
	}
	if err := w.writePlain(p, addr); err != nil {
		return err
	}
	return d.record(p.tile, chunkindex.Entry{Addr: addr, Size: d.tileBytes()})
}

// encode returns a chunk as it is to be stored, appended to dst if it has filters.
func (w *worker) encode(d *Dataset, dst, tile []byte) ([]byte, uint32, error) {
	if d.pipeline == nil {
		return tile, 0, nil
	}
	defer w.clock.stop(w.clock.start(), &w.counts.Filter)
	return d.pipeline.Encode(dst, tile, &w.codec)
}

// storeChunk filters a chunk that this rank owns, and stores it at a new address.
func (w *worker) storeChunk(d *Dataset, tile []int, data []byte) error {
	stored, mask, err := w.encode(d, w.stored[:0], data)
	if err != nil {
		return chunkError(tile, chunkindex.Entry{}, err)
	}
	if d.pipeline != nil {
		w.stored = stored
	}
	return w.storeEncoded(d, tile, stored, mask)
}

func (w *worker) storeEncoded(d *Dataset, tile []int, stored []byte, mask uint32) error {
	addr, err := w.place(d, stored)
	if err != nil {
		return err
	}
	return d.record(tile, chunkindex.Entry{Addr: addr, Size: len(stored), Mask: mask})
}

// place writes a chunk to new space.
func (w *worker) place(d *Dataset, stored []byte) (addr int, err error) {
	s := w.e.store
	if s.Mapped() && !w.j.maps && len(stored) >= callBytes && !d.spacedOut(stored) { // in the order of their addresses, they make one stream
		w.e.calling.Lock()
		defer w.e.calling.Unlock()
	}
	if d.pipeline == nil {
		addr, _ = s.AllocData(len(stored))
	} else {
		addr = s.Alloc(len(stored))
	}
	return addr, w.writeStored(d, stored, addr)
}

// spacedOut reports whether a chunk is best written by a call of its own: encoding keeps such calls apart.
func (d *Dataset) spacedOut(stored []byte) bool {
	return d.pipeline != nil && len(stored) >= largeChunk
}

func (w *worker) writeStored(d *Dataset, stored []byte, addr int) error {
	if d.spacedOut(stored) {
		return w.call(stored, addr, false)
	}
	return w.writeAt(stored, addr, true)
}

// record, on the committer, enters a chunk in the index and frees the one that it replaces.
func (d *Dataset) record(tile []int, entry chunkindex.Entry) error {
	old, err := d.index.Put(tile, entry)
	if err != nil {
		return chunkError(tile, entry, err)
	}
	d.enter(tile, entry.Addr)
	d.dropped(old, entry.Addr)
	return nil
}

// dropped frees a chunk that the index no longer holds, unless it lives on at addr.
func (d *Dataset) dropped(old chunkindex.Entry, addr int) {
	if !d.reindex.Load() {
		d.reindex.Store(true)
	}
	if old.Addr != format.Undefined && old.Addr != addr {
		d.e.decoded.forget(old.Addr)
		d.e.store.Free(old.Addr, old.Size)
	}
}
