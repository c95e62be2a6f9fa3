package convert

import (
	"math"
	"reflect"
	"sync"
	"unsafe"

	"github.com/h5/h5/dtype"
)

// loader returns a kernel that turns a small, unusual type into a Go number
// without loss, or nil.
func loader(t dtype.Type) (load kernel, as dtype.Type) {
	switch t := t.(type) {
	case dtype.Integer:
		if t.Bytes <= 8 {
			return loadBits(t), widest(t)
		}
	case dtype.Float:
		if isMinifloat(t) {
			return loadByTable(t), dtype.Float32
		}
	}
	return nil, nil
}

func loadBits(t dtype.Integer) kernel {
	above, unused := uint(64-t.Offset-t.Precision), uint(64-t.Precision)
	return func(_ *Env, dst, src span, n int) error {
		for i := range n {
			w := loadWord(src.bytes(i, t.Bytes), t.Order) << above
			if t.Signed {
				*(*int64)(dst.at(i)) = int64(w) >> unused
			} else {
				*(*uint64)(dst.at(i)) = w >> unused
			}
		}
		return nil
	}
}

// loadByTable looks floats of one or two bytes up in a table of all of them.
// Calls too short to repay building the table do without.
func loadByTable(t dtype.Float) kernel {
	direct, _ := exact(dtype.Float32, t, rangeRule{clamp: true})
	table := sync.OnceValue(func() []float32 {
		patterns, values := make([]uint16, 1<<(8*t.Bytes)), make([]float32, 1<<(8*t.Bytes))
		for i := range patterns {
			patterns[i] = uint16(i)
		}
		_ = direct.run(nil, span{unsafe.Pointer(&values[0]), 4}, span{unsafe.Pointer(&patterns[0]), 2}, len(values)) // clamping cannot fail
		return values
	})
	return func(env *Env, dst, src span, n int) error {
		switch {
		case n < 16:
			return direct.run(env, dst, src, n)
		case t.Bytes == 1:
			lookUp[uint8](dst, src, n, table())
		default:
			lookUp[uint16](dst, src, n, table())
		}
		return nil
	}
}

func lookUp[S uint8 | uint16](dst, src span, n int, table []float32) {
	for i := range n {
		*(*float32)(dst.at(i)) = table[*(*S)(src.at(i))]
	}
}

// storer is the reverse of loader, for values of type src.
func storer(t, src dtype.Type, r rangeRule) (store kernel, as dtype.Type) {
	switch t := t.(type) {
	case dtype.Integer:
		if t.Bytes <= 8 {
			return storeBits(t, r), widest(t)
		}
	case dtype.Float:
		// By way of float64, a 64-bit integer would be rounded twice.
		if isMinifloat(t) && t.Norm == dtype.NormImplied && t.Order != dtype.VAX && (src.Size() < 8 || src == dtype.Float64) {
			return storeMinifloats(t, r), dtype.Float64
		}
	}
	return nil, nil
}

func widest(t dtype.Integer) dtype.Type {
	return dtype.Integer{Bytes: 8, Precision: 64, Signed: t.Signed}
}

// isMinifloat accepts half precision, bfloat16 and the floats of 8 bits or fewer.
func isMinifloat(t dtype.Float) bool {
	return t.Bytes <= 2 && dtype.GoType(t).Kind() == reflect.Float32
}

func storeBits(t dtype.Integer, r rangeRule) kernel {
	padding, mask := integerBackground(t).get(0, 64), ones(t.Precision)
	highest := int64(mask >> 1)
	return func(_ *Env, dst, src span, n int) error {
		for i := range n {
			v := *(*uint64)(src.at(i))
			nearest := min(v, mask)
			if t.Signed {
				nearest = uint64(min(max(int64(v), -highest-1), highest))
			}
			switch {
			case nearest == v || r.clamp:
				storeWord(dst.bytes(i, t.Bytes), t.Order, nearest&mask<<uint(t.Offset)|padding)
			case t.Signed:
				return r.fail(int64(v))
			default:
				return r.fail(v)
			}
		}
		return nil
	}
}

// storeMinifloats rounds the exponent and mantissa as one number, so that a carry
// out of the mantissa raises the exponent.
func storeMinifloats(t dtype.Float, r rangeRule) kernel {
	const mantBits, bias = 52, 1023
	padding, infinity := floatBackground(t).get(0, 64), ones(t.ExpBits)<<t.MantBits
	dropped := uint(mantBits-t.MantBits) & 63
	leastNormal, subnormalScale := math.Ldexp(1, 1-t.Bias), math.Ldexp(1, t.Bias-1+t.MantBits)
	rebias := uint64(bias-t.Bias) << mantBits
	return func(_ *Env, dst, src span, n int) error {
		for i := range n {
			v := *(*float64)(src.at(i))
			size := math.Abs(v)
			w := math.Float64bits(size) - rebias
			w = (w + 1<<dropped>>1 - 1 + w>>dropped&1) >> dropped
			switch {
			case size < leastNormal:
				w = uint64(math.RoundToEven(size * subnormalScale))
			case w < infinity:
			case math.IsNaN(v):
				w = infinity | 1<<t.MantBits>>1
			case math.IsInf(v, 0):
				w = infinity
			case r.clamp:
				w = infinity - 1
			default:
				return r.fail(v)
			}
			w = math.Float64bits(v)>>63<<(t.SignBit&63) | w>>(t.MantBits&63)<<(t.ExpOffset&63) | w&(1<<(t.MantBits&63)-1)<<(t.MantOffset&63)
			storeWord(dst.bytes(i, t.Bytes), t.Order, w|padding)
		}
		return nil
	}
}
