package store

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/internal/recycle"
	"github.com/h5/h5/vfs"
)

const (
	bufferLimit = 512 << 10 // buffered bytes that force a drain
	mostWrites  = 1 << 14   // and separate ranges
	smallWrite  = 32 << 10  // larger writes gain nothing from being merged
	// streamStep is the size and alignment of the calls for writes that follow each other. The kernel caches
	// each in one page, where an unaligned one would take a dozen.
	streamStep = 256 << 10
	mostStaged = 4 * streamStep // longer writes gain nothing from that
)

// writeBuffer merges small writes into few large ones.
type writeBuffer struct {
	pending atomic.Bool

	mu     sync.Mutex
	lo, hi int // bounds of what is buffered
	data   []byte
	writes []bufferedWrite
	merged []byte
	streak extent // of the latest writes, which followed each other
}

type bufferedWrite struct{ addr, from, n int }

func (s *Store) noteWrite() {
	if !s.wrote.Load() {
		s.wrote.Store(true)
	}
}

// WriteAll, on all ranks, writes through the storage's collective call.
func (s *Store) WriteAll(file vfs.Collective, extents []vfs.Extent, data []byte) error {
	s.noteWrite()
	return s.Fail(file.WriteAll(s.comm, extents, data))
}

// Write copies b to addr, now or by the next Drain. A failure is kept for Err.
func (s *Store) Write(addr int, b []byte) {
	s.noteWrite()
	w := &s.buffer
	w.mu.Lock()
	if addr != w.streak.addr+w.streak.size {
		w.streak = extent{addr, 0}
	}
	streams := w.streak.size >= smallWrite && len(b) <= mostStaged && s.Mapped()
	if w.streak.size += len(b); !streams && len(b) > smallWrite {
		w.mu.Unlock()
		_ = s.WriteAt(b, addr) // kept for Err
		return
	}
	defer w.mu.Unlock()
	for n := streamStep - (s.base+addr)%streamStep; streams && n <= len(b); n = streamStep {
		w.add(addr, b[:n])
		s.drainLocked()
		addr, b = addr+n, b[n:]
	}
	if w.add(addr, b); len(w.data) >= bufferLimit || len(w.writes) >= mostWrites {
		s.drainLocked()
	}
}

func (w *writeBuffer) add(addr int, b []byte) {
	if len(b) == 0 {
		return
	}
	n := len(w.writes)
	if n == 0 {
		w.lo, w.hi = addr, addr
		w.pending.Store(true)
	}
	if n > 0 && w.writes[n-1].addr+w.writes[n-1].n == addr {
		w.writes[n-1].n += len(b)
	} else {
		w.writes = append(w.writes, bufferedWrite{addr, len(w.data), len(b)})
	}
	w.data = append(recycle.Grow(w.data, len(b)), b...)
	w.lo, w.hi = min(w.lo, addr), max(w.hi, addr+len(b))
}

// WriteAt writes b to addr before it returns. A failure is also kept for Err.
func (s *Store) WriteAt(b []byte, addr int) error {
	if err := s.drainOver(addr, len(b)); err != nil {
		return err
	}
	return s.put(b, addr)
}

func (s *Store) put(b []byte, addr int) error {
	s.noteWrite()
	s.blanks.note(s.base+addr, s.base+addr+len(b))
	s.reserveForCall(addr, len(b))
	if len(b) >= streamStep {
		defer s.Passed(addr, len(b))
	}
	for len(b) > 0 {
		n, err := s.file.WriteAt(b, int64(s.base+addr))
		if err == nil && n == 0 {
			err = io.ErrShortWrite
		}
		if err != nil {
			return s.Fail(fmt.Errorf("write %d bytes at %#x: %w", len(b), addr, err))
		}
		b, addr = b[n:], addr+n
	}
	return nil
}

// Drain sends buffered writes to the storage, and returns Err.
func (s *Store) Drain() error {
	if w := &s.buffer; w.pending.Load() {
		w.mu.Lock()
		defer w.mu.Unlock()
		s.drainLocked()
	}
	return s.Err()
}

// drainOver drains the buffer if it may hold part of a range.
func (s *Store) drainOver(addr, n int) error {
	w := &s.buffer
	if !w.pending.Load() {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if addr < w.hi && addr+n > w.lo {
		s.drainLocked()
	}
	return s.Err()
}

func (s *Store) drainLocked() {
	w := &s.buffer
	slices.SortFunc(w.writes, func(a, b bufferedWrite) int { return cmp.Compare(a.addr, b.addr) })
	for rest := w.writes; len(rest) > 0 && s.Err() == nil; {
		start, end, n, overlap := rest[0].addr, rest[0].addr+rest[0].n, 1, false
		for ; n < len(rest) && rest[n].addr <= end; n++ {
			overlap = overlap || rest[n].addr < end
			end = max(end, rest[n].addr+rest[n].n)
		}
		group := rest[:n]
		rest = rest[n:]
		if n == 1 {
			_ = s.put(w.data[group[0].from:][:group[0].n], start) // kept for Err
			continue
		}
		if overlap { // the later write wins
			slices.SortFunc(group, func(a, b bufferedWrite) int { return cmp.Compare(a.from, b.from) })
		}
		w.merged = recycle.Grow(w.merged[:0], end-start)[:end-start]
		for _, x := range group {
			copy(w.merged[x.addr-start:], w.data[x.from:x.from+x.n])
		}
		_ = s.put(w.merged, start) // kept for Err
	}
	w.discard()
}

func (w *writeBuffer) discard() {
	w.writes, w.data = w.writes[:0], w.data[:0]
	w.pending.Store(false)
}

// release gives up the buffer's memory, and with it any writes.
func (w *writeBuffer) release() {
	recycle.Put(w.data)
	recycle.Put(w.merged)
	w.data, w.merged = nil, nil
	w.discard()
}
