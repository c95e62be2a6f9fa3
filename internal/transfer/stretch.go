package transfer

import "github.com/h5/h5/space"

// stretch is runs that one call to storage serves: elements lo to hi of a tile.
type stretch struct {
	runs   []space.Run
	lo, hi int
	gaps   bool // the runs leave out some of those elements
}

// eachStretch groups a piece's runs, in order, into stretches of at most most bytes with no gap
// of more than gap bytes.
func (w *worker) eachStretch(p *piece, gap, most int, fn func(stretch) error) error {
	const mostRuns = 4096
	size := w.j.d.size
	gap /= size
	most = max(most/size, 1)
	s := stretch{runs: w.group[:0]}
	add := func(r *space.Run) error {
		lo, hi := runSpan(*r)
		if len(s.runs) > 0 && (lo < s.hi || lo-s.hi > gap || hi-s.lo > most || len(s.runs) == mostRuns) {
			if err := fn(s); err != nil {
				return err
			}
			s.runs = s.runs[:0]
		}
		if len(s.runs) == 0 {
			s.lo, s.hi, s.gaps = lo, lo, false
		}
		s.gaps = s.gaps || lo > s.hi || r.Count > 1 && r.OffsetStep != r.Len
		s.runs, s.hi = append(s.runs, *r), hi
		return nil
	}
	err := w.eachRuns(p, func(runs []space.Run) error {
		for k := range runs {
			r := &runs[k]
			if lo, hi := runSpan(*r); hi-lo <= min(most, gap) {
				if err := add(r); err != nil {
					return err
				}
				continue
			}
			together := 1
			if r.Count > 1 && r.OffsetStep >= r.Len && r.OffsetStep-r.Len <= gap {
				together = max(most/r.OffsetStep, 1)
			}
			for i := 0; i < r.Count; i += together {
				for done := 0; done < r.Len; done += most {
					cut := *r
					cut.Offset, cut.Pos = r.Offset+i*r.OffsetStep+done, r.Pos+i*r.PosStep+done
					cut.Len, cut.Count = min(most, r.Len-done), min(together, r.Count-i)
					if err := add(&cut); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
	if w.group = s.runs; err != nil || len(s.runs) == 0 {
		return err
	}
	return fn(s)
}
