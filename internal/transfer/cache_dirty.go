package transfer

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/internal/recycle"
)

const (
	// dirtyLimit is how many bytes of part-written chunks are kept between writes, until more prove useful.
	dirtyLimit = 24 << 20
	// dirtyBatch is how far below its limit a full cache is emptied, so that all cores have chunks to store.
	dirtyBatch = dirtyLimit / 2
)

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
	room   room
}

func (chunk *dirtyChunk) id() tileID { return tileID{chunk.d.addr, chunk.key} }
func (chunk *dirtyChunk) cost() int  { return chunk.d.chunkCost() }

// over reports whether the cache is past its limit by more than margin. One chunk may stay, however large.
func (c *dirtyCache) over(margin int) bool {
	bytes, limit := int(c.bytes.Load()), c.room.limit()+margin
	if bytes <= limit {
		return false
	}
	last := c.last.Load()
	return last == nil || bytes-last.cost() > limit/2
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

func (c *dirtyCache) add(chunk *dirtyChunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chunks == nil {
		c.chunks = map[tileID]*dirtyChunk{}
	}
	c.chunks[chunk.id()] = chunk
	chunk.element = c.oldest.PushBack(chunk)
	if bytes := int(c.bytes.Add(int64(chunk.cost()))); c.room.admit(chunk.id(), chunk.cost(), bytes+dirtyBatch) {
		c.oldest.MoveToFront(chunk.element)
	}
	c.last.Store(chunk)
}

func (c *dirtyCache) remove(chunk *dirtyChunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.chunks, chunk.id())
	c.oldest.Remove(chunk.element)
	c.last.CompareAndSwap(chunk, nil)
	c.bytes.Add(-int64(chunk.cost()))
	recycle.Put(chunk.data)
	chunk.data, chunk.element = nil, nil
}

// surplus returns the oldest chunks, without which the cache holds at most limit bytes.
func (c *dirtyCache) surplus(limit int) (chunks []*dirtyChunk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	bytes := int(c.bytes.Load())
	for element := c.oldest.Front(); element != nil && bytes > limit; element = element.Next() {
		chunk := element.Value.(*dirtyChunk)
		chunks = append(chunks, chunk)
		if bytes -= chunk.cost(); limit > 0 && chunk.d.pipeline != nil { // any other is then written in place
			c.room.miss(chunk.id(), chunk.cost())
		}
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
func (w *worker) evict() error {
	return guarded(w, w.e.dirty.surplus(w.e.dirty.room.limit()), (*worker).lockAndStore)
}

// storeDirty stores the oldest chunks until at most limit bytes are left.
func (e *Engine) storeDirty(limit int) error {
	return e.writeFailure(each(e, nil, e.dirty.surplus(limit), (*worker).lockAndStore))
}
