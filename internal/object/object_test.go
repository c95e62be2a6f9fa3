package object

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

func TestEveryCorpusObjectReads(t *testing.T) {
	objects := 0
	check(filepath.WalkDir(peer.Corpus(t), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		s, err := store.Open(store.Options{FS: vfs.OS(), Path: path})
		if err != nil {
			return nil // the corpus holds other files too
		}
		g, ignore := NewGraph(s), func(string, int, int) {}
		check(LoadCacheImage(g))
		links, err := walk(g, func(n *Node) error { return errors.Join(readEverything(n), n.Visit(ignore)) })
		if err = errors.Join(err, g.VisitExtension(ignore)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		objects += len(links)
		return s.Close()
	}))
	if objects == 0 {
		t.Error("the corpus has no objects")
	}
}

func TestRemovedObjectStaysRemovedWhenItsAddressIsReused(t *testing.T) {
	g := inMemory(t)
	root := must(g.Root())
	first := link(link(root, "g", g.NewGroup()), "d", g.NewDataset(bytesDataset(1)))
	ref := first.Ref()
	check(root.RemoveLink("g"))
	if got := g.Removed(); len(got) != 1 || got[first.Addr()] == nil {
		t.Errorf("Removed gives %v", got)
	}
	flush(g)
	reused := false
	for i := range 8 {
		reused = link(root, fmt.Sprint(i), g.NewGroup()).Addr() == first.Addr() || reused
	}
	if _, err := ref.Node(); !reused || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reused: %v; error: %v", reused, err)
	}
}

func TestRemovalFreesElements(t *testing.T) {
	const size = 1 << 16
	for _, chunked := range []bool{false, true} {
		g, d := inMemory(t), bytesDataset(size)
		data := g.store.Alloc(size)
		if d.Layout.Addr = data; chunked {
			index := must(chunkindex.Open(g.store, chunkindex.NewLayout([]int{size}, 1), chunkindex.Geometry{Dims: []int{size}}))
			must(index.Put([]int{0}, chunkindex.Entry{Addr: data, Size: size}))
			d.Layout = must(index.Flush())
		}
		root := must(g.Root())
		check(link(link(root, "g", g.NewGroup()), "d", g.NewDataset(bytesDataset(size))).SetDataset(d))
		check(root.RemoveLink("g"))
		flush(g)
		if got := g.store.Alloc(size); got != data {
			t.Errorf("chunked: %v; the space at %#x is not reused: got %#x", chunked, data, got)
		}
	}
}

func TestAttributesOutliveTheirCreationOrders(t *testing.T) {
	const count = 66000
	path := filepath.Join(t.TempDir(), "f")
	g := open(t, store.Options{Path: path, Mode: store.Create})
	many, churned := must(g.Root()), link(must(g.Root()), "g", g.NewGroup())
	var want []string
	for i := range count {
		want = append(want, fmt.Sprint(count-i))
		check(many.SetAttr(bytesAttr(want[i], 1, 1)))
		check(churned.SetAttr(bytesAttr("x", 1, 1)))
		check(churned.RemoveAttr("x"))
		if i%13150 == 0 {
			flush(g)
		}
	}
	flush(g)
	if _, tracked, _ := churned.Tracked(); !tracked || !slices.Equal(must(many.AttrNames(ByCreation)), want) {
		t.Error("the order of creation is lost")
	}
	finish(g)
	peer.Each(t, func(t *testing.T, py peer.Python) {
		py.Run(t, `import h5py, sys
with h5py.File(sys.argv[1], "a") as f:
    f.attrs["1"] = 5
    assert len(f.attrs) == 66000 and f.attrs["2"][0] == 1`, path)
	})
}

func TestReplacingADenseAttributeTakesBoundedSpace(t *testing.T) {
	g := inMemory(t)
	root := must(g.Root())
	for i := range 3000 {
		check(root.SetAttr(bytesAttr(fmt.Sprint(min(i, 20)), 500, byte(i))))
		flush(g)
	}
	size := 0
	check(root.Visit(func(_ string, _, n int) { size += n }))
	if size > 100<<10 {
		t.Errorf("21 attributes take %d bytes", size)
	}
}

