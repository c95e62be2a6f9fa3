package splash

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
)

// Selection says which elements of a buffer are moved, and so leaves ghost cells out. The zero
// Selection is a whole slice, as one dimension.
type Selection struct {
	// Dims is the dataset's number of dimensions. Zero means the fewest that hold it.
	Dims int
	// Count is the number of elements along each axis. In one dimension, the zero Vec means as many
	// as Offset and Stride find in the slice.
	Count Vec
	// Buffer is the size of the whole buffer. Zero means Offset + Count × Stride, or in one dimension any length.
	Buffer Vec
	Offset Vec // of the first element in the buffer
	Stride Vec // from one element to the next; a zero is 1
}

// view returns the selection of a buffer of that length, placed at the dataset's origin.
func (s Selection) view(length int) (domain.View, error) {
	v := domain.View{Box: Box{Size: s.Count}, Buffer: s.Buffer, Start: s.Offset, Stride: s.Stride}
	if s.Dims < 0 || s.Dims > 3 {
		return v, invalid("data has 1 to 3 dimensions, not %d", s.Dims)
	}
	if s.Dims <= 1 && s.Count == (Vec{}) && (s.Buffer == Vec{} || s.Buffer.Dims() == 1) {
		v.Box = domain.Line(0, 0)
		if rest := length - s.Offset.X; rest > 0 {
			v.Box.Size.X = (rest-1)/max(s.Stride.X, 1) + 1
		}
	}
	if s.Dims <= 1 && s.Buffer == (Vec{}) && v.BufferSize().Dims() == 1 {
		v.Buffer = domain.XYZ(length, 1, 1)
	}
	return v, v.Check(length)
}

// Placement puts a rank's elements in a dataset.
type Placement struct {
	Size   Vec // of the whole dataset, the same on all ranks
	Offset Vec // of this rank's first element
}

// request is a dataset to be made, and this rank's block of it.
type request struct {
	op       string
	id       int
	name     string
	dims     int
	count    Vec
	at       *Placement // nil: found from the counts
	domain   *Domain
	growable bool
	problem  error // this rank's
}

// plan is a request as the ranks have agreed on it.
type plan struct {
	Placement
	dims  int
	index domain.Index
}

// Write stores a dataset, replacing any of that name. The ranks' blocks are put together as
// domain.Place does: in rank order if they have one dimension, and otherwise by the topology.
func Write[T any](c *Collector, id int, name string, data []T, sel Selection) error {
	return write(c, request{id: id, name: name}, data, sel)
}

// WriteAt is Write with each rank's place given.
func WriteAt[T any](c *Collector, id int, name string, data []T, sel Selection, at Placement) error {
	return write(c, request{id: id, name: name, at: &at}, data, sel)
}

// WriteDomain is Write for a domain dataset. A Grid must be the size of its domain: the global one
// in a parallel collector, and the local one in a serial collector.
func WriteDomain[T any](c *Collector, id int, name string, data []T, sel Selection, d Domain) error {
	return write(c, request{id: id, name: name, domain: &d}, data, sel)
}

// WriteDomainAt is WriteDomain with each rank's place given.
func WriteDomainAt[T any](c *Collector, id int, name string, data []T, sel Selection, at Placement, d Domain) error {
	return write(c, request{id: id, name: name, at: &at, domain: &d}, data, sel)
}

func write[T any](c *Collector, r request, data []T, sel Selection) error {
	view, err := sel.view(len(data))
	r.op, r.dims, r.count, r.problem = "write", sel.Dims, view.Box.Size, err
	d, at, err := create[T](c, r)
	if err != nil || at.Size.Volume() == 0 {
		return err
	}
	view.Box.Offset = at.Offset
	return domain.Write(d, data, view, h5.Collective())
}

// create carries out a request for elements of type T.
func create[T any](c *Collector, r request) (d *h5.Dataset, at Placement, err error) {
	t, err := typeFor(reflect.TypeFor[T]())
	r.problem = errors.Join(r.problem, err, checkName(r.name))
	p, err := c.plan(r)
	if err == nil {
		d, err = c.createDataset(r, p, t)
	}
	return d, p.Placement, c.wrap(r.op, pathOf(r.id, r.name), err)
}

func checkName(name string) error {
	if !slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool { return part != "" && part != "." }) {
		return invalid("the name is empty")
	}
	return nil
}

