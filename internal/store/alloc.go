package store

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

const (
	// AnchorSize is the size of a block that stays at its address and changes by flips.
	AnchorSize = 256
	// SectorSize is the largest aligned write that storage is assumed to make whole or not at all.
	SectorSize = 512

	pageSize     = 4096
	maxSlab      = 16 << 10
	maxExtents   = 1 << 16 // the smallest beyond this many are forgotten
	sharedExtent = 512     // free extents that every rank may allocate from
	sharedCrumbs = 32      // the same, once only those smaller than an anchor are left
)

type extent struct{ addr, size int }

// allocator hands out addresses. Given the same state and calls it gives the same answers, which
// lets ranks allocate without communicating.
type allocator struct {
	mu        sync.Mutex
	end       atomic.Int64 // nothing is allocated at or past this
	published atomic.Int64 // end at the last commit
	dirtyEnd  int          // space at or past both this and end is known to be zeros
	slab      extent       // anchors yet to be handed out
	slabSize  int
	free      [64][]extent // by bit length of the size
	freeCount int
	unjoined  int         // bytes that a lone rank has freed at once since neighbours were last joined
	reused    map[int]int // sizes of the allocations made from free since the last commit

	// Only the committer has these.
	parked   []extent // free, but not offered to the other ranks
	spare    []extent // like parked, but too small to be shared at the last export; roughly largest first
	unsorted int      // grows with each export that leaves spare as it is
	retired  []extent // still reachable from the published file
	waiting  []extent // unreachable, but a reader may hold an older view
	waited   int      // bytes that joined waiting since the last look for readers

	tentative *[]extent // takes what is freed during an Attempt
}

func (a *allocator) limit() int        { return int(a.end.Load()) }
func (a *allocator) publishedEnd() int { return int(a.published.Load()) }

func alignUp(addr, align int) int { return (addr + align - 1) / align * align }

// Alloc returns the address of n bytes with arbitrary contents.
func (s *Store) Alloc(n int) int {
	addr, _ := s.alloc(n, 1)
	return addr
}

// AllocData returns the address of n bytes aligned for elements, and whether they are all zeros.
func (s *Store) AllocData(n int) (addr int, zeros bool) {
	switch {
	case s.opts.Align > 1 && n >= s.opts.Align/2:
		return s.alloc(n, s.opts.Align)
	case n >= 8*granule && s.space.limit() < granule: // the superblock keeps its granule from being one page
		return s.alloc(n, granule)
	case n > mostStaged:
		return s.alloc(n, pageSize)
	}
	return s.alloc(n, min(n&-n, 8))
}

// Reserve returns the address of n bytes of zeros that have never been used, if there are such.
func (s *Store) Reserve(n int) (addr int, ok bool) {
	a := &s.space
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.limit() < a.dirtyEnd || a.freeCount > 0 && a.largestClass() >= bits.Len(uint(n)) {
		return 0, false // freed space would go unused
	}
	return a.extend(n, max(s.opts.Align, 8), s.base), true
}

// AllocAnchor returns the address of AnchorSize bytes inside one sector.
func (s *Store) AllocAnchor() int {
	a := &s.space
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.slab.size == 0 {
		if addr, ok := a.reuse(AnchorSize, AnchorSize, s.base); ok {
			return addr
		}
		a.slabSize = min(max(2*a.slabSize, 2*AnchorSize), maxSlab)
		a.slab = extent{a.extend(a.slabSize, AnchorSize, s.base), a.slabSize}
	}
	addr := a.slab.addr
	a.slab = extent{addr + AnchorSize, a.slab.size - AnchorSize}
	return addr
}

func (s *Store) alloc(n, align int) (addr int, zeros bool) {
	a := &s.space
	a.mu.Lock()
	defer a.mu.Unlock()
	align = max(align, 1)
	if addr, ok := a.reuse(n, align, s.base); ok {
		return addr, false
	}
	if a.unjoined >= max(2*n, sortingCost*a.freeCount) {
		a.join(nil)
		if addr, ok := a.reuse(n, align, s.base); ok {
			return addr, false
		}
	}
	addr = a.extend(n, align, s.base)
	return addr, addr >= a.dirtyEnd
}