func TestCommittedTypeCountsItsUsersAndExternalNamesAreStored(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	g := open(t, store.Options{Path: path, Mode: store.Create})
	root := must(g.Root())
	named := link(root, "t", g.NewDatatype(dtype.Uint8))
	flush(g)
	d, a := bytesDataset(3), bytesAttr("a", 2, 9)
	d.TypeAddr, d.External, a.TypeRef = named.Addr(), []ExternalFile{{"one.raw", 4, 1}, {"a longer name", 0, 2}}, &format.Shared{Addr: named.Addr()}
	for _, name := range []string{"kept", "gone"} {
		check(link(root, name, g.NewDataset(d)).SetAttr(a))
	}
	flush(g)
	check(root.RemoveLink("gone"))
	finish(g)
	peer.Each(t, func(t *testing.T, py peer.Python) {
		py.Run(t, `import h5py, sys
f = h5py.File(sys.argv[1])
assert h5py.h5o.get_info(f["t"].id).rc == 3 and list(f["kept"].attrs["a"]) == [9, 9]
assert f["kept"].external == [("one.raw", 4, 1), ("a longer name", 0, 2)]`, path)
	})
}

func TestHeadersThatCrossASectorAreEditedOrRefused(t *testing.T) {
	for _, libver := range []string{"earliest", "v110"} {
		path := filepath.Join(t.TempDir(), "f")
		peer.Current(t).Run(t, `import h5py, random, sys
random.seed(1)
with h5py.File(sys.argv[1], "w", libver=(sys.argv[2], "v110"), meta_block_size=1) as f:
    for i in range(900):
        f.create_group(f"g{i}")
        f.create_dataset(f"d{i}", data=[1] * random.randrange(2049, 2099), dtype="u1")`, path, libver)
		g := open(t, store.Options{Path: path, Mode: store.ReadWrite})
		m, edited, refused := modelOf(g), 0, 0
		for _, name := range m.names() {
			if n := m.links[name].node; n.spot().size >= leastTrackingAnchor {
				check(m.node.RemoveLink(name))
				delete(m.links, name)
			}
		}
		done := func(err error) bool {
			if err != nil && !strings.Contains(err.Error(), "h5 repack") {
				t.Fatal(err)
			}
			return err == nil
		}
		for round := range 2 {
			for _, name := range m.names() {
				o, a := m.links[name], bytesAttr(fmt.Sprint("a", round), 3, 1)
				ok := done(o.node.SetAttr(a))
				if ok {
					o.attrs[a.Name] = attrText(a)
				}
				for i := 0; o.node.Kind() == KindGroup && (i < 10 || i < 140 && o.node.spot().symbolic); i++ {
					l := format.Link{Name: fmt.Sprint(round, i), Kind: format.Soft, Target: "/soft"}
					if ok = done(o.node.AddLink(l)); ok {
						o.links[l.Name] = &model{}
					}
				}
				if o.node.Kind() == KindDataset && done(m.node.AddLink(format.Link{Name: name + a.Name, Addr: o.node.Addr()})) {
					m.links[name+a.Name] = o
				}
				if edited++; !ok {
					edited, refused = edited-1, refused+1
				}
			}
			flush(g)
			same(t, "after the commit", modelOf(g).String(), m.String())
		}
		checkSpaceAndCounts(t, g)
		finish(g)
		if t.Logf("%s: %d edited, %d refused", libver, edited, refused); edited < 3*refused || edited < 100 {
			t.Fail()
		}
		peer.Each(t, func(t *testing.T, py peer.Python) {
			same(t, libver, string(py.Run(t, peerScript, "dump", path)), m.String())
		})
		peer.Each(t, func(t *testing.T, py peer.Python) {
			py.Run(t, `import h5py, sys
with h5py.File(sys.argv[1], "a") as f:
    for o in f.values():
        o.attrs[h5py.version.hdf5_version] = [1] * 30
        if isinstance(o, h5py.Group):
            o.create_group(h5py.version.hdf5_version)`, path)
		})
		g = open(t, store.Options{Path: path})
		checkSpaceAndCounts(t, g)
		check(g.store.Close())
	}
}

