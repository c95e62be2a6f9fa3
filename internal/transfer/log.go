package transfer

import (
	"errors"
	"slices"
	"sync"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// logLimit is how many bytes of fragments a rank keeps in memory. The rest wait in a scratch file.
const logLimit = 24 << 20

// writeLog holds a rank's independent writes to tiles that need an owner, until the ranks next meet.
type writeLog struct {
	mu      sync.Mutex
	tiles   map[tileID][]fragment // in the order written
	count   int
	bytes   int // in memory
	scratch vfs.File
	spilled int64
}

func (l *writeLog) find(d *Dataset, key int) []fragment {
	if d.e.alone() {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tiles[tileID{d.addr, key}]
}

// add appends a fragment to a tile whose lock the caller holds.
func (l *writeLog) add(d *Dataset, key int, f fragment) error {
	// Heap addresses are rewritten in memory before they leave, so such fragments stay there.
	if l.full(f.size()) && !d.hasHeap {
		if err := l.spill(d.e.store, &f); err != nil {
			return d.e.store.Fail(err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tiles == nil {
		l.tiles = map[tileID][]fragment{}
	}
	id := tileID{d.addr, key}
	if f.encoded {
		for _, old := range l.tiles[id] {
			l.bytes -= len(old.runs) + len(old.data) + chunkOverhead
		}
		l.tiles[id] = nil
	}
	l.tiles[id] = append(l.tiles[id], f)
	l.count++
	l.bytes += len(f.runs) + len(f.data) + chunkOverhead
	return nil
}

func (l *writeLog) full(n int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes+n > logLimit && n > chunkOverhead
}

func (l *writeLog) spill(s *store.Store, f *fragment) (err error) {
	b := appendFragment(nil, f)
	l.mu.Lock()
	if l.scratch == nil {
		l.scratch, err = s.Scratch()
	}
	file, at := l.scratch, l.spilled
	l.spilled += int64(len(b))
	l.mu.Unlock()
	if err == nil {
		_, err = file.WriteAt(b, at)
	}
	f.runs, f.data, f.spill = nil, nil, vfs.Extent{Offset: at, Length: int64(len(b))}
	return err
}

// recall brings a copy of a fragment back into memory.
func (l *writeLog) recall(f *fragment) error {
	if f.spill.Length == 0 {
		return nil
	}
	in := wire{make([]byte, f.spill.Length)}
	if n, err := l.scratch.ReadAt(in.b, f.spill.Offset); n < len(in.b) {
		return errors.Join(errors.New("read back the log of independent writes"), err)
	}
	*f = in.fragment()
	return nil
}

// recallAll returns copies of fragments, all in memory.
func (l *writeLog) recallAll(fragments []fragment) ([]fragment, error) {
	fragments = slices.Clone(fragments)
	for i := range fragments {
		if err := l.recall(&fragments[i]); err != nil {
			return nil, err
		}
	}
	return fragments, nil
}

func (l *writeLog) clear() { l.tiles, l.count, l.bytes, l.spilled = nil, 0, 0, 0 }

func (l *writeLog) close() (err error) {
	if l.clear(); l.scratch != nil {
		err, l.scratch = l.scratch.Close(), nil
	}
	return err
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
			f.data, f.encoded = slices.Clone(w.stored), true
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
	if d.pipeline != nil || d.hasHeap {
		return false, nil
	}
	entry, inPlace, err := d.locate(p.tile, key)
	if err != nil || !inPlace {
		return false, err
	}
	d.touch(key)
	return true, w.writePlain(p, entry.Addr)
}
