package transfer

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/recycle"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/space"
)

const (
	// logLimit is how many bytes of fragments a rank keeps in memory. The rest wait in a scratch file.
	logLimit = 16 << 20
	// leastSpill is the size of fragment that is worth a write to that file. Smaller ones wait to grow.
	leastSpill = 2 << 10
)

// writeLog holds a rank's independent writes to tiles that need an owner, until the ranks next meet.
type writeLog struct {
	mu      sync.Mutex
	tiles   map[tileID]*tileLog
	count   int
	bytes   int // in memory
	scratch scratchFile
	heap    logHeap
	awaited []*Dataset
	thin    thinCalls

	unspilled bool // what is added stays in memory; changed only in an exclusive call
}

// tileLog is guarded by its tile's lock.
type tileLog struct {
	fragments []fragment // in the order written
	size      int        // of them all
	squeezed  int        // size after the last squeeze
}

func (l *writeLog) find(d *Dataset, key int) []fragment {
	if d.e.alone() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.tiles[tileID{d.addr, key}]; t != nil {
		return t.fragments
	}
	return nil
}

// add logs a write to a tile whose lock the caller holds.
func (l *writeLog) add(d *Dataset, key int, f fragment) error {
	l.mu.Lock()
	id := tileID{d.addr, key}
	t := l.tiles[id]
	if t == nil {
		if l.tiles == nil {
			l.tiles = map[tileID]*tileLog{}
		}
		t = new(tileLog)
		l.tiles[id] = t
	}
	l.count++
	l.mu.Unlock()

	if f.encoded {
		l.dropFrom(t, 0)
	}
	err := l.append(d, t, f)
	// An owner gets all of a tile's fragments at once, so rewrites must not pile up.
	if err == nil && t.size > max(roundBytes/2, 2*d.tileBytes(), 2*t.squeezed) {
		err = l.squeeze(d, t)
	}
	return d.e.store.Fail(err)
}

// charge adds to the bytes in memory, and reports whether they are over the limit.
func (l *writeLog) charge(n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.bytes += n
	return l.bytes > logLimit
}

func (l *writeLog) dropFrom(t *tileLog, first int) {
	for _, f := range t.fragments[first:] {
		t.size -= f.size()
		l.charge(-len(f.runs) - len(f.data) - chunkOverhead)
	}
	t.fragments = slices.Delete(t.fragments, first, len(t.fragments))
}

// append joins a fragment to a small one of the same epoch before it, or else puts it after that.
func (l *writeLog) append(d *Dataset, t *tileLog, f fragment) error {
	n := f.size()
	t.size += n
	last := len(t.fragments) - 1
	if last >= 0 && t.fragments[last].joins(&f) {
		before := &t.fragments[last]
		before.runs, before.data = append(before.runs, f.runs...), append(before.data, f.data...)
	} else {
		t.fragments, last, n = append(t.fragments, f), last+1, n+chunkOverhead
	}
	newest := &t.fragments[last]
	if full := l.charge(n); !full || l.unspilled || newest.size() < leastSpill {
		return nil
	}
	n = newest.size()
	l.charge(-n)
	err := l.spill(d.e.store, newest)
	t.size += newest.size() - n
	return err
}

func (f *fragment) joins(next *fragment) bool {
	return f.epoch == next.epoch && !f.encoded && f.spill.Length == 0 && f.size() < leastSpill
}

// squeeze rewrites a tile's fragments without the elements that later ones replace.
func (l *writeLog) squeeze(d *Dataset, t *tileLog) error {
	first := 0
	if t.fragments[0].encoded {
		first = 1
	}
	var kept []fragment                                                  // one for each epoch
	tile, writer := make([]byte, d.tileBytes()), make([]int32, d.volume) // an index in kept, plus one
	for _, f := range t.fragments[first:] {
		if err := l.recall(&f); err != nil {
			return err
		}
		if len(kept) == 0 || kept[len(kept)-1].epoch != f.epoch {
			kept = append(kept, fragment{epoch: f.epoch})
		}
		f.copyTo(tile, d.size)
		for r := range f.eachRun() {
			for block := range r.Count {
				for i := range r.Len {
					writer[r.Offset+block*r.OffsetStep+i] = int32(len(kept))
				}
			}
		}
	}
	for lo, hi := 0, 0; lo < len(writer); lo = hi {
		for hi < len(writer) && writer[hi] == writer[lo] {
			hi++
		}
		if writer[lo] > 0 {
			f := &kept[writer[lo]-1]
			f.runs = appendRun(f.runs, space.Run{Offset: lo, Len: hi - lo, Count: 1})
			f.data = append(f.data, tile[lo*d.size:hi*d.size]...)
		}
	}
	l.dropFrom(t, first)
	for _, f := range kept {
		if f.runs == nil {
			continue
		}
		if err := l.append(d, t, f); err != nil {
			return err
		}
	}
	t.squeezed = t.size
	return nil
}

func (l *writeLog) spill(s *store.Store, f *fragment) (err error) {
	packed := appendFragment(recycle.Get(f.size() + 4*binary.MaxVarintLen64)[:0], f)
	f.spill, err = l.scratch.add(s, packed)
	recycle.Put(packed)
	recycle.Put(f.data)
	f.runs, f.data = nil, nil
	return err
}

// recall brings a copy of a fragment back into memory.
func (l *writeLog) recall(f *fragment) error {
	if f.spill.Length == 0 {
		return nil
	}
	b, err := l.scratch.read(f.spill)
	if err == nil {
		*f = (&wire{b}).fragment()
	}
	return err
}

func (l *writeLog) clear() {
	for _, d := range l.awaited {
		d.awaited = false
	}
	for _, t := range l.tiles {
		for _, f := range t.fragments {
			recycle.Put(f.data)
		}
	}
	l.tiles, l.count, l.bytes, l.scratch.end, l.awaited, l.thin = nil, 0, 0, 0, nil, nil
}

func (l *writeLog) close() error {
	l.clear()
	l.heap.writer, l.heap.closed = nil, nil
	return errors.Join(l.scratch.close(), l.heap.scratch.close())
}

// writeOrLog writes a piece for one of several ranks: in place if it can, and otherwise to the log.
func (w *worker) writeOrLog(p piece) error {
	d := w.j.d
	key := d.key(p.tile)
	if done, err := w.tryInPlace(&p, key); done || err != nil {
		return err
	}
	f := fragment{epoch: w.e.comm.Epoch()}
	var err error
	if d.pipeline != nil && !d.hasHeap && p.covers(d.inside(p.tile)) && !d.growing(p.tile) {
		var tile []byte
		if tile, err = w.assemble(d, p.tile, nil, &p); err == nil {
			w.stored, f.mask, err = w.encode(d, w.stored[:0], tile)
			f.data, f.encoded = recycle.Clone(w.stored), true
		}
	} else {
		f, err = w.detach(&p, f.epoch)
	}
	if err != nil {
		return chunkError(p.tile, chunkindex.Entry{}, err)
	}
	w.counts.Logged += f.size()
	lock := d.tileLock(key)
	lock.Lock()
	defer lock.Unlock()
	return w.e.log.add(d, key, f)
}

// tryInPlace writes a piece if its tile lets every rank write its own bytes.
func (w *worker) tryInPlace(p *piece, key int) (done bool, err error) {
	d := w.j.d
	if d.pipeline != nil || d.hasHeap || d.awaited || d.homeless() {
		return false, nil
	}
	entry, inPlace, err := d.locate(p.tile, key)
	if err != nil || !inPlace {
		return false, err
	}
	d.touch(key)
	return true, w.writePlain(p, entry.Addr)
}
