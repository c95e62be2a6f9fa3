package cli

import (
	"math"
	"math/big"
	"reflect"

	"github.com/h5/h5/dtype"
)

// tally summarises real numbers.
type tally struct {
	nans     big.Int
	numbers  float64    // how many are not NaN
	min, max *big.Float // exact, and nil if there are no numbers
	mean     float64
	integers bool
}

func isRealNumber(t dtype.Type) bool {
	switch t.Class() {
	case dtype.ClassInteger, dtype.ClassFloat, dtype.ClassEnum, dtype.ClassBitfield, dtype.ClassTime:
		return true
	}
	return false
}

// merge adds the numbers of other, each weight times.
func (t *tally) merge(other *tally, weight *big.Int) {
	if other.nans.Sign() > 0 {
		t.nans.Add(&t.nans, new(big.Int).Mul(&other.nans, weight))
	}
	if other.min == nil {
		return
	}
	if t.min == nil || other.min.Cmp(t.min) < 0 {
		t.min = other.min
	}
	if t.max == nil || other.max.Cmp(t.max) > 0 {
		t.max = other.max
	}
	times, _ := weight.Float64()
	total := t.numbers + other.numbers*times
	if t.mean != other.mean {
		t.mean = t.mean*(t.numbers/total) + other.mean*(other.numbers*times/total)
	}
	t.numbers, t.integers = total, other.integers
}

// tallyColumn summarises a column of elements, or nothing if it does not hold real numbers.
func tallyColumn(values reflect.Value, c *tableColumn) (t tally) {
	if !isRealNumber(c.t) || values.Len() == 0 {
		return t
	}
	if len(c.steps) > 0 {
		values = c.gather(values)
		defer recycle(values)
	}
	switch v := values.Interface().(type) {
	case []int8:
		return tallyOf(v)
	case []int16:
		return tallyOf(v)
	case []int32:
		return tallyOf(v)
	case []int64:
		return tallyOf(v)
	case []uint8:
		return tallyOf(v)
	case []uint16:
		return tallyOf(v)
	case []uint32:
		return tallyOf(v)
	case []uint64:
		return tallyOf(v)
	case []float32:
		return tallyOf(v)
	case []float64:
		return tallyOf(v)
	case []*big.Int:
		for _, n := range v {
			exact := new(big.Float).SetInt(n)
			mean, _ := exact.Float64()
			t.merge(&tally{numbers: 1, min: exact, max: exact, mean: mean, integers: true}, big.NewInt(1))
		}
	}
	return t
}

func tallyOf[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64](values []T) (t tally) {
	nans := 0
	for nans < len(values) && math.IsNaN(float64(values[nans])) {
		nans++
	}
	if values = values[nans:]; len(values) > 0 {
		low, high, sum, numbers := values[0], values[0], 0.0, len(values)
		for rest := values; len(rest) > 0; rest = rest[1:] {
			// Most values are within the range so far, and four of them can be added side by side.
			for ; len(rest) > 4; rest = rest[4:] {
				a, b, c, d := rest[0], rest[1], rest[2], rest[3]
				if inRange := a >= low && a <= high && b >= low && b <= high && c >= low && c <= high && d >= low && d <= high; !inRange {
					break
				}
				sum += (float64(a) + float64(b)) + (float64(c) + float64(d))
			}
			switch v := rest[0]; {
			case math.IsNaN(float64(v)):
				nans, numbers = nans+1, numbers-1
				continue
			case v < low:
				low = v
			case v > high:
				high = v
			}
			sum += float64(rest[0])
		}
		t.numbers = float64(numbers)
		if t.mean = sum / t.numbers; math.IsInf(sum, 0) || math.IsNaN(sum) {
			// The sum may have overflowed where the mean does not.
			t.mean = 0
			for _, v := range values {
				if !math.IsNaN(float64(v)) {
					t.mean += float64(v) / t.numbers
				}
			}
		}
		t.mean = min(max(t.mean, float64(low)), float64(high))
		t.min, t.max, t.integers = exactNumber(reflect.ValueOf(low)), exactNumber(reflect.ValueOf(high)), !reflect.ValueOf(low).CanFloat()
	}
	t.nans.SetInt64(int64(nans))
	return t
}

// exactNumber returns a real number of any type without rounding it, or nil for a NaN.
func exactNumber(v reflect.Value) *big.Float {
	switch {
	case v.CanInt():
		return new(big.Float).SetInt64(v.Int())
	case v.CanUint():
		return new(big.Float).SetUint64(v.Uint())
	case !v.CanFloat():
		return new(big.Float).SetInt(v.Interface().(*big.Int))
	case math.IsNaN(v.Float()):
		return nil
	}
	return big.NewFloat(v.Float())
}
