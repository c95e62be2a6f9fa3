package series

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// Kind says what the elements of a record stand for.
type Kind string

// The kinds of record.
const (
	Mesh      Kind = "mesh"      // an element for each cell
	Particles Kind = "particles" // an element for each particle
)

// Record is one array of a step, in however many files: a component of a mesh, or a property of particles.
type Record struct {
	Name string // inside the step, such as "fields/E/x"
	Kind Kind
	Type dtype.Type
	Dims int // of a mesh: 1 to 3
	Len  int // the number of elements that are stored
	// Domain is the whole domain in absolute cells. Particles that are not Placed count as a row of cells.
	Domain domain.Box
	// Placed tells whether particles are known to lie in the cells of Domain.
	Placed bool
	// Pieces are the datasets, for the queries of package domain.
	Pieces []domain.Piece

	first    firstName
	aliases  []string
	constant any        // the value of all elements, where only that is stored
	attrs    attributes // of the dataset
	shared   attributes // of holder
	holder   string     // the path in the step of the group that holds the components of its quantity, if any
	filler   bool
}

// firstName is what a record was called before any conversion. It tells what the record is part of.
type firstName struct {
	convention Convention
	name       string
}

// single returns the record of one dataset that lies at the origin.
func single(convention Convention, name string, kind Kind, d *h5.Dataset) (*Record, error) {
	size, err := domain.SizeOf(d.Shape())
	if err != nil {
		return nil, err
	}
	r := &Record{Name: name, Kind: kind, Type: d.Type(), Dims: max(len(d.Shape()), 1), Len: size.Volume(), first: firstName{convention, name}}
	piece := domain.Piece{Box: domain.Box{Size: size}, Len: r.Len, Source: domain.Opened(d)}
	if kind == Particles {
		if piece.Index, err = domain.LoadIndex(d, r.Len); err != nil {
			return nil, err
		}
		if r.Dims, piece.Box = 1, domain.Line(0, r.Len); piece.Index != nil {
			r.Placed, piece.Box = true, boundsOf(piece.Index)
		}
	}
	r.Domain, r.Pieces = piece.Box, []domain.Piece{piece}
	return r, nil
}

func boundsOf(index domain.Index) (bounds domain.Box) {
	for _, patch := range index {
		bounds = domain.Bounds(bounds, patch.Box)
	}
	return bounds
}

// describe reads the attributes of a record's own object, and of the group that has all its components.
func (r *Record) describe(step *h5.Group, own, holder string) error {
	o, err := step.OpenObject(own)
	if err != nil {
		return err
	}
	if r.attrs, err = readAttrs(o); err == nil {
		err = r.recall(o)
	}
	r.attrs = r.attrs.without(placing...)
	if r.holder = holder; err != nil || holder == "" {
		return err
	}
	if o, err = step.OpenObject(holder); err == nil {
		r.shared, err = readAttrs(o)
	}
	return err
}

// recall applies what a conversion has noted.
func (r *Record) recall(o h5.Object) error {
	noted := r.attrs.find(nameAttr).text()
	if convention, name, ok := strings.Cut(noted, ":"); ok && name != "" {
		r.first = firstName{Convention(convention), name}
	}
	if r.filler = noted == fillerName; r.attrs.find(domainAttr).name == "" {
		return nil
	}
	n, err := h5.ReadAttr[[]int](o, domainAttr)
	if err != nil {
		return err
	}
	if len(n) != 7 {
		return errs.Corrupt("%s has %d numbers, not 7", domainAttr, len(n))
	}
	box, dims := domain.Box{Offset: domain.XYZ(n[0], n[1], n[2]), Size: domain.XYZ(n[3], n[4], n[5])}, n[6]
	if box.Check() != nil || dims < 1 || dims > 3 || r.Kind == Mesh && r.Len > 0 && (box.Size != r.Domain.Size || dims < box.Size.Dims()) {
		return errs.Corrupt("the size %v disagrees with the %d-dimensional domain %v in %s", r.Domain.Size, dims, box, domainAttr)
	}
	if r.Kind == Particles || r.Len > 0 {
		r.Domain, r.Dims, r.Placed, r.Pieces[0].Box = box, dims, r.Kind == Particles, box
	}
	return nil
}

