package transfer

import (
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
)

const bulkElements = 1 << 14

// bulk reports whether each worker of a write fills collections of its own. Nobody else can read
// those before the write ends, so nobody may see the elements that point there.
func (j *job) bulk() bool { return j.d.hasHeap && j.n >= bulkElements && j.d.e.alone() }

// heaps is where variable-length data goes.
type heaps struct {
	store   *store.Store
	readers *sync.Pool

	mu sync.Mutex
	// shared takes what all ranks store alike, such as attributes, and a lone rank's small writes.
	shared *heap.GlobalWriter
	held   map[int][]byte // its full collections, which only the committer writes
	// private takes the writes of one rank among several.
	private *logHeap

	litter litter
	pasts  map[int]*past // by header address, of the datasets changed since the last commit
	// census is filled by an audit, whose Engine shares it with the one that writes.
	census *census
}

func (h *heaps) init(s *store.Store, private *logHeap) {
	h.store, h.private, private.store, h.census = s, private, s, new(census)
	private.listed = h.litter.list
	h.reset()
}

func (h *heaps) reset() {
	h.forgetReads()
	h.litter.clear()
	h.shared, h.held, h.pasts = nil, nil, nil
}

// forgetReads follows the freeing of collections, whose space may be reused.
func (h *heaps) forgetReads() {
	h.readers = &sync.Pool{New: func() any { return heap.NewMappedGlobalReader(h.store) }}
}

func (h *heaps) hold(addr int, collection []byte) {
	if h.held == nil {
		h.held = map[int][]byte{}
	}
	h.held[addr] = collection
}

func (h *heaps) put(data []byte, alike bool) (addr, index int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	alone := h.store.Comm().Size() == 1
	switch {
	case !alike && !alone:
		return h.private.put(data)
	case h.shared != nil:
	case alone:
		h.shared = h.litter.writer(h.store, h.store.Write)
	default:
		h.shared = heap.NewGlobalWriter(h.store.Alloc, h.hold)
	}
	if addr, index = h.shared.Put(data); alike && alone {
		h.litter.inHeaders.Set(addr, index, true)
	}
	return addr, index
}

// pending returns an object whose collection is not in the file yet.
func (h *heaps) pending(addr, index int) (data []byte, ok bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if addr >= provisional {
		data, err = h.private.object(addr, index, false)
		h.private.trim()
		return data, true, err
	}
	if h.shared != nil {
		data, ok = h.shared.Get(addr, index)
	}
	if collection := h.held[addr]; collection != nil {
		data, ok = heap.GlobalObject(collection, index)
	}
	return data, ok, nil
}

func (h *heaps) writeShared() {
	if h.shared != nil {
		h.shared.Flush()
	}
	for _, addr := range slices.Sorted(maps.Keys(h.held)) {
		h.store.Write(addr, h.held[addr])
	}
}

// heapView is one worker's access to the heaps.
type heapView struct {
	heaps  *heaps
	reader *heap.GlobalReader
	writer *heap.GlobalWriter
	stored int // a collection known to be in the file
	tally  heapTally

	bulk    bool // as of the job
	alike   bool // every rank puts the same data
	discard bool
	digest  uint32 // of what is put alike or discarded
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (v *heapView) Get(addr, index int) ([]byte, error) {
	if addr != v.stored && v.heaps.store.Writable() {
		if data, ok, err := v.heaps.pending(addr, index); ok {
			return data, err
		}
		v.stored = addr
	}
	if v.reader == nil {
		v.reader = v.heaps.readers.Get().(*heap.GlobalReader)
	}
	data, err := v.reader.Get(addr, index)
	if v.tally.untold += len(data); v.tally.untold >= tallyBytes && err == nil {
		err = v.tally.check(v.heaps.store.Size())
	}
	return data, err
}

func (v *heapView) Put(data []byte) (addr, index int, err error) {
	s := v.heaps.store
	alone := s.Comm().Size() == 1
	if !alone && (v.alike || v.discard) {
		v.digest = crc32.Update(v.digest, castagnoli, data)
	}
	switch {
	case v.discard:
		return 1, 1, nil
	case !v.bulk:
		addr, index = v.heaps.put(data, v.alike)
		return addr, index, s.Err()
	case v.writer == nil:
		v.writer = v.heaps.litter.writer(s, func(addr int, collection []byte) {
			s.Write(addr, collection)
			v.writer.Recycle(collection)
		})
	}
	addr, index = v.writer.Put(data)
	return addr, index, nil
}

func (v *heapView) close() {
	if v.reader != nil {
		v.heaps.readers.Put(v.reader)
	}
	if v.writer != nil {
		v.writer.Flush()
	}
	*v = heapView{}
}

func (e *Engine) env(view *heapView) convert.Env {
	return convert.Env{Heap: view, Sizes: e.store.Sizes(), Shape: e.shapeAt}
}

func (e *Engine) shapeOf(addr int) ([]int, error) {
	d, err := e.at(addr)
	if err != nil {
		return nil, err
	}
	return d.shape, nil
}
