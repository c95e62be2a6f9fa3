package dtype

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

func label[T ~int](v T, kind string, names ...string) string {
	if v < 0 || int(v) >= len(names) {
		return fmt.Sprintf("%s(%d)", kind, int(v))
	}
	return names[v]
}

// String names the class, as in "compound".
func (c Class) String() string {
	return label(c, "class", "integer", "float", "time", "string", "bitfield", "opaque",
		"compound", "reference", "enum", "sequence", "array", "complex")
}

// String names the order, as in "big-endian".
func (o ByteOrder) String() string { return label(o, "order", "little-endian", "big-endian", "VAX") }

// String names the padding, as in "null-padded".
func (p Padding) String() string {
	return label(p, "padding", "null-terminated", "null-padded", "space-padded")
}

// String returns "ASCII" or "UTF-8".
func (c Charset) String() string { return label(c, "charset", "ASCII", "UTF-8") }

// number spells a numeric type as in "int16", "int16be" or "int32(12 bits at 4)".
func number(name string, size int, order ByteOrder, offset, precision int) string {
	s := name + strconv.Itoa(8*size) + orderSuffix(size, order)
	if precision != 8*size {
		s += fmt.Sprintf("(%d bits at %d)", precision, offset)
	}
	return s
}

func orderSuffix(size int, order ByteOrder) string {
	if size == 1 {
		return ""
	}
	return label(order, "order", "", "be", "vax")
}

// String spells the type as in "uint8", "int16be" or "int32(12 bits at 4)".
func (t Integer) String() string {
	name := "uint"
	if t.Signed {
		name = "int"
	}
	return number(name, t.Bytes, t.Order, t.Offset, t.Precision)
}

// String spells the type as in "bits8".
func (t Bitfield) String() string { return number("bits", t.Bytes, t.Order, t.Offset, t.Precision) }

// String spells the type as in "time32".
func (t Time) String() string { return number("time", t.Bytes, t.Order, 0, t.Precision) }

// String spells the type as in "float64", "bfloat16" or "float8(e4m3)".
func (t Float) String() string {
	s := "float" + strconv.Itoa(8*t.Bytes) + orderSuffix(t.Bytes, t.Order)
	switch WithOrder(t, LittleEndian) {
	case Float16, Float32, Float64, ieee(16, 15):
		return s
	case BFloat16:
		return "b" + s
	}
	return fmt.Sprintf("%s(e%dm%d)", s, t.ExpBits, t.MantBits)
}

// String spells the type as in "complex(float32)".
func (t Complex) String() string { return "complex(" + t.Part.String() + ")" }

// String gives the size and any tag, as in "opaque(16)".
func (t Opaque) String() string {
	if t.Tag == "" {
		return fmt.Sprintf("opaque(%d)", t.Bytes)
	}
	return fmt.Sprintf("opaque(%d, %q)", t.Bytes, t.Tag)
}

// String spells the type as "string" if its length varies, and otherwise as in "string(8)".
func (t Text) String() string {
	switch {
	case t.Variable:
		return "string"
	case t.Pad == NullPadded:
		return fmt.Sprintf("string(%d)", t.Bytes)
	}
	return fmt.Sprintf("string(%d, %v)", t.Bytes, t.Pad)
}

// String names the kind, as in "object reference".
func (t Reference) String() string {
	return label(t.Kind, "reference", "object reference", "region reference", "reference")
}

// String spells the type as in "[]int32".
func (t *Sequence) String() string { return fmt.Sprintf("[]%v", t.Elem) }

// String spells the type as in "[2][3]float64".
func (t *Array) String() string {
	var b strings.Builder
	for _, d := range t.Dims {
		fmt.Fprintf(&b, "[%d]", d)
	}
	fmt.Fprint(&b, t.Elem)
	return b.String()
}

// memberName quotes a name unless it is one word.
func memberName(name string) string {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// String lists the members, as in "{x float32, id int64}".
func (t *Compound) String() string {
	parts := make([]string, len(t.Members))
	for i, m := range t.Members {
		parts[i] = fmt.Sprintf("%s %v", memberName(m.Name), m.Type)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// String returns "bool", or lists the members, as in "enum uint8{off=0, on=1}".
func (t *Enum) String() string {
	if IsBool(t) {
		return "bool"
	}
	parts := make([]string, len(t.Members))
	for i, m := range t.Members {
		parts[i] = fmt.Sprintf("%s=%v", memberName(m.Name), t.Base.Value(m.Value))
	}
	return fmt.Sprintf("enum %v{%s}", t.Base, strings.Join(parts, ", "))
}
