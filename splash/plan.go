package splash

import (
	"errors"
	"reflect"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
)

// request is a dataset to be made, and this rank's block of it.
type request struct {
	op       string
	id       int
	name     string
	elem     reflect.Type // nil for columns
	dims     int
	count    Vec
	at       *Placement // nil: found from the counts
	domain   *Domain
	growable bool
	problem  error // this rank's
}

// plan is a request with every rank's place found.
type plan struct {
	Placement
	dims    int
	index   domain.Index
	problem error // of planAlone: what is wrong with this rank's block
}

// block is what ranks tell each other of a request.
type block struct {
	Count, Offset Vec
	Patch         Box
	Dims          int
}

// plan checks a request on all ranks and finds each one's place, without changing anything.
func (c *Collector) plan(r request) (p plan, err error) {
	blocks, err := c.meet(r)
	if err != nil {
		return p, err
	}
	sizes := make([]Vec, len(blocks))
	for rank, b := range blocks {
		sizes[rank], p.dims = b.Count, max(p.dims, b.Dims, 1)
	}
	if r.at != nil {
		p.Placement = *r.at
	} else {
		topology, mine := one, Box{}
		if c.parallel {
			topology = c.opts.Topology
		}
		mine, p.Size, err = domain.Arrange(sizes, topology, p.dims, c.comm.Rank())
		p.Offset = mine.Offset
	}
	switch {
	case err != nil:
	case r.class() == Grid:
		err = checkGrid(p.Size, c.stored(*r.domain).absolute())
	case r.class() == Poly && c.parallel && p.dims == 1:
		p.index, err = indexOf(blocks, r.at)
	}
	return p, err
}

// meet returns the block of every rank, or on all of them the problem of any. Most datasets are cut
// up like the one before, so the blocks are gathered only when one has changed.
func (c *Collector) meet(r request) ([]block, error) {
	path, problem := pathOf(r.id, r.name), errors.Join(c.checkBlock(r), c.checkCommon(r))
	mine := []block{{Count: r.count, Dims: r.leastDims()}}
	if r.at != nil {
		mine[0].Offset = r.at.Offset
	}
	if r.domain != nil {
		mine[0].Patch = r.domain.patchBox()
	}
	if c.comm.Size() == 1 || !c.writable() || c.closed {
		return mine, c.agree(r.op, path, r.id, problem)
	}
	c.comm.Record("give the size and global domain of", path, r.digest(), nil)
	changed := []int{0}
	if c.blocks == nil || c.blocks[c.comm.Rank()] != mine[0] {
		changed[0] = 1
	}
	if err := c.comm.Agree(r.op, path, errors.Join(checkID(r.id), problem), changed, nil); err != nil || changed[0] == 0 {
		return c.blocks, err
	}
	parts, err := comm.Allgather(c.comm, mine)
	c.blocks = slices.Concat(parts...)
	return c.blocks, err
}

// indexOf returns the index of the blocks, or nil if their given places do not fill the dataset in rank order.
func indexOf(blocks []block, at *Placement) (domain.Index, error) {
	index := make(domain.Index, len(blocks))
	for rank, b := range blocks {
		index[rank] = domain.Patch{Box: b.Patch, Count: b.Count.Volume()}
	}
	if err := index.LayOut(); err != nil || at == nil {
		return index, err
	}
	for rank, p := range index {
		if p.Count > 0 && p.Start != blocks[rank].Offset.X {
			return nil, nil
		}
	}
	if index.Len() != at.Size.X {
		return nil, nil
	}
	return index, nil
}

// planAlone plans without the other ranks, where all of them can: they have been told their places,
// need no index, and go on with the iteration that is open.
func (c *Collector) planAlone(r request) (p plan, ok bool) {
	if r.at == nil || r.at.Size.Volume() == 0 || r.class() == Poly || !c.parallel ||
		c.out == nil || c.out.step == nil || c.out.id != r.id || c.checkCommon(r) != nil ||
		r.class() == Grid && r.at.Size != r.domain.Global.Size {
		return p, false
	}
	return plan{Placement: *r.at, dims: max(r.dims, r.at.Size.Dims()), problem: c.checkBlock(r)}, true
}

// checkBlock checks the arguments that differ from rank to rank.
func (c *Collector) checkBlock(r request) error {
	block, size := Box{Size: r.count}.Check(), error(nil)
	if r.at != nil {
		block = checkWithin(Box{Offset: r.at.Offset, Size: r.count}, r.at.Size)
	} else {
		size = checkDims(r.dims, r.count)
	}
	if r.domain == nil {
		return errors.Join(r.problem, block, size)
	}
	return errors.Join(r.problem, block, size, checkStorable(c.stored(*r.domain).Local), r.domain.checkBoxes())
}

// checkCommon checks the arguments that are the same on all ranks.
func (c *Collector) checkCommon(r request) error {
	err := checkDims(r.dims, Vec{})
	if err == nil && r.elem != nil {
		_, err = typeFor(r.elem)
		err = errors.Join(err, checkName(r.name))
	}
	if err == nil && r.at != nil {
		err = errors.Join(Box{Size: r.at.Size}.Check(), checkDims(r.dims, r.at.Size))
	}
	if err == nil && r.domain != nil {
		err = errors.Join(r.domain.Class.check(), checkStorable(r.domain.Global))
	}
	return err
}

// checkDims checks that a size fits a number of dimensions, of which 0 stands for any.
func checkDims(dims int, size Vec) error {
	if dims < 0 || dims > 3 {
		return errs.Invalid("data has 1 to 3 dimensions, not %d", dims)
	}
	if dims > 0 && size.Volume() > 0 && size.Dims() > dims {
		return errs.Invalid("the size %v is not %d-dimensional", size, dims)
	}
	return nil
}

func (r request) class() Class {
	if r.domain == nil {
		return Undefined
	}
	return r.domain.Class
}

// leastDims returns the dimensions that the dataset needs, as far as this rank knows.
func (r request) leastDims() (dims int) {
	if r.dims != 0 {
		return r.dims
	}
	sizes := [3]Vec{r.count}
	if r.at != nil {
		sizes[1] = r.at.Size
	}
	if r.class() == Grid {
		sizes[2] = r.domain.Global.Size
	}
	for _, size := range sizes {
		if size.Volume() > 0 {
			dims = max(dims, size.Dims())
		}
	}
	return dims
}

// digest sums up the arguments on which ranks could take different paths through plan.
func (r request) digest() uint64 {
	var size Vec
	var global Box
	if r.at != nil {
		size = r.at.Size
	}
	if r.domain != nil {
		global = r.domain.Global
	}
	return digest(int(r.class()), size, global.Offset, global.Size)
}
