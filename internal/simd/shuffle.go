package simd

// tile is how many elements the plain loops move before changing plane, so that they stay in cache.
const tile = 512

// Shuffle splits src, a series of elements of size bytes, into size planes: plane j holds byte j of
// every element. Bytes after the last whole element are copied.
func Shuffle(dst, src []byte, size int) {
	n := wholeElements(dst, src, size)
	for lo := shuffleVector(dst, src, size, n); lo < n; lo += tile {
		hi := min(lo+tile, n)
		for j := range size {
			plane, in := dst[j*n+lo:j*n+hi], src[lo*size+j:]
			for i := range plane {
				plane[i] = in[i*size]
			}
		}
	}
}

// Unshuffle undoes Shuffle.
func Unshuffle(dst, src []byte, size int) {
	n := wholeElements(dst, src, size)
	for lo := unshuffleVector(dst, src, size, n); lo < n; lo += tile {
		hi := min(lo+tile, n)
		for j := range size {
			out := dst[lo*size+j:]
			for i, b := range src[j*n+lo : j*n+hi] {
				out[i*size] = b
			}
		}
	}
}

// wholeElements copies the bytes that shuffling leaves in place, and counts the elements before them.
func wholeElements(dst, src []byte, size int) int {
	n := 0
	if size > 1 {
		n = len(src) / size
	}
	_ = dst[:len(src):len(dst)] // the kernels do not check
	copy(dst[n*size:], src[n*size:])
	return n
}
