package transfer

import "unsafe"

// Make returns a slice for a read to fill. Faulting in a large one page by page would take several
// times as long as the read, so it asks for huge pages, or for all pages at once.
func Make[T any](n int) []T {
	buf := make([]T, n)
	if bytes := n * int(unsafe.Sizeof(buf[0])); bytes >= 256<<10 {
		advisePages(unsafe.Slice((*byte)(unsafe.Pointer(&buf[0])), bytes))
	}
	return buf
}
