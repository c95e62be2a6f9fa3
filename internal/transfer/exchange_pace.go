package transfer

import (
	"math"
	"sync/atomic"
	"time"
)

// Chunks take unequal times to encode, and a round lasts as long as its slowest rank. So once a
// round has shown that filters are what takes the time, the next ones end by the clock and not by a
// count, they shorten towards the end, and a rank that is behind hands tasks to its neighbour.
const (
	// slowFilter is the time per MiB above which sending a chunk costs much less than encoding it.
	slowFilter = 500 * time.Microsecond
	// shortestRound is the least that a round aims to encode on each core.
	shortestRound = 2 << 20
)

// pace is how much of a write's work the next round takes on.
type pace struct {
	quota int           // bytes of tasks to have in hand
	time  time.Duration // after which no task starts
}

var unpaced = pace{roundBytes, math.MaxInt64}

// progress is what the ranks tell each other after a round.
type progress struct {
	stored       int           // bytes to be placed
	encoded      int           // bytes of the tasks that went through filters
	spent        time.Duration // on the round, by the ranks that had such tasks
	most, fewest int           // bytes of tasks that any one rank has left
}

// compare turns this rank's progress into that of all.
func (x *exchange) compare(mine progress) (progress, error) {
	left := x.unfinished()
	sums, maxes := [...]int{mine.stored, mine.encoded, int(mine.spent)}, [...]int{left, -left}
	err := x.agreeOn(sums[:], maxes[:])
	return progress{sums[0], sums[1], time.Duration(sums[2]), maxes[0], -maxes[1]}, err
}

// encode finishes ready tasks until the round is over, and returns those. It stores the placed ones
// in between, which frees their buffers while they are warm, and keeps the ranks from all queueing
// for the file at once.
func (x *exchange) encode(p pace, placed []*task) (done []*task, mine progress) {
	var begun, stored atomic.Int64
	start := time.Now()
	if x.err == nil {
		x.fail(each(x.e, x.report, x.ready, func(w *worker, t **task) error {
			if n := int(begun.Load()); p != unpaced && n >= x.e.cores {
				if spent := time.Since(start); spent+spent/time.Duration(2*n) > p.time {
					return nil // more than half of it would lie past the end
				}
			}
			begun.Add(1)
			end := int(stored.Add(2))
			if err := guarded(w, placed[min(end-2, len(placed)):min(end, len(placed))], (*worker).storeTask); err != nil {
				return err
			}
			(*t).finished = true
			return w.finishOrDrop(*t)
		}))
	}
	if len(placed) > 0 {
		x.fail(x.e.storeTasks(placed[min(int(stored.Load()), len(placed)):], x.report))
	}
	spent := time.Since(start)
	done = x.take(func(t *task) bool { return t.finished })
	for _, t := range done {
		if mine.stored += len(t.stored); t.d.pipeline != nil {
			mine.encoded, mine.spent = mine.encoded+t.cost, spent
		}
	}
	return done, mine
}

// plan, on all ranks, sets the pace of the next round.
func (x *exchange) plan(all progress) (pace, error) {
	perByte := float64(all.spent) / float64(max(all.encoded, 1))
	if perByte*(1<<20) < float64(slowFilter) {
		return unpaced, nil
	}
	bytes := min(max(all.most/2, shortestRound*x.e.cores), roundBytes)
	p := pace{quota: bytes + bytes/2, time: time.Duration(perByte * float64(bytes))}
	if x.aggregators > 0 || all.fewest > 2*roundBytes || all.most-all.fewest < shortestRound {
		return p, nil
	}
	return p, x.even()
}

// even, on all ranks, has pairs of neighbours share the tasks that neither has asked for yet.
func (x *exchange) even() error {
	neighbour, out := x.e.comm.Rank()^1, outbox{}
	if neighbour < x.e.comm.Size() {
		out[neighbour] = appendInts(nil, x.unfinished())
	}
	in, err := x.send(out)
	if err != nil {
		return err
	}
	clear(out)
	for _, m := range in {
		for theirs := (&wire{m.Data}).int(); len(x.backlog) > 0; {
			t := x.backlog[len(x.backlog)-1]
			if theirs += t.cost; theirs > x.unfinished()-t.cost || t.d.pipeline == nil || t.own != nil && t.own.logged != nil {
				break
			}
			out[neighbour] = append(out[neighbour], t.assignment...)
			x.backlog, x.waiting = x.backlog[:len(x.backlog)-1], x.waiting-t.cost
		}
	}
	return x.hand(out)
}
