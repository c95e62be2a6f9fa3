package h5_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/pagecache"
	"github.com/h5/h5/space"
)

// Plain transfers choose between calls and the mapping by size, file system and what is cached.
func TestPlainDataIsRightOnEachSideOfTheSizesThatChooseItsWay(t *testing.T) {
	dirs := []string{t.TempDir()}
	if inMemory, err := os.MkdirTemp("/dev/shm", "h5-test"); err == nil {
		t.Cleanup(func() { try(os.RemoveAll(inMemory)) })
		dirs = append(dirs, inMemory)
	}
	for _, dir := range dirs {
		for _, rows := range []int{3, 50, 300, 2200, 8500} {
			for ranks := 1; ranks <= 2; ranks++ {
				path := filepath.Join(dir, fmt.Sprint(rows, "-", ranks, ".h5"))
				onRanks(t, ranks, func(c *comm.Comm) { writeAndReadColumns(c, path, rows) })
			}
		}
	}
	judge(t, dirs[0])
}

func writeAndReadColumns(c *comm.Comm, path string, rows int) {
	const width = 1002
	all, mine := countFrom(0, rows*width), width/c.Size()
	columns := space.Box([]int{0, c.Rank() * mine}, []int{rows, mine})
	band := []h5.TransferOption{h5.At(columns), h5.Memory([]int{rows, width}, columns), h5.Collective()}
	f := must(h5.Create(path, h5.Parallel(c)))
	try(must(f.CreateDataset("d", dtype.Int32, []int{rows, width})).Write(all, band...))
	try(f.Flush()) // only pages that are on the disk can be dropped
	try(f.Close())
	expect(c, path, "d", all)

	if runtime.GOOS == "linux" {
		try(pagecache.Drop(path))
	}
	f = must(h5.Open(path, h5.Parallel(c)))
	d := must(f.OpenDataset("d"))
	assertEqual("from the disk", must(h5.Read[int32](d)), all)
	assertEqual("from the cache", must(h5.Read[int32](d)), all)
	got := make([]int32, len(all))
	try(d.Read(got, band...))
	for i, v := range got {
		if want := either(i%width/mine == c.Rank(), 0, all[i]); v != want {
			assert(false, "element %d of a band is %d, want %d", i, v, want)
		}
	}
	try(f.Close())
}
