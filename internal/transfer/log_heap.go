package transfer

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

const (
	// provisional is where a rank's own collections appear to be until the ranks next meet.
	provisional = 1 << 62
	// logHeapLimit is how many bytes of such collections stay in memory.
	logHeapLimit = 8 << 20
)

// logHeap takes the variable-length data of one rank among several, which cannot allocate by itself.
// The mutex of heaps guards it.
type logHeap struct {
	store   *store.Store
	scratch scratchFile
	writer  *heap.GlobalWriter
	size    int                           // of all its collections
	listed  func(addr, size, objects int) // is told of each

	closed   map[int]loggedCollection // by provisional address
	resident []int                    // the addresses of those in memory, oldest first
	bytes    int                      // that those take
}

type loggedCollection struct {
	data    []byte // nil unless it is resident; its spare capacity locates its objects
	size    int
	spill   vfs.Extent
	unsaved bool
}

func (h *logHeap) put(data []byte) (addr, index int) {
	if h.writer == nil {
		h.writer = heap.NewGlobalWriter(func(size int) int {
			h.size += size
			return provisional + h.size - size
		}, func(addr int, collection []byte) {
			h.keep(addr, loggedCollection{data: collection, size: len(collection), unsaved: true})
			h.trim()
		})
		h.writer.Closed = h.listed
	}
	return h.writer.Put(data)
}

func (h *logHeap) keep(addr int, c loggedCollection) {
	if h.closed == nil {
		h.closed = map[int]loggedCollection{}
	}
	h.closed[addr], h.resident, h.bytes = c, append(h.resident, addr), h.bytes+c.size
}

// trim moves the oldest collections to the scratch file, but never the newest. The store keeps a failure.
func (h *logHeap) trim() {
	for h.bytes > logHeapLimit && len(h.resident) > 1 && h.store.Err() == nil {
		addr := h.resident[0]
		c, err := h.closed[addr], error(nil)
		if whole := c.data[:cap(c.data)]; c.spill.Length == 0 {
			c.spill, err = h.scratch.add(h.store, whole)
		} else if c.unsaved {
			err = h.scratch.replace(c.spill, whole)
		}
		if h.store.Fail(err) == nil {
			h.closed[addr] = loggedCollection{size: c.size, spill: c.spill}
			h.resident, h.bytes = h.resident[1:], h.bytes-c.size
		}
	}
}

// load makes a closed collection resident until the next trim, and returns it.
func (h *logHeap) load(addr int) (loggedCollection, error) {
	c := h.closed[addr]
	if c.data == nil && c.size > 0 {
		whole, err := h.scratch.read(c.spill)
		if err != nil {
			return c, err
		}
		c.data = whole[:c.size]
		h.keep(addr, c)
	}
	return c, nil
}

// object returns an object. If it is to be changed, that must be done before the next trim.
func (h *logHeap) object(addr, index int, change bool) ([]byte, error) {
	if h.writer != nil {
		if data, ok := h.writer.Get(addr, index); ok {
			return data, nil
		}
	}
	c, err := h.load(addr)
	if err != nil {
		return nil, err
	}
	data, ok := heap.GlobalObject(c.data, index)
	if !ok {
		return nil, errs.Corrupt("no heap object %d at %#x", index, addr)
	}
	if change && !c.unsaved {
		c.unsaved = true
		h.closed[addr] = c
	}
	return data, nil
}

// finish closes the open collection, and returns the size of them all.
func (h *logHeap) finish() int {
	if h.writer != nil {
		h.writer.Flush()
	}
	return h.size
}

// placeHeaps, on all ranks, gives their own collections, of total bytes, a place in the file, and
// makes the logged elements point there.
func (x *exchange) placeHeaps(total int) error {
	e, h := x.e, &x.e.log.heap
	before := [1]int{h.size}
	if err := comm.Exscan(e.comm, before[:], comm.Sum); err != nil {
		return err
	}
	shift := e.store.Alloc(total) + before[0] - provisional
	e.heaps.litter.place(shift)
	err := e.relocateLog(shift)
	if err == nil {
		err = h.write(shift)
	}
	x.fail(e.store.Fail(err))
	h.size, h.closed, h.resident, h.bytes, h.scratch.end = 0, nil, nil, 0, 0
	return nil
}

func (h *logHeap) write(shift int) error {
	for _, addr := range slices.Sorted(maps.Keys(h.closed)) {
		c, err := h.load(addr)
		if err != nil {
			return err
		}
		h.store.Write(addr+shift, c.data)
		delete(h.closed, addr)
	}
	return h.store.Err()
}

// relocateLog goes through the tiles in order, which is probably that of the collections too.
func (e *Engine) relocateLog(shift int) error {
	l := &e.log
	for _, id := range slices.SortedFunc(maps.Keys(l.tiles), tileID.compare) {
		d := e.datasets[id.dataset]
		if !d.hasHeap {
			continue
		}
		for _, f := range l.tiles[id].fragments {
			spill := f.spill
			err := l.recall(&f)
			if err == nil {
				err = l.heap.relocate(d.desc.Type, f.data, shift, true)
			}
			if err == nil && spill.Length > 0 {
				spill.Offset += spill.Length - int64(len(f.data)) // the data comes last
				err = l.scratch.replace(spill, f.data)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// relocate shifts the provisional addresses in elements, and in the sequences that those hold.
func (h *logHeap) relocate(t dtype.Type, elements []byte, shift int, outermost bool) error {
	return convert.EachHeapID(t, elements, func(field []byte, index int, elem dtype.Type) error {
		addr := int(binary.LittleEndian.Uint64(field))
		if addr < provisional {
			return nil
		}
		binary.LittleEndian.PutUint64(field, uint64(addr+shift))
		if elem == nil || !dtype.HasHeap(elem) {
			return nil
		}
		if outermost {
			h.trim()
		}
		nested, err := h.object(addr, index, true)
		if err != nil {
			return err
		}
		return h.relocate(elem, nested, shift, false)
	})
}
