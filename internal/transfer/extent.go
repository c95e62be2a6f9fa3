package transfer

import (
	"cmp"
	"errors"
	"slices"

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
	if slices.Equal(shape, d.shape) {
		return nil
	}
	if d.keepsKeys(shape) {
		err := d.grow(shape[0])
		if err == nil {
			copy(d.shape, shape)
		}
		return err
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
	if err = d.fitIndex(shape); err == nil {
		d.shape = slices.Clone(shape)
	}
	return err
}

// keepsKeys reports whether a shape only adds elements, and chunks only along the first axis.
func (d *Dataset) keepsKeys(shape []int) bool {
	for i, n := range shape {
		was := d.shape[i]
		if n < was || n > was && i > 0 && (was == 0 || (n-1)/d.tile[i] != (was-1)/d.tile[i] || d.hasHeap) {
			return false
		}
	}
	return true
}

// fitIndex, on all ranks, readies the chunks and their index for a new shape. A failure to read
// leaves them as they were.
func (d *Dataset) fitIndex(shape []int) (err error) {
	e, before := d.e, *d.layout
	if replace := d.index.Resizing(); e.comm.Rank() == 0 {
		if replace {
			d.reindex.Store(true)
		}
		err = e.writeFailure(e.store.Attempt(func() error {
			if err := d.trim(shape); err != nil || e.alone() {
				return err
			}
			return d.writeIndex()
		}))
		if err != nil {
			d.reindex.Store(false)
			_ = e.store.Fail(d.openIndex(before)) // for Offer to return
		}
		err = cmp.Or(e.store.Offer(), err)
	}
	failure := e.comm.Agree("resize", "a dataset", err, nil, nil)
	if errors.Is(failure, errs.ErrMismatch) {
		return failure
	}
	index, err := e.store.ShareSpace([]int{d.layout.Addr}) // even a failure may have allocated
	if err == nil && index[0] != d.layout.Addr {
		e.decoded.clear()
		err = e.followIndex(d.addr, index[0])
	}
	return cmp.Or(e.store.Fail(err), failure)
}

// grow, on all ranks, lengthens the first axis.
func (d *Dataset) grow(rows int) error {
	if &d.shape[0] == &d.desc.Space.Dims[0] {
		if d.layout.Index == format.Implicit { // the one kind that cannot say that a chunk is missing
			if err := d.fitIndex(d.shape); err != nil {
				return err
			}
		}
		d.shape = slices.Clone(d.shape)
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
		d.past.replace(tile)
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
