package h5_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// site is where a suite puts its files.
type site struct {
	dir     string
	storage vfs.FS // nil for the default
	driver  string

	histories  int  // of the property suite
	incoherent bool // only a collective call on the file orders the writes of two ranks
}

func (s site) path(c *comm.Comm, name string) string {
	return filepath.Join(s.dir, fmt.Sprintf("%s-%s-%d.h5", name, s.driver, c.Size()))
}

func (s site) options(c *comm.Comm, more ...h5.FileOption) []h5.FileOption {
	return append(more, h5.Parallel(c), h5.Storage(s.storage), h5.NoSync())
}

// unmapped is the operating system's files with none of their optional capabilities.
type unmapped struct{ vfs.FS }

func (unmapped) Name() string { return "unmapped" }

func (u unmapped) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := u.FS.Open(path, mode)
	return struct{ vfs.File }{file}, err
}

// everywhere runs a suite on each rank count, with and without mappings, and has libhdf5 judge it.
func everywhere(t *testing.T, suite func(*comm.Comm, site), rankCounts ...int) {
	dir := t.TempDir()
	histories := 60
	if testing.Short() {
		histories = 12
	}
	for _, s := range []site{{driver: "posix"}, {storage: unmapped{vfs.OS()}, driver: "unmapped"}} {
		s.dir, s.histories = dir, histories
		for _, ranks := range rankCounts {
			onRanks(t, ranks, func(c *comm.Comm) { suite(c, s) })
		}
	}
	judge(t, dir)
}

func TestEachRankWritesItsSlab(t *testing.T) { everywhere(t, hyperslabSuite, 1, 2, 3, 4, 7) }

func hyperslabSuite(c *comm.Comm, s site) {
	const n = 1000
	want := make([]int32, n)
	for i := range want {
		want[i] = int32(3*i + 1)
	}
	lo, hi := c.Rank()*n/c.Size(), (c.Rank()+1)*n/c.Size()
	slab := space.Box([]int{lo}, []int{hi - lo})
	mine := slices.Repeat([]int32{-1}, n)
	copy(mine[lo:hi], want[lo:hi])

	for layoutName, layout := range sortedPairs(map[string]h5.DatasetOption{"contiguous": nil, "chunked": h5.Chunks(64)}) {
		for modeName, mode := range sortedPairs(map[string]h5.TransferOption{"independent": {}, "collective": h5.Collective()}) {
			path := s.path(c, "slab-"+layoutName+"-"+modeName)
			f := must(h5.Create(path, s.options(c)...))
			assert(f.Driver() == s.driver, "the driver is %q", f.Driver())
			d := must(f.CreateDataset("data", dtype.Int32, []int{n}, layout))
			var report h5.Report
			try(d.Write(mine, h5.At(slab), h5.Memory([]int{n}, slab), mode, h5.Explain(&report)))
			assert(report.Layout == layoutName && report.Driver == s.driver && !report.Converted && report.Elements == hi-lo &&
				(report.Mode.String() == "independent") == (modeName == "independent"), "%s: %v", path, report)
			try(f.Close())

			f = must(h5.Open(path, s.options(c, h5.ReadWrite())...))
			d = must(f.OpenDataset("data"))
			got := slices.Repeat([]int32{-1}, n)
			try(d.Read(got, h5.At(slab), h5.Memory([]int{n}, slab), mode))
			assertEqual(path, got, mine)
			assertEqual(path, must(h5.Read[int32](d, mode)), want)
			try(f.Close())
			expect(c, path, "data", want)
		}
	}
}

// sortedPairs ranges over a map in an order that every rank shares.
func sortedPairs[V any](m map[string]V) func(func(string, V) bool) {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

func TestIrregularSelectionsAgreeInEveryMode(t *testing.T) {
	everywhere(t, irregularSuite, 1, 2, 3, 4, 7)
}

func irregularSuite(c *comm.Comm, s site) {
	const rows, band, fill, lead = 24, 12, -7, 5
	cols := band * c.Size()
	// Each rank writes, in its band of columns, 2×2 blocks every 4×3 and a box across some of them.
	written := func(y, x int) bool {
		x %= band
		return y%4 >= 1 && y%4 <= 2 && x%3 < 2 || y >= 10 && y < 20 && x >= 4 && x < 11
	}
	left := c.Rank() * band
	write := space.Union(
		space.Hyperslab([]int{1, left}, []int{4, 3}, []int{6, 4}, []int{2, 2}),
		space.Box([]int{10, left + 4}, []int{10, 7}))
	want, mine := make([]int32, rows*cols), make([]int32, lead)
	for i := range want {
		if want[i] = fill; written(i/cols, i%cols) {
			if want[i] = int32(i); i%cols/band == c.Rank() {
				mine = append(mine, int32(i))
			}
		}
	}
	// Each reads every other row of the next rank's band and a strip across all, into a frame's inside.
	next := (c.Rank() + 1) % c.Size() * band
	read := space.Union(
		space.Hyperslab([]int{0, next}, []int{2, 1}, []int{rows / 2, 1}, []int{1, band}),
		space.Box([]int{13, 0}, []int{1, cols}))
	frame := []int{read.Len()/band + 2, band + 2}
	inside := space.Box([]int{1, 1}, []int{frame[0] - 2, band})
	wantRead, n := make([]int32, frame[0]*frame[1]), 0
	for i, v := range want {
		if y, x := i/cols, i%cols; y == 13 || y%2 == 0 && x >= next && x < next+band {
			wantRead[(n/band+1)*frame[1]+n%band+1] = v
			n++
		}
	}

	modes := map[string]h5.TransferOption{"independent": {}, "two-phase": h5.TwoPhase(2), "direct": h5.Direct()}
	layouts := map[string]h5.DatasetOption{"contiguous": nil, "one": h5.Chunks(rows, cols), "grid": h5.Chunks(rows/4, cols/4)}
	path := s.path(c, "irregular")
	f := must(h5.Create(path, s.options(c)...))
	for layoutName, layout := range sortedPairs(layouts) {
		for modeName, mode := range sortedPairs(modes) {
			name := layoutName + "-" + modeName
			d := must(f.CreateDataset(name, dtype.Int32, []int{rows, cols}, layout, h5.Fill(fill)))
			var report h5.Report
			try(d.Write(mine, h5.At(write), h5.Memory([]int{len(mine)}, space.Box([]int{lead}, []int{len(mine) - lead})),
				mode, h5.Explain(&report)))
			assert(report.Mode.String() == modeName, "%s: %v", name, report)
			expect(c, path, name, want)
		}
	}
	try(f.Close())

	f = must(h5.Open(path, s.options(c)...))
	for o, err := range f.Walk() {
		try(err)
		for modeName, mode := range sortedPairs(modes) {
			got := make([]int32, len(wantRead))
			try(o.(*h5.Dataset).Read(got, h5.At(read), h5.Memory(frame, inside), mode))
			assertEqual(o.Path()+" read "+modeName, got, wantRead)
		}
	}
	try(f.Close())
}
