package store

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5/vfs"
)

func TestBlanksMatchAModel(t *testing.T) {
	const pages = 5 * granule / pageSize
	r := rand.New(rand.NewPCG(1, 2))
	span := func() (lo, hi int) {
		lo = r.IntN(pages * pageSize)
		return lo, lo + 1 + r.IntN(pages*pageSize-lo)>>r.IntN(14)
	}
	for range 50 {
		b, written := blanks{from: (1 + r.IntN(600)) * pageSize}, make([]bool, pages)
		for range 30 {
			lo, hi := span()
			b.note(lo, hi)
			for page := lo / pageSize; page*pageSize < hi; page++ {
				written[page] = true
			}
			lo, hi = span()
			wantCount, wantTail := 0, lo
			for page := lo / pageSize; page*pageSize < hi; page++ {
				if end := min(hi, (page+1)*pageSize); written[page] || page*pageSize < b.from {
					wantTail = end
				} else {
					wantCount += end - max(lo, page*pageSize)
				}
			}
			if count, tail := b.survey(lo, hi); count != wantCount || tail != wantTail {
				t.Fatalf("from %d to %d: %d blank bytes and a tail at %d, want %d and %d", lo, hi, count, tail, wantCount, wantTail)
			}
		}
	}
}

func TestStreamsWindowsAndLoneWritesLandInOrder(t *testing.T) {
	const size = 5 * granule
	r := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		path := filepath.Join(t.TempDir(), "f")
		s, err := Open(Options{FS: vfs.OS(), Path: path, Mode: Create, Root: make([]byte, AnchorSize)})
		if err != nil {
			t.Fatal(err)
		}
		base, model, at := s.Alloc(size), make([]byte, size), 0
		for i := range 120 {
			if r.IntN(6) == 0 || at == size {
				at = r.IntN(size)
			}
			b := bytes.Repeat([]byte{byte(i + 1)}, min(1+r.IntN(3<<19)>>r.IntN(12), size-at))
			switch r.IntN(8) {
			case 0:
				if err := s.ReadAt(b, base+at); err != nil || !bytes.Equal(b, model[at:][:len(b)]) {
					t.Fatalf("%d bytes at %d are wrong: %v", len(b), at, err)
				}
			case 1:
				if copy(s.Window(base+at, len(b), r.IntN(granule)), b) > 0 {
					break
				}
				fallthrough
			default:
				s.Write(base+at, b)
			}
			at += copy(model[at:], b)
		}
		if err := s.Commit(true); err != nil {
			t.Fatal(err)
		}
		stored, err := os.ReadFile(path)
		if s.Close() != nil || err != nil || !slices.Equal(stored[base:][:size], model) {
			t.Fatalf("the file is wrong: %v", err)
		}
	}
}

func TestNeighboursFreedBeforeACommitServeALargerBlock(t *testing.T) {
	s := NewScratch()
	first := s.Alloc(4 * pageSize)
	s.Alloc(1)
	for i := range 4 {
		s.Free(first+i*pageSize, pageSize)
	}
	if addr := s.Alloc(2 * pageSize); addr != first {
		t.Errorf("the block is at %d, and the free space at %d", addr, first)
	}
}
