package object

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// addFilled makes datasets that a lone rank will write early, with from no attributes to dense ones.
func (m *model) addFilled(g *Graph, r *rand.Rand, n int) {
	d := bytesDataset(7)
	template := NewTemplate(dtype.Uint8, d.Space)
	for range n {
		name := fmt.Sprint("filled", r.Int())
		node := link(m.node, name, must(g.NewFilledDataset(&template, d, make([]byte, 7))))
		m.links[name] = &model{node: node, size: 7, attrs: map[string]string{}}
		for i := range r.IntN(1 + r.IntN(14)) {
			a := bytesAttr(fmt.Sprint("a", i), 1+r.IntN(40), byte(r.Uint32()))
			check(node.SetAttr(a))
			m.links[name].attrs[a.Name] = attrText(a)
		}
	}
}

func TestDatasetsWrittenEarlyAreEditedLikeAnyOther(t *testing.T) {
	var paths, want []string
	for seed := range uint64(4) {
		path := filepath.Join(t.TempDir(), "f")
		g, r := open(t, store.Options{Path: path, Mode: store.Create}), rand.New(rand.NewPCG(seed, 0))
		m := modelOf(g)
		for round := range 4 {
			if m.addFilled(g, r, 100); len(g.dirty) > 3*recentNodes+len(m.objects())*(round%2) {
				t.Fatalf("%d nodes are held", len(g.dirty))
			}
			for range 150 {
				m.step(g, r)
			}
			for _, name := range m.names() {
				if m.links[name].size > 0 && r.IntN(4) == 0 {
					check(m.node.RemoveLink(name))
					delete(m.links, name)
				}
			}
			if same(t, "before the commit", modelOf(g).String(), m.String()); round%2 == 1 {
				flush(g)
				checkSpaceAndCounts(t, g)
			}
		}
		finish(g)
		paths, want = append(paths, path), append(want, m.String())
	}
	peer.Each(t, func(t *testing.T, py peer.Python) {
		for i, path := range paths {
			same(t, "as libhdf5 sees it", string(py.Run(t, peerScript, "dump", path)), want[i])
		}
	})
}

func TestDatasetsWrittenEarlyAppearOnlyWhole(t *testing.T) {
	memory := vfs.Memory()
	finish(open(t, store.Options{FS: memory, Path: "f", Mode: store.Create}))
	file := &watched{File: must(memory.Open("f", vfs.ReadWrite)), after: func() {}}
	g := open(t, store.Options{File: file, Mode: store.ReadWrite})
	m := modelOf(g)
	before := m.String()
	m.addFilled(g, rand.New(rand.NewPCG(1, 0)), 80)
	for _, name := range m.names() {
		a := bytesAttr("late", 2, 1)
		check(m.links[name].node.SetAttr(a))
		m.links[name].attrs[a.Name] = attrText(a)
	}
	after := m.String()
	file.after = func() {
		if got := modelOf(open(t, store.Options{File: file.File})).String(); got != before {
			same(t, "during the commit", got, after)
		}
	}
	flush(g)
}

func TestAddrSetAgreesWithAMap(t *testing.T) {
	r, want := rand.New(rand.NewPCG(1, 0)), map[int]bool{}
	var set AddrSet
	for range 20000 {
		addr := r.IntN(1<<r.IntN(20)) - 1
		if set.Has(addr) != want[addr] || set.Add(addr) == want[addr] {
			t.Fatalf("%d: in the set: %v", addr, want[addr])
		}
		want[addr] = true
	}
}
