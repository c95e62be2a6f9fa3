package h5_test

import (
	"path/filepath"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/filter"
)

func TestAWriteToADamagedChunkLosesNothingElse(t *testing.T) {
	for _, reporter := range []string{"Write", "Flush", "Close"} {
		path := filepath.Join(t.TempDir(), "f.h5")
		damage(t, path, func(f *h5.File) []byte {
			return firstChunk(must(f.WriteDataset("data", countingTo(2000), h5.Chunks(1000), h5.Filters(filter.Fletcher32()))))
		})
		onRanks(t, 3, func(c *comm.Comm) {
			reports := func(call string, err error) {
				if call == reporter {
					assertFails(err, h5.ErrCorrupt, "chunk [0]", "checksum")
				} else {
					try(err)
				}
			}
			f := must(h5.Open(path, h5.Parallel(c), h5.ReadWrite()))
			must(f.WriteDataset("new", []int32{1, 2}))
			d := must(f.OpenDataset("data"))
			try(d.Write([]int32{-1}, h5.At(stretch(1000+c.Rank(), 1))))
			reports("Write", d.Write([]int32{7}, h5.At(stretch(c.Rank(), 1)), either(reporter == "Write", h5.TransferOption{}, h5.Collective())))
			if reporter != "Close" {
				reports("Flush", f.Flush())
			}
			reports("Close", f.Close())

			f = must(h5.Open(path, h5.Parallel(c)))
			assertEqual("the new dataset", must(readInts(f.Group, "new")), []int32{1, 2})
			assertEqual("the sound chunk", must(readInts(f.Group, "data", h5.At(stretch(1000, 4)))), []int32{-1, -1, -1, countingTo(2000)[1003]})
			try(f.Close())
		})
	}
}
