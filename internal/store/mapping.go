package store

import (
	"os"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/vfs"
)

// A writer's mapping reaches this far past the file, so that it is seldom replaced.
const writerReach = 1 << 30

// mapping is the file in this process's address space, where the storage allows that.
type mapping struct {
	mapper  vfs.Mapper // nil if the file cannot be mapped
	current atomic.Pointer[[]byte]
	forgone atomic.Int64 // the effort of the reads that were left to calls
	mu      sync.Mutex
}

// Mapped reports whether the file lives in this machine's page cache and can be mapped.
func (s *Store) Mapped() bool { return s.mapping.mapper != nil }

func (s *Store) startMapping() {
	s.mapping.mapper, _ = s.file.(vfs.Mapper)
	if file, ok := s.file.(interface{ Mappable() bool }); ok && file.Mappable() {
		return // a file that is hardly used never will be
	}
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
// they cannot be mapped, or not yet with gain; ReadAt then reads them or says why not.
func (s *Store) View(addr, n int) []byte {
	if s.mapping.mapper == nil || addr < 0 || !s.viewPays(n) || s.drainOver(addr, n) != nil || !s.Holds(addr, n) {
		return nil
	}
	return s.window(addr, n)
}

// viewPays reports whether calls have cost as much as the faults that would replace them. Short reads
// of a large file are likely to lie far apart, and so take a fault each, which costs four calls.
func (s *Store) viewPays(n int) bool {
	const least, bringUp, most = 256 << 10, 1 << 20, 8 << 20
	due := int64(bringUp)
	if n <= 2*leastEffort {
		due = min(max(s.size.Load()/16, least), most)
	}
	spent := &s.mapping.forgone
	return spent.Load() > due || spent.Add(int64(min(max(n, leastEffort), most))) > due
}

func (s *Store) window(addr, n int) []byte {
	end := s.base + addr + n
	if b := s.reach(end); b != nil {
		return b[end-n : end : end]
	}
	return nil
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
