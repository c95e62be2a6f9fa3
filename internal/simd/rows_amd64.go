//go:build !purego

package simd

import "unsafe"

//go:noescape
func copyRows(dst, src unsafe.Pointer, n, count, dstStep, srcStep, ahead int)

func copyRowsVector(dst, src unsafe.Pointer, n, count, dstStep, srcStep int) bool {
	const shortest, longest, bytesAhead = 64, 4096, 3072
	if !hasVectors || n < shortest || n > longest || count < 2 {
		return false
	}
	copyRows(dst, src, n, count, dstStep, srcStep, (bytesAhead+n-1)/n)
	return true
}
