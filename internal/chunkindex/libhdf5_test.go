package chunkindex_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// listing is what generate.py prints.
type listing map[string][]struct {
	Tile      []int
	Mask, CRC uint32
}

func parse[T any](text []byte) (v T) {
	must(0, json.Unmarshal(text, &v))
	return v
}

func testdata(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", name))) }

type file struct {
	*store.Store
	graph *object.Graph
}

func openFile(t testing.TB, path string, mode store.Mode) file {
	s := must(store.Open(store.Options{FS: vfs.OS(), Path: path, Mode: mode, NoSync: true}))
	if mode == store.ReadOnly {
		t.Cleanup(func() { must(0, s.Close()) })
	}
	return file{s, object.NewGraph(s)}
}

func (f file) dataset(name string) (*object.Node, *object.Dataset) {
	link, _, err := must(f.graph.Node(f.Superblock().Root)).Lookup(name)
	node := must(f.graph.Node(must(link, err).Addr))
	return node, must(node.Dataset())
}

func openIndex(s *store.Store, d *object.Dataset) *chunkindex.Index {
	g := chunkindex.Geometry{Dims: d.Space.Dims, MaxDims: d.Space.MaxDims, Filtered: len(d.Filters) > 0}
	return must(chunkindex.Open(s, d.Layout, g))
}

func gridOf(d *object.Dataset) (grid []int, total int) {
	total = 1
	for axis, n := range d.Space.Dims {
		grid = append(grid, (n-1)/d.Layout.Chunk[axis]+1)
		total *= grid[axis]
	}
	return grid, total
}

func randomTile(r *rand.Rand, grid []int) (tile []int) {
	for _, n := range grid {
		tile = append(tile, r.IntN(n))
	}
	return tile
}

var kinds = map[string]format.IndexKind{
	"single": format.SingleChunk, "implicit": format.Implicit, "fixed": format.FixedArray,
	"extensible": format.ExtensibleArray, "tree": format.BTreeV2,
}

func checkListing(t *testing.T, f file, want listing) {
	t.Helper()
	r := rand.New(rand.NewPCG(3, 4))
	claimed := map[int]int{}
	for name, chunks := range want {
		_, d := f.dataset(name)
		if kind, _, _ := strings.Cut(name, "-"); d.Layout.Version > 3 && d.Layout.Index != kinds[kind] {
			t.Errorf("%s has an index of kind %d", name, d.Layout.Index)
		}
		x := openIndex(f.Store, d)
		got := listAll(x)
		if len(got) != len(chunks) {
			t.Fatalf("%s: %d chunks, want %d", name, len(got), len(chunks))
		}
		for i, c := range got {
			crc := crc32.ChecksumIEEE(must(f.Read(c.Addr, c.Size)))
			if w := chunks[i]; !slices.Equal(c.Tile, w.Tile) || c.Mask != w.Mask || crc != w.CRC || must(x.Lookup(c.Tile)) != c.Entry {
				t.Fatalf("%s: chunk %v with CRC %d, want %v", name, c, crc, w)
			}
			claimed[c.Addr] = c.Size
		}
		grid, _ := gridOf(d)
		for axis := range grid {
			grid[axis] += 3
		}
		for range 1000 {
			tile, want := randomTile(r, grid), missing
			if i, ok := slices.BinarySearchFunc(got, tile, func(c chunkindex.Chunk, tile []int) int { return slices.Compare(c.Tile, tile) }); ok {
				want = got[i].Entry
			}
			if e := must(x.Lookup(tile)); e != want {
				t.Fatalf("%s: chunk %v is %v, want %v", name, tile, e, want)
			}
		}
		maps.Copy(claimed, blocksOf(x))
	}
	end := 0
	for _, addr := range slices.Sorted(maps.Keys(claimed)) {
		if addr < end {
			t.Fatalf("the block at %#x overlaps one that ends at %#x", addr, end)
		}
		end = addr + claimed[addr]
	}
}

func TestReadsEveryKindOfIndex(t *testing.T) {
	f := openFile(t, "testdata/indexes.h5", store.ReadOnly)
	if _, d := f.dataset("fixed-gzip"); d.Layout.Version != 5 {
		t.Errorf("the fixture has layout version %d, and so lacks the wide size field", d.Layout.Version)
	}
	checkListing(t, f, parse[listing](testdata("indexes.json")))
}

// eachFile runs fn on a fresh file from each libhdf5 for each set of generate.py's arguments.
func eachFile(t *testing.T, variants []string, fn func(t *testing.T, py peer.Python, path string, chunks listing)) {
	peer.Each(t, func(t *testing.T, py peer.Python) {
		for _, variant := range variants {
			t.Run(variant, func(t *testing.T) {
				t.Parallel()
				path := filepath.Join(t.TempDir(), "indexes.h5")
				out := py.Run(t, string(testdata("generate.py")), append([]string{path}, strings.Fields(variant)...)...)
				fn(t, py, path, parse[listing](out))
			})
		}
	})
}

func TestListsWhatLibhdf5Lists(t *testing.T) {
	variants := []string{"earliest 4 dense", "v110 4 sparse", "latest 8 dense"}
	eachFile(t, variants, func(t *testing.T, _ peer.Python, path string, chunks listing) {
		checkListing(t, openFile(t, path, store.ReadOnly), chunks)
	})
}

type chunkValue struct {
	Tile  []int
	Value int
}

// editDataset writes and deletes random chunks, and returns the first value in each that is left.
func editDataset(f file, name string, r *rand.Rand) (values []chunkValue) {
	node, d := f.dataset(name)
	edited := *d
	if name == "extensible" || name == "extensible-last-gzip" { // start afresh, for deep trees of small nodes
		edited.Layout = chunkindex.NewLayout(d.Layout.Chunk, d.Layout.ElemSize)
	}
	x := openIndex(f.Store, &edited)
	grid, total := gridOf(d)
	size := d.Layout.ElemSize
	for _, n := range d.Layout.Chunk {
		size *= n
	}
	for i := range min(total, 1500) {
		if tile := randomTile(r, grid); i%3 == 1 {
			must(x.Delete(tile))
		} else {
			addr := f.Alloc(size)
			f.Write(addr, slices.Repeat(format.AppendUint(nil, -i, 4), size/4))
			must(x.Put(tile, entry{Addr: addr, Size: size, Mask: 1}))
		}
		if i%400 == 0 {
			must(x.Flush())
		}
	}
	edited.Layout = must(x.Flush())
	must(0, node.SetDataset(&edited))
	for _, c := range listAll(x) {
		data := must(f.Read(c.Addr, c.Size))
		if len(d.Filters) > 0 && c.Mask == 0 {
			data = must(io.ReadAll(must(zlib.NewReader(bytes.NewReader(data)))))
		}
		values = append(values, chunkValue{c.Tile, int(int32(binary.LittleEndian.Uint32(data)))})
	}
	return values
}

func TestLibhdf5ReadsAndEditsOurTrees(t *testing.T) {
	variants := []string{"earliest 8 sparse", "latest 8 sparse"}
	eachFile(t, variants, func(t *testing.T, py peer.Python, path string, chunks listing) {
		f, r, values := openFile(t, path, store.ReadWrite), rand.New(rand.NewPCG(5, 6)), map[string][]chunkValue{}
		for _, name := range slices.Sorted(maps.Keys(chunks)) {
			values[name] = editDataset(f, name, r)
		}
		must(0, errors.Join(f.graph.Commit(), f.FinishWrites(true), f.Commit(true), f.Close()))
		must(0, os.WriteFile(path+".json", must(json.Marshal(values)), 0o600))
		counts := parse[map[string]int](py.Run(t, string(testdata("edit.py")), path, path+".json"))

		f = openFile(t, path, store.ReadOnly)
		for name := range chunks {
			_, d := f.dataset(name)
			if got := len(listAll(openIndex(f.Store, d))); got != counts[name] || d.Layout.Index != format.BTreeV2 {
				t.Errorf("%s: %d chunks in an index of kind %d, want %d", name, got, d.Layout.Index, counts[name])
			}
		}
	})
}

// sealed is a run of bytes that a checksum follows.
type sealed struct {
	dataset    *object.Dataset
	addr, size int
}

// sealedBlocks returns the committed fixture and the first checksummed part of each index block.
func sealedBlocks(t testing.TB) (image []byte, blocks []sealed) {
	f := openFile(t, "testdata/indexes.h5", store.ReadOnly)
	image = testdata("indexes.h5")
	for _, name := range slices.Sorted(maps.Keys(parse[listing](testdata("indexes.json")))) {
		_, d := f.dataset(name)
		must(0, openIndex(f.Store, d).Visit(func(_ string, addr, _ int) {
			size := 6
			for !format.Verify(image[addr : addr+size+4]) {
				size++
			}
			blocks = append(blocks, sealed{d, addr, size})
		}))
	}
	return image, blocks
}

func storeOf(image []byte) *store.Store {
	s := store.NewScratch()
	s.Alloc(len(image))
	s.Write(0, image)
	return s
}

func TestDamageInAnyBlockIsCorrupt(t *testing.T) {
	image, blocks := sealedBlocks(t)
	s := storeOf(image)
	for _, b := range blocks {
		last := b.addr + b.size - 1
		s.Write(last, []byte{^image[last]})
		if err := openIndex(s, b.dataset).Visit(func(string, int, int) {}); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("damage at %#x gave %v", last, err)
		}
		s.Write(last, image[last:last+1])
	}
}

