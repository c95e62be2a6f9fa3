package transfer

import (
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
