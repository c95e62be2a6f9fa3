package transfer

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/internal/chunkindex"
)

const (
	decodedLimit = 32 << 20 // bytes of decoded chunks kept for later reads
	dirtyLimit   = 24 << 20 // bytes of part-written chunks kept between writes
)

// decodedCache keeps the filtered chunks that were most recently read in part.
type decodedCache struct {
	mu     sync.Mutex
	byAddr map[int]*list.Element
	recent list.List // of *decodedChunk
	bytes  int
}

type decodedChunk struct {
	dataset int
	entry   chunkindex.Entry
	data    []byte // never changed
}

func (c *decodedCache) find(d *Dataset, entry chunkindex.Entry) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.byAddr[entry.Addr]; element != nil {
		if chunk := element.Value.(*decodedChunk); chunk.dataset == d.addr && chunk.entry == entry {
			c.recent.MoveToFront(element)
			return chunk.data
		}
	}
	return nil
}

func (c *decodedCache) add(d *Dataset, entry chunkindex.Entry, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(c.byAddr[entry.Addr])
	for c.bytes > 0 && c.bytes+len(data) > decodedLimit {
		c.remove(c.recent.Back())
	}
	if c.byAddr == nil {
		c.byAddr = map[int]*list.Element{}
	}
	c.byAddr[entry.Addr] = c.recent.PushFront(&decodedChunk{d.addr, entry, data})
	c.bytes += len(data) + chunkOverhead
}

// chunkOverhead is about what keeping a chunk costs beyond its bytes.
const chunkOverhead = 192

func (c *decodedCache) remove(element *list.Element) {
	if element != nil {
		chunk := c.recent.Remove(element).(*decodedChunk)
		delete(c.byAddr, chunk.entry.Addr)
		c.bytes -= len(chunk.data) + chunkOverhead
	}
}

func (c *decodedCache) forget(addr int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(c.byAddr[addr])
}

func (c *decodedCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byAddr, c.bytes = nil, 0
	c.recent.Init()
}

type tileID struct{ dataset, key int }

// dirtyChunk is a chunk that a lone rank has written in part. Its tile's lock guards it.
type dirtyChunk struct {
	d       *Dataset
	key     int
	tile    []int
	data    []byte
	written int // elements, counting repeats
	element *list.Element
}

// dirtyCache holds chunks until they are complete, too many, or flushed.
type dirtyCache struct {
	bytes atomic.Int64
	last  atomic.Pointer[dirtyChunk] // spares a run of small writes the lock and the map

	mu     sync.Mutex
	chunks map[tileID]*dirtyChunk
	oldest list.List // of *dirtyChunk
	spare  []byte
}

// over reports whether the cache is past limit. One chunk may stay, however large.
func (c *dirtyCache) over(limit int) bool {
	bytes := int(c.bytes.Load())
	if bytes <= limit {
		return false
	}
	last := c.last.Load()
	return last == nil || bytes-len(last.data) > limit/2
}

func (c *dirtyCache) find(d *Dataset, key int) *dirtyChunk {
	if c.bytes.Load() == 0 {
		return nil
	}
	if last := c.last.Load(); last != nil && last.d == d && last.key == key {
		return last
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	chunk := c.chunks[tileID{d.addr, key}]
	if chunk != nil {
		c.last.Store(chunk)
	}
	return chunk
}

// buffer returns n bytes with arbitrary contents.
func (c *dirtyCache) buffer(n int) []byte {
	c.mu.Lock()
	spare := c.spare
	c.spare = nil
	c.mu.Unlock()
	if len(spare) == n {
		return spare
	}
	return make([]byte, n)
}

func (c *dirtyCache) add(chunk *dirtyChunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chunks == nil {
		c.chunks = map[tileID]*dirtyChunk{}
	}
	c.chunks[tileID{chunk.d.addr, chunk.key}] = chunk
	chunk.element = c.oldest.PushBack(chunk)
	c.bytes.Add(int64(len(chunk.data) + chunkOverhead))
	c.last.Store(chunk)
}

func (c *dirtyCache) remove(chunk *dirtyChunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.chunks, tileID{chunk.d.addr, chunk.key})
	c.oldest.Remove(chunk.element)
	c.last.CompareAndSwap(chunk, nil)
	c.bytes.Add(-int64(len(chunk.data) + chunkOverhead))
	c.spare, chunk.element = chunk.data, nil
}

// surplus returns the oldest chunks, without which the cache holds at most limit bytes.
func (c *dirtyCache) surplus(limit int) (chunks []*dirtyChunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	bytes := int(c.bytes.Load())
	for element := c.oldest.Front(); element != nil && bytes > limit; element = element.Next() {
		chunk := element.Value.(*dirtyChunk)
		chunks = append(chunks, chunk)
		bytes -= len(chunk.data) + chunkOverhead
	}
	return chunks
}

// storeDirtyChunk stores a chunk whose tile the caller has locked.
func (w *worker) storeDirtyChunk(chunk *dirtyChunk) error {
	if err := w.storeChunk(chunk.d, chunk.tile, chunk.data); err != nil {
		return err
	}
	w.e.dirty.remove(chunk)
	return nil
}

func (w *worker) lockAndStore(chunk **dirtyChunk) error {
	lock := (*chunk).d.tileLock((*chunk).key)
	lock.Lock()
	defer lock.Unlock()
	if (*chunk).element == nil {
		return nil // another goroutine was first
	}
	return w.storeDirtyChunk(*chunk)
}

// evict stores the oldest chunks in the middle of a transfer, when the other cores are busy.
func (w *worker) evict(limit int) error {
	return guarded(w, w.e.dirty.surplus(limit), (*worker).lockAndStore)
}

// storeDirty stores the oldest chunks until at most limit bytes are left.
func (e *Engine) storeDirty(limit int) error {
	return e.writeFailure(each(e, nil, e.dirty.surplus(limit), (*worker).lockAndStore))
}
