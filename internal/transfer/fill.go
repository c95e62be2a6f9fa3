package transfer

import (
	"bytes"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// fillValue is one unwritten element, or nil if that is all zeros.
type fillValue []byte

func fillOf(d *object.Dataset) fillValue {
	f := &d.Fill
	if f.WriteTime == format.FillNever || len(f.Value) != d.Type.Size() || allZero(f.Value) {
		return nil
	}
	return f.Value
}

// spread sets b, a whole number of elements, to the fill value.
func (f fillValue) spread(b []byte) {
	if f == nil {
		clear(b)
		return
	}
	for n := copy(b, f); n < len(b); n *= 2 {
		copy(b[n:], b[:n])
	}
}

func allZero(b []byte) bool { return len(bytes.TrimLeft(b, "\x00")) == 0 }
