package chunkindex_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/internal/verdict"
)

type entry = chunkindex.Entry

var missing = entry{Addr: format.Undefined}

func must[T any](v T, err error) T { return verdict.Must(v, err) }

func listAll(x *chunkindex.Index) (chunks []chunkindex.Chunk) {
	for c, err := range x.All() {
		chunks = append(chunks, must(c, err))
	}
	return chunks
}

func blocksOf(x *chunkindex.Index) map[int]int {
	blocks := map[int]int{}
	must(0, x.Visit(func(_ string, addr, size int) { blocks[addr] = size }))
	return blocks
}

// open3D opens an index of chunks of 512 bytes; a new one if no layout is given.
func open3D(s *store.Store, filtered bool, layout ...format.Layout) *chunkindex.Index {
	layout = append(layout, chunkindex.NewLayout([]int{4, 4, 4}, 8))
	g := chunkindex.Geometry{Dims: []int{4, 4, 4}, MaxDims: []int{-1, -1, -1}, Filtered: filtered}
	return must(chunkindex.Open(s, layout[0], g))
}

// tiles returns n tiles in row-major order.
func tiles(n int) [][]int {
	all := make([][]int, n)
	for i := range all {
		all[i] = []int{i / 1024, i / 32 % 32, i % 32}
	}
	return all
}

func fill(x *chunkindex.Index, tiles [][]int) format.Layout {
	for i, tile := range tiles {
		must(x.Put(tile, entry{Addr: 4096 + 512*i, Size: 512}))
	}
	return must(x.Flush())
}

func TestEditsMatchAMap(t *testing.T) {
	for seed, filtered := range []bool{false, true} {
		r := rand.New(rand.NewPCG(uint64(seed), 2))
		s := store.NewScratch()
		x, model := open3D(s, filtered), map[[3]int]entry{}
		for round := range 40 {
			for range r.IntN(3000) {
				tile := [3]int{r.IntN(round + 1), r.IntN(20) << (r.IntN(2) * 40), r.IntN(20)}
				want, ok := model[tile]
				if !ok {
					want = missing
				}
				found := must(x.Lookup(tile[:]))
				var old entry
				switch r.IntN(4) {
				case 0:
					old = must(x.Delete(tile[:]))
					delete(model, tile)
				default:
					e := entry{Addr: r.IntN(1 << 50), Size: 512}
					if filtered {
						e.Size, e.Mask = r.IntN(1<<24), r.Uint32()
					}
					old, model[tile] = must(x.Put(tile[:], e)), e
				}
				if found != want || old != want {
					t.Fatalf("chunk %v: found %v and replaced %v, want %v", tile, found, old, want)
				}
			}
			switch r.IntN(3) {
			case 0:
				must(x.Flush())
			case 1:
				x = open3D(s, filtered, must(x.Flush()))
			}
			chunks := listAll(x)
			if len(chunks) != len(model) {
				t.Fatalf("listed %d chunks, want %d", len(chunks), len(model))
			}
			for i, c := range chunks {
				if c.Entry != model[[3]int(c.Tile)] || i > 0 && slices.Compare(chunks[i-1].Tile, c.Tile) >= 0 {
					t.Fatalf("chunk %d is wrong or out of order: %v", i, c)
				}
			}
		}
	}
}

func TestChunkTooLargeForTheSizeFieldIsRefused(t *testing.T) {
	x := open3D(store.NewScratch(), true)
	if _, err := x.Put([]int{0, 0, 0}, entry{Addr: 4096, Size: 1 << 24}); !errors.Is(err, errs.ErrLimit) {
		t.Errorf("got %v, want ErrLimit", err)
	}
	if chunks := listAll(x); len(chunks) > 0 {
		t.Errorf("the index holds %v", chunks)
	}
}

