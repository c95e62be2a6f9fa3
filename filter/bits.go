package filter

import (
	"encoding/binary"
	"math/bits"

	"github.com/h5/h5/internal/simd"
)

var (
	le = binary.LittleEndian
	be = binary.BigEndian
)

// bitReader reads fields with the most significant bit first. Past the end it reads zeros, so that
// callers need to check overrun only now and then.
type bitReader struct {
	data []byte
	pos  uint // in bits
}

// peekBits is how many of the bits that peek returns are always valid.
const peekBits = 56

func (r *bitReader) overrun() bool { return r.pos > 8*uint(len(r.data)) }

// peek returns the next bits at the top of a word.
func (r *bitReader) peek() uint64 {
	if at := r.pos / 8; at+8 <= uint(len(r.data)) {
		return be.Uint64(r.data[at:]) << (r.pos % 8)
	}
	var tail [8]byte
	copy(tail[:], r.data[min(r.pos/8, uint(len(r.data))):])
	return be.Uint64(tail[:]) << (r.pos % 8)
}

// read returns the next n bits, for n up to 64.
func (r *bitReader) read(n uint) uint64 {
	var high uint64
	if n > peekBits {
		n -= 32
		high = r.peek() >> 32 << n
		r.pos += 32
	}
	v := r.peek() >> (64 - n)
	r.pos += n
	return high | v
}

// readAll fills codes with fields of n bits each.
func (r *bitReader) readAll(codes []uint64, n uint) {
	data, pos, i := r.data, r.pos, 0
	for ; i < len(codes) && n-1 < peekBits && pos/8+8 <= uint(len(data)); i++ {
		codes[i] = be.Uint64(data[pos/8:pos/8+8]) << (pos % 8) >> ((64 - n) & 63)
		pos += n
	}
	for r.pos = pos; i < len(codes); i++ {
		codes[i] = r.read(n)
	}
}

// unary counts the zeros before the next one, and consumes both.
func (r *bitReader) unary() uint {
	for start := r.pos; !r.overrun(); r.pos += peekBits {
		if zeros := uint(bits.LeadingZeros64(r.peek())); zeros < peekBits {
			r.pos += zeros + 1
			return r.pos - start - 1
		}
	}
	return 0
}

// bitWriter appends fields with the most significant bit first.
type bitWriter struct {
	out     []byte
	pending uint64 // in its low n bits
	n       uint   // under 32
}

// write appends the low n bits of v, for n up to 64.
func (w *bitWriter) write(v uint64, n uint) {
	if n > 32 {
		w.write(v>>32, n-32)
		n = 32
	}
	w.pending = w.pending<<n | v&(1<<n-1)
	if w.n += n; w.n >= 32 {
		w.n -= 32
		w.out = be.AppendUint32(w.out, uint32(w.pending>>w.n))
	}
}

// finish pads with 1 to 8 zero bits, as libhdf5 does, and returns the output.
func (w *bitWriter) finish() []byte {
	return be.AppendUint32(w.out, uint32(w.pending<<(32-w.n)))[:len(w.out)+int(w.n/8)+1]
}

// loadLE reads a little-endian integer of 1, 2, 4 or 8 bytes.
func loadLE(b []byte, size int) uint64 {
	switch size {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(le.Uint16(b))
	case 4:
		return uint64(le.Uint32(b))
	}
	return le.Uint64(b)
}

// storeLE is the inverse of loadLE.
func storeLE(b []byte, size int, v uint64) {
	switch size {
	case 1:
		b[0] = byte(v)
	case 2:
		le.PutUint16(b, uint16(v))
	case 4:
		le.PutUint32(b, uint32(v))
	default:
		le.PutUint64(b, v)
	}
}

// storeAllLE stores a series of integers.
func storeAllLE[T uint32 | uint64](b []byte, size int, values []T) {
	switch size {
	case 1:
		for i, v := range values {
			b[i] = byte(v)
		}
	case 2:
		for i, v := range values {
			le.PutUint16(b[2*i:2*i+2], uint16(v))
		}
	default:
		for i, v := range values {
			storeLE(b[size*i:size*i+size], size, uint64(v))
		}
	}
}

func isWordSize(size int) bool { return size == 1 || size == 2 || size == 4 || size == 8 }

// swapWords reverses, in place, the bytes of each integer of 1, 2, 4 or 8 bytes.
func swapWords(b []byte, size int) {
	switch size {
	case 2:
		simd.Swap16(b, b)
	case 4:
		simd.Swap32(b, b)
	case 8:
		simd.Swap64(b, b)
	}
}
