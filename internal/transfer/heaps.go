package transfer

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
)

const (
	// provisional is where a rank's own collections appear to be until the ranks next meet.
	provisional = 1 << 62
	// bulkElements is the size of write from which each worker fills collections of its own.
	bulkElements = 1 << 14
)

// heaps is where variable-length data goes.
type heaps struct {
	store   *store.Store
	readers *sync.Pool

	mu sync.Mutex
	// shared takes what all ranks store alike, such as attributes, and a lone rank's small writes.
	shared *heap.GlobalWriter
	// private takes the writes of one rank among several, which cannot allocate by itself.
	private    *heap.GlobalWriter
	privateEnd int
	held       map[int][]byte // full collections of both that cannot be written yet
}

func (h *heaps) init(s *store.Store) {
	h.store = s
	h.reset()
}

func (h *heaps) reset() {
	h.readers = &sync.Pool{New: func() any { return heap.NewMappedGlobalReader(h.store) }}
	h.shared, h.held = nil, nil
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
		if h.private == nil {
			h.private = heap.NewGlobalWriter(func(size int) int {
				h.privateEnd += size
				return provisional + h.privateEnd - size
			}, h.hold)
		}
		return h.private.Put(data)
	case h.shared != nil:
	case alone:
		h.shared = heap.NewGlobalWriter(h.store.Alloc, h.store.Write)
	default:
		h.shared = heap.NewGlobalWriter(h.store.Alloc, h.hold)
	}
	return h.shared.Put(data)
}

// pending returns an object whose collection is not in the file yet.
func (h *heaps) pending(addr, index int) ([]byte, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, open := range [...]*heap.GlobalWriter{h.shared, h.private} {
		if open != nil {
			if data, ok := open.Get(addr, index); ok {
				return data, true
			}
		}
	}
	if collection := h.held[addr]; collection != nil {
		return heap.GlobalObject(collection, index)
	}
	return nil, false
}

func (h *heaps) writeShared() {
	if h.shared != nil {
		h.shared.Flush()
	}
	for _, addr := range slices.Sorted(maps.Keys(h.held)) {
		if addr < provisional {
			h.store.Write(addr, h.held[addr])
		}
	}
}

// privateBytes closes this rank's own collections, and returns their size.
func (h *heaps) privateBytes() int {
	if h.private != nil {
		h.private.Flush()
		h.private = nil
	}
	return h.privateEnd
}

// placeHeaps, on all ranks, gives their own collections, of total bytes, a place in the file, and
// makes the logged elements point there.
func (x *exchange) placeHeaps(total int) error {
	h, before := &x.e.heaps, [1]int{x.e.heaps.privateEnd}
	if err := comm.Exscan(x.e.comm, before[:], comm.Sum); err != nil {
		return err
	}
	shift := h.store.Alloc(total) + before[0] - provisional
	for _, s := range x.stakes {
		for i := 0; i < len(s.logged) && s.d.hasHeap; i++ {
			x.fail(h.store.Fail(h.relocate(s.d.desc.Type, s.logged[i].data, shift)))
		}
	}
	for addr, collection := range h.held {
		if addr >= provisional {
			h.store.Write(addr+shift, collection)
			delete(h.held, addr)
		}
	}
	h.privateEnd = 0
	return nil
}

// relocate shifts the provisional addresses in elements, and in the sequences that those hold.
func (h *heaps) relocate(t dtype.Type, elements []byte, shift int) error {
	return convert.EachHeapID(t, elements, func(field []byte, index int, elem dtype.Type) error {
		addr := int(binary.LittleEndian.Uint64(field))
		if addr < provisional {
			return nil
		}
		binary.LittleEndian.PutUint64(field, uint64(addr+shift))
		if elem == nil || !dtype.HasHeap(elem) {
			return nil
		}
		nested, ok := heap.GlobalObject(h.held[addr], index)
		if !ok {
			return errs.Corrupt("heap object %d is missing from the log", index)
		}
		return h.relocate(elem, nested, shift)
	})
}

// heapView is one worker's access to the heaps.
type heapView struct {
	heaps  *heaps
	reader *heap.GlobalReader
	writer *heap.GlobalWriter
	stored int // a collection known to be in the file
	tally  heapTally

	bulk    bool // the write is large
	alike   bool // every rank puts the same data
	discard bool
	digest  uint32 // of what is put alike or discarded
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (v *heapView) Get(addr, index int) ([]byte, error) {
	if addr != v.stored && v.heaps.store.Writable() {
		if data, ok := v.heaps.pending(addr, index); ok {
			return data, nil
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
	case !v.bulk || !alone:
		addr, index = v.heaps.put(data, v.alike)
		return addr, index, nil
	case v.writer == nil:
		v.writer = heap.NewGlobalWriter(s.Alloc, func(addr int, collection []byte) {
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
