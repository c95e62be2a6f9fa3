package convert

import (
	"reflect"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// decodeEach decodes n elements as values of type t, and passes each to use.
func decodeEach(env *Env, run kernel, t reflect.Type, src span, n int, use func(i int, v reflect.Value)) error {
	batch := min(n, blockLen)
	values := reflect.MakeSlice(reflect.SliceOf(t), batch, batch)
	for start := 0; start < n; start += batch {
		count := min(batch, n-start)
		if err := run(env, span{values.UnsafePointer(), int(t.Size())}, src.from(start), count); err != nil {
			return err
		}
		for i := range count {
			use(start+i, values.Index(i))
		}
	}
	return nil
}

// encodeOne encodes a value that need not be addressable.
func encodeOne(env *Env, run kernel, dst span, v reflect.Value) error {
	held := reflect.New(v.Type())
	held.Elem().Set(v)
	return run(env, dst, span{held.UnsafePointer(), int(v.Type().Size())}, 1)
}

// dynamic converts to and from any.
func (o options) dynamic(t dtype.Type) (step, error) {
	if o.encode {
		return step{canFail: true, usesEnv: true, run: func(env *Env, dst, src span, n int) error {
			for i := range n {
				v := *(*any)(src.at(i))
				p, err := o.plan(t, reflect.TypeOf(v))
				if err != nil {
					return err
				}
				if err := encodeOne(env, p.run, dst.from(i), reflect.ValueOf(v)); err != nil {
					return err
				}
			}
			return nil
		}}, nil
	}
	goType := dtype.GoType(t)
	inner, err := o.compile(t, goType)
	return inner.around(func(env *Env, dst, src span, n int) error {
		return decodeEach(env, inner.run, goType, src, n, func(i int, v reflect.Value) { *(*any)(dst.at(i)) = v.Interface() })
	}), err
}

// mapping converts between compounds and maps with a key for each member.
func (o options) mapping(t *dtype.Compound, mem reflect.Type) (step, error) {
	s := step{canFail: o.encode}
	runs, keys := make([]kernel, len(t.Members)), make([]reflect.Value, len(t.Members))
	for i, m := range t.Members {
		inner, err := o.compile(m.Type, mem.Elem())
		if err != nil {
			return step{}, memberError(m.Name, err)
		}
		runs[i], keys[i] = inner.run, reflect.ValueOf(m.Name).Convert(mem.Key())
		s.canFail, s.usesEnv = s.canFail || inner.canFail, s.usesEnv || inner.usesEnv
	}
	m := &mapRecords{t, mem, runs, keys}
	if s.run = m.decode; o.encode {
		s.run = m.encode
	}
	return s, nil
}

type mapRecords struct {
	stored *dtype.Compound
	mem    reflect.Type
	runs   []kernel        // by member
	keys   []reflect.Value // by member
}

func (r *mapRecords) at(s span, i int) reflect.Value { return reflect.NewAt(r.mem, s.at(i)).Elem() }

func (r *mapRecords) decode(env *Env, dst, src span, n int) error {
	maps := make([]reflect.Value, n)
	for i := range maps {
		maps[i] = reflect.MakeMapWithSize(r.mem, len(r.keys))
		r.at(dst, i).Set(maps[i])
	}
	for j, m := range r.stored.Members {
		err := decodeEach(env, r.runs[j], r.mem.Elem(), src.member(m.Offset), n, func(i int, v reflect.Value) {
			maps[i].SetMapIndex(r.keys[j], v)
		})
		if err != nil {
			return memberError(m.Name, err)
		}
	}
	return nil
}

func (r *mapRecords) encode(env *Env, dst, src span, n int) error {
	clearEach(dst, r.stored.Bytes, n)
	for i := range n {
		record := r.at(src, i)
		for j, m := range r.stored.Members {
			v := record.MapIndex(r.keys[j])
			if !v.IsValid() {
				return errs.New(errs.ErrRange, "map has no key for member %q of %v", m.Name, r.stored)
			}
			if err := encodeOne(env, r.runs[j], dst.from(i).member(m.Offset), v); err != nil {
				return memberError(m.Name, err)
			}
		}
		if record.Len() > len(r.keys) {
			extra := slices.DeleteFunc(record.MapKeys(), func(key reflect.Value) bool { return slices.ContainsFunc(r.keys, key.Equal) })
			return errs.New(errs.ErrRange, "map key %q is not a member of %v", extra[0].String(), r.stored)
		}
	}
	return nil
}
