package simd

// BitShuffle splits src, a series of elements of size bytes, into 8*size planes: plane 8j+k holds
// bit k of byte j of every element, lowest bit first. The number of elements must be a positive
// multiple of 8. tmp is working space as long as src.
func BitShuffle(dst, src, tmp []byte, size int) {
	tmp = tmp[:len(src)]
	Shuffle(tmp, src, size)
	transposeBits(tmp)
	for at, n := 0, len(src)/size; at < len(src); at += n {
		Shuffle(dst[at:], tmp[at:at+n], 8)
	}
}

// BitUnshuffle undoes BitShuffle.
func BitUnshuffle(dst, src, tmp []byte, size int) {
	tmp = tmp[:len(src)]
	for at, n := 0, len(src)/size; at < len(src); at += n {
		Unshuffle(tmp[at:], src[at:at+n], 8)
	}
	transposeBits(tmp)
	Unshuffle(dst, tmp, size)
}

// transposeBits moves, in each 8 bytes, bit k of byte j to bit j of byte k. It swaps the
// off-diagonal blocks of side 1, 2 and 4.
func transposeBits(b []byte) {
	for i := transposeVector(b); i < len(b); i += 8 {
		x := le.Uint64(b[i:])
		t := (x ^ x>>7) & 0x00aa00aa00aa00aa
		x ^= t ^ t<<7
		t = (x ^ x>>14) & 0x0000cccc0000cccc
		x ^= t ^ t<<14
		t = (x ^ x>>28) & 0x00000000f0f0f0f0
		le.PutUint64(b[i:], x^t^t<<28)
	}
}
