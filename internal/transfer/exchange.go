package transfer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/space"
)

// roundBytes bounds what a rank asks for, and what it sends, in one round of an exchange.
const roundBytes = 8 << 20

// An exchange brings together all that the ranks have for each tile at one of them, its owner.
//
// Ranks first announce their stakes to a directory rank, found by arithmetic on the tile. That rank
// is the owner in two-phase I/O; otherwise it names the rank with the largest stake. Then, in
// rounds, owners ask for the stakes of as many tiles as they have room for, and the others send as
// many as they have room for. No rank talks to more peers than it shares tiles with, beyond the
// directories of its own tiles, and none holds anything that grows with the number of ranks.
type exchange struct {
	e           *Engine
	writing     bool
	aggregators int // 0: owners are chosen among those with a stake
	report      *Report
	clock       stopwatch
	err         error // this rank's first, to be shared at the end of the round

	stakes  map[tileID]*stake
	backlog []*task // owned, not yet asked for
	active  map[tileID]*task
	room    int
	asked   []order // by other ranks, not yet sent
}

// stake is what one rank has for one tile.
type stake struct {
	d      *Dataset
	logged []fragment
	parts  []jobPart
	bytes  int
}

type jobPart struct {
	j    *job
	part space.Part
}

// task is a tile that this rank owns.
type task struct {
	id       tileID
	d        *Dataset
	own      *stake // may be nil
	peers    []int
	cost     int // bytes of memory while it is in work
	missing  int // peers yet to send
	received []received

	stored []byte // a write's result
	mask   uint32
	addr   int
}

type received struct {
	fragment
	rank int
}

type order struct {
	id   tileID
	rank int
	body []byte
}

func (id tileID) compare(other tileID) int {
	return cmp.Or(cmp.Compare(id.dataset, other.dataset), cmp.Compare(id.key, other.key))
}

func (w *wire) tileID() tileID { return tileID{w.int(), w.int()} }

func (e *Engine) newExchange(c *Call) *exchange {
	x := &exchange{e: e, writing: c.Write, report: c.Report, clock: c.Report != nil, stakes: map[tileID]*stake{}}
	if c.Mode == TwoPhase {
		x.aggregators = c.Aggregators
	}
	return x
}

func (x *exchange) fail(err error) {
	if x.err == nil {
		if x.err = err; x.writing {
			x.err = x.e.writeFailure(err)
		}
	}
}

func (x *exchange) stake(d *Dataset, key int) *stake {
	id := tileID{d.addr, key}
	s := x.stakes[id]
	if s == nil {
		s = &stake{d: d}
		x.stakes[id] = s
	}
	return s
}

func (x *exchange) addPart(j *job, part space.Part) {
	s := x.stake(j.d, j.d.key(part.Tile))
	s.parts = append(s.parts, jobPart{j, part})
	s.bytes += part.Len() * j.d.size
}

// outbox collects a message for each of a few ranks.
type outbox map[int][]byte

func (x *exchange) send(out outbox) ([]comm.Message[byte], error) {
	messages := make([]comm.Message[byte], 0, len(out))
	for rank, data := range out {
		messages = append(messages, comm.Message[byte]{Rank: rank, Data: data})
		if x.report != nil && rank != x.e.comm.Rank() {
			x.report.Exchanged += len(data)
		}
	}
	if x.report != nil {
		defer x.clock.stop(x.clock.start(), &x.report.Exchange)
	}
	return comm.Sparse(x.e.comm, messages)
}

// directory returns the rank that knows who has a stake in a tile. Neighbouring tiles share one,
// which makes an aggregator's file domains long and keeps a rank's messages few.
func (x *exchange) directory(d *Dataset, key int, aggregator func(int) int) int {
	if x.aggregators == 0 {
		const neighbours = 16
		return int(uint(d.addr>>8+key/neighbours) % uint(x.e.comm.Size()))
	}
	domain := max(x.e.store.Alignment(), sliceBytes)
	offset := key * min(d.tileBytes(), domain)
	if !d.chunked() {
		offset = max(d.start, 0)/domain*domain + d.sliceOffset(d.tileAt(key))
	}
	return aggregator(offset / domain % x.aggregators)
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
		n := 1
		for n < len(claims) && claims[n].id == claims[0].id {
			n++
		}
		owner := x.owner(claims[:n])
		b := appendInts(out[owner], claims[0].id.dataset, claims[0].id.key, n)
		for _, c := range claims[:n] {
			b = appendInts(b, c.rank, c.bytes)
		}
		out[owner], claims = b, claims[n:]
	}
	if in, err = x.send(out); err != nil {
		return err
	}
	for _, m := range in {
		for in := (wire{m.Data}); len(in.b) > 0; {
			x.addTask(&in)
		}
	}
	slices.SortFunc(x.backlog, func(a, b *task) int { return a.id.compare(b.id) })
	return nil
}

