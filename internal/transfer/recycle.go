package transfer

import (
	"math/bits"
	"sync"
)

// spare holds large buffers between exchanges, by the bit length of the size that they were made for.
// Faulting in fresh memory takes as long as compressing into it.
var spare [64]sync.Pool

const leastRecycled = 32 << 10

// recycled returns an empty buffer that probably has room for about n bytes.
func recycled(n int) []byte {
	if n < leastRecycled {
		return nil
	}
	class := bits.Len(uint(n - 1))
	if b, ok := spare[class].Get().(*[]byte); ok {
		return (*b)[:0]
	}
	return make([]byte, 0, 1<<class+1<<class>>4)
}

// recycle offers a buffer that nothing uses any more.
func recycle(b []byte) {
	if cap(b) >= leastRecycled {
		spare[bits.Len(uint(cap(b)))-1].Put(&b)
	}
}
