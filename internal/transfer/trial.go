package transfer

import "time"

// trial finds out whether a large read goes faster through the mapping or through calls. That
// depends on what cannot be asked: the size of the pages that the file is cached in, and whether
// they are mapped yet. Either can be several times as fast as the other.
type trial struct {
	cost  [2]float64 // by way: seconds for a byte of a tile's span, lately; 0 until tried
	since float64    // the cost of the tiles read since the slower way was last tried
}

type way int

const (
	byMapping way = iota
	byCalls
)

const (
	leastTrial = 256 << 10 // bytes of span; less is too quick to time
	// retry is how many times the slower way's cost is spent on the faster before another try.
	retry = 24
	// unmapping is what a mapping costs in all, for each unit that it costs while reading.
	unmapping = 1.15
)

func (t *trial) next() way {
	better := byMapping
	if t.cost[byCalls] < t.cost[byMapping] {
		better = byCalls
	}
	if t.since > retry*t.cost[1-better] && t.cost[1-better] > 0 {
		t.since = 0
		return 1 - better
	}
	return better
}

func (t *trial) took(w way, elapsed time.Duration, bytes int) {
	cost := max(elapsed.Seconds(), 1e-9) / float64(bytes)
	if w == byMapping {
		cost *= unmapping
	}
	if t.since += cost; t.cost[w] > 0 { // one delay, such as a preemption, must not decide
		cost = min(cost, 1.3*t.cost[w])
	}
	t.cost[w] = cost
}
