package convert

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/h5/h5/dtype"
)

// bitString is a little-endian number of any size. Bit 0 is the least significant.
type bitString []byte

// ones has the n <= 64 low bits set.
func ones(n int) uint64 { return math.MaxUint64 >> uint(64-n) }

// loadWord reads a number of at most 8 bytes.
func loadWord(b []byte, order dtype.ByteOrder) uint64 {
	var w uint64
	switch len(b) {
	case 2:
		w = uint64(binary.LittleEndian.Uint16(b))
	case 4:
		w = uint64(binary.LittleEndian.Uint32(b))
	case 8:
		w = binary.LittleEndian.Uint64(b)
	default:
		for i, c := range b {
			w |= uint64(c) << (8 * i)
		}
	}
	if order == dtype.BigEndian {
		return bits.ReverseBytes64(w) >> (64 - 8*len(b))
	}
	return w
}

// storeWord is the reverse of loadWord.
func storeWord(b []byte, order dtype.ByteOrder, w uint64) {
	if order == dtype.BigEndian {
		w = bits.ReverseBytes64(w) >> (64 - 8*len(b))
	}
	switch len(b) {
	case 2:
		binary.LittleEndian.PutUint16(b, uint16(w))
	case 4:
		binary.LittleEndian.PutUint32(b, uint32(w))
	default:
		for i := range b {
			b[i] = byte(w >> (8 * i))
		}
	}
}

// reorder turns b from the given order to little-endian, or back.
func reorder(b []byte, order dtype.ByteOrder) {
	if order == dtype.LittleEndian {
		return
	}
	slices.Reverse(b)
	if order == dtype.VAX {
		for i := 0; i < len(b); i += 2 {
			b[i], b[i+1] = b[i+1], b[i]
		}
	}
}

// slack is the spare capacity that get and or need after a bitString.
const slack = 16

func newBitString(size int) bitString { return make(bitString, size, size+slack) }

// get returns n <= 64 bits.
func (b bitString) get(offset, n int) uint64 {
	w, shift := b[offset>>6<<3:][:slack], uint(offset&63)
	return (binary.LittleEndian.Uint64(w)>>shift | binary.LittleEndian.Uint64(w[8:])<<(64-shift)) & ones(n)
}

// or sets the bits of v, moved up by offset.
func (b bitString) or(offset int, v uint64) {
	w, shift := b[offset>>6<<3:][:slack], uint(offset&63)
	binary.LittleEndian.PutUint64(w, binary.LittleEndian.Uint64(w)|v<<shift)
	binary.LittleEndian.PutUint64(w[8:], binary.LittleEndian.Uint64(w[8:])|v>>(64-shift))
}

// flip inverts n bits.
func (b bitString) flip(offset, n int) {
	for i := offset; i < offset+n; i++ {
		b[i>>3] ^= 1 << (i & 7)
	}
}

// length is the number of bits in a field up to its highest set one.
func (b bitString) length(offset, n int) int {
	for n > 0 {
		part := min(n, 64)
		n -= part
		if w := b.get(offset+n, part); w != 0 {
			return n + bits.Len64(w)
		}
	}
	return 0
}

// negate replaces a field with its two's complement: every bit above the lowest
// set one flips.
func (b bitString) negate(offset, n int) {
	for i := range n {
		if b.get(offset+i, 1) == 1 {
			b.flip(offset+i+1, n-i-1)
			return
		}
	}
}

// background returns an element that is zero but for its padding bits.
func background(size, offset, precision int, lowPad, highPad bool) bitString {
	b := newBitString(size)
	if lowPad {
		b.flip(0, offset)
	}
	if highPad {
		b.flip(offset+precision, 8*size-offset-precision)
	}
	return b
}

func integerBackground(t dtype.Integer) bitString {
	return background(t.Bytes, t.Offset, t.Precision, t.LowPad, t.HighPad)
}

func floatBackground(t dtype.Float) bitString {
	b := background(t.Bytes, t.Offset, t.Precision, t.LowPad, t.HighPad)
	if t.InnerPad {
		b.flip(t.Offset, t.Precision)
	}
	for _, field := range [...][2]int{{t.SignBit, 1}, {t.ExpOffset, t.ExpBits}, {t.MantOffset, t.MantBits}} {
		for i := field[0]; i < field[0]+field[1]; i++ {
			b[i>>3] &^= 1 << (i & 7)
		}
	}
	return b
}
