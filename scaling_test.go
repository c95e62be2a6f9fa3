package h5_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
)

// scalingShare is each rank's elements, whatever the number of ranks: 64 KiB.
const scalingShare = 16 << 10

type scalingCase struct {
	name        string
	layout      []h5.DatasetOption
	aggregation int // ranks for each aggregator, or 0 for Collective
}

var scalingCases = []scalingCase{
	{name: "contiguous"},
	{name: "two-phase", aggregation: 32},
	{name: "chunked", layout: []h5.DatasetOption{h5.Chunks(scalingShare / 4)}},
	// Neighbouring ranks share some of these chunks.
	{name: "compressed", layout: []h5.DatasetOption{h5.Chunks(scalingShare * 3 / 8), h5.Filters(filter.Shuffle(), filter.Gzip(1))}},
}

// write creates a file and writes each rank's share, but does not close it.
func (sc scalingCase) write(c *comm.Comm, s site) *h5.File {
	f := must(h5.Create(s.path(c, sc.name), s.options(c)...))
	d := must(f.CreateDataset("data", dtype.Int32, []int{c.Size() * scalingShare}, sc.layout...))
	try(d.Write(countFrom(int32(c.Rank()*scalingShare), scalingShare), sc.shareOf(c, c.Rank())...))
	return f
}

func (sc scalingCase) shareOf(c *comm.Comm, rank int) []h5.TransferOption {
	mode := h5.Collective()
	if sc.aggregation > 0 {
		mode = h5.TwoPhase(c.Size() / sc.aggregation)
	}
	return []h5.TransferOption{h5.At(space.Box([]int{rank * scalingShare}, []int{scalingShare})), mode}
}

// traffic is what ranks send in one phase: rank 0, and the most of any other.
type traffic struct {
	first, others comm.Stats
	exchanges     int
}

// measureTraffic runs Create to Close, and then Open to Close with each rank reading the next one's share.
func (sc scalingCase) measureTraffic(t testing.TB, ranks int) (phases [2]traffic) {
	s := siteOf(t.TempDir(), "posix")
	sent := [2][]comm.Stats{make([]comm.Stats, ranks), make([]comm.Stats, ranks)}
	onRanks(t, ranks, func(c *comm.Comm) {
		for i, phase := range []func(){
			func() { try(sc.write(c, s).Close()) },
			func() {
				f, next := must(h5.Open(s.path(c, sc.name), s.options(c)...)), (c.Rank()+1)%ranks
				got := must(h5.Read[int32](must(f.OpenDataset("data")), sc.shareOf(c, next)...))
				assertEqual("data", got, countFrom(int32(next*scalingShare), scalingShare))
				try(f.Close())
			},
		} {
			before, epoch := c.Stats(), c.Epoch()
			phase()
			sent[i][c.Rank()] = comm.Stats{Messages: c.Stats().Messages - before.Messages, Bytes: c.Stats().Bytes - before.Bytes}
			if c.Rank() == 0 {
				phases[i].exchanges = c.Epoch() - epoch
			}
		}
	})
	for i := range phases {
		p := &phases[i]
		p.first = sent[i][0]
		for _, stats := range sent[i][1:] {
			p.others = comm.Stats{Messages: max(p.others.Messages, stats.Messages), Bytes: max(p.others.Bytes, stats.Bytes)}
		}
	}
	return phases
}

// measureMemory returns the heap that the file holds after the write, on rank 0 and on average on the
// others: what is freed when first the one, and then the others, let go of it.
func (sc scalingCase) measureMemory(t testing.TB, ranks int) (first, others int) {
	s, files := siteOf(t.TempDir(), "posix"), make([]*h5.File, ranks)
	onRanks(t, ranks, func(c *comm.Comm) { files[c.Rank()] = sc.write(c, s) })
	release := func(files []*h5.File) int {
		before := settledHeap()
		for _, f := range files {
			try(f.Abort())
		}
		clear(files)
		return before - settledHeap()
	}
	settledHeap() // the ranks' goroutines may have been ending
	first = release(files[:1])
	others = release(files[1:ranks-1]) / (ranks - 2) // the last keeps the job's own memory alive
	release(files[ranks-1:])
	return first, others
}

func TestWhatARankSendsGrowsAsTheLogarithmOfTheRanks(t *testing.T) {
	replicated := scalingCase{name: "sparse", layout: []h5.DatasetOption{h5.Sparse()}}
	for _, sc := range append(slices.Clip(scalingCases), replicated) {
		few, many := sc.measureTraffic(t, 64), sc.measureTraffic(t, 512)
		for i := range few {
			// Eight times the ranks is 9/6 of the logarithm.
			a, b := few[i].others, many[i].others
			if few[i].exchanges != many[i].exchanges || b.Messages > 2*a.Messages || b.Bytes > 2*a.Bytes {
				t.Errorf("%s, phase %d: %+v on 64 ranks, but %+v on 512", sc.name, i, few[i], many[i])
			}
		}
	}
}

func BenchmarkScaling(b *testing.B) {
	for _, sc := range scalingCases {
		for _, ranks := range []int{64, 512, 4096} {
			b.Run(fmt.Sprintf("%s/%d", sc.name, ranks), func(b *testing.B) {
				var phases [2]traffic
				var before, after runtime.MemStats
				for b.Loop() {
					runtime.ReadMemStats(&before)
					phases = sc.measureTraffic(b, ranks)
					runtime.ReadMemStats(&after)
				}
				first, others := sc.measureMemory(b, ranks)
				report := func(n int, unit string) { b.ReportMetric(float64(n), unit) }
				for i, name := range []string{"write", "read"} {
					report(phases[i].exchanges, name+"-exchanges")
					report(phases[i].first.Messages, name+"-messages/rank0")
					report(phases[i].first.Bytes, name+"-B/rank0")
					report(phases[i].others.Messages, name+"-messages/other")
					report(phases[i].others.Bytes, name+"-B/other")
				}
				report(first, "held-B/rank0")
				report(others, "held-B/other")
				report(int(after.TotalAlloc-before.TotalAlloc)/ranks, "allocated-B/rank")
			})
		}
	}
}