func (a *allocator) extend(n, align, base int) int {
	addr := alignUp(base+a.limit(), align) - base
	a.end.Store(int64(addr + n))
	return addr
}

// reuse takes n bytes from the smallest class of free extents that has room among its last few.
func (a *allocator) reuse(n, align, base int) (int, bool) {
	const tries = 16
	if a.freeCount == 0 || n == 0 {
		return 0, false
	}
	for class := bits.Len(uint(n)); class < len(a.free); class++ {
		list := a.free[class]
		for i := len(list) - 1; i >= max(len(list)-tries, 0); i-- {
			e := list[i]
			addr := alignUp(base+e.addr, align) - base
			if addr+n > e.addr+e.size {
				continue
			}
			a.free[class] = slices.Delete(list, i, i+1)
			a.freeCount--
			a.offer(extent{e.addr, addr - e.addr})
			a.offer(extent{addr + n, e.addr + e.size - addr - n})
			if a.reused == nil {
				a.reused = map[int]int{}
			}
			a.reused[addr] = max(a.reused[addr], n)
			return addr, true
		}
	}
	return 0, false
}

func (a *allocator) largestClass() int {
	class := len(a.free) - 1
	for class > 0 && len(a.free[class]) == 0 {
		class--
	}
	return class
}

func (a *allocator) offer(e extent) {
	if e.size > 0 {
		class := bits.Len(uint(e.size))
		a.free[class] = append(a.free[class], e)
		a.freeCount++
	}
}

// Old reports, alike on all ranks, whether addr lies in the part of the file that has been published.
func (s *Store) Old(addr int) bool { return addr < s.space.publishedEnd() }

