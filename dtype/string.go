package dtype

import (
	"fmt"
	"math/big"
	"slices"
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

func (c Class) String() string {
	return label(c, "class", "integer", "float", "time", "string", "bitfield", "opaque",
		"compound", "reference", "enum", "sequence", "array", "complex")
}

func (o ByteOrder) String() string { return label(o, "order", "little-endian", "big-endian", "VAX") }

func (p Padding) String() string {
	return label(p, "padding", "null-terminated", "null-padded", "space-padded")
}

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

func (t Integer) String() string {
	name := "uint"
	if t.Signed {
		name = "int"
	}
	return number(name, t.Bytes, t.Order, t.Offset, t.Precision)
}

func (t Bitfield) String() string { return number("bits", t.Bytes, t.Order, t.Offset, t.Precision) }
func (t Time) String() string     { return number("time", t.Bytes, t.Order, 0, t.Precision) }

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

func (t Complex) String() string { return "complex(" + t.Part.String() + ")" }

func (t Opaque) String() string {
	if t.Tag == "" {
		return fmt.Sprintf("opaque(%d)", t.Bytes)
	}
	return fmt.Sprintf("opaque(%d, %q)", t.Bytes, t.Tag)
}

func (t Text) String() string {
	switch {
	case t.Variable:
		return "string"
	case t.Pad == NullPadded:
		return fmt.Sprintf("string(%d)", t.Bytes)
	}
	return fmt.Sprintf("string(%d, %v)", t.Bytes, t.Pad)
}

func (t Reference) String() string {
	return label(t.Kind, "reference", "object reference", "region reference", "reference")
}

func (t *Sequence) String() string { return fmt.Sprintf("[]%v", t.Elem) }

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

func (t *Compound) String() string {
	parts := make([]string, len(t.Members))
	for i, m := range t.Members {
		parts[i] = fmt.Sprintf("%s %v", memberName(m.Name), m.Type)
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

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

// Value returns the number that one stored element holds, such as the Value of
// an [EnumMember].
func (t Integer) Value(stored []byte) *big.Int {
	if t.Order == LittleEndian {
		stored = slices.Clone(stored)
		slices.Reverse(stored)
	}
	v := new(big.Int).SetBytes(stored)
	if t.check() != nil {
		return v
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(t.Precision))
	v.Rsh(v, uint(t.Offset)).Mod(v, modulus)
	if t.Signed && v.Bit(t.Precision-1) == 1 {
		v.Sub(v, modulus)
	}
	return v
}
