package chunkindex

import (
	"fmt"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// array is what fixed and extensible arrays share: entries by chunk number, in blocks and pages
// (specification VII.C and VII.D).
type array struct {
	*dataset
	grid   grid
	codec  codec
	header int // address
	length int // no entry at or past this is set
	blocks interface {
		runAt(n int) (run, error)
		visit(fn store.Visit) error
	}
	cache  btree.Cache[extent, []byte]
	latest run
}

type extent struct{ addr, size int }

// run is the entries from first up to end. They are all missing if data is nil.
type run struct {
	first, end int
	data       []byte
}

const (
	checksumSize = 4
	prefixSize   = 6 // signature, version and client
)

func (d *dataset) newArray(what string, unlimited, client, entrySize int) (*array, error) {
	g, err := d.newGrid(unlimited)
	if err != nil {
		return nil, err
	}
	c, ok := d.codecFor(entrySize, client == 1)
	if !ok || client > 1 {
		return nil, errs.Corrupt("%s at %#x: entries of class %d and %d bytes do not suit the dataset", what, d.layout.Addr, client, entrySize)
	}
	return &array{dataset: d, grid: g, codec: c, header: d.layout.Addr}, nil
}

// blockSize returns the size on disk of a block that has a body of the given size.
func (a *array) blockSize(body int) int {
	return sum(prefixSize+a.codec.addrWidth+checksumSize, body)
}

// pagesSize returns the size on disk of so many entries in so many pages.
func (a *array) pagesSize(entries, pages int) int {
	return sum(format.Product(entries, a.codec.size()), format.Product(pages, checksumSize))
}

func (a *array) read(signature, what string, at extent) ([]byte, error) {
	if b, ok := a.cache.Get(at); ok {
		return b, nil
	}
	b, err := btree.ReadBlock(a.store, signature, what, at.addr, at.size)
	if err == nil {
		a.cache.Put(at, b, len(b))
	}
	return b, err
}

// readBlock returns the body of a block: what follows the address of the array's header.
func (a *array) readBlock(signature, what string, addr, body int) ([]byte, error) {
	b, err := a.read(signature, what, extent{addr, a.blockSize(body)})
	if err != nil {
		return nil, err
	}
	b = b[prefixSize:]
	if decodeAddr(b[:a.codec.addrWidth]) != a.header {
		return nil, errs.Corrupt("%s at %#x: it does not belong to the array at %#x", what, addr, a.header)
	}
	return b[a.codec.addrWidth:], nil
}

// pages describes the pages that follow a data block.
type pages struct {
	addr       int
	first, end int // entries
	pageBits   int
	written    []byte // a bit for each page, highest first
	firstBit   int
}

// readPage returns the page that holds entry n.
func (a *array) readPage(p pages, n int) (r run, err error) {
	page := (n - p.first) >> p.pageBits
	r.first = p.first + page<<p.pageBits
	r.end = min(sum(r.first, 1<<p.pageBits), p.end)
	if bit := p.firstBit + page; p.written[bit/8]&(0x80>>(bit%8)) != 0 {
		at := extent{sum(p.addr, a.pagesSize(r.first-p.first, page)), a.pagesSize(r.end-r.first, 1)}
		r.data, err = a.read("", "chunk array page", at)
	}
	return r, err
}

// claim passes an allocation to fn, if it lies in the file.
func (a *array) claim(fn store.Visit, what string, addr, size int) error {
	if err := a.store.Check(addr, size); err != nil {
		return fmt.Errorf("%s at %#x: %w", what, addr, err)
	}
	fn(what, addr, size)
	return nil
}

func (a *array) entry(r run, n int) (Entry, error) {
	return a.codec.decode(r.data[(n-r.first)*a.codec.size():], a.header)
}

func (a *array) lookup(tile []int) (Entry, error) {
	n := a.grid.number(tile)
	if n >= a.length {
		return missing, nil
	}
	if n < a.latest.first || n >= a.latest.end {
		r, err := a.blocks.runAt(n)
		if err != nil {
			return missing, err
		}
		a.latest = r
	}
	if a.latest.data == nil {
		return missing, nil
	}
	return a.entry(a.latest, n)
}

func (a *array) scan(from []int, yield func([]int, Entry) bool) error {
	tile := make([]int, a.rank)
	end, bytes := min(a.length, a.grid.total), 0
	for n := a.grid.number(from); n < end; {
		r, err := a.blocks.runAt(n)
		if err != nil {
			return err
		}
		if bytes += len(r.data); a.store.Check(0, bytes) != nil {
			return errs.Corrupt("chunk array at %#x: its blocks overlap", a.header)
		}
		for ; r.data != nil && n < min(r.end, end); n++ {
			e, err := a.entry(r, n)
			if err != nil {
				return err
			}
			if e != missing {
				if a.grid.locate(tile, n); !yield(tile, e) {
					return nil
				}
			}
		}
		n = r.end
	}
	return nil
}

func (a *array) visit(fn store.Visit) error {
	if err := a.blocks.visit(fn); err != nil {
		return err
	}
	return verify(a, a.rank)
}
