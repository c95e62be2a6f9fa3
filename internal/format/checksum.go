package format

import (
	"encoding/binary"
	"math/bits"
)

// Checksum returns Bob Jenkins' lookup3 hash of data with a seed of zero (I.A). It protects
// metadata and orders the names in dense groups and attributes.
func Checksum(data []byte) uint32 {
	a := 0xdeadbeef + uint32(len(data))
	b, c := a, a
	if len(data) == 0 {
		return c
	}
	le := binary.LittleEndian
	for ; len(data) > 12; data = data[12:] {
		a += le.Uint32(data)
		b += le.Uint32(data[4:])
		c += le.Uint32(data[8:])
		a, c = (a-c)^bits.RotateLeft32(c, 4), c+b
		b, a = (b-a)^bits.RotateLeft32(a, 6), a+c
		c, b = (c-b)^bits.RotateLeft32(b, 8), b+a
		a, c = (a-c)^bits.RotateLeft32(c, 16), c+b
		b, a = (b-a)^bits.RotateLeft32(a, 19), a+c
		c, b = (c-b)^bits.RotateLeft32(b, 4), b+a
	}
	var last [12]byte
	copy(last[:], data)
	a += le.Uint32(last[:])
	b += le.Uint32(last[4:])
	c += le.Uint32(last[8:])
	c = (c ^ b) - bits.RotateLeft32(b, 14)
	a = (a ^ c) - bits.RotateLeft32(c, 11)
	b = (b ^ a) - bits.RotateLeft32(a, 25)
	c = (c ^ b) - bits.RotateLeft32(b, 16)
	a = (a ^ c) - bits.RotateLeft32(c, 4)
	b = (b ^ a) - bits.RotateLeft32(a, 14)
	return (c ^ b) - bits.RotateLeft32(b, 24)
}

// Verify reports whether b ends with the checksum of the bytes before it.
func Verify(b []byte) bool {
	n := len(b) - 4
	return n >= 0 && Checksum(b[:n]) == binary.LittleEndian.Uint32(b[n:])
}

// AppendChecksum appends the checksum of b[from:].
func AppendChecksum(b []byte, from int) []byte {
	return binary.LittleEndian.AppendUint32(b, Checksum(b[from:]))
}
