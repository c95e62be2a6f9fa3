package transfer

import "sync/atomic"

const (
	// chunkOverhead is about what keeping a chunk costs beyond its bytes.
	chunkOverhead = 192
	// mostMissed is how many chunks a cache remembers having let go.
	mostMissed = 1 << 18
	// favoured is the share, one in so many, of returning chunks that a cache at its largest gives an ordinary place.
	favoured = 16
)

type tileID struct{ dataset, key int }

// chunkCost is what keeping one of the chunks counts for in a cache.
func (d *Dataset) chunkCost() int { return d.tileBytes() + chunkOverhead }

// lent is what all the caches of this process have grown by.
var lent atomic.Int64

// room is the size of a chunk cache. A sweep across chunks, a plane at a time, needs a whole layer of them, or
// it filters each again for every plane. So the room grows when chunks come back that it had to let go.
// Its cache's lock guards it.
type room struct {
	least        int
	most, shared int // what it may grow by: itself, and with all others in the process
	extra        atomic.Int64

	missed      map[tileID]struct{}
	missedBytes int
	refused     int
}

func (r *room) init(least, growth, ranks int) {
	r.least, r.most, r.shared = least, growth/ranks, growth
}

func (r *room) limit() int { return r.least + int(r.extra.Load()) }

// miss remembers that a chunk is not kept.
func (r *room) miss(id tileID, bytes int) {
	if r.missedBytes += bytes; len(r.missed) >= mostMissed || r.missedBytes/4 > r.least+r.most || r.missed == nil {
		r.missed, r.missedBytes = map[tileID]struct{}{}, bytes
	}
	r.missed[id] = struct{}{}
}

func (r *room) misses(id tileID) bool {
	_, ok := r.missed[id]
	return ok
}

// admit makes room for a chunk that has come back, with which the cache needs so many bytes. If there is none
// to be had, it reports that the chunk should be the next to go: the others then still serve part of each sweep.
func (r *room) admit(id tileID, bytes, needed int) (next bool) {
	if !r.misses(id) {
		return false
	}
	delete(r.missed, id)
	r.missedBytes -= bytes
	more := min(needed-r.limit(), bytes)
	if more <= 0 {
		return false
	}
	if all := lent.Add(int64(more)); all <= int64(r.shared) && int(r.extra.Load())+more <= r.most {
		r.extra.Add(int64(more))
		return false
	}
	lent.Add(-int64(more))
	r.refused++
	return r.refused%favoured != 0
}

func (r *room) close() {
	lent.Add(-r.extra.Swap(0))
	r.missed = nil
}
