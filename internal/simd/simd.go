// Package simd holds the byte-moving loops that decide h5's speed.
//
// Each function hands as much of its input as it can to a vector kernel (AVX2 if the processor has
// it, NEON on arm64) and finishes in plain Go. The purego build tag leaves only the plain Go.
// Unless a function says otherwise, dst must be at least as long as src and must not overlap it.
package simd

import (
	"encoding/binary"
	"math/bits"
)

// CopyLarge is copy for data that will not be read again soon: its stores bypass the cache, which
// is faster once a transfer is larger than the cache. It copies as much as both slices hold.
func CopyLarge(dst, src []byte) {
	n := min(len(dst), len(src))
	done := copyVector(dst[:n], src[:n])
	copy(dst[done:], src[done:])
}

// Swap16 reverses the bytes of each 2-byte element. dst may be src itself.
func Swap16(dst, src []byte) {
	for i := swapVector(dst[:len(src):len(dst)], src, 2); i+2 <= len(src); i += 2 {
		dst[i], dst[i+1] = src[i+1], src[i]
	}
}

// Swap32 reverses the bytes of each 4-byte element. dst may be src itself.
func Swap32(dst, src []byte) {
	for i := swapVector(dst[:len(src):len(dst)], src, 4); i+4 <= len(src); i += 4 {
		le.PutUint32(dst[i:], bits.ReverseBytes32(le.Uint32(src[i:])))
	}
}

// Swap64 reverses the bytes of each 8-byte element. dst may be src itself.
func Swap64(dst, src []byte) {
	for i := swapVector(dst[:len(src):len(dst)], src, 8); i+8 <= len(src); i += 8 {
		le.PutUint64(dst[i:], bits.ReverseBytes64(le.Uint64(src[i:])))
	}
}

var le = binary.LittleEndian
