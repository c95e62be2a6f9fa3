package h5_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/h5/h5"
)

func TestAnIdleHandleDoesNotRememberEveryRemoval(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	f := must(h5.Create(path, h5.NoSync()))
	idle := must(f.CreateGroup("idle"))
	const rounds, groups = 12, 5000
	for i := range rounds * groups {
		must(f.CreateGroup(fmt.Sprint(i/groups, "/", i)))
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
	try(f.Close())
}
