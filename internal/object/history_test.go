package object

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// model is an object as plain maps. Without a node, it is a soft link.
type model struct {
	node  *Node
	size  int
	attrs map[string]string
	links map[string]*model
}

func attrText(a format.Attribute) string { return fmt.Sprint(len(a.Data), a.Data[len(a.Data)-1]) }

func readModel(n *Node, seen map[int]*model) *model {
	if m := seen[n.Addr()]; m != nil {
		return m
	}
	m := &model{node: n, attrs: map[string]string{}, links: map[string]*model{}}
	seen[n.Addr()] = m
	for _, a := range must(n.Attrs(ByName)) {
		m.attrs[a.Name] = attrText(a)
	}
	if n.Kind() == KindDataset {
		m.size = must(n.Dataset()).Space.Dims[0]
		return m
	}
	for _, l := range must(n.Links(ByName)) {
		if m.links[l.Name] = (&model{}); l.Kind == format.Hard {
			m.links[l.Name] = readModel(must(n.g.Node(l.Addr)), seen)
		}
	}
	return m
}

func modelOf(g *Graph) *model { return readModel(must(g.Root()), map[int]*model{}) }

func (m *model) names() []string { return slices.Sorted(maps.Keys(m.links)) }

// objects lists m and all below it, once for each link.
func (m *model) objects() []*model {
	all := []*model{m}
	for _, name := range m.names() {
		if child := m.links[name]; child.node != nil {
			all = append(all, child.objects()...)
		}
	}
	return all
}

// String matches the dump of testdata/peer.py.
func (m *model) String() string {
	counts := map[*model]int{}
	for _, o := range m.objects() {
		counts[o]++
	}
	var b strings.Builder
	var describe func(m *model, path string)
	describe = func(m *model, path string) {
		fmt.Fprintln(&b, path, map[Kind]string{KindGroup: "Group", KindDataset: "Dataset"}[m.node.Kind()], counts[m])
		for _, name := range slices.Sorted(maps.Keys(m.attrs)) {
			fmt.Fprintln(&b, path+"@"+name, m.attrs[name])
		}
		if m.node.Kind() == KindDataset {
			fmt.Fprintln(&b, path, m.size)
		}
		for _, name := range m.names() {
			if child := m.links[name]; child.node == nil {
				fmt.Fprintln(&b, path+"/"+name, "-> /soft")
			} else {
				describe(child, path+"/"+name)
			}
		}
	}
	describe(m, "")
	return b.String()
}

// step makes one random edit to both the graph and the model.
func (m *model) step(g *Graph, r *rand.Rand) {
	all := m.objects()
	groups := slices.DeleteFunc(slices.Clone(all), func(m *model) bool { return m.node.Kind() != KindGroup })
	object, group, other := all[r.IntN(len(all))], groups[r.IntN(1+r.IntN(len(groups)))], groups[r.IntN(len(groups))]
	name, attr := fmt.Sprint("n", r.IntN(30)), fmt.Sprint("a", r.IntN(14))
	if r.IntN(2) == 0 {
		object = all[r.IntN(min(len(all), 3))]
	}
	done := func(err error, possible bool) bool {
		refused := errors.Is(err, errors.ErrUnsupported)
		expected := errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrInvalid)
		if !refused && (possible != (err == nil) || err != nil && !expected) {
			panic(fmt.Sprintf("possible: %v, but got %v", possible, err))
		}
		return err == nil
	}
	add := func(child *model) {
		l := format.Link{Name: name, Kind: format.Soft, Target: "/soft"}
		if child.node != nil {
			l = format.Link{Name: name, Addr: child.node.Addr()}
		}
		if done(group.node.AddLink(l), group.links[name] == nil) {
			group.links[name] = child
		}
	}
	switch action := r.IntN(20); {
	case action < 2:
		add(&model{node: g.NewGroup(), attrs: map[string]string{}, links: map[string]*model{}})
	case action < 5:
		add(&model{node: g.NewDataset(bytesDataset(7)), size: 7, attrs: map[string]string{}})
	case action < 6:
		add(&model{})
	case action < 7 && object.node.Kind() == KindDataset:
		add(object)
	case action < 8:
		if done(group.node.RemoveLink(name), group.links[name] != nil) {
			delete(group.links, name)
		}
	case action < 12 && len(other.links) > 0:
		from := other.names()[r.IntN(len(other.links))]
		moved := other.links[from]
		possible := other == group && from == name || group.links[name] == nil && !slices.Contains(moved.objects(), group)
		if done(g.Move(other.node, from, group.node, name), possible) {
			delete(other.links, from)
			group.links[name] = moved
		}
	case action < 14:
		if done(object.node.RemoveAttr(attr), object.attrs[attr] != "") {
			delete(object.attrs, attr)
		}
	default:
		a := bytesAttr(attr, []int{1, 8, 30, 30, 30, 200, 5000, 70000}[r.IntN(1+r.IntN(8))], byte(r.Uint32()))
		if done(object.node.SetAttr(a), true) {
			object.attrs[attr] = attrText(a)
		}
	}
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	g, w := strings.Split(strings.TrimRight(got, "\n")+"\n", "\n"), strings.Split(want, "\n")
	for i := range min(len(g), len(w)) {
		if g[i] != w[i] {
			t.Fatalf("%s: line %d is %q, want %q", what, i, g[i], w[i])
		}
	}
}

