package convert

import (
	"math/bits"
	"sync"
	"unsafe"
)

// blockLen elements of 8 bytes stay in the first-level cache between two stages.
const blockLen = 1024

type block [blockLen]uint64

var blocks = sync.Pool{New: func() any { return new(block) }}

// chain runs first into a block of values of midSize <= 8 bytes, and second out of it.
func chain(first kernel, midSize int, second kernel) kernel {
	return func(env *Env, dst, src span, n int) error {
		b := blocks.Get().(*block)
		defer blocks.Put(b)
		mid := span{unsafe.Pointer(b), midSize}
		for i := 0; i < n; i += blockLen {
			count := min(blockLen, n-i)
			if err := first(env, mid, src.from(i), count); err != nil {
				return err
			}
			if err := second(env, dst.from(i), mid, count); err != nil {
				return err
			}
		}
		return nil
	}
}

// copyStep copies elements of size bytes that hold no pointers.
func copyStep(size int) step {
	scattered := func(dst, src span, n int) {
		for i := range n {
			copy(dst.bytes(i, size), src.bytes(i, size))
		}
	}
	switch size {
	case 1:
		scattered = copyEach[uint8]
	case 2:
		scattered = copyEach[uint16]
	case 4:
		scattered = copyEach[uint32]
	case 8:
		scattered = copyEach[uint64]
	case 12:
		scattered = copyEach[[3]uint32]
	case 16:
		scattered = copyEach[[2]uint64]
	case 24:
		scattered = copyEach[[3]uint64]
	}
	return step{identity: true, run: func(_ *Env, dst, src span, n int) error {
		if dst.step == size && src.step == size {
			copy(dst.bytes(0, n*size), src.bytes(0, n*size))
		} else {
			scattered(dst, src, n)
		}
		return nil
	}}
}

func copyEach[T any](dst, src span, n int) {
	for d, s := 0, 0; n > 0; d, s, n = d+dst.step, s+src.step, n-1 {
		*(*T)(unsafe.Add(dst.p, d)) = *(*T)(unsafe.Add(src.p, s))
	}
}

// copyPairs copies each element and another at the given distances from it.
func copyPairs[T uint32 | uint64](dstGap, srcGap int) kernel {
	return func(_ *Env, dst, src span, n int) error {
		dst2, src2 := dst.member(dstGap).p, src.member(srcGap).p
		for d, s := 0, 0; n > 0; d, s, n = d+dst.step, s+src.step, n-1 {
			*(*T)(unsafe.Add(dst.p, d)), *(*T)(unsafe.Add(dst2, d)) = *(*T)(unsafe.Add(src.p, s)), *(*T)(unsafe.Add(src2, s))
		}
		return nil
	}
}

func clearEach(dst span, size, n int) {
	if dst.step == size {
		clear(dst.bytes(0, n*size))
		return
	}
	for i := range n {
		clear(dst.bytes(i, size))
	}
}

// swaps reverse the bytes of elements, by size.
var swaps = [...]kernel{2: swap16, 4: swap32, 8: swap64}

func swap16(_ *Env, dst, src span, n int) error {
	i := 0
	if dst.step == 2 && src.step == 2 {
		four := func(w uint64) uint64 {
			const low = 0x00ff00ff00ff00ff
			return w&low<<8 | w>>8&low
		}
		for ; i+16 <= n; i += 16 {
			d, s := (*[4]uint64)(unsafe.Add(dst.p, 2*i)), (*[4]uint64)(unsafe.Add(src.p, 2*i))
			d[0], d[1], d[2], d[3] = four(s[0]), four(s[1]), four(s[2]), four(s[3])
		}
	}
	for ; i < n; i++ {
		*(*uint16)(dst.at(i)) = bits.ReverseBytes16(*(*uint16)(src.at(i)))
	}
	return nil
}

func swap32(_ *Env, dst, src span, n int) error {
	i := 0
	if dst.step == 4 && src.step == 4 {
		two := func(w uint64) uint64 { return bits.RotateLeft64(bits.ReverseBytes64(w), 32) }
		for ; i+8 <= n; i += 8 {
			d, s := (*[4]uint64)(unsafe.Add(dst.p, 4*i)), (*[4]uint64)(unsafe.Add(src.p, 4*i))
			d[0], d[1], d[2], d[3] = two(s[0]), two(s[1]), two(s[2]), two(s[3])
		}
	}
	for ; i < n; i++ {
		*(*uint32)(dst.at(i)) = bits.ReverseBytes32(*(*uint32)(src.at(i)))
	}
	return nil
}

func swap64(_ *Env, dst, src span, n int) error {
	for i := range n {
		*(*uint64)(dst.at(i)) = bits.ReverseBytes64(*(*uint64)(src.at(i)))
	}
	return nil
}
