package heap

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/internal/verdict"
	"github.com/h5/h5/vfs"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T { return verdict.Must(v, err) }

func open(t testing.TB, fs vfs.FS, path string, mode store.Mode) *store.Store {
	t.Helper()
	s, err := store.Open(store.Options{FS: fs, Path: path, Mode: mode, NoSync: fs == vfs.OS(), Root: make([]byte, store.AnchorSize)})
	check(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func commit(t testing.TB, s *store.Store, closing bool) {
	t.Helper()
	check(t, s.Commit(closing))
	s.Committed()
	if closing {
		check(t, s.Close())
	}
}

func randomBytes(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

// signatures returns every address at which a structure starts with the given bytes.
func signatures(s *store.Store, start string) (addrs []int) {
	image := must(s.Read(0, s.Size()))
	for at := 0; ; at++ {
		i := bytes.Index(image[at:], []byte(start))
		if i < 0 {
			return addrs
		}
		at += i
		addrs = append(addrs, at)
	}
}

// checkAllocations visits a heap, requires that nothing overlaps, and counts blocks by kind.
func checkAllocations(t testing.TB, h *Fractal) map[string]int {
	t.Helper()
	var extents [][2]int
	kinds := map[string]int{}
	check(t, h.Visit(func(what string, addr, size int) {
		extents = append(extents, [2]int{addr, addr + size})
		kinds[what]++
	}))
	slices.SortFunc(extents, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	for i := 1; i < len(extents); i++ {
		if extents[i][0] < extents[i-1][1] {
			t.Fatalf("allocations %v and %v overlap", extents[i-1], extents[i])
		}
	}
	return kinds
}

type stored struct{ id, object []byte }

func holds(h *Fractal, objects []stored) error {
	for i, o := range objects {
		if got, err := h.Get(o.id); err != nil || !bytes.Equal(got, o.object) {
			return fmt.Errorf("object %d of %d differs (error: %w)", i, len(objects), err)
		}
	}
	return nil
}

// insertSome adds n objects, of which about one in twenty is huge.
func insertSome(h *Fractal, r *rand.Rand, objects []stored, n int) []stored {
	for range n {
		size := 1 + r.IntN(h.maxManaged>>r.IntN(4))
		switch r.IntN(20) {
		case 0:
			size = h.maxManaged + 1 + r.IntN(2000)
		case 1:
			size = h.maxManaged
		}
		object := randomBytes(r, size)
		objects = append(objects, stored{must(h.Insert(nil, object)), object})
	}
	return objects
}
