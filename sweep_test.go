package h5_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// A layer is one chunk deep, and larger than the chunk caches are at first.
const layerDepth, layerHeight, layerWidth = 12, 1024, 1024

const layerBytes = layerDepth * layerHeight * layerWidth * 4

func createLayer(f *h5.File) *h5.Dataset {
	return must(f.CreateDataset("data", dtype.Int32, []int{layerDepth, layerHeight, layerWidth},
		h5.Chunks(layerDepth, 128, 128), h5.Filters(filter.Fletcher32())))
}

// sweepPlanes moves this rank's rows of each plane in turn, and returns the bytes that the calls passed to or from storage.
func sweepPlanes(c *comm.Comm, d *h5.Dataset, write bool, opts ...h5.TransferOption) int {
	rows, stored := layerHeight/c.Size(), []int{0}
	for z := range layerDepth {
		var report h5.Report
		at := append(opts, h5.Explain(&report), h5.At(space.Box([]int{z, c.Rank() * rows, 0}, []int{1, rows, layerWidth})))
		values := countFrom(int32((z*layerHeight+c.Rank()*rows)*layerWidth), rows*layerWidth)
		if write {
			try(d.Write(values, at...))
		} else {
			assertEqual("a plane", must(h5.Read[int32](d, at...)), values)
		}
		stored[0] += report.Bytes
	}
	try(comm.Allreduce(c, stored, comm.Sum))
	return stored[0]
}

// noScratch is a directory in which only HDF5 files can be made.
type noScratch struct{ vfs.FS }

func (n noScratch) Open(path string, mode vfs.Mode) (vfs.File, error) {
	if filepath.Ext(path) != ".h5" {
		return nil, os.ErrPermission
	}
	return n.FS.Open(path, mode)
}

func TestASweepAcrossChunksFiltersEachOnlyAFewTimes(t *testing.T) {
	dir := t.TempDir()
	for _, ranks := range []int{1, 2} {
		onRanks(t, ranks, func(c *comm.Comm) {
			s := site{dir: dir, storage: noScratch{unmapped{vfs.OS()}}, driver: "unmapped"}
			path := s.path(c, "layer")
			f := must(h5.Create(path, s.options(c, h5.CacheGrowth(math.MaxInt))...))
			written := sweepPlanes(c, createLayer(f), true, h5.Collective())
			try(f.Close())
			assert(written <= 3*layerBytes, "writing %d bytes moved %d", layerBytes, written)
			size := int(must(os.Stat(path)).Size())
			assert(size <= layerBytes*21/20, "%d bytes take %d in the file", layerBytes, size)
			expect(c, path, "data", countFrom(0, layerBytes/4))

			f = must(h5.Open(path, s.options(c)...))
			read := sweepPlanes(c, must(f.OpenDataset("data")), false, h5.Collective())
			try(f.Close())
			assert(read <= layerBytes*21/10, "reading %d bytes moved %d", layerBytes, read)
		})
	}
	judge(t, dir)
}

func TestACacheThatMayNotGrowStillServesPartOfASweep(t *testing.T) {
	onRanks(t, 1, func(c *comm.Comm) {
		options := []h5.FileOption{h5.Storage(vfs.Memory()), h5.CacheGrowth(0)}
		f := must(h5.Create("f.h5", options...))
		sweepPlanes(c, createLayer(f), true)
		try(f.Close())
		f = must(h5.Open("f.h5", options...))
		read := sweepPlanes(c, must(f.OpenDataset("data")), false)
		try(f.Close())
		assert(read > 3*layerBytes && read < layerDepth*layerBytes/2, "reading %d bytes moved %d", layerBytes, read)
		assertFails(errorOf(h5.Open("f.h5", h5.CacheGrowth(-1))), os.ErrInvalid, "-1")
	})
}

func TestThinCollectiveAppendsReachTheFileWithoutAFlush(t *testing.T) {
	const width, rows = 1 << 14, 200 // 25 MiB from two ranks
	dir := t.TempDir()
	onRanks(t, 2, func(c *comm.Comm) {
		path := filepath.Join(dir, "rows.h5")
		f := must(h5.Create(path, h5.Parallel(c)))
		d := must(f.CreateDataset("data", dtype.Int32, []int{0, width}, h5.MaxShape(h5.Unlimited, width),
			h5.Chunks(32, 1024), h5.Filters(filter.Fletcher32())))
		for i := range rows {
			must(d.Append(countFrom(int32((2*i+c.Rank())*width), width), h5.Collective()))
		}
		size := must(os.Stat(path)).Size()
		assert(size > 16<<20 && size < 32<<20, "the file has %d bytes", size)
		try(f.Close())
		expect(c, path, "data", countFrom(0, 2*rows*width))
	})
	judge(t, dir)
}

