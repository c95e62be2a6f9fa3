package store

import (
	"encoding/binary"
	"slices"

	"github.com/h5/h5/internal/format"
)

// The trailer carries free space from one writer to the next. It is the last thing before the
// end-of-file address, and nothing points at it, so to other software it is unused space:
//
//	(address, size)...  own address  extent count  "h5free\x00\x01"  lookup3 checksum
//
// All are 8 bytes, little-endian, but the 4-byte checksum. libhdf5 never reuses space that it did
// not free itself, so the list stays true after it has edited the file; if it appends, the trailer
// is no longer found and the space is merely lost.
const (
	trailerMagic = "h5free\x00\x01"
	trailerTail  = 8 + 8 + len(trailerMagic) + 4
	// leastWorthKeeping spares a file that was written once a trailer for its crumbs.
	leastWorthKeeping = 64 << 10
)

func trailerSize(extents int) int { return 16*extents + trailerTail }

func encodeTrailer(addr int, free []extent) []byte {
	b := make([]byte, 0, trailerSize(len(free)))
	for _, e := range free {
		b = format.AppendUint(format.AppendUint(b, e.addr, 8), e.size, 8)
	}
	b = format.AppendUint(format.AppendUint(b, addr, 8), len(free), 8)
	return format.AppendChecksum(append(b, trailerMagic...), 0)
}

// readTrailer returns where the trailer that ends at end lies, and what it lists, or nothing.
func (s *Store) readTrailer(end int) (extent, []extent, error) {
	if end < trailerTail || end > s.Size() {
		return extent{}, nil, nil
	}
	tail, err := s.Read(end-trailerTail, trailerTail)
	if err != nil || string(tail[16:16+len(trailerMagic)]) != trailerMagic {
		return extent{}, nil, err
	}
	number := func(b []byte) int { return int(binary.LittleEndian.Uint64(b)) }
	addr, count := number(tail), number(tail[8:])
	if count < 0 || count > maxExtents || addr <= 0 || addr != end-trailerSize(count) {
		return extent{}, nil, nil
	}
	b, err := s.Read(addr, end-addr)
	if err != nil || !format.Verify(b) {
		return extent{}, nil, err
	}
	free := make([]extent, count)
	for i := range free {
		e := extent{number(b[16*i:]), number(b[16*i+8:])}
		if e.addr <= 0 || e.size <= 0 || e.size > addr-e.addr {
			return extent{}, nil, nil
		}
		free[i] = e
	}
	return extent{addr, end - addr}, free, nil
}

// VisitFree lists the space that the last writer left as free.
func (s *Store) VisitFree(visit Visit) error {
	at, free, err := s.readTrailer(s.endAddress())
	if at.size > 0 {
		visit("free-space list", at.addr, at.size)
	}
	for _, e := range free {
		visit("free space", e.addr, e.size)
	}
	return err
}

// planTrailer allocates the trailer of a closing file and returns its address and contents, which
// are true only once the commit is complete.
func (s *Store) planTrailer() (int, []byte) {
	a, old := &s.space, s.commit.trailer
	free := slices.Concat(a.takeFree(), a.spare, a.waiting, a.retired, []extent{a.slab})
	if old.size > 0 && old.addr+old.size == a.limit() {
		a.end.Store(int64(old.addr))
	} else {
		free = append(free, old)
	}
	free = coalesce(free)
	total := 0
	for _, e := range free {
		total += e.size
	}
	if total == 0 || s.opts.Mode == Create && total < leastWorthKeeping {
		return 0, nil
	}
	addr := a.extend(trailerSize(len(free)), 1, s.base)
	return addr, encodeTrailer(addr, free)
}
