package object

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// awkward returns a file of h5py's with only a few of its objects: those that keep accepts.
func awkward(t *testing.T, libver string, keep func(*Node) bool) (path string) {
	path = filepath.Join(t.TempDir(), "f")
	peer.Current(t).Run(t, `import h5py, random, sys
random.seed(2)
with h5py.File(sys.argv[1], "w", libver=(sys.argv[2], "v110"), meta_block_size=1) as f:
    for i in range(1200):
        o = f.create_group(f"g{i}") if i % 3 == 0 else f.create_dataset(f"d{i}", (0,), "u1")
        for j in range(12 if sys.argv[2] == "v110" else 0):
            o.attrs[f"a{j}"] = bytearray([j]) * 30
        f.create_dataset(f"pad{i}", data=bytearray(random.randrange(2049, 2099)))`, path, libver)
	g, kept := open(t, store.Options{Path: path, Mode: store.ReadWrite}), 0
	root := must(g.Root())
	for _, m := range must(root.Members()) {
		if kept < 24 && keep(must(g.Node(m.Addr))) {
			kept++
		} else {
			check(root.RemoveLink(m.Name))
		}
	}
	if finish(g); kept < 2 {
		t.Fatalf("only %d objects lie as they should", kept)
	}
	return path
}

// commitWatched commits, and after each write reads everything and checks that no count is too low.
func commitWatched(t *testing.T, g *Graph, file *watched) {
	file.after = func() {
		reader := open(t, store.Options{File: file.File})
		for addr, n := range must(walk(reader, readEverything)) {
			if count := must(must(reader.Node(addr)).LinkCount()); count < n {
				t.Fatalf("%d links lead to %#x, whose count is %d", n, addr, count)
			}
		}
	}
	flush(g)
}

func TestAwkwardlyPlacedHeadersAreEditedSafely(t *testing.T) {
	for name, c := range map[string]struct {
		libver string
		keep   func(*Node) bool
		links  int
	}{
		"checksum in a third sector": {"v110", func(n *Node) bool { return n.room() < leastAnchor && n.disk.overlong(n.room()) }, 1},
		"count in two sectors":       {"earliest", func(n *Node) bool { return n.kind == KindDataset && n.room() == 5 }, 300},
		"message head in two sectors": {"earliest", func(n *Node) bool {
			return n.kind == KindGroup && n.room() >= 20 && n.room() < 24 && n.tail > 0
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			path, memory := awkward(t, c.libver, c.keep), vfs.Memory()
			memory.WriteFile("f", must(os.ReadFile(path)))
			file := &watched{File: must(memory.Open("f", vfs.ReadWrite)), after: func() {}}
			g := open(t, store.Options{File: file, Mode: store.ReadWrite})
			m := modelOf(g)
			names := m.names()
			for round := range 3 {
				for _, name := range names {
					o, a := m.links[name], bytesAttr(fmt.Sprint("b", round), 3, 1)
					check(o.node.SetAttr(a))
					o.attrs[a.Name] = attrText(a)
					for i := 0; i < c.links && o.node.Kind() == KindDataset; i++ {
						if alias := fmt.Sprint(name, "-", i); round == 1 {
							check(m.node.RemoveLink(alias))
							delete(m.links, alias)
						} else if round == 0 || i == 0 {
							m.links[alias] = o
							link(m.node, alias, o.node)
						}
					}
					if soft := fmt.Sprint("s", round); o.node.Kind() == KindGroup {
						check(o.node.AddLink(format.Link{Name: soft, Kind: format.Soft, Target: "/soft"}))
						o.links[soft] = &model{}
					}
				}
				commitWatched(t, g, file)
				checkSpaceAndCounts(t, g)
			}
			file.after = func() {}
			finish(g)
			check(os.WriteFile(path, must(memory.ReadFile("f")), 0o600))
			peer.Each(t, func(t *testing.T, py peer.Python) {
				same(t, "as libhdf5 sees it", string(py.Run(t, peerScript, "dump", path)), m.String())
			})
			peer.Each(t, func(t *testing.T, py peer.Python) {
				py.Run(t, `import h5py, sys
with h5py.File(sys.argv[1], "a") as f:
    for o in f.values():
        o.attrs[h5py.version.hdf5_version] = [1] * 30`, path)
			})
			g = open(t, store.Options{Path: path})
			checkSpaceAndCounts(t, g)
			check(g.store.Close())
		})
	}
}
