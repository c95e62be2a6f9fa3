package h5_test

import (
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/space"
)

// liveHeap returns what the last collection found in use.
func liveHeap() int {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

func settledHeap() int {
	runtime.GC()
	runtime.GC() // empties the pools
	return liveHeap()
}

// heapGrowth returns how far the process's live heap rises while all ranks run fn.
func heapGrowth(c *comm.Comm, fn func()) int {
	try(c.Barrier())
	before, stop, peak := settledHeap(), make(chan struct{}), make(chan int, 1)
	try(c.Barrier())
	go func() {
		for most := 0; ; {
			select {
			case <-stop:
				peak <- most
				return
			case <-time.After(time.Millisecond):
				most = max(most, liveHeap())
			}
		}
	}()
	func() {
		defer close(stop)
		fn()
	}()
	return <-peak - before
}

var memoryJob = registerJob("memory", func(c *comm.Comm, args []string) {
	const limit, rows, width = 64 << 20, 6144, 4096 // 96 MiB a rank
	s, ranksHere := siteOf(args[0], args[1]), must(strconv.Atoi(args[2]))
	shape, at, values := band(c, rows, width)
	got := make([]int32, len(values))
	shared := h5.Chunks(32, shape[1])
	for layoutName, layout := range sortedPairs(map[string][]h5.DatasetOption{
		"contiguous": nil, "chunked": {shared, h5.Fill(1)}, "filtered": {shared, h5.Filters(filter.Fletcher32())},
	}) {
		for modeName, mode := range sortedPairs(map[string]h5.TransferOption{"independent": {}, "collective": h5.Collective(), "two-phase": h5.TwoPhase(1)}) {
			f := must(h5.Create(s.path(c, "memory"), s.options(c)...))
			d := must(f.CreateDataset("data", dtype.Int32, shape, layout...))
			var report h5.Report
			growth := heapGrowth(c, func() {
				try(d.Write(values, at, mode, h5.Explain(&report)))
				if report.Logged > 0 { // most of it is in the scratch file
					clear(got)
					try(d.Read(got, at))
					assertEqual("a rank's logged writes", got, values)
				}
				clear(got)
				try(d.Read(got, at, either(modeName == "independent", mode, h5.Direct())))
			})
			assertEqual(layoutName+" "+modeName, got, values)
			assert(growth <= limit*ranksHere, "%s %s takes %d MiB for %d ranks", layoutName, modeName, growth>>20, ranksHere)
			assert((report.Logged >= 4*len(values)) == (modeName == "independent" && layout != nil), "%v", report)
			try(f.Abort())
			try(c.Barrier())
			assert(len(must(os.ReadDir(s.dir))) == 0, "a scratch file is left")
			try(c.Barrier())
		}
	}
})

func TestLargeTransfersAndLogsNeedBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("writes gigabytes")
	}
	t.Run("goroutines", func(t *testing.T) {
		defer debug.SetGCPercent(debug.SetGCPercent(2))
		patient(mpitest.Goroutines).Run(t, 2, memoryJob, t.TempDir(), "posix", "2")
	})
	t.Run("mpich", func(t *testing.T) {
		patient(mpitest.MPICH).With("GOGC=2").Run(t, 2, memoryJob, t.TempDir(), "mpi-io", "1")
	})
}

func TestATileThatAllRanksReadIsNotCopiedForAllAtOnce(t *testing.T) {
	const ranks, n = 48, 1 << 19
	s, want := siteOf(t.TempDir(), "posix"), countFrom(0, n)
	onRanks(t, ranks, func(c *comm.Comm) {
		f := must(h5.Create(s.path(c, "shared"), s.options(c)...))
		d := must(f.WriteDataset("data", want, h5.Chunks(n), h5.Filters(filter.Shuffle())))
		var report h5.Report
		assertEqual("collective", must(h5.Read[int32](d, h5.Collective(), h5.Explain(&report))), want)
		assert(report.Exchanged <= 9<<20, "rank %d: %v", c.Rank(), report)
		assertEqual("two-phase", must(h5.Read[int32](d, h5.TwoPhase(2))), want)
		try(f.Close())
	})
}

func TestRewritesDoNotPileUpInTheLog(t *testing.T) {
	const n = 100_000
	s := siteOf(t.TempDir(), "posix")
	onRanks(t, 3, func(c *comm.Comm) {
		path := s.path(c, "rewritten")
		f := must(h5.Create(path, s.options(c)...))
		d := must(f.CreateDataset("data", dtype.Int32, []int{n}, h5.Chunks(n), h5.Filters(filter.Shuffle())))
		model, r := countFrom(0, n), rand.New(rand.NewPCG(3, 4))
		if c.Rank() == 1 {
			try(d.Write(model))
		}
		for turn := range 60 { // a barrier orders the ranks' writes
			try(c.Barrier())
			for range 40 {
				start, stride := 100+r.IntN(n-100), 1+r.IntN(2)
				values := countFrom(int32(r.IntN(1<<20)), 1+r.IntN(min((n-start+stride-1)/stride, []int{3, n}[r.IntN(2)])))
				for i, v := range values {
					model[start+i*stride] = v
				}
				if at := h5.At(space.Hyperslab([]int{start}, []int{stride}, []int{len(values)}, nil)); turn%3 == c.Rank() {
					try(d.Write(values, at))
					assertEqual("a rank's own write", must(h5.Read[int32](d, at)), values)
				}
			}
		}
		var report h5.Report
		try(f.ReadAll(nil, h5.Explain(&report)))
		assert(report.Exchanged < 5<<20, "%v", report)
		assertEqual("data", must(h5.Read[int32](d, h5.Collective())), model)
		expect(c, path, "data", model)
		try(f.Close())
	})
	judge(t, s.dir)
}

func TestManySmallWritesOverflowTheLog(t *testing.T) {
	const rows, width = 150_000, 48 // 27 MiB a rank
	s := siteOf(t.TempDir(), "posix")
	onRanks(t, 2, func(c *comm.Comm) {
		shape, at, values := band(c, rows, width)
		f := must(h5.Create(s.path(c, "small"), s.options(c)...))
		d := must(f.CreateDataset("data", dtype.Int32, shape, h5.Chunks(1000, shape[1]), h5.Filters(filter.Fletcher32())))
		try(c.Barrier())
		before := settledHeap()
		try(c.Barrier())
		for row := range rows {
			try(d.Write(values[row*width:][:width], h5.At(space.Box([]int{row, c.Rank() * width}, []int{1, width}))))
		}
		try(c.Barrier())
		growth := settledHeap() - before
		assert(growth < c.Size()*24<<20, "the logs hold %d MiB", growth>>20)
		try(f.Flush())
		assertEqual("data", must(h5.Read[int32](d, at)), values)
		try(f.Close())
	})
}
