package h5_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

func TestRanksMayHoldOldAndNewHandlesOfARenamedObject(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	onRanks(t, 2, func(c *comm.Comm) {
		f := must(h5.Create(path, h5.Parallel(c)))
		g := must(f.CreateGroup("old"))
		d := must(g.CreateDataset("d", dtype.Int64, []int{2}, h5.MaxShape(h5.Unlimited)))
		try(f.Rename("old", "new"))
		must(f.WriteDataset("old", 1))
		if c.Rank() == 1 {
			g, d = must(f.OpenGroup("new")), must(f.OpenDataset("new/d"))
		}
		try(d.Write([]int{c.Rank()}, h5.At(space.Box([]int{c.Rank()}, []int{1})), h5.Collective()))
		must(d.Append([]int{2 + c.Rank()}))
		try(errors.Join(d.Resize(5), d.SetAttr("a", 1), d.RemoveAttr("a")))
		must(g.CreateGroup("x/y"))
		try(errors.Join(g.Rename("x/y", "x/z"), g.Remove("x"), g.Copy(d, "copy")))
		got := make([]int, 5)
		try(f.ReadAll([]h5.Transfer{{Dataset: d, Buffer: got}}))
		assertEqual("values", got, []int{0, 1, 2, 3, 0})
		try(f.Close())
	})
}

func TestRanksThatGiveOnePathFromTwoGroupsDisagree(t *testing.T) {
	for name, call := range map[string]func(*h5.Group) error{
		"create": func(g *h5.Group) error { _, err := g.CreateGroup("y"); return err },
		"remove": func(g *h5.Group) error { return g.Remove("x") },
		"rename": func(g *h5.Group) error { return g.Rename("/a/x", "y") },
		"set":    func(g *h5.Group) error { return g.SetAttr("x", 1) },
	} {
		path := filepath.Join(t.TempDir(), "f.h5")
		onRanks(t, 2, func(c *comm.Comm) {
			f := must(h5.Create(path, h5.Parallel(c)))
			groups := []*h5.Group{must(f.CreateGroup("a")), must(f.CreateGroup("b"))}
			try(errors.Join(f.Symlink("/", "a/x"), f.Symlink("/", "b/x")))
			if err := errors.Join(call(groups[c.Rank()]), f.Close()); !errors.Is(err, h5.ErrMismatch) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}
