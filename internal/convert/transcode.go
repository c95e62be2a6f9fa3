package convert

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
)

// addressed reports whether elements of t hold addresses in their file.
func addressed(t dtype.Type) bool { return dtype.HasHeap(t) || dtype.HasRefs(t) }

// Widen returns t as it is stored in a file with 8-byte offsets: t itself if
// that is no different.
func Widen(t dtype.Type) dtype.Type {
	if wide := widen(t); !dtype.Equal(wide, t) {
		return wide
	}
	return t
}

func widen(t dtype.Type) dtype.Type {
	if !addressed(t) {
		return t
	}
	switch t := t.(type) {
	case dtype.Text:
		t.Bytes = dtype.String.Size()
		return t
	case dtype.Reference:
		for _, wide := range [...]dtype.Type{dtype.ObjectReference, dtype.RegionReference, dtype.AnyReference} {
			if wide.(dtype.Reference).Kind == t.Kind {
				return wide
			}
		}
	case *dtype.Sequence:
		return dtype.SequenceOf(widen(t.Elem))
	case *dtype.Array:
		return &dtype.Array{Dims: t.Dims, Elem: widen(t.Elem)}
	case *dtype.Compound:
		// Each member moves by the growth of those that lie before it.
		wide, growth := &dtype.Compound{Members: slices.Clone(t.Members)}, 0
		byOffset := make([]*dtype.Member, len(wide.Members))
		for i := range byOffset {
			byOffset[i] = &wide.Members[i]
		}
		slices.SortFunc(byOffset, func(a, b *dtype.Member) int { return cmp.Compare(a.Offset, b.Offset) })
		for _, m := range byOffset {
			before := m.Type.Size()
			m.Offset, m.Type = m.Offset+growth, widen(m.Type)
			growth += m.Type.Size() - before
		}
		wide.Bytes = t.Bytes + growth
		return wide
	}
	return t
}

// EachHeapID calls fn for each heap ID, other than null ones, in the packed
// elements of data. The address field is passed in place, so fn may change it.
// For a sequence, elem is its element type; IDs inside its heap object are left
// to fn. The order of the calls is unspecified.
func EachHeapID(t dtype.Type, data []byte, fn func(addr []byte, index int, elem dtype.Type) error) error {
	if t.Size() < 1 || len(data) < t.Size() {
		return nil
	}
	return eachHeapID(t, data, t.Size(), len(data)/t.Size(), fn)
}

// eachHeapID visits n elements that start step bytes apart.
func eachHeapID(t dtype.Type, data []byte, step, n int, fn func([]byte, int, dtype.Type) error) (err error) {
	if !dtype.HasHeap(t) {
		return nil
	}
	size, start, mayInline := t.Size(), indexSize, false
	var elem dtype.Type
	switch t := t.(type) {
	case *dtype.Compound:
		for i := 0; i < len(t.Members) && err == nil; i++ {
			err = eachHeapID(t.Members[i].Type, data[t.Members[i].Offset:], step, n, fn)
		}
		return err
	case *dtype.Array:
		for i := 0; i < n && err == nil; i++ {
			err = eachHeapID(t.Elem, data[i*step:], t.Elem.Size(), t.Len(), fn)
		}
		return err
	case *dtype.Sequence:
		elem = t.Elem
	case dtype.Reference:
		if mayInline = t.Kind == dtype.AnyRef; mayInline {
			start += format.RefHeaderSize
		} else {
			start = 0
		}
	}
	for i := 0; i < n && err == nil; i++ {
		stored := data[i*step:][:size]
		if mayInline && format.RefInline(stored) {
			continue
		}
		if addr, index := splitID(stored[start:]); address(addr) != 0 {
			err = fn(addr, index, elem)
		}
	}
	return err
}

// Transcode copies n elements from one file to another. The two types may differ
// only in the width of their addresses. Heap data is copied from one Env to the
// other, the address in a reference passes through mapRef unless it is null or leads
// into a third file, and all else is kept byte for byte. A nil mapRef keeps references.
func Transcode(dstType, srcType dtype.Type, dst, src []byte, n int, to, from *Env, mapRef func(dtype.Ref) (dtype.Ref, error)) error {
	if err := cmp.Or(dtype.Validate(dstType), dtype.Validate(srcType)); err != nil {
		return err
	}
	if !dtype.Equal(widen(dstType), widen(srcType)) {
		return fmt.Errorf("cannot copy %v as %v", srcType, dstType)
	}
	if err := cmp.Or(checkRoom(len(dst), n, dstType.Size()), checkRoom(len(src), n, srcType.Size())); err != nil || n == 0 {
		return err
	}
	c := transcoder{from: cmp.Or(from, new(Env)), mapRef: mapRef}
	return c.compile(dstType, srcType).run(cmp.Or(to, new(Env)), spanOf(dst, dstType.Size()), spanOf(src, srcType.Size()), n)
}

