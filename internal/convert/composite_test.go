package convert_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/big"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
)

func member(name string, t dtype.Type) dtype.Member { return dtype.Member{Name: name, Type: t} }

func TestFixedStringsLoseOnlyTheirPadding(t *testing.T) {
	for pad, want := range map[dtype.Padding][]string{
		dtype.NullTerminated: {"a", "full", "", "a  "},
		dtype.NullPadded:     {"a\x00b", "full", "", "a  "},
		dtype.SpacePadded:    {"a\x00b", "full", "", "a"},
	} {
		stored := dtype.Text{Bytes: 4, Pad: pad}
		wantEqual(t, must(decode[string](nil, stored, []byte("a\x00b\x00full\x00\x00\x00\x00a  \x00"), false)), want)
	}
	wantEqual(t, string(must(encode(nil, dtype.Text{Bytes: 3, Pad: dtype.SpacePadded}, []string{"a", "abc"}, false))), "a  abc")
	wantEqual(t, string(must(encode(nil, dtype.FixedString(3), [][]byte{[]byte("a"), nil}, false))), "a\x00\x00\x00\x00\x00")
}

func TestTextThatWouldBeCutIsRefused(t *testing.T) {
	_, err := encode(nil, dtype.FixedString(4), []string{"ab€"}, false)
	wantError(t, err, errs.ErrRange, `"ab€" of 5 bytes does not fit string(4)`)
	wantEqual(t, string(must(encode(nil, dtype.FixedString(4), []string{"ab€", "abcdef", "a😀"}, true))), "ab\x00\x00abcda\x00\x00\x00")
	_, err = encode(newEnv(), dtype.String, []string{"a\x00b"}, true)
	wantError(t, err, errs.ErrRange, "NUL")
}

func heapID(length, addr, index int) []byte {
	b := binary.LittleEndian.AppendUint32(nil, uint32(length))
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(b, uint64(addr)), uint32(index))
}

func TestHeapIDsAreChecked(t *testing.T) {
	env := newEnv()
	wantEqual(t, must(encode(env, dtype.String, []string{"four", ""}, false)), append(heapID(4, heapAddr, 1), heapID(0, heapAddr, 2)...))
	wantEqual(t, must(decode[string](env, dtype.String, append(heapID(9, 0, 0), heapID(0, -1, 0)...), false)), []string{"", ""})
	_, err := decode[[]float64](env, dtype.SequenceOf(dtype.Float64), heapID(1<<32-1, heapAddr, 1), false)
	wantError(t, err, errs.ErrCorrupt, "0x800")
	_, err = decode[string](nil, dtype.String, heapID(4, heapAddr, 1), false)
	wantError(t, err, nil, "needs a global heap")
}

func TestStoredBoolsTakeOnlyZeroAndOne(t *testing.T) {
	for _, values := range []any{
		[]int8{0, 1, 2, -1}, []uint64{0, 1, 256, 1 << 63}, []float32{0, 1, 2.5, -3}, []complex64{0, 1, 2, -1},
		[]any{false, 1, 2, -1.0}, []*big.Int{big.NewInt(0), big.NewInt(1), big.NewInt(-2), new(big.Int).Lsh(big.NewInt(1), 70)},
	} {
		wantEqual(t, must(encode(nil, dtype.Bool, reflect.ValueOf(values).Slice(0, 2).Interface(), false)), []byte{0, 1})
		wantEqual(t, must(encode(nil, dtype.Bool, values, true)), []byte{0, 1, 1, 1})
		_, err := encode(nil, dtype.Bool, values, false)
		wantError(t, err, errs.ErrRange, "does not fit bool")
	}
	wantEqual(t, must(encode(nil, dtype.EnumOf(dtype.Int8, map[string]int{"OFF": 0, "ON": 1}), []int{2}, false)), []byte{2})
}

