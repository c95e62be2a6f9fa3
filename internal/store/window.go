package store

import (
	"cmp"
	"errors"
	"sync"
)

// Writing through the mapping or by calls. On ext4, for 2 MiB of new pages:
//
//	one call, after reserving the blocks   180 µs, one at a time for a file
//	a fault on a huge page, and a copy     350 µs, on any number of cores
//	faults where a call has been first   2,000 µs, since every page that the kernel adds is then small
//
// So the mapping is for runs too short for a call each, and for cores or ranks that write side by side.
const (
	// granule is the unit in which the file is made ready for mapped writes: one huge page.
	granule = 2 << 20
	// busy is the traffic at which dirtying a whole granule costs less than a system call a write.
	busy = 192 << 10
	// crowded is the traffic that repays the faults where a call has been first, and nobody can prime the pages.
	crowded = 4 * granule
	// worthMapping is the traffic in short runs that repays the first granule, and cutting the last down
	// at Close. Long runs make cheap calls, so for them it takes worthStreaming.
	worthMapping, worthStreaming = 8 << 20, 24 << 20
	// leastEffort is what any call costs, in bytes copied.
	leastEffort = 8 << 10
	// primedPerEffort is how many bytes of blank pages can be primed at the cost of a byte of effort on them.
	primedPerEffort = 3
	// mostAhead is how far blocks are reserved beyond calls that follow each other.
	mostAhead = 8 << 20
)

// usage is what this rank has written where, since the last sync.
type usage struct {
	mu       sync.Mutex
	readOnly bool               // the file system cannot reserve blocks, so a full disk would fault
	traffic  int                // of the whole file
	granules map[int]granuleUse // by file offset / granule
	streak   extent             // of the file, reserved for the latest calls
}

type granuleUse struct {
	traffic  int
	reserved int  // the file offset up to which it has disk blocks
	called   bool // a call has written there
	passed   bool // it is on its way to the disk
}

func (u *usage) of(g int) granuleUse {
	if u.granules == nil {
		u.granules = map[int]granuleUse{0: {called: true}} // by the superblock
	}
	return u.granules[g]
}

// forget starts the count again after a sync, which writes out every mapped page whole and
// makes the next store to it fault.
func (u *usage) forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.granules, u.traffic = nil, 0
}

// Window returns n bytes at addr as mapped memory, to be written under CatchFault. It returns nil
// where calls are the better or the only way. If the write leaves gaps, effort is what a call for
// each of its runs would cost, in bytes copied. Otherwise it is 0, and others must be writing too.
func (s *Store) Window(addr, n, effort int) []byte {
	if s.mapping.mapper == nil || n == 0 {
		return nil
	}
	lo, hi := s.base+addr, s.base+addr+n
	blank, _ := s.blanks.survey(lo, hi)
	reserved, traffic := s.prepare(lo, hi, effort, blank)
	if reserved == 0 || s.drainOver(addr, n) != nil {
		return nil
	}
	if blank > 0 {
		s.fillBlanks(lo, hi, reserved, effort == 0 || traffic >= granule/2)
	}
	s.noteWrite()
	s.blanks.note(lo, hi)
	return s.window(addr, n)
}

// fillBlanks primes the blank pages around a write, but for granules that can be huge pages and should.
func (s *Store) fillBlanks(lo, hi, reserved int, huge bool) {
	const around = 128 << 10
	for g := lo / granule * granule; g < hi; g += granule {
		if !huge || g+granule > reserved || !s.blanks.takeWhole(g) {
			s.prime(max(lo/around*around, g), min(alignUp(hi, around), g+granule, reserved))
		}
	}
}

// Whole reports whether a call on a range leaves no granule in part to the mapping.
func (s *Store) Whole(addr, n int) bool { return (s.base+addr)%granule == 0 && n%granule == 0 }

// Prepare announces that all of a range is about to be written.
func (s *Store) Prepare(addr, n int) {
	if s.MapsWrite(n) {
		s.prepare(s.base+addr, s.base+addr+n, 0, 0)
	}
}

// MapsWrite reports whether a write of n bytes without gaps is worth sharing among cores, through the mapping.
func (s *Store) MapsWrite(n int) bool {
	if s.mapping.mapper == nil || n < worthMapping {
		return false
	}
	u := &s.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	return !u.readOnly && (u.traffic+n)*s.comm.Size() >= worthStreaming
}

