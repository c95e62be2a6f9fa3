package transfer

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/recycle"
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

	feeds       []feed
	wave, waves int // waves is 0 until they have been counted
	met         int // stakes that the last gather came across
	stakes      map[tileID]*stake

	// The tasks that this rank owns, from first to last.
	backlog []*task // not yet asked for
	active  map[tileID]*task
	ready   []*task // complete

	waiting, inHand int     // the cost of the backlog, and of the others
	asked           []order // by other ranks, not yet sent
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
	id         tileID
	d          *Dataset
	own        *stake // may be nil
	assignment []byte // as the directory sent it
	cost       int    // bytes of memory while it is in work
	missing    int    // peers yet to send
	received   []received
	parcels    []*parcel // that those lie in

	finished bool
	dropped  bool
	inPlace  bool   // a write that has its address already
	stored   []byte // the result of any other
	mask     uint32
	addr     int
}

type received struct {
	fragment
	rank int
}

// parcel is a message whose memory serves again once all the tasks that have fragments in it are done.
type parcel struct {
	data  []byte
	users atomic.Int32
}

// release ends a task's use of what it has received.
func (t *task) release() {
	for _, p := range t.parcels {
		if p.users.Add(-1) == 0 {
			recycle.Put(p.data)
		}
	}
	t.received, t.parcels = nil, nil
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
	x := &exchange{e: e, writing: c.Write, report: c.Report, clock: c.Report != nil}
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

// unfinished returns the cost of this rank's tasks.
func (x *exchange) unfinished() int { return x.waiting + x.inHand }

// A packer appends a count of fragments, and then those.
type packer func(w *worker, b []byte, s *stake) ([]byte, error)

// ask takes tasks in hand, up to quota bytes or one for each core, and lists what they need of others.
func (x *exchange) ask(quota int) outbox {
	out := outbox{}
	for len(x.backlog) > 0 && (x.inHand < quota || len(x.active)+len(x.ready) < x.e.cores) {
		t := x.backlog[0]
		if x.active[t.id] != nil {
			break
		}
		x.backlog[0] = nil
		x.backlog, x.waiting, x.inHand = x.backlog[1:], x.waiting-t.cost, x.inHand+t.cost
		if t.missing == 0 {
			x.ready = append(x.ready, t)
			continue
		}
		if x.active == nil {
			x.active = map[tileID]*task{}
		}
		x.active[t.id] = t
		(&wire{t.assignment}).assignment(func(rank, _ int) {
			if rank != x.e.comm.Rank() {
				out[rank] = appendInts(out[rank], t.id.dataset, t.id.key)
			}
		})
	}
	return out
}

// round moves some stakes, which pack appends to a message, and so makes tasks ready.
func (x *exchange) round(pack packer, quota int) error {
	in, err := x.send(x.ask(quota))
	if err != nil {
		return err
	}
	for _, m := range in {
		for in := (wire{m.Data}); len(in.b) > 0; {
			x.asked = append(x.asked, order{id: in.tileID(), rank: m.Rank})
		}
	}
	if in, err = x.deliver(x.serve(pack)); err != nil {
		return err
	}
	for _, m := range in {
		p := &parcel{data: m.Data}
		for in := (wire{m.Data}); len(in.b) > 0; p.users.Add(1) {
			t := x.active[in.tileID()]
			t.received, t.parcels = in.appendReceived(t.received, m.Rank), append(t.parcels, p)
			if t.missing--; t.missing == 0 {
				delete(x.active, t.id)
				x.ready = append(x.ready, t)
			}
		}
	}
	return nil
}

// take removes the chosen ones from the ready tasks, and returns them in the order of their tiles.
func (x *exchange) take(chosen func(*task) bool) []*task {
	taken := make([]*task, 0, len(x.ready))
	x.ready = slices.DeleteFunc(x.ready, func(t *task) bool {
		if !chosen(t) {
			return false
		}
		taken, x.inHand = append(taken, t), x.inHand-t.cost
		return true
	})
	slices.SortFunc(taken, func(a, b *task) int { return a.id.compare(b.id) })
	return taken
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
	x.arena = recycle.Grow(x.arena[:0], total)
	free := x.arena[:total]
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
		default:
			small[o.rank] = append(recycle.Grow(small[o.rank], len(o.body)), o.body...)
		}
	}
	in, err := x.send(small, large...)
	for _, b := range small {
		recycle.Put(b)
	}
	return in, err
}

// agree shares this rank's error, and adds up sums.
func (x *exchange) agree(sums []int) error { return x.agreeOn(sums, nil) }

func (x *exchange) agreeOn(sums, maxes []int) error {
	if x.report != nil {
		defer x.clock.stop(x.clock.start(), &x.report.Exchange)
	}
	return x.e.comm.Agree("exchange", "elements", x.err, sums, maxes)
}
