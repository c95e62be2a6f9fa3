package transfer

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func advisePages(b []byte) {
	const huge = 2 << 20
	page, advice := os.Getpagesize(), unix.MADV_POPULATE_WRITE
	if len(b) >= 4*huge {
		page, advice = huge, unix.MADV_HUGEPAGE
	}
	b = b[-uintptr(unsafe.Pointer(&b[0]))%uintptr(page):]
	_ = unix.Madvise(b[:len(b)/page*page], advice) // only advice
}
