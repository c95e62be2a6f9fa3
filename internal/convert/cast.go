package convert

import (
	"math"
	"reflect"
	"unsafe"
)

type (
	integer interface {
		int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
	}
	float  interface{ float32 | float64 }
	number interface{ integer | float }
)

// cast converts between two different kinds of Go number.
func cast(to, from reflect.Kind, r rangeRule) step {
	switch from {
	case reflect.Int8:
		return castFrom[int8](to, r)
	case reflect.Int16:
		return castFrom[int16](to, r)
	case reflect.Int32:
		return castFrom[int32](to, r)
	case reflect.Int64:
		return castFrom[int64](to, r)
	case reflect.Uint8:
		return castFrom[uint8](to, r)
	case reflect.Uint16:
		return castFrom[uint16](to, r)
	case reflect.Uint32:
		return castFrom[uint32](to, r)
	case reflect.Uint64:
		return castFrom[uint64](to, r)
	case reflect.Float32:
		return castFrom[float32](to, r)
	}
	if to == reflect.Float32 {
		return r.checked(r.narrowFloats)
	}
	return castFrom[float64](to, r)
}

func castFrom[S number](to reflect.Kind, r rangeRule) step {
	switch to {
	case reflect.Int8:
		return toInteger[int8, S](math.MinInt8, math.MaxInt8, r)
	case reflect.Int16:
		return toInteger[int16, S](math.MinInt16, math.MaxInt16, r)
	case reflect.Int32:
		return toInteger[int32, S](math.MinInt32, math.MaxInt32, r)
	case reflect.Int64:
		return toInteger[int64, S](math.MinInt64, math.MaxInt64, r)
	case reflect.Uint8:
		return toInteger[uint8, S](0, math.MaxUint8, r)
	case reflect.Uint16:
		return toInteger[uint16, S](0, math.MaxUint16, r)
	case reflect.Uint32:
		return toInteger[uint32, S](0, math.MaxUint32, r)
	case reflect.Uint64:
		return toInteger[uint64, S](0, math.MaxUint64, r)
	case reflect.Float32:
		return step{run: func(_ *Env, dst, src span, n int) error { castAll[float32, S](dst, src, n); return nil }}
	}
	return step{run: func(_ *Env, dst, src span, n int) error { castAll[float64, S](dst, src, n); return nil }}
}

// castAll converts without looking at the values.
func castAll[D, S number](dst, src span, n int) {
	i := 0
	if dstSize, srcSize := int(unsafe.Sizeof(D(0))), int(unsafe.Sizeof(S(0))); dst.step == dstSize && src.step == srcSize {
		for ; i+8 <= n; i += 8 {
			d, s := (*[8]D)(unsafe.Add(dst.p, i*dstSize)), (*[8]S)(unsafe.Add(src.p, i*srcSize))
			d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7] = D(s[0]), D(s[1]), D(s[2]), D(s[3]), D(s[4]), D(s[5]), D(s[6]), D(s[7])
		}
	}
	for ; i < n; i++ {
		*(*D)(dst.at(i)) = D(*(*S)(src.at(i)))
	}
}

func toInteger[D integer, S number](lowest, highest D, r rangeRule) step {
	half := 0.5
	if isFloat := S(half) != 0; isFloat {
		return r.checked(func(_ *Env, dst, src span, n int) error { return castFloats[D, S](dst, src, n, lowest, highest, &r) })
	}
	// lo and hi bound the values that both types hold.
	var zero S
	signed, unused := zero-1 < 0, 64-8*unsafe.Sizeof(zero)
	srcLo, srcHi := int64(0), uint64(math.MaxUint64)>>unused
	if signed {
		srcLo, srcHi = math.MinInt64>>unused, srcHi>>1
	}
	lo, hi := max(srcLo, int64(lowest)), min(srcHi, uint64(highest))
	if lo == srcLo && hi == srcHi {
		return step{run: func(_ *Env, dst, src span, n int) error { castAll[D, S](dst, src, n); return nil }}
	}
	return r.checked(func(_ *Env, dst, src span, n int) error { return castIntegers[D](dst, src, n, S(lo), S(hi), &r) })
}

func castIntegers[D integer, S number](dst, src span, n int, lo, hi S, r *rangeRule) error {
	for i := range n {
		v := *(*S)(src.at(i))
		if v < lo || v > hi {
			if !r.clamp {
				return r.fail(v)
			}
			v = min(max(v, lo), hi)
		}
		*(*D)(dst.at(i)) = D(v)
	}
	return nil
}

// castFloats clamps as libhdf5 does: fractions are cut off, and NaN is 0.
func castFloats[D integer, S number](dst, src span, n int, lowest, highest D, r *rangeRule) error {
	lo, end := S(lowest), 2*S(highest/2+1) // powers of two, so exact
	for i := range n {
		v := *(*S)(src.at(i))
		var whole D
		switch {
		case v >= lo && v < end:
			whole = D(v)
		case v < lo:
			whole = lowest
		case v >= end:
			whole = highest
		}
		if !r.clamp && (S(whole) != v || v >= end) {
			return r.fail(v)
		}
		*(*D)(dst.at(i)) = whole
	}
	return nil
}

// narrowFloats converts float64 to float32. It looks at single values only in
// blocks where some result is not finite.
func (r rangeRule) narrowFloats(_ *Env, dst, src span, n int) error {
	for start := 0; start < n; start += blockLen {
		d, s, count := dst.from(start), src.from(start), min(blockLen, n-start)
		i := 0
		if d.step == 4 && s.step == 8 && narrowFinite(d.p, s.p, count&^7) {
			i = count &^ 7
		}
		for ; i < count; i++ {
			v := *(*float64)(s.at(i))
			// The least magnitude that rounds to infinity.
			if size := math.Abs(v); size >= 0x1.ffffffp127 && size <= math.MaxFloat64 {
				if !r.clamp {
					return r.fail(v)
				}
				v = math.Copysign(math.MaxFloat32, v)
			}
			*(*float32)(d.at(i)) = float32(v)
		}
	}
	return nil
}

// narrowFinite converts n packed values, a multiple of 8. If it returns true,
// every result is finite.
func narrowFinite(dst, src unsafe.Pointer, n int) bool {
	var sum float32
	for i := 0; i < n; i += 8 {
		d, s := (*[8]float32)(unsafe.Add(dst, 4*i)), (*[8]float64)(unsafe.Add(src, 8*i))
		a, b, c, e := float32(s[0]), float32(s[1]), float32(s[2]), float32(s[3])
		f, g, h, k := float32(s[4]), float32(s[5]), float32(s[6]), float32(s[7])
		d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7] = a, b, c, e, f, g, h, k
		sum += ((a + b) + (c + e)) + ((f + g) + (h + k))
	}
	return math.Abs(float64(sum)) <= math.MaxFloat32
}
