package cli

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

var errElementSize = fmt.Errorf("an element is over 1 GiB: %w", h5.ErrLimit)

// leadingReader reads the first elements of a dataset in row-major order, a box at a time.
type leadingReader struct {
	dataset *h5.Dataset
	options []h5.TransferOption
	extent  []int // of the smallest box at the origin that holds the elements
	box     []int
	count   int
	buffer  reflect.Value
}

func newLeadingReader(ctx context.Context, d *h5.Dataset, shape []int, count int) (_ *leadingReader, err error) {
	const boxBytes = 64 << 20
	r := &leadingReader{dataset: d, extent: slices.Clone(shape), box: make([]int, len(shape)), count: count}
	r.options = []h5.TransferOption{h5.Context(ctx)}
	if d.Layout() == "virtual" { // its sources may be of wider types
		r.options = append(r.options, h5.Clamp())
	}
	size := max(d.Type().Size(), 8)
	if dtype.HasHeap(d.Type()) {
		size *= 16
	}
	chunk, volume, rest, room := d.Chunks(), 1, count, max(boxBytes/size, 1)
	for i := len(shape) - 1; i >= 0; i-- {
		r.extent[i], rest = min(shape[i], rest), (rest-1)/shape[i]+1
		if r.box[i] = min(r.extent[i], room); r.box[i] < r.extent[i] && chunk != nil && chunk[i] < room {
			r.box[i] -= room % chunk[i]
		}
		volume, room = volume*r.box[i], max(room/r.extent[i], 1)
	}
	r.buffer, err = literalSlice(d.Type(), volume)
	return r, err
}

// each passes the elements to use, in slices that last until it returns or, for the last, longer.
func (r *leadingReader) each(use func(reflect.Value) error) error {
	start, size := make([]int, len(r.box)), make([]int, len(r.box))
	for left := r.count; left > 0; {
		for i := range size {
			size[i] = min(r.box[i], r.extent[i]-start[i])
		}
		box := space.Box(start, size)
		values := r.buffer.Slice(0, box.Len())
		if err := r.dataset.Read(values.Interface(), append(r.options, h5.At(box))...); err != nil {
			return err
		}
		if err := use(values.Slice(0, min(left, box.Len()))); err != nil {
			return err
		}
		left -= box.Len()
		for i := len(start) - 1; i >= 0; i-- {
			if start[i] += size[i]; start[i] < r.extent[i] {
				break
			}
			start[i] = 0
		}
	}
	return nil
}

// jsonEncoder appends one element, which has the dtype.LiteralType of its stored type.
type jsonEncoder func([]byte, reflect.Value) []byte

// elements writes values as members of a list, and formats them on all cores.
func (d *jsonDump) elements(encode jsonEncoder, values reflect.Value, first bool) error {
	if d.pieces == nil {
		d.pieces = make([][]byte, runtime.GOMAXPROCS(0))
	}
	share := max(256<<10/max(int(values.Type().Elem().Size()), 8), 1)
	for done := 0; done < values.Len(); {
		var group sync.WaitGroup
		used := 0
		for ; used < len(d.pieces) && done < values.Len(); used++ {
			piece, from, to := &d.pieces[used], done, min(done+share, values.Len())
			format := func() {
				b := (*piece)[:0]
				for i := from; i < to; i++ {
					if i > 0 || !first {
						b = append(b, ',')
					}
					b = encode(b, values.Index(i))
				}
				*piece = b
			}
			if done = to; done == values.Len() {
				format()
			} else {
				group.Go(format)
			}
		}
		group.Wait()
		for _, piece := range d.pieces[:used] {
			if _, err := d.out.Write(piece); err != nil {
				return err
			}
		}
		if err := d.ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (d *jsonDump) encoder(t dtype.Type) jsonEncoder {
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

func (d *jsonDump) compoundEncoder(t *dtype.Compound) jsonEncoder {
	keys, members := make([][]byte, len(t.Members)), make([]jsonEncoder, len(t.Members))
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

func jsonList(element jsonEncoder) jsonEncoder {
	return func(b []byte, v reflect.Value) []byte {
		b = append(b, '[')
		for i := range v.Len() {
			if i > 0 {
				b = append(b, ',')
			}
			b = element(b, v.Index(i))
		}
		return append(b, ']')
	}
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