func TestGrownImplicitIndexGainsNoChunks(t *testing.T) {
	s, layout := store.NewScratch(), chunkindex.NewLayout([]int{4}, 8)
	layout.Index, layout.Addr = format.Implicit, s.Alloc(10*32)
	x := must(chunkindex.Open(s, layout, chunkindex.Geometry{Dims: []int{7}, MaxDims: []int{40}}))
	if !x.Resizing() {
		t.Error("no Flush was asked for")
	}
	x = must(chunkindex.Open(s, must(x.Flush()), chunkindex.Geometry{Dims: []int{40}}))
	if chunks := listAll(x); len(chunks) != 2 || chunks[1].Addr != layout.Addr+32 {
		t.Errorf("the index holds %v", chunks)
	}
}

func TestBadCoordinatesAreErrors(t *testing.T) {
	x := open3D(store.NewScratch(), false)
	for _, tile := range [][]int{nil, {0, 0}, {0, -1, 0}} {
		if _, err := x.Lookup(tile); err == nil {
			t.Errorf("Lookup(%v) succeeded", tile)
		}
	}
}

func TestListingSurvivesEditsAndFlushes(t *testing.T) {
	const n = 10000
	x := open3D(store.NewScratch(), false)
	fill(x, tiles(n))
	seen := 0
	for c, err := range x.All() {
		must(x.Delete(must(c, err).Tile))
		if seen++; seen%700 == 0 {
			must(x.Flush())
		}
	}
	if left := len(listAll(x)); seen != n || left != 0 {
		t.Errorf("saw %d of %d chunks and left %d", seen, n, left)
	}
}

func TestOnePutWritesOnePath(t *testing.T) {
	s := store.NewScratch()
	x := open3D(s, false)
	fill(x, tiles(100000))
	must(0, s.Commit(false))
	before := blocksOf(x)
	fill(x, [][]int{{50, 3, 3}})
	written := blocksOf(x)
	maps.DeleteFunc(written, func(addr, _ int) bool { return before[addr] > 0 })
	if len(written) != 4 {
		t.Errorf("wrote %d blocks, want a header and three nodes", len(written))
	}
}

func TestLookupsDoNotAllocate(t *testing.T) {
	x, all := open3D(store.NewScratch(), true), tiles(5000)
	fill(x, all)
	lookups := func() {
		for _, tile := range all {
			must(x.Lookup(tile))
		}
	}
	if n := testing.AllocsPerRun(2, lookups); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestConcurrentUse(t *testing.T) {
	x := open3D(store.NewScratch(), false)
	var wg sync.WaitGroup
	for part := range slices.Chunk(tiles(4000), 250) {
		wg.Go(func() {
			fill(x, part)
			listAll(x)
		})
	}
	wg.Wait()
	if n := len(listAll(x)); n != 4000 {
		t.Errorf("%d chunks, want 4000", n)
	}
}

func BenchmarkOpenAndLookUpAll(b *testing.B) {
	s, all := store.NewScratch(), tiles(24576)
	layout := fill(open3D(s, true), all)
	for b.Loop() {
		x := open3D(s, true, layout)
		for _, tile := range all {
			must(x.Lookup(tile))
		}
	}
}

func BenchmarkPutAllAndFlush(b *testing.B) {
	all := tiles(24576)
	for _, order := range []string{"sorted", "shuffled"} {
		b.Run(order, func(b *testing.B) {
			s := store.NewScratch()
			for b.Loop() {
				x := open3D(s, true)
				fill(x, all)
				b.StopTimer()
				for addr, size := range blocksOf(x) {
					s.Free(addr, size)
				}
				b.StartTimer()
			}
		})
		rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
}

func BenchmarkPutOneAndFlush(b *testing.B) {
	for _, n := range []int{1000, 1000000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			x := open3D(store.NewScratch(), true)
			fill(x, tiles(n))
			for i := 0; b.Loop(); i++ {
				fill(x, [][]int{{1 << 20, 0, i}})
			}
		})
	}
}
