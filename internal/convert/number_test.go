package convert_test

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

var goNumbers = []reflect.Type{
	reflect.TypeFor[int8](), reflect.TypeFor[int16](), reflect.TypeFor[int32](), reflect.TypeFor[int64](),
	reflect.TypeFor[uint8](), reflect.TypeFor[uint16](), reflect.TypeFor[uint32](), reflect.TypeFor[uint64](),
	reflect.TypeFor[float32](), reflect.TypeFor[float64](),
}

var (
	vax32 = dtype.Float{Bytes: 4, Order: dtype.VAX, Precision: 32, SignBit: 31, ExpOffset: 23, ExpBits: 8, MantBits: 23, Bias: 129, Norm: dtype.NormImplied}
	vax64 = dtype.Float{Bytes: 8, Order: dtype.VAX, Precision: 64, SignBit: 63, ExpOffset: 52, ExpBits: 11, MantBits: 52, Bias: 1025, Norm: dtype.NormImplied}
)

// oddNumbers are the formats that no Go type has, in both byte orders.
func oddNumbers() []dtype.Type {
	types := []dtype.Type{
		dtype.Float16, dtype.BFloat16, x87, quad, smallest(4, 3), smallest(5, 2), smallest(2, 3), smallest(3, 2), smallest(2, 1), smallest(7, 16),
		dtype.Float{Bytes: 4, Offset: 7, Precision: 20, SignBit: 26, ExpOffset: 20, ExpBits: 6, MantOffset: 7, MantBits: 13, Bias: 31, Norm: dtype.NormImplied},
		dtype.Float{Bytes: 2, Offset: 2, Precision: 12, SignBit: 13, ExpOffset: 8, ExpBits: 5, MantOffset: 2, MantBits: 6, Bias: 9, Norm: dtype.NormImplied, LowPad: true},
		dtype.Integer{Bytes: 1, Offset: 2, Precision: 3, Signed: true},
		dtype.Integer{Bytes: 2, Precision: 12},
		dtype.Integer{Bytes: 3, Precision: 24, Signed: true},
		dtype.Integer{Bytes: 4, Offset: 4, Precision: 17, Signed: true, LowPad: true, HighPad: true},
		dtype.Integer{Bytes: 8, Offset: 1, Precision: 63},
		dtype.Integer{Bytes: 16, Offset: 5, Precision: 64, Signed: true, HighPad: true},
		dtype.Integer{Bytes: 16, Precision: 128, Signed: true},
		dtype.Integer{Bytes: 16, Precision: 128},
		dtype.Integer{Bytes: 32, Offset: 3, Precision: 250, Signed: true},
	}
	for _, t := range types {
		types = append(types, dtype.WithOrder(t, dtype.BigEndian))
	}
	return append(types, vax32, vax64)
}

func pow2(n int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(n)) }

// bigEndian turns stored bytes to big-endian order, or back.
func bigEndian(b []byte, order dtype.ByteOrder) []byte {
	b = slices.Clone(b)
	switch order {
	case dtype.LittleEndian:
		slices.Reverse(b)
	case dtype.VAX:
		for word := range slices.Chunk(b, 2) {
			slices.Reverse(word)
		}
	}
	return b
}

// model returns the value of an element, or nil for NaN.
func model(t dtype.Type, stored []byte) *big.Float {
	field := func(order dtype.ByteOrder, offset, n int) *big.Int {
		v := new(big.Int).SetBytes(bigEndian(stored, order))
		return v.Rsh(v, uint(offset)).Mod(v, pow2(n))
	}
	if t, ok := t.(dtype.Integer); ok {
		v := field(t.Order, t.Offset, t.Precision)
		if t.Signed && v.BitLen() == t.Precision {
			v.Sub(v, pow2(t.Precision))
		}
		return new(big.Float).SetInt(v)
	}
	f := t.(dtype.Float)
	exp, mant := int(field(f.Order, f.ExpOffset, f.ExpBits).Int64()), field(f.Order, f.MantOffset, f.MantBits)
	v := new(big.Float)
	switch {
	case exp < 1<<f.ExpBits-1:
		if exp > 0 && f.Norm == dtype.NormImplied {
			mant.SetBit(mant, f.MantBits, 1)
		}
		v.SetMantExp(v.SetInt(mant), max(exp, 1)-f.Bias-fractionBits(f))
	case field(f.Order, f.MantOffset, fractionBits(f)).Sign() != 0:
		return nil
	default:
		v.SetInf(false)
	}
	if field(f.Order, f.SignBit, 1).Sign() != 0 {
		v.Neg(v)
	}
	return v
}

