package transfer

import (
	"errors"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/space"
)

// eagerBytes is the size up to which a lone rank allocates a contiguous dataset as it creates it,
// which spares describing it twice. A larger one may never be written, or be written whole.
const eagerBytes = 4 << 10

// Create, on all ranks, makes a dataset that is ready for independent writes, and keeps desc. Unless
// it is sparse, its contiguous data or unfiltered chunks get their space at once.
func (e *Engine) Create(desc *object.Dataset, sparse bool) (*object.Node, error) {
	l := &desc.Layout
	if l.Class == format.Contiguous && !sparse && l.Size > 0 && (!e.alone() || l.Size <= eagerBytes) {
		var err error
		if l.Addr, err = e.allocate(l.Size, desc.Type.Size(), fillOf(desc)); err != nil {
			return nil, err
		}
	}
	node := e.graph.NewDataset(desc)
	if e.alone() || l.Class != format.Chunked {
		return node, nil
	}
	d, err := e.Open(node)
	if err == nil && !sparse {
		d.reserve(0, 0)
	}
	return node, err
}

// CheckShape says why d cannot take a shape, if it cannot.
func (d *Dataset) CheckShape(shape []int) error {
	most := d.desc.Space.MaxDims
	if most == nil {
		most = d.desc.Space.Dims
	}
	if len(shape) != len(most) || d.desc.Space.Null {
		return errs.Invalid("a shape of %v does not have the dataset's %d dimensions", shape, len(most))
	}
	for i, n := range shape {
		if n < 0 || n > most[i] && most[i] != format.Unlimited {
			return errs.New(errs.ErrRange, "a size of %d in dimension %d is outside its maximum of %d; "+
				"create the dataset with MaxShape to let it grow", n, i, most[i])
		}
	}
	if _, ok := Volume(shape, d.size); !ok {
		return errs.Limit("a shape of %v holds more than 2^62 bytes", shape)
	}
	if slices.Equal(shape, d.shape) {
		return nil
	}
	if !d.chunked() {
		return errs.Invalid("only a chunked dataset can change its shape; create it with MaxShape")
	}
	return d.change()
}

// Resize, on all ranks, gives d a shape that CheckShape has accepted. It is exclusive, and d may be
// stale afterwards.
func (d *Dataset) Resize(shape []int) error {
	if len(shape) == 0 || slices.Equal(shape[1:], d.shape[1:]) && shape[0] >= d.shape[0] {
		if len(shape) > 0 && shape[0] > d.shape[0] {
			return d.grow(shape[0])
		}
		return nil
	}
	// Tile keys are about to change, so nothing may be held under one.
	e := d.e
	if err := e.Settle(); err != nil {
		return err
	}
	e.reservations.drop(e.store, d.addr)
	d, err := e.at(d.addr)
	if err == nil {
		err = d.change()
	}
	if err := e.comm.Agree("resize", "a dataset", err, nil, nil); err != nil {
		return err
	}
	err = d.fitIndex(shape)
	d.shape = slices.Clone(shape)
	return err
}

// fitIndex, on all ranks, readies the chunks and their index for a new shape.
func (d *Dataset) fitIndex(shape []int) (err error) {
	e := d.e
	if replace := d.index.Resizing(); e.comm.Rank() == 0 {
		if replace {
			d.reindex.Store(true)
		}
		if err = d.trim(shape); err == nil && !e.alone() {
			err = errors.Join(d.writeIndex(), e.store.Offer())
		}
	}
	if err := e.comm.Agree("resize", "a dataset", e.store.Fail(err), nil, nil); err != nil {
		return err
	}
	index, err := e.store.ShareSpace([]int{d.layout.Addr})
	if err == nil && index[0] != d.layout.Addr {
		e.decoded.clear()
		err = e.followIndex(d.addr, index[0])
	}
	return e.store.Fail(err)
}

