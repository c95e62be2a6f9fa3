package h5hut

import "github.com/h5/h5/internal/errs"

// Point is a place or a distance in space.
type Point struct{ X, Y, Z float64 }

// Axis is a direction.
type Axis int

// The axes, which H5hut also calls i, j and k.
const (
	X Axis = iota
	Y
	Z
)

const (
	originAttr  = "__Origin__"
	spacingAttr = "__Spacing__"
)

var coordsAttrs = [...]string{"__X_Coordinates__", "__Y_Coordinates__", "__Z_Coordinates__"}

// SetFieldOrigin stores where the first cell of a field lies.
func (f *File) SetFieldOrigin(field string, origin Point) error {
	return WriteAttrib(f.FieldAttribs(field), originAttr, origin.X, origin.Y, origin.Z)
}

// SetFieldSpacing stores the distance between the cells of a field.
func (f *File) SetFieldSpacing(field string, spacing Point) error {
	return WriteAttrib(f.FieldAttribs(field), spacingAttr, spacing.X, spacing.Y, spacing.Z)
}

// GetFieldOrigin returns the origin of a field, or fs.ErrNotExist if it has none.
func (f *File) GetFieldOrigin(field string) (Point, error) { return f.point(field, originAttr) }

// GetFieldSpacing returns the spacing of a field, or fs.ErrNotExist if it has none.
func (f *File) GetFieldSpacing(field string) (Point, error) { return f.point(field, spacingAttr) }

func (f *File) point(field, name string) (Point, error) {
	values, err := f.numbers(f.FieldAttribs(field), name, 3)
	if err != nil {
		return Point{}, err
	}
	return Point{values[0], values[1], values[2]}, nil
}

func (f *File) numbers(a Attribs, name string, n int) ([]float64, error) {
	values, err := ReadAttrib[float64](a, name)
	if err == nil && len(values) != n {
		return nil, f.done("read attribute", a.path(name), errs.Corrupt("it has %d numbers, not %d", len(values), n))
	}
	return values, err
}

// SetFieldCoords stores the coordinate of each cell of a field along an axis.
func (f *File) SetFieldCoords(field string, axis Axis, coords []float64) error {
	cells, err := f.cellsAlong(field, axis)
	if err != nil {
		return err
	}
	a := f.FieldAttribs(field)
	if len(coords) != cells {
		a.err = errs.Invalid("%d coordinates do not suit %d cells", len(coords), cells)
	}
	return WriteAttrib(a, coordsAttrs[axis], coords...)
}

// GetFieldCoords returns the coordinates along an axis, or fs.ErrNotExist if the field has none.
func (f *File) GetFieldCoords(field string, axis Axis) ([]float64, error) {
	cells, err := f.cellsAlong(field, axis)
	if err != nil {
		return nil, err
	}
	return f.numbers(f.FieldAttribs(field), coordsAttrs[axis], cells)
}

func (f *File) cellsAlong(field string, axis Axis) (int, error) {
	if axis < X || axis > Z {
		return 0, f.done("describe", f.inStep(blockGroup+"/"+field), errs.Invalid("there is no axis %d", axis))
	}
	info, err := f.GetFieldInfo(field)
	return info.Size.Shape(3)[Z-axis], err
}
