package cli

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// appender writes an element, of the Go type that dtype.LiteralType gives, as text. It is safe for concurrent use.
type appender func(b []byte, v reflect.Value) []byte

// texts writes the elements of one file for people.
type texts struct {
	paths func() map[int]string // by address, for references
}

func newTexts(f *h5.File) *texts {
	return &texts{sync.OnceValue(func() map[int]string {
		paths := map[int]string{f.Ref().Addr: "/"}
		for o, err := range f.Walk() {
			if err == nil {
				paths[o.Ref().Addr] = o.Path()
			}
		}
		return paths
	})}
}

// appenderFor returns the appender for t. Strings are quoted and control characters escaped.
func (x *texts) appenderFor(t dtype.Type) appender {
	switch t := t.(type) {
	case dtype.Text:
		return func(b []byte, v reflect.Value) []byte { return strconv.AppendQuoteToGraphic(b, v.String()) }
	case dtype.Opaque:
		return func(b []byte, v reflect.Value) []byte { return hex.AppendEncode(append(b, "0x"...), v.Bytes()) }
	case dtype.Reference:
		return func(b []byte, v reflect.Value) []byte {
			ref := v.Interface().(dtype.Ref)
			if b = append(b, escape(x.target(ref))...); ref.Region != nil {
				b = fmt.Append(b, " ", ref.Region)
			}
			return b
		}
	case *dtype.Enum:
		names := map[string]string{}
		for _, m := range t.Members {
			names[t.Base.Value(m.Value).String()] = escape(m.Name)
		}
		return func(b []byte, v reflect.Value) []byte {
			numbered := appendNumber(b, v)
			if name, ok := names[string(numbered[len(b):])]; ok {
				return append(b, name...)
			}
			return numbered
		}
	case *dtype.Array:
		elem := x.appenderFor(t.Elem)
		return func(b []byte, v reflect.Value) []byte { return appendNested(b, v, 0, t.Dims, elem) }
	case *dtype.Sequence:
		elem := x.appenderFor(t.Elem)
		return func(b []byte, v reflect.Value) []byte { return appendNested(b, v, 0, []int{v.Len()}, elem) }
	case *dtype.Compound:
		labels, members := make([]string, len(t.Members)), make([]appender, len(t.Members))
		for i, m := range t.Members {
			labels[i], members[i] = escape(m.Name)+": ", x.appenderFor(m.Type)
		}
		return func(b []byte, v reflect.Value) []byte {
			b = append(b, '{')
			for i, member := range members {
				if i > 0 {
					b = append(b, ", "...)
				}
				b = member(append(b, labels[i]...), v.Field(i))
			}
			return append(b, '}')
		}
	}
	return appendNumber
}

// target names the object or attribute that a reference points at.
func (x *texts) target(ref dtype.Ref) string {
	name := "null"
	if ref.File != "" {
		name = ref.File + ":#" + strconv.Itoa(ref.Addr)
	} else if ref.Addr > 0 {
		if name = x.paths()[ref.Addr]; name == "" {
			name = "(unlinked object)"
		}
	}
	if ref.Attr != "" {
		name += "@" + ref.Attr
	}
	return name
}

// appendNumber writes the shortest text that reads back as the same number.
func appendNumber(b []byte, v reflect.Value) []byte {
	switch {
	case v.Kind() == reflect.Float64:
		return appendDecimal(b, v.Float(), 64)
	case v.Kind() == reflect.Float32:
		return appendDecimal(b, v.Float(), 32)
	case v.CanInt():
		return strconv.AppendInt(b, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(b, v.Uint(), 10)
	case v.CanComplex():
		return append(b, strings.Replace(strconv.FormatComplex(v.Complex(), 'g', -1, v.Type().Bits()), "i)", "j)", 1)...)
	}
	return fmt.Append(b, v.Interface())
}

// appendDecimal keeps exponents for numbers that are very large or small.
func appendDecimal(b []byte, f float64, bits int) []byte {
	if size := math.Abs(f); size >= 1e-4 && size < 1e15 {
		return strconv.AppendFloat(b, f, 'f', -1, bits)
	}
	return strconv.AppendFloat(b, f, 'g', -1, bits)
}

// appendNested writes the elements of flat from first on as nested lists of the given shape.
func appendNested(b []byte, flat reflect.Value, first int, shape []int, elem appender) []byte {
	if len(shape) == 0 {
		return elem(b, flat.Index(first))
	}
	b = append(b, '[')
	if step := elementsIn(shape[1:]); step > 0 {
		for i := range shape[0] {
			if i > 0 {
				b = append(b, ", "...)
			}
			b = appendNested(b, flat, first+i*step, shape[1:], elem)
		}
	}
	return append(b, ']')
}

// attrText writes an attribute's value, or only its first elements if there are more than limit, unless that is negative.
func (x *texts) attrText(a h5.Attribute, limit int) (string, error) {
	if a.Shape == nil {
		return "null", nil
	}
	values, err := readAttrElements(a)
	if err != nil {
		return "unreadable", err
	}
	if limit < 0 || a.Len() <= limit {
		return string(appendNested(nil, values, 0, a.Shape, x.appenderFor(a.Type))), nil
	}
	b := appendNested(nil, values, 0, []int{limit}, x.appenderFor(a.Type))
	return fmt.Sprintf("%s, ... %d more]", b[:len(b)-1], a.Len()-limit), nil
}

// printAttrs prints a line for each attribute of o, and returns the errors of those it could not read.
func (x *texts) printAttrs(w io.Writer, o h5.Object, indent string, limit int) error {
	attrs, failed := gather(o.Attrs(h5.ByName))
	for _, a := range attrs {
		text, err := x.attrText(a, limit)
		failed = errors.Join(failed, err)
		about := typeText(a.Type)
		if len(a.Shape) > 0 {
			about += " " + shapeText(a.Shape)
		}
		printf(w, "%s@%s = %s  %s\n", indent, escape(a.Name), text, faint.Sprint(about))
	}
	return failed
}
