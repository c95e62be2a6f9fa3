package dtype

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// The widths of fields in the datatype message set most of these limits.
const (
	maxSize    = math.MaxUint32
	maxMembers = math.MaxUint16
	maxBits    = math.MaxUint16
	maxTag     = 248
	maxRank    = 32
	maxDepth   = 64
)

// Validate returns the reason why t cannot be stored in a file, or nil.
func Validate(t Type) error {
	err := validate(t, 0)
	if e, ok := t.(*Enum); ok && err == nil && len(e.Members) == 0 { // libhdf5 takes one only as a part
		err = checkNames(ClassEnum, nil)
	}
	if err != nil {
		return fmt.Errorf("invalid datatype: %w", err)
	}
	return nil
}

// validate checks the parts first, so that check can rely on their sizes.
func validate(t Type, depth int) error {
	if t == nil || t == (*Compound)(nil) || t == (*Enum)(nil) || t == (*Array)(nil) || t == (*Sequence)(nil) {
		return errors.New("type is nil")
	}
	if depth > maxDepth {
		return fmt.Errorf("nested more than %d deep", maxDepth)
	}
	var err error
	switch t := t.(type) {
	case *Compound:
		for _, m := range t.Members {
			if err := validate(m.Type, depth+1); err != nil {
				return fmt.Errorf("member %q: %w", m.Name, err)
			}
		}
	case *Array:
		err = validate(t.Elem, depth+1)
	case *Sequence:
		err = validate(t.Elem, depth+1)
	case Integer, Float, Time, Text, Bitfield, Opaque, Reference, Complex, *Enum, invalid:
	default:
		err = fmt.Errorf("%T is not one of the package's types; only Compound, Enum, Array and Sequence are used by pointer", t)
	}
	if err != nil {
		return err
	}
	if err := t.check(); err != nil {
		return err
	}
	if size := t.Size(); size < 1 || size > maxSize {
		return fmt.Errorf("%v of %d bytes", t.Class(), size)
	}
	return nil
}

// invalid stands for a type that could not be built, so that constructors need
// not return errors.
type invalid struct{ reason string }

func invalidf(format string, args ...any) Type { return invalid{fmt.Sprintf(format, args...)} }

func (invalid) Size() int        { return 0 }
func (invalid) Class() Class     { return -1 }
func (t invalid) String() string { return "invalid (" + t.reason + ")" }
func (t invalid) check() error   { return errors.New(t.reason) }

func checkBits(size int, order ByteOrder, offset, precision int) error {
	if order != LittleEndian && order != BigEndian {
		return fmt.Errorf("%v order is not allowed here", order)
	}
	if size > 2*(maxBits+1)/8 {
		return fmt.Errorf("a number of %d bytes is wider than its bits can reach", size)
	}
	if offset < 0 || offset > maxBits || precision < 1 || precision > maxBits || (offset+precision+7)/8 > size {
		return fmt.Errorf("%d bits at bit %d do not fit %d bytes", precision, offset, size)
	}
	return nil
}

func (t Integer) check() error  { return checkBits(t.Bytes, t.Order, t.Offset, t.Precision) }
func (t Bitfield) check() error { return checkBits(t.Bytes, t.Order, t.Offset, t.Precision) }
func (t Time) check() error     { return checkBits(t.Bytes, t.Order, 0, t.Precision) }
func (t Complex) check() error  { return t.Part.check() }

func (t Float) check() error {
	if t.Order == VAX && t.Bytes%2 == 0 {
		t.Order = LittleEndian
	}
	if err := checkBits(t.Bytes, t.Order, t.Offset, t.Precision); err != nil {
		return err
	}
	fields := [...][2]int{{t.SignBit, 1}, {t.ExpOffset, t.ExpBits}, {t.MantOffset, t.MantBits}}
	for i, f := range fields {
		if min(f[0], f[1]-1) < 0 || max(f[0], f[1]) > math.MaxUint8 || (f[0]+f[1]+7)/8 > t.Bytes {
			return fmt.Errorf("float field of %d bits at bit %d does not fit %d bytes", f[1], f[0], t.Bytes)
		}
		if g := fields[(i+1)%len(fields)]; f[0] < g[0]+g[1] && g[0] < f[0]+f[1] {
			return errors.New("the sign, exponent and mantissa of a float overlap")
		}
	}
	if t.Bias < 0 || t.Bias > math.MaxUint32 || t.Norm < NormNone || t.Norm > NormImplied {
		return fmt.Errorf("float with bias %d and normalisation %d", t.Bias, t.Norm)
	}
	return nil
}

