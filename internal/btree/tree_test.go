package btree

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/internal/verdict"
)

func must[T any](v T, err error) T { return verdict.Must(v, err) }

func keyOf(record []byte) int { return int(binary.LittleEndian.Uint32(record)) }

func seek(key int) Compare {
	return func(record []byte) (int, error) { return cmp.Compare(keyOf(record), key), nil }
}

func makeRecord(key, value, size int) []byte {
	return format.AppendUint(format.AppendUint(nil, key, 4), value, size-4)
}

func ascendingRecords(n, size int) (records []byte) {
	for key := range n {
		records = append(records, makeRecord(key, key, size)...)
	}
	return records
}

func buildTree(s *store.Store, n int) *Tree {
	tree := New(s, Params{Type: LinkNames, RecordSize: 11})
	must(0, tree.Append(ascendingRecords(n, 11)))
	must(tree.Flush())
	return tree
}

func blocksOf(tree *Tree) map[int]int {
	blocks := map[int]int{}
	must(0, tree.Visit(func(_ string, addr, size int) { blocks[addr] = size }))
	return blocks
}

func checkFill(t *testing.T, tree *Tree, c child, depth int) {
	t.Helper()
	p, room := tree.params, tree.levels[depth].room
	if c.count > room*p.SplitPercent/100 || depth < tree.depth && c.count < room*p.MergePercent/100 {
		t.Fatalf("a node of depth %d has %d records of %d", depth, c.count, room)
	}
	for _, below := range must(tree.load(c, depth)).children {
		checkFill(t, tree, below, depth-1)
	}
}

func checkAgainst(t *testing.T, tree *Tree, model map[int][]byte) {
	t.Helper()
	keys := slices.Sorted(maps.Keys(model))
	i := 0
	for record, err := range tree.All() {
		if err != nil || i >= len(keys) || !bytes.Equal(record, model[keys[i]]) {
			t.Fatalf("record %d of %d is %x, %v", i, len(keys), record, err)
		}
		i++
	}
	if i != len(keys) || tree.Len() != i {
		t.Fatalf("listed %d records and counted %d, want %d", i, tree.Len(), len(keys))
	}
	if i > 0 {
		checkFill(t, tree, tree.root, tree.depth)
	}
}

func TestEditsMatchAMap(t *testing.T) {
	for seed, p := range []Params{
		{RecordSize: 11},
		{RecordSize: 8, NodeSize: 96},
		{RecordSize: 24, NodeSize: 256},
		{RecordSize: 17, NodeSize: 512, SplitPercent: 70, MergePercent: 30},
		{RecordSize: 6, NodeSize: 2048},
	} {
		t.Run(fmt.Sprint(p), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			s := store.NewScratch()
			tree, model, limit := New(s, p), map[int][]byte{}, 3000
			for round := range 120 {
				deletions := []int{10, 50, 95}[round/10%3]
				for range r.IntN(1500) {
					key := r.IntN(limit)
					record, want := makeRecord(key, r.Int(), p.RecordSize), model[key]
					got := must(tree.Find(seek(key)))
					if !bytes.Equal(got, want) {
						t.Fatalf("Find(%d) = %x, want %x", key, got, want)
					}
					if r.IntN(100) < deletions {
						got = must(tree.Delete(seek(key)))
						delete(model, key)
					} else {
						got, model[key] = must(tree.Put(seek(key), record)), record
					}
					if !bytes.Equal(got, want) {
						t.Fatalf("key %d had %x, want %x", key, got, want)
					}
				}
				var tail []byte
				for range r.IntN(40) {
					model[limit] = makeRecord(limit, round, p.RecordSize)
					tail = append(tail, model[limit]...)
					limit++
				}
				must(0, tree.Append(tail))
				if round%40 == 39 {
					for key := range limit {
						must(tree.Delete(seek(key)))
					}
					clear(model)
				}
				checkAgainst(t, tree, model)
				if r.IntN(2) == 0 {
					reopened := must(Open(s, must(tree.Flush())))
					checkAgainst(t, reopened, model)
					if r.IntN(2) == 0 {
						tree = reopened
					}
				}
			}
		})
	}
}

func TestFailedComparisonChangesNothing(t *testing.T) {
	tree := buildTree(store.NewScratch(), 100)
	before := must(tree.Flush())
	fail := func([]byte) (int, error) { return 0, fs.ErrClosed }
	if _, err := tree.Put(fail, makeRecord(1, 1, 11)); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Put gave %v", err)
	}
	if after := must(tree.Flush()); after != before {
		t.Errorf("the header moved from %#x to %#x", before, after)
	}
}

