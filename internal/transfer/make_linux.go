package transfer

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func adviseHuge(b []byte) {
	const huge = 2 << 20
	b = b[-uintptr(unsafe.Pointer(&b[0]))%huge:]
	_ = unix.Madvise(b[:len(b)/huge*huge], unix.MADV_HUGEPAGE) // only advice
}
