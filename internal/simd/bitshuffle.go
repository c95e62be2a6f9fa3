package simd

// BitShuffle splits src, a series of elements of size bytes, into 8*size planes: plane 8j+k holds
// bit k of byte j of every element, lowest bit first. The number of elements must be a multiple of
// 8. tmp is working space as long as src.
func BitShuffle(dst, src, tmp []byte, size int) {
	if size > 1 {
		Shuffle(tmp, src, size)
		src = tmp[:len(src)]
	}
	n := len(src) / size
	for at := 0; at < len(src); at += n {
		splitBits(dst[at:at+n], src[at:at+n])
	}
}

// BitUnshuffle undoes BitShuffle.
func BitUnshuffle(dst, src, tmp []byte, size int) {
	if size == 1 {
		tmp = dst
	}
	n := len(src) / size
	for at := 0; at < len(src); at += n {
		// Gathering one byte from each of 8 planes leaves an 8x8 matrix of bits to transpose.
		plane := tmp[at : at+n]
		Unshuffle(plane, src[at:at+n], 8)
		for i := transposeVector(plane); i < n; i += 8 {
			le.PutUint64(plane[i:], transpose8x8(le.Uint64(plane[i:])))
		}
	}
	if size > 1 {
		Unshuffle(dst, tmp[:len(src)], size)
	}
}

func splitBits(dst, src []byte) {
	n := len(src) / 8
	for i := splitBitsVector(dst, src) / 8; i < n; i++ {
		x := transpose8x8(le.Uint64(src[8*i:]))
		for k := range 8 {
			dst[k*n+i] = byte(x >> (8 * k))
		}
	}
}

// transpose8x8 moves bit k of byte j to bit j of byte k, by swapping blocks of side 1, 2 and 4.
func transpose8x8(x uint64) uint64 {
	t := (x ^ x>>7) & 0x00aa00aa00aa00aa
	x ^= t ^ t<<7
	t = (x ^ x>>14) & 0x0000cccc0000cccc
	x ^= t ^ t<<14
	t = (x ^ x>>28) & 0x00000000f0f0f0f0
	return x ^ t ^ t<<28
}