// transcoder compiles kernels whose Env is that of the destination.
type transcoder struct {
	from   *Env
	mapRef func(dtype.Ref) (dtype.Ref, error)
}

func (c transcoder) compile(dstType, srcType dtype.Type) step {
	if !addressed(srcType) {
		return copyStep(srcType.Size())
	}
	var one func(to *Env, dst, src []byte) error
	switch t := srcType.(type) {
	case *dtype.Compound:
		return c.compound(dstType.(*dtype.Compound), t)
	case *dtype.Array:
		elem := dstType.(*dtype.Array).Elem
		return repeat(c.compile(elem, t.Elem), t.Len(), elem.Size(), t.Elem.Size())
	case *dtype.Sequence:
		one = c.list(dstType.(*dtype.Sequence).Elem, t.Elem)
	case dtype.Text:
		one = c.list(dtype.Uint8, dtype.Uint8)
	case dtype.Reference:
		one = func(to *Env, dst, src []byte) error { return c.reference(t.Kind, to, dst, src) }
	}
	dstSize, srcSize := dstType.Size(), srcType.Size()
	return step{run: func(to *Env, dst, src span, n int) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = one(to, dst.bytes(i, dstSize), src.bytes(i, srcSize))
		}
		return err
	}}
}

func (c transcoder) compound(dst, src *dtype.Compound) step {
	columns := make([]column, len(src.Members))
	for i, m := range src.Members {
		d := dst.Members[i]
		s := c.compile(d.Type, m.Type)
		columns[i] = column{step: s, name: m.Name, dst: d.Offset, src: m.Offset, size: d.Type.Size(), solid: s.identity}
	}
	return options{encode: true}.record(columns, dst.Bytes, src.Bytes, false)
}

// list keeps the difference between a null value and an empty one.
func (c transcoder) list(dstElem, srcElem dtype.Type) func(to *Env, dst, src []byte) error {
	inner, dstSize, srcSize := c.compile(dstElem, srcElem), dstElem.Size(), srcElem.Size()
	return func(to *Env, dst, src []byte) error {
		data, err := c.from.getList(src, srcSize)
		switch {
		case err != nil || data == nil:
			clear(dst)
			return err
		case inner.identity || len(data) == 0:
			return to.putList(dst, data, len(data)/srcSize)
		}
		return to.putSequence(dst, inner.run, spanOf(data, srcSize), len(data)/srcSize, dstSize)
	}
}

// reference changes only the address, so a region keeps its form, and one that
// grows with its dataset goes on doing so.
func (c transcoder) reference(kind dtype.RefKind, to *Env, dst, src []byte) error {
	clear(dst)
	switch kind {
	case dtype.ObjectRef:
		addr, err := c.target(address(c.from.cut(src, 0)))
		return cmp.Or(err, putAddress(to.cut(dst, 0), addr))
	case dtype.RegionRef:
		data, err := c.from.get(c.from.cut(src, indexSize))
		if err != nil || data == nil {
			return err
		}
		field := c.from.cut(data, 0)
		addr, err := c.target(address(field))
		if err != nil || addr == 0 {
			return err
		}
		moved := append(to.borrow(to.sizes().Offset), data[len(field):]...)
		defer to.release(moved)
		return cmp.Or(putAddress(to.cut(moved, 0), addr), to.put(to.cut(dst, indexSize), moved))
	}
	whole, err := c.from.getWholeRef(c.from.borrow(0), src)
	defer c.from.release(whole)
	if err != nil || len(whole) == 0 {
		return err
	}
	moved, err := format.RetargetRef(to.borrow(0), whole, c.target)
	defer to.release(moved)
	if err != nil {
		return err
	}
	return to.putWholeRef(dst, moved)
}

func (c transcoder) target(addr int) (int, error) {
	if c.mapRef == nil || addr == 0 {
		return addr, nil
	}
	ref, err := c.mapRef(dtype.Ref{Addr: addr})
	return ref.Addr, err
}