func TestPersistentFreeSpaceIsSwitchedOff(t *testing.T) {
	peer.Each(t, func(t *testing.T, py peer.Python) {
		for _, strategy := range []string{"fsm", "page"} {
			path := filepath.Join(t.TempDir(), "f")
			py.Run(t, `import h5py, sys
with h5py.File(sys.argv[1], "w", fs_strategy=sys.argv[2], fs_persist=True) as f:
    f["a"], f["b"] = [1] * 999, [2]
    del f["a"]`, path, strategy)
			g := open(t, store.Options{Path: path, Mode: store.ReadWrite})
			check(link(must(g.Root()), "ours", g.NewGroup()).SetAttr(bytesAttr("a", 9000, 7)))
			finish(g)
			py.Run(t, `import h5py, sys
with h5py.File(sys.argv[1], "a") as f:
    assert not f.id.get_create_plist().get_file_space_strategy()[1]
    f["c"] = [3] * 9999
assert h5py.File(sys.argv[1])["ours"].attrs["a"].sum() == 63000`, path)
		}
	})
}

// FuzzHeader reads and edits a root group made of arbitrary messages, under a good checksum.
func FuzzHeader(f *testing.F) {
	g := inMemory(f)
	root := must(g.Root())
	for i := range 12 {
		check(link(root, fmt.Sprint(i), g.NewDataset(bytesDataset(i))).SetAttr(bytesAttr("a", 3, 1)))
		check(root.SetAttr(bytesAttr(fmt.Sprint(i), 3, 1)))
	}
	check(g.Commit())
	check(g.store.Commit(true))
	image := must(g.store.Read(0, g.store.Size()))
	for addr := store.AnchorSize; addr < 4*store.AnchorSize; addr += store.AnchorSize {
		f.Add(image[addr:][:store.AnchorSize-checksumSize])
	}
	f.Fuzz(func(t *testing.T, anchor []byte) {
		damaged := bytes.Clone(image)
		copy(damaged[store.AnchorSize:][:store.AnchorSize-checksumSize], anchor)
		format.AppendChecksum(damaged[:2*store.AnchorSize-checksumSize], store.AnchorSize)
		file := must(vfs.Memory().Open("f", vfs.CreateNew))
		must(file.WriteAt(damaged, 0))
		g := open(t, store.Options{File: file, Mode: store.ReadWrite})
		if _, err := walk(g, readEverything); err != nil {
			return
		}
		root := must(g.Root())
		_, _ = root.RemoveLink("1"), root.SetAttr(bytesAttr("b", 3, 1)) // either may be refused
		if g.Commit() == nil {
			flushed := g.store.Commit(false)
			g.Reset()
			if _, err := g.Root(); flushed != nil || err != nil {
				t.Fatal(flushed, err)
			}
		}
	})
}

func createMany(g *Graph, names []string) {
	d, root := bytesDataset(8), must(g.Root())
	attrs := []format.Attribute{bytesAttr("unit", 8, 1), bytesAttr("time", 8, 1), bytesAttr("step", 8, 1)}
	for _, name := range names[:100] {
		group := link(root, name, g.NewGroup())
		for _, name := range names {
			n := link(group, name, g.NewDataset(d))
			for _, a := range attrs {
				check(n.SetAttr(a))
			}
		}
	}
	check(g.Commit())
}

func BenchmarkTwentyThousandDatasets(b *testing.B) {
	var names []string
	for i := range 200 {
		names = append(names, fmt.Sprint("name", i))
	}
	path := filepath.Join(b.TempDir(), "f")
	b.Run("create", func(b *testing.B) {
		for b.Loop() {
			g := open(b, store.Options{Path: path, Mode: store.Create})
			createMany(g, names)
			b.StopTimer()
			check(errors.Join(g.store.Commit(true), g.store.Close()))
			b.StartTimer()
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			g := open(b, store.Options{Path: path})
			must(walk(g, readEverything))
			check(g.store.Close())
		}
	})
}