func TestALongRunOfBoolsIsCheckedEverywhere(t *testing.T) {
	for bad := range 21 {
		stored, want := make([]byte, 21), make([]bool, 21)
		for i := range stored {
			stored[i], want[i] = byte(i%3%2), i%3 == 1
		}
		wantEqual(t, must(decode[bool](nil, dtype.Bool, stored, false)), want)
		stored[bad], want[bad] = 2, true
		wantEqual(t, must(decode[bool](nil, dtype.Bool, stored, true)), want)
		_, err := decode[bool](nil, dtype.Bool, stored, false)
		wantError(t, err, errs.ErrRange, "value 2")
	}
}

func TestEnumWithoutMembersIsValidOnlyAsAPart(t *testing.T) {
	empty := dtype.EnumOf(dtype.Int8, nil)
	wantError(t, dtype.Validate(empty), nil, "0 members")
	wantEqual(t, must(decode[any](nil, dtype.ArrayOf(empty, 2), []byte{3, 4}, false)), []any{[]int8{3, 4}})
}

func TestEnumsConvertAsNumbersNamesAndBools(t *testing.T) {
	colour := dtype.EnumOf(dtype.WithOrder(dtype.Int16, dtype.BigEndian), map[string]int{"red": -1, "blue": 256})
	stored := []byte{1, 0, 0xff, 0xff}
	wantEqual(t, must(encode(nil, colour, []string{"blue", "red"}, false)), stored)
	wantEqual(t, must(decode[string](nil, colour, stored, false)), []string{"blue", "red"})
	wantEqual(t, must(decode[int](nil, colour, stored, false)), []int{256, -1})
	_, err := encode(nil, colour, []string{"green"}, true)
	wantError(t, err, errs.ErrRange, `"green" is not a name`)
	_, err = decode[string](nil, colour, []byte{0, 7}, false)
	wantError(t, err, errs.ErrRange, "value 7 has no name")
	wantEqual(t, must(decode[bool](nil, dtype.Bool, []byte{0, 1, 2}, true)), []bool{false, true, true})
	_, err = decode[bool](nil, dtype.Bool, []byte{2}, false)
	wantError(t, err, errs.ErrRange, "value 2")
	wantEqual(t, must(encode(nil, dtype.Int32, []bool{true, false}, false)), bytesOf[int32](1, 0))
}

func TestComplexNumbersConvertInEveryForm(t *testing.T) {
	for _, stored := range []dtype.Type{
		dtype.Complex64, dtype.Complex{Part: dtype.Float32.(dtype.Float)},
		dtype.CompoundOf(member("real", dtype.Float32), member("imag", dtype.Float32)),
	} {
		wantEqual(t, must(decode[complex128](nil, stored, bytesOf[float32](1, 2), false)), []complex128{1 + 2i})
		wantEqual(t, must(encode(nil, stored, []complex128{1 + 2i}, false)), bytesOf[float32](1, 2))
		wantEqual(t, must(encode(nil, stored, []int{3, 4}, false)), bytesOf[float32](3, 0, 4, 0))
		wantEqual(t, must(decode[int](nil, stored, bytesOf[float32](3, 0), false)), []int{3})
		_, err := decode[float64](nil, stored, bytesOf[float32](1, 2), false)
		wantError(t, err, errs.ErrRange, "imaginary part 2")
	}
	wantEqual(t, must(decode[complex64](nil, dtype.Int8, []byte{5}, false)), []complex64{5})
	_, err := encode(nil, dtype.Float64, []complex64{1i}, false)
	wantError(t, err, errs.ErrRange, "imaginary part 1")
}

