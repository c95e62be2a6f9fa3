// Package recycle passes buffers from one use to the next, across files. Faulting in fresh memory
// takes as long as compressing into it.
package recycle

import (
	"math/bits"
	"sync"
)

const (
	least = 1 << 10 // smaller buffers are left to the allocator
	steps = 8       // sizes for each doubling
)

var pools [64 * steps]sync.Pool

// class returns the pool for n bytes, and the capacity of its buffers.
func class(n int) (pool *sync.Pool, size int) {
	shift := bits.Len(uint(n-1)) - 4
	step := (n-1)>>shift + 1 // from steps+1 to 2*steps
	return &pools[shift*steps+step-steps-1], step << shift
}

// Get returns n bytes with arbitrary contents.
func Get(n int) []byte {
	if n < least {
		return make([]byte, n)
	}
	pool, size := class(n)
	if b, ok := pool.Get().(*[]byte); ok {
		return (*b)[:n]
	}
	return make([]byte, n, size)
}

// Clone returns a copy of b.
func Clone(b []byte) []byte { return append(Get(len(b))[:0], b...) }

// Put offers a buffer that nothing uses any more.
func Put(b []byte) {
	if cap(b) >= least {
		if pool, size := class(cap(b)); size == cap(b) {
			kept := b // so that a buffer which is passed over costs no allocation
			pool.Put(&kept)
		}
	}
}

// Grow is slices.Grow for a buffer that nothing else uses.
func Grow(b []byte, n int) []byte {
	if n <= cap(b)-len(b) {
		return b
	}
	grown := append(Get(1 << bits.Len(uint(max(len(b)+n, 2*cap(b), least)-1)))[:0], b...)
	Put(b)
	return grown
}
