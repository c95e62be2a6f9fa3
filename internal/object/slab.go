package object

import (
	"slices"
	"unsafe"
)

// slab carves many small slices from few allocations.
type slab[T any] struct {
	rest []T
	size int
}

// take returns n zero elements.
func (s *slab[T]) take(n int) []T {
	const most = 32 << 10
	if n > len(s.rest) {
		var element T
		s.size = min(2*s.size+4*n, most/int(unsafe.Sizeof(element)))
		if n > s.size/4 {
			return make([]T, n)
		}
		s.rest = make([]T, s.size)
	}
	taken := s.rest[:n:n]
	s.rest = s.rest[n:]
	return taken
}

// LargestScratch is the size past which an encoded message is kept rather than copied.
const LargestScratch = 64 << 10

// keep is lasting for bytes that were appended to g.scratch[:0].
func (g *Graph) keep(owner Kind, b []byte) []byte {
	if g.scratch = b[:0]; len(b) > LargestScratch {
		g.scratch = nil
	}
	return g.lasting(owner, b)
}

// lasting returns b as an object of some kind may hold it.
func (g *Graph) lasting(owner Kind, b []byte) []byte {
	if len(b) > LargestScratch {
		return slices.Clip(b)
	}
	kept := g.bytes[owner].take(len(b))
	copy(kept, b)
	return kept
}
