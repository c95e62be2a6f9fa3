package convert

import (
	"bytes"
	"reflect"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

func isByteSlice(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// content returns the bytes of the string or []byte at p, whose headers start alike.
func content(p unsafe.Pointer) []byte {
	s := *(*string)(p)
	return unsafe.Slice(unsafe.StringData(s), len(s))
}

// keep stores a copy of b in the string or []byte at p.
func (e *Env) keep(p unsafe.Pointer, isString bool, b []byte, more int) {
	kept := []byte{}
	if len(b) > 0 {
		kept = e.carve(len(b), 1, more)
		copy(kept, b)
	}
	if isString {
		*(*string)(p) = unsafe.String(unsafe.SliceData(kept), len(kept))
	} else {
		*(*[]byte)(p) = kept
	}
}

// quoted shows the start of a text in an error.
func quoted(b []byte) string {
	const shown = 40
	if len(b) > shown {
		return strconv.Quote(string(b[:shown])) + "..."
	}
	return strconv.Quote(string(b))
}

func (o options) text(t dtype.Text, mem reflect.Type) (step, error) {
	isString := mem.Kind() == reflect.String
	switch {
	case !isString && !isByteSlice(mem):
		return step{}, o.mismatch(t, mem)
	case o.encode:
		return o.encodeText(t), nil
	}
	return step{usesEnv: true, run: func(env *Env, dst, src span, n int) (err error) {
		for i := range n {
			b := src.bytes(i, t.Bytes)
			if t.Variable {
				if b, err = env.getList(b, 1); err != nil {
					return err
				}
			}
			env.keep(dst.at(i), isString, unpadded(&t, b), n-i)
		}
		return nil
	}}, nil
}

func endsAtNUL(t *dtype.Text) bool { return t.Variable || t.Pad == dtype.NullTerminated }

func unpadded(t *dtype.Text, b []byte) []byte {
	if endsAtNUL(t) {
		if end := bytes.IndexByte(b, 0); end >= 0 {
			return b[:end]
		}
		return b
	}
	end := len(b)
	for end > 0 && (b[end-1] == 0 || b[end-1] == ' ' && t.Pad == dtype.SpacePadded) {
		end--
	}
	return b[:end]
}

// encodeText lets text fill a null-terminated string, as netCDF's characters do.
// An empty variable-length string is a heap object: C would read a null ID as NULL.
func (o options) encodeText(t dtype.Text) step {
	return step{canFail: !o.clamp || endsAtNUL(&t), usesEnv: t.Variable, run: func(env *Env, dst, src span, n int) error {
		for i := range n {
			text, stored := content(src.at(i)), dst.bytes(i, t.Bytes)
			switch {
			case endsAtNUL(&t) && bytes.IndexByte(text, 0) >= 0:
				return errs.New(errs.ErrRange, "text %s holds a NUL, which would end a %v", quoted(text), t)
			case t.Variable:
				if err := env.putList(stored, text, len(text)); err != nil {
					return err
				}
			case len(text) > t.Bytes && !o.clamp:
				return errs.New(errs.ErrRange, "text %s of %d bytes does not fit %v", quoted(text), len(text), t)
			default:
				putFixed(stored, text, t.Pad)
			}
		}
		return nil
	}}
}

// putFixed pads text, or cuts it between two characters.
func putFixed(stored, text []byte, pad dtype.Padding) {
	end := copy(stored, text)
	for end < len(text) && end > max(0, len(stored)-utf8.UTFMax+1) && !utf8.RuneStart(text[end]) {
		end--
	}
	if pad != dtype.SpacePadded {
		clear(stored[end:])
		return
	}
	for ; end < len(stored); end++ {
		stored[end] = ' '
	}
}

func (o options) opaque(t dtype.Opaque, mem reflect.Type) (step, error) {
	switch {
	case mem.Kind() == reflect.Array && mem.Elem().Kind() == reflect.Uint8 && mem.Len() == t.Bytes,
		mem.Kind() == reflect.Uint8 && t.Bytes == 1:
		return copyStep(t.Bytes), nil
	case isByteSlice(mem):
		return o.fixedSlice(copyStep(1), t, dtype.Uint8, mem), nil
	}
	return step{}, o.mismatch(t, mem)
}

// enumNames converts by name. Clamped, a value without one reads as its digits.
func (o options) enumNames(t *dtype.Enum) step {
	size, other := t.Size(), make(map[string]string, len(t.Members))
	for _, m := range t.Members {
		to, from := orient(o, string(m.Value), m.Name)
		other[from] = to
	}
	if o.encode {
		return step{canFail: true, run: func(_ *Env, dst, src span, n int) error {
			for i := range n {
				stored, ok := other[*(*string)(src.at(i))]
				if !ok {
					return errs.New(errs.ErrRange, "%s is not a name in %v", quoted(content(src.at(i))), t)
				}
				copy(dst.bytes(i, size), stored)
			}
			return nil
		}}
	}
	return step{canFail: !o.clamp, run: func(_ *Env, dst, src span, n int) error {
		for i := range n {
			name, ok := other[string(src.bytes(i, size))]
			if !ok {
				if name = t.Base.Value(src.bytes(i, size)).String(); !o.clamp {
					return errs.New(errs.ErrRange, "value %s has no name in %v", name, t)
				}
			}
			*(*string)(dst.at(i)) = name
		}
		return nil
	}}
}