func TestMembersMatchByName(t *testing.T) {
	stored := dtype.CompoundOf(member("x", dtype.Int16), member("Y", dtype.Int8), member("z", dtype.Int8))
	type subset struct {
		Z    float64 `h5:"z"`
		kept int
		X    int `h5:"x"`
	}
	got := []subset{{kept: 9}}
	if err := must(convert.Decoder(stored, reflect.TypeFor[subset](), false)).Decode(nil, unsafe.Pointer(&got[0]), []byte{1, 1, 2, 3}, 1); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got, []subset{{3, 9, 257}})
	_, err := encode(nil, stored, got, false)
	wantError(t, err, nil, `no field supplies member "Y"`)
	_, err = decode[struct{ W int }](nil, stored, nil, false)
	wantError(t, err, nil, `no member "W"`)
	wantEqual(t, must(encode(nil, stored, []map[string]any{{"x": 257, "Y": 2.0, "z": true}}, false)), []byte{1, 1, 2, 1})
	_, err = encode(nil, stored, []map[string]int{{"x": 1, "Y": 300, "z": 0}}, false)
	wantError(t, err, errs.ErrRange, `member "Y": int value 300`)
	_, err = encode(nil, stored, []map[string]int{{"x": 1, "Y": 2}}, false)
	wantError(t, err, nil, `member "z"`)
	_, err = encode(nil, stored, []map[string]int{{"x": 1, "Y": 2, "z": 3, "typo": 4}}, false)
	wantError(t, err, nil, `"typo"`)
}

func TestPlainStructsAreIdentityAndPadWithZeros(t *testing.T) {
	type inner struct {
		A int8
		B int16
	}
	type record struct {
		I [2]inner
		C complex64
	}
	stored, mem := dtype.Of[record](), reflect.TypeFor[record]()
	if !must(convert.Encoder(stored, mem, false)).Identity() || !must(convert.Decoder(stored, mem, false)).Identity() {
		t.Error("not an identity")
	}
	dirty := must(decode[record](nil, stored, bytes.Repeat([]byte{1}, 16), false))
	wantEqual(t, must(encode(nil, stored, dirty, false))[:8], []byte{1, 0, 1, 1, 1, 0, 1, 1})
	hiding := reflect.TypeFor[struct {
		A      int8
		Secret int8 `h5:"-"`
		B      int16
	}]()
	if must(convert.Encoder(dtype.Of[inner](), hiding, false)).Identity() {
		t.Error("a copy would store a skipped field")
	}
}

func TestArraysReadNestedOrFlat(t *testing.T) {
	data := []byte{1, 2, 3, 4, 5, 6}
	for _, stored := range []dtype.Type{dtype.ArrayOf(dtype.Int8, 2, 3), dtype.ArrayOf(dtype.ArrayOf(dtype.Int8, 3), 2)} {
		for _, want := range []any{
			[][2][3]int{{{1, 2, 3}, {4, 5, 6}}}, [][6]int8{{1, 2, 3, 4, 5, 6}}, [][]float32{{1, 2, 3, 4, 5, 6}},
			[][][]int{{{1, 2, 3}, {4, 5, 6}}}, [][][3]int{{{1, 2, 3}, {4, 5, 6}}},
		} {
			wantEqual(t, must(decodeAs(nil, stored, reflect.TypeOf(want).Elem(), data, false)).Interface(), want)
			wantEqual(t, must(encode(nil, stored, want, false)), data)
		}
		_, err := decode[[3][2]int](nil, stored, data, false)
		wantError(t, err, nil, "cannot read")
		_, err = encode(nil, stored, [][]int{{1}}, true)
		wantError(t, err, errs.ErrRange, "length 1")
	}
}

func TestStoredClassAloneDecidesAny(t *testing.T) {
	for _, c := range []struct {
		stored dtype.Type
		value  any
	}{
		{dtype.EnumOf(dtype.Uint16, map[string]int{"a": 3}), uint16(3)},
		{dtype.Bool, true},
		{dtype.Complex64, complex64(1i)},
		{dtype.Float16, float32(0.5)},
		{x87, 0.1},
		{dtype.Integer{Bytes: 16, Precision: 128}, pow2(100)},
		{dtype.Time{Bytes: 4, Precision: 32}, int32(-5)},
		{dtype.Bitfield{Bytes: 2, Offset: 3, Precision: 4}, uint16(15)},
		{dtype.Opaque{Bytes: 2}, []byte{1, 2}},
		{dtype.ArrayOf(dtype.String, 2, 1), []string{"a", "b"}},
		{dtype.SequenceOf(dtype.CompoundOf(member("a", dtype.Bool))), []map[string]any{{"a": true}, {"a": false}}},
	} {
		env := newEnv()
		wantEqual(t, must(decode[any](env, c.stored, must(encode(env, c.stored, []any{c.value}, false)), false)), []any{c.value})
	}
	_, err := encode(nil, dtype.Int8, []any{nil}, false)
	wantError(t, err, nil, "nil")
}

