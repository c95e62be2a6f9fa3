package transfer

import (
	"runtime/debug"
	"time"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/space"
)

// A light job runs on the caller's goroutine, with no plan where it is one run, for as long as it is quick.

// single returns the job in hand as one run of one tile, if that is all it is.
func (w *worker) single() (piece, bool) {
	j := &w.j
	d := j.d
	if !j.linear || j.n > d.volume {
		return piece{}, false
	}
	// The run must lie in a tile whose rows are the dataset's rows, from some axis on.
	tile, rest := w.coords[:len(d.shape)], j.first
	offset, stride, room, whole := 0, 1, 1, true
	for i := len(tile) - 1; i >= 0; i-- {
		at := rest
		if i > 0 {
			at, rest = rest%d.shape[i], rest/d.shape[i]
		}
		tile[i] = at / d.tile[i]
		within := at - tile[i]*d.tile[i]
		if whole {
			room = min(d.tile[i]-within, d.shape[i]-at)*stride - offset
			whole = d.tile[i] == d.shape[i]
		}
		offset += within * stride
		stride *= d.tile[i]
	}
	return piece{tile: tile, n: j.n, lo: offset, hi: offset + j.n}, j.n <= room
}

// eachPiece runs fn on every piece of the job.
func (j *job) eachPiece(fn func(*worker, piece) error) error {
	if j.n == 0 {
		return nil
	}
	done := 0
	if j.light() {
		var err error
		if done, err = j.begin(fn); done < 0 || err != nil {
			return err
		}
	}
	shared := *j // so that a job which begin finishes never reaches the heap
	return shared.eachPart(done, func(w *worker, part *space.Part) error { return fn(w, pieceOf(part)) })
}

const (
	// wakeTime is about what it takes to set another core to work, and to wait for it.
	wakeTime = 40 * time.Microsecond
	// lightEffort is how many bytes one core copies in that time.
	lightEffort = 1 << 20
	// quickChunk is the size of chunk that the faster filters get through in much less than that.
	quickChunk = 32 << 10
)

// light reports whether a job may well be done before another core could start on it.
func (j *job) light() bool {
	return j.n*j.d.size <= lightEffort && (j.linear || j.file.Ordered() || j.d.pipeline == nil && j.n*runEffort <= leastShare)
}

// begin does the first pieces of a light job, for as long as they are quick. It returns their number, or -1 for all.
func (j *job) begin(fn func(*worker, piece) error) (done int, err error) {
	if err := j.cancelled(); err != nil {
		return 0, err
	}
	w := j.d.e.worker(j.report)
	defer w.done(j.report)
	defer store.CatchFault(debug.SetPanicOnFault(true), &err)
	w.take(j)
	if p, ok := w.single(); ok {
		return -1, fn(w, p)
	}
	left, effort := j.n, 0
	var began time.Time // of the work on filters, or on storage that may be far away
	for w.part = range j.selection().Split(j.d.tile) {
		p := pieceOf(&w.part)
		if effort += j.copyEffort(p.len(), p.hi-p.lo); p.len() < left {
			filters, err := j.d.needsFilters(p.tile)
			timed := filters || !w.e.store.Mapped()
			if timed && began.IsZero() {
				began = time.Now()
			}
			if err != nil || effort > lightEffort || filters && j.d.tileBytes() > quickChunk || timed && time.Since(began) > wakeTime {
				return done, err
			}
		}
		if err := fn(w, p); err != nil {
			return 0, err
		}
		done, left = done+1, left-p.len()
	}
	return -1, nil
}

// needsFilters reports whether a tile has filters and no decoded copy.
func (d *Dataset) needsFilters(tile []int) (bool, error) {
	if d.pipeline == nil || d.e.dirty.find(d, d.key(tile)) != nil {
		return false, nil
	}
	entry, err := d.index.Lookup(tile)
	return !d.e.decoded.holds(d, entry), chunkError(tile, chunkindex.Entry{}, err)
}