func TestFromStartsAtTheFirstMatchAndCrossesNodes(t *testing.T) {
	const n, group = 5000, 125
	tree := buildTree(store.NewScratch(), n)
	for hash := range n / group {
		next := hash * group
		for record, err := range tree.From(func(r []byte) (int, error) { return keyOf(r)/group - hash, nil }) {
			if err != nil || keyOf(record) != next {
				t.Fatalf("got %x, %v; want key %d", record, err, next)
			}
			if next++; next%group == 0 {
				break
			}
		}
		if next != (hash+1)*group {
			t.Fatalf("group %d ended at %d", hash, next)
		}
	}
}

func TestAscendingKeysFillNodes(t *testing.T) {
	const n = 20000
	inserted := New(store.NewScratch(), Params{RecordSize: 11})
	for key := range n {
		must(inserted.Put(seek(key), makeRecord(key, 0, 11)))
	}
	must(inserted.Flush())
	for _, tree := range []*Tree{inserted, buildTree(store.NewScratch(), n)} {
		if nodes, least := len(blocksOf(tree)), n/tree.levels[0].room; nodes > least*11/10 {
			t.Errorf("%d nodes where %d leaves would do", nodes, least)
		}
	}
}

func TestFlushCopiesOnlyTheChangedPath(t *testing.T) {
	s := store.NewScratch()
	tree := buildTree(s, 50000)
	must(0, s.Commit(false))
	published, before := must(tree.Flush()), blocksOf(tree)
	must(tree.Put(seek(12345), makeRecord(12345, 0, 11)))
	must(tree.Flush())
	written := blocksOf(tree)
	maps.DeleteFunc(written, func(addr, _ int) bool { return before[addr] > 0 })
	if len(written) != tree.depth+2 {
		t.Errorf("wrote %d blocks in a tree of depth %d", len(written), tree.depth)
	}
	old := must(Open(s, published))
	if got := must(old.Find(seek(12345))); !bytes.Equal(got, makeRecord(12345, 12345, 11)) || !maps.Equal(blocksOf(old), before) {
		t.Errorf("the published tree changed; its record is %x", got)
	}
}

func TestDamageInAnyBlockIsCorrupt(t *testing.T) {
	s := store.NewScratch()
	tree := buildTree(s, 3000)
	for addr := range blocksOf(tree) {
		b := must(s.Read(addr+9, 1))
		s.Write(addr+9, []byte{^b[0]})
		damaged, err := Open(s, tree.addr)
		if err == nil {
			err = damaged.Visit(func(string, int, int) {})
		}
		if !errors.Is(err, errs.ErrCorrupt) {
			t.Fatalf("damage at %#x gave %v", addr, err)
		}
		s.Write(addr+9, b)
	}
}

func TestCacheIsBounded(t *testing.T) {
	var c Cache[int, int]
	for i := range 100 {
		c.Put(i, i, cacheLimit/10)
		if _, ok := c.Get(0); !ok {
			t.Fatal("a block in constant use was dropped")
		}
	}
	if n := len(c.young) + len(c.old); n > 12 {
		t.Errorf("%d blocks are kept", n)
	}
}

// FuzzTree changes the header or an internal node and then repairs its checksum.
func FuzzTree(f *testing.F) {
	f.Add(false, uint16(12), []byte{9})
	f.Add(false, uint16(6), []byte{40, 0})
	f.Add(false, uint16(26), []byte{0, 0})
	f.Add(true, uint16(17), []byte{0, 2})
	f.Fuzz(func(t *testing.T, inRoot bool, at uint16, patch []byte) {
		s := store.NewScratch()
		tree := buildTree(s, 1300)
		addr, size := tree.addr, headerSize(s.Sizes())-checksumSize
		if root := tree.root; inRoot {
			addr, size = root.addr, nodePrefix+11*root.count+(root.count+1)*tree.pointerSize(tree.depth)
		}
		b := must(s.Read(addr, size))
		copy(b[int(at)%size:], patch)
		s.Write(addr, format.AppendChecksum(b, 0))

		check := func(err error) {
			if err != nil && !errors.Is(err, errs.ErrCorrupt) && !errors.Is(err, errors.ErrUnsupported) {
				t.Fatal(err)
			}
		}
		tree, err := Open(s, tree.addr)
		if check(err); err != nil || tree.params.RecordSize < 4 {
			return
		}
		check(tree.Visit(func(string, int, int) {}))
		for _, err := range tree.All() {
			check(err)
		}
		for key := range 100 {
			_, err = tree.Delete(seek(key))
			check(err)
			_, err = tree.Put(seek(2000+key), makeRecord(2000+key, 0, tree.params.RecordSize))
			check(err)
		}
		_, err = tree.Flush()
		check(err)
	})
}

func BenchmarkAppendAndFlush(b *testing.B) {
	const n = 100000
	records, s := ascendingRecords(n, 11), store.NewScratch()
	for b.Loop() {
		tree := New(s, Params{RecordSize: 11})
		must(0, tree.Append(records))
		must(tree.Flush())
		b.StopTimer()
		must(0, tree.Visit(func(_ string, addr, size int) { s.Free(addr, size) }))
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/record")
}
