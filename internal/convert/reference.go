package convert

import (
	"errors"
	"math"
	"reflect"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// indexSize is the size of the index that ends a heap ID, and of the length
// that precedes one.
const indexSize = 4

func (o options) reference(t dtype.Reference, mem reflect.Type) (step, error) {
	if mem != reflect.TypeFor[dtype.Ref]() {
		return step{}, o.mismatch(t, mem)
	}
	return step{canFail: o.encode, usesEnv: true, run: func(env *Env, dst, src span, n int) (err error) {
		for i := 0; i < n && err == nil; i++ {
			if o.encode {
				err = env.putRef(t.Kind, dst.bytes(i, t.Bytes), *(*dtype.Ref)(src.at(i)))
			} else {
				*(*dtype.Ref)(dst.at(i)), err = env.getRef(t.Kind, src.bytes(i, t.Bytes))
			}
		}
		return err
	}}, nil
}

// cut ends b after an address and rest more bytes. Old files with narrow
// addresses leave room for wide ones.
func (e *Env) cut(b []byte, rest int) []byte {
	return b[:min(len(b), e.sizes().Offset+rest)]
}

func (e *Env) shape(addr int) ([]int, error) {
	if e.Shape == nil {
		return nil, errors.New("a region reference needs the shape of its dataset")
	}
	return e.Shape(addr)
}

// getRef decodes a reference (specification VIII.B and VIII.C).
func (e *Env) getRef(kind dtype.RefKind, stored []byte) (dtype.Ref, error) {
	switch kind {
	case dtype.ObjectRef:
		return dtype.Ref{Addr: address(e.cut(stored, 0))}, nil
	case dtype.RegionRef:
		return e.getRegion(e.cut(stored, indexSize))
	}
	whole, err := e.getWholeRef(e.borrow(0), stored)
	defer e.release(whole)
	if err != nil || len(whole) == 0 {
		return dtype.Ref{}, err
	}
	return format.DecodeRef(whole, e.shape)
}

// getWholeRef appends a reference of HDF5 1.12 to b in one piece, unless it is null.
func (e *Env) getWholeRef(b, stored []byte) ([]byte, error) {
	if format.RefInline(stored) {
		return append(b, stored...), nil
	}
	rest, err := e.getList(e.cut(stored[format.RefHeaderSize:], 2*indexSize), 1)
	if err != nil || rest == nil {
		return b, err
	}
	return append(append(b, stored[:format.RefHeaderSize]...), rest...), nil
}

// getRegion reads the heap object of an old region reference (specification VIII.C):
// the dataset's address, then a selection.
func (e *Env) getRegion(id []byte) (dtype.Ref, error) {
	data, err := e.get(id)
	if err != nil || data == nil {
		return dtype.Ref{}, err
	}
	field := e.cut(data, 0)
	addr := address(field)
	stored, _, err := format.DecodeSelection(data[len(field):])
	var shape []int
	if err == nil && (stored.Kind == format.SelectAll || stored.UnlimitedAxis() >= 0) {
		shape, err = e.shape(addr)
	}
	if err != nil {
		return dtype.Ref{}, err
	}
	region := stored.Resolve(shape)
	if err := region.Err(); err != nil {
		return dtype.Ref{}, errs.Corrupt("region reference to the dataset at %#x: %w", addr, err)
	}
	return dtype.Ref{Addr: addr, Region: &region}, nil
}

func checkRef(kind dtype.RefKind, ref dtype.Ref) error {
	problem := ""
	switch {
	case ref.Addr < 0:
		problem = "has a negative address"
	case ref.Region != nil && ref.Region.Err() != nil:
		return ref.Region.Err()
	case ref.Region != nil && ref.Attr != "":
		problem = "has both a region and an attribute"
	case ref.Region != nil && kind == dtype.ObjectRef:
		problem = "has a region, so it needs dtype.RegionReference or dtype.AnyReference"
	case (ref.Attr != "" || ref.File != "") && kind != dtype.AnyRef:
		problem = "names an attribute or a file, so it needs dtype.AnyReference"
	case max(len(ref.Attr), len(ref.File)) > math.MaxUint16:
		problem = "has a name of over 65535 bytes"
	default:
		return nil
	}
	return errs.New(errs.ErrRange, "reference to %#x %s", ref.Addr, problem)
}

func (e *Env) putRef(kind dtype.RefKind, stored []byte, ref dtype.Ref) error {
	clear(stored)
	if ref.Addr == 0 {
		return nil
	}
	if err := checkRef(kind, ref); err != nil {
		return err
	}
	switch kind {
	case dtype.ObjectRef:
		return putAddress(e.cut(stored, 0), ref.Addr)
	case dtype.RegionRef:
		region := format.Selection{Kind: format.SelectAll}
		if ref.Region != nil {
			region = format.SelectionOf(*ref.Region)
		}
		data := make([]byte, e.sizes().Offset)
		if err := putAddress(data, ref.Addr); err != nil {
			return err
		}
		return e.put(e.cut(stored, indexSize), format.AppendSelection(data, region))
	}
	whole := format.AppendRef(e.borrow(0), ref)
	defer e.release(whole)
	return e.putWholeRef(stored, whole)
}

// putWholeRef is the reverse of getWholeRef. It needs stored to be zeros.
func (e *Env) putWholeRef(stored, whole []byte) error {
	if len(whole) == 0 || format.RefInline(whole) {
		copy(stored, whole)
		return nil
	}
	rest := whole[copy(stored, whole[:format.RefHeaderSize]):]
	return e.putList(e.cut(stored[format.RefHeaderSize:], 2*indexSize), rest, len(rest))
}
