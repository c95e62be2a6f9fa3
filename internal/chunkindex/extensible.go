package chunkindex

import (
	"math/bits"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// extensible is an extensible array (specification VII.D). Its index block holds the first few
// entries. The rest fall in tiers, each twice as long as the one before and cut into data blocks.
// The index block points at the data blocks of the early tiers, and at a super block for each other.
type extensible struct {
	*array
	indexBlock  int // address
	inline      int // entries in the index block
	leastBits   int // log2 of the entries in the first tier
	tiers       int
	earlyTiers  int
	earlyBlocks int // data blocks of the early tiers
	pageBits    int
	offsetWidth int // of a block's position in the array
}

// tier is the entries from first up to end, in data blocks of 1<<blockBits.
type tier struct {
	first, end int
	blockBits  int
	pageCount  int    // in each data block; 0 if the block itself holds its entries
	addrs      []byte // of the data blocks; nil if the tier has none
	written    []byte // a bit for each page
	super      extent // size 0 if there is no super block
}

const (
	extensibleHeader = "extensible array header"
	extensibleIndex  = "extensible array index block"
	extensibleSuper  = "extensible array super block"
	extensibleBlock  = "extensible array data block"
)

func extensibleHeaderSize(s format.Sizes) int {
	return prefixSize + 6 + 6*s.Length + s.Offset + checksumSize
}

func openExtensible(d *dataset) (source, error) {
	sizes := d.store.Sizes()
	b, err := btree.ReadBlock(d.store, "EAHD", extensibleHeader, d.layout.Addr, extensibleHeaderSize(sizes))
	if err != nil {
		return nil, err
	}
	in := format.NewCursor(b[prefixSize-1:], sizes)
	a, err := d.newArray(extensibleHeader, 1, in.Uint(1), in.Uint(1))
	if err != nil {
		return nil, err
	}
	lengthBits, inline, leastEntries, leastBlocks, pageBits := in.Uint(1), in.Uint(1), uint(in.Uint(1)), uint(in.Uint(1)), in.Uint(1)
	x := &extensible{
		array:       a,
		inline:      inline,
		leastBits:   bits.TrailingZeros(leastEntries),
		earlyTiers:  2 * bits.TrailingZeros(leastBlocks),
		earlyBlocks: 2 * (int(leastBlocks) - 1),
		pageBits:    pageBits,
		offsetWidth: (lengthBits + 7) / 8,
	}
	x.tiers = 1 + lengthBits - x.leastBits
	in.Skip(4 * sizes.Length) // statistics
	a.blocks, a.length = x, in.Length()
	in.Skip(sizes.Length)
	x.indexBlock = in.Addr()
	// Only a super block can say which pages are written, so the early tiers can have none.
	if in.Err() != nil || bits.OnesCount(leastEntries) != 1 || bits.OnesCount(leastBlocks) != 1 ||
		lengthBits > 64 || x.tiers < x.earlyTiers || x.leastBits+x.earlyTiers/2 > pageBits ||
		a.length > 1<<min(lengthBits, maxBits-1) || x.tiers < 1 {
		return nil, errs.Corrupt("%s at %#x: impossible parameters", extensibleHeader, a.header)
	}
	if x.indexBlock == format.Undefined {
		a.length = 0
	}
	return a, nil
}

func (x *extensible) indexBodySize() int {
	return x.inline*x.codec.size() + (x.earlyBlocks+x.tiers-x.earlyTiers)*x.codec.addrWidth
}

func (x *extensible) readIndex() ([]byte, error) {
	return x.readBlock("EAIB", extensibleIndex, x.indexBlock, x.indexBodySize())
}

func (x *extensible) addr(addrs []byte, i int) int {
	return decodeAddr(addrs[i*x.codec.addrWidth:][:x.codec.addrWidth])
}

// tierOf returns the tier of an entry that is not in the index block.
func (x *extensible) tierOf(n int) int { return bits.Len(uint((n-x.inline)>>x.leastBits+1)) - 1 }

func (x *extensible) readTier(index []byte, i int) (tier, error) {
	t := tier{first: x.inline + (1<<i-1)<<x.leastBits, blockBits: x.leastBits + (i+1)/2}
	t.end = t.first + 1<<(i+x.leastBits)
	blocks, width := 1<<(i/2), x.codec.addrWidth
	addrs := index[x.inline*x.codec.size():]
	if i < x.earlyTiers {
		before := 2*(blocks-1) + i%2*blocks
		t.addrs = addrs[before*width:][:blocks*width]
		return t, nil
	}
	addr := x.addr(addrs, x.earlyBlocks+i-x.earlyTiers)
	if addr == format.Undefined {
		return t, nil
	}
	if t.blockBits > x.pageBits {
		t.pageCount = 1 << (t.blockBits - x.pageBits)
	}
	bitmap := blocks * ((t.pageCount + 7) / 8)
	body, err := x.readBlock("EASB", extensibleSuper, addr, x.offsetWidth+bitmap+blocks*width)
	if err != nil {
		return t, err
	}
	t.super = extent{addr, x.blockSize(len(body))}
	t.written, t.addrs = body[x.offsetWidth:][:bitmap], body[x.offsetWidth+bitmap:]
	return t, nil
}

// dataBodySize returns the size of the body of a tier's data blocks.
func (x *extensible) dataBodySize(t tier) int {
	if t.pageCount > 0 {
		return x.offsetWidth
	}
	return x.offsetWidth + x.codec.size()<<t.blockBits
}

func (x *extensible) runAt(n int) (run, error) {
	index, err := x.readIndex()
	if err != nil {
		return run{}, err
	}
	if n < x.inline {
		return run{end: x.inline, data: index[:x.inline*x.codec.size()]}, nil
	}
	t, err := x.readTier(index, x.tierOf(n))
	if err != nil || t.addrs == nil {
		return run{first: t.first, end: t.end}, err
	}
	block := (n - t.first) >> t.blockBits
	r := run{first: t.first + block<<t.blockBits, end: t.first + (block+1)<<t.blockBits}
	addr := x.addr(t.addrs, block)
	if addr == format.Undefined {
		return r, nil
	}
	body, err := x.readBlock("EADB", extensibleBlock, addr, x.dataBodySize(t))
	switch {
	case err != nil:
		return r, err
	case t.pageCount > 0:
		return x.readPage(pages{addr + x.blockSize(len(body)), r.first, r.end, x.pageBits, t.written, block * t.pageCount}, n)
	}
	r.data = body[x.offsetWidth:]
	return r, nil
}

func (x *extensible) visit(fn store.Visit) error {
	fn(extensibleHeader, x.header, extensibleHeaderSize(x.store.Sizes()))
	if x.indexBlock == format.Undefined {
		return nil
	}
	index, err := x.readIndex()
	if err != nil {
		return err
	}
	fn(extensibleIndex, x.indexBlock, x.blockSize(len(index)))
	for i := 0; x.length > x.inline && i <= x.tierOf(x.length-1); i++ {
		t, err := x.readTier(index, i)
		if err != nil {
			return err
		}
		if t.super.size > 0 {
			fn(extensibleSuper, t.super.addr, t.super.size)
		}
		size := x.blockSize(x.dataBodySize(t))
		if t.pageCount > 0 {
			size += x.pagesSize(1<<t.blockBits, t.pageCount)
		}
		for block := range len(t.addrs) / x.codec.addrWidth {
			if addr := x.addr(t.addrs, block); addr != format.Undefined {
				if err := x.claim(fn, extensibleBlock, addr, size); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
