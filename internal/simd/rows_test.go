package simd

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"
)

func TestCopyRowsTouchesOnlyItsRows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		n, count := 1+r.IntN(300<<r.IntN(5)), 1+r.IntN(20)
		dstStep, srcStep := n+r.IntN(40), r.IntN(400)
		src, got := make([]byte, count*srcStep+n), make([]byte, count*dstStep+1)
		for i := range src {
			src[i] = byte(r.Uint32() | 1)
		}
		want := bytes.Clone(got)
		for i := range count {
			copy(want[1+i*dstStep:][:n], src[i*srcStep:])
		}
		if CopyRows(unsafe.Pointer(&got[1]), unsafe.Pointer(&src[0]), n, count, dstStep, srcStep, r.IntN(2) == 0); !bytes.Equal(got, want) {
			t.Fatalf("%d rows of %d bytes, %d and %d apart", count, n, dstStep, srcStep)
		}
	}
}