func fractionBits(f dtype.Float) int {
	if f.Norm == dtype.NormImplied {
		return f.MantBits
	}
	return f.MantBits - 1
}

// nearest returns what v becomes in t when clamped, and whether it fits.
func nearest(t dtype.Type, v *big.Float) (*big.Float, bool) {
	if t, ok := t.(dtype.Integer); ok {
		lo, hi := new(big.Int), pow2(t.Precision)
		if t.Signed {
			lo.Neg(hi.Rsh(hi, 1))
		}
		lowest, highest := new(big.Float).SetInt(lo), new(big.Float).SetInt(hi.Sub(hi, big.NewInt(1)))
		switch {
		case v == nil:
			return new(big.Float), false
		case v.Cmp(lowest) < 0:
			return lowest, false
		case v.Cmp(highest) > 0:
			return highest, false
		}
		whole, _ := v.Int(nil)
		return new(big.Float).SetInt(whole), v.IsInt()
	}
	if v == nil || v.IsInf() || v.Sign() == 0 {
		return v, true
	}
	f := t.(dtype.Float)
	digits, size := fractionBits(f)+1, new(big.Float).Abs(v)
	leastNormal := new(big.Float).SetMantExp(big.NewFloat(1), 1-f.Bias)
	rounded := new(big.Float).SetPrec(uint(digits))
	if size.Cmp(leastNormal) < 0 {
		rounded.Add(size, leastNormal).Sub(rounded, leastNormal)
	} else {
		rounded.Set(size)
	}
	largest := new(big.Float).SetInt(new(big.Int).Sub(pow2(digits), big.NewInt(1)))
	largest.SetMantExp(largest, 1<<f.ExpBits-1-f.Bias-digits)
	fits := rounded.Cmp(largest) <= 0
	if !fits {
		rounded = largest
	}
	if v.Signbit() {
		rounded.Neg(rounded)
	}
	return rounded, fits
}

func same(a, b *big.Float) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Cmp(b) == 0 && a.Signbit() == b.Signbit()
}

// randomBits favours long runs of equal bits, which is where limits and ties lie.
func randomBits(rng *rand.Rand, n int) *big.Int {
	v, bit, run := new(big.Int), rng.UintN(2), 1<<rng.IntN(7)+1
	for i := range n {
		if rng.IntN(run) == 0 {
			bit ^= 1
		}
		v.SetBit(v, i, bit)
	}
	return v
}

// sample returns n elements, with the exponents of floats mostly near those that
// limit other types.
func sample(rng *rand.Rand, t dtype.Type, n int) []byte {
	var data []byte
	for range n {
		v, order := randomBits(rng, 8*t.Size()), dtype.LittleEndian
		if f, ok := t.(dtype.Float); ok {
			order = f.Order
			limits := []int{0, 0, 7, 15, 31, 63, 127, 1023, -7, -14, -24, -126, -149, -1022, -1074}
			exp := f.Bias + limits[rng.IntN(len(limits))] + rng.IntN(4) - 1
			for i := 0; i < f.ExpBits && exp >= 0 && exp < 1<<f.ExpBits && len(data)%(5*f.Bytes) != 0; i++ {
				v.SetBit(v, f.ExpOffset+i, uint(exp>>i&1))
			}
			if f.Norm != dtype.NormImplied {
				v.SetBit(v, f.MantBits-1, 1)
			}
		}
		data = append(data, bigEndian(v.FillBytes(make([]byte, t.Size())), order)...)
	}
	return data
}

// converter takes and gives the bytes of elements, whichever side is Go's.
type converter struct {
	stored dtype.Type
	mem    reflect.Type
	encode bool
}

func (c converter) types() (to, from dtype.Type) {
	if c.encode {
		return c.stored, must(dtype.For(c.mem))
	}
	return must(dtype.For(c.mem)), c.stored
}

func (c converter) run(data []byte, clamp bool) ([]byte, error) {
	if c.encode {
		return encode(nil, c.stored, reflect.SliceAt(c.mem, reflect.ValueOf(data).UnsafePointer(), len(data)/int(c.mem.Size())).Interface(), clamp)
	}
	v, err := decodeAs(nil, c.stored, c.mem, data, clamp)
	return reflect.SliceAt(reflect.TypeFor[byte](), v.UnsafePointer(), v.Len()*int(c.mem.Size())).Bytes(), err
}

