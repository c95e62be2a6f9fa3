package splash

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/errs"
)

// Class says what the elements of a domain dataset are. It is numbered as in the file.
type Class int32

// The classes.
const (
	Undefined Class = 0
	Poly      Class = 10 // particles, or anything else that lies somewhere in the domain
	Grid      Class = 20 // one element for each cell
)

// String returns the name of the constant.
func (c Class) String() string {
	switch c {
	case Undefined:
		return "Undefined"
	case Poly:
		return "Poly"
	case Grid:
		return "Grid"
	}
	return fmt.Sprintf("Class(%d)", int32(c))
}

func (c Class) check() error {
	if c != Poly && c != Grid {
		return errs.Invalid("the class is %v, not Poly or Grid", c)
	}
	return nil
}

// Domain says where a dataset's elements lie.
type Domain struct {
	Class  Class
	Global Box // the whole domain, the same on all ranks
	// Local is this rank's part, with its offset counted from Global's. A parallel collector needs it
	// only to index Poly data, which it does if every rank with elements gives a box within Global.
	Local Box
}

// absolute returns the local box in the coordinates of queries.
func (d Domain) absolute() Box { return d.Local.Shift(d.Global.Offset) }

func (d Domain) checkBoxes() error {
	if err := errors.Join(d.Global.Check(), d.Local.Check()); err != nil {
		return err
	}
	return d.absolute().Check()
}

func checkStorable(b Box) error {
	if min(b.Offset.X, b.Offset.Y, b.Offset.Z) < 0 {
		return errs.New(errs.ErrRange, "the domain %v has a negative offset, which the format cannot store", b)
	}
	return b.Check()
}

// stored returns a domain as this collector's files record it: a shared file covers the whole.
func (c *Collector) stored(d Domain) Domain {
	if c.parallel {
		d.Local = Box{Size: d.Global.Size}
	}
	return d
}

// patchBox returns the box under which this rank's particles are indexed, or an empty one if it has none.
func (d Domain) patchBox() Box {
	if !d.Global.Contains(d.absolute()) {
		return Box{}
	}
	return d.absolute()
}

func (c *Collector) writeDomain(to *h5.Dataset, d Domain, index domain.Index) error {
	d = c.stored(d)
	return errors.Join(
		to.SetAttr("_class", int32(d.Class)),
		to.SetAttr("_size", dimOf(d.Local.Size)),
		to.SetAttr("_start", dimOf(d.Local.Offset)),
		to.SetAttr("_global_size", dimOf(d.Global.Size)),
		to.SetAttr("_global_start", dimOf(d.Global.Offset)),
		index.Store(to),
	)
}

// readDomain parses the domain attributes. Old files lack the global ones, and are taken to be
// equal blocks from the origin on.
func (c *Collector) readDomain(from *h5.Dataset) (d Domain, err error) {
	if d.Local, err = readBox(from, "_start", "_size"); err != nil {
		return d, err
	}
	if d.Class, err = h5.ReadAttr[Class](from, "_class"); err != nil {
		return d, err
	}
	d.Global, err = readBox(from, "_global_start", "_global_size")
	if errors.Is(err, fs.ErrNotExist) {
		d.Global, err = Box{Size: d.Local.Size}, nil
		if !c.parallel {
			size, ranks := d.Local.Size, c.opts.Topology
			d.Global.Size = domain.XYZ(product(size.X, ranks.X), product(size.Y, ranks.Y), product(size.Z, ranks.Z))
		}
	}
	if err != nil {
		return d, err
	}
	if err := d.checkBoxes(); err != nil {
		return d, errs.Corrupt("%s: the domain attributes of %s: %v", from.File().Name(), from.Path(), err)
	}
	return d, nil
}

// product saturates where a·b would overflow.
func product(a, b int) int { return domain.XYZ(a, b, 1).Volume() }

func readBox(o h5.Object, start, size string) (b Box, err error) {
	if b.Size, err = readVec(o, size); err == nil {
		b.Offset, err = readVec(o, start)
	}
	return b, err
}