// FuzzIndex changes a block of an index and then repairs its checksum.
func FuzzIndex(f *testing.F) {
	image, blocks := sealedBlocks(f)
	for i := range blocks {
		f.Add(uint16(i), uint16(6+i%10), []byte{byte(i * 37)})
	}
	f.Fuzz(func(t *testing.T, block, at uint16, patch []byte) {
		b, s := blocks[int(block)%len(blocks)], storeOf(image)
		data := slices.Clone(image[b.addr : b.addr+b.size])
		copy(data[int(at)%b.size:], patch)
		s.Write(b.addr, format.AppendChecksum(data, 0))

		check := func(_ any, err error) {
			if err != nil && !errors.Is(err, errs.ErrCorrupt) && !errors.Is(err, errs.ErrLimit) && !errors.Is(err, errors.ErrUnsupported) {
				t.Fatal(err)
			}
		}
		x, r := openIndex(s, b.dataset), rand.New(rand.NewPCG(7, 8))
		check(nil, x.Visit(func(string, int, int) {}))
		for c, err := range x.All() {
			check(c, err)
		}
		grid, _ := gridOf(b.dataset)
		for range 20 {
			check(x.Put(randomTile(r, grid), entry{Addr: 4096, Size: 8}))
			check(x.Delete(randomTile(r, grid)))
		}
		check(x.Flush())
	})
}