// grow, on all ranks, lengthens the first axis.
func (d *Dataset) grow(rows int) error {
	if &d.shape[0] == &d.desc.Space.Dims[0] {
		d.shape = slices.Clone(d.shape)
		if d.layout.Index == format.Implicit { // the one kind that cannot say that a chunk is missing
			if err := d.fitIndex(d.shape); err != nil {
				return err
			}
		}
	}
	if d.e.alone() {
		d.shape[0] = rows
		return nil
	}
	before, _ := d.chunkCount()
	d.shape[0] = rows
	d.reserve(before, leastReserved)
	return nil
}

// trim, on the committer, drops the chunks outside a new shape and resets the part of those across
// its edge that is cut off, which a later growth must find filled.
func (d *Dataset) trim(shape []int) error {
	shrinks := false
	for i, n := range shape {
		shrinks = shrinks || n < d.shape[i]
	}
	if !shrinks {
		return nil
	}
	var outside, across [][]int
	for chunk, err := range d.index.All() {
		if err != nil {
			return err
		}
		gone, cut := false, false
		for i, t := range chunk.Tile {
			gone = gone || t*d.tile[i] >= shape[i]
			cut = cut || shape[i] < d.shape[i] && (t+1)*d.tile[i] > shape[i]
		}
		if gone {
			outside = append(outside, slices.Clone(chunk.Tile))
		} else if cut {
			across = append(across, slices.Clone(chunk.Tile))
		}
	}
	for _, tile := range outside {
		old, err := d.index.Delete(tile)
		if err != nil {
			return chunkError(tile, chunkindex.Entry{}, err)
		}
		d.dropped(old, format.Undefined)
	}
	return each(d.e, nil, across, func(w *worker, tile *[]int) error { return w.cut(d, *tile, shape) })
}

// cut stores a chunk again with the fill value outside shape.
func (w *worker) cut(d *Dataset, tile, shape []int) error {
	old, err := w.assemble(d, tile, nil, nil)
	if err != nil {
		return err
	}
	size := make([]int, len(tile))
	for i, t := range tile {
		size[i] = min(d.tile[i], shape[i]-t*d.tile[i])
	}
	var kept fragment
	for part := range space.Box(make([]int, len(tile)), size).Split(d.tile) {
		p := pieceOf(&part)
		kept.runs = w.outline(&p)
	}
	kept.data = kept.gather(nil, old, d.size)
	d.fill.spread(old)
	kept.copyTo(old, d.size)
	return w.storeChunk(d, tile, old)
}

// Append, on all ranks, adds each rank's rows in rank order, and returns where this rank's start.
// c gives the mode and any error so far, and d may be nil if there is one. With more than one rank
// it is exclusive.
func (e *Engine) Append(d *Dataset, r *Request, c *Call) (start int, err error) {
	var j job
	var rows, row int
	if c.checkMode(e.comm.Size()); c.Err == nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		rows, row, c.Err = d.prepareAppend(&j, r)
	}
	if err = c.Err; !e.alone() {
		e.comm.Record("append to", c.Names, e.opts.FileID^c.Objects, nil)
	}
	totals, before, logged := [1]int{rows}, [1]int{rows}, [1]int{e.log.bytes}
	if e.alone() {
		before[0] = 0
	} else if err = e.comm.Agree("append to", c.Names, err, totals[:], logged[:]); err == nil {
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
	if totals[0] > 0 {
		if err := d.change(); err != nil {
			return 0, err
		}
		if err := d.grow(end); err != nil {
			return 0, err
		}
	}
	j.linear, j.first = true, start*row
	// The rows are there by now, so a failure must keep them from being published without their values.
	return start, e.store.Fail(e.writeAppended(&j, c, logged[0]))
}

// writeAppended writes the rows of an Append. logged is the most bytes in any rank's log.
func (e *Engine) writeAppended(j *job, c *Call, logged int) error {
	if c.Mode != Independent && !e.alone() {
		return e.collective(c, []job{*j})
	}
	j.explain(Independent, "each rank writes the rows that it appends")
	err := j.writeNow()
	switch {
	case e.alone():
		return err
	case logged > logLimit/2:
		x := e.newExchange(&Call{Write: true, Report: c.Report})
		x.fail(err)
		return x.write(false)
	}
	return e.comm.Agree("append to", c.Names, err, nil, nil)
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
