package series

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
)

// node is an element of XDMF (xdmf.org, "XDMF Model and Format").
type node struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Text     string     `xml:",chardata"`
	Children []node     `xml:",any"`
}

// element takes the names and values of attributes in turn.
func element(name string, attrs ...string) node {
	n := node{XMLName: xml.Name{Local: name}}
	for pair := range slices.Chunk(attrs, 2) {
		n.Attrs = append(n.Attrs, xml.Attr{Name: xml.Name{Local: pair[0]}, Value: pair[1]})
	}
	return n
}

func (n node) with(children ...node) node {
	n.Children = slices.Concat(n.Children, children)
	return n
}

func spaced[T any](numbers []T) string { return strings.Trim(fmt.Sprint(numbers), "[]") }

func inline(numbers ...float64) node {
	item := element("DataItem", "Format", "XML", "NumberType", "Float", "Precision", "8", "Dimensions", fmt.Sprint(len(numbers)))
	item.Text = spaced(numbers)
	return item
}

// WriteXDMF describes the series in XDMF 2, by which ParaView and VisIt read its files in place. The
// files are named as seen from dir, where the description is to be kept. It returns the names of
// the records that XDMF cannot describe.
func (s *Series) WriteXDMF(w io.Writer, dir string) (leftOut []string, err error) {
	x := &xdmf{leftOut: map[string]bool{}}
	if x.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	times, err := s.times()
	if err != nil {
		return nil, err
	}
	outer := []node{
		element("Xdmf", "Version", "2.0"), element("Domain"),
		element("Grid", "Name", "steps", "GridType", "Collection", "CollectionType", "Temporal"),
	}
	_, err = io.WriteString(w, xml.Header)
	encoder := xml.NewEncoder(w)
	encoder.Indent("", " ")
	for _, n := range outer {
		err = cmp.Or(err, encoder.EncodeToken(xml.StartElement{Name: n.XMLName, Attr: n.Attrs}))
	}
	for i := 0; err == nil && i < len(s.Steps); i++ {
		err = s.WithStep(s.Steps[i], func(step *Step) error {
			grid, err := x.step(step, times[i])
			return cmp.Or(err, encoder.Encode(grid))
		})
	}
	for _, n := range slices.Backward(outer) {
		err = cmp.Or(err, encoder.EncodeToken(xml.EndElement{Name: n.XMLName}))
	}
	if err = cmp.Or(err, encoder.Close()); err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return x.order, err
}

