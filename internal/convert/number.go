package convert

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"reflect"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// rangeRule says what becomes of a value that does not fit.
type rangeRule struct {
	clamp    bool
	to, from fmt.Stringer
}

func (o options) rule(stored dtype.Type, mem reflect.Type) rangeRule {
	to, from := orient[fmt.Stringer](o, stored, mem)
	return rangeRule{o.clamp, to, from}
}

func (r rangeRule) fail(value any) error {
	return errs.New(errs.ErrRange, "%v value %v does not fit %v", r.from, value, r.to)
}

// checked is the step for a kernel that follows r.
func (r rangeRule) checked(run kernel) step { return step{run: run, canFail: !r.clamp} }

// storedNumber returns the Integer or Float that has t's values, or nil.
func storedNumber(t dtype.Type) dtype.Type {
	switch t := t.(type) {
	case dtype.Integer, dtype.Float:
		return t
	case *dtype.Enum:
		return t.Base
	case dtype.Time:
		return dtype.Integer{Bytes: t.Bytes, Order: t.Order, Signed: true, Precision: t.Precision}
	case dtype.Bitfield:
		return dtype.Integer{Bytes: t.Bytes, Order: t.Order, Offset: t.Offset, Precision: t.Precision, LowPad: t.LowPad, HighPad: t.HighPad}
	}
	return nil
}

// goNumber returns the Integer or Float that is laid out like t, or nil.
func goNumber(t reflect.Type) dtype.Type {
	if t.Kind() < reflect.Int || t.Kind() > reflect.Float64 {
		return nil
	}
	number, _ := dtype.For(t)
	return number
}

// scalar converts the classes that hold one number.
func (o options) scalar(stored dtype.Type, mem reflect.Type) (step, error) {
	number, r := storedNumber(stored), o.rule(stored, mem)
	whole, isInteger := number.(dtype.Integer)
	isBig, toBool := mem == reflect.TypeFor[*big.Int](), o.encode && dtype.IsBool(stored)
	switch {
	case toBool && goNumber(mem) != nil:
		return numbersToBools(goNumber(mem), r)
	case toBool && isBig:
		return toBools(o.bigIntegers(dtype.Int64.(dtype.Integer), r), r), nil
	case goNumber(mem) != nil:
		dst, src := orient(o, number, goNumber(mem))
		return numeric(dst, src, r)
	case isInteger && mem.Kind() == reflect.Bool:
		if o.encode {
			return encodeBools(whole, r)
		}
		return numbersToBools(whole, r)
	case isInteger && isBig:
		return o.bigIntegers(whole, r), nil
	}
	return step{}, o.mismatch(stored, mem)
}

// native returns the kind of Go number that t is, give or take its byte order,
// or reflect.Invalid.
func native(t dtype.Type) (kind reflect.Kind, swapped bool) {
	switch t := t.(type) {
	case dtype.Integer:
		if t.Precision == 8*t.Bytes && t.Bytes <= 8 && t.Bytes&(t.Bytes-1) == 0 {
			return dtype.GoType(t).Kind(), t.Order == dtype.BigEndian && t.Bytes > 1
		}
	case dtype.Float:
		order := t.Order
		t.Order, t.LowPad, t.HighPad, t.InnerPad = dtype.LittleEndian, false, false, false
		if order != dtype.VAX && (t == dtype.Float32 || t == dtype.Float64) {
			return dtype.GoType(t).Kind(), order == dtype.BigEndian
		}
	}
	return reflect.Invalid, false
}

// numeric converts between two types that are each an Integer or a Float. One of
// them is a Go number. Whatever is not brought to a pair of Go numbers by a quick
// stage at one end goes through exact.
func numeric(dst, src dtype.Type, r rangeRule) (step, error) {
	to, swapTo := native(dst)
	from, swapFrom := native(src)
	switch {
	case swapFrom:
		return after(swaps[src.Size()], dtype.WithOrder(src, dtype.LittleEndian), dst, r)
	case swapTo:
		s, err := numeric(dtype.WithOrder(dst, dtype.LittleEndian), src, r)
		if s.identity {
			return step{run: swaps[dst.Size()]}, err
		}
		return s.around(chain(s.run, dst.Size(), swaps[dst.Size()])), err
	case from != reflect.Invalid && from == to:
		return copyStep(dst.Size()), nil
	case from != reflect.Invalid && to != reflect.Invalid:
		return cast(to, from, r), nil
	case from == reflect.Invalid:
		if load, as := loader(src); load != nil {
			return after(load, as, dst, r)
		}
	default:
		if store, as := storer(dst, src, r); store != nil {
			s, err := numeric(as, src, r)
			return r.checked(chain(s.run, as.Size(), store)), err
		}
	}
	return exact(dst, src, r)
}

