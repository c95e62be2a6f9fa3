package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

var (
	columnNames = [...]string{"x", "y", "z", "px", "py", "pz", "weight"}
	attrNames   = [...]string{"time", "dt", "energy", "charge", "emittance"}
)

const (
	mostRows   = 1500 // that a rank has in a step
	stepValues = len(attrNames) + len(columnNames)*mostRows
)

// A step is one rank's part of a group of particle columns.
type step struct {
	attrs   [len(attrNames)]float64
	columns [len(columnNames)][mostRows]float64
}

// stepRows returns how many rows a step has, and which of them belong to one of the two ranks.
func stepRows(step, rank int) (total, first, count int) {
	counts := [2]int{700 + mix(2*step)%100, 1300 + mix(2*step+1)%100}
	return counts[0] + counts[1], rank * counts[0], counts[rank]
}

func stepName(n int) string { return fmt.Sprintf("step%06d", n) }

// steps makes a group for each time step, with attributes and one collective call for each column.
func steps(s share) job {
	buf := make([]step, s.Count)
	for n := range buf {
		for i := range attrNames {
			buf[n].attrs[i] = float64(field(n, len(columnNames), i))
		}
		_, _, count := stepRows(n, s.rank)
		for i := range columnNames {
			for row := range count {
				buf[n].columns[i][row] = float64(field(n, i, s.rank*mostRows+row))
			}
		}
	}
	return newJob(buf, func(f *h5.File) (err error) {
		for n := 0; n < len(buf) && err == nil; n++ {
			if err = buf[n].write(f, n, s.rank); err == nil && s.Flush != "" {
				err = f.Flush()
			}
		}
		return err
	}, func(f *h5.File) (err error) {
		for n := 0; n < len(buf) && err == nil; n++ {
			err = buf[n].read(f, n, s.rank)
		}
		return err
	})
}

