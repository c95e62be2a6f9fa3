// Package convert moves elements between their stored form and Go values.
//
// A pair of types is compiled once into a [Plan], a tree of kernels. A kernel
// converts many elements that lie a fixed step apart on each side, so a compound
// is converted a member at a time over a block of records and no call is made
// per element. Go's numbers are taken to be little-endian.
package convert

import (
	"errors"
	"fmt"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/h5/h5/dtype"
)

// Plan converts one way between a stored type and a Go type. It is safe for
// concurrent use.
type Plan struct {
	step
	options
	stored              dtype.Type
	mem                 reflect.Type
	storedSize, memSize int
}

// Decoder returns the plan that reads stored elements into Go values of type mem.
// With clamp, a value that does not fit becomes the nearest that does.
func Decoder(stored dtype.Type, mem reflect.Type, clamp bool) (*Plan, error) {
	return options{clamp: clamp}.plan(stored, mem)
}

// Encoder is the reverse of [Decoder].
func Encoder(stored dtype.Type, mem reflect.Type, clamp bool) (*Plan, error) {
	return options{encode: true, clamp: clamp}.plan(stored, mem)
}

// Identity reports whether the bytes are the same on both sides, so that copying
// them does as well as the plan. A copy also carries a struct's padding.
func (p *Plan) Identity() bool { return p.identity }

// CanFail reports whether some value may be errs.ErrRange.
func (p *Plan) CanFail() bool { return p.canFail }

// Decode converts n packed elements of src into the Go values at dst. It neither
// changes nor keeps src. Env may be nil if the stored type has no heap parts.
func (p *Plan) Decode(env *Env, dst unsafe.Pointer, src []byte, n int) error {
	if err := p.check(false, len(src), n); err != nil || n == 0 {
		return err
	}
	if p.identity {
		copy(unsafe.Slice((*byte)(dst), n*p.memSize), src)
		return nil
	}
	return p.run(p.environment(env), span{dst, p.memSize}, spanOf(src, p.storedSize), n)
}

// Encode converts the n Go values at src into packed elements, writing every
// byte of them and padding as zeros.
func (p *Plan) Encode(env *Env, dst []byte, src unsafe.Pointer, n int) error {
	if err := p.check(true, len(dst), n); err != nil || n == 0 {
		return err
	}
	return p.run(p.environment(env), spanOf(dst, p.storedSize), span{src, p.memSize}, n)
}

func (p *Plan) check(encode bool, size, n int) error {
	if encode != p.encode {
		return errors.New("conversion plan used in the wrong direction")
	}
	return checkRoom(size, n, p.storedSize)
}

func checkRoom(size, n, elemSize int) error {
	if over, need := bits.Mul64(uint64(n), uint64(elemSize)); n < 0 || over != 0 || need > uint64(size) {
		return fmt.Errorf("%d bytes do not hold %d elements of %d bytes", size, n, elemSize)
	}
	return nil
}

func (p *Plan) environment(env *Env) *Env {
	if env == nil && p.usesEnv {
		return new(Env)
	}
	return env
}

// span locates elements that are step bytes apart.
type span struct {
	p    unsafe.Pointer
	step int
}

func spanOf(b []byte, step int) span { return span{unsafe.Pointer(unsafe.SliceData(b)), step} }

func (s span) at(i int) unsafe.Pointer  { return unsafe.Add(s.p, i*s.step) }
func (s span) bytes(i, size int) []byte { return unsafe.Slice((*byte)(s.at(i)), size) }
func (s span) from(i int) span          { return span{s.at(i), s.step} }
func (s span) member(offset int) span   { return span{unsafe.Add(s.p, offset), s.step} }

// kernel converts n > 0 elements. It stores pointers only through typed
// pointers, so that the garbage collector sees them.
type kernel func(env *Env, dst, src span, n int) error

// step is a compiled conversion.
type step struct {
	run      kernel
	identity bool
	canFail  bool
	usesEnv  bool
}

// around returns a step that does its work by calling s, among other things.
func (s step) around(run kernel) step {
	return step{run: run, canFail: s.canFail, usesEnv: s.usesEnv}
}

// options are what a compilation depends on besides the two types.
type options struct{ encode, clamp bool }

// orient turns the stored and the Go side into destination and source, and back.
func orient[T any](o options, stored, mem T) (dst, src T) {
	if o.encode {
		return stored, mem
	}
	return mem, stored
}

func (o options) newPlan(stored dtype.Type, mem reflect.Type) (*Plan, error) {
	if err := dtype.Validate(stored); err != nil {
		return nil, err
	}
	s, err := o.compile(stored, mem)
	if err != nil {
		return nil, err
	}
	return &Plan{step: s, options: o, stored: stored, mem: mem, storedSize: stored.Size(), memSize: int(mem.Size())}, nil
}

func (o options) compile(stored dtype.Type, mem reflect.Type) (step, error) {
	if mem.Kind() == reflect.Interface && mem.NumMethod() == 0 {
		return o.dynamic(stored)
	}
	if mem.Kind() == reflect.Complex64 || mem.Kind() == reflect.Complex128 {
		return o.complex(stored, mem)
	}
	switch t := stored.(type) {
	case dtype.Text:
		return o.text(t, mem)
	case dtype.Opaque:
		return o.opaque(t, mem)
	case dtype.Reference:
		return o.reference(t, mem)
	case dtype.Complex:
		return o.compound(asCompound(t), mem)
	case *dtype.Compound:
		return o.compound(t, mem)
	case *dtype.Array:
		return o.array(t, mem)
	case *dtype.Sequence:
		return o.sequence(t, mem)
	case *dtype.Enum:
		if mem.Kind() == reflect.String {
			return o.enumNames(t), nil
		}
	}
	return o.scalar(stored, mem)
}

// mismatch reports that no conversion exists.
func (o options) mismatch(stored dtype.Type, mem reflect.Type) error {
	if o.encode {
		return fmt.Errorf("cannot write Go type %v as %v", mem, stored)
	}
	return fmt.Errorf("cannot read %v into Go type %v", stored, mem)
}