// attr finds an attribute of the record or of its quantity.
func (r *Record) attr(name string) attribute { return slices.Concat(r.attrs, r.shared).find(name) }

// stored returns the box of a mesh's cells that its pieces span, or the domain of particles.
func (r *Record) stored() domain.Box {
	if r.Kind == Particles || r.Len == 0 {
		return r.Domain
	}
	var bounds domain.Box
	for _, piece := range r.Pieces {
		bounds = domain.Bounds(bounds, piece.Box)
	}
	return bounds
}

// index returns the patches of all the pieces, as if those followed each other, or nil if there is just one.
func (r *Record) index() (index domain.Index) {
	if len(r.Pieces) == 1 && r.Pieces[0].Index == nil && r.Pieces[0].Box == r.Domain || r.Kind == Mesh {
		return nil
	}
	for _, piece := range r.Pieces {
		if index = append(index, piece.Index...); piece.Index == nil {
			index = append(index, domain.Patch{Box: piece.Box, Count: piece.Len})
		}
	}
	return index
}

// role is a record's place among the others.
type role struct{ species, quantity, component string }

var axes = []string{"x", "y", "z"}

const (
	position       = "position"
	positionOffset = "positionOffset"
)

// role reads the record's first name: "particles/e/position/x" is the x of the position of the species e.
func (r *Record) role() (is role) {
	parts := strings.FieldsFunc(r.first.name, func(r rune) bool { return r == '/' })
	if len(parts) > 1 && (r.first.convention == OpenPMD || slices.Contains([]string{"fields", "meshes", "particles", "Block"}, parts[0])) {
		parts = parts[1:]
	}
	vectors := []string{position, positionOffset, "momentum"}
	if r.Kind == Particles && len(parts) > 1 && (r.first.convention == OpenPMD || !slices.Contains(vectors, parts[0])) {
		is.species, parts = parts[0], parts[1:]
	}
	if last := len(parts) - 1; last > 0 {
		is.component, parts = parts[last], parts[:last]
	}
	is.quantity = cmp.Or(strings.Join(parts, "_"), "record")
	if i := slices.Index([]string{"0", "1", "2"}, is.component); i >= 0 && r.first.convention == H5hut {
		is.component = axes[i]
	}
	if r.Kind == Particles && is.component == "" && slices.Contains(axes, is.quantity) && r.first.convention != OpenPMD {
		is.quantity, is.component = position, is.quantity
	}
	return is
}

// holderOf returns the group above a record that is a component of a quantity.
func (r *Record) holderOf(name string) string {
	if r.role().component == "" || r.role().quantity == position && path.Base(path.Dir(name)) != position || path.Dir(name) == "." {
		return ""
	}
	return path.Dir(name)
}

// The attributes in which H5hut keeps the geometry of a field.
const (
	originAttr  = "__Origin__"
	spacingAttr = "__Spacing__"
)

// geometry is where the first stored cell of a mesh lies, and the distance to the next, along x, y and z.
type geometry struct{ origin, spacing [3]float64 }

var plainGeometry = geometry{spacing: [3]float64{1, 1, 1}}

// geometry understands the attributes of H5hut and of openPMD in any file. Without them the unit is a cell.
func (r *Record) geometry() geometry {
	g, at := plainGeometry, r.stored().Offset
	g.origin = [3]float64{float64(at.X), float64(at.Y), float64(at.Z)}
	unit := r.attr("gridUnitSI").number(1)
	for _, v := range []struct {
		to             *[3]float64
		h5hut, openPMD string
	}{{&g.origin, originAttr, "gridGlobalOffset"}, {&g.spacing, spacingAttr, "gridSpacing"}} {
		numbers := r.attr(v.openPMD).numbers()
		if r.attr("dataOrder").text() != "F" {
			slices.Reverse(numbers)
		}
		for i := range numbers {
			numbers[i] *= unit
		}
		copy(v.to[:], r.attr(v.h5hut).numbers())
		copy(v.to[:], numbers)
	}
	return g
}
