package chunkindex

import (
	"fmt"
	"math"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// implicit is a run of chunks of one size with no index at all (specification VII.B), or a single
// chunk (VII.A). The run has room for the greatest extent, but only chunks within the present one
// were ever filled, so only those exist.
type implicit struct {
	grid    grid
	present []int // chunks along each axis
	first   Entry
}

func openImplicit(d *dataset) (source, error) {
	l := d.layout
	g, err := d.newGrid(0)
	if err != nil {
		return nil, err
	}
	m := &implicit{grid: g, present: make([]int, d.rank), first: Entry{Addr: l.Addr, Size: d.chunkBytes}}
	for axis := range m.present {
		m.present[axis] = min(d.chunksAlong(axis, d.Dims[axis]), g.counts[axis])
	}
	if l.Index == format.SingleChunk {
		m.present = g.counts
		if l.SingleFiltered {
			m.first.Size, m.first.Mask = l.Size, l.Mask
		}
		if g.total > 1 {
			return nil, errs.Corrupt("single chunk at %#x: the dataset needs %d", l.Addr, g.total)
		}
		return m, nil
	}
	if d.Filtered {
		return nil, errs.Corrupt("implicit chunk index at %#x: it cannot hold filtered chunks", l.Addr)
	}
	if err := d.store.Check(l.Addr, format.Product(g.total, d.chunkBytes)); err != nil {
		return nil, fmt.Errorf("implicit chunk index at %#x: %w", l.Addr, err)
	}
	return m, nil
}

func (m *implicit) lookup(tile []int) (Entry, error) {
	for axis, at := range tile {
		if at >= m.present[axis] {
			return missing, nil
		}
	}
	return m.entry(tile), nil
}

func (m *implicit) entry(tile []int) Entry {
	e := m.first
	e.Addr += m.grid.number(tile) * e.Size
	return e
}

func (m *implicit) scan(from []int, yield func([]int, Entry) bool) error {
	if slices.Contains(m.present, 0) || m.grid.number(from) == math.MaxInt {
		return nil
	}
	for tile := slices.Clone(from); yield(tile, m.entry(tile)); {
		axis := len(tile) - 1
		for tile[axis]++; tile[axis] >= m.present[axis]; tile[axis]++ {
			if axis == 0 {
				return nil
			}
			tile[axis] = 0
			axis--
		}
	}
	return nil
}

func (m *implicit) visit(store.Visit) error { return nil }
