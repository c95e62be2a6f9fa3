// Package heap holds HDF5's three heaps: local ones for the names of old-style groups, global ones
// for variable-length data, and fractal ones for links, attributes and shared messages.
package heap

import (
	"bytes"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// localPage is how much of a local heap is read at a time.
const localPage = 16 << 10

// Local is a local heap (specification III.D). It is read-only, and safe for concurrent use.
type Local struct {
	s              *store.Store
	addr           int
	dataAddr, size int
	pages          btree.Cache[int, []byte]
}

func localHeaderSize(sizes format.Sizes) int { return 8 + 2*sizes.Length + sizes.Offset }

// OpenLocal reads the header at addr.
func OpenLocal(s *store.Store, addr int) (*Local, error) {
	b, err := s.Read(addr, localHeaderSize(s.Sizes()))
	if err != nil {
		return nil, located("local heap", addr, err)
	}
	c := format.NewCursor(b, s.Sizes())
	expect(&c, "HEAP\x00")
	c.Skip(3)
	h := &Local{s: s, addr: addr, size: c.Length()}
	c.Skip(s.Sizes().Length) // the free list
	if h.dataAddr = c.Addr(); h.size > 0 {
		c.Fail(s.Check(h.dataAddr, h.size))
	}
	if err := c.Err(); err != nil {
		return nil, located("local heap", addr, err)
	}
	return h, nil
}

// Bytes returns the text at offset, without its NUL. The result is read-only.
func (h *Local) Bytes(offset int) ([]byte, error) {
	var text []byte
	for at := offset; at >= 0 && at < h.size; at += localPage - at%localPage {
		start := at - at%localPage
		page, ok := h.pages.Get(start)
		if !ok {
			var err error
			if page, err = h.s.Read(h.dataAddr+start, min(localPage, h.size-start)); err != nil {
				return nil, located("local heap", h.addr, err)
			}
			h.pages.Put(start, page, len(page))
		}
		part, _, ended := bytes.Cut(page[at-start:], []byte{0})
		if ended && text == nil {
			return part[:len(part):len(part)], nil
		}
		if text = append(text, part...); ended {
			return text, nil
		}
	}
	return nil, errs.Corrupt("local heap at %#x: no terminated text at offset %d of %d", h.addr, offset, h.size)
}

// String returns the text at offset.
func (h *Local) String(offset int) (string, error) {
	text, err := h.Bytes(offset)
	return string(text), err
}

// Visit lists the header and the data segment.
func (h *Local) Visit(fn store.Visit) {
	fn("local heap header", h.addr, localHeaderSize(h.s.Sizes()))
	if h.size > 0 {
		fn("local heap data", h.dataAddr, h.size)
	}
}
