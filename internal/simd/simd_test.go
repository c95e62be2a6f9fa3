package simd

import (
	"bytes"
	"fmt"
	"hash/adler32"
	"math/rand/v2"
	"slices"
	"testing"
)

// Every function is compared with a one-line model. Lengths straddle the vector widths, so the
// kernels and the plain loops both run; with the purego tag the plain loops run alone.
var lengths = []int{0, 1, 2, 3, 7, 8, 31, 32, 33, 63, 64, 65, 127, 255, 256, 511, 512, 700, 4095, 4096, 4097, 70001, 2<<20 + 77}

func random(n int) []byte {
	b := make([]byte, n+3)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(b)
	return b[3:] // unaligned
}

// check runs fn on a destination inside a larger buffer, whose margins must stay as they were.
func check(t *testing.T, name string, want []byte, fn func(dst []byte)) {
	t.Helper()
	margin := bytes.Repeat([]byte{0xa5}, 257+len(want)%64)
	buf := slices.Concat(margin, make([]byte, len(want)), margin)
	fn(buf[len(margin) : len(margin)+len(want)])
	if !bytes.Equal(buf, slices.Concat(margin, want, margin)) {
		t.Errorf("%s of %d bytes differs from the model", name, len(want))
	}
}

func TestCopyLargeCopiesWhatBothHold(t *testing.T) {
	for _, n := range lengths {
		src := random(n + 200)
		check(t, "CopyLarge", src[:n], func(dst []byte) { CopyLarge(dst, src) })
		check(t, "CopyLarge", append(src[:n:n], 0, 0), func(dst []byte) { CopyLarge(dst, src[:n]) })
	}
}

func TestSwapsReverseEachElement(t *testing.T) {
	for size, swap := range map[int]func(dst, src []byte){2: Swap16, 4: Swap32, 8: Swap64} {
		for _, n := range lengths {
			src := random(n / size * size)
			want := slices.Clone(src)
			for element := range slices.Chunk(want, size) {
				slices.Reverse(element)
			}
			check(t, fmt.Sprint("swap ", size), want, func(dst []byte) { swap(dst, src) })
			check(t, fmt.Sprint("swap in place ", size), want, func(dst []byte) { copy(dst, src); swap(dst, dst) })
		}
	}
}

func TestShuffleGroupsBytesIntoPlanes(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 8, 12, 16, 300} {
		for _, n := range lengths {
			src := random(n)
			want, count := slices.Clone(src), n/size
			for i := range count * size {
				want[i%size*count+i/size] = src[i]
			}
			check(t, fmt.Sprint("Shuffle ", size), want, func(dst []byte) { Shuffle(dst, src, size) })
			check(t, fmt.Sprint("Unshuffle ", size), src, func(dst []byte) { Unshuffle(dst, want, size) })
		}
	}
}

func TestBitShuffleGroupsBitsIntoPlanes(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 8} {
		for _, count := range []int{8, 24, 256, 264, 2048, 5000} {
			src := random(count * size)
			want, tmp := make([]byte, len(src)), make([]byte, len(src))
			for i := range 8 * len(src) {
				to := i%(8*size)*count + i/(8*size)
				want[to/8] |= src[i/8] >> (i % 8) & 1 << (to % 8)
			}
			check(t, fmt.Sprint("BitShuffle ", size), want, func(dst []byte) { BitShuffle(dst, src, tmp, size) })
			check(t, fmt.Sprint("BitUnshuffle ", size), src, func(dst []byte) { BitUnshuffle(dst, want, tmp, size) })
		}
	}
}

func modelFletcher32(data []byte) uint32 {
	var a, b uint32
	for word := range slices.Chunk(append(slices.Clone(data), make([]byte, len(data)%2)...), 2) {
		a += uint32(word[0])<<8 | uint32(word[1])
		a = a&0xffff + a>>16
		b += a
		b = b&0xffff + b>>16
	}
	return b<<16 | a
}

func TestChecksumsMatchTheirDefinitions(t *testing.T) {
	for _, n := range lengths {
		for _, data := range [][]byte{random(n), make([]byte, n), bytes.Repeat([]byte{0xff}, n)} {
			if got, want := Adler32(data), adler32.Checksum(data); got != want {
				t.Errorf("Adler32 of %d bytes is %#x, want %#x", n, got, want)
			}
			if got, want := Fletcher32(data), modelFletcher32(data); got != want {
				t.Errorf("Fletcher32 of %d bytes is %#x, want %#x", n, got, want)
			}
		}
	}
}

func BenchmarkKernels(b *testing.B) {
	const n = 1 << 20
	dst, src, tmp := make([]byte, n), slices.Clone(random(n)), make([]byte, n)
	run := func(name string, fn func()) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(n)
			for b.Loop() {
				fn()
			}
		})
	}
	run("CopyLarge", func() { CopyLarge(dst, src) })
	run("Swap32", func() { Swap32(dst, src) })
	run("Adler32", func() { Adler32(src) })
	run("Fletcher32", func() { Fletcher32(src) })
	for _, size := range []int{2, 4, 8, 12} {
		run(fmt.Sprint("Shuffle", size), func() { Shuffle(dst, src, size) })
		run(fmt.Sprint("Unshuffle", size), func() { Unshuffle(dst, src, size) })
	}
	run("BitUnshuffle4", func() { BitUnshuffle(dst, src, tmp, 4) })
}
