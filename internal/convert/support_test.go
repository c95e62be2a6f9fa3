package convert_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/verdict"
)

var (
	x87  = dtype.Float{Bytes: 16, Precision: 80, SignBit: 79, ExpOffset: 64, ExpBits: 15, MantBits: 64, Bias: 16383}
	quad = smallest(15, 112)
)

// smallest returns an IEEE-like float in as few bytes as hold it.
func smallest(expBits, mantBits int) dtype.Float {
	bits := 1 + expBits + mantBits
	return dtype.Float{
		Bytes: (bits + 7) / 8, Precision: bits, SignBit: bits - 1, ExpOffset: mantBits, ExpBits: expBits,
		MantBits: mantBits, Bias: 1<<(expBits-1) - 1, Norm: dtype.NormImplied,
	}
}

// memoryHeap is one collection at heapAddr.
type memoryHeap struct {
	data []byte
	ends []int
}

const heapAddr = 0x800

func (h *memoryHeap) Put(data []byte) (addr, index int, err error) {
	if len(h.ends) == 0 {
		h.ends = append(h.ends, 0)
	}
	h.data = append(h.data, data...)
	h.ends = append(h.ends, len(h.data))
	return heapAddr, len(h.ends) - 1, nil
}

func (h *memoryHeap) Get(addr, index int) ([]byte, error) {
	if addr != heapAddr || index < 1 || index >= len(h.ends) {
		return nil, errs.Corrupt("no such object")
	}
	return h.data[h.ends[index-1]:h.ends[index]], nil
}

func newEnv() *convert.Env { return &convert.Env{Heap: new(memoryHeap)} }

func must[T any](v T, err error) T { return verdict.Must(v, err) }

// encode converts a slice into a buffer that starts out dirty.
func encode(env *convert.Env, stored dtype.Type, slice any, clamp bool) ([]byte, error) {
	v := reflect.ValueOf(slice)
	p, err := convert.Encoder(stored, v.Type().Elem(), clamp)
	if err != nil {
		return nil, err
	}
	dst := []byte(strings.Repeat("\xa5", v.Len()*stored.Size()))
	return dst, checkPromise(p, p.Encode(env, dst, v.UnsafePointer(), v.Len()))
}

// decodeAs converts from an odd address.
func decodeAs(env *convert.Env, stored dtype.Type, mem reflect.Type, data []byte, clamp bool) (reflect.Value, error) {
	n := len(data) / stored.Size()
	v := reflect.MakeSlice(reflect.SliceOf(mem), n, n)
	p, err := convert.Decoder(stored, mem, clamp)
	if err != nil {
		return v, err
	}
	return v, checkPromise(p, p.Decode(env, v.UnsafePointer(), append([]byte{0}, data...)[1:], n))
}

func checkPromise(p *convert.Plan, err error) error {
	if errors.Is(err, errs.ErrRange) && !p.CanFail() {
		panic("a plan that cannot fail gave: " + err.Error())
	}
	return err
}

func decode[T any](env *convert.Env, stored dtype.Type, data []byte, clamp bool) ([]T, error) {
	v, err := decodeAs(env, stored, reflect.TypeFor[T](), data, clamp)
	return v.Interface().([]T), err
}

func bytesOf[T any](values ...T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), len(values)*int(unsafe.Sizeof(values[0])))
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

// wantError checks the words of err and, unless kind is nil, its kind.
func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want %v with %q", err, kind, words)
	}
}
