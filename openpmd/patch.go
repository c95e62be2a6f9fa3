package openpmd

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

const (
	patchGroup = "particlePatches"
	axisNames  = "xyz"
)

// Point is a place in metres.
type Point struct{ X, Y, Z float64 }

func (p *Point) along(axis int) *float64 { return [...]*float64{&p.X, &p.Y, &p.Z}[axis] }

// Region is the places from Min up to, but without, Max. Where the two are equal it is flat, and holds Min.
type Region struct{ Min, Max Point }

// Everywhere is the region without bounds.
var Everywhere = Region{Point{math.Inf(-1), math.Inf(-1), math.Inf(-1)}, Point{math.Inf(1), math.Inf(1), math.Inf(1)}}

// Cells returns the region of a box, on a grid whose cell (0,0,0) starts at origin and has the size cell.
func Cells(box domain.Box, origin, cell Point) Region {
	corner := func(v domain.Vec) Point {
		// The conversions forbid fused multiply-adds, so that every machine finds the same faces.
		return Point{origin.X + float64(float64(v.X)*cell.X), origin.Y + float64(float64(v.Y)*cell.Y), origin.Z + float64(float64(v.Z)*cell.Z)}
	}
	return Region{corner(box.Offset), corner(box.End())}
}

// Overlaps reports whether the regions share a place.
func (r Region) Overlaps(other Region) bool {
	for axis := range 3 {
		start, end := r.span(axis)
		from, until := other.span(axis)
		if !(max(start, from) < min(end, until)) {
			return false
		}
	}
	return true
}

func (r *Region) span(axis int) (start, end float64) {
	start, end = *r.Min.along(axis), *r.Max.along(axis)
	if start == end {
		end = math.Nextafter(end, math.Inf(1))
	}
	return start, end
}

// rounded moves each end of r onto the start of query if they differ only by the rounding of
// offset + extent, so that a query for one patch does not take in its neighbours.
func (r Region) rounded(query Region) Region {
	for axis := range 3 {
		start, end, from := *r.Min.along(axis), r.Max.along(axis), *query.Min.along(axis)
		if start < from && !math.IsInf(start, 0) && math.Abs(*end-from) <= 0x1p-51*max(math.Abs(start), math.Abs(from)) {
			*end = from
		}
	}
	return r
}

func (r Region) check() error {
	for axis := range 3 {
		if extent := *r.Max.along(axis) - *r.Min.along(axis); !(extent >= 0 && extent <= math.MaxFloat64) {
			return errs.Invalid("the region %v is not finite, or ends before it starts", r)
		}
	}
	return nil
}

// Patch is the Count particles from Start on, which all lie in Region.
type Patch struct {
	Region       Region
	Start, Count int
}

// writePatches has rank 0 store the patches of all ranks, along the axes of the position.
func (w *SpeciesWriter) writePatches() error {
	if slices.ContainsFunc(w.patches, func(p Patch) bool { return p.Count > 0 && p.Region == Region{} }) ||
		slices.ContainsFunc(w.position, func(name string) bool { return axisOf(name) < 0 }) {
		return nil
	}
	root, err := w.Group.CreateGroup(patchGroup)
	if err != nil {
		return err
	}
	t := patchTable{patches: w.patches, stores: w.iteration.series.comm.Rank() == 0}
	addColumn(&t, root, "numParticles", func(p *Patch) uint64 { return uint64(p.Count) })
	addColumn(&t, root, "numParticlesOffset", func(p *Patch) uint64 { return uint64(p.Start) })
	offset, extent := t.record(root, "offset"), t.record(root, "extent")
	for _, name := range w.position {
		axis := axisOf(name)
		addColumn(&t, offset, name, func(p *Patch) float64 { return *p.Region.Min.along(axis) })
		addColumn(&t, extent, name, func(p *Patch) float64 { return *p.Region.Max.along(axis) - *p.Region.Min.along(axis) })
	}
	if t.err != nil {
		return t.err
	}
	return root.File().WriteAll(t.transfers)
}

func axisOf(name string) int { return slices.Index([]string{"x", "y", "z"}, name) }

// patchTable collects the datasets of particlePatches for one transfer, and keeps the first error.
type patchTable struct {
	patches   []Patch
	stores    bool
	transfers []h5.Transfer
	err       error
}

