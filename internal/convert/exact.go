package convert

import (
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// value is a number on its way between any two formats: mant × 2^exp, with mant
// zero or its top bit set. A Go number fits exactly. A wider one is sticky if
// lower bits were set, which is all that rounding it to a Go number needs.
type value struct {
	mant     uint64
	exp      int
	negative bool
	kind     valueKind
}

type valueKind uint8

const (
	precise valueKind = iota
	sticky
	infinite
	nan
)

func (v value) String() string {
	if v.kind == nan {
		return "NaN"
	}
	f := new(big.Float).SetUint64(v.mant)
	if v.negative {
		f.Neg(f)
	}
	// Printing in decimal takes time that grows with the exponent.
	const printable = 1 << 15
	switch {
	case v.kind == infinite:
		return f.SetInf(v.negative).String()
	case v.exp > printable || v.exp < -printable:
		return fmt.Sprintf("%v*2^%d", f, v.exp)
	}
	return f.SetMantExp(f, v.exp).Text('g', 20)
}

// magnitude reads a field as an unsigned integer, plus 2^n if lead is set.
func magnitude(b bitString, offset, n int, lead bool) value {
	length := n + 1
	if !lead {
		length = b.length(offset, n)
	}
	if length == 0 {
		return value{}
	}
	// The highest bit is known to be set, so only those below it are read.
	below := min(length-1, 63)
	rest := length - 1 - below
	v := value{mant: 1<<63 | b.get(offset+rest, below)<<uint(63-below), exp: length - 64}
	if rest > 0 && b.length(offset, rest) > 0 {
		v.kind = sticky
	}
	return v
}

// A numberFormat reads and writes little-endian elements.
type numberFormat struct {
	size       int
	order      dtype.ByteOrder
	background bitString
	// unpack may change b.
	unpack func(b bitString) value
	// pack adds the nearest value to a copy of background, and reports whether v fits.
	pack func(b bitString, v value) bool
}

// maxExpBits keeps exponents far from overflowing an int.
const maxExpBits = 60

func formatOf(t dtype.Type) (numberFormat, error) {
	if t, ok := t.(dtype.Integer); ok {
		f := integerFormat(t)
		return numberFormat{t.Bytes, t.Order, integerBackground(t), f.unpack, f.pack}, nil
	}
	f := floatFormat(t.(dtype.Float))
	if f.ExpBits > maxExpBits {
		return numberFormat{}, errs.Unsupported("%v has an exponent of over %d bits", t, maxExpBits)
	}
	return numberFormat{f.Bytes, f.Order, floatBackground(dtype.Float(f)), f.unpack, f.pack}, nil
}

// exact converts numbers of any format one at a time, rounding once.
func exact(dstType, srcType dtype.Type, r rangeRule) (step, error) {
	to, err := formatOf(dstType)
	if err != nil {
		return step{}, err
	}
	from, err := formatOf(srcType)
	if err != nil {
		return step{}, err
	}
	return r.checked(func(_ *Env, dst, src span, n int) error {
		b := blocks.Get().(*block)
		defer blocks.Put(b)
		work := unsafe.Slice((*byte)(unsafe.Pointer(b)), unsafe.Sizeof(*b))
		if need := to.size + from.size + 2*slack; need > len(work) {
			work = make([]byte, need)
		}
		in, out := work[:from.size], work[from.size+slack:][:to.size]
		for i := range n {
			copy(in, src.bytes(i, from.size))
			reorder(in, from.order)
			v := from.unpack(in)
			copy(out, to.background)
			if !to.pack(out, v) && !r.clamp {
				return r.fail(v)
			}
			reorder(out, to.order)
			copy(dst.bytes(i, to.size), out)
		}
		return nil
	}), nil
}

// integerFormat is the fixed-point class (specification IV.A.2.d).
type integerFormat dtype.Integer

func (t *integerFormat) unpack(b bitString) value {
	negative := t.Signed && b.get(t.Offset+t.Precision-1, 1) == 1
	if negative {
		b.negate(t.Offset, t.Precision)
	}
	v := magnitude(b, t.Offset, t.Precision, false)
	v.negative = negative
	return v
}

func (t *integerFormat) pack(b bitString, v value) bool {
	if v.kind == nan || v.mant == 0 && v.kind != infinite {
		return v.kind != nan
	}
	room, length := t.Precision, v.exp+64
	if t.Signed {
		room--
	}
	if v.negative && !t.Signed {
		return false
	}
	whole, shift, isWhole := v.mant, v.exp, v.kind != sticky
	if shift < 0 {
		whole, shift = v.mant>>uint(-shift), 0
		isWhole = isWhole && whole<<uint(-v.exp) == v.mant
	}
	if v.kind == infinite || length > room {
		if !v.negative {
			b.flip(t.Offset, room)
			return false
		}
		b.or(t.Offset+room, 1)
		return v.kind != infinite && isWhole && length == room+1 && bits.OnesCount64(whole) == 1
	}
	if v.negative && t.Precision <= 64 {
		b.or(t.Offset, -whole&ones(t.Precision))
		return isWhole
	}
	b.or(t.Offset+shift, whole)
	if v.negative {
		b.negate(t.Offset, t.Precision)
	}
	return isWhole
}

// floatFormat is the floating-point class (specification IV.A.2.d). As in libhdf5,
// the highest exponent of every format means infinity or NaN, and the lowest
// means a subnormal number.
type floatFormat dtype.Float

// fractionBits is the number of mantissa bits after the binary point.
func (t *floatFormat) fractionBits() int {
	if t.Norm == dtype.NormImplied {
		return t.MantBits
	}
	return t.MantBits - 1
}

func (t *floatFormat) unpack(b bitString) value {
	var v value
	if exp := b.get(t.ExpOffset, t.ExpBits); exp == ones(t.ExpBits) {
		v.kind = infinite
		if b.length(t.MantOffset, t.fractionBits()) > 0 {
			v.kind = nan
		}
	} else {
		v = magnitude(b, t.MantOffset, t.MantBits, exp != 0 && t.Norm == dtype.NormImplied)
		v.exp += max(int(exp), 1) - t.Bias - t.fractionBits()
	}
	v.negative = b.get(t.SignBit, 1) == 1
	return v
}

func (t *floatFormat) pack(b bitString, v value) bool {
	if v.negative {
		b.or(t.SignBit, 1)
	}
	fraction, special := t.fractionBits(), int(ones(t.ExpBits))
	if v.kind == nan || v.kind == infinite {
		b.or(t.ExpOffset, uint64(special))
		if fraction < t.MantBits {
			b.or(t.MantOffset+fraction, 1)
		}
		if v.kind == nan && fraction > 0 {
			b.or(t.MantOffset+fraction-1, 1)
		}
		return v.kind != nan || fraction > 0
	}
	if v.mant == 0 {
		return true
	}
	// The stored mantissa, with its leading bit, is mant << shift.
	exp := max(v.exp+63+t.Bias, 1)
	mant, shift := v.mant, v.exp-(exp-t.Bias-fraction)
	if shift < 0 {
		mant, shift = roundEven(mant, uint(-shift), v.kind == sticky), 0
	}
	switch length := bits.Len64(mant) + shift; {
	case length <= fraction:
		exp = 0
	case length > fraction+1:
		mant, exp = mant>>1, exp+1
	}
	if exp >= special {
		b.or(t.ExpOffset, uint64(special-1))
		b.flip(t.MantOffset, t.MantBits)
		return false
	}
	if t.Norm == dtype.NormImplied {
		mant &^= 1 << uint(fraction-shift)
	}
	b.or(t.ExpOffset, uint64(exp))
	b.or(t.MantOffset+shift, mant)
	return true
}

// roundEven drops the low n > 0 bits of mant, rounding ties to even. Beyond
// says that bits below mant are set.
func roundEven(mant uint64, n uint, beyond bool) uint64 {
	if n > 64 {
		return 0
	}
	kept, dropped := mant>>n, mant<<(64-n)
	const half = math.MaxUint64/2 + 1
	if dropped > half || dropped == half && (beyond || kept&1 == 1) {
		kept++
	}
	return kept
}
