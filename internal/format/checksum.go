package format

import (
	"encoding/binary"
	"math/bits"
)

// ChecksumBlock is how many bytes the checksum takes in at a time.
const ChecksumBlock = 12

const checksumSeed = 0xdeadbeef

// Checksum returns Bob Jenkins' lookup3 hash of data with a seed of zero (I.A). It protects
// metadata and orders the names in dense groups and attributes.
func Checksum(data []byte) uint32 {
	if len(data) == 0 {
		return checksumSeed
	}
	whole := (len(data) - 1) / ChecksumBlock * ChecksumBlock
	a, b, c := mixBlocks(data[:whole], len(data))
	le := binary.LittleEndian
	var last [ChecksumBlock]byte
	copy(last[:], data[whole:])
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

// mixBlocks returns the state after the whole blocks that start some data of the given size.
func mixBlocks(data []byte, size int) (a, b, c uint32) {
	a = checksumSeed + uint32(size)
	b, c = a, a
	le := binary.LittleEndian
	for ; len(data) >= ChecksumBlock; data = data[ChecksumBlock:] {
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
	return a, b, c
}

// MatchChecksum gives data the checksum of old, which is as long. It sets the block that starts at a
// multiple of ChecksumBlock so that both have the same state there, and copies what follows from old.
func MatchChecksum(data, old []byte, block int) {
	a, b, c := mixBlocks(data[:block], len(data))
	x, y, z := mixBlocks(old[:block], len(old))
	copy(data[block:], old[block:])
	for i, lack := range [...]uint32{x - a, y - b, z - c} {
		word := data[block+4*i:]
		binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)+lack)
	}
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
