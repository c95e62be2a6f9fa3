package transfer

import (
	"math"

	"github.com/h5/h5/comm"
)

// thinCalls counts, by Call.Objects, the bytes of thin collective calls: those in which all ranks together
// move a small part of their chunks, as one plane does. More calls on the same chunks will probably follow,
// and an exchange would filter them whole for each.
type thinCalls map[uint64]int

func (t *thinCalls) add(c *Call, bytes int) {
	const remembered = 1 << 12
	if *t == nil || len(*t) > remembered {
		*t = thinCalls{}
	}
	(*t)[c.Objects] += bytes
}

// grazes reports whether a job has at most half of its first chunk, and that would be moved whole.
func (j *job) grazes(write bool) bool {
	d := j.d
	if j.n == 0 || d.pipeline == nil && (!write || !d.e.store.Mapped()) {
		return false
	}
	for part := range j.selection().Split(d.tile) {
		return 2*part.Len() <= d.inside(part.Tile) || d.growing(part.Tile) && 2*part.Len() <= d.volume
	}
	return false
}

// considerApart, on all ranks, sets c.apart if the call is thin. A first thin read is left to the exchange,
// since it may be the only one. Thin writes are merged once they could have filled their chunks.
func (e *Engine) considerApart(c *Call, jobs []job, s survey) error {
	earlier := &e.thinReads
	if c.Write {
		earlier = &e.log.thin
	}
	most := []int{(*earlier)[c.Objects]}
	for i := range jobs {
		most = jobs[i].appendCorners(most)
	}
	if err := comm.Allreduce(e.comm, most, comm.Max); err != nil {
		return err
	}
	around, corners := 0.0, most[1:]
	for i := range jobs {
		d := jobs[i].d
		around, corners = around+d.bytesAround(corners), corners[2*len(d.shape):]
	}
	if 2*float64(s.chunked) > around {
		return nil
	}
	if c.apart = c.Write || most[0] > 0; c.Write && float64(most[0]) >= max(around, logLimit/2) {
		if err := e.mergeLogs(c.Report); err != nil {
			return err
		}
	}
	earlier.add(c, s.chunked)
	return nil
}

// appendCorners appends, for each axis, the job's first index negated, and its last.
func (j *job) appendCorners(corners []int) []int {
	if j.n == 0 {
		for range j.d.shape {
			corners = append(corners, math.MinInt, -1)
		}
		return corners
	}
	start, size := j.selection().Bounds()
	for i, first := range start {
		corners = append(corners, -first, first+size[i]-1)
	}
	return corners
}

// bytesAround returns what the dataset holds, or will as it grows, in the chunks between such corners.
func (d *Dataset) bytesAround(corners []int) float64 {
	if !d.chunked() {
		return 0
	}
	bytes := float64(d.size)
	for i, n := range d.tile {
		first, last := -corners[2*i], corners[2*i+1]
		if last < 0 {
			return 0
		}
		tail := n // of the last chunk
		if i > 0 || !d.growing([]int{last / n}) {
			tail = min(n, d.shape[i]-last/n*n)
		}
		bytes *= float64((last/n-first/n)*n) + float64(tail)
	}
	return bytes
}
