package object

import (
	"cmp"
	"slices"
	"sort"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/vfs"
)

// imageFile shows a file with the entries of its cache image back in their places.
type imageFile struct {
	vfs.File
	patches []patch // by offset
}

type patch struct {
	offset int64
	data   []byte
}

// ReadAt reads the file, and lays the patches over the result.
func (f *imageFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	first := sort.Search(len(f.patches), func(i int) bool { return f.patches[i].offset > offset })
	for _, x := range f.patches[max(first-1, 0):] {
		if x.offset >= offset+int64(n) {
			break
		}
		if skip := max(offset-x.offset, 0); skip < int64(len(x.data)) {
			copy(p[x.offset+skip-offset:n], x.data[skip:])
		}
	}
	return n, err
}

// Unpacked deals with files whose metadata libhdf5 saved as one image of its cache, and not at
// its addresses. For those it returns a read-only view that wraps the store's file and has the
// metadata in place, on which to open another store. For all others it returns nil.
func Unpacked(g *Graph) (vfs.File, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	m, err := g.extensionMessage(format.MsgCacheImage)
	if m == nil {
		return nil, err
	}
	c := format.NewCursor(m.data, g.sizes)
	c.Skip(1)
	addr, size := c.Addr(), c.Length()
	if addr == format.Undefined || c.Err() != nil {
		return nil, c.Err()
	}
	b, err := g.store.Read(addr, size)
	if err != nil {
		return nil, err
	}
	c = format.NewCursor(b, g.sizes)
	start := string(c.Bytes(6))
	if used := c.Length(); start != "MDCI\x00\x00" || used > len(b) || !format.Verify(b[:used]) {
		return nil, errs.Corrupt("cache image at %#x: wrong signature, version or checksum", addr)
	}
	f := &imageFile{File: g.store.File()}
	for count := c.U32(); count > 0 && c.Err() == nil; count-- {
		c.Skip(8) // type, flags, ring, age and numbers of children
		parents := c.U16()
		c.Skip(4) // rank in the cache
		at, length := c.Addr(), c.Length()
		c.Skip(parents * g.sizes.Offset)
		c.Fail(g.store.Check(at, length))
		f.patches = append(f.patches, patch{int64(g.store.Base() + at), c.Bytes(length)})
	}
	if c.Err() != nil {
		return nil, errs.Corrupt("cache image at %#x: %w", addr, c.Err())
	}
	slices.SortFunc(f.patches, func(a, b patch) int { return cmp.Compare(a.offset, b.offset) })
	return f, nil
}
