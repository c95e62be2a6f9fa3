package series

import (
	"reflect"
	"slices"
	"strconv"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

// column is one dataset of a conversion's output: a record, or a member of its elements.
type column struct {
	*Record
	role
	member string     // the path in the element of a record that is split
	offset int        // of the member
	t      dtype.Type // as it is to be stored
	to     *h5.Dataset
}

// columns returns what the target can hold of the records.
func (v *conversion) columns(records []*Record) (columns []*column, err error) {
	for _, r := range records {
		whole := &column{Record: r, role: r.role(), t: r.Type}
		var parts []*column
		switch _, _, isComplex := dtype.ComplexParts(r.Type); {
		case r.filler:
			continue
		case dtype.HasRefs(r.Type) || dtype.LiteralType(r.Type) == nil:
		case v.Convention == Splash, v.Convention == OpenPMD && isComplex && r.Type.Class() == dtype.ClassCompound:
			parts = []*column{whole}
		default:
			parts = whole.split()
		}
		if parts == nil {
			v.notice("%s is left out: its elements are %v", r.Name, r.Type)
		}
		columns = append(columns, parts...)
	}
	for _, c := range columns {
		if v.Convention == OpenPMD && c.Kind == Particles && c.quantity == "id" && err == nil {
			err = v.keepSigned(c)
		}
	}
	return columns, err
}

// split returns a column for each number in an element, or nil if it holds anything else.
func (c *column) split() (parts []*column) {
	const mostMembers = 1024
	var members []dtype.Member
	switch t := c.t.(type) {
	case dtype.Integer, dtype.Float:
		return []*column{c}
	case *dtype.Enum:
		c.t = t.Base
		return []*column{c}
	case dtype.Complex:
		members = []dtype.Member{{Name: "r", Type: t.Part}, {Name: "i", Offset: t.Part.Bytes, Type: t.Part}}
	case *dtype.Compound:
		members = t.Members
	case *dtype.Array:
		for i := 0; i < t.Len() && t.Len() <= mostMembers; i++ {
			members = append(members, dtype.Member{Name: strconv.Itoa(i), Offset: i * t.Elem.Size(), Type: t.Elem})
			if t.Len() <= len(axes) {
				members[i].Name = axes[i]
			}
		}
	}
	for _, m := range members {
		is := role{c.species, join(c.quantity, c.component), m.Name}
		more := (&column{Record: c.Record, role: is, member: c.member + "/" + m.Name, offset: c.offset + m.Offset, t: m.Type}).split()
		if more == nil || len(parts) > mostMembers {
			return nil
		}
		parts = append(parts, more...)
	}
	return parts
}

// keepSigned renames ids that would not survive as uint64, which openPMD demands of that name.
func (v *conversion) keepSigned(c *column) (err error) {
	if t, ok := c.t.(dtype.Integer); !ok || !t.Signed && c.member == "" {
		return nil
	}
	negative := []int{len(c.member)}
	if c.member == "" {
		err = v.eachBlock(c, func(d *h5.Dataset, from space.Selection, _ domain.Box) error {
			ids, err := h5.Read[int64](d, h5.At(from))
			if err == nil && slices.Min(ids) < 0 {
				negative[0] = 1
			}
			return err
		})
	}
	if err = v.agree("read the ids of", err); err == nil {
		err = comm.Allreduce(v.Comm, negative, comm.Max)
	}
	if negative[0] > 0 {
		c.quantity = "id_signed"
		v.notice("%s becomes %s: the ids of openPMD cannot be negative", c.Name, c.quantity)
	}
	return err
}

// shape returns the shape of the column's dataset, if a mesh has that many dimensions.
func (c *column) shape(dims int) []int {
	switch {
	case c.Kind == Particles:
		return []int{c.Len}
	case c.Len == 0:
		return make([]int, dims)
	}
	return c.stored().Size.Shape(dims)
}

// eachBlock calls fn for this rank's blocks of a column, with their place in the source and in the output.
func (v *conversion) eachBlock(c *column, fn func(d *h5.Dataset, from space.Selection, to domain.Box) error) error {
	before, origin := 0, c.stored().Offset
	for _, piece := range c.Pieces {
		if before += piece.Len; piece.Len == 0 {
			continue
		}
		if piece.Len <= blockLen(c.Type) && v.blocks%v.Comm.Size() != v.Comm.Rank() {
			v.blocks++ // without opening its file
			continue
		}
		next := before - piece.Len
		if err := piece.Source(func(d *h5.Dataset) error {
			chunk := d.Chunks()
			if piece.Len <= blockLen(c.Type) {
				chunk = d.Shape()
			} else if c.Kind == Particles && len(chunk) > 1 {
				chunk = nil // blocks must follow each other
			}
			for start, size := range h5.Boxes(d.Shape(), chunk, blockLen(c.Type)) {
				to := boxOf(start, size).Shift(piece.Box.Offset).From(origin)
				if c.Kind == Particles {
					to = domain.Line(next, to.Len())
					next += to.Len()
				}
				if v.blocks++; (v.blocks-1)%v.Comm.Size() != v.Comm.Rank() {
					continue
				}
				if err := v.ctx.Err(); err != nil {
					return err
				}
				if err := fn(d, space.Box(start, size), to); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// copy moves this rank's blocks of a column, unconverted where the types allow.
func (v *conversion) copy(c *column) error {
	if c.to == nil {
		return nil
	}
	t := c.to.Type()
	return v.eachBlock(c, func(d *h5.Dataset, from space.Selection, to domain.Box) error {
		n, size := to.Len(), d.Type().Size()
		var values any
		if c.member == "" && (dtype.HasHeap(t) || !dtype.Equal(t, d.Type())) {
			values = newSlice(dtype.LiteralType(t), n)
		} else {
			v.buffer = slices.Grow(v.buffer[:0], n*size)[:n*size]
			values = v.buffer
		}
		if err := d.Read(values, h5.At(from)); err != nil {
			return err
		}
		if width := t.Size(); c.member != "" {
			for i := range n {
				copy(v.buffer[i*width:][:width], v.buffer[i*size+c.offset:])
			}
			values = v.buffer[:n*width]
		}
		return c.to.Write(values, h5.At(to.Selection(len(c.to.Shape()))))
	})
}

// groupBy sorts columns into the sets that have equal keys, in the order of their first members.
func groupBy[K comparable](columns []*column, key func(*column) K) (groups [][]*column) {
	index := map[K]int{}
	for _, c := range columns {
		k := key(c)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], c)
	}
	return groups
}

// quantities sorts columns into the components of each quantity, which must be alike in all but their
// values. A component that fits does not accept is a scalar quantity of its own.
func quantities(columns []*column, fits func([]*column) bool) (all [][]*column) {
	for _, group := range groupBy(columns, func(c *column) role { return role{c.species, c.quantity, string(c.Kind)} }) {
		first, seen, alike := group[0], map[string]bool{"": true}, true
		for _, c := range group {
			alike = alike && !seen[c.component] && c.Dims == first.Dims && c.Len == first.Len && reflect.DeepEqual(c.shared, first.shared) &&
				(c.Kind == Particles || c.stored() == first.stored() && c.geometry() == first.geometry())
			seen[c.component] = true
		}
		if alike && fits(group) {
			all = append(all, group)
			continue
		}
		for _, c := range group {
			c.quantity, c.component = join(c.quantity, c.component), ""
			all = append(all, []*column{c})
		}
	}
	return all
}

func ofKind(columns []*column, kind Kind) []*column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.Kind != kind })
}
