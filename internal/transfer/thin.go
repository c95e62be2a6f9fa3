package transfer

import (
	"math"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/format"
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

const (
	// slight is the most bytes of a rank for which a collective write waits in the log for others. Together
	// they need one exchange, and have chunks for every rank to filter.
	slight = 2 << 20
	// mostPieces is how many chunks of such a call the log takes. The exchange bounds its memory for any number.
	mostPieces = 1 << 13
)

// grazes reports whether a job is slight, or has at most half of its first chunk, which would be moved whole.
func (j *job) grazes(write bool) bool {
	d := j.d
	if j.n == 0 || d.pipeline == nil && (!write || !d.e.store.Mapped()) {
		return false
	}
	if write && d.pipeline != nil && j.n*d.size <= slight {
		return true
	}
	for part := range j.selection().Split(d.tile) {
		return 2*part.Len() <= d.inside(part.Tile) || d.growing(part.Tile) && 2*part.Len() <= d.volume
	}
	return false
}

// considerApart, on all ranks, sets c.apart if the call is thin or slight. A first thin read is left to the exchange,
// since it may be the only one. Thin writes are merged once they could have filled their chunks, or
// hold as much memory as the caches may grow by.
func (e *Engine) considerApart(c *Call, jobs []job, s survey) error {
	thin := &e.thinReads
	if c.Write {
		thin = &e.log.thin
	}
	// The greatest of each, over the ranks.
	const earlier, logged, bytes, pastRoom, objections, facts = 0, 1, 2, 3, 4, 5
	most := []int{earlier: (*thin)[c.Objects], logged: e.log.bytes, objections: 0}
	for i := range jobs {
		j, from := &jobs[i], len(most)
		most = j.appendCorners(most)
		if most[bytes] += j.n * j.d.size; c.Write && !j.canWait(most[from:]) {
			most[objections]++
		}
	}
	most[pastRoom] = e.log.bytes + most[bytes] - logLimit - e.dirty.room.most
	if err := comm.Allreduce(e.comm, most, comm.Max); err != nil || most[objections] > 0 {
		return err
	}
	corners, around := most[facts:], 0.0
	for i := range jobs {
		d := jobs[i].d
		around, corners = around+d.bytesAround(corners), corners[2*len(d.shape):]
	}
	if 2*float64(s.chunked) > around {
		c.apart = c.Write && most[bytes] <= slight && most[logged]+most[bytes] <= logLimit/2
		return nil
	}
	defer thin.add(c, s.chunked)
	c.apart = c.Write && most[bytes] <= 2*logLimit || !c.Write && most[earlier] > 0
	if c.Write && c.apart && (float64(most[earlier]) >= max(around, logLimit/2) || most[pastRoom] > 0) {
		return e.mergeLogs(c.Report, nil)
	}
	return nil
}

// canWait reports whether a write with those corners suits the log. A chunk that was in the file before may prove
// damaged, which this call should report rather than a later Flush.
func (j *job) canWait(corners []int) bool {
	d := j.d
	if j.n == 0 || !d.chunked() {
		return true
	}
	if j.n > mostPieces && d.bytesAround(corners) > mostPieces*float64(d.tileBytes()) {
		return false
	}
	for part := range j.selection().Split(d.tile) {
		entry, err := d.index.Lookup(part.Tile)
		if err != nil || entry.Addr != format.Undefined && d.e.store.Inherited(entry.Addr) {
			return false
		}
	}
	return true
}

// writeApart logs a collective write. It stays in memory, which considerApart has bounded.
func (j *job) writeApart() error {
	log := &j.d.e.log
	log.unspilled = true
	defer func() { log.unspilled = false }()
	return j.writeNow()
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
	if !d.chunked() || len(d.shape) == 0 {
		return 0
	}
	bytes := float64(d.size)
	for i, n := range d.tile {
		first, last := -corners[2*i], corners[2*i+1]
		if last < 0 {
			return 0
		}
		tail := n // of the last chunk
		if !d.growsAlong(i, last/n) {
			tail = min(n, d.shape[i]-last/n*n)
		}
		bytes *= float64((last/n-first/n)*n) + float64(tail)
	}
	return bytes
}
