package heap

import (
	"cmp"
	"errors"
	"maps"
	"math/bits"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/store"
)

// A collection is freed whole, with the last of its objects. One that dies sooner stays as it is
// but for a mark in the reserved bytes of its header (specification III.E), which no reader looks
// at, so that a later writer knows of the death too.
const (
	deadMark   = "dead"
	deadMarkAt = 4
	// mostMarked bounds the sectors that one commit marks. The objects in any others are leaked.
	mostMarked = 1 << 15
)

// Objects is a set of global heap objects. Its zero value is empty.
type Objects struct {
	words map[objectWord]*uint64
	at    objectWord // of last
	last  *uint64
}

// objectWord names 64 objects of a collection.
type objectWord struct{ addr, number int }

func (o *Objects) word(at objectWord, create bool) *uint64 {
	if o.last != nil && o.at == at {
		return o.last
	}
	word := o.words[at]
	if word == nil && create {
		if word = new(uint64); o.words == nil {
			o.words = map[objectWord]*uint64{}
		}
		o.words[at] = word
	}
	o.at, o.last = at, word
	return word
}

// Set puts an object in the set or takes it out, and reports whether that is a change.
func (o *Objects) Set(addr, index int, in bool) (changed bool) {
	word, bit := o.word(objectWord{addr, index >> 6}, in), uint64(1)<<(index&63)
	if changed = word != nil && (*word&bit != 0) != in; changed {
		*word ^= bit
	}
	return changed
}

func (o *Objects) has(addr, index int) bool {
	word := o.word(objectWord{addr, index >> 6}, false)
	return word != nil && *word>>(index&63)&1 != 0
}

// Empty reports whether the set holds no object.
func (o *Objects) Empty() bool {
	for _, word := range o.words {
		if *word != 0 {
			return false
		}
	}
	return true
}

// Add puts all of another set in o.
func (o *Objects) Add(other *Objects) {
	for at, word := range other.words {
		*o.word(at, true) |= *word
	}
}

// Subtract takes all of another set out of o.
func (o *Objects) Subtract(other *Objects) {
	for at, word := range o.words {
		if theirs := other.words[at]; theirs != nil {
			*word &^= *theirs
		}
	}
}

// Counts returns how many of the objects each collection holds.
func (o *Objects) Counts() map[int]int {
	counts := map[int]int{}
	for at, word := range o.words {
		if *word != 0 {
			counts[at.addr] += bits.OnesCount64(*word)
		}
	}
	return counts
}

// Span returns the size of the collections that hold the objects.
func (r *GlobalReader) Span(objects *Objects) (bytes int, err error) {
	for addr := range objects.Counts() {
		c, err := r.open(addr)
		if err != nil {
			return 0, err
		}
		bytes += c.size
	}
	return bytes, nil
}

// Bury gives up objects that nothing points at after the commit under way, and tells free of each
// collection that this leaves with none. It leaves alone one that is damaged, and stops at one that
// cannot be read.
func (r *GlobalReader) Bury(dead *Objects, free func(addr, size int)) error {
	counts, marked := dead.Counts(), 0
	var dying []int // positions in the collection
	for _, addr := range slices.Sorted(maps.Keys(counts)) {
		c, err := r.open(addr)
		count, lives := counts[addr], false
		if dying = dying[:0]; err == nil {
			err = r.scan(c, c.header, func(index, pos int) bool {
				if dead.has(addr, index) {
					dying = append(dying, pos)
				} else if string(c.data[pos+deadMarkAt:][:len(deadMark)]) != deadMark {
					lives = true
				}
				return !lives || len(dying) < count
			})
		}
		switch {
		case errors.Is(err, errs.ErrCorrupt), err == nil && len(dying) != count:
		case err != nil:
			return err
		case !lives:
			free(addr, c.size)
		case marked < mostMarked:
			sectors, err := r.mark(c, dying)
			if marked += sectors; err != nil {
				return err
			}
		}
	}
	return nil
}

// mark queues the marks of the objects at ascending positions, with one flip for each sector.
func (r *GlobalReader) mark(c *collection, positions []int) (sectors int, err error) {
	var from int
	var flip []byte
	sector := func(pos int) int { return (r.s.Base() + c.addr + pos) / store.SectorSize }
	queue := func() { sectors, err = sectors+1, cmp.Or(err, r.s.Flip(store.Note, c.addr+from, flip)) }
	for _, pos := range positions {
		for i := range len(deadMark) {
			at := pos + deadMarkAt + i
			if len(flip) > 0 && sector(at) != sector(from) {
				queue()
				flip = flip[:0]
			}
			if len(flip) == 0 {
				from = at
			}
			flip = append(append(flip, c.data[from+len(flip):at]...), deadMark[i])
		}
	}
	queue()
	return sectors, err
}
