package h5

import (
	"reflect"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/transfer"
)

// smallValue is the size up to which a value is worth knowing again, and up to which a lone rank
// stores a dataset's as it would an attribute's: encoded whole, with no transfer to plan.
const smallValue = 4 << 10

// form is how a value is stored, and any other of its Go type and length.
type form struct {
	object.Template
	buffer transfer.Buffer // without an address
	digest uint64          // of the template, among several ranks

	goType reflect.Type
	given  dtype.Type    // in a Value
	length int           // of a slice whose memory is the elements; otherwise -1
	held   reflect.Value // gives any other value an address

	plan    *convert.Plan   // once known, if the elements point at nothing in the file
	dataset *object.Dataset // once known
}

// forms spares working out again and again how the values of a program are stored. It is guarded by
// the file's edits.
type forms struct {
	recent  [16]*form
	next    int
	scratch []byte

	// The type that storable was last given, and its results.
	given, stored dtype.Type
	digest        uint64
}

// storable checks a type, and returns it as this file stores it, since it may come from one with
// narrow offsets, and a digest of that.
func (f *file) storable(t dtype.Type) (dtype.Type, uint64, error) {
	last := &f.forms
	if t == nil || t != last.given {
		if err := dtype.Validate(t); err != nil {
			return nil, 0, err
		}
		if last.given, last.stored = t, convert.Widen(t); f.comm.Size() > 1 {
			last.digest = digestBytes(0, format.AppendDatatype(nil, last.stored))
		}
	}
	return last.stored, last.digest, nil
}

// formOf is arrayOf. The buffer is good until the next call.
func (f *file) formOf(value any) (*form, transfer.Buffer, error) {
	given := valueOf(value)
	v := reflect.ValueOf(given.Data)
	goType, known := reflect.TypeOf(given.Data), v.IsValid() && given.Shape == nil
	for i := 0; known && i < len(f.forms.recent) && f.forms.recent[i] != nil; i++ {
		if m := f.forms.recent[i]; m.goType == goType && (m.length < 0 || m.length == v.Len()) && m.given == given.Type {
			return m, m.bufferOf(v), nil
		}
	}
	a, err := arrayOf(value)
	if err != nil {
		return nil, a.buffer, err
	}
	m := &form{Template: object.NewTemplate(a.t, a.space), buffer: a.buffer, given: given.Type, length: -1}
	if m.buffer.Ptr = nil; f.comm.Size() > 1 {
		m.digest = m.Digest()
	}
	if known && a.buffer.Elem != nil && m.small() && m.learn(v, a.buffer) {
		f.forms.recent[f.forms.next], f.forms.next = m, (f.forms.next+1)%len(f.forms.recent)
	}
	return m, a.buffer, nil
}

func (m *form) small() bool { return m.buffer.Len > 0 && m.buffer.Len <= smallValue/m.Type.Size() }

// learn reports whether the type and length of v settle all about b but its address.
func (m *form) learn(v reflect.Value, b transfer.Buffer) bool {
	switch m.goType = v.Type(); {
	case m.goType == b.Elem:
	case v.Kind() == reflect.Slice && m.goType.Elem() == b.Elem:
		m.length = v.Len()
	default:
		return false
	}
	return true
}

func (m *form) bufferOf(v reflect.Value) transfer.Buffer {
	b := m.buffer
	if m.length >= 0 {
		b.Ptr = v.UnsafePointer()
		return b
	}
	if !m.held.IsValid() {
		m.held = reflect.New(m.goType).Elem()
	}
	m.held.Set(v)
	b.Ptr = m.held.Addr().UnsafePointer()
	return b
}

// detach makes b, which formOf has returned with m, good for ever.
func (m *form) detach(b transfer.Buffer) transfer.Buffer {
	m.held = reflect.Value{}
	return b
}

// encode appends a value, as it is stored, to b, which starts the scratch, and returns a digest of it.
// The result is good until the next call, unless it is longer than object.LargestScratch.
func (f *file) encode(b []byte, m *form, value transfer.Buffer) (_ []byte, digest uint64, err error) {
	if m.plan == nil && value.Elem != nil && !dtype.HasHeap(m.Type) && !dtype.HasRefs(m.Type) {
		if m.plan, err = convert.Encoder(m.Type, value.Elem, false); err != nil {
			return nil, 0, err
		}
	}
	from := len(b)
	if m.plan != nil {
		size := value.Len * m.Type.Size()
		b = slices.Grow(b, size)[:from+size]
		err = m.plan.Encode(nil, b[from:], value.Ptr, value.Len)
	} else {
		var data []byte
		var sum uint32
		data, sum, err = f.engine.Encode(m.Type, value)
		if b = append(b, data...); dtype.HasHeap(m.Type) {
			digest = uint64(sum)
		}
		if m.held.IsValid() {
			m.held.SetZero() // it may be all that keeps a long string alive
		}
	}
	if f.forms.scratch = b[:0]; len(b) > object.LargestScratch {
		f.forms.scratch = nil
	}
	if f.comm.Size() > 1 {
		digest = digestBytes(digest, b[from:])
	}
	return b, digest, err
}