// after runs load, which gives Go numbers of type mid, and converts those to dst.
func after(load kernel, mid, dst dtype.Type, r rangeRule) (step, error) {
	s, err := numeric(dst, mid, r)
	if s.identity {
		return step{run: load}, err
	}
	return s.around(chain(load, mid.Size(), s.run)), err
}

// encodeBools writes false and true as 0 and 1.
func encodeBools(t dtype.Integer, r rangeRule) (step, error) {
	if t.Bytes == 1 && t.Precision == 8 {
		return copyStep(1), nil
	}
	return numeric(t, dtype.Uint8, r)
}

func numbersToBools(src dtype.Type, r rangeRule) (step, error) {
	wide, err := numeric(dtype.Int64, src, r)
	s := toBools(wide, r)
	if kind, _ := native(src); kind == reflect.Int8 || kind == reflect.Uint8 {
		s.run = copyBools(s.run)
	}
	return s, err
}

// copyBools copies bytes eight at a time while they are all 0 or 1, and leaves the rest to general.
func copyBools(general kernel) kernel {
	return func(env *Env, dst, src span, n int) error {
		done := 0
		for ; dst.step == 1 && src.step == 1 && done+8 <= n; done += 8 {
			word := binary.LittleEndian.Uint64(src.bytes(done, 8))
			if word&^0x0101010101010101 != 0 {
				break
			}
			binary.LittleEndian.PutUint64(dst.bytes(done, 8), word)
		}
		if done == n {
			return nil
		}
		return general(env, dst.from(done), src.from(done), n-done)
	}
}

// toBools follows wide, which gives int64s, and takes 0 and 1 for a bool in Go or in the file.
// Clamped, all but 0 are true.
func toBools(wide step, r rangeRule) step {
	return step{canFail: wide.canFail || !r.clamp, run: chain(wide.run, 8, func(_ *Env, dst, src span, n int) error {
		for i := range n {
			v := *(*int64)(src.at(i))
			if uint64(v) > 1 && !r.clamp {
				return r.fail(v)
			}
			*(*bool)(dst.at(i)) = v != 0
		}
		return nil
	})}
}

func (o options) bigIntegers(t dtype.Integer, r rangeRule) step {
	if !o.encode {
		return step{run: func(_ *Env, dst, src span, n int) error {
			for i := range n {
				*(**big.Int)(dst.at(i)) = t.Value(src.bytes(i, t.Bytes))
			}
			return nil
		}}
	}
	one := big.NewInt(1)
	modulus := new(big.Int).Lsh(one, uint(t.Precision))
	lowest := new(big.Int)
	if t.Signed {
		lowest.Rsh(modulus, 1).Neg(lowest)
	}
	highest := new(big.Int).Add(lowest, modulus)
	highest.Sub(highest, one)
	background := integerBackground(t)
	return step{canFail: true, run: func(_ *Env, dst, src span, n int) error {
		var field big.Int
		for i := range n {
			v := *(**big.Int)(src.at(i))
			switch {
			case v == nil || !r.clamp && (v.Cmp(lowest) < 0 || v.Cmp(highest) > 0):
				return r.fail(v)
			case v.Cmp(lowest) < 0:
				v = lowest
			case v.Cmp(highest) > 0:
				v = highest
			}
			b := dst.bytes(i, t.Bytes)
			slices.Reverse(field.Mod(v, modulus).Lsh(&field, uint(t.Offset)).FillBytes(b))
			for j, pad := range background {
				b[j] |= pad
			}
			reorder(b, t.Order)
		}
		return nil
	}}
}
