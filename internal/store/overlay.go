package store

import (
	"sort"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/vfs"
)

// overlay is a file with some blocks read from memory instead.
type overlay struct {
	vfs.File
	base   int
	blocks []format.CachedBlock
}

// Overlay makes reads see blocks, which ascend and do not overlap, until the next Refresh. The file
// is no longer mapped. It must not overlap any other call.
func (s *Store) Overlay(blocks []format.CachedBlock) {
	s.file, s.mapping.mapper, s.opened = &overlay{s.file, s.base, blocks}, nil, nil
}

func (o *overlay) ReadAt(p []byte, offset int64) (int, error) {
	n, err := o.File.ReadAt(p, offset)
	addr := int(offset) - o.base
	first := sort.Search(len(o.blocks), func(i int) bool { return addr-o.blocks[i].Addr < len(o.blocks[i].Data) })
	for _, block := range o.blocks[first:] {
		if block.Addr-addr >= n {
			break
		}
		copy(p[max(block.Addr-addr, 0):n], block.Data[max(addr-block.Addr, 0):])
	}
	return n, err
}
