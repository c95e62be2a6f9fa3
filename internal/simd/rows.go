package simd

import "unsafe"

// CopyRows copies count rows of n bytes that start dstStep and srcStep bytes apart. Processors do
// not foresee the jump from row to row, so the kernel asks for the coming rows itself. If large is
// set, long rows bypass the cache, as in CopyLarge.
func CopyRows(dst, src unsafe.Pointer, n, count, dstStep, srcStep int, large bool) {
	for i := rowsVector(dst, src, n, count, dstStep, srcStep, large); i < count; i++ {
		copy(unsafe.Slice((*byte)(unsafe.Add(dst, i*dstStep)), n), unsafe.Slice((*byte)(unsafe.Add(src, i*srcStep)), n))
	}
}
