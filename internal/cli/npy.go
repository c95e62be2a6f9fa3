package cli

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/h5/h5/dtype"
)

// writeNPYHeader starts a .npy file (numpy.lib.format) whose row-major elements the caller writes next.
// descr is a Python literal from npyDescr, such as '<f8' with its quotes.
func writeNPYHeader(w io.Writer, descr string, shape []int) error {
	const magic, alignment = "\x93NUMPY", 64
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': False, 'shape': %s, }", descr, pythonTuple(shape))
	version, lengthBytes := byte(1), 2
	if len(text)+alignment > math.MaxUint16 {
		version, lengthBytes = 2, 4
	}
	before := len(magic) + 2 + lengthBytes
	text += strings.Repeat(" ", alignment-1-(before+len(text))%alignment) + "\n"
	head := binary.LittleEndian.AppendUint32(append([]byte(magic), version, 0), uint32(len(text)))
	_, err := w.Write(append(head[:before], text...))
	return err
}

// npyAxes takes the axes off an array type, because NumPy makes them into axes of the whole.
func npyAxes(t dtype.Type) (axes []int, elem dtype.Type) {
	for array, ok := t.(*dtype.Array); ok; array, ok = t.(*dtype.Array) {
		axes, t = append(axes, array.Dims...), array.Elem
	}
	return axes, t
}

// npyDescr returns NumPy's name for t as a Python literal, if NumPy lays out a type exactly as t is stored.
func npyDescr(t dtype.Type) (descr string, ok bool) {
	if dtype.IsBool(t) {
		return "'|b1'", true
	}
	if re, im, ok := dtype.ComplexParts(t); ok && re.Offset == 0 && im.Offset == re.Type.Size() && t.Size() == 2*im.Offset {
		if part, ok := npyDescr(re.Type); ok && im.Offset >= 4 {
			return fmt.Sprintf("%sc%d'", part[:2], t.Size()), true
		}
	}
	switch t := t.(type) {
	case dtype.Integer:
		if t.Signed {
			return npyNumber(t, 'i', dtype.Int8, dtype.Int16, dtype.Int32, dtype.Int64)
		}
		return npyNumber(t, 'u', dtype.Uint8, dtype.Uint16, dtype.Uint32, dtype.Uint64)
	case dtype.Float:
		return npyNumber(t, 'f', dtype.Float16, dtype.Float32, dtype.Float64)
	case *dtype.Enum:
		return npyDescr(t.Base)
	case dtype.Text:
		return fmt.Sprintf("'|S%d'", t.Bytes), !t.Variable && t.Pad == dtype.NullPadded
	case dtype.Opaque:
		return fmt.Sprintf("'|V%d'", t.Bytes), true
	case *dtype.Array:
		elem, ok := npyDescr(t.Elem)
		return fmt.Sprintf("(%s, %s)", elem, pythonTuple(t.Dims)), ok
	case *dtype.Compound:
		fields, end := make([]string, len(t.Members)), 0
		for i, m := range t.Members {
			member, ok := npyDescr(m.Type)
			if !ok || m.Offset != end {
				return "", false
			}
			fields[i], end = npyField(m.Name, member), end+m.Type.Size()
		}
		return "[" + strings.Join(fields, ", ") + "]", end == t.Bytes
	}
	return "", false
}

// npyNumber describes t if it is one of the known types, in either byte order.
func npyNumber(t dtype.Type, kind byte, known ...dtype.Type) (string, bool) {
	for _, k := range known {
		switch t {
		case k:
			return fmt.Sprintf("'<%c%d'", kind, t.Size()), true
		case dtype.WithOrder(k, dtype.BigEndian):
			return fmt.Sprintf("'>%c%d'", kind, t.Size()), true
		}
	}
	return "", false
}

// npyField describes a member of a structured type. Python reads Go's escapes alike.
func npyField(name, descr string) string {
	return fmt.Sprintf("(%s, %s)", strconv.QuoteToASCII(strings.ToValidUTF8(name, string(unicode.ReplacementChar))), descr)
}

func pythonTuple(sizes []int) string {
	var b strings.Builder
	for _, size := range sizes {
		printf(&b, "%d,", size)
	}
	return "(" + b.String() + ")"
}