// Fresh reports whether the allocation at addr was made since the last commit, so that nothing
// published points at it. False may also mean unknown.
func (s *Store) Fresh(addr int) bool {
	a := &s.space
	if addr >= a.publishedEnd() {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.reused[addr] > 0
}

// Free gives up n bytes at addr. Published space is reused only after the commit that drops it,
// and only once no reader can still be looking at it. Ranks other than the committer free nothing.
func (s *Store) Free(addr, n int) { s.free(addr, n, s.Fresh(addr)) }

// Attempt runs an edit that has the Store to itself, and frees what the edit frees only if it
// succeeds. Whatever it meant to replace is thus intact after a failure.
func (s *Store) Attempt(edit func() error) error {
	var freed []extent
	s.space.tentative = &freed
	err := edit()
	s.space.tentative = nil
	for i := 0; i < len(freed) && err == nil; i++ {
		s.Free(freed[i].addr, freed[i].size)
	}
	return err
}

// FreeAfterCommit is Free for a block that the commit under way points at for a time.
func (s *Store) FreeAfterCommit(addr, n int) { s.free(addr, n, false) }

func (s *Store) free(addr, n int, fresh bool) {
	a := &s.space
	if n <= 0 || addr <= 0 || n > a.limit()-addr || s.comm.Rank() != 0 {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.tentative != nil:
		*a.tentative = append(*a.tentative, extent{addr, n})
	case !fresh:
		a.retired = append(a.retired, extent{addr, n})
	case s.comm.Size() > 1:
		a.parked = append(a.parked, extent{addr, n})
	default:
		a.offer(extent{addr, n})
		a.unjoined += n
	}
}

// takeFree empties the free lists and returns what they held.
func (a *allocator) takeFree() []extent {
	all := a.parked
	for class, list := range a.free {
		all = append(all, list...)
		a.free[class] = list[:0]
	}
	a.parked, a.freeCount = nil, 0
	return all
}

// coalesce joins neighbouring extents and returns the result, largest first. Extents that overlap
// come from a damaged file that names one block twice, and are dropped.
func coalesce(all []extent) []extent {
	slices.SortFunc(all, func(a, b extent) int { return cmp.Compare(a.addr, b.addr) })
	joined, reached := all[:0], 0
	for _, e := range all {
		last := len(joined) - 1
		switch {
		case e.addr < reached:
			if last >= 0 && joined[last].addr+joined[last].size > e.addr {
				joined[last].size = max(e.addr-joined[last].addr, 0)
			}
		case last >= 0 && joined[last].addr+joined[last].size == e.addr:
			joined[last].size += e.size
		default:
			joined = append(joined, e)
		}
		reached = max(reached, e.addr+e.size)
	}
	joined = slices.DeleteFunc(joined, func(e extent) bool { return e.size == 0 })
	slices.SortFunc(joined, func(a, b extent) int { return cmp.Or(b.size-a.size, a.addr-b.addr) })
	return joined[:min(len(joined), maxExtents)]
}

// release makes the waiting extents free.
func (a *allocator) release() {
	a.join(a.waiting)
	a.waiting = a.waiting[:0]
}

// join frees more extents, and makes one of all free ones that touch.
func (a *allocator) join(more []extent) {
	for _, e := range coalesce(append(a.takeFree(), more...)) {
		a.offer(e)
	}
	a.unjoined = 0
}

// rewind undoes a lone rank's allocations and frees since the last commit.
func (a *allocator) rewind() {
	end, free := a.publishedEnd(), append(a.takeFree(), a.slab)
	for addr, size := range a.reused {
		free = append(free, extent{addr, size})
	}
	slices.SortFunc(free, func(a, b extent) int { return cmp.Compare(a.addr, b.addr) })
	reached := 0 // what was taken and given back is listed twice
	for _, e := range free {
		from := max(e.addr, reached)
		reached = max(reached, min(e.addr+e.size, end))
		a.offer(extent{from, reached - from})
	}
	a.end.Store(int64(end))
	a.slab, a.retired = extent{}, nil
}

// export lists what the other ranks need in order to allocate as the committer will.
func (a *allocator) export() []int {
	free := coalesce(a.takeFree())
	// Sorting all that is spare each time would make a commit's cost grow with the number before it.
	const sortedEach = 16
	n := len(a.spare)
	if a.unsorted += sortedEach; a.unsorted >= n {
		a.unsorted = 0
	} else {
		for n = 0; n < min(len(a.spare), sharedExtent) && worthSharing(a.spare[n], n+largerThan(free, a.spare[n])); n++ {
		}
	}
	if n > 0 {
		free = coalesce(append(free, a.spare[:n]...))
	}
	shared := sort.Search(len(free), func(i int) bool { return !worthSharing(free[i], i) })
	a.spare = append(a.spare[n:], free[shared:]...)
	state := []int{a.limit(), a.publishedEnd(), a.dirtyEnd, a.slab.addr, a.slab.size, a.slabSize}
	for _, e := range free[:shared] {
		state = append(state, e.addr, e.size)
		a.offer(e)
	}
	return state
}

// worthSharing reports whether an extent goes to the other ranks, given how many come before it.
func worthSharing(e extent, ahead int) bool {
	return ahead < sharedCrumbs || ahead < sharedExtent && e.size >= AnchorSize
}

// largerThan counts the extents, which are largest first, that are at least as large as e.
func largerThan(free []extent, e extent) int {
	return sort.Search(len(free), func(i int) bool { return free[i].size < e.size })
}

func (a *allocator) adopt(state []int) {
	a.end.Store(int64(state[0]))
	a.published.Store(int64(state[1]))
	a.dirtyEnd, a.slab, a.slabSize = state[2], extent{state[3], state[4]}, state[5]
	a.takeFree()
	clear(a.reused)
	for e := range slices.Chunk(state[6:], 2) {
		a.offer(extent{e[0], e[1]})
	}
}
