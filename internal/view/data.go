package view

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"unsafe"

	"github.com/dustin/go-humanize"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

// What a browser can be expected to hold.
const (
	maxReplyBytes = 128 << 20
	maxJSONValues = 4 << 20 // each becomes an object of its own
)

// pieceBytes is about how much of a JSON reply is read and encoded at a time.
const pieceBytes = 4 << 20

// slice is the part of a dataset that a request asks for.
type slice struct {
	*h5.Dataset
	sel   space.Selection
	shape []int // as NumPy would give it: nil for a null dataspace
}

// data sends the elements of a slice: as JSON, or with format=bin as bytes.
func (s *Server) data(w http.ResponseWriter, r *http.Request, path string) error {
	query := r.URL.Query()
	part, err := s.openSlice(path, query.Get("selection"))
	if err != nil {
		return err
	}
	switch format := cmp.Or(query.Get("format"), "json"); format {
	case "bin":
		return s.sendBytes(r.Context(), w, part, query.Get("dtype") == "safe")
	case "json":
		if flatten, _ := strconv.ParseBool(query.Get("flatten")); flatten && len(part.shape) > 1 {
			part.shape = []int{part.sel.Len()}
		}
		return s.sendValues(r.Context(), w, part)
	default:
		return refuse(http.StatusUnprocessableEntity, "the format %q is not json or bin; h5 export writes others", format)
	}
}

func (s *Server) openSlice(path, expr string) (slice, error) {
	o, err := s.open(path)
	if err != nil {
		return slice{}, err
	}
	d, ok := o.(*h5.Dataset)
	if !ok {
		return slice{}, refuse(http.StatusUnprocessableEntity, "%s is not a dataset", path)
	}
	if d.Shape() == nil {
		return slice{d, space.None(), nil}, nil
	}
	sel, shape, err := space.ParseShape(cmp.Or(expr, "..."), d.Shape())
	if err != nil {
		return slice{}, refuse(http.StatusUnprocessableEntity, "%s: %w", path, err)
	}
	return slice{d, sel, append([]int{}, shape...)}, nil
}

func (p slice) tooLarge(limit string) error {
	return refuse(http.StatusRequestEntityTooLarge,
		"This slice of %s is too large for a browser: its %s elements come to more than %s. Use h5 dump or h5 export with --slice.",
		p.Path(), humanize.Comma(int64(p.sel.Len())), limit)
}

// withMemory runs reply, which returns how many bytes it held, once other replies leave room for most.
func (s *Server) withMemory(ctx context.Context, most int, reply func() (int, error)) error {
	if err := s.memory.Acquire(ctx, int64(most)); err != nil {
		return err
	}
	defer s.memory.Release(int64(most))
	held, err := reply()
	if held > maxReplyBytes/4 {
		runtime.GC() // or the next large reply would be allocated beside this one
	}
	return err
}

// sendBytes sends elements as they are stored or, if typed, as the typed array that H5Web lays over them.
func (s *Server) sendBytes(ctx context.Context, w http.ResponseWriter, p slice, typed bool) error {
	size, sender := p.Type().Size(), byteSender(sendStored)
	if typed {
		size, sender = typedArray(p.Type())
	}
	if sender == nil || dtype.HasHeap(p.Type()) {
		return refuse(http.StatusUnprocessableEntity, "%s: elements of type %v can be sent only as JSON", p.Path(), p.Type())
	}
	if p.sel.Len() > maxReplyBytes/size {
		return p.tooLarge(humanize.IBytes(maxReplyBytes))
	}
	bytes := p.sel.Len() * size
	return s.withMemory(ctx, bytes, func() (int, error) {
		return bytes, sender(ctx, w, p)
	})
}

// byteSender reads a slice and sends it.
type byteSender func(context.Context, http.ResponseWriter, slice) error

const bytesType = "application/octet-stream"

func sendStored(ctx context.Context, w http.ResponseWriter, p slice) error {
	raw := make(dtype.Raw, p.sel.Len()*p.Type().Size())
	err := p.Read(raw, h5.At(p.sel), h5.Context(ctx))
	if err == nil {
		send(w, http.StatusOK, bytesType, raw)
	}
	return err
}

func sendNumbers[T any](ctx context.Context, w http.ResponseWriter, p slice) error {
	values, err := h5.Read[T](p.Dataset, h5.At(p.sel), h5.Clamp(), h5.Context(ctx))
	if err == nil {
		send(w, http.StatusOK, bytesType, bytesOf(values))
	}
	return err
}

