package heap

import (
	"errors"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/store"
)

// A collection is freed whole, with the last of its objects. One that dies sooner stays as it is
// but for a mark in the reserved bytes of its header (specification III.E), which no reader looks
// at, so that a later writer knows of the death too.
const (
	deadMark   = "dead"
	deadMarkAt = 4
)

// Bury gives up objects of the collection at addr, which nothing points at after the commit under
// way. If that leaves none, it returns the collection's size, for the caller to free; otherwise 0.
// A damaged collection is left alone.
func (r *GlobalReader) Bury(addr int, indexes map[int]bool) (size int, err error) {
	c, err := r.open(addr)
	var dying []int
	lives := false
	if err == nil {
		err = r.scan(c, c.header, func(index, pos int) bool {
			if indexes[index] {
				dying = append(dying, addr+pos+deadMarkAt)
			} else if string(c.data[pos+deadMarkAt:][:len(deadMark)]) != deadMark {
				lives = true
			}
			return !lives || len(dying) < len(indexes)
		})
	}
	switch {
	case errors.Is(err, errs.ErrCorrupt), err == nil && len(dying) != len(indexes):
		return 0, nil
	case err != nil:
		return 0, err
	case !lives:
		return c.size, nil
	}
	for _, at := range dying {
		for _, part := range splitAtSector(r.s.Base()+at, []byte(deadMark)) {
			if err := r.s.Flip(store.Note, at, part); err != nil {
				return 0, err
			}
			at += len(part)
		}
	}
	return 0, nil
}

func splitAtSector(offset int, b []byte) [][]byte {
	if room := store.SectorSize - offset%store.SectorSize; room < len(b) {
		return [][]byte{b[:room], b[room:]}
	}
	return [][]byte{b}
}
