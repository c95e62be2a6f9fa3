package transfer

import (
	"cmp"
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

	datasets map[int]*Dataset // of the call, by address
	arena    []byte           // for the bodies of one send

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
	// The offsets, in the part's tile, of the window that takes its elements. Both are 0 if the tile does.
	lo, hi int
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

	inPlace bool   // a write that has its address already
	stored  []byte // the result of any other
	mask    uint32
	addr    int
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
	s.parts = append(s.parts, jobPart{j: j, part: part})
	s.bytes += part.Len() * j.d.size
}

// outbox collects a message for each of a few ranks.
type outbox map[int][]byte

// send, on all ranks, delivers out and any further messages, and returns those for this rank.
func (x *exchange) send(out outbox, messages ...comm.Message[byte]) ([]comm.Message[byte], error) {
	for rank, data := range out {
		if len(data) > 0 {
			messages = append(messages, comm.Message[byte]{Rank: rank, Data: data})
		}
	}
	if x.report != nil {
		for _, m := range messages {
			if m.Rank != x.e.comm.Rank() {
				x.report.Exchanged += len(m.Data)
			}
		}
		defer x.clock.stop(x.clock.start(), &x.report.Exchange)
	}
	return comm.Sparse(x.e.comm, messages)
}

// unfinished returns how many of this rank's tasks have yet to come out of a round.
func (x *exchange) unfinished() int { return len(x.backlog) + len(x.active) }

// A packer appends a count of fragments, and then those.
type packer func(w *worker, b []byte, s *stake) ([]byte, error)

// round moves some stakes, which pack appends to a message, and returns the tasks that are complete.
func (x *exchange) round(pack packer) (ready []*task, err error) {
	if x.active == nil {
		x.active, x.room = map[tileID]*task{}, roundBytes
	}
	out := outbox{}
	for n := 0; len(x.backlog) > 0 && (x.room > 0 || n < x.e.cores && len(x.active) == n); n++ {
		t := x.backlog[0]
		if x.active[t.id] != nil {
			break
		}
		x.backlog[0] = nil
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
	if in, err = x.deliver(x.serve(pack)); err != nil {
		return nil, err
	}
	for _, m := range in {
		for in := (wire{m.Data}); len(in.b) > 0; {
			t := x.active[in.tileID()]
			t.received = in.appendReceived(t.received, m.Rank)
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

// appendReceived decodes what a packer wrote.
func (w *wire) appendReceived(list []received, rank int) []received {
	for range w.int() {
		list = append(list, received{w.fragment(), rank})
	}
	return list
}

// serve packs the oldest of the stakes that owners have asked for.
func (x *exchange) serve(pack packer) []order {
	n := 0
	for bytes := 0; n < len(x.asked) && bytes < roundBytes; n++ {
		bytes += x.stakes[x.asked[n].id].bytes
	}
	orders := x.asked[:n]
	x.asked = x.asked[n:]
	if x.writing {
		x.lend(orders, func(i int) int { return x.stakes[orders[i].id].bytes })
	}
	x.fail(each(x.e, x.report, orders, func(w *worker, o *order) (err error) {
		o.body, err = pack(w, appendInts(o.body, o.id.dataset, o.id.key), x.stakes[o.id])
		return err
	}))
	return orders
}

// lend gives each order an empty body with room for its payload, which lasts until the next lend.
func (x *exchange) lend(orders []order, payload func(i int) int) {
	const framing = 192
	total := 0
	for i := range orders {
		total += payload(i) + framing
	}
	free := sized(&x.arena, total)
	for i := range orders {
		n := payload(i) + framing
		orders[i].body, free = free[:0:n], free[n:]
	}
}

// deliver sends the orders' bodies, unless this rank has failed. Small ones for a rank go together.
func (x *exchange) deliver(orders []order) ([]comm.Message[byte], error) {
	const worthAMessage = 256 << 10
	defer clear(orders)
	var large []comm.Message[byte]
	small := outbox{}
	for _, o := range orders {
		switch {
		case x.err != nil:
		case len(o.body) >= worthAMessage:
			large = append(large, comm.Message[byte]{Rank: o.rank, Data: o.body})
		case small[o.rank] == nil:
			small[o.rank] = slices.Clip(o.body)
		default:
			small[o.rank] = append(small[o.rank], o.body...)
		}
	}
	return x.send(small, large...)
}

// agree shares this rank's error, and adds up sums.
func (x *exchange) agree(sums []int) error {
	if x.report != nil {
		defer x.clock.stop(x.clock.start(), &x.report.Exchange)
	}
	return x.e.comm.Agree("exchange", "elements", x.err, sums, nil)
}