func (t Opaque) check() error {
	if len(t.Tag) > maxTag || strings.Contains(t.Tag, "\x00") {
		return fmt.Errorf("opaque tag %q is over %d bytes or holds a NUL", t.Tag, maxTag)
	}
	return nil
}

// checkAddressed checks the size of a value made of an address and rest more bytes.
func checkAddressed(what string, size, rest int) error {
	if width := size - rest; width < 2 || width > 32 {
		return fmt.Errorf("%s of %d bytes; the usual size is %d", what, size, rest+8)
	}
	return nil
}

func (t Text) check() error {
	if t.Pad < NullTerminated || t.Pad > SpacePadded || t.Charset < ASCII || t.Charset > UTF8 {
		return fmt.Errorf("string with padding %d and character set %d", t.Pad, t.Charset)
	}
	if t.Variable {
		return checkAddressed("variable-length string", t.Bytes, 8)
	}
	return nil
}

func (t *Sequence) check() error { return checkAddressed("sequence", t.Bytes, 8) }

func (t Reference) check() error {
	switch t.Kind {
	case ObjectRef:
		return checkAddressed("object reference", t.Bytes, 0)
	case RegionRef:
		return checkAddressed("region reference", t.Bytes, 4)
	case AnyRef:
		if t.Bytes < 12 {
			return fmt.Errorf("reference of %d bytes", t.Bytes)
		}
		return nil
	}
	return fmt.Errorf("unknown kind of reference %d", t.Kind)
}

func (t *Array) check() error {
	if len(t.Dims) < 1 || len(t.Dims) > maxRank {
		return fmt.Errorf("array of %d dimensions; 1 to %d are allowed", len(t.Dims), maxRank)
	}
	size := t.Elem.Size()
	for _, d := range t.Dims {
		if d < 1 || d > maxSize/size {
			return fmt.Errorf("array %v of %v is empty or over 4 GiB", t.Dims, t.Elem)
		}
		size *= d
	}
	return nil
}

func checkNames(class Class, names []string) error {
	if len(names) < 1 || len(names) > maxMembers {
		return fmt.Errorf("%v of %d members; 1 to %d are allowed", class, len(names), maxMembers)
	}
	slices.Sort(names)
	for i, name := range names {
		if name == "" || strings.Contains(name, "\x00") {
			return fmt.Errorf("member name %q is empty or holds a NUL", name)
		}
		if i > 0 && name == names[i-1] {
			return fmt.Errorf("two members are named %q", name)
		}
	}
	return nil
}

func (t *Compound) check() error {
	byOffset := slices.Clone(t.Members)
	slices.SortFunc(byOffset, func(a, b Member) int { return cmp.Compare(a.Offset, b.Offset) })
	names, end := make([]string, len(byOffset)), 0
	for i, m := range byOffset {
		if m.Offset < 0 || m.Offset > t.Bytes || m.Type.Size() > t.Bytes-m.Offset {
			return fmt.Errorf("member %q at offset %d does not fit %d bytes", m.Name, m.Offset, t.Bytes)
		}
		if m.Offset < end {
			return fmt.Errorf("members %q and %q overlap", names[i-1], m.Name)
		}
		names[i], end = m.Name, m.Offset+m.Type.Size()
	}
	return checkNames(ClassCompound, names)
}

func (t *Enum) check() error {
	if err := t.Base.check(); err != nil || len(t.Members) == 0 {
		return err
	}
	names, named := make([]string, len(t.Members)), make(map[string]string, len(t.Members))
	for i, m := range t.Members {
		if len(m.Value) != t.Base.Bytes {
			return fmt.Errorf("enum member %q has %d bytes, not %d", m.Name, len(m.Value), t.Base.Bytes)
		}
		if other, ok := named[string(m.Value)]; ok {
			return fmt.Errorf("enum members %q and %q have the same value", other, m.Name)
		}
		names[i], named[string(m.Value)] = m.Name, m.Name
	}
	return checkNames(ClassEnum, names)
}