// randomType nests every class but references.
func randomType(rng *rand.Rand, depth int) dtype.Type {
	leaves := []dtype.Type{
		dtype.Int8, dtype.Uint32, dtype.Int64, dtype.Float32, dtype.Float64, dtype.WithOrder(dtype.Int16, dtype.BigEndian), dtype.Float16, quad,
		dtype.String, dtype.FixedString(5), dtype.Opaque{Bytes: 3}, dtype.Bool, dtype.Complex128, dtype.Integer{Bytes: 16, Precision: 128},
	}
	switch choice := rng.IntN(6); {
	case depth == 0 || choice == 0:
		return leaves[rng.IntN(len(leaves))]
	case choice == 1:
		return dtype.ArrayOf(randomType(rng, depth-1), 1+rng.IntN(3), 1+rng.IntN(2))
	case choice == 2:
		return dtype.SequenceOf(randomType(rng, depth-1))
	}
	c := new(dtype.Compound)
	for _, name := range []string{"-", `a,"b"`, "\xff", "x y", "Z"}[:1+rng.IntN(5)] {
		m := dtype.Member{Name: name, Offset: c.Bytes + 3*rng.IntN(2), Type: randomType(rng, depth-1)}
		c.Members, c.Bytes = append(c.Members, m), m.Offset+m.Type.Size()
	}
	rng.Shuffle(len(c.Members), reflect.Swapper(c.Members))
	return c
}

// fill gives v, of the literal type of t, a value. It also encodes each scalar on
// its own into its place in stored.
func fill(rng *rand.Rand, v reflect.Value, t dtype.Type, stored []byte) {
	switch t := t.(type) {
	case *dtype.Compound:
		for i, m := range t.Members {
			fill(rng, v.Field(i), m.Type, stored[m.Offset:])
		}
		return
	case *dtype.Array:
		for i := range v.Len() {
			fill(rng, v.Index(i), t.Elem, stored[i*t.Elem.Size():])
		}
		return
	case *dtype.Sequence:
		v.Set(reflect.MakeSlice(v.Type(), rng.IntN(4), 4))
		for i := range v.Len() {
			fill(rng, v.Index(i), t.Elem, make([]byte, t.Elem.Size()))
		}
		return
	case dtype.Text:
		v.SetString(strings.Repeat("é", rng.IntN(3)))
	case dtype.Opaque:
		v.SetBytes([]byte{byte(rng.Int()), 0, 1})
	case *dtype.Enum:
		v.SetInt(rng.Int64N(2))
	default:
		if v.Kind() == reflect.Pointer {
			v.Set(reflect.ValueOf(new(big.Int).Lsh(big.NewInt(1+rng.Int64N(99)), 90)))
		} else {
			v.Set(reflect.ValueOf(rng.IntN(100)).Convert(v.Type()))
		}
	}
	copy(stored, must(encode(newEnv(), t, reflect.SliceAt(v.Type(), v.Addr().UnsafePointer(), 1).Interface(), false)))
}

func TestRandomNestedTypesKeepTheirValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for round := range 150 {
		stored, n, env := randomType(rng, 3), 1+rng.IntN(100), newEnv()
		mem := dtype.LiteralType(stored)
		values, oneByOne := reflect.MakeSlice(reflect.SliceOf(mem), n, n), make([]byte, n*stored.Size())
		for i := range n {
			fill(rng, values.Index(i), stored, oneByOne[i*stored.Size():])
		}
		data := must(encode(env, stored, values.Interface(), false))
		if !dtype.HasHeap(stored) && !bytes.Equal(data, oneByOne) {
			t.Fatalf("%v: members are misplaced", stored)
		}
		data = must(encode(env, stored, must(decode[any](env, stored, data, false)), false))
		other, copied := newEnv(), make([]byte, len(data))
		if err := convert.Transcode(stored, stored, copied, data, n, other, env, nil); err != nil {
			t.Fatal(err)
		}
		got := must(decodeAs(other, stored, mem, copied, false))
		clear(other.Heap.(*memoryHeap).data)
		if round%20 == 0 {
			runtime.GC()
		}
		if !reflect.DeepEqual(got.Interface(), values.Interface()) {
			t.Fatalf("%v:\ngot  %v\nwant %v", stored, got, values)
		}
	}
}

func TestRandomBytesNeverPanic(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	for range 300 {
		stored, env := randomType(rng, 2), newEnv()
		must(encode(env, dtype.String, []string{strings.Repeat("x", 99)}, false))
		data := sample(rng, stored, 1)
		if size := min(len(data), 16); rng.IntN(2) == 0 {
			copy(data[len(data)-size:], heapID(rng.IntN(20), heapAddr, 1))
		}
		if _, err := decode[any](env, stored, data, true); err != nil && !errors.Is(err, errs.ErrCorrupt) {
			t.Fatalf("%v: %v", stored, err)
		}
	}
}

func TestDecodedSlicesDoNotGrowIntoEachOther(t *testing.T) {
	env, stored := newEnv(), dtype.Of[[]int16]()
	got := must(decode[[]int16](env, stored, must(encode(env, stored, [][]int16{{1}, {2}}, false)), false))
	got[0] = append(got[0], 9)
	wantEqual(t, got, [][]int16{{1, 9}, {2}})
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	type record struct {
		Name string
		X    []float64
		Y    int
	}
	stored := dtype.WithOrder(dtype.Of[record](), dtype.BigEndian)
	heap, value, data := new(memoryHeap), &record{"a", []float64{1}, 2}, make([]byte, stored.Size())
	env, y := &convert.Env{Heap: heap}, new(struct{ Y float32 })
	// The average is rounded down, which hides the buffers that the race detector drops.
	allocs := testing.AllocsPerRun(100, func() {
		heap.data, heap.ends = heap.data[:0], heap.ends[:0]
		err := errors.Join(
			must(convert.Encoder(stored, reflect.TypeOf(*value), false)).Encode(env, data, unsafe.Pointer(value), 1),
			must(convert.Decoder(stored, reflect.TypeOf(*y), false)).Decode(nil, unsafe.Pointer(y), data, 1))
		if err != nil || y.Y != 2 {
			t.Fatal(y, err)
		}
	})
	wantEqual(t, allocs, 0.0)
}

func TestCacheTellsSimilarTypesApart(t *testing.T) {
	for i := range 100 {
		name := strconv.Itoa(i % 30)
		wantEqual(t, must(decode[any](nil, dtype.CompoundOf(member(name, dtype.Int8)), []byte{1}, false)), []any{map[string]any{name: int8(1)}})
	}
}

func TestInvalidTypesAndShortBuffersAreErrors(t *testing.T) {
	for _, stored := range []dtype.Type{nil, &dtype.Array{}, &dtype.Sequence{}, (*dtype.Compound)(nil), (*dtype.Array)(nil), dtype.Of[chan int]()} {
		_, err := convert.Decoder(stored, reflect.TypeFor[int](), false)
		wantError(t, err, nil, "invalid datatype")
	}
	var v [2]int32
	err := must(convert.Decoder(dtype.Int32, reflect.TypeFor[int32](), false)).Decode(nil, unsafe.Pointer(&v), make([]byte, 7), 2)
	wantError(t, err, nil, "7 bytes")
}
