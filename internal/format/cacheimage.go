package format

import (
	"cmp"
	"slices"
)

// CacheImage locates the block in which libhdf5 has saved its metadata cache. The specification
// leaves this message out; libhdf5's H5Ocache_image.c defines it.
type CacheImage struct{ Addr, Size int }

// DecodeCacheImage reads a metadata cache image message.
func DecodeCacheImage(b []byte, s Sizes) (CacheImage, error) {
	c := NewCursor(b, s)
	c.version(0, 0)
	m := CacheImage{Addr: c.Addr(), Size: c.Length()}
	return m, c.errorIn("cache image message")
}

// CachedBlock is metadata that belongs at Addr, and may never have been written there.
type CachedBlock struct {
	Addr int
	Data []byte
}

// DecodeCachedBlocks verifies a cache image, and returns its entries in order of address. The
// specification leaves this block out; libhdf5's H5Cimage.c defines it.
func DecodeCachedBlocks(b []byte, s Sizes) ([]CachedBlock, error) {
	const leastEntry = 14
	c := NewCursor(b, s)
	if string(c.Bytes(4)) != "MDCI" {
		c.corrupt("no signature")
	}
	c.version(0, 0)
	c.Skip(1) // flags
	if !Verify(b[:c.within("length", c.Length(), 0, len(b))]) {
		c.corrupt("checksum mismatch")
	}
	var blocks []CachedBlock
	if n := c.U32(); c.fits(n, leastEntry) {
		blocks = make([]CachedBlock, n)
	}
	for i := range blocks {
		c.Skip(8) // type, flags, ring, age, and two counts of dependent entries
		parents := c.U16()
		c.Skip(4) // place in the cache's order of use
		addr, size := c.Addr(), c.Length()
		c.Skip(parents * s.Offset)
		blocks[i] = CachedBlock{addr, c.Bytes(size)}
	}
	slices.SortFunc(blocks, func(a, b CachedBlock) int { return cmp.Compare(a.Addr, b.Addr) })
	for i, block := range blocks {
		if block.Addr < 0 || i > 0 && block.Addr-blocks[i-1].Addr < len(blocks[i-1].Data) {
			c.corrupt("its entry for %#x is out of place", block.Addr)
		}
	}
	return blocks, c.errorIn("cache image")
}
