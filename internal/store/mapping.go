package store

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/vfs"
)

const (
	// granule is the unit in which the file is made ready for mapped writes: one huge page.
	granule = 2 << 20
	// busy is the traffic at which dirtying a whole granule costs less than a system call a write.
	busy = 192 << 10
	// worthMapping is the traffic in short runs that repays the first granule, and cutting the last down
	// at Close. Long runs make cheap calls, so for them it takes worthStreaming.
	worthMapping, worthStreaming = 8 << 20, 24 << 20
	// leastEffort is what any call costs, in bytes copied.
	leastEffort = 8 << 10
	// primedPerEffort is how many bytes of blank pages can be primed for each byte's worth of calls that write into them.
	primedPerEffort = 3
	// A writer's mapping reaches this far past the file, so that it is seldom replaced.
	writerReach = 1 << 30
)

// mapping is the file in this process's address space, where the storage allows that.
type mapping struct {
	mapper  vfs.Mapper // nil if the file cannot be mapped
	current atomic.Pointer[[]byte]

	mu       sync.Mutex
	readOnly bool               // the file system cannot reserve blocks, so a full disk would fault
	traffic  int                // of the whole file, by this rank
	granules map[int]granuleUse // by file offset / granule
}

type granuleUse struct {
	traffic  int
	reserved int // the file offset up to which it has disk blocks
	// called is set once a call has written there. The kernel then keeps it in small pages, which take
	// several times as long to map.
	called bool
}

// Mapped reports whether the file lives in this machine's page cache and can be mapped.
func (s *Store) Mapped() bool { return s.mapping.mapper != nil }

func (s *Store) startMapping() {
	s.mapping.mapper, _ = s.file.(vfs.Mapper)
	if s.mapping.mapper != nil && s.reach(s.base+int(s.size.Load())) == nil {
		s.mapping.mapper = nil
	}
}

