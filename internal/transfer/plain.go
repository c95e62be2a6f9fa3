package transfer

import (
	"errors"
	"time"
	"unsafe"

	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/space"
)

const (
	// maxWindow bounds the buffer through which unmapped storage is read or written.
	maxWindow = 4 << 20
	// cachedWindow stays in the processor's cache between the call that fills it and the copy.
	cachedWindow = 256 << 10
	// callBytes is how many bytes could be copied in the time of one call to storage.
	callBytes = 8 << 10
	// sparseGap is the gap between blocks past which it costs more to bring in the pages between them than a call.
	sparseGap = 32 << 10
	// revisitEffort is what a lone block counts for. Its fault costs more than its call, so only many on a page gain.
	revisitEffort = 256
)

// source is somewhere that unfiltered elements can be read from.
type source interface {
	ReadAt(p []byte, addr int) error
}

// calls is the file without its mapping.
type calls struct{ *store.Store }

func (c calls) ReadAt(p []byte, addr int) error { return c.ReadByCall(p, addr) }

// disk is the file where it is not cached, so that a call costs far more than the bytes in a gap.
type disk struct{ calls }

func (w *worker) readAt(from source, p []byte, addr int) error {
	defer w.clock.stop(w.clock.start(), &w.counts.Storage)
	w.counts.Calls++
	w.counts.Bytes += len(p)
	return from.ReadAt(p, addr)
}

// writeAt writes b to the file. Small writes are merged, unless other ranks might write the same
// bytes later, but get there sooner.
func (w *worker) writeAt(b []byte, addr int, mine bool) (err error) {
	s := w.e.store
	if !mine || len(b) >= callBytes && (w.j.maps || !w.e.alone()) {
		if window := s.Window(addr, len(b), 0); window != nil {
			defer w.clock.stop(w.clock.start(), &w.counts.Copy)
			w.counts.Mapped += copy(window, b)
			return nil
		}
	}
	return w.call(b, addr, mine)
}

// call is writeAt without the mapping. If buffered, the bytes may wait to be merged with others.
func (w *worker) call(b []byte, addr int, buffered bool) error {
	s := w.e.store
	defer w.clock.stop(w.clock.start(), &w.counts.Storage)
	w.counts.Calls++
	w.counts.Bytes += len(b)
	if buffered {
		s.Write(addr, b)
		return s.Err()
	}
	return s.WriteAt(b, addr)
}

// readPlain reads a piece of the unfiltered tile at addr.
func (w *worker) readPlain(p *piece, addr int) error {
	size := w.j.d.size
	lo, hi := p.span()
	// Mapping one range pays only if it is short, or with stores that bypass the cache.
	if w.j.plan == nil && w.j.dense && hi-lo == p.len() && !w.j.streams() && w.wholeRun(p) != nil {
		if p.len()*size > 2*callBytes {
			return w.readThrough(calls{w.e.store}, p, addr)
		}
		return w.readThrough(w.e.store, p, addr)
	}
	view := w.e.store.View(addr+lo*size, (hi-lo)*size)
	if view == nil {
		return w.readThrough(calls{w.e.store}, p, addr)
	}
	way := byMapping
	if len(view) >= leastTrial && p.part != nil && p.part.Ordered() {
		if !w.e.store.Cached(addr + hi*size - 1) { // the kernel reads ahead far better for calls
			return w.readThrough(disk{calls{w.e.store}}, p, addr)
		}
		way = w.trial.next()
		defer func(start time.Time) { w.trial.took(way, time.Since(start), len(view)) }(time.Now())
	}
	if way == byCalls {
		return w.readThrough(calls{w.e.store}, p, addr)
	}
	w.counts.Mapped += len(view)
	return w.move(p, view, lo)
}

// readThrough reads a piece with as few calls as pays.
func (w *worker) readThrough(from source, p *piece, addr int) error {
	size := w.j.d.size
	lo, hi := p.span()
	if n := (hi - lo) * size; p.part != nil && !p.part.Ordered() && n <= maxWindow && n <= p.len()*callBytes {
		window := sized(&w.window, n)
		if err := w.readAt(from, window, addr+lo*size); err != nil {
			return err
		}
		return w.move(p, window, lo)
	}
	gap, most := callBytes, cachedWindow
	far := !w.e.store.Mapped() // probably
	if _, cold := from.(disk); cold || far {
		gap = 8 * callBytes
	}
	if far || w.j.straight() { // a straight read needs no window
		most = maxWindow
	}
	return w.eachStretch(p, gap, most, func(s stretch) error {
		if direct := w.direct(s); direct != nil {
			return w.readAt(from, direct, addr+s.lo*size)
		}
		window := sized(&w.window, (s.hi-s.lo)*size)
		if err := w.readAt(from, window, addr+s.lo*size); err != nil {
			return err
		}
		defer w.clock.stop(w.clock.start(), &w.counts.Copy)
		return w.moveRuns(s.runs, window, s.lo)
	})
}

