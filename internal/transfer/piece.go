package transfer

import (
	"runtime/debug"

	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/space"
)

// piece is the elements of a transfer that lie in one tile: a part of a selection, or a single run,
// which spares small transfers the planning.
type piece struct {
	tile []int
	part *space.Part // nil for a single run

	n, lo, hi int
}

func pieceOf(part *space.Part) piece {
	p := piece{tile: part.Tile, part: part}
	p.n, p.lo, p.hi = part.Measure()
	return p
}

func (p *piece) len() int { return p.n }

// span returns the offsets in the tile of the first element and one past the last.
func (p *piece) span() (lo, hi int) { return p.lo, p.hi }

// run returns the elements of a piece that has no part.
func (p *piece) run() space.Run { return space.Run{Offset: p.lo, Len: p.n, Count: 1} }

// covers reports whether the piece holds every element of a tile that has n.
func (p *piece) covers(n int) bool {
	return p.len() == n && (p.part == nil || p.part.Ordered())
}

// eachRuns calls fn with the piece's runs, a batch at a time.
func (w *worker) eachRuns(p *piece, fn func([]space.Run) error) (err error) {
	if p.part == nil {
		w.runs[0] = p.run()
		return fn(w.runs[:1])
	}
	p.part.Runs(w.runs[:0], func(runs []space.Run) bool {
		err = fn(runs)
		return err == nil
	})
	return err
}

// single returns the job in hand as one run of one tile, if that is all it is.
func (w *worker) single() (piece, bool) {
	j := &w.j
	d := j.d
	if !j.linear || j.n > d.volume || j.n*d.size > 2*leastShare {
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
	if j.linear {
		if done, err := j.trySingle(fn); done {
			return err
		}
	}
	shared := *j // so that a job done as a single run never reaches the heap
	return shared.eachPart(func(w *worker, part *space.Part) error { return fn(w, pieceOf(part)) })
}

func (j *job) trySingle(fn func(*worker, piece) error) (done bool, err error) {
	w := j.d.e.worker(j.report)
	defer w.done(j.report)
	w.take(j)
	p, done := w.single()
	if !done {
		return false, nil
	}
	if err := j.cancelled(); err != nil {
		return true, err
	}
	defer store.CatchFault(debug.SetPanicOnFault(true), &err)
	return true, fn(w, p)
}
