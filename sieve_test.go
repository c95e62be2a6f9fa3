package h5_test

import (
	"path/filepath"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func TestRanksThatShareACacheReadAcrossNarrowGaps(t *testing.T) {
	const rows, columns = 100, 64
	path := filepath.Join(t.TempDir(), "f.h5")
	f := must(h5.Create(path))
	try(must(f.CreateDataset("d", dtype.Int32, []int{rows, columns})).Write(countFrom(0, rows*columns)))
	try(f.Close())
	for _, test := range []struct {
		coherent bool
		width    int
		sieves   bool
	}{{true, 32, true}, {true, 4, false}, {false, 32, false}} {
		onRanks(t, 2, func(c *comm.Comm) {
			f := must(h5.Open(path, h5.Parallel(c), h5.Storage(&fusedFS{FS: vfs.OS(), coherent: test.coherent})))
			var report h5.Report
			mine := h5.At(space.Box([]int{0, c.Rank() * test.width}, []int{rows, test.width}))
			for i, v := range must(h5.Read[int32](must(f.OpenDataset("d")), mine, h5.Collective(), h5.Explain(&report))) {
				assert(int(v) == i/test.width*columns+c.Rank()*test.width+i%test.width, "element %d is %d", i, v)
			}
			assert((report.Aggregators == 0) == test.sieves && report.Calls <= 1, "%+v: %+v", test, report)
			try(f.Close())
		})
	}
}
