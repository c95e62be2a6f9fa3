package vfs

import (
	"container/list"
	"sync"
)

const (
	httpBlock     = 64 << 10
	cacheBlocks   = 1024 // 64 MiB
	aheadBlocks   = 128  // 8 MiB: the most that is fetched on a guess
	openingBlocks = 8    // 512 KiB: the first request, which holds all of a small file
)

// blockCache holds the most recently used blocks of one version of a file. A block is in it from
// the moment that it is requested, so that readers who want the same one share a request.
type blockCache struct {
	version version

	mu     sync.Mutex
	blocks map[int64]*list.Element
	order  list.List // of *cachedBlock, most recent first
	window int64     // blocks around the last miss that were fetched with it
}

type cachedBlock struct {
	index int64
	ready chan struct{} // closed once data or err is set
	data  []byte
	err   error
}

// newBlockCache returns the cache of a version that is yet to be learnt, by filling the first n blocks.
func newBlockCache(n int64) (c *blockCache, claimed []*cachedBlock) {
	c = &blockCache{version: version{size: unknownSize}, blocks: map[int64]*list.Element{}, window: 1}
	for i := range n {
		claimed = append(claimed, c.add(i))
	}
	return c, claimed
}

func (c *blockCache) add(index int64) *cachedBlock {
	block := &cachedBlock{index: index, ready: make(chan struct{})}
	c.blocks[index] = c.order.PushFront(block)
	if len(c.blocks) > cacheBlocks {
		delete(c.blocks, c.order.Remove(c.order.Back()).(*cachedBlock).index)
	}
	return block
}

// read fills p, which lies inside the file, with at most one call of fetch. That goes on after p
// is full, if it reads ahead.
func (c *blockCache) read(p []byte, offset int64, fetch func(*span) error) error {
	wanted, claimed := c.claim(offset/httpBlock, (offset+int64(len(p))-1)/httpBlock)
	if len(claimed) > 0 {
		go c.fill(claimed, fetch)
	}
	for _, block := range wanted {
		if <-block.ready; block.err != nil {
			return block.err
		}
		n := copy(p, block.data[offset%httpBlock:])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

// claim returns the blocks from first to last, and those that the caller must fetch.
func (c *blockCache) claim(first, last int64) (wanted, claimed []*cachedBlock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from, to := last+1, first-1 // the missing blocks lie within these
	for i := first; i <= last; i++ {
		if element := c.blocks[i]; element != nil {
			c.order.MoveToFront(element)
		} else {
			from, to = min(from, i), i
		}
	}
	if from <= to {
		from, to = c.widen(from, to)
	}
	for i := from; i <= to; i++ {
		if c.blocks[i] == nil {
			claimed = append(claimed, c.add(i))
		}
	}
	for i := first; i <= last; i++ {
		wanted = append(wanted, c.blocks[i].Value.(*cachedBlock))
	}
	return wanted, claimed
}

// widen adds to a range of missing blocks those that are likely to be wanted next.
//
// A reader that has come through a run of blocks gets as many again. HDF5's metadata is also
// scattered, so in a file that the cache can easily hold, each miss fetches twice as much around it
// as the last: a few requests get it all. In a larger file that would mostly fetch unwanted data.
func (c *blockCache) widen(from, to int64) (int64, int64) {
	lastBlock := (c.version.size - 1) / httpBlock
	run := int64(0)
	for run < aheadBlocks && c.blocks[from-run-1] != nil {
		run++
	}
	if lastBlock < cacheBlocks/2 {
		c.window = min(2*c.window, aheadBlocks)
	}
	return from &^ (c.window - 1), min(max(to|(c.window-1), from+2*run-1), from+aheadBlocks-1, lastBlock)
}

// fill fetches claimed blocks in one request, which spans any cached ones between them. Each is
// ready as soon as it has arrived.
func (c *blockCache) fill(claimed []*cachedBlock, fetch func(*span) error) {
	start, end := claimed[0].index*httpBlock, (claimed[len(claimed)-1].index+1)*httpBlock
	if c.version.size != unknownSize {
		end = min(end, c.version.size)
	}
	var arriving []byte // the block at hand
	s := &span{offset: start, length: int(end - start)}
	finish := func() {
		if first := claimed[0]; (s.next()-1)/httpBlock == first.index {
			first.data, claimed, arriving = arriving, claimed[1:], nil
			close(first.ready)
		}
	}
	s.room = func(done int) []byte {
		if done%httpBlock == 0 && done > 0 {
			finish()
		}
		if arriving == nil {
			arriving = make([]byte, min(httpBlock, s.length-done))
		}
		return arriving[done%httpBlock:]
	}
	err := fetch(s)
	if err == nil && s.done > 0 { // the first request may find the file shorter than s
		arriving = arriving[:(s.done-1)%httpBlock+1]
		finish()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, block := range claimed {
		if element := c.blocks[block.index]; element != nil && element.Value == block {
			c.order.Remove(element)
			delete(c.blocks, block.index)
		}
		block.err = err
		close(block.ready)
	}
}
