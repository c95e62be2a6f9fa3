package h5_test

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
)

func TestManyTinyChunksNeedBoundedMemory(t *testing.T) {
	const ranks, rows, width = 2, 1 << 16, 3 // each rank has a stake in two chunks a row, and shares one
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	s := siteOf(t.TempDir(), "posix")
	for name, way := range map[string]struct {
		layout h5.DatasetOption
		mode   h5.TransferOption
	}{
		"filtered":  {h5.Filters(filter.Fletcher32()), h5.Collective()},
		"two-phase": {h5.Fill(int32(-1)), h5.TwoPhase(1)},
		"in-place":  {nil, h5.Collective()},
	} {
		onRanks(t, ranks, func(c *comm.Comm) {
			shape, at, values := band(c, rows, width)
			path, got := s.path(c, name), make([]int32, len(values))
			f := must(h5.Create(path, s.options(c)...))
			d := must(f.CreateDataset("data", dtype.Int32, shape, h5.Chunks(1, 2), way.layout))
			growth := heapGrowth(c, func() {
				try(d.Write(values, at, way.mode))
				try(f.Flush())
				try(d.Read(got, at, way.mode))
			})
			assertEqual(name, got, values)
			assert(growth < ranks*24<<20, "%s takes %d MiB", name, growth>>20)
			if c.Rank() == 0 {
				try(errors.Join(slices.Collect(f.Check())...))
			}
			if name == "filtered" {
				expect(c, path, "data", countFrom(0, volume(shape)))
			}
			try(f.Close())
		})
	}
	judge(t, s.dir)
}

func TestWavesKeepTheOrderOfWrites(t *testing.T) {
	const n = 40_000 // chunks of two elements
	s := siteOf(t.TempDir(), "posix")
	onRanks(t, 3, func(c *comm.Comm) {
		f := must(h5.Create(s.path(c, "waves"), s.options(c)...))
		d := must(f.CreateDataset("data", dtype.Int32, []int{2 * n}, h5.Chunks(2)))
		if c.Rank() == 0 { // these chunks can no longer be written in place, but the others can
			try(d.Write(make([]int32, n), h5.At(stretch(0, n))))
		}
		try(f.Flush())
		want, sel := countFrom(1, 2*n), space.None()
		var values []int32
		switch c.Rank() {
		case 1:
			try(d.Write(want))
		case 2:
			coords := make([]int, n)
			for i := range coords {
				coords[i] = 2 * (n - 1 - i)
			}
			sel, values = space.Points(1, coords), slices.Repeat([]int32{-1}, n)
		}
		try(d.Write(values, h5.At(sel), h5.Collective()))
		for i := range n {
			want[2*i] = -1
		}
		try(f.Flush())
		assertEqual("data", must(h5.Read[int32](d)), want)
		try(f.Close())
	})
}

func TestARankWithMuchToCompressIsHelped(t *testing.T) {
	const chunk, chunks = 1 << 17, 40
	s, values := siteOf(t.TempDir(), "posix"), countFrom(0, chunk*chunks)
	onRanks(t, 3, func(c *comm.Comm) {
		path := s.path(c, "helped")
		f := must(h5.Create(path, s.options(c)...))
		d := must(f.CreateDataset("data", dtype.Int32, []int{len(values)}, h5.Chunks(chunk), h5.Filters(filter.Gzip(6))))
		edges := []int{0, len(values) - 2*chunk - 7, len(values) - chunk - 7, len(values)}
		from, to := edges[c.Rank()], edges[c.Rank()+1]
		var report h5.Report
		try(d.Write(values[from:to], h5.At(stretch(from, to-from)), h5.Collective(), h5.Explain(&report)))
		assert(c.Rank() > 0 || report.Exchanged > 2*4*chunk, "rank 0 did nearly all the work: %v", report)
		assertEqual("data", must(h5.Read[int32](d, h5.Collective())), values)
		expect(c, path, "data", values)
		try(f.Close())
	})
	judge(t, s.dir)
}

func TestVariableLengthDataOverflowsTheLog(t *testing.T) {
	const ranks, batches, batch = 2, 80, 20_000 // 24 MiB of heap IDs a rank, and twice that in the heap
	s := siteOf(t.TempDir(), "posix")
	text := func(first, n int) (values []string) {
		for i := range n {
			values = append(values, fmt.Sprint(first+i))
		}
		return values
	}
	nested := func(i int) [][]string { return [][]string{{fmt.Sprint(i), strings.Repeat("x", i%7*1000)}} }
	onRanks(t, ranks, func(c *comm.Comm) {
		const lists = 6000
		f := must(h5.Create(s.path(c, "strings"), s.options(c)...))
		d := must(f.CreateDataset("text", dtype.String, []int{ranks * batches * batch}))
		deep := must(f.CreateDataset("lists", dtype.SequenceOf(dtype.String), []int{ranks * lists}, h5.Chunks(500)))
		try(c.Barrier())
		before := settledHeap()
		try(c.Barrier())
		for i := c.Rank(); i < ranks*lists; i += ranks {
			try(deep.Write(nested(i), h5.At(stretch(i, 1))))
		}
		for i := c.Rank(); i < ranks*batches; i += ranks {
			try(d.Write(text(i*batch, batch), h5.At(stretch(i*batch, batch))))
		}
		try(c.Barrier())
		growth := settledHeap() - before
		assert(growth < ranks*32<<20, "the logs hold %d MiB", growth>>20)
		for _, rank := range []int{c.Rank(), 1 - c.Rank()} { // its own from the log, then the other's from the file
			for i := rank; i < ranks*batches; i += 13 * ranks {
				assertEqual("text", must(h5.Read[string](d, h5.At(stretch(i*batch, batch)))), text(i*batch, batch))
			}
			for i := rank; i < ranks*lists; i += 97 * ranks {
				assertEqual("lists", must(h5.Read[[]string](deep, h5.At(stretch(i, 1))))[0], nested(i)[0])
			}
			try(f.Flush())
		}
		if c.Rank() == 0 {
			try(errors.Join(slices.Collect(f.Check())...))
		}
		try(f.Close())
	})
}