// plan checks a request on all ranks and finds each one's place, without changing anything.
func (c *Collector) plan(r request) (p plan, err error) {
	path := pathOf(r.id, r.name)
	dims := []int{c.checkRequest(&r, path)}
	if err := c.agree(r.op, path, r.id, r.problem, dims); err != nil {
		return p, err
	}
	p.dims = max(dims[0], 1)
	indexed := c.parallel && r.domain != nil && r.domain.Class == Poly && p.dims == 1
	if indexed {
		if p.index, err = domain.GatherIndex(c.comm, r.domain.patchBox(), r.count.Volume()); err != nil {
			return p, err
		}
		p.Offset.X, p.Size = p.index[c.comm.Rank()].Start, domain.XYZ(p.index.Len(), 1, 1)
	}
	switch {
	case r.at != nil && indexed: // the index holds only if the blocks do follow each other
		astray := []int{0}
		if p.Size != r.at.Size || p.Offset != r.at.Offset && r.count.Volume() > 0 {
			astray[0] = 1
		}
		if err = c.comm.Agree("index", path, nil, astray, nil); astray[0] > 0 {
			p.index = nil
		}
		p.Placement = *r.at
	case r.at != nil:
		p.Placement = *r.at
	case !indexed:
		topology, mine := one, Box{}
		if c.parallel {
			topology = c.opts.Topology
		}
		mine, p.Size, err = domain.Place(c.comm, topology, p.dims, r.count)
		p.Offset = mine.Offset
	}
	if err == nil && r.domain != nil && r.domain.Class == Grid {
		err = checkGrid(p.Size, c.stored(*r.domain).absolute())
	}
	return p, err
}

// checkRequest adds to r.problem what this rank can find alone, records what must be the same on
// all ranks, and returns the dimensions that this rank needs.
func (c *Collector) checkRequest(r *request, path string) (dims int) {
	var size Vec
	var d Domain
	sizes := []Vec{r.count}
	problems := []error{r.problem, Box{Size: r.count}.Check()}
	if r.at != nil {
		size = r.at.Size
		sizes = append(sizes, size)
		problems = append(problems, Box{Size: size}.Check(), checkWithin(Box{Offset: r.at.Offset, Size: r.count}, size))
	}
	if r.domain != nil {
		d = *r.domain
		if problems = append(problems, c.checkDomain(d)); d.Class == Grid && r.dims == 0 {
			sizes = append(sizes, d.Global.Size)
		}
	}
	if c.comm.Size() > 1 && c.writable() && !c.closed {
		c.comm.Record("give the size and global domain of", path, digest(int(d.Class), size, d.Global.Offset, d.Global.Size), nil)
	}
	for _, size := range sizes {
		if size.Volume() > 0 {
			dims = max(dims, size.Dims())
		}
	}
	if r.dims < 0 || r.dims > 3 || r.dims != 0 && dims > r.dims {
		problems = append(problems, invalid("data of size %v cannot have %d dimensions", sizes[len(sizes)-1], r.dims))
	}
	r.problem = errors.Join(problems...)
	return max(dims, r.dims)
}

// createDataset makes the dataset of a plan. One without elements has a null dataspace.
func (c *Collector) createDataset(r request, p plan, t dtype.Type) (*h5.Dataset, error) {
	step, err := c.step(r.id)
	if err != nil {
		return nil, err
	}
	shape, opts := p.Size.Shape(p.dims), c.layout
	if p.Size.Volume() == 0 {
		shape, opts = nil, []h5.DatasetOption{h5.Null()}
	} else if r.growable {
		opts = append(slices.Clip(opts), h5.MaxShape(slices.Repeat([]int{h5.Unlimited}, p.dims)...))
	}
	d, err := replace(step, pathOf(r.id, r.name), func(path string) (*h5.Dataset, error) {
		return step.CreateDataset(path, t, shape, opts...)
	})
	if err == nil && r.domain != nil {
		err = c.writeDomain(d, *r.domain, p.index)
	}
	return d, err
}

// replace makes a dataset in place of any at path, but never of a group.
func replace(g *h5.Group, path string, create func(path string) (*h5.Dataset, error)) (*h5.Dataset, error) {
	d, err := create(path)
	if !errors.Is(err, fs.ErrExist) {
		return d, err
	}
	if _, err := g.OpenDataset(path); err != nil {
		return nil, err
	}
	if err := g.Remove(path); err != nil {
		return nil, err
	}
	return create(path)
}
