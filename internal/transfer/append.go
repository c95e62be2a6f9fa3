package transfer

import (
	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// Append, on all ranks, adds each rank's rows in rank order, and returns where this rank's start.
// c gives the mode and any error so far, and d may be nil if there is one. With more than one rank
// it is exclusive.
func (e *Engine) Append(d *Dataset, r *Request, c *Call) (start int, err error) {
	var j job
	var rows, row int
	if c.checkMode(e.comm.Size()); c.Err == nil {
		d.appending.Lock()
		defer d.appending.Unlock()
		rows, row, c.Err = d.prepareAppend(&j, r)
	}
	if err = c.Err; !e.alone() {
		e.comm.Mention("append to", c.Names, e.opts.FileID^c.Objects, nil)
	}
	totals, before, logged := [1]int{rows}, [1]int{rows}, [1]int{e.log.bytes + e.log.heap.size}
	if e.alone() {
		before[0] = 0
	} else if err = e.comm.Agree("append to", "a dataset", err, totals[:], logged[:]); err == nil {
		err = comm.Exscan(e.comm, before[:], comm.Sum)
	}
	if err != nil {
		return 0, err
	}
	end := d.shape[0] + totals[0]
	if most := d.desc.Space.MaxDims; end < 0 || end > 1<<62/max(row*d.size, 1) || most == nil || most[0] != format.Unlimited {
		if err := d.CheckShape(append([]int{end}, d.shape[1:]...)); err != nil {
			return 0, err
		}
	}
	start = d.shape[0] + before[0]
	j.linear, j.first = true, start*row
	if totals[0] > 0 {
		if written, err := d.makeRoom(&j, end); err != nil {
			return 0, err
		} else if written {
			return start, nil
		}
		defer d.unseen.Store(0)
	}
	// The rows are there by now, so a failure must keep them from being published without their values.
	return start, e.store.Fail(e.writeAppended(&j, c, logged[0]))
}

// makeRoom grows d to end rows for an Append. It writes the job if that is only a small copy, and
// otherwise leaves the new rows unseen, so that the others can be read meanwhile.
func (d *Dataset) makeRoom(j *job, end int) (written bool, err error) {
	if err := d.change(); err != nil {
		return false, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	rows := end - d.shape[0]
	if err := d.grow(end); err != nil {
		return false, err
	}
	if written = j.extendDirty(); !written {
		d.unseen.Store(int64(rows))
	}
	return written, nil
}

// writeAppended writes the rows of an Append. logged is the most bytes in any rank's log.
func (e *Engine) writeAppended(j *job, c *Call, logged int) error {
	if c.Mode != Independent && !e.alone() {
		defer e.underWay.clear()
		jobs := append(e.underWay.jobs[:0], *j)
		s, err := e.survey(c, jobs, false)
		if err != nil {
			return err
		}
		return e.collective(c, jobs, s)
	}
	j.explain(Independent, "each rank writes the rows that it appends")
	err := j.writeNow()
	switch {
	case e.alone():
		return err
	case logged > logLimit/2:
		return e.mergeLogs(c.Report, err)
	}
	return e.comm.Agree("append to", "a dataset", err, nil, nil)
}

// prepareAppend returns how many rows a request holds, and of how many elements.
func (d *Dataset) prepareAppend(j *job, r *Request) (rows, row int, err error) {
	if len(d.shape) == 0 || !d.chunked() {
		return 0, 0, errs.Invalid("only a chunked dataset can grow; create it with MaxShape")
	}
	if r.HasFile {
		return 0, 0, errs.Invalid("the rows go at the end, so At does not apply")
	}
	n, err := d.bindMemory(j, r, true)
	if err == nil {
		err = j.cancelled() // before the rows are there
	}
	if err != nil {
		return 0, 0, err
	}
	row, _ = Volume(d.shape[1:], 1)
	if j.n = n; n > 0 {
		if row == 0 || n%row != 0 {
			return 0, 0, errs.Invalid("the buffer has length %d, which is not whole rows of %d elements", n, row)
		}
		rows = n / row
	}
	return rows, row, d.checkWrite(j)
}