func (s *step) write(f *h5.File, n, rank int) error {
	g, err := f.CreateGroup(stepName(n))
	if err != nil {
		return err
	}
	for i, name := range attrNames {
		if err := g.SetAttr(name, s.attrs[i]); err != nil {
			return err
		}
	}
	total, first, count := stepRows(n, rank)
	mine := h5.At(space.Box([]int{first}, []int{count}))
	for i, name := range columnNames {
		d, err := g.CreateDataset(name, dtype.Float64, []int{total})
		if err != nil {
			return err
		}
		if err := d.Write(s.columns[i][:count], mine, h5.Collective()); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) read(f *h5.File, n, rank int) error {
	g, err := f.OpenGroup(stepName(n))
	if err != nil {
		return err
	}
	for i, name := range attrNames {
		if s.attrs[i], err = h5.ReadAttr[float64](g, name); err != nil {
			return err
		}
	}
	_, first, count := stepRows(n, rank)
	for i, name := range columnNames {
		d, err := g.OpenDataset(name)
		if err != nil {
			return err
		}
		if err := d.Read(s.columns[i][:count], h5.At(space.Box([]int{first}, []int{count}))); err != nil {
			return err
		}
	}
	return nil
}

// An item is a tiny dataset with three attributes.
type item struct {
	index, length int
	scale         float64
	units         [8]byte
	values        [8]float32
}

const (
	itemsPerGroup = 200
	itemUnits     = "m/s"
)

// tree creates many items in groups, or visits them for their shapes and attributes.
func tree(s share) job {
	buf := make([]item, s.Count)
	for i := range buf {
		it := &buf[i]
		it.index, it.length, it.scale = i, len(it.values), float64(field(0, 0, i))
		copy(it.units[:], itemUnits)
		for j := 0; j < len(it.values) && s.action != read; j++ {
			it.values[j] = field(1, i, j)
		}
	}
	perGroup := itemsPerGroup
	if s.Flat {
		perGroup = s.Count
	}
	j := newJob(buf,
		func(f *h5.File) error { return createItems(f, buf, perGroup) },
		func(f *h5.File) error { return walkItems(f, buf, s.action == check) })
	if s.edited() {
		stride := s.Count / s.Edits
		for i := 0; i+2 < len(buf); i += stride {
			for _, it := range []*item{&buf[i], &buf[i+1]} {
				it.scale, it.values[0] = -it.scale, -it.values[0]
			}
		}
		j.write = func(f *h5.File) error { return editItems(f, buf, stride) }
	}
	return j
}

func createItems(f *h5.File, items []item, perGroup int) (err error) {
	var g *h5.Group
	for i := 0; i < len(items) && err == nil; i++ {
		if i%perGroup == 0 {
			if g, err = f.CreateGroup(fmt.Sprintf("group%04d", i/perGroup)); err != nil {
				return err
			}
		}
		err = items[i].create(g, fmt.Sprintf("item%03d", i%perGroup))
	}
	return err
}

var storedUnits = h5.Value{Data: itemUnits, Type: dtype.FixedString(len(item{}.units))}

func (it *item) create(g *h5.Group, path string) error {
	d, err := g.WriteDataset(path, it.values[:])
	if err != nil {
		return err
	}
	return errors.Join(d.SetAttr("index", it.index), d.SetAttr("scale", it.scale), d.SetAttr("units", storedUnits))
}

// editItems, at every stride, removes an item and adds it again, overwrites the next, and renames a third.
func editItems(f *h5.File, items []item, stride int) error {
	path := func(i int) string { return fmt.Sprintf("group%04d/item%03d", i/itemsPerGroup, i%itemsPerGroup) }
	for i := 0; i+2 < len(items); i += stride {
		d, err := f.OpenDataset(path(i + 1))
		if err != nil {
			return err
		}
		if err := errors.Join(f.Remove(path(i)), items[i].create(f.Group, path(i)),
			d.Write(items[i+1].values[:]), d.SetAttr("scale", items[i+1].scale), f.Rename(path(i+2), path(i+2)+"-old")); err != nil {
			return err
		}
	}
	return nil
}

// attrs moves many attributes of the root, by name: numbers, or variable-length strings.
func attrs(s share) job {
	if s.Stored != "string" {
		return attrsOf(s, func(i int) float64 { return float64(field(0, 0, i)) }, digest)
	}
	return attrsOf(s, shortString, digestStrings)
}

func attrsOf[T any](s share, value func(i int) T, digest func([]T) uint64) job {
	names, buf := make([]string, s.Count), make([]T, s.Count*s.Width)
	for i := range names {
		names[i] = fmt.Sprint("attr", i)
	}
	for i := range buf {
		buf[i] = value(i)
	}
	values := slices.Collect(slices.Chunk(buf, s.Width))
	return job{
		clear:  func() { clear(buf) },
		digest: func() uint64 { return digest(buf) },
		write: func(f *h5.File) (err error) {
			for i := 0; i < len(values) && err == nil; i++ {
				err = f.SetAttr(names[i], values[i])
			}
			return err
		},
		read: func(f *h5.File) (err error) {
			for i := 0; i < len(values) && err == nil; i++ {
				var a h5.Attribute
				if a, err = f.Attr(names[i]); err == nil {
					err = a.Read(values[i])
				}
			}
			return err
		},
	}
}

func walkItems(f *h5.File, items []item, withValues bool) error {
	for o, err := range f.Walk() {
		if err != nil {
			return err
		}
		d, ok := o.(*h5.Dataset)
		if !ok {
			continue
		}
		index, indexErr := h5.ReadAttr[int](d, "index")
		scale, scaleErr := h5.ReadAttr[float64](d, "scale")
		units, unitsErr := h5.ReadAttr[string](d, "units")
		if err := errors.Join(indexErr, scaleErr, unitsErr); err != nil {
			return err
		}
		if index < 0 || index >= len(items) {
			return fmt.Errorf("%s has index %d", d.Path(), index)
		}
		it := &items[index]
		it.index, it.length, it.scale = index, product(d.Shape()), scale
		copy(it.units[:], units)
		if withValues {
			if err := d.Read(it.values[:]); err != nil {
				return err
			}
		}
	}
	return nil
}
