package transfer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/space"
)

const (
	// maxNesting is how many virtual datasets may lie between a read and the stored elements.
	maxNesting = 32
	// maxNumbered is how many sources one pattern of names may stand for.
	maxNumbered = 1 << 20
)

// view is what a virtual dataset's mappings come to, given the sources that exist.
type view struct {
	patches []patch
	shape   []int
	frame   []int // holds shape and every patch
	err     error // why the dataset cannot be read
}

// patch is a mapping with one source, and with an end.
type patch struct {
	file, dataset string
	source        *format.Selection
	sourceShape   []int // where an unlimited source selection ends; otherwise nil
	virtual       space.Selection
	start, size   []int // virtual's bounds
}

// trail is the virtual datasets that a read, or a search for an extent, has come through.
type trail struct {
	d      *Dataset
	outer  *trail
	budget *atomic.Int64 // elements that the read may still ask of sources' sources
}

// enter extends the trail, which may be nil, unless that makes a loop or too long a chain.
func (t *trail) enter(d *Dataset) (*trail, error) {
	depth := 0
	for at := t; at != nil; at = at.outer {
		if at.d.e == d.e && at.d.addr == d.addr {
			return nil, errs.Limit("virtual datasets form a loop")
		}
		if depth++; depth == maxNesting {
			return nil, errs.Limit("virtual datasets are nested more than %d deep, which is a fixed limit", maxNesting)
		}
	}
	if t == nil {
		return &trail{d: d, budget: new(atomic.Int64)}, nil
	}
	return &trail{d, t, t.budget}, nil
}

func (d *Dataset) isVirtual() bool { return d.desc.Layout.Class == format.Virtual }

// follows reports whether the dataset's shape may depend on its sources.
func (d *Dataset) follows() bool {
	most := d.desc.Space.MaxDims
	return d.isVirtual() && most != nil && !slices.Equal(most, d.desc.Space.Dims)
}

