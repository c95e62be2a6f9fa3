package simd

// Both checksums keep a sum of the input and a sum of those sums. A vector kernel takes a block of
// whole vectors and returns the two sums as if they started at zero.

// Adler32 returns the checksum that ends a zlib stream (RFC 1950).
func Adler32(data []byte) uint32 {
	const modulus = 65521
	const block = 32 << 10 // the kernels' 32-bit lanes cannot overflow on this much
	a, b := uint64(1), uint64(0)
	for len(data) > 0 {
		part := data[:min(len(data), block)]
		data = data[len(part):]
		done, sum, sums := adlerVector(part)
		a, b = a+sum, b+a*uint64(done)+sums
		for part = part[done:]; len(part) >= 4; part = part[4:] {
			w, x, y, z := uint64(part[0]), uint64(part[1]), uint64(part[2]), uint64(part[3])
			a, b = a+(w+x+y+z), b+4*a+(4*w+3*x+2*y+z)
		}
		for _, x := range part {
			a += uint64(x)
			b += a
		}
		a, b = a%modulus, b%modulus
	}
	return uint32(b<<16 | a)
}

// Fletcher32 returns HDF5's Fletcher checksum: over big-endian 16-bit words, with an odd last byte
// as the high half of one more.
func Fletcher32(data []byte) uint32 {
	const block = 4 << 10 // the kernels' 32-bit lanes cannot overflow on this much
	var a, b uint64
	for len(data) > 0 {
		part := data[:min(len(data), block)]
		data = data[len(part):]
		done, sum, sums := fletcherVector(part)
		a, b = a+sum, b+a*uint64(done/2)+sums
		for part = part[done:]; len(part) >= 2; part = part[2:] {
			a += uint64(part[0])<<8 | uint64(part[1])
			b += a
		}
		if len(part) == 1 {
			a += uint64(part[0]) << 8
			b += a
		}
		a, b = fold(a), fold(b)
	}
	return uint32(b<<16 | a)
}

// fold reduces x modulo 65535 as one's complement addition does: only zero gives zero.
func fold(x uint64) uint64 {
	if x == 0 {
		return 0
	}
	return (x-1)%65535 + 1
}
