package store

import (
	"iter"
	"math/bits"
	"sync"
)

// blanks knows which pages a lone writer has never written. Reading such a page, by a call or by a
// fault, has the kernel make a small page of zeros, at six times the cost of writing it among others.
type blanks struct {
	from int // the file offset of the first page that started blank; 0 where other ranks write too

	mu      sync.Mutex
	written map[int]*pageSet // by granule
}

type pageSet [granule / pageSize / 64]uint64

// allPages stands for every granule that has been written whole.
var allPages = pageSet{}.inverse()

func (p pageSet) inverse() *pageSet {
	for i := range p {
		p[i] = ^p[i]
	}
	return &p
}

var zeros [granule]byte

func (b *blanks) tracks(end int) bool { return b.from > 0 && end > b.from }

// note records that file offsets from lo to hi are about to be written.
func (b *blanks) note(lo, hi int) {
	if b.tracks(hi) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.mark(lo, hi)
	}
}

func (b *blanks) mark(lo, hi int) {
	const perGranule = granule / pageSize
	if b.written == nil {
		b.written = map[int]*pageSet{}
	}
	for page, end := lo/pageSize, (hi+pageSize-1)/pageSize; page < end; {
		g := page / perGranule
		set, stop := b.written[g], min(end, (g+1)*perGranule)
		if set == allPages || stop-page == perGranule {
			b.written[g], page = allPages, stop
			continue
		}
		if set == nil {
			set = new(pageSet)
			b.written[g] = set
		}
		for page < stop {
			n := min(64-page%64, stop-page)
			set[page%perGranule/64] |= ^uint64(0) >> (64 - n) << (page % 64)
			page += n
		}
		if *set == *allPages {
			b.written[g] = allPages
		}
	}
}

// next returns the first offset from at on whose page is blank, or is not; or hi if none before that is.
func (b *blanks) next(at, hi int, blank bool) int {
	for at < hi {
		page, word := at/pageSize, uint64(0)
		if set := b.written[at/granule]; set != nil {
			word = set[page/64%len(set)]
		}
		if blank {
			word = ^word
		}
		if word >>= page % 64; word != 0 {
			return min(max(at, (page+bits.TrailingZeros64(word))*pageSize), hi)
		}
		at = (page/64 + 1) * 64 * pageSize
	}
	return hi
}

// ranges yields the blank parts of the file from lo to hi. The caller holds b.mu.
func (b *blanks) ranges(lo, hi int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for at := b.next(max(lo, b.from), hi, true); at < hi; at = b.next(at, hi, true) {
			start := at
			if at = b.next(at, hi, false); !yield(start, at) {
				return
			}
		}
	}
}

// survey returns how many bytes from lo to hi are blank, and where a blank end of them starts.
func (b *blanks) survey(lo, hi int) (count, tail int) {
	if tail = hi; !b.tracks(hi) {
		return 0, tail
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for from, to := range b.ranges(lo, hi) {
		if count += to - from; to == hi {
			tail = from
		}
	}
	return count, tail
}

// Blank reports whether some of a range is known never to have been written.
func (s *Store) Blank(addr, n int) bool {
	count, _ := s.blanks.survey(s.base+addr, s.base+addr+n)
	return count > 0
}

// takeWhole notes the granule at a file offset as written, if all of it is blank.
func (b *blanks) takeWhole(at int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	whole := at >= b.from && b.written[at/granule] == nil
	if whole {
		b.mark(at, at+granule)
	}
	return whole
}

// prime writes zeros to the blank pages from file offset lo to hi, which lie in one granule and have disk blocks,
// so that they are cheap to map. It is only a help, so it stops at a failure.
func (s *Store) prime(lo, hi int) {
	b := &s.blanks
	b.mu.Lock() // until the zeros are written, or they might land on another goroutine's bytes
	defer b.mu.Unlock()
	for from, to := range b.ranges(lo, hi) {
		if _, err := s.file.WriteAt(zeros[:to-from], int64(from)); err != nil {
			return
		}
		b.mark(from, to)
	}
}