// reserveForCall reserves disk blocks under a long write by a call. That is quicker than the file
// system's reserving them a page at a time.
func (s *Store) reserveForCall(addr, n int) {
	u, lo, hi := &s.usage, s.base+addr, s.base+addr+n
	if n < busy || s.mapping.mapper == nil || addr+n <= s.space.publishedEnd() {
		return
	}
	u.mu.Lock()
	last, streak, from := u.of((hi-1)/granule), &u.streak, lo
	needless := u.readOnly || last.reserved >= hi
	if !needless {
		last.called = true
		u.granules[(hi-1)/granule] = last
		if end := streak.addr + streak.size; lo < streak.addr || lo > end {
			*streak = extent{lo, n}
		} else if needless = hi <= end; !needless {
			from, hi = end, max(hi, min(lo+min(2*streak.size, mostAhead), s.base+s.space.limit()))
			streak.size = hi - streak.addr
		}
	}
	u.mu.Unlock()
	if !needless {
		_ = s.mapping.mapper.Allocate(int64(from), int64(hi-from)) // the write meets the same error
	}
}

// prepare decides whether a write from file offset lo to hi, as described to Window and over so many blank bytes,
// goes through the mapping. If so, it reserves disk blocks, so that a full disk is an error rather than a fault,
// and returns the file offset that they reach, and the traffic to expect in a granule.
func (s *Store) prepare(lo, hi, effort, blank int) (reserved, traffic int) {
	u, n, first, last := &s.usage, hi-lo, lo/granule, (hi-1)/granule
	scattered := effort > 0 || n < pageSize/2 // a run this short is likely one of many on its page
	sure := !scattered && s.comm.Size() == 1  // the caller has other cores writing too
	effort = cmp.Or(effort, max(n, leastEffort))
	share := effort / (last - first + 1)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.readOnly || last > first+1 && share < busy {
		return 0, 0
	}
	ready, called, own := true, false, 0
	for g := first; g <= last; g++ {
		use := u.of(g)
		if use.traffic < crowded {
			use.traffic += share
			u.granules[g] = use
		}
		ready = ready && use.reserved >= min(hi, (g+1)*granule)
		own, called = max(own, use.traffic), called || use.called
	}
	traffic = max(u.of(first-1).traffic, effort, own)
	if !sure && blank > primedPerEffort*traffic || s.comm.Size() > 1 && scattered && called && last > 0 && own < crowded {
		return 0, 0
	}
	if !ready {
		u.traffic += effort
		worth := worthMapping
		if n >= busy {
			worth = worthStreaming
		}
		// Only a large file repays a huge page that lies partly past its contents. In a small one the reserve doubles.
		to := (last + 1) * granule
		if contents := s.base + s.space.limit(); last == 0 || contents < worthMapping && s.comm.Size() == 1 {
			to = min(to, max(contents, 2*u.of(last).reserved))
		}
		if sure || traffic >= busy && (scattered || u.traffic*s.comm.Size() >= worth) {
			err := s.mapping.mapper.Allocate(int64(first)*granule, int64(to-first*granule))
			ready, u.readOnly = err == nil, errors.Is(err, errors.ErrUnsupported)
		}
		for g := first; g <= last; g++ {
			use := u.granules[g]
			if use.called = use.called || !ready; ready {
				use.reserved = min(to, (g+1)*granule)
			}
			u.granules[g] = use
		}
	}
	if !ready || called && !scattered && !sure {
		return 0, 0
	}
	return u.granules[last].reserved, traffic
}

// Passed tells that a long write without gaps has covered a range. If the next commit will wait for the disk,
// the granules that end within it start on their way, once each.
func (s *Store) Passed(addr, n int) {
	file, ok := s.file.(interface{ StartSync(offset, length int64) })
	if !ok || !s.Mapped() || !s.durable(true) {
		return
	}
	u := &s.usage
	for g := (s.base + addr) / granule; (g+1)*granule <= s.base+addr+n; g++ {
		u.mu.Lock()
		use := u.of(g)
		again := use.passed
		use.passed = true
		u.granules[g] = use
		u.mu.Unlock()
		if !again {
			file.StartSync(int64(g)*granule, granule)
		}
	}
}
