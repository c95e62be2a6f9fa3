package transfer

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
	"sort"
	"sync"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/store"
)

const (
	// mostReserved, per rank, keeps a vast and probably sparse dataset from claiming its whole extent.
	mostReserved = 4 << 30
	// leastReserved is the growth below which logging the writes costs nothing.
	leastReserved = 256 << 10
	// keptReservations is how many survive a commit. Chunks of the others go through the log.
	keptReservations = 64
)

// reservation is space that every rank has set aside for a range of unfiltered chunks, so that each
// can write its elements there without asking. A chunk enters the index, and stops being writable
// in place, at the first Settle after it is touched.
type reservation struct {
	dataset      int
	first, count int // tile keys
	addr, size   int // of the first chunk

	mu      sync.Mutex
	written map[int]uint64 // a bit for each chunk that this rank has touched since the last Settle

	// Only the committer has these.
	reported map[int]uint64 // a bit for each that any rank has touched, during a Settle
	entered  map[int]uint64 // a bit for each whose space the index has taken over
}

type reservations struct {
	mu        sync.RWMutex
	byDataset map[int][]*reservation // by first
	all       []*reservation         // oldest first
}

// chunkCount returns how many tile keys the extent uses.
func (d *Dataset) chunkCount() (int, bool) {
	grid := make([]int, len(d.shape))
	for i, n := range d.shape {
		grid[i] = n/d.tile[i] + min(n%d.tile[i], 1)
	}
	return Volume(grid, 1)
}

// reserve, on every rank, sets space aside for the chunks from first on, if they suit that.
func (d *Dataset) reserve(first, least int) {
	e := d.e
	if e.alone() || d.pipeline != nil || d.hasHeap || d.fill != nil {
		return
	}
	count, ok := d.chunkCount()
	if count -= first; !ok || count <= 0 || count > min(mostReserved/d.tileBytes(), 1<<24)*e.comm.Size() ||
		count*d.tileBytes() < least {
		return
	}
	addr, ok := e.store.Reserve(count * d.tileBytes())
	if !ok {
		return
	}
	r, all := &reservation{dataset: d.addr, first: first, count: count, addr: addr, size: d.tileBytes()}, &e.reservations
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byDataset == nil {
		all.byDataset = map[int][]*reservation{}
	}
	all.byDataset[d.addr] = append(all.byDataset[d.addr], r)
	all.all = append(all.all, r)
}

// reserved returns the reservation that holds a chunk, or nil.
func (d *Dataset) reserved(key int) *reservation {
	if d.pipeline != nil {
		return nil
	}
	all := &d.e.reservations
	all.mu.RLock()
	defer all.mu.RUnlock()
	list := all.byDataset[d.addr]
	i := sort.Search(len(list), func(i int) bool { return key < list[i].first+list[i].count })
	if i < len(list) && key >= list[i].first {
		return list[i]
	}
	return nil
}

// reserves reports whether any chunk of d has a reservation.
func (d *Dataset) reserves() bool {
	all := &d.e.reservations
	all.mu.RLock()
	defer all.mu.RUnlock()
	return len(all.byDataset[d.addr]) > 0
}

// touch notes that a tile which is written in place holds data.
func (d *Dataset) touch(key int) {
	if !d.chunked() {
		return
	}
	r := d.reserved(key)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.written == nil {
		r.written = map[int]uint64{}
	}
	r.written[key/64] |= 1 << (key % 64)
}

// touched returns how many reservations hold chunks that the index lacks.
func (all *reservations) touched() (n int) {
	for _, r := range all.all {
		if r.written != nil {
			n++
		}
	}
	return n
}

// takeTouched packs the bits of the chunks that this rank has touched, and forgets them.
func (all *reservations) takeTouched() (b []byte) {
	for n, r := range all.all {
		for i, word := range r.written {
			b = appendInts(b, n, i, int(word))
		}
		r.written = nil
	}
	return b
}

// addTouched, on the committer, takes in what takeTouched packed on any rank.
func (all *reservations) addTouched(b []byte) {
	for in := (wire{b}); len(in.b) > 0; {
		r, i := all.all[in.int()], in.int()
		if r.reported == nil {
			r.reported = map[int]uint64{}
		}
		r.reported[i] |= uint64(in.int())
	}
}

// enterTouched calls put for each of those chunks, in the order that an index takes fastest.
func (all *reservations) enterTouched(put func(tileID, chunkindex.Entry) error) error {
	for _, r := range all.all {
		for key := range eachBit(r.reported) {
			if err := put(tileID{r.dataset, key}, chunkindex.Entry{Addr: r.addr + (key-r.first)*r.size, Size: r.size}); err != nil {
				return err
			}
		}
		r.reported = nil
	}
	return nil
}

// eachBit yields, in order, the numbers of the bits that are set in a sparse array of words.
func eachBit(words map[int]uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, i := range slices.Sorted(maps.Keys(words)) {
			for word := words[i]; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// enter notes that the index has taken a chunk at addr.
func (d *Dataset) enter(tile []int, addr int) {
	if d.past.replace(tile); d.e.alone() {
		return
	}
	key := d.key(tile)
	if r := d.reserved(key); r != nil && addr == r.addr+(key-r.first)*r.size {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.entered == nil {
			r.entered = map[int]uint64{}
		}
		r.entered[(key-r.first)/64] |= 1 << ((key - r.first) % 64)
	}
}

// giveBack frees the space of the chunks that settled reservations never received.
func giveBack(s *store.Store, list []*reservation) {
	for _, r := range list {
		next := 0
		for taken := range eachBit(r.entered) {
			s.Free(r.addr+next*r.size, (taken-next)*r.size)
			next = taken + 1
		}
		s.Free(r.addr+next*r.size, (r.count-next)*r.size)
	}
}

// drop gives up a settled dataset's reservations.
func (all *reservations) drop(s *store.Store, dataset int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byDataset[dataset] != nil {
		giveBack(s, all.byDataset[dataset])
		delete(all.byDataset, dataset)
		all.all = slices.DeleteFunc(all.all, func(r *reservation) bool { return r.dataset == dataset })
	}
}

// prune gives up all but the newest reservations, which are settled.
func (all *reservations) prune(s *store.Store, kept int) {
	if len(all.all) <= kept {
		return
	}
	giveBack(s, all.all[:len(all.all)-kept])
	all.all = slices.Clone(all.all[len(all.all)-kept:])
	clear(all.byDataset)
	for _, r := range all.all {
		all.byDataset[r.dataset] = append(all.byDataset[r.dataset], r)
	}
}
