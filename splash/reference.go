package splash

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

// CreateReference makes the dataset name of iteration id, which refers to the dataset target of
// iteration targetID. Both must be in one file. All ranks call it.
func (c *Collector) CreateReference(targetID int, target string, id int, name string) error {
	return c.refer(targetID, target, id, name, nil)
}

// CreateRegionReference is CreateReference for the part of the target that the Count, Offset and
// Stride of region select.
func (c *Collector) CreateRegionReference(targetID int, target string, id int, name string, region Selection) error {
	return c.refer(targetID, target, id, name, &region)
}

func (c *Collector) refer(targetID int, target string, id int, name string, region *Selection) error {
	problem := checkName(name)
	if c.fileName(targetID) != c.fileName(id) {
		problem = errors.Join(problem, errs.Invalid("a reference cannot lead to %s, which is another file", c.fileName(targetID)))
	}
	return c.edit("create reference", id, name, problem, func(step *h5.Group) error {
		d, err := step.OpenDataset(pathOf(targetID, target))
		if err != nil {
			return err
		}
		if old, err := step.OpenDataset(pathOf(id, name)); err == nil && old.Ref() == d.Ref() {
			return errs.Invalid("a reference cannot replace its own target")
		}
		ref, t := d.Ref(), dtype.ObjectReference
		if region != nil {
			dims := max(len(d.Shape()), region.Count.Dims(), region.Offset.Add(one).Dims())
			stride := region.Stride.Shape(dims)
			for axis, step := range stride {
				stride[axis] = cmp.Or(step, 1)
			}
			cells := space.Hyperslab(region.Offset.Shape(dims), stride, region.Count.Shape(dims), nil)
			if err := cells.Check(d.Shape()); err != nil {
				return err
			}
			ref.Region, t = &cells, dtype.RegionReference
		}
		if err := removeDataset(step, pathOf(id, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_, err = step.WriteDataset(pathOf(id, name), h5.Value{Data: []dtype.Ref{ref}, Type: t})
		return err
	})
}
