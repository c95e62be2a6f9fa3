package simd

import "unsafe"

// CopyRows copies count rows of n bytes that start dstStep and srcStep bytes apart. Processors do
// not foresee the jump from row to row, so the kernel asks for the coming rows itself.
func CopyRows(dst, src unsafe.Pointer, n, count, dstStep, srcStep int) {
	if copyRowsVector(dst, src, n, count, dstStep, srcStep) {
		return
	}
	for i := range count {
		copy(unsafe.Slice((*byte)(unsafe.Add(dst, i*dstStep)), n), unsafe.Slice((*byte)(unsafe.Add(src, i*srcStep)), n))
	}
}