// times returns the times of the steps if they all have one and it rises, and otherwise their numbers.
func (s *Series) times() ([]float64, error) {
	var times, numbers []float64
	for _, number := range s.Steps {
		numbers = append(numbers, float64(number))
		if err := s.WithStep(number, func(step *Step) error {
			if time, ok := step.Time(); ok && (times == nil || time > times[len(times)-1]) {
				times = append(times, time)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	if len(times) < len(numbers) {
		return numbers, nil
	}
	return times, nil
}

type xdmf struct {
	dir     string
	leftOut map[string]bool
	order   []string
	err     error
}

func (x *xdmf) leaveOut(columns ...*column) {
	for _, c := range columns {
		if !x.leftOut[c.Name] {
			x.leftOut[c.Name], x.order = true, append(x.order, c.Name)
		}
	}
}

func (x *xdmf) step(step *Step, time float64) (node, error) {
	records, err := step.Records()
	var columns []*column
	for _, r := range records {
		c := &column{Record: r, role: r.role()}
		switch {
		case r.filler || r.Len == 0:
		case numberType(r.Type) == "" || strings.Contains(r.Name, ":") || r.constant != nil && c.quantity != positionOffset:
			x.leaveOut(c)
		default:
			columns = append(columns, c)
		}
	}
	grid := element("Grid", "Name", fmt.Sprint("step ", step.Number), "GridType", "Collection", "CollectionType", "Spatial").
		with(element("Time", "Value", fmt.Sprint(time)))
	taken := names{}
	for _, alike := range groupBy(columns, gridKey) {
		for piece, p := range alike[0].Pieces {
			if p.Len == 0 {
				continue
			}
			name, describe := alike[0].quantity, x.mesh
			if alike[0].Kind == Particles {
				name, describe = cmp.Or(alike[0].species, particlesGroup), x.particles
			}
			if content := describe(alike, piece); content != nil {
				grid = grid.with(element("Grid", "Name", taken.unique(name), "GridType", "Uniform").with(content...))
			}
		}
	}
	return grid, cmp.Or(err, x.err)
}

// gridKey is equal for the records that can share their grids.
func gridKey(c *column) string {
	key := []any{c.Kind, c.species, c.Dims}
	for _, p := range c.Pieces {
		if key = append(key, p.Len); c.Kind == Mesh {
			key = append(key, p.Box)
		}
	}
	if c.Kind == Mesh {
		key = append(key, c.geometry(), c.coordinates())
	}
	return fmt.Sprint(key)
}

// coordinates returns those that H5hut keeps along x, y and z, completed from the geometry, or nil.
func (r *Record) coordinates() (all [][]float64) {
	where, size, given := r.geometry(), r.stored().Size, false
	cells := []int{size.X, size.Y, size.Z}
	for axis, name := range axes {
		all = append(all, r.attr("__"+strings.ToUpper(name)+"_Coordinates__").numbers())
		given = given || len(all[axis]) == cells[axis]
	}
	if !given || len(r.Pieces) > 1 {
		return nil
	}
	for axis, n := range cells {
		if len(all[axis]) != n {
			all[axis] = make([]float64, n)
			for i := range n {
				all[axis][i] = where.origin[axis] + float64(i)*where.spacing[axis]
			}
		}
	}
	return all
}

// mesh puts values in cells, so that pieces meet without gaps, unless the file gives their coordinates.
func (x *xdmf) mesh(columns []*column, piece int) []node {
	first := columns[0]
	box := first.Pieces[piece].Box.From(first.stored().Offset)
	if at := first.coordinates(); at != nil {
		return append([]node{
			element("Topology", "TopologyType", "3DRectMesh", "Dimensions", spaced(box.Size.Shape(3))),
			element("Geometry", "GeometryType", "VXVYVZ").with(inline(at[0]...), inline(at[1]...), inline(at[2]...)),
		}, x.attributes(columns, piece, "Node")...)
	}
	where := first.geometry()
	for axis, cells := range []int{box.Offset.X, box.Offset.Y, box.Offset.Z} {
		where.origin[axis] += float64(cells) * where.spacing[axis]
	}
	slices.Reverse(where.origin[:]) // XDMF has the slowest axis first
	slices.Reverse(where.spacing[:])
	return append([]node{
		element("Topology", "TopologyType", "3DCoRectMesh", "Dimensions", spaced(box.Size.Add(domain.XYZ(1, 1, 1)).Shape(3))),
		element("Geometry", "GeometryType", "ORIGIN_DXDYDZ").with(inline(where.origin[:]...), inline(where.spacing[:]...)),
	}, x.attributes(columns, piece, "Cell")...)
}

func (x *xdmf) particles(columns []*column, piece int) []node {
	find := func(quantity, axis string) *column {
		if i := slices.IndexFunc(columns, func(c *column) bool { return c.quantity == quantity && c.component == axis }); i >= 0 {
			return columns[i]
		}
		return nil
	}
	some := cmp.Or(find(position, "x"), find(position, "y"), find(position, "z"))
	if some == nil {
		x.leaveOut(columns...)
		return nil
	}
	geometry := element("Geometry", "GeometryType", "X_Y_Z")
	for _, axis := range axes {
		geometry = geometry.with(x.coordinate(piece, some, find(position, axis), find(positionOffset, axis)))
	}
	stored := slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.constant != nil })
	topology := element("Topology", "TopologyType", "Polyvertex", "NumberOfElements", fmt.Sprint(some.Pieces[piece].Len), "NodesPerElement", "1")
	return append([]node{topology, geometry}, x.attributes(stored, piece, "Node")...)
}

// coordinate adds up a position and its offset, each in its unit. Either may be nil; some is any stored column.
func (x *xdmf) coordinate(piece int, some, at, offset *column) node {
	formula, unit, items := "$0", 0.0, []node{x.item(some, piece)}
	if at != nil {
		unit, items[0] = at.attr("unitSI").number(1), x.item(at, piece)
	}
	shift := 0.0
	if offset != nil {
		offsetUnit := offset.attr("unitSI").number(1)
		if offset.constant != nil {
			shift = offsetUnit * asFloat(reflect.ValueOf(offset.constant))
		} else if offsetUnit != 0 {
			// Each result has the type of its left operand, and offsets are often integers.
			formula, unit = "($0 * "+decimal(unit/offsetUnit)+" + $1)", offsetUnit
			items = append(items, x.item(offset, piece))
		}
	}
	if len(items) == 1 && unit == 1 && shift == 0 {
		return items[0]
	}
	formula += " * " + decimal(unit) + " + " + decimal(shift)
	return element("DataItem", "ItemType", "Function", "Function", formula, "Dimensions", fmt.Sprint(some.Pieces[piece].Len)).with(items...)
}

// decimal spells a number for a Function, whose grammar has neither signs nor exponents.
func decimal(x float64) string {
	if x < 0 {
		return "(0 - " + decimal(-x) + ")"
	}
	return strconv.FormatFloat(math.Abs(x), 'f', -1, 64)
}

func (x *xdmf) attributes(columns []*column, piece int, center string) (all []node) {
	for _, c := range columns {
		all = append(all, element("Attribute", "Name", c.Name, "AttributeType", "Scalar", "Center", center).with(x.item(c, piece)))
	}
	return all
}

// item points at one dataset.
func (x *xdmf) item(c *column, piece int) (item node) {
	x.err = cmp.Or(x.err, c.Pieces[piece].Source(func(d *h5.Dataset) error {
		file, err := filepath.Abs(d.File().Name())
		if near, err := filepath.Rel(x.dir, file); err == nil {
			file = near
		}
		shape := []int{d.Len()}
		if c.Kind == Mesh {
			shape = c.Pieces[piece].Box.Size.Shape(3) // VTK wants as many axes as the grid has
		}
		item = element("DataItem", "Format", "HDF", "NumberType", numberType(d.Type()), "Precision", fmt.Sprint(d.Type().Size()), "Dimensions", spaced(shape))
		item.Text = filepath.ToSlash(file) + ":" + d.Path()
		return err
	}))
	return item
}

// numberType returns XDMF's name for t, or "".
func numberType(t dtype.Type) string {
	switch dtype.WithOrder(t, dtype.LittleEndian) {
	case dtype.Float32, dtype.Float64:
		return "Float"
	case dtype.Int8:
		return "Char"
	case dtype.Uint8:
		return "UChar"
	case dtype.Int16, dtype.Int32, dtype.Int64:
		return "Int"
	case dtype.Uint16, dtype.Uint32, dtype.Uint64:
		return "UInt"
	}
	return ""
}
