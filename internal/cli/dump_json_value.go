package cli

import (
	"encoding/hex"
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"strconv"

	"github.com/h5/h5/dtype"
)

// encoder returns the appender that writes an element of t as JSON.
func (d *jsonDump) encoder(t dtype.Type) appender {
	switch t := t.(type) {
	case dtype.Float:
		return func(b []byte, v reflect.Value) []byte { return appendJSONFloat(b, v.Float()) }
	case dtype.Complex:
		return func(b []byte, v reflect.Value) []byte {
			b = append(appendJSONFloat(append(b, '['), real(v.Complex())), ',')
			return append(appendJSONFloat(b, imag(v.Complex())), ']')
		}
	case dtype.Text:
		return func(b []byte, v reflect.Value) []byte { return appendJSONText(b, v.String()) }
	case dtype.Opaque:
		return func(b []byte, v reflect.Value) []byte {
			return append(hex.AppendEncode(append(b, '"'), v.Bytes()), '"')
		}
	case dtype.Reference:
		return func(b []byte, v reflect.Value) []byte { return d.appendRef(b, v.Interface().(dtype.Ref)) }
	case *dtype.Array:
		return jsonList(d.encoder(t.Elem))
	case *dtype.Sequence:
		return jsonList(d.encoder(t.Elem))
	case *dtype.Compound:
		return d.compoundEncoder(t)
	}
	return appendJSONInteger
}

func (d *jsonDump) compoundEncoder(t *dtype.Compound) appender {
	keys, members := make([][]byte, len(t.Members)), make([]appender, len(t.Members))
	for i, m := range t.Members {
		if i > 0 {
			keys[i] = []byte{','}
		}
		keys[i], members[i] = append(appendJSONText(keys[i], m.Name), ':'), d.encoder(m.Type)
	}
	return func(b []byte, v reflect.Value) []byte {
		b = append(b, '{')
		for i, member := range members {
			b = member(append(b, keys[i]...), v.Field(i))
		}
		return append(b, '}')
	}
}

func jsonList(element appender) appender {
	return func(b []byte, v reflect.Value) []byte {
		return append(appendJSONItems(append(b, '['), element, v), ']')
	}
}

func appendJSONItems(b []byte, element appender, values reflect.Value) []byte {
	for i := range values.Len() {
		if i > 0 {
			b = append(b, ',')
		}
		b = element(b, values.Index(i))
	}
	return b
}

func (d *jsonDump) appendRef(b []byte, ref dtype.Ref) []byte {
	switch {
	case ref.File != "":
		return append(appendJSONText(append(b, `{"file":`...), ref.File), '}')
	case ref.Addr == 0 || ref.Attr == "" && ref.Region == nil:
		return d.appendPath(b, ref.Addr)
	}
	b = d.appendPath(append(b, `{"path":`...), ref.Addr)
	if ref.Region == nil {
		return append(appendJSONText(append(b, `,"attr":`...), ref.Attr), '}')
	}
	b = strconv.AppendInt(append(b, `,"count":`...), int64(ref.Region.Len()), 10)
	if ref.Region.Len() == 0 {
		return append(b, `,"bounds":null}`...)
	}
	lowest, size := ref.Region.Bounds()
	highest := make([]int, len(size))
	for i := range highest {
		highest[i] = lowest[i] + size[i] - 1
	}
	b = appendJSONInts(append(b, `,"bounds":[`...), lowest)
	return append(appendJSONInts(append(b, ','), highest), "]}"...)
}

func (d *jsonDump) appendPath(b []byte, addr int) []byte {
	if path, ok := d.paths()[addr]; ok {
		return appendJSONText(b, path)
	}
	return append(b, "null"...)
}

func appendJSONInteger(b []byte, v reflect.Value) []byte {
	switch {
	case v.CanInt():
		return strconv.AppendInt(b, v.Int(), 10)
	case v.CanUint():
		return strconv.AppendUint(b, v.Uint(), 10)
	}
	return v.Interface().(*big.Int).Append(b, 10)
}

func appendJSONInts(b []byte, values []int) []byte {
	return jsonList(appendJSONInteger)(b, reflect.ValueOf(values))
}

func appendJSONFloat(b []byte, x float64) []byte {
	switch {
	case math.IsNaN(x):
		return append(b, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(b, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(b, `"-Infinity"`...)
	case x == 0 && math.Signbit(x):
		return append(b, "-0.0"...)
	}
	return strconv.AppendFloat(b, x, 'g', -1, 64)
}

// appendJSONText turns each byte that is not part of valid UTF-8 into U+FFFD.
func appendJSONText(b []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return append(b, quoted...)
}