// writePlain writes a piece in place into the unfiltered tile at addr.
func (w *worker) writePlain(p *piece, addr int) error {
	s, size, alone := w.e.store, w.j.d.size, w.e.alone()
	lo, hi := p.span()
	effort := w.scatterEffort(p, addr)
	// A call spares the kernel clearing the pages first, but a file takes only one at a time.
	if alone && w.j.maps && hi-lo == p.len() && s.Whole(addr+lo*size, p.len()*size) {
		if direct := w.wholeRun(p); direct != nil && w.e.calling.TryLock() {
			defer w.e.calling.Unlock()
			return w.call(direct, addr+lo*size, false)
		}
	}
	if effort > 0 || !alone || w.j.maps && p.len()*size > callBytes {
		if window := s.Window(addr+lo*size, (hi-lo)*size, effort); window != nil {
			if effort == 0 && len(window) >= largeChunk {
				defer s.Passed(addr+lo*size, len(window))
			}
			if w.counts.Mapped += len(window); w.j.streams() {
				defer s.Leave(addr+lo*size, len(window))
			}
			return w.move(p, window, lo)
		}
	}
	gap := 0
	if alone { // nobody else is writing the gaps, so they can be read and written back
		gap = callBytes / 2
	}
	return w.eachStretch(p, gap, maxWindow, func(st stretch) error {
		at := addr + st.lo*size
		window := w.direct(st)
		if window == nil {
			window = sized(&w.window, (st.hi-st.lo)*size)
			if st.gaps {
				if err := w.readAt(s, window, at); err != nil {
					return err
				}
			}
			start := w.clock.start()
			if err := w.moveRuns(st.runs, window, st.lo); err != nil {
				return err
			}
			w.clock.stop(start, &w.counts.Copy)
		}
		return w.writeAt(window, at, alone)
	})
}

// scatterEffort estimates what writing a piece of the tile at addr by calls would cost, in bytes. It is 0
// if the mapping could not do better.
func (w *worker) scatterEffort(p *piece, addr int) int {
	d, alone := w.j.d, w.e.alone()
	lo, n, span, blocks := addr+p.lo*d.size, p.len()*d.size, (p.hi-p.lo)*d.size, 1
	if span > n {
		blocks = min(p.len()/w.blockLen(p), 1<<20)
	} else if !alone || n >= largeChunk || p.len() == d.volume || d.next.Swap(int64(lo+n)) == int64(lo) {
		return 0 // one range that is long, is all there is, or follows the last
	}
	switch near := span > n && span-n < blocks*sparseGap; {
	case !alone || near && w.j.streams():
		return n + blocks*callBytes
	case near: // the gaps can be read and written back
		return min(n+blocks*callBytes, 2*span+callBytes)
	case w.e.store.Blank(lo, span):
		return 0
	}
	return blocks * revisitEffort
}

// blockLen estimates the length of a piece's blocks from the first few.
func (w *worker) blockLen(p *piece) int {
	if p.part == nil {
		return p.n
	}
	elements, blocks := 0, 0
	p.part.Runs(w.runs[:0:4], func(runs []space.Run) bool {
		for _, r := range runs {
			elements, blocks = elements+r.Len*r.Count, blocks+r.Count
		}
		return false
	})
	return max(elements/max(blocks, 1), 1)
}

// direct returns the caller's own bytes for a stretch, if they are the file's bytes in order.
func (w *worker) direct(s stretch) []byte {
	j := &w.j
	if j.plan != nil || !j.dense || len(s.runs) != 1 || s.runs[0].Count != 1 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(j.base, s.runs[0].Pos*j.elemSize)), s.runs[0].Len*j.elemSize)
}

// wholeRun returns the caller's own bytes for a piece, if they are one range of its tile in order.
func (w *worker) wholeRun(p *piece) (direct []byte) {
	_ = w.eachRuns(p, func(runs []space.Run) error {
		if runs[0].Len == p.len() {
			direct = w.direct(stretch{runs: runs})
		}
		return errStop
	})
	return direct
}

var errStop = errors.New("enough")
