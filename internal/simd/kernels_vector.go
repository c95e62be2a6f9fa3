//go:build !purego && (amd64 || arm64)

package simd

import "unsafe"

// Each hook gives whole vectors to a kernel, and returns how much it did: elements for the
// shuffles, rows for rows, otherwise bytes. Kernels need a positive count.

// A kernel cannot be interrupted, so it gets at most this many bytes or elements at a time, lest it
// hold up the garbage collector and with it every goroutine.
const maxCall = 1 << 20

// usable rounds n down to a multiple of step, a power of two. It is 0 without the instructions.
func usable(n, step int) int {
	if !hasVectors {
		return 0
	}
	return n &^ (step - 1)
}

func copyVector(dst, src []byte) int {
	const line, least = 64, 512
	if len(src) < least || !hasVectors {
		return 0
	}
	head := copy(dst[:-uintptr(unsafe.Pointer(&dst[0]))%line], src)
	end := head + usable(len(src)-head, 2*line)
	for at := head; at < end; at += maxCall {
		stream(&dst[at], &src[at], min(end-at, maxCall))
	}
	return end
}

func rowsVector(dst, src unsafe.Pointer, n, count, dstStep, srcStep int, large bool) int {
	const shortest, longest, shortestStreamed, bytesAhead = 64, 4096, 512, 3072
	kernel, ahead := copyRows, bytesAhead
	switch {
	case !hasVectors || n < shortest || count < 2:
		return 0
	case large && n >= shortestStreamed:
		kernel, ahead = streamRows, bytesAhead/2
	case n > longest:
		return 0
	}
	most := max(maxCall/n, 1)
	for i := 0; i < count; i += most {
		kernel(unsafe.Add(dst, i*dstStep), unsafe.Add(src, i*srcStep), n, min(most, count-i), dstStep, srcStep, (ahead+n-1)/n)
	}
	return count
}

// reversals holds, by element size, the source of each of 16 bytes.
var reversals = [9][16]byte{
	2: {1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14},
	4: {3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12},
	8: {7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8},
}

func swapVector(dst, src []byte, size int) int {
	end := usable(len(src), 32)
	for at := 0; at < end; at += maxCall {
		permute(&dst[at], &src[at], min(end-at, maxCall), &reversals[size])
	}
	return end
}

// A planeKernel moves count elements between their own array and planes that are stride bytes apart.
type planeKernel func(elements, planes *byte, count, stride int)

var (
	shuffles   = [9]planeKernel{2: shuffle2, 4: shuffle4, 8: shuffle8}
	unshuffles = [9]planeKernel{2: unshuffle2, 4: unshuffle4, 8: unshuffle8}
)

func shuffleVector(dst, src []byte, size, n int) int { return movePlanes(&shuffles, src, dst, size, n) }

func unshuffleVector(dst, src []byte, size, n int) int {
	return movePlanes(&unshuffles, dst, src, size, n)
}

func movePlanes(kernels *[9]planeKernel, elements, planes []byte, size, n int) int {
	if size >= len(kernels) || kernels[size] == nil {
		return 0
	}
	end := usable(n, 32)
	for at := 0; at < end; at += maxCall {
		kernels[size](&elements[at*size], &planes[at], min(end-at, maxCall), n)
	}
	return end
}

func transposeVector(b []byte) int {
	end := usable(len(b), 32)
	for at := 0; at < end; at += maxCall {
		transpose(&b[at], min(end-at, maxCall))
	}
	return end
}

// lanes holds a checksum's two sums for each of 16 interleaved series of values.
type lanes struct{ sum, sums [16]uint32 }

// total gives the two sums of the one series that the lanes interleave.
func (l *lanes) total() (sum, sums uint64) {
	for j, s := range l.sum {
		sum += uint64(s)
		sums += 16*uint64(l.sums[j]) - uint64(j)*uint64(s)
	}
	return sum, sums
}

func fletcherVector(data []byte) (done int, sum, sums uint64) {
	if done = usable(len(data), 32); done > 0 {
		var l lanes
		sumWords(&l, &data[0], done)
		sum, sums = l.total()
	}
	return done, sum, sums
}

func adlerVector(data []byte) (done int, sum, sums uint64) {
	if done = usable(len(data), 32); done > 0 {
		sum, sums = sumBytes(&data[0], done)
	}
	return done, sum, sums
}

//go:noescape
func permute(dst, src *byte, n int, order *[16]byte)

//go:noescape
func transpose(b *byte, n int)

//go:noescape
func sumWords(l *lanes, data *byte, n int)

//go:noescape
func stream(dst, src *byte, n int)

func copyRows(dst, src unsafe.Pointer, n, count, dstStep, srcStep, ahead int)
func streamRows(dst, src unsafe.Pointer, n, count, dstStep, srcStep, ahead int)

func shuffle2(elements, planes *byte, count, stride int)
func shuffle4(elements, planes *byte, count, stride int)
func shuffle8(elements, planes *byte, count, stride int)
func unshuffle2(elements, planes *byte, count, stride int)
func unshuffle4(elements, planes *byte, count, stride int)
func unshuffle8(elements, planes *byte, count, stride int)