// Mappings returns the mappings of a virtual dataset, as they are stored.
func (d *Dataset) Mappings() (all []format.Mapping, err error) {
	l := d.desc.Layout
	if !d.isVirtual() || l.Addr == format.Undefined {
		return nil, nil
	}
	err = d.e.withEnv(func(w *worker) error {
		block, err := w.heap.Get(l.Addr, l.HeapIndex)
		if err == nil {
			all, err = format.DecodeMappings(block, d.e.store.Sizes())
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("mappings at %#x: %w", l.Addr, err)
	}
	return all, nil
}

// view returns the dataset's view, and the first time gives the dataset the view's shape. No lock
// is held while the sources are opened, since they may lead back here.
func (d *Dataset) view(outer *trail) *view {
	if v := d.virtual.Load(); v != nil {
		return v
	}
	v := &view{shape: slices.Clone(d.desc.Space.Dims)}
	t, err := outer.enter(d)
	if err == nil {
		err = v.survey(t)
	}
	if v.err = err; err != nil && (outer != nil || !d.follows()) {
		return v // it may go better from elsewhere, and no shape has been promised
	}
	d.viewed.Do(func() {
		if err == nil && !slices.Equal(v.shape, d.shape) {
			d.shape = v.shape
			d.slice()
		}
		d.virtual.Store(v)
	})
	return d.virtual.Load()
}

// survey finds the patches, and the extent as libhdf5 does by default: along an unlimited axis it
// reaches the last element that any source has, and a numbered source that is missing ends its series.
func (v *view) survey(t *trail) error {
	mappings, err := t.d.Mappings()
	if err != nil {
		return err
	}
	rank := len(v.shape)
	reach, unlimited := make([]int, rank), make([]bool, rank)
	for i := range mappings {
		m := &mappings[i]
		if err := checkMapping(m, rank); err != nil {
			return errs.Corrupt("mapping %d at %#x: %w", i, t.d.desc.Layout.Addr, err)
		}
		axis := m.Virtual.UnlimitedAxis()
		switch {
		case axis < 0:
			err = v.add(m, 0, m.Virtual.Resolve(v.shape), nil)
		case m.Source.UnlimitedAxis() >= 0:
			err = v.addGrowing(t, m, axis)
		default:
			err = v.addNumbered(t, m, axis)
		}
		if err != nil {
			return err
		}
		if axis >= 0 {
			unlimited[axis] = true
		}
	}
	for _, p := range v.patches {
		for i := range p.start {
			reach[i] = max(reach[i], p.start[i]+p.size[i])
		}
	}
	v.frame = make([]int, rank)
	for i := range rank {
		if unlimited[i] && t.d.follows() {
			if v.shape[i] = reach[i]; t.d.desc.Space.MaxDims[i] != format.Unlimited {
				v.shape[i] = min(reach[i], t.d.desc.Space.MaxDims[i])
			}
		}
		v.frame[i] = max(v.shape[i], reach[i])
	}
	return nil
}

// checkMapping holds a mapping to the rules of the format.
func checkMapping(m *format.Mapping, rank int) error {
	to, from := m.Virtual.UnlimitedAxis(), m.Source.UnlimitedAxis()
	numbered := to >= 0 && from < 0
	switch {
	case m.Virtual.Rank != 0 && m.Virtual.Rank != rank:
		return errs.Invalid("its selection has rank %d, but the dataset %d", m.Virtual.Rank, rank)
	case to < 0 && from >= 0:
		return errs.Invalid("it has no end in the source, but has one in the virtual dataset")
	case numbered && (m.Virtual.Block[to] == format.Unlimited ||
		SourceName(m.File+"/"+m.Dataset, 0) == SourceName(m.File+"/"+m.Dataset, 1)):
		return errs.Invalid("it has no end in the virtual dataset, so it needs none in the source, or %%b in a name")
	}
	return nil
}

// SourceName returns the name of source number n: pattern with n for each %b, and % for each %%.
func SourceName(pattern string, n int) string {
	if !strings.Contains(pattern, "%") {
		return pattern
	}
	return strings.NewReplacer("%%", "%", "%b", strconv.Itoa(n)).Replace(pattern)
}

func (v *view) add(m *format.Mapping, n int, virtual space.Selection, sourceShape []int) error {
	if err := virtual.Err(); err != nil {
		return errs.Corrupt("the mapping of %s:%s: %w", m.File, m.Dataset, err)
	}
	if virtual.Len() > 0 {
		start, size := virtual.Bounds()
		v.patches = append(v.patches, patch{
			SourceName(m.File, n), SourceName(m.Dataset, n), &m.Source, sourceShape, virtual, start, size,
		})
	}
	return nil
}

// addGrowing adds as much of a mapping as its source, which can grow, holds.
func (v *view) addGrowing(t *trail, m *format.Mapping, axis int) error {
	return t.source(SourceName(m.File, 0), SourceName(m.Dataset, 0), func(source *Dataset) error {
		shape, along := source.Shape(), m.Source.UnlimitedAxis()
		if len(shape) != m.Source.Rank {
			return errs.Invalid("it has rank %d, but is mapped as if of rank %d", len(shape), m.Source.Rank)
		}
		end := slices.Clone(v.shape)
		end[axis] = endOfSlices(&m.Virtual, axis, slicesBefore(&m.Source, along, shape[along]))
		return v.add(m, 0, m.Virtual.Resolve(end), shape)
	})
}

// period returns the stride and block along a selection's unlimited axis.
func period(s *format.Selection, axis int) (stride, block int) {
	if block = s.Block[axis]; block == format.Unlimited || block >= s.Stride[axis] {
		return 1, 1
	}
	return s.Stride[axis], block
}

// slicesBefore counts the coordinates below end that s selects along its unlimited axis.
func slicesBefore(s *format.Selection, axis, end int) int {
	stride, block := period(s, axis)
	length := max(end-s.Start[axis], 0)
	return length/stride*block + min(length%stride, block)
}

// endOfSlices is the inverse of slicesBefore.
func endOfSlices(s *format.Selection, axis, n int) int {
	stride, block := period(s, axis)
	if n == 0 || block == 0 {
		return 0
	}
	return s.Start[axis] + (n-1)/block*stride + (n-1)%block + 1
}

// addNumbered adds a patch for each block of a mapping whose names hold the block's number.
func (v *view) addNumbered(t *trail, m *format.Mapping, axis int) error {
	start, count := slices.Clone(m.Virtual.Start), slices.Clone(m.Virtual.Count)
	count[axis] = 1
	for n := range maxNumbered {
		found := false
		err := t.source(SourceName(m.File, n), SourceName(m.Dataset, n), func(*Dataset) error {
			found = true
			return v.add(m, n, space.Hyperslab(start, m.Virtual.Stride, count, m.Virtual.Block), nil)
		})
		if err != nil || !found {
			return err
		}
		start[axis] += m.Virtual.Stride[axis]
	}
	return errs.Limit("%s:%s stands for more than %d sources, which is a fixed limit", m.File, m.Dataset, maxNumbered)
}

// source lends a source of the trail's last dataset, if it exists.
func (t *trail) source(file, path string, use func(*Dataset) error) error {
	err := t.d.e.opts.Sources.Dataset(file, path, func(source *Dataset) error {
		if source.follows() {
			if err := source.view(t).err; err != nil {
				return err
			}
		}
		return use(source)
	})
	if err != nil {
		return fmt.Errorf("source %s:%s: %w", file, path, err)
	}
	return nil
}
