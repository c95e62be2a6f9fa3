package domain

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// IndexAttr is the attribute that holds an Index. It is int64, with a row for each patch that has
// elements: the offset and size of its box as x, y, z, and its count.
const IndexAttr = "_h5_patches"

const indexWidth = 7

// Patch is the Count elements from Start on of a particle dataset, which all lie in Box.
type Patch struct {
	Box          Box
	Start, Count int
}

// Selection selects the patch's elements.
func (p Patch) Selection() space.Selection {
	if p.Count == 0 {
		return space.None()
	}
	return space.Box([]int{p.Start}, []int{p.Count})
}

// Index is the patches of a particle dataset, in the order of their elements.
type Index []Patch

// GatherIndex is collective. Each rank gives its box and its number of particles, and gets the patch
// of every rank, placed one after another.
func GatherIndex(c *comm.Comm, box Box, count int) (Index, error) {
	index, err := gather(c, Patch{Box: box, Count: count})
	if err != nil {
		return nil, err
	}
	if err := Index(index).LayOut(); err != nil {
		return nil, err
	}
	return index, nil
}

// LayOut checks the patches, and sets their starts so that they follow each other.
func (x Index) LayOut() error {
	next := 0
	for i := range x {
		if err := errors.Join(x[i].Box.Check(), Line(next, x[i].Count).Check()); err != nil {
			return fmt.Errorf("the patch of rank %d: %w", i, err)
		}
		x[i].Start, next = next, next+x[i].Count
	}
	return nil
}

// Len returns the number of elements in all the patches.
func (x Index) Len() (n int) {
	for _, p := range x {
		n += p.Count
	}
	return n
}

// Overlapping returns the patches that have elements and whose boxes overlap region.
func (x Index) Overlapping(region Box) (found Index) {
	for _, p := range x {
		if p.Count > 0 && p.Box.Overlaps(region) {
			found = append(found, p)
		}
	}
	return found
}

// Selection selects the elements of all the patches, in order.
func (x Index) Selection() space.Selection { return selectEach(x, Patch.Selection) }

// Store keeps a whole index as an attribute of o, usually the dataset. All ranks call it. If a patch
// has elements but an empty box, no query could find them, so nothing is stored.
func (x Index) Store(o h5.Object) error {
	table := make([]int, 0, len(x)*indexWidth)
	for _, p := range x {
		if p.Count == 0 {
			continue
		}
		if p.Box.Empty() {
			return nil
		}
		at, size := p.Box.Offset, p.Box.Size
		table = append(table, at.X, at.Y, at.Z, size.X, size.Y, size.Z, p.Count)
	}
	if len(table) == 0 {
		return nil
	}
	return o.SetAttr(IndexAttr, table) // flat, since openPMD-api skips a record with a 2-D attribute
}

// LoadIndex returns the index that o holds for a dataset of the given length. That is nil if there is
// none, or if it is of another length because some other program has changed the dataset since.
func LoadIndex(o h5.Object, length int) (Index, error) {
	table, err := h5.ReadAttr[[]int](o, IndexAttr)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if len(table)%indexWidth != 0 {
		return nil, errs.Corrupt("%s@%s: %d numbers are not rows of %d", nameOf(o), IndexAttr, len(table), indexWidth)
	}
	x := make(Index, len(table)/indexWidth)
	for i := range x {
		row := table[i*indexWidth:]
		x[i] = Patch{Box: Box{vec([3]int(row)), vec([3]int(row[3:]))}, Count: row[6]}
	}
	if err := x.LayOut(); err != nil {
		return nil, errs.Corrupt("%s@%s: %v", nameOf(o), IndexAttr, err)
	}
	if x.Len() != length {
		return nil, nil
	}
	return x, nil
}

func nameOf(o h5.Object) string { return o.File().Name() + ":" + o.Path() }
