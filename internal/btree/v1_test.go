package btree

import (
	"errors"
	"slices"
	"testing"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// groupNode encodes a node from keys and children in turn.
func groupNode(level int, fields ...int) []byte {
	b := format.AppendUint([]byte{'T', 'R', 'E', 'E', groupNodes, byte(level)}, len(fields)/2, 2)
	for _, v := range append([]int{format.Undefined, format.Undefined}, fields...) {
		b = format.AppendAddr(b, v)
	}
	return b
}

func place(s *store.Store, b []byte) int {
	addr := s.Alloc(len(b))
	s.Write(addr, b)
	return addr
}

func TestGroupChildHoldsNamesUpToItsRightKey(t *testing.T) {
	s := store.NewScratch()
	left, right := place(s, groupNode(0, 0, 1, 10, 2, 20)), place(s, groupNode(0, 20, 3, 30, 4, 40))
	tree := GroupTree(s, place(s, groupNode(1, 0, left, 20, right, 40)))
	for name := 1; name <= 40; name++ {
		if got, want := must(tree.Find(seek(name))).Addr, (name+9)/10; got != want {
			t.Errorf("name %d is in child %d, want %d", name, got, want)
		}
	}
	var children, sizes []int
	for item, err := range tree.All() {
		children = append(children, must(item, err).Addr)
	}
	must(0, tree.Visit(16, func(_ string, _, size int) { sizes = append(sizes, size) }))
	if !slices.Equal(children, []int{1, 2, 3, 4}) || !slices.Equal(sizes, []int{544, 544, 544}) {
		t.Errorf("children %v in nodes of sizes %v", children, sizes)
	}
}

func TestCyclesAndSharedNodesAreCorrupt(t *testing.T) {
	s := store.NewScratch()
	cycle := s.Alloc(48)
	s.Write(cycle, groupNode(1, 0, cycle, 10))
	if _, err := GroupTree(s, cycle).Find(seek(5)); !errors.Is(err, errs.ErrCorrupt) {
		t.Errorf("a cycle gave %v", err)
	}
	shared := place(s, groupNode(0, 0))
	for level := 1; level < 100; level++ {
		shared = place(s, groupNode(level, 0, shared, 10, shared, 20))
	}
	for _, root := range []int{cycle, shared} {
		if err := GroupTree(s, root).Visit(16, func(string, int, int) {}); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("tree at %#x gave %v", root, err)
		}
	}
}

func FuzzV1(f *testing.F) {
	f.Add(groupNode(0, 0, 1, 10, 2, 20))
	f.Add(append(groupNode(1, 0, 4096+48, 10), groupNode(0, 0, 1, 10)...))
	f.Fuzz(func(t *testing.T, nodes []byte) {
		s := store.NewScratch()
		s.Alloc(4096 + len(nodes))
		s.Write(4096, nodes)
		for _, tree := range []*V1{GroupTree(s, 4096), ChunkTree(s, 4096, 1)} {
			_, findErr := tree.Find(seek(5))
			for _, err := range []error{findErr, tree.Visit(16, func(string, int, int) {})} {
				if err != nil && !errors.Is(err, errs.ErrCorrupt) {
					t.Fatal(err)
				}
			}
		}
	})
}