func element(data []byte, t dtype.Type, i int) []byte { return data[i*t.Size():][:t.Size()] }

func TestNumbersAgreeWithBigArithmetic(t *testing.T) {
	rng, types := rand.New(rand.NewPCG(1, 2)), oddNumbers()
	for _, mem := range goNumbers {
		types = append(types, must(dtype.For(mem)), dtype.WithOrder(must(dtype.For(mem)), dtype.BigEndian))
	}
	for _, stored := range types {
		for _, mem := range goNumbers {
			checkAgainstModel(t, rng, converter{stored, mem, false})
			checkAgainstModel(t, rng, converter{stored, mem, true})
		}
	}
}

func checkAgainstModel(t *testing.T, rng *rand.Rand, c converter) {
	const n = 203
	to, from := c.types()
	src := sample(rng, from, n)
	clamped := must(c.run(src, true))
	var fitting, wantFitting []byte
	for i := range n {
		in, out := element(src, from, i), element(clamped, to, i)
		want, fits := nearest(to, model(from, in))
		if got := model(to, out); !same(got, want) {
			t.Fatalf("%v %x (%v) as %v: got %v, want %v", from, in, model(from, in), to, got, want)
		}
		if fits {
			fitting, wantFitting = append(fitting, in...), append(wantFitting, out...)
		}
		if v := model(from, in); v != nil && max(v.MantExp(nil), -v.MantExp(nil)) > 2000 && !fits {
			continue // slow to print
		}
		if alone, err := c.run(in, false); fits && (err != nil || !same(model(to, alone), want)) || !fits && !errors.Is(err, errs.ErrRange) {
			t.Fatalf("%v %x as %v: got %x, %v; fits: %v", from, in, to, alone, err, fits)
		}
	}
	// Enough copies to span several blocks.
	if got, err := c.run(bytes.Repeat(fitting, 12), false); err != nil || !bytes.Equal(got, bytes.Repeat(wantFitting, 12)) {
		t.Fatalf("%v as %v: values that fit differ from their clamped form; error %v", from, to, err)
	}
}

func TestOverflowIsFoundAnywhereInALongRun(t *testing.T) {
	for _, at := range []int{0, 7, 1023, 1024, 2999} {
		values := slices.Repeat([]float64{1.5}, 3000)
		values[at], values[1500] = -1e39, math.Inf(1)
		_, err := decode[float32](nil, dtype.Float64, bytesOf(values...), false)
		wantError(t, err, errs.ErrRange, "float64 value -1e+39 does not fit float32")
	}
}

func TestRangeErrorsNameValueAndTypes(t *testing.T) {
	_, err := decode[int8](nil, dtype.WithOrder(dtype.Int16, dtype.BigEndian), []byte{1, 44}, false)
	wantError(t, err, errs.ErrRange, "int16be value 300 does not fit int8")
	_, err = encode(nil, dtype.Integer{Bytes: 16, Precision: 128}, []float64{2.5}, false)
	wantError(t, err, errs.ErrRange, "float64 value 2.5 does not fit uint128")
}

func TestBigIntegersKeepEveryBit(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, stored := range oddNumbers() {
		if stored.Class() != dtype.ClassInteger {
			continue
		}
		src := sample(rng, stored, 50)
		values := must(decode[*big.Int](nil, stored, src, false))
		again := must(encode(nil, stored, values, false))
		for i, v := range values {
			if want := model(stored, element(src, stored, i)); !same(new(big.Float).SetInt(v), want) || !same(model(stored, element(again, stored, i)), want) {
				t.Fatalf("%v: read %v, wrote %x, want %v", stored, v, element(again, stored, i), want)
			}
		}
		_, err := encode(nil, stored, []*big.Int{pow2(300)}, false)
		wantError(t, err, errs.ErrRange, "does not fit")
		huge := new(big.Int).Neg(pow2(300))
		if want, _ := nearest(stored, new(big.Float).SetInt(huge)); !same(model(stored, must(encode(nil, stored, []*big.Int{huge}, true))), want) {
			t.Errorf("%v does not clamp to %v", stored, want)
		}
	}
}
