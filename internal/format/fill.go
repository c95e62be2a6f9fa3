package format

// AllocTime is when libhdf5 gives a dataset its storage.
type AllocTime int

// The allocation times.
const (
	AllocDefault AllocTime = iota // by the layout
	AllocEarly
	AllocLate
	AllocIncremental
)

// WriteTime is when fresh storage is set to the fill value.
type WriteTime int

// The fill times.
const (
	FillOnAlloc WriteTime = iota
	FillNever
	FillIfSet // on allocation, if the value is Defined
)

// FillValue is what unwritten elements hold (IV.A.2.f).
type FillValue struct {
	AllocTime AllocTime
	WriteTime WriteTime
	Defined   bool   // Value is stored; without one, elements are zero bytes
	Value     []byte // one element of the dataset's type
	Undefined bool   // the creator asked for no fill value, not even zeros
}

const (
	fillUndefined = 1 << 4
	fillHasValue  = 1 << 5
)

// DecodeFillValue reads a fill value message of version 1 to 3.
func DecodeFillValue(b []byte, s Sizes) (FillValue, error) {
	c := NewCursor(b, s)
	var f FillValue
	var stored bool
	if c.version(1, 3) < 3 {
		f.AllocTime, f.WriteTime = AllocTime(c.U8()&3), WriteTime(c.U8()&3)
		stored = c.U8() != 0
		f.Undefined = !stored
	} else {
		flags := c.flags(0x3f)
		f.AllocTime, f.WriteTime = AllocTime(flags&3), WriteTime(flags>>2&3)
		f.Undefined = flags&fillUndefined != 0
		if stored = flags&fillHasValue != 0; stored && f.Undefined {
			c.corrupt("the value is both given and undefined")
		}
	}
	if stored {
		f.decodeValue(&c)
	}
	return f, c.errorIn("fill value message")
}

// DecodeOldFillValue reads the message of IV.A.2.e, which counts only if the newer one is absent.
func DecodeOldFillValue(b []byte, s Sizes) (FillValue, error) {
	c := NewCursor(b, s)
	f := FillValue{WriteTime: FillIfSet}
	f.decodeValue(&c)
	return f, c.errorIn("old fill value message")
}

func (f *FillValue) decodeValue(c *Cursor) {
	size := int(int32(c.U32()))
	if f.Defined, f.Undefined = size > 0, size < 0; f.Defined {
		f.Value = c.Bytes(size)
	}
}

// Append encodes the message in version 3.
func (f FillValue) Append(b []byte) []byte {
	flags := int(f.AllocTime) | int(f.WriteTime)<<2
	if len(f.Value) == 0 {
		return append(b, 3, byte(flags|flag(f.Undefined, fillUndefined)))
	}
	return append(AppendUint(append(b, 3, byte(flags|fillHasValue)), len(f.Value), 4), f.Value...)
}
