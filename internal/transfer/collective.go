package transfer

import (
	"slices"
	"sync/atomic"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// Item is one dataset's share of a collective call.
type Item struct {
	Dataset *Dataset
	Request Request
}

// Call is a collective transfer of one or more datasets.
type Call struct {
	Write bool
	Names string // of the datasets, for errors: ranks may have opened one by different paths
	// Objects is a digest of their addresses, which all ranks must give alike.
	Objects uint64
	Items   []Item
	Err     error // the reason why this rank cannot take part, if any

	Mode        Mode
	Aggregators int
	Report      *Report
	Visible     bool // every rank may read the result independently afterwards

	ownCalls bool // each rank goes to the storage by itself, even if that has collective calls
	apart    bool // each rank logs its writes to chunks, or decodes and keeps those that it reads
}

func (c *Call) checkMode(ranks int) {
	if c.Mode == TwoPhase && c.Aggregators < 1 && c.Err == nil {
		c.Err = errs.Invalid("two-phase I/O needs at least one aggregator, not %d", c.Aggregators)
	}
	c.Aggregators = min(c.Aggregators, ranks)
}

// underWay is room for the state of a collective call, which spares small ones allocating it.
type underWay struct {
	jobs     [1]job
	exchange exchange
}

func (u *underWay) clear() { *u = underWay{} }

// Collective makes a call on all ranks. With more than one it is exclusive.
func (e *Engine) Collective(c *Call) error {
	c.checkMode(e.comm.Size())
	if e.alone() {
		return c.alone()
	}
	defer e.underWay.clear()
	jobs := e.underWay.jobs[:]
	if len(c.Items) != 1 {
		jobs = make([]job, len(c.Items))
	}
	unaudited := c.Err == nil && c.Write && slices.ContainsFunc(c.Items, func(item Item) bool {
		return item.Dataset.start != format.Undefined && e.store.Unaudited(item.Dataset.start)
	})
	for i := 0; i < len(jobs) && c.Err == nil && !unaudited; i++ {
		c.Err = c.Items[i].Dataset.prepare(&jobs[i], &c.Items[i].Request, c.Write)
	}
	if c.Err != nil || unaudited {
		jobs = nil
	}
	s, err := e.survey(c, jobs, unaudited)
	switch {
	case err != nil:
		return err
	case !s.unaudited:
		return e.collective(c, jobs, s)
	}
	// Preparing would have had every rank read all the metadata.
	if err := e.store.ShareAudit(); err != nil {
		return err
	}
	return e.Collective(c)
}

func (c *Call) alone() error {
	for i := 0; i < len(c.Items) && c.Err == nil && c.Write && len(c.Items) > 1; i++ {
		c.Err = c.Items[i].Dataset.check(&c.Items[i].Request) // so that a bad one harms none
	}
	for i := 0; i < len(c.Items) && c.Err == nil; i++ {
		if item := &c.Items[i]; c.Write {
			c.Err = item.Dataset.Write(&item.Request)
		} else {
			c.Err = item.Dataset.Read(&item.Request)
		}
	}
	if r := c.Report; r != nil {
		r.Mode, r.Why, r.Aggregators = max(c.Mode, Direct), "there is only one rank", c.Aggregators
	}
	return c.Err
}

func (d *Dataset) check(r *Request) error {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.prepare(new(job), r, true)
}

func (e *Engine) collective(c *Call, jobs []job, s survey) error {
	if s.grazes && (!c.Write || !e.throttled()) {
		if err := e.considerApart(c, jobs, s); err != nil {
			return err
		}
	}
	shareChunks := c.Mode == Collective && !c.apart
	why := e.choose(c, s)
	for i := range jobs {
		jobs[i].explain(c.Mode, why)
	}
	if c.Write && e.throttled() {
		c.Aggregators = min(c.Aggregators, e.opts.MaxWriters)
	}
	if c.Report != nil && c.Mode == TwoPhase {
		c.Report.Aggregators = c.Aggregators
	}
	if c.Write {
		return e.writeTogether(c, jobs)
	}
	if s.logged {
		if err := e.mergeLogs(c.Report, nil); err != nil {
			return err
		}
	}
	return e.readTogether(c, jobs, shareChunks)
}

// mergeLogs, on all ranks, stores what they have logged, unless one of them brings an error.
func (e *Engine) mergeLogs(report *Report, err error) error {
	x := e.newExchange(&Call{Write: true, Report: report})
	x.fail(err)
	return x.write(false)
}

// inPlace reports whether every rank can write any element of d by itself.
func (d *Dataset) inPlace() bool {
	return d.start != format.Undefined && !d.hasHeap && !d.awaited && !d.homeless()
}

// throttled reports whether MaxWriters keeps some ranks from writing at once.
func (e *Engine) throttled() bool { return e.opts.MaxWriters > 0 && e.opts.MaxWriters < e.comm.Size() }

func (e *Engine) writeTogether(c *Call, jobs []job) error {
	views, _ := e.store.File().(vfs.Collective)
	exchanges, throttled := c.Mode == TwoPhase, e.throttled()
	x := &e.underWay.exchange
	*x = *e.newExchange(c)
	x.fail(e.store.Accept())
	var few [4]*job
	direct, viewed := few[:0], false
	for i := range jobs {
		j := &jobs[i]
		d := j.d
		logs := c.apart && d.chunked() && !d.hasHeap
		exchanges = exchanges || !d.inPlace() && !logs
		switch {
		case logs:
			x.fail(j.writeApart())
		case d.hasHeap || d.replicated():
			x.fail(j.writeNow()) // to the log
		case c.Mode == TwoPhase || d.pipeline != nil:
			x.addJob(*j, false)
		case views != nil && d.inPlace() && !throttled && !c.ownCalls:
			if err := x.throughView(views, j); err != nil {
				return err
			}
			viewed = true
		default:
			direct = append(direct, j)
		}
	}
	if len(direct) > 0 {
		err := x.inTurns(func() (err error) {
			for i := 0; i < len(direct) && err == nil; i++ {
				err = x.writeOwnBytes(direct[i])
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	var err error
	if exchanges {
		err = x.write(false)
	} else {
		x.fail(e.store.Offer())
		err = x.agree(nil)
	}
	if err == nil && (c.Visible || viewed) { // through a view, another rank may have written this one's bytes
		return e.store.Accept()
	}
	return err
}

// writeOwnBytes writes the parts of a job that can go in place, and leaves the others to the exchange.
func (x *exchange) writeOwnBytes(j *job) error {
	switch {
	case j.d.inPlace() || j.n == 0:
		return j.writeNow()
	case !j.d.reserves():
		x.addJob(*j, false)
		return nil
	}
	var left atomic.Bool
	shared := *j // so that a job which goes in place whole never reaches the heap
	err := shared.eachPart(0, func(w *worker, part *space.Part) error {
		p := pieceOf(part)
		done, err := w.tryInPlace(&p, shared.d.key(p.tile))
		if !done {
			left.Store(true)
		}
		return err
	})
	if left.Load() {
		x.addJob(shared, true)
	}
	return err
}

// turns returns how many groups the ranks must write in, to keep to MaxWriters.
func (x *exchange) turns() int {
	if !x.e.throttled() || x.aggregators > 0 {
		return 1
	}
	return (x.e.comm.Size() + x.e.opts.MaxWriters - 1) / x.e.opts.MaxWriters
}

// inTurns calls write on each rank, a group at a time.
func (x *exchange) inTurns(write func() error) error {
	c, turns := x.e.comm, x.turns()
	for turn := range turns {
		if turn > 0 {
			if err := x.agree(nil); err != nil {
				return err
			}
		}
		if c.Rank()%turns == turn && x.err == nil {
			x.fail(write())
		}
	}
	return nil
}

func (e *Engine) readTogether(c *Call, jobs []job, shareChunks bool) error {
	views, _ := e.store.File().(vfs.Collective)
	x, exchanges := e.newExchange(c), false
	x.fail(e.store.Accept())
	for i := range jobs {
		j := jobs[i]
		switch d := j.d; {
		case d.start == format.Undefined && !d.chunked(): // nothing of it is in this file's data
			x.fail(j.read())
		case c.Mode == TwoPhase || shareChunks && d.pipeline != nil:
			x.addJob(j, false)
			exchanges = true
		case views != nil && !d.chunked() && !c.ownCalls:
			if err := x.throughView(views, &j); err != nil {
				return err
			}
		default:
			x.fail(j.read())
		}
	}
	if exchanges {
		return x.read()
	}
	return x.agree(nil)
}