func (t *patchTable) record(root *h5.Group, name string) (g *h5.Group) {
	if t.err == nil {
		g, t.err = root.CreateGroup(name)
	}
	if t.err == nil {
		t.err = g.SetAttr("unitDimension", Length.powers())
	}
	return g
}

func addColumn[T uint64 | float64](t *patchTable, g *h5.Group, name string, value func(*Patch) T) {
	if t.err != nil {
		return
	}
	d, err := g.CreateDataset(name, dtype.Of[T](), []int{len(t.patches)})
	a := attrs{d, err}
	a.set("unitSI", 1.0)
	transfer := h5.Transfer{Dataset: d}
	if t.stores {
		values := make([]T, len(t.patches))
		for i := range values {
			values[i] = value(&t.patches[i])
		}
		transfer.Buffer = values
	} else {
		transfer.Options = []h5.TransferOption{h5.At(space.None())}
	}
	t.transfers, t.err = append(t.transfers, transfer), a.err
}

// maxPatches bounds the memory that a file can ask for: constant components state any length for free.
const maxPatches = 1 << 22

// Patches returns the particle patches, or nil if there are none. They are without bounds along an
// axis that the file leaves out.
func (s *Species) Patches() ([]Patch, error) {
	patches, err := s.readPatches()
	return patches, wrap("read", s.Group.File().Name(), s.Group.Path()+"/"+patchGroup, err)
}

func (s *Species) readPatches() ([]Patch, error) {
	counts, _, err := patchColumn[int](s, "numParticles", -1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	starts, _, err := patchColumn[int](s, "numParticlesOffset", len(counts))
	if err != nil {
		return nil, err
	}
	patches, left := make([]Patch, len(counts)), s.Len
	for i, n := range counts {
		if n < 0 || n > left || n > 0 && (starts[i] < 0 || starts[i] > s.Len-n) {
			return nil, errs.Corrupt("patch %d, of %d particles from %d on, does not fit the species of %d", i, n, starts[i], s.Len)
		}
		patches[i], left = Patch{Everywhere, starts[i], n}, left-n
	}
	if left > 0 {
		return nil, errs.Corrupt("the patches leave out %d of %d particles", left, s.Len)
	}
	for axis, name := range axisNames {
		offsets, offsetUnit, err := patchColumn[float64](s, "offset/"+string(name), len(counts))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		extents, extentUnit, second := patchColumn[float64](s, "extent/"+string(name), len(counts))
		if err = errors.Join(err, second); err != nil {
			return nil, err
		}
		for i := range patches {
			r, start := &patches[i].Region, offsets[i]*offsetUnit
			*r.Min.along(axis), *r.Max.along(axis) = start, start+extents[i]*extentUnit
		}
	}
	return patches, nil
}

// patchColumn reads a component of particlePatches, which has length entries unless that is negative.
func patchColumn[T int | float64](s *Species, path string, length int) (values []T, unitSI float64, err error) {
	o, err := s.Group.OpenObject(patchGroup + "/" + path)
	if err != nil {
		return nil, 0, err
	}
	c, err := s.iteration.readComponent(path, o)
	switch {
	case err != nil:
	case length >= 0 && c.Dataset.Len() != length:
		err = errs.Corrupt("%s has %d entries for %d patches", path, c.Dataset.Len(), length)
	case c.Dataset.Len() > maxPatches:
		err = errs.Limit("%d patches are over the limit of %d", c.Dataset.Len(), maxPatches)
	default:
		values, err = h5.Read[T](c.Dataset)
	}
	return values, c.UnitSI, err
}

// Near selects the particles of every patch that overlaps region, and so some outside it; without
// patches, that is all of them.
func (s *Species) Near(region Region) (space.Selection, error) {
	patches, err := s.Patches()
	if len(patches) == 0 {
		return domain.Patch{Count: s.Len}.Selection(), err
	}
	var near domain.Index
	for _, p := range patches {
		if p.Count > 0 && p.Region.rounded(region).Overlaps(region) {
			near = append(near, domain.Patch{Start: p.Start, Count: p.Count})
		}
	}
	if len(near) == 0 {
		return space.None(), nil
	}
	return near.Selection(), nil
}