func (c *Collector) domainOf(id int, name string) (d Domain, err error) {
	err = c.source(id, name)(func(from *h5.Dataset) (err error) {
		d, err = c.readDomain(from)
		return err
	})
	return d, c.wrap("read the domain of", pathOf(id, name), err)
}

// LocalDomain returns the box that the file holds of a dataset, with its offset counted from the global domain's.
func (c *Collector) LocalDomain(id int, name string) (Box, error) {
	d, err := c.domainOf(id, name)
	return d.Local, err
}

// GlobalDomain returns the whole domain of a dataset. A merged collector takes it from its last file.
func (c *Collector) GlobalDomain(id int, name string) (Box, error) {
	d, err := c.At(c.opts.Topology.Sub(one)).domainOf(id, name)
	return d.Global, err
}

// Record is a domain dataset in all its files, ready for the queries of package domain.
type Record struct {
	Class  Class
	Global Box
	Pieces []domain.Piece // one for each file, x fastest, in absolute coordinates
}

// Record finds the pieces of a domain dataset, and checks that they agree. All ranks call it, and
// can then query it independently for as long as the collector is open.
func (c *Collector) Record(id int, name string) (r Record, err error) {
	path := pathOf(id, name)
	if err := c.settle(id); err != nil {
		return r, err
	}
	first, n := 0, 1
	merged := c.mode == ModeReadMerged && !c.fullName()
	if merged { // each rank opens a share of the files
		first, n = domain.Share(c.opts.Topology.Volume(), c.comm.Size(), c.comm.Rank())
	}
	view := func(file int) *Collector { return c.At(domain.Position(c.opts.Topology, file)) }
	var found []pieceFacts
	var index domain.Index
	for file := first; file < first+n && err == nil; file++ {
		err = view(file).source(id, name)(func(d *h5.Dataset) error {
			facts, err := c.factsOf(d)
			if found = append(found, facts); err == nil && c.parallel && facts.Class == Poly && len(d.Shape()) == 1 {
				index, err = domain.LoadIndex(d, facts.Len)
			}
			return err
		})
	}
	if err = c.comm.Agree("find the domain of", path, err, nil, nil); err == nil && merged {
		var shares [][]pieceFacts
		shares, err = comm.Allgather(c.comm, found)
		found = slices.Concat(shares...)
	}
	if err != nil {
		return r, c.wrap("find the domain of", path, err)
	}
	r = Record{Class: found[0].Class, Global: found[len(found)-1].Global}
	for file, facts := range found {
		if facts.Class != r.Class {
			return Record{}, c.wrap("find the domain of", path,
				errs.Invalid("the classes are mixed: %v in %s, but %v in %s", r.Class, view(0).fileName(id), facts.Class, view(file).fileName(id)))
		}
		r.Pieces = append(r.Pieces, domain.Piece{Box: facts.absolute(), Len: facts.Len, Index: index, Source: view(file).source(id, name)})
	}
	return r, nil
}

// pieceFacts is what ranks tell each other of a file's dataset.
type pieceFacts struct {
	Domain
	Len int
}

func (c *Collector) factsOf(d *h5.Dataset) (pieceFacts, error) {
	stored, err := c.readDomain(d)
	if err != nil {
		return pieceFacts{}, err
	}
	size, err := domain.SizeOf(d.Shape())
	if err = errors.Join(err, stored.Class.check()); err == nil && stored.Class == Grid {
		err = checkGrid(size, stored.Local)
	}
	if err != nil {
		return pieceFacts{}, fmt.Errorf("%s: %w", d.File().Name(), err)
	}
	return pieceFacts{stored, size.Volume()}, nil
}

func checkGrid(size Vec, box Box) error {
	if size != box.Size && (size.Volume() > 0 || !box.Empty()) {
		return errs.Invalid("the grid has the size %v, which disagrees with its domain %v", size, box)
	}
	return nil
}

// settle lets each rank read what the others have written to an iteration.
func (c *Collector) settle(id int) error {
	if c.out == nil || c.comm.Size() == 1 || c.out.name != c.fileName(id) {
		return nil
	}
	return c.Flush()
}
