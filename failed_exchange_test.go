package h5_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/vfs"
)

// The cancelled call gives the sparse dataset its space, and ends before it has stored the logs.
func TestHeldBackWritesKeepTheirOrderAfterACancelledCall(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, mode := range sortedPairs(writeModes) {
		disk := vfs.Memory()
		onRanks(t, 2, func(c *comm.Comm) {
			f := must(h5.Create("f", h5.Storage(disk), h5.Parallel(c)))
			sparse := must(f.CreateDataset("sparse", dtype.Int32, []int{4}, h5.Sparse()))
			packed := must(f.CreateDataset("packed", dtype.Int32, []int{2}, h5.Filters(filter.Gzip(1))))
			mine := h5.At(stretch(2*c.Rank(), 2))
			try(sparse.Write([]int32{1, 2}, mine))
			err := packed.Write([]int32{9}, h5.At(stretch(c.Rank(), 1)), h5.Collective(), h5.Context(cancelled))
			assert(errors.Is(err, context.Canceled), "the cancelled write gives %v", err)
			try(sparse.Write([]int32{3}, h5.At(stretch(2*c.Rank(), 1)), mode))
			assertEqual("its own writes", must(h5.Read[int32](sparse, mine)), []int32{3, 2})
			try(f.Flush())
			assertEqual("all writes", must(h5.Read[int32](sparse)), []int32{3, 2, 3, 2})
			try(f.Close())
		})
	}
}

// The Flush fails as it reads the gaps of the sparse dataset, after all else has been stored.
func TestChunksWrittenInPlaceOutlastAFlushThatFailsToRead(t *testing.T) {
	var failing atomic.Bool
	disk := hookedFS{vfs.Memory(), func(write bool) error {
		return either(!write && failing.Swap(false), nil, vfs.ErrInjected)
	}}
	onRanks(t, 2, func(c *comm.Comm) {
		f := must(h5.Create("f", h5.Storage(disk), h5.Parallel(c)))
		chunked := must(f.CreateDataset("chunked", dtype.Int32, []int{2}, h5.Chunks(1)))
		sparse := must(f.CreateDataset("sparse", dtype.Int32, []int{3}, h5.Sparse()))
		try(chunked.Write([]int32{7}, h5.At(stretch(c.Rank(), 1))))
		try(sparse.Write([]int32{8}, h5.At(stretch(2*c.Rank(), 1))))
		try(c.Barrier())
		if c.Rank() == 0 {
			failing.Store(true)
		}
		assertFails(f.Flush(), vfs.ErrInjected)
		try(f.Close())
		f = must(h5.Open("f", h5.Storage(disk)))
		assertEqual("chunked", must(h5.Read[int32](must(f.OpenDataset("chunked")))), []int32{7, 7})
		assertEqual("sparse", must(h5.Read[int32](must(f.OpenDataset("sparse")))), []int32{8, 0, 8})
		try(f.Close())
	})
}
