package transfer

import (
	"fmt"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/vfs"
)

const (
	// smallRun is the length of run, in bytes, below which gathering runs from several ranks pays.
	smallRun = 64 << 10
	// smallWrite is the size of dataset below which that pays on a mapped file too: it lies largely in
	// small pages, and every rank would fault on each of them.
	smallWrite = 16 << 20
	// mostSieved is how many times its own bytes a rank can copy from a page cache in the time of an exchange.
	mostSieved = 4
	// aggregatorsPerNode is how many ranks of a node do the I/O, unless the caller says.
	aggregatorsPerNode = 4
)

// survey is what the ranks tell each other at the start of a collective call.
type survey struct {
	bytes, blocks int // that an aggregator could gather
	spread        int // the most bytes that a rank's runs span for each that they hold
	chunked       int // bytes to or from chunks

	// Whether, on any rank:
	logged, unmapped bool
	unaudited        bool // it cannot write until the file has been audited
	grazes           bool // it moves little, or little of its first chunk
}

var operations = [...][4]string{
	{Collective: "collective read", Direct: "direct read", TwoPhase: "two-phase read"},
	{Collective: "collective write", Direct: "direct write", TwoPhase: "two-phase write"},
}

func (e *Engine) survey(c *Call, jobs []job, unaudited bool) (survey, error) {
	s := survey{logged: e.log.count > 0, unmapped: !e.store.Mapped(), unaudited: unaudited}
	for i := range jobs {
		j := &jobs[i]
		if j.d.gatherable() {
			s.bytes += j.n * j.d.size
		}
		if j.d.chunked() {
			s.chunked, s.grazes = s.chunked+j.n*j.d.size, s.grazes || c.Mode == Collective && j.grazes(c.Write)
		}
	}
	if s.unmapped || c.Write && len(jobs) > 0 && jobs[0].d.desc.Layout.Class == format.Contiguous && jobs[0].d.desc.Layout.Size < smallWrite {
		s.blocks, s.spread = countBlocks(jobs)
	}
	sums := [...]int{s.bytes, s.blocks, s.chunked, vote(s.logged) | vote(s.unmapped)<<32}
	maxes := [...]int{c.Aggregators, -c.Aggregators, s.spread, 0}
	switch { // an audit starts the call again, so nothing else counts then
	case s.unaudited:
		maxes[3] = 2
	case s.grazes:
		maxes[3] = 1
	}
	if c.Err == nil {
		c.Err = e.store.Offer()
	}
	op := operations[0][c.Mode]
	if c.Write {
		op = operations[1][c.Mode]
	}
	if c.Report != nil {
		defer stopwatch(true).stop(stopwatch(true).start(), &c.Report.Exchange)
	}
	e.comm.Mention(op, c.Names, e.opts.FileID^c.Objects, nil)
	if err := e.comm.Agree(op, "", c.Err, sums[:], maxes[:]); err != nil {
		return survey{}, err
	}
	if maxes[0] != -maxes[1] {
		return survey{}, e.store.Fail(errs.New(errs.ErrMismatch,
			"ranks disagree: %s %s through %d to %d aggregators", op, c.Names, -maxes[1], maxes[0]))
	}
	return survey{
		bytes: sums[0], blocks: sums[1], chunked: sums[2], spread: maxes[2],
		logged: uint32(sums[3]) > 0, unmapped: sums[3]>>32 > 0, unaudited: maxes[3] == 2, grazes: maxes[3] == 1,
	}, nil
}

// vote is a rank's part in a count that is added up over the ranks.
func vote(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

// gatherable reports whether an aggregator could make long runs of short ones, which it does tile by tile.
func (d *Dataset) gatherable() bool {
	return d.pipeline == nil && (!d.chunked() || d.tileBytes() >= callBytes)
}

// countBlocks estimates how many separate ranges of the file the gatherable jobs touch, and their spread.
func countBlocks(jobs []job) (blocks, spread int) {
	for i := range jobs {
		j := &jobs[i]
		switch {
		case j.n == 0 || !j.d.gatherable():
		case j.linear && !j.d.chunked():
			blocks++
		default:
			for part := range j.selection().Split(j.d.tile) {
				w, p := j.d.e.worker(nil), pieceOf(&part)
				blocks += j.n / w.blockLen(&p)
				lo, hi := p.span()
				spread = max(spread, (hi-lo+p.len()-1)/p.len())
				w.done(nil)
				break
			}
		}
	}
	return blocks, spread
}

// choose settles a call's mode, alike on all ranks, and gives the reason.
func (e *Engine) choose(c *Call, s survey) string {
	asked := c.Mode
	if asked == Collective {
		c.Mode = Direct
	}
	switch {
	case asked != Collective:
		return "as asked"
	case c.apart && (s.bytes == 0 || !s.unmapped):
		return "the ranks move little, so each keeps its parts of chunks for the calls that follow"
	case s.bytes == 0:
		return "there are no runs to gather; ranks exchange only the chunks that they share"
	case !s.unmapped && (s.blocks == 0 || s.bytes >= smallWrite):
		return "the file is mapped, so a run costs no call however small it is"
	case s.blocks <= 2*e.comm.Size() || s.bytes/s.blocks >= smallRun:
		return "the runs are few or long"
	case s.spread > 2*e.comm.Size() && (!s.unmapped || s.bytes/s.blocks*(s.spread/e.comm.Size()) >= smallRun):
		c.ownCalls = true
		return "the runs of all ranks together leave wide gaps"
	case !c.Write && s.spread <= mostSieved && e.sharesCache():
		c.ownCalls = true
		return "the ranks share a page cache, and each wants much of what its runs span"
	}
	c.Mode, c.Aggregators = TwoPhase, min(aggregatorsPerNode*e.comm.Nodes(), e.comm.Size())
	return fmt.Sprintf("the runs average %d bytes", s.bytes/s.blocks)
}

// sharesCache reports whether bytes that several ranks read come from the storage only once.
func (e *Engine) sharesCache() bool {
	_, paged := e.store.File().(vfs.Mapper)
	cached, ok := e.store.File().(vfs.Cached)
	return e.comm.Nodes() == 1 && (paged || ok && cached.Coherent())
}
