package convert

import (
	"reflect"
	"strings"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

func asCompound(t dtype.Complex) *dtype.Compound {
	re, im, _ := dtype.ComplexParts(t)
	return &dtype.Compound{Bytes: t.Size(), Members: []dtype.Member{re, im}}
}

// imaginaryName maps the names that h5py, MATLAB and others give the real part.
var imaginaryName = map[string]string{"r": "i", "re": "im", "real": "imag"}

// storedParts returns the real part of a number and, if it has one, the imaginary.
func storedParts(t dtype.Type) []dtype.Member {
	if c, ok := t.(dtype.Complex); ok {
		return asCompound(c).Members
	}
	if storedNumber(t) != nil {
		return []dtype.Member{{Name: "r", Type: t}}
	}
	c, ok := t.(*dtype.Compound)
	if !ok || len(c.Members) != 2 {
		return nil
	}
	for i, re := range c.Members {
		im := c.Members[1-i]
		if imaginaryName[strings.ToLower(re.Name)] == strings.ToLower(im.Name) && storedNumber(re.Type) != nil && storedNumber(im.Type) != nil {
			return []dtype.Member{re, im}
		}
	}
	return nil
}

func goParts(t reflect.Type) []dtype.Field {
	part := reflect.TypeFor[float64]()
	switch t.Kind() {
	case reflect.Complex64:
		part = reflect.TypeFor[float32]()
	case reflect.Complex128:
	default:
		return []dtype.Field{{Type: t}}
	}
	return []dtype.Field{{Type: part}, {Type: part, Offset: int(part.Size())}}
}

// complex converts numbers of which at least one side is complex. An imaginary part
// that the source lacks is zero; one that the destination lacks must be.
func (o options) complex(t dtype.Type, mem reflect.Type) (step, error) {
	members, fields := storedParts(t), goParts(mem)
	if members == nil {
		return step{}, o.mismatch(t, mem)
	}
	columns := make([]column, min(len(members), len(fields)))
	for i := range columns {
		var err error
		if columns[i], err = o.column(members[i], fields[i]); err != nil {
			return step{}, err
		}
	}
	if len(members) != len(fields) {
		var lone dtype.Member
		if len(members) == 2 {
			lone = members[1]
		} else {
			lone = dtype.Member{Name: "i", Offset: fields[1].Offset, Type: goNumber(fields[1].Type)}
		}
		c, err := o.lonePart(lone, o.encode == (len(members) == 2), o.rule(t, mem))
		if err != nil {
			return step{}, err
		}
		columns = append(columns, c)
	}
	return o.record(columns, t.Size(), int(mem.Size()), true), nil
}

// lonePart handles an imaginary part that only one side has.
func (o options) lonePart(part dtype.Member, isDestination bool, r rangeRule) (column, error) {
	number := storedNumber(part.Type)
	if isDestination {
		s, err := numeric(number, dtype.Float64, r)
		zero := new(float64)
		return column{name: part.Name, dst: part.Offset, step: step{run: func(env *Env, dst, _ span, n int) error {
			return s.run(env, dst, span{p: unsafe.Pointer(zero)}, n)
		}}}, err
	}
	s, err := numeric(dtype.Float64, number, r)
	return column{name: part.Name, src: part.Offset, step: r.checked(chain(s.run, 8, func(_ *Env, _, src span, n int) error {
		for i := range n {
			if v := *(*float64)(src.at(i)); v != 0 && !o.clamp {
				return errs.New(errs.ErrRange, "%v value with imaginary part %v does not fit %v", r.from, v, r.to)
			}
		}
		return nil
	}))}, err
}