// reach returns a mapping of at least the first end bytes of the file, or nil.
func (s *Store) reach(end int) []byte {
	m := &s.mapping
	if b := m.current.Load(); b != nil && end <= len(*b) {
		return *b
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	length := max(end, 1)
	if b := m.current.Load(); b != nil {
		if end <= len(*b) {
			return *b
		}
		length *= 2
	}
	if s.Writable() {
		length += writerReach
	}
	b, err := m.mapper.Map(length)
	if err != nil {
		return nil
	}
	m.current.Store(&b)
	return b
}

// View returns n bytes at addr as mapped memory, to be read under CatchFault. It returns nil if
// they cannot be mapped; ReadAt then reads them or says why not.
func (s *Store) View(addr, n int) []byte {
	if s.mapping.mapper == nil || addr < 0 || s.drainOver(addr, n) != nil || !s.Holds(addr, n) {
		return nil
	}
	return s.window(addr, n)
}

func (s *Store) window(addr, n int) []byte {
	end := s.base + addr + n
	if b := s.reach(end); b != nil {
		return b[end-n : end : end]
	}
	return nil
}

// Window returns n bytes at addr as mapped memory, to be written under CatchFault. It returns nil
// where calls are the better or the only way. If the write leaves gaps, effort is what a call for
// each of its runs would cost, in bytes copied; otherwise it is 0.
func (s *Store) Window(addr, n, effort int) []byte {
	if s.mapping.mapper == nil || n == 0 {
		return nil
	}
	lo, hi, blank := s.base+addr, s.base+addr+n, 0
	if effort > 0 {
		blank, _ = s.blanks.survey(lo, hi)
	}
	reserved, traffic := s.prepare(addr, n, effort, blank)
	if reserved == 0 || s.drainOver(addr, n) != nil {
		return nil
	}
	if blank > 0 {
		s.fillBlanks(lo, hi, reserved, traffic)
	}
	s.noteWrite()
	s.blanks.note(lo, hi)
	return s.window(addr, n)
}

// fillBlanks primes the blank pages around a write with gaps, but for granules that are better as huge pages.
func (s *Store) fillBlanks(lo, hi, reserved, traffic int) {
	const around = 128 << 10
	for g := lo / granule * granule; g < hi; g += granule {
		if blank, _ := s.blanks.survey(g, g+granule); blank == granule && g+granule <= reserved && traffic >= granule/2 {
			s.blanks.note(g, g+granule)
		} else {
			s.prime(max(lo/around*around, g), min(alignUp(hi, around), g+granule, reserved))
		}
	}
}

// Cached reports whether the bytes around addr, of which there is a View, are probably in memory.
func (s *Store) Cached(addr int) bool {
	pager, ok := s.file.(vfs.Pager)
	page := (s.base + addr) &^ (os.Getpagesize() - 1)
	return !ok || pager.Cached(s.reach(page + 1)[page:])
}

// Leave unmaps the granules that end within a range which a long write has passed. Close would
// otherwise have to, on one core.
func (s *Store) Leave(addr, n int) {
	lo, hi := (s.base+addr)/granule*granule, (s.base+addr+n)/granule*granule
	if pager, ok := s.file.(vfs.Pager); ok && lo < hi {
		pager.Leave(s.reach(hi)[lo:hi])
	}
}

// Prepare announces that all of a range is about to be written.
func (s *Store) Prepare(addr, n int) {
	if s.mapping.mapper != nil && n >= worthMapping && s.MapsWrite(n) {
		s.prepare(addr, n, 0, 0)
	}
}

// MapsWrite reports whether a write of a whole range is likely to go through the mapping.
func (s *Store) MapsWrite(n int) bool {
	m := &s.mapping
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.readOnly && (m.traffic+n)*s.comm.Size() >= worthStreaming
}

// reserveForCall reserves disk blocks under a long write by a call. That is quicker than the file
// system's reserving them a page at a time.
func (s *Store) reserveForCall(addr, n int) {
	m, end := &s.mapping, s.base+addr+n
	if n < busy || m.mapper == nil || addr+n <= s.space.publishedEnd() {
		return
	}
	m.mu.Lock()
	last := m.use((end - 1) / granule)
	needless := m.readOnly || last.reserved >= end
	if !needless {
		last.called = true
		m.granules[(end-1)/granule] = last
	}
	m.mu.Unlock()
	if !needless {
		_ = m.mapper.Allocate(int64(end-n), int64(n)) // the write meets the same error
	}
}

func (m *mapping) use(g int) granuleUse {
	if m.granules == nil {
		m.granules = map[int]granuleUse{0: {called: true}} // by the superblock
	}
	return m.granules[g]
}

// prepare decides whether a write, as described to Window and with so many blank bytes under it, goes through
// the mapping. If so, it reserves disk blocks, so that a full disk is an error rather than a fault, and returns
// the file offset that they reach, and the traffic to expect in a granule.
func (s *Store) prepare(addr, n, effort, blank int) (reserved, traffic int) {
	m, end := &s.mapping, s.base+addr+n
	first, last := (s.base+addr)/granule, (end-1)/granule
	scattered := effort > 0 || n < pageSize/2 // a run this short is likely one of many on its page
	effort = max(cmp.Or(effort, n), leastEffort)
	share := effort / (last - first + 1)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.readOnly || last > first+1 && share < busy {
		return 0, 0
	}
	ready, called := true, false
	traffic = max(m.use(first-1).traffic, effort)
	for g := first; g <= last; g++ {
		use := m.use(g)
		if use.traffic < granule {
			use.traffic += share
			m.granules[g] = use
		}
		ready = ready && use.reserved >= min(end, (g+1)*granule)
		traffic, called = max(traffic, use.traffic), called || use.called
	}
	if blank > primedPerEffort*traffic {
		return 0, 0
	}
	if !ready {
		m.traffic += effort
		worth := worthMapping
		if n >= busy {
			worth = worthStreaming
		}
		// Only a stream repays a huge page that lies partly past the file's contents. Otherwise the reserve doubles.
		to, streams := (last+1)*granule, m.traffic*s.comm.Size() >= worth
		if !streams || last == 0 || scattered && s.space.limit() < worthMapping {
			to = min(to, max(s.base+s.space.limit(), 2*m.use(last).reserved))
		}
		if traffic >= busy && (scattered || streams && !called) {
			err := m.mapper.Allocate(int64(first)*granule, int64(to-first*granule))
			ready, m.readOnly = err == nil, errors.Is(err, errors.ErrUnsupported)
		}
		for g := first; g <= last; g++ {
			use := m.granules[g]
			if use.called = use.called || !ready; ready {
				use.reserved = min(to, (g+1)*granule)
			}
			m.granules[g] = use
		}
	}
	if !ready || called && !scattered {
		return 0, 0
	}
	return m.granules[last].reserved, traffic
}

// forgetTraffic starts the count again after a sync, which writes out every mapped page whole and
// makes the next store to it fault.
func (m *mapping) forgetTraffic() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.granules, m.traffic = nil, 0
}
