package format

import (
	"bytes"
	"math/bits"
	"sync"

	"github.com/h5/h5/dtype"
)

// Class bits of the numeric types (IV.A.2.d).
const (
	numberBigEndian = 1 << 0
	numberLowPad    = 1 << 1
	numberHighPad   = 1 << 2
	integerSigned   = 1 << 3
	floatInnerPad   = 1 << 3
	floatVAX        = 1 << 6
)

func (h typeHeader) order() dtype.ByteOrder {
	if h.has(numberBigEndian) {
		return dtype.BigEndian
	}
	return dtype.LittleEndian
}

func numberBits(order dtype.ByteOrder, lowPad, highPad bool) int {
	return flag(order != dtype.LittleEndian, numberBigEndian) | flag(lowPad, numberLowPad) | flag(highPad, numberHighPad)
}

// integer reads the properties that integers, bit fields and floats begin with.
func (c *Cursor) integer(h typeHeader) dtype.Integer {
	offset := c.U16()
	return dtype.Integer{
		Bytes: h.size, Order: h.order(), Signed: h.has(integerSigned),
		Offset: offset, Precision: c.within("precision", c.U16(), 1, 8*h.size-offset),
		LowPad: h.has(numberLowPad), HighPad: h.has(numberHighPad),
	}
}

func (c *Cursor) float(h typeHeader) dtype.Float {
	i, width := c.integer(h), 8*h.size
	t := dtype.Float{
		Bytes: i.Bytes, Order: i.Order, Offset: i.Offset, Precision: i.Precision,
		LowPad: i.LowPad, HighPad: i.HighPad, InnerPad: h.has(floatInnerPad),
		SignBit: c.within("sign position", h.bits>>8&0xff, 0, width-1),
		Norm:    dtype.Norm(c.within("normalisation", h.bits>>4&3, 0, int(dtype.NormImplied))),
	}
	if h.version >= typePacked && h.has(floatVAX) {
		if t.Order = dtype.VAX; !h.has(numberBigEndian) || h.size%2 != 0 {
			c.corrupt("bad byte order")
		}
	}
	t.ExpOffset = c.U8()
	t.ExpBits = c.within("exponent size", c.U8(), 1, width-t.ExpOffset)
	t.MantOffset = c.U8()
	t.MantBits = c.within("mantissa size", c.U8(), 1, width-t.MantOffset)
	t.Bias = c.U32()
	return t
}

func appendFloat(b []byte, t dtype.Float) (_ []byte, version, bits int) {
	version = typeOriginal
	bits = numberBits(t.Order, t.LowPad, t.HighPad) | flag(t.InnerPad, floatInnerPad) | int(t.Norm)<<4 | t.SignBit<<8
	if t.Order == dtype.VAX {
		version, bits = typePacked, bits|floatVAX
	}
	b = appendUints(b, []int{t.Offset, t.Precision}, 2)
	b = append(b, byte(t.ExpOffset), byte(t.ExpBits), byte(t.MantOffset), byte(t.MantBits))
	return AppendUint(b, t.Bias, 4), version, bits
}

func (c *Cursor) reference(h typeHeader) dtype.Type {
	kind := dtype.RefKind(min(c.within("kind of reference", h.bits&0xf, 0, refAttribute), int(dtype.AnyRef)))
	t := dtype.Reference{Bytes: h.size, Kind: kind}
	if kind == dtype.AnyRef {
		c.within("version of references", h.bits>>4&0xf, refEncoding, refEncoding)
		t.Bytes = RefHeaderSize + 8 + c.sizes.Offset
	}
	c.within("size of a reference", t.Bytes, c.sizes.Offset+flag(kind == dtype.RegionRef, 4), t.Bytes)
	for _, known := range [...]dtype.Type{dtype.ObjectReference, dtype.RegionReference, dtype.AnyReference} {
		if known == t {
			return known
		}
	}
	return t
}

// Putting a struct in an interface allocates, so the common types are put in theirs only once.
var (
	commonIntegers = bothOrders(
		dtype.Uint8, dtype.Uint16, dtype.Uint32, dtype.Uint64, dtype.Int8, dtype.Int16, dtype.Int32, dtype.Int64)
	commonFloats = func() (all []encodedType) {
		for _, types := range bothOrders(dtype.Float64, dtype.Float32, dtype.Float16) {
			for _, t := range types {
				all = append(all, encodedType{AppendDatatype(nil, t), t})
			}
		}
		return all
	}()

	// commonTexts is indexed by padding, character set and size. Size zero stands for variable.
	commonTexts = sync.OnceValue(func() *[3][2][65]dtype.Type {
		var all [3][2][65]dtype.Type
		for pad := range all {
			for charset := range all[pad] {
				for size := range all[pad][charset] {
					t := dtype.Text{Bytes: size, Pad: dtype.Padding(pad), Charset: dtype.Charset(charset)}
					if size == 0 {
						t.Bytes, t.Variable = dtype.String.Size(), true
					}
					all[pad][charset][size] = t
				}
			}
		}
		return &all
	})
)

type encodedType struct {
	message []byte
	dtype.Type
}

func bothOrders(types ...dtype.Type) (by [dtype.VAX + 1][]dtype.Type) {
	by[dtype.LittleEndian] = types
	for _, t := range types {
		by[dtype.BigEndian] = append(by[dtype.BigEndian], dtype.WithOrder(t, dtype.BigEndian))
	}
	return by
}

func boxInteger(t dtype.Integer) dtype.Type {
	if known := commonIntegers[t.Order][bits.TrailingZeros(uint(t.Bytes))&3+flag(t.Signed, 4)]; known == t {
		return known
	}
	return t
}

// boxedFloat is float, but knows the common ones by their bytes, which spares checking each field.
func (c *Cursor) boxedFloat(h typeHeader) dtype.Type {
	for _, known := range commonFloats {
		if bytes.HasPrefix(c.b[c.pos-typeHeaderSize:], known.message) {
			c.Skip(len(known.message) - typeHeaderSize)
			return known.Type
		}
	}
	return c.float(h)
}

// boxText returns a string type. The low two groups of four bits give its padding and character set.
func boxText(size int, variable bool, bits int) dtype.Type {
	pad, charset, slot := bits&0xf, bits>>4&0xf, flag(!variable, size)
	t := dtype.Text{Bytes: size, Variable: variable, Pad: dtype.Padding(pad), Charset: dtype.Charset(charset)}
	if all := commonTexts(); pad < len(all) && charset < len(all[0]) && slot < len(all[0][0]) {
		if known := all[pad][charset][slot]; known == t {
			return known
		}
	}
	return t
}
