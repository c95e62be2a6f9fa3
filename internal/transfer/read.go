package transfer

import (
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/recycle"
)

// Read is an independent read.
func (d *Dataset) Read(r *Request) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	var j job
	if err := d.prepare(&j, r, false); err != nil {
		return err
	}
	j.explain(Independent, "no collective option was given")
	return j.read()
}

func (j *job) read() error {
	if j.d.desc.Layout.Class == format.Virtual {
		return j.readVirtual()
	}
	if d := j.d; d.inPlace() {
		if memory := j.verbatim(); memory != nil {
			return d.e.store.ReadAt(memory, d.start+j.first*d.size)
		}
		if j.readsInOrder() {
			return j.readInOrder()
		}
	}
	return j.eachPiece((*worker).readPiece)
}

func (w *worker) readPiece(p piece) error {
	d := w.j.d
	if d.start != format.Undefined && !d.changed.Load() && (!d.hasHeap || !w.e.store.Writable()) { // half a heap ID would mislead
		return w.readPlain(&p, d.start+d.sliceOffset(p.tile))
	}
	if len(d.desc.External) > 0 {
		return w.readThrough(external{d}, &p, d.sliceOffset(p.tile))
	}
	key := d.key(p.tile)
	if w.e.store.Writable() {
		lock := d.tileLock(key)
		lock.RLock()
		defer lock.RUnlock()
		if chunk := w.e.dirty.find(d, key); chunk != nil {
			return w.move(&p, chunk.data, 0)
		}
		if fragments := w.e.log.find(d, key); fragments != nil {
			tile, err := w.assemble(d, p.tile, fragments, nil)
			if err != nil {
				return err
			}
			return w.move(&p, tile, 0)
		}
	}
	if d.desc.Layout.Class == format.Compact {
		return w.move(&p, d.compact, 0)
	}
	entry, _, err := d.locate(p.tile, key)
	switch {
	case err != nil:
		return err
	case entry.Addr == format.Undefined:
		return w.moveFill(&p)
	case !d.chunked():
		return w.readPlain(&p, entry.Addr)
	case !d.filtered(p.tile):
		return chunkError(p.tile, entry, w.readPlain(&p, entry.Addr))
	}
	return chunkError(p.tile, entry, w.readFiltered(&p, entry))
}

// locate returns where a tile is stored, and whether several ranks may write into it there.
func (d *Dataset) locate(tile []int, key int) (entry chunkindex.Entry, inPlace bool, err error) {
	switch {
	case d.start != format.Undefined:
		return chunkindex.Entry{Addr: d.start + d.sliceOffset(tile), Size: d.inside(tile) * d.size}, true, nil
	case !d.chunked():
		return chunkindex.Entry{Addr: format.Undefined}, false, nil
	}
	if entry, err = d.index.Lookup(tile); err != nil {
		return entry, false, chunkError(tile, chunkindex.Entry{}, err)
	}
	if entry.Addr == format.Undefined && !d.e.alone() {
		if r := d.reserved(key); r != nil {
			return chunkindex.Entry{Addr: r.addr + (key-r.first)*d.tileBytes(), Size: d.tileBytes()}, true, nil
		}
	}
	if entry.Addr != format.Undefined && d.pipeline == nil && entry.Size != d.tileBytes() {
		err = errs.Corrupt("it has %d bytes where its shape needs %d", entry.Size, d.tileBytes())
	}
	return entry, false, chunkError(tile, entry, err)
}

// filtered reports whether a stored chunk went through the filters.
func (d *Dataset) filtered(tile []int) bool {
	return d.pipeline != nil && (!d.desc.Layout.UnfilteredEdges || d.inside(tile) == d.volume)
}

func (w *worker) readFiltered(p *piece, entry chunkindex.Entry) error {
	d := w.j.d
	if chunk := w.e.decoded.find(d, entry); chunk != nil {
		return w.readDecoded(p, chunk)
	}
	if err := d.decodable(entry); err != nil {
		return err
	}
	if p.covers(d.volume) && w.j.plan == nil && w.j.dense {
		if direct := w.wholeRun(p); direct != nil {
			return w.decode(d, direct, entry)
		}
	}
	// A small transfer that leaves some of a chunk is probably one of many.
	inside := d.inside(p.tile)
	if p.len() < inside && (w.j.n*d.size < decodedLimit || w.e.decoded.wantedAgain(d, entry)) {
		tile := recycle.Get(d.tileBytes())
		if err := w.decode(d, tile, entry); err != nil {
			return err
		}
		return w.readDecoded(p, w.e.decoded.add(d, entry, tile, inside))
	}
	tile := sized(&w.tile, d.tileBytes())
	if err := w.decode(d, tile, entry); err != nil {
		return err
	}
	return w.move(p, tile, 0)
}

func (w *worker) readDecoded(p *piece, chunk *decodedChunk) error {
	defer w.e.decoded.release(chunk, p.len())
	return w.move(p, chunk.data, 0)
}

// fetch returns a chunk's bytes as they are in the file, valid until w is next used.
func (w *worker) fetch(entry chunkindex.Entry) ([]byte, error) {
	s := w.e.store
	if view := s.View(entry.Addr, entry.Size); view != nil {
		w.counts.Mapped += len(view)
		return view, nil
	}
	if err := s.Check(entry.Addr, entry.Size); err != nil {
		return nil, err
	}
	stored := sized(&w.stored, entry.Size)
	return stored, w.readAt(s, stored, entry.Addr)
}

// decode fills tile from a filtered chunk.
func (w *worker) decode(d *Dataset, tile []byte, entry chunkindex.Entry) error {
	stored, err := w.fetch(entry)
	if err != nil {
		return err
	}
	defer w.clock.stop(w.clock.start(), &w.counts.Filter)
	return d.pipeline.Decode(tile, stored, entry.Mask, &w.codec)
}

// load fills data with what a tile holds in the file.
func (w *worker) load(d *Dataset, tile []int, data []byte) error {
	entry, _, err := d.locate(tile, d.key(tile))
	switch {
	case err != nil:
		return err
	case d.desc.Layout.Class == format.Compact:
		copy(data, d.compact)
		return nil
	case entry.Addr == format.Undefined:
		d.fill.spread(data)
		return nil
	case !d.chunked():
		return w.readAt(w.e.store, data[:entry.Size], entry.Addr)
	case !d.filtered(tile):
		return chunkError(tile, entry, w.readAt(w.e.store, data, entry.Addr))
	}
	return chunkError(tile, entry, w.decode(d, data, entry))
}
