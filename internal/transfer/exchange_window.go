package transfer

import (
	"encoding/binary"
	"slices"

	"github.com/h5/h5/space"
)

// firstWindow is the key of the window at the start of the file. No tile has a key so large.
const firstWindow = 1 << 62

// windowGrid cuts the file for a two-phase write of contiguous data. A dataset's tiles are whole
// rows, which end anywhere in a stripe; so their parts are cut again, to the element, into windows.
// Aggregators take domains in turn, each of whole stripes and one or more windows.
type windowGrid struct {
	domain, width int // in bytes
	perDomain     int
}

func (e *Engine) windows() windowGrid {
	stripe := max(e.store.Alignment(), 1)
	domain := max(sliceBytes/stripe, 1) * stripe
	n := (domain + sliceBytes - 1) / sliceBytes
	return windowGrid{domain, (domain + n - 1) / n, n}
}

func (g windowGrid) at(offset int) int { return offset/g.domain*g.perDomain + offset%g.domain/g.width }
func (g windowGrid) start(n int) int   { return n/g.perDomain*g.domain + n%g.perDomain*g.width }

// windowStart returns the first element of contiguous data that begins in window n or later.
func (d *Dataset) windowStart(n int) int {
	return (max(d.e.windows().start(n)-d.e.store.Base()-d.start, 0) + d.size - 1) / d.size
}

// addWindows makes a part of contiguous data a stake in each window where it has elements.
func (x *exchange) addWindows(w *worker, j *job, part space.Part) {
	d, grid := j.d, x.e.windows()
	before := d.sliceOffset(part.Tile) / d.size
	origin := x.e.store.Base() + d.start + before*d.size
	_, lo, hi := part.Measure()
	first, last := grid.at(origin+lo*d.size), grid.at(origin+(hi-1)*d.size)
	for n := first; n <= last; n++ {
		if !x.inWave(d, firstWindow+n) {
			continue
		}
		p, elements := jobPart{j, part, d.windowStart(n) - before, d.windowStart(n+1) - before}, 0
		if first == last {
			elements = part.Len()
		} else if p.lo < p.hi {
			elements = w.count(&p, func(space.Run) {})
		}
		if elements > 0 {
			x.stake(d, firstWindow+n).add(p, elements)
		}
	}
}

// count calls fn with each of a part's runs, and returns how many elements they hold.
func (w *worker) count(p *jobPart, fn func(space.Run)) (n int) {
	_ = w.eachRunOf(p, func(r space.Run) error { // fails only if this function does
		n += r.Len * r.Count
		fn(r)
		return nil
	})
	return n
}

// eachRunOf calls fn with a part's runs, whose offsets are in its window if it has one.
func (w *worker) eachRunOf(p *jobPart, fn func(space.Run) error) error {
	piece := pieceOf(&p.part)
	return w.eachRuns(&piece, func(runs []space.Run) (err error) {
		for i := 0; i < len(runs) && err == nil; i++ {
			if r := runs[i]; p.hi == 0 {
				err = fn(r)
			} else {
				r.Offset -= p.lo
				err = clip(r, p.hi-p.lo, fn)
			}
		}
		return err
	})
}

// clip calls fn with the pieces of a run whose offsets lie from 0 to end.
func clip(r space.Run, end int, fn func(space.Run) error) error {
	switch lo, hi := runSpan(r); {
	case hi <= 0 || lo >= end:
		return nil
	case lo >= 0 && hi <= end:
		return fn(r)
	case r.Count == 1:
		r.Offset, r.Pos, r.Len = max(lo, 0), r.Pos+max(-lo, 0), min(hi, end)-max(lo, 0)
		return fn(r)
	}
	head := r
	head.Count /= 2
	if err := clip(head, end, fn); err != nil {
		return err
	}
	r.Offset, r.Pos, r.Count = r.Offset+head.Count*r.OffsetStep, r.Pos+head.Count*r.PosStep, r.Count-head.Count
	return clip(r, end, fn)
}

// appendPart is appendFragment for elements that are still in the caller's buffer.
func (w *worker) appendPart(b []byte, p *jobPart) ([]byte, error) {
	defer w.clock.stop(w.clock.start(), &w.counts.Copy)
	w.take(p.j)
	runs := w.stored[:0]
	n := w.count(p, func(r space.Run) { runs = appendRun(runs, r) }) * p.j.d.size
	w.stored = runs
	b = slices.Grow(b, len(runs)+n+4*binary.MaxVarintLen64)
	b = appendInts(appendBytes(appendInts(b, latest, 0), runs), n)
	data, at := b[len(b):len(b)+n], 0
	return b[:len(b)+n], w.eachRunOf(p, func(r space.Run) error {
		r.Offset, r.OffsetStep = at, r.Len
		at += r.Len * r.Count
		return w.moveRun(r, data, 0)
	})
}
