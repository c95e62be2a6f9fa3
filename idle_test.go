package h5_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/h5/h5"
)

func TestAnIdleHandleDoesNotRememberEveryRemoval(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	f := must(h5.Create(path, h5.NoSync()))
	idle := must(f.CreateGroup("idle"))
	const rounds, groups = 12, 5000
	var last *h5.Group
	for i := range rounds * groups {
		last = must(f.CreateGroup(fmt.Sprint(i/groups, "/", i)))
	}
	var before int
	for round := range rounds {
		try(f.Flush())
		if round == 2 {
			before = settledHeap()
		}
		try(f.Remove(fmt.Sprint(round)))
	}
	try(f.Flush())
	growth := settledHeap() - before
	assert(growth < 512<<10, "the heap has grown by %d KiB", growth>>10)
	try(idle.SetAttr("a", 1))
	assertFails(last.SetAttr("a", 1), fs.ErrNotExist, "removed")
	try(f.Close())
}
