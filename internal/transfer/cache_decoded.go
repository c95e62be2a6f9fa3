package transfer

import (
	"container/list"
	"sync"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/recycle"
)

// decodedLimit is how many bytes of decoded chunks are kept for later reads, until more prove useful.
const decodedLimit = 32 << 20

// decodedCache keeps the filtered chunks that were most recently read in part.
type decodedCache struct {
	mu     sync.Mutex
	room   room // knows chunks by address
	byAddr map[int]*decodedChunk
	recent list.List // of *decodedChunk
	bytes  int
}

type decodedChunk struct {
	dataset int
	entry   chunkindex.Entry
	data    []byte // never changed while it has users

	users   int // the cache is one
	unread  int // elements, until the chunk has probably served its purpose
	element *list.Element
}

func (chunk *decodedChunk) id() tileID { return tileID{chunk.dataset, chunk.entry.Addr} }
func (chunk *decodedChunk) cost() int  { return len(chunk.data) + chunkOverhead }

func (c *decodedCache) lookup(d *Dataset, entry chunkindex.Entry) *decodedChunk {
	if chunk := c.byAddr[entry.Addr]; chunk != nil && chunk.dataset == d.addr && chunk.entry == entry {
		return chunk
	}
	return nil
}

func (c *decodedCache) holds(d *Dataset, entry chunkindex.Entry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lookup(d, entry) != nil
}

// find returns a chunk, which the caller must release, or nil.
func (c *decodedCache) find(d *Dataset, entry chunkindex.Entry) *decodedChunk {
	c.mu.Lock()
	defer c.mu.Unlock()
	chunk := c.lookup(d, entry)
	if chunk != nil {
		chunk.users++
		c.recent.MoveToFront(chunk.element)
	}
	return chunk
}

// wantedAgain reports whether a chunk was read in part before, and not kept. It remembers this time.
func (c *decodedCache) wantedAgain(d *Dataset, entry chunkindex.Entry) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := tileID{d.addr, entry.Addr}
	again := c.room.misses(id)
	if !again {
		c.room.miss(id, d.chunkCost())
	}
	return again
}

// add takes over the data of a chunk with so many elements inside the extent. The caller must release it.
func (c *decodedCache) add(d *Dataset, entry chunkindex.Entry, data []byte, inside int) *decodedChunk {
	chunk := &decodedChunk{dataset: d.addr, entry: entry, data: data, users: 2, unread: inside}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.room.misses(chunk.id()) {
		chunk.unread = 0
	}
	c.remove(c.byAddr[entry.Addr])
	next := c.room.admit(chunk.id(), chunk.cost(), c.bytes+chunk.cost())
	for c.bytes > 0 && c.bytes+chunk.cost() > c.room.limit() {
		c.evict(c.recent.Back().Value.(*decodedChunk))
	}
	if c.byAddr == nil {
		c.byAddr = map[int]*decodedChunk{}
	}
	c.byAddr[entry.Addr], chunk.element = chunk, c.recent.PushFront(chunk)
	if c.bytes += chunk.cost(); next {
		c.recent.MoveToBack(chunk.element)
	}
	return chunk
}

// release ends a use that read n elements. A chunk that has been read through gives its memory to the next.
func (c *decodedCache) release(chunk *decodedChunk, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if chunk.unread -= n; chunk.unread == 0 && chunk.element != nil && c.bytes > decodedLimit/32 {
		c.evict(chunk)
	}
	chunk.leave()
}

func (chunk *decodedChunk) leave() {
	if chunk.users--; chunk.users == 0 {
		recycle.Put(chunk.data)
	}
}

func (c *decodedCache) evict(chunk *decodedChunk) {
	c.room.miss(chunk.id(), chunk.cost())
	c.remove(chunk)
}

func (c *decodedCache) remove(chunk *decodedChunk) {
	if chunk != nil {
		c.recent.Remove(chunk.element)
		delete(c.byAddr, chunk.entry.Addr)
		c.bytes, chunk.element = c.bytes-chunk.cost(), nil
		chunk.leave()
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
	for _, chunk := range c.byAddr {
		c.remove(chunk)
	}
	c.byAddr = nil
}