// Goroutines write boxes of every size into bands of columns, so that they share pages but no elements.
func TestScatteredWritesToANewFileMatchAModel(t *testing.T) {
	const bands = 3
	dir := t.TempDir()
	for seed := range uint64(24) {
		onRanks(t, 1, func(c *comm.Comm) {
			r := rand.New(rand.NewPCG(seed, 0))
			band := 1 + r.IntN(4<<r.IntN(13))
			height, width := 1+r.IntN(1<<20)/band, bands*band
			var layout []h5.DatasetOption
			if r.IntN(2) == 0 {
				layout = append(layout, h5.Chunks(min(height, 1+r.IntN(1<<17)/band), 1+band/2+r.IntN(band)))
			}
			path := filepath.Join(dir, string(rune('a'+seed))+".h5")
			f := must(h5.Create(path, h5.NoSync()))
			d, model := must(f.CreateDataset("data", dtype.Int32, []int{height, width}, layout...)), make([]int32, height*width)
			for round := range uint64(2) {
				var group sync.WaitGroup
				for n := range bands {
					group.Go(func() { writeBoxes(t, rand.New(rand.NewPCG(seed, round*bands+uint64(n))), d, model, n*band, band) })
				}
				group.Wait()
				assertEqual("before a Flush", must(h5.Read[int32](d)), model)
				try(f.Flush())
			}
			try(f.Close())
			expect(c, path, "data", model)
		})
	}
	judge(t, dir)
}

func writeBoxes(t *testing.T, r *rand.Rand, d *h5.Dataset, model []int32, left, band int) {
	height, width := d.Shape()[0], d.Shape()[1]
	for range 1 + r.IntN(60) {
		rows, columns := 1+r.IntN(height)>>r.IntN(12), 1+r.IntN(band)>>(4*r.IntN(3))
		y, x := r.IntN(height-rows+1), left+r.IntN(band-columns+1)
		values := countFrom(r.Int32N(1<<20)+1, rows*columns)
		if err := d.Write(values, h5.At(space.Box([]int{y, x}, []int{rows, columns}))); err != nil {
			t.Error(err)
		}
		for i := range rows {
			copy(model[(y+i)*width+x:], values[i*columns:][:columns])
		}
	}
}

func TestGrowingALaterAxisKeepsItsChunksInMemory(t *testing.T) {
	const height, width, chunk = 6, 50, 16
	dir := t.TempDir()
	for _, ranks := range []int{1, 2, 3} {
		onRanks(t, ranks, func(c *comm.Comm) {
			for name, filters := range sortedPairs(map[string][]filter.Filter{"plain": nil, "filtered": {filter.Fletcher32()}}) {
				s := site{dir: dir, driver: "posix"}
				path, rows, model := s.path(c, name), height/ranks, make([]int32, height*width)
				f := must(h5.Create(path, s.options(c)...))
				d := must(f.CreateDataset("data", dtype.Int32, []int{height, 0},
					h5.MaxShape(height, h5.Unlimited), h5.Chunks(4, chunk), h5.Filters(filters...)))
				for x := range width {
					if try(d.Resize(height, x+1)); x%7 == 3 {
						continue
					}
					for y := range height {
						model[y*width+x] = int32(100*x + y)
					}
					var report h5.Report
					column := h5.At(space.Box([]int{c.Rank() * rows, x}, []int{rows, 1}))
					try(d.Write(countFrom(int32(100*x+c.Rank()*rows), rows), column, h5.Explain(&report)))
					assert(report.Calls == 0 || x%chunk == chunk-1, "column %d of %s took %d calls to storage", x, name, report.Calls)
				}
				assertEqual(name, must(h5.Read[int32](d, h5.Collective())), model)
				try(f.Close())
				expect(c, path, "data", model)
			}
		})
	}
	judge(t, dir)
}