// typedArray mirrors H5Web's h5groveTypedArrayFromDType, which goes by class, size and sign alone.
func typedArray(t dtype.Type) (size int, _ byteSender) {
	switch t := t.(type) {
	case *dtype.Enum:
		return typedArray(t.Base)
	case dtype.Integer:
		if t.Signed {
			return t.Bytes, map[int]byteSender{1: sendNumbers[int8], 2: sendNumbers[int16], 4: sendNumbers[int32], 8: sendNumbers[int64]}[t.Bytes]
		}
		return t.Bytes, map[int]byteSender{1: sendNumbers[uint8], 2: sendNumbers[uint16], 4: sendNumbers[uint32], 8: sendNumbers[uint64]}[t.Bytes]
	case dtype.Float:
		if t.Bytes <= 4 {
			return 4, sendNumbers[float32]
		}
		return 8, sendNumbers[float64]
	}
	return 0, nil
}

// sendValues sends JSON. How long strings and sequences are shows only once they are read, so it
// starts with one of them, and reads more at a time while the pieces stay small.
func (s *Server) sendValues(ctx context.Context, w http.ResponseWriter, p slice) error {
	t, total := p.Type(), p.sel.Len()
	if total > maxJSONValues/valuesIn(t) {
		return p.tooLarge(humanize.Comma(maxJSONValues) + " values")
	}
	if total > maxReplyBytes/t.Size() {
		return p.tooLarge(humanize.IBytes(maxReplyBytes))
	}
	if total == 0 {
		send(w, http.StatusOK, jsonType, emptyJSON(p.shape))
		return nil
	}
	encode, whole := s.encoder(p.File(), t), []int{total}
	most := max(1, pieceBytes/max(t.Size(), 8*valuesIn(t)))
	const numberBytes, escapeBytes = 25, 6 // the most that JSON takes for a number, and for a byte of text
	step, bound := most, min(total*(numberBytes*valuesIn(t)+escapeBytes*t.Size()), maxReplyBytes)
	if dtype.HasHeap(t) || dtype.HasRefs(t) {
		step, bound = 1, maxReplyBytes
	}
	return s.withMemory(ctx, bound, func() (size int, _ error) {
		var pieces [][]byte
		var piece []byte
		for first := 0; first < total; {
			n := min(step, total-first)
			sel, _ := space.Project(space.Box([]int{first}, []int{n}), space.All(whole), p.sel, whole)
			values, err := readValues(t, n, func(buf any) error { return p.Read(buf, h5.At(sel), h5.Clamp(), h5.Context(ctx)) })
			if err != nil {
				return size, err
			}
			piece = appendNested(piece[:0], encode, values, p.shape, first)
			if size += len(piece); size > maxReplyBytes {
				return size, p.tooLarge(humanize.IBytes(maxReplyBytes))
			}
			pieces, first = append(pieces, slices.Clone(piece)), first+n
			if len(piece) < pieceBytes/2 {
				step = min(2*step, most)
			}
		}
		send(w, http.StatusOK, jsonType, pieces...)
		return size, nil
	})
}

// attr sends the values of an object's attributes. One that cannot be shown has the reason for its value.
func (s *Server) attr(w http.ResponseWriter, _ *http.Request, path string) error {
	o, err := s.open(path)
	if err != nil {
		return err
	}
	values := record{}
	for a, err := range o.Attrs(h5.ByName) {
		if err != nil {
			return err
		}
		if values[a.Name], err = s.attrValue(o.File(), a); err != nil {
			values[a.Name] = err.Error()
		}
	}
	return sendJSON(w, values)
}

func (s *Server) attrValue(f *h5.File, a h5.Attribute) (json.RawMessage, error) {
	if a.Len() == 0 {
		return emptyJSON(a.Shape), nil
	}
	if a.Len() > maxJSONValues/valuesIn(a.Type) {
		return nil, refuse(http.StatusRequestEntityTooLarge, "too large for a browser; use h5 dump")
	}
	values, err := readValues(a.Type, a.Len(), a.Read)
	if err != nil {
		return nil, err
	}
	return appendNested(nil, s.encoder(f, a.Type), values, a.Shape, 0), nil
}

// readValues has read fill a slice of n elements, as dtype.LiteralType has them.
func readValues(t dtype.Type, n int, read func(buf any) error) (reflect.Value, error) {
	elem := dtype.LiteralType(t)
	if elem == nil {
		return reflect.Value{}, refuse(http.StatusUnprocessableEntity, "elements of type %v cannot be shown", t)
	}
	values := reflect.MakeSlice(reflect.SliceOf(elem), n, n)
	return values, read(values.Interface())
}

// bytesOf returns the memory of numbers, which is little-endian on every platform of h5.
func bytesOf[T any](numbers []T) []byte {
	var number T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*int(unsafe.Sizeof(number)))
}
