package transfer

import (
	"fmt"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

func (s *Spec) describeVirtual(d *object.Dataset) error {
	if s.Null || s.Compact || s.Chunked || len(s.Filters) > 0 {
		return errs.Invalid("a virtual dataset cannot be null or compact, or have chunks or filters")
	}
	most, err := s.maxShape()
	if err != nil {
		return err
	}
	for i := range s.Mappings {
		m := &s.Mappings[i]
		err := checkMapping(m, len(most))
		if err == nil {
			err = s.checkFit(m, most)
		}
		if err != nil {
			return fmt.Errorf("source %d: %w", i, err)
		}
	}
	if len(most) > 0 {
		d.Space.MaxDims = most
	}
	d.Layout = format.Layout{Class: format.Virtual, Addr: format.Undefined}
	d.Fill.AllocTime = format.AllocIncremental
	return nil
}

// checkFit holds the two sides of a mapping against the dataset and each other.
func (s *Spec) checkFit(m *format.Mapping, most []int) error {
	axis, shape := m.Virtual.UnlimitedAxis(), slices.Clone(s.Shape)
	to, from := m.Virtual, m.Source
	if axis >= 0 {
		if most[axis] != format.Unlimited {
			return errs.Invalid("it repeats along axis %d, which MaxShape must make Unlimited", axis)
		}
		// Compare one slice of each side, or one block with a whole numbered source.
		along := from.UnlimitedAxis()
		if to = firstOf(to, axis, along >= 0); along >= 0 {
			from = firstOf(from, along, true)
		}
		shape[axis] = to.Start[axis] + to.Block[axis]
	}
	virtual := to.Resolve(shape)
	if err := CheckSelection(virtual, shape); err != nil {
		return err
	}
	if n := from.Resolve(nil).Len(); from.Kind != format.SelectAll && n != virtual.Len() {
		return errs.Invalid("it maps %d elements to %d", n, virtual.Len())
	}
	return nil
}

// firstOf ends an unlimited selection after its first block, or the first slice of that.
func firstOf(s format.Selection, axis int, slice bool) format.Selection {
	s.Count, s.Block = slices.Clone(s.Count), slices.Clone(s.Block)
	if s.Count[axis] = 1; slice {
		s.Block[axis] = 1
	}
	return s
}

// StoreMappings puts a virtual dataset's mappings in the global heap, and points its layout at them.
// Every rank calls it alike; the digest tells whether they did.
func (e *Engine) StoreMappings(l *format.Layout, mappings []format.Mapping) (digest uint32) {
	if len(mappings) == 0 {
		return 0
	}
	block := format.AppendMappings(nil, mappings)
	l.Addr, l.HeapIndex = e.heaps.put(block, true)
	return format.Checksum(block)
}