// owner picks the rank with the largest stake. Equal stakes take turns from tile to tile.
func (x *exchange) owner(claims []claim) int {
	if x.aggregators > 0 {
		return x.e.comm.Rank()
	}
	turn := claims[0].id.key % len(claims)
	best := claims[turn]
	for i := range claims {
		if c := claims[(turn+i)%len(claims)]; c.bytes > best.bytes {
			best = c
		}
	}
	return best.rank
}

func (x *exchange) addTask(in *wire) {
	t := &task{id: in.tileID()}
	for range in.int() {
		if rank, bytes := in.int(), in.int(); rank != x.e.comm.Rank() {
			t.peers, t.cost = append(t.peers, rank), t.cost+bytes
		}
	}
	if t.own = x.stakes[t.id]; t.own != nil {
		t.d = t.own.d
	} else {
		var err error
		if t.d, err = x.e.at(t.id.dataset); err != nil {
			x.fail(err)
			return
		}
	}
	t.missing, t.cost = len(t.peers), max(t.cost, t.d.tileBytes())+chunkOverhead
	x.backlog = append(x.backlog, t)
}

// unfinished returns how many of this rank's tasks have yet to come out of a round.
func (x *exchange) unfinished() int { return len(x.backlog) + len(x.active) }

// round moves some stakes, which pack turns into fragments, and returns the tasks that are complete.
func (x *exchange) round(pack func(*worker, *stake) ([]fragment, error)) (ready []*task, err error) {
	if x.active == nil {
		x.active, x.room = map[tileID]*task{}, roundBytes
	}
	out := outbox{}
	for n := 0; len(x.backlog) > 0 && (x.room > 0 || n < x.e.cores && len(x.active) == n); n++ {
		t := x.backlog[0]
		x.backlog, x.active[t.id], x.room = x.backlog[1:], t, x.room-t.cost
		for _, rank := range t.peers {
			out[rank] = appendInts(out[rank], t.id.dataset, t.id.key)
		}
		if t.missing == 0 {
			ready = append(ready, t)
		}
	}
	in, err := x.send(out)
	if err != nil {
		return nil, err
	}
	for _, m := range in {
		for in := (wire{m.Data}); len(in.b) > 0; {
			x.asked = append(x.asked, order{id: in.tileID(), rank: m.Rank})
		}
	}
	if in, err = x.send(x.serve(pack)); err != nil {
		return nil, err
	}
	for _, m := range in {
		for in := (wire{m.Data}); len(in.b) > 0; {
			t := x.active[in.tileID()]
			for range in.int() {
				t.received = append(t.received, received{in.fragment(), m.Rank})
			}
			if t.missing--; t.missing == 0 {
				ready = append(ready, t)
			}
		}
	}
	for _, t := range ready {
		delete(x.active, t.id)
		x.room += t.cost
	}
	slices.SortFunc(ready, func(a, b *task) int { return a.id.compare(b.id) })
	return ready, nil
}

// serve packs the oldest of the stakes that owners have asked for.
func (x *exchange) serve(pack func(*worker, *stake) ([]fragment, error)) outbox {
	n := 0
	for bytes := 0; n < len(x.asked) && bytes < roundBytes; n++ {
		bytes += x.stakes[x.asked[n].id].bytes
	}
	orders := x.asked[:n]
	x.asked = x.asked[n:]
	x.fail(each(x.e, x.report, orders, func(w *worker, o *order) error {
		fragments, err := pack(w, x.stakes[o.id])
		o.body = appendInts(nil, o.id.dataset, o.id.key, len(fragments))
		for i := range fragments {
			o.body = appendFragment(o.body, &fragments[i])
		}
		return err
	}))
	if x.err != nil {
		return nil
	}
	return collect(orders)
}

// collect joins the orders' bodies into a message for each rank, and lets go of them.
func collect(orders []order) outbox {
	bodies := map[int][][]byte{}
	for i, o := range orders {
		bodies[o.rank], orders[i].body = append(bodies[o.rank], o.body), nil
	}
	out := outbox{}
	for rank, parts := range bodies {
		if out[rank] = parts[0]; len(parts) > 1 {
			out[rank] = slices.Concat(parts...)
		}
	}
	return out
}

// agree shares this rank's error, and adds up sums.
func (x *exchange) agree(sums []int) error {
	if x.report != nil {
		defer x.clock.stop(x.clock.start(), &x.report.Exchange)
	}
	return x.e.comm.Agree("exchange", "elements", x.err, sums, nil)
}
