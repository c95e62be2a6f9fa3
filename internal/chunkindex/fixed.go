package chunkindex

import (
	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// fixed is a fixed array (specification VII.C): one data block that holds all entries, or is
// followed by pages of them.
type fixed struct {
	*array
	block     int // address
	pageBits  int
	pageCount int // 0 if the block holds the entries
}

const (
	fixedHeader = "fixed array header"
	fixedBlock  = "fixed array data block"
	maxBits     = 62 // of a count
)

func fixedHeaderSize(s format.Sizes) int { return prefixSize + 2 + s.Length + s.Offset + checksumSize }

func openFixed(d *dataset) (source, error) {
	sizes := d.store.Sizes()
	b, err := btree.ReadBlock(d.store, "FAHD", fixedHeader, d.layout.Addr, fixedHeaderSize(sizes))
	if err != nil {
		return nil, err
	}
	in := format.NewCursor(b[prefixSize-1:], sizes)
	a, err := d.newArray(fixedHeader, 0, in.Uint(1), in.Uint(1))
	if err != nil {
		return nil, err
	}
	f := &fixed{array: a, pageBits: min(in.Uint(1), maxBits)}
	a.blocks, a.length, f.block = f, in.Length(), in.Addr()
	if in.Err() != nil || a.length < a.grid.total {
		return nil, errs.Corrupt("%s at %#x: %d entries for %d chunks", fixedHeader, a.header, a.length, a.grid.total)
	}
	if a.length > 1<<f.pageBits {
		f.pageCount = (a.length-1)>>f.pageBits + 1
	}
	return a, nil
}

func (f *fixed) bodySize() int {
	if f.pageCount == 0 {
		return format.Product(f.length, f.codec.size())
	}
	return (f.pageCount-1)/8 + 1
}

func (f *fixed) runAt(n int) (run, error) {
	if f.block == format.Undefined {
		return run{end: f.length}, nil
	}
	body, err := f.readBlock("FADB", fixedBlock, f.block, f.bodySize())
	if err != nil || f.pageCount == 0 {
		return run{end: f.length, data: body}, err
	}
	return f.readPage(pages{addr: f.block + f.blockSize(len(body)), end: f.length, pageBits: f.pageBits, written: body}, n)
}

func (f *fixed) visit(fn store.Visit) error {
	fn(fixedHeader, f.header, fixedHeaderSize(f.store.Sizes()))
	if f.block == format.Undefined {
		return nil
	}
	size := f.blockSize(f.bodySize())
	if f.pageCount > 0 {
		size = sum(size, f.pagesSize(f.length, f.pageCount))
	}
	return f.claim(fn, fixedBlock, f.block, size)
}
