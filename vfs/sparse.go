package vfs

import (
	"io"
	"maps"
)

const pageSize = 16 << 10

// sparse is the contents of a file in memory. Holes cost nothing, and growing never copies.
type sparse struct {
	size  int64
	pages map[int64]*[pageSize]byte // zero past size
}

func (s *sparse) readAt(p []byte, offset int64) (n int, err error) {
	if left := max(s.size-offset, 0); left < int64(len(p)) {
		p, err = p[:left], io.EOF
	}
	for n < len(p) {
		at := offset + int64(n)
		part := p[n:min(len(p), n+int(pageSize-at%pageSize))]
		if page := s.pages[at/pageSize]; page != nil {
			copy(part, page[at%pageSize:])
		} else {
			clear(part)
		}
		n += len(part)
	}
	return n, err
}

func (s *sparse) writeAt(p []byte, offset int64) {
	if s.pages == nil {
		s.pages = map[int64]*[pageSize]byte{}
	}
	for len(p) > 0 {
		page := s.pages[offset/pageSize]
		if page == nil {
			page = new([pageSize]byte)
			s.pages[offset/pageSize] = page
		}
		n := copy(page[offset%pageSize:], p)
		p, offset = p[n:], offset+int64(n)
		s.size = max(s.size, offset)
	}
}

func (s *sparse) truncate(size int64) {
	if size < s.size {
		maps.DeleteFunc(s.pages, func(index int64, _ *[pageSize]byte) bool { return index*pageSize >= size })
		if page := s.pages[size/pageSize]; page != nil {
			clear(page[size%pageSize:])
		}
	}
	s.size = size
}