// play edits and commits a few times, and returns the dump that the file should give.
func play(t *testing.T, g *Graph, r *rand.Rand) string {
	m := modelOf(g)
	for range 6 {
		for range r.IntN(80) {
			m.step(g, r)
		}
		same(t, "before the commit", modelOf(g).String(), m.String())
		flush(g)
		same(t, "after the commit", modelOf(g).String(), m.String())
	}
	checkSpaceAndCounts(t, g)
	return m.String()
}

func checkSpaceAndCounts(t *testing.T, g *Graph) {
	t.Helper()
	var all []extent
	links := must(walk(g, func(n *Node) error {
		return n.Visit(func(_ string, addr, size int) { all = append(all, extent{addr, size}) })
	}))
	for addr, n := range links {
		if count := must(must(g.Node(addr)).LinkCount()); count != n {
			t.Fatalf("%d links lead to %#x, whose count is %d", n, addr, count)
		}
	}
	slices.SortFunc(all, func(a, b extent) int { return a.addr - b.addr })
	for i := 1; i < len(all); i++ {
		if all[i-1].addr+all[i-1].size > all[i].addr {
			t.Fatalf("%x overlaps %x", all[i-1], all[i])
		}
	}
}

func TestHistoriesHandedBackAndForthWithLibhdf5(t *testing.T) {
	peer.Each(t, func(t *testing.T, py peer.Python) {
		for _, origin := range []string{"h5", "earliest", "v110"} {
			t.Run(origin, func(t *testing.T) {
				paths, want, libver := make([]string, 4), make([]string, 4), strings.Replace(origin, "h5", "earliest", 1)
				dir := t.TempDir()
				for i := range paths {
					paths[i] = filepath.Join(dir, fmt.Sprint(i))
				}
				for round := range 2 {
					mode := store.Create
					if round > 0 || origin != "h5" {
						mode = store.ReadWrite
						py.Run(t, peerScript, append([]string{"edit", fmt.Sprint(round), libver}, paths...)...)
					}
					for i, path := range paths {
						g := open(t, store.Options{Path: path, Mode: mode})
						want[i] = play(t, g, rand.New(rand.NewPCG(uint64(round), uint64(i))))
						finish(g)
					}
					got := strings.Split(string(py.Run(t, peerScript, append([]string{"dump"}, paths...)...)), "\n\n")
					for i := range paths {
						same(t, "as libhdf5 sees it", got[i], want[i])
					}
				}
			})
		}
	})
}

// watched calls after at each write.
type watched struct {
	vfs.File
	after func()
}

func (w *watched) WriteAt(p []byte, off int64) (int, error) {
	defer w.after()
	return w.File.WriteAt(p, off)
}

func TestEveryPrefixOfACommitKeepsObjectsAndCounts(t *testing.T) {
	for seed := range uint64(12) {
		memory := vfs.Memory()
		finish(open(t, store.Options{FS: memory, Path: "f", Mode: store.Create}))
		file := &watched{File: must(memory.Open("f", vfs.ReadWrite))}
		g := open(t, store.Options{File: file, Mode: store.ReadWrite})
		if seed%2 == 0 {
			g.cacheLimit = 2000
		}
		m, r := modelOf(g), rand.New(rand.NewPCG(seed, 0))
		for range 10 {
			before := m.objects()
			for range r.IntN(60) {
				m.step(g, r)
			}
			lasting := slices.DeleteFunc(m.objects(), func(o *model) bool { return !slices.Contains(before, o) })
			file.after = func() {
				reader := open(t, store.Options{File: file.File})
				links := must(walk(reader, readEverything))
				for addr, n := range links {
					if count := must(must(reader.Node(addr)).LinkCount()); count < n {
						t.Fatalf("seed %d: %d links lead to %#x, whose count is %d", seed, n, addr, count)
					}
				}
				for _, o := range lasting {
					if links[o.node.Addr()] == 0 {
						t.Fatalf("seed %d: the object at %#x cannot be reached", seed, o.node.Addr())
					}
				}
			}
			flush(g)
			same(t, "after the commit", modelOf(g).String(), m.String())
		}
	}
}
