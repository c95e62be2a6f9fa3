package transfer

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// directory returns the rank that knows who has a stake in a tile. Neighbouring tiles share one,
// which makes an aggregator's file domains long and keeps a rank's messages few.
func (x *exchange) directory(d *Dataset, key int, aggregator func(int) int) int {
	if x.aggregators == 0 {
		const neighbours = 16
		return int(uint(d.addr>>8+key/neighbours) % uint(x.e.comm.Size()))
	}
	grid := x.e.windows()
	if key >= firstWindow {
		return aggregator((key - firstWindow) / grid.perDomain % x.aggregators)
	}
	if d.tileBytes() >= grid.domain {
		return aggregator(key % x.aggregators)
	}
	offset := key * d.tileBytes()
	if r := d.reserved(key); r != nil {
		offset = x.e.store.Base() + r.addr + (key-r.first)*r.size
	}
	return aggregator(int(uint(offset) / uint(grid.domain) % uint(x.aggregators)))
}

type claim struct {
	id          tileID
	rank, bytes int
}

// assign finds every tile's owner, and fills the backlog.
func (x *exchange) assign() error {
	var aggregator func(int) int
	if x.aggregators > 0 {
		aggregator = x.e.comm.Aggregators(x.aggregators)
	}
	out := outbox{}
	for _, id := range slices.SortedFunc(maps.Keys(x.stakes), tileID.compare) {
		s := x.stakes[id]
		rank := x.directory(s.d, id.key, aggregator)
		out[rank] = appendInts(out[rank], id.dataset, id.key, s.bytes)
	}
	in, err := x.send(out)
	if err != nil {
		return err
	}
	var claims []claim
	for _, m := range in {
		for in := (wire{m.Data}); len(in.b) > 0; {
			claims = append(claims, claim{in.tileID(), m.Rank, in.int()})
		}
	}
	slices.SortFunc(claims, func(a, b claim) int { return cmp.Or(a.id.compare(b.id), a.rank-b.rank) })

	out = outbox{}
	for len(claims) > 0 {
		n := x.sharers(claims)
		owner := x.owner(claims[:n])
		b := appendInts(out[owner], claims[0].id.dataset, claims[0].id.key, n)
		for _, c := range claims[:n] {
			b = appendInts(b, c.rank, c.bytes)
		}
		out[owner], claims = b, claims[n:]
	}
	if err := x.hand(out); err != nil {
		return err
	}
	// Shared tiles come last, because they can change owners without more bytes being sent.
	late := func(t *task) int {
		if x.writing && x.aggregators == 0 {
			return min(t.missing, 1)
		}
		return 0
	}
	slices.SortFunc(x.backlog, func(a, b *task) int { return cmp.Or(late(a)-late(b), a.id.compare(b.id)) })
	return nil
}

// hand, on all ranks, sends assignments to their owners, who add them to their backlogs.
func (x *exchange) hand(out outbox) error {
	in, err := x.send(out)
	for _, m := range in {
		for in := (wire{m.Data}); len(in.b) > 0; {
			x.addTask(&in)
		}
	}
	return err
}

// sharers returns how many of the first claims make one task. A write has one for each tile. A tile
// that many ranks read has several, or its owner would hold a copy of it for each of them.
func (x *exchange) sharers(claims []claim) int {
	room := math.MaxInt
	if !x.writing {
		room = max(roundBytes, 2*x.datasets[claims[0].id.dataset].tileBytes())
	}
	for n, c := range claims {
		if room -= c.bytes; c.id != claims[0].id || n > 0 && room < 0 {
			return n
		}
	}
	return len(claims)
}

// owner picks the rank with the largest stake. Equal stakes take turns from tile to tile, and dataset to dataset.
func (x *exchange) owner(claims []claim) int {
	if x.aggregators > 0 {
		return x.e.comm.Rank()
	}
	turn := int(uint(claims[0].id.key+claims[0].id.dataset>>8) % uint(len(claims)))
	best := claims[turn]
	for i := range claims {
		if c := claims[(turn+i)%len(claims)]; c.bytes > best.bytes {
			best = c
		}
	}
	return best.rank
}

// assignment decodes a tile and the stakes in it.
func (w *wire) assignment(stake func(rank, bytes int)) tileID {
	id := w.tileID()
	for range w.int() {
		stake(w.int(), w.int())
	}
	return id
}

func (x *exchange) addTask(in *wire) {
	t, mine := &task{assignment: in.b}, false
	t.id = in.assignment(func(rank, bytes int) {
		if rank == x.e.comm.Rank() {
			mine = true
		} else {
			t.missing, t.cost = t.missing+1, t.cost+bytes
		}
	})
	if t.assignment = t.assignment[:len(t.assignment)-len(in.b)]; mine {
		t.own = x.stakes[t.id]
	}
	if t.d = x.datasets[t.id.dataset]; t.d == nil { // named by another rank's log
		var err error
		if t.d, err = x.e.at(t.id.dataset); err != nil {
			x.fail(err)
			return
		}
	}
	t.cost = max(t.cost, t.d.tileBytes()) + chunkOverhead
	x.backlog, x.waiting = append(x.backlog, t), x.waiting+t.cost
}
