package btree

import "sync"

// cacheLimit bounds the bytes that one Cache keeps.
const cacheLimit = 4 << 20

// Cache keeps recently used blocks of an index. It holds two generations and drops the older when
// the younger fills. The zero value is empty, and it is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu         sync.Mutex
	young, old map[K]cached[V]
	bytes      int // in young
}

type cached[V any] struct {
	value V
	size  int
}

// Get returns the value for key, if it is still kept.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.young[key]
	if !ok {
		if e, ok = c.old[key]; ok {
			c.add(key, e)
		}
	}
	return e.value, ok
}

// Put keeps a value that takes size bytes.
func (c *Cache[K, V]) Put(key K, value V, size int) {
	const overhead = 128
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, cached[V]{value, size + overhead})
}

func (c *Cache[K, V]) add(key K, e cached[V]) {
	if c.young == nil || c.bytes > cacheLimit/2 {
		c.young, c.old, c.bytes = map[K]cached[V]{}, c.young, 0
	}
	c.young[key] = e
	c.bytes += e.size
}

func (c *Cache[K, V]) remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes -= c.young[key].size
	delete(c.young, key)
	delete(c.old, key)
}
