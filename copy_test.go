package h5_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func ExampleGroup_Copy() {
	disk := h5.Storage(vfs.Memory())
	in, _ := h5.Create("in.h5", disk)
	defer func() { _ = in.Close() }()
	_, _ = in.WriteDataset("fields/E", make([]float32, 1000))
	fields, _ := in.OpenGroup("fields")

	out, _ := h5.Create("out.h5", disk)
	defer func() { _ = out.Close() }()
	err := out.Copy(fields, "step/0", h5.CopyLayout(func(p *h5.CopyPlan) {
		p.Filters = []filter.Filter{filter.Zstd(3)}
	}))
	e, _ := out.OpenDataset("step/0/E")
	fmt.Println(err, e.Layout(), e.Shape())
	// Output: <nil> chunked [1000]
}

func assertNoFaults(f *h5.File) {
	try(errors.Join(slices.Collect(f.Check())...))
}

func randomExtents(r *rand.Rand, rank, most int) []int {
	shape := make([]int, rank)
	for i := range shape {
		shape[i] = 1 + r.IntN(most)
	}
	return shape
}

func randomPipeline(r *rand.Rand) []filter.Filter {
	return [][]filter.Filter{nil, {filter.Gzip(1)}, {filter.Shuffle(), filter.Gzip(2), filter.Fletcher32()}}[r.IntN(3)]
}

// fillPartly makes a dataset of numbers and one of texts, stored in some random way and written in part.
func fillPartly(f *h5.File, r *rand.Rand, name string) {
	shape := randomExtents(r, 1+r.IntN(3), 24)
	var opts []h5.DatasetOption
	if r.IntN(3) > 0 {
		opts = append(opts, h5.Chunks(randomExtents(r, len(shape), 9)...), h5.Filters(randomPipeline(r)...))
	}
	numbers := must(f.CreateDataset("n"+name, dtype.Int32, shape, append(opts, h5.Fill(int32(r.IntN(2)*7)))...))
	texts := must(f.CreateDataset("t"+name, dtype.String, shape, opts...))
	for range r.IntN(4) {
		start, size := make([]int, len(shape)), make([]int, len(shape))
		for i, n := range shape {
			start[i] = r.IntN(n)
			size[i] = 1 + r.IntN(n-start[i])
		}
		box := space.Box(start, size)
		values, words := make([]int32, box.Len()), make([]string, box.Len())
		for i := range values {
			values[i] = r.Int32N(100)
			words[i] = strconv.Itoa(r.IntN(1e6))
		}
		try(numbers.Write(values, h5.At(box)))
		try(texts.Write(words, h5.At(box)))
	}
}

func TestCopyKeepsValuesThroughAnyChangeOfStorage(t *testing.T) {
	const datasets = 40
	dir := t.TempDir()
	source := filepath.Join(dir, "source.h5")
	onRanks(t, 1, func(*comm.Comm) {
		f, r := must(h5.Create(source)), rand.New(rand.NewPCG(1, 2))
		for i := range datasets {
			fillPartly(f, r, strconv.Itoa(i))
		}
		try(f.Close())
	})
	for seed, ranks := range []int{1, 1, 2, 3, 5} {
		onRanks(t, ranks, func(c *comm.Comm) {
			r, path := rand.New(rand.NewPCG(uint64(seed), 3)), filepath.Join(dir, fmt.Sprint(seed, ".h5"))
			in, out := must(h5.Open(source)), must(h5.Create(path, h5.Parallel(c)))
			try(out.Copy(in, "/", h5.CopyLayout(func(p *h5.CopyPlan) {
				switch r.IntN(5) {
				case 0:
					p.Layout = "contiguous"
				case 1:
					p.Filters = randomPipeline(r)
				case 2, 3:
					p.Chunks, p.Filters = randomExtents(r, len(p.Shape), 12), randomPipeline(r)
				}
			})))
			compare := func() {
				for i := range datasets {
					n, s := fmt.Sprint("n", i), fmt.Sprint("t", i)
					want := must(h5.Read[int32](must(in.OpenDataset(n))))
					assertEqual(n, must(h5.Read[int32](must(out.OpenDataset(n)))), want)
					assertEqual(s, must(h5.Read[string](must(out.OpenDataset(s)))), must(h5.Read[string](must(in.OpenDataset(s)))))
					expect(c, path, n, want)
				}
			}
			compare() // every rank sees the copy at once
			try(out.Close())
			if out = must(h5.Open(path)); c.Rank() == 0 {
				assertNoFaults(out)
				compare()
			}
			try(errors.Join(in.Close(), out.Close()))
		})
	}
	judge(t, dir)
}

func TestCopySplitsTheWorkAmongRanksInRounds(t *testing.T) {
	disk, values := h5.Storage(vfs.Memory()), make([]int32, 10<<20)
	for i := range values {
		values[i] = int32(i / 5)
	}
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create("in", disk))
		must(f.WriteDataset("d", values))
		try(f.Close())
	})
	for _, filters := range [][]filter.Filter{nil, {filter.LZ4()}} {
		onRanks(t, 2, func(c *comm.Comm) {
			var mine atomic.Int64
			in, out := must(h5.Open("in", disk)), must(h5.Create("out", disk, h5.Parallel(c)))
			try(out.Copy(in, "/", h5.CopyProgress(func(n int) { mine.Add(int64(n)) }),
				h5.CopyLayout(func(p *h5.CopyPlan) { p.Filters = filters })))
			share := float64(mine.Load()) / float64(4*len(values))
			assert(share > 0.4 && share < 0.6, "rank %d did %.2f of the work", c.Rank(), share)
			assertEqual("d", must(h5.Read[int32](must(out.OpenDataset("d")))), values)
			try(errors.Join(in.Close(), out.Close()))
		})
	}
}

func TestCopyOfAVastSparseDatasetCostsWhatIsStored(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create("f", h5.Storage(vfs.Memory())))
		d := must(f.CreateDataset("d", dtype.Int32, []int{1 << 29, 1 << 29}, h5.Chunks(10, 10)))
		far := h5.At(space.Points(2, []int{3, 3, 1 << 28, 1<<29 - 1}))
		try(d.Write([]int32{1, 2}, far))
		for name, chunks := range map[string][]int{"same": {10, 10}, "finer": {4, 4}, "coarser": {64, 32}} {
			try(f.Copy(d, name, h5.CopyLayout(func(p *h5.CopyPlan) { p.Chunks = chunks })))
			made := must(f.OpenDataset(name))
			assertEqual(name, must(h5.Read[int32](made, far)), []int32{1, 2})
			assert(must(made.StoredSize()) == 2*4*chunks[0]*chunks[1], "%s stores %d bytes", name, must(made.StoredSize()))
		}
		try(f.Close())
	})
}

func TestCopyMapsReferencesInsideTheTreeOnly(t *testing.T) {
	for _, ranks := range []int{1, 3} {
		disk := h5.Storage(vfs.Memory())
		onRanks(t, ranks, func(c *comm.Comm) {
			f, other := must(h5.Create("f", disk, h5.Parallel(c))), must(h5.Create("other", disk, h5.Parallel(c)))
			outside, tree := must(f.CreateGroup("outside")), must(f.CreateGroup("tree"))
			inside := must(tree.CreateDataset("inside", dtype.Int8, []int{2}, h5.Committed(must(f.CommitType("type", dtype.Int8)))))
			try(tree.LinkObject(tree, "loop"))
			refs := []dtype.Ref{inside.Ref(), outside.Ref()}
			must(tree.WriteDataset("refs", refs))
			try(tree.SetAttr("refs", refs))
			for to, beyond := range []dtype.Ref{outside.Ref(), {}} {
				file := []*h5.File{f, other}[to]
				try(file.Copy(tree, "new/copy"))
				try(file.Flush())
				made := must(file.OpenGroup("new/copy"))
				want := []dtype.Ref{must(made.OpenDataset("inside")).Ref(), beyond}
				assertEqual("attribute", must(h5.ReadAttr[[]dtype.Ref](made, "refs")), want)
				assertEqual("dataset", must(h5.Read[dtype.Ref](must(made.OpenDataset("refs")))), want)
				assert(must(made.OpenGroup("loop")).Ref() == made.Ref(), "the cycle is broken")
				assertNoFaults(file)
			}
			try(f.Copy(f, "tree/all")) // into itself
			assert(!must(f.Exists("tree/all/tree/all")), "the copy holds itself")
			try(errors.Join(f.Close(), other.Close()))
		})
	}
}

func TestAFailedCopyLeavesNoLinkAndAUsableFile(t *testing.T) {
	dir := t.TempDir()
	source := filepath.Join(dir, "in.h5")
	damage(t, source, func(f *h5.File) []byte {
		must(f.WriteDataset("good", []string{"a", "b"}))
		return firstChunk(must(f.WriteDataset("bad", countingTo(4000), h5.Chunks(1000), h5.Filters(filter.Gzip(1)))))
	})
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, ranks := range []int{1, 3} {
		onRanks(t, ranks, func(c *comm.Comm) {
			in, out := must(h5.Open(source)), must(h5.Create(filepath.Join(dir, "out.h5"), h5.Parallel(c), h5.NoSync()))
			unpack := h5.CopyLayout(func(p *h5.CopyPlan) { p.Filters = nil })
			assertFails(out.Copy(in, "x", unpack), h5.ErrCorrupt, "/bad", "chunk [0]")
			assertFails(out.Copy(in, "/", unpack), h5.ErrCorrupt)
			assertFails(out.Copy(in, "x", h5.CopyContext(stopped)), context.Canceled)
			assertFails(out.Copy(in, "x", h5.CopyLayout(func(p *h5.CopyPlan) { p.Chunks = []int{1, 1} })), fs.ErrInvalid, "rank")
			assertFails(in.Copy(out, "x"), fs.ErrPermission)
			for link := range out.Links(h5.ByName) {
				assert(false, "%s was left", link.Name)
			}
			try(out.Copy(in, "/", h5.CopyOnly(func(path string) bool { return path == "/good" })))
			assertFails(out.Copy(in, "/"), fs.ErrExist, "good")
			try(out.Flush())
			assertNoFaults(out)
			assertEqual("good", must(h5.Read[string](must(out.OpenDataset("good")))), []string{"a", "b"})
			try(errors.Join(in.Close(), out.Close()))
		})
	}
}

func TestSalvageKeepsAllButWhatIsLost(t *testing.T) {
	path, values := filepath.Join(t.TempDir(), "f.h5"), countingTo(4000)
	damage(t, path, func(f *h5.File) []byte {
		packed := must(f.WriteDataset("packed", values, h5.Chunks(1000), h5.Filters(filter.Gzip(1)), h5.Fill(int32(-1))))
		must(f.CreateDataset("cut", dtype.Int32, []int{4000}, h5.Fill(int32(-1))))
		chunk := firstChunk(packed)
		try(f.Flush())
		try(must(f.OpenDataset("cut")).Write(values))
		return chunk
	})
	onRanks(t, 1, func(*comm.Comm) {
		try(os.Truncate(path, int64(offsetOf(path, bytesOf(values[3000:3008]))+2)))
		assertFails(errorOf(h5.Open(path)), h5.ErrCorrupt, "truncated")
		assertFails(errorOf(h5.Open(path, h5.Truncated(), h5.ReadWrite())), fs.ErrInvalid)
		in, out := must(h5.Open(path, h5.Truncated())), must(h5.Create("out", h5.Storage(vfs.Memory())))
		var lost []error
		try(out.Copy(in, "/", h5.Salvage(func(err error) { lost = append(lost, err) })))
		assert(len(lost) == 2, "lost %v", lost)
		assertFails(lost[0], h5.ErrCorrupt, ":/packed", "chunk [0]")
		assertFails(lost[1], h5.ErrCorrupt, ":/cut", "from 3000 on")
		gap := slices.Repeat([]int32{-1}, 1000)
		assertEqual("packed", must(h5.Read[int32](must(out.OpenDataset("packed")))), slices.Concat(gap, values[1000:]))
		assertEqual("cut", must(h5.Read[int32](must(out.OpenDataset("cut")))), slices.Concat(values[:3000], gap))
		try(errors.Join(in.Close(), out.Close()))
	})
}

func TestCopiesCrossWhileBothFilesAreWritten(t *testing.T) {
	onRanks(t, 1, func(c *comm.Comm) {
		disk := h5.Storage(vfs.Memory())
		files := [...]*h5.File{must(h5.Create("a", disk)), must(h5.Create("b", disk))}
		var group sync.WaitGroup
		var failures [4]error
		for i, f := range files {
			d := must(f.CreateDataset("d", dtype.Int32, []int{0}, h5.MaxShape(h5.Unlimited), h5.Chunks(7), h5.Filters(filter.LZF())))
			group.Go(func() {
				for n := 0; n < 200 && failures[i] == nil; n++ {
					_, failures[i] = d.Append([]int32{int32(n)})
				}
			})
			group.Go(func() {
				failures[2+i] = caught(func(*comm.Comm) {
					for n := range 20 {
						try(files[1-i].Copy(d, strconv.Itoa(n)))
						got := must(h5.Read[int32](must(files[1-i].OpenDataset(strconv.Itoa(n)))))
						assertEqual("copy", got, countingTo(len(got)))
					}
				})(c)
			})
		}
		group.Wait()
		try(errors.Join(append(failures[:], files[0].Close(), files[1].Close())...))
	})
}

func TestCopyKeepsANameTooLongForAHeader(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create(path))
		must(f.WriteDataset("g/"+strings.Repeat("n", 65534), 7))
		try(f.Copy(must(f.OpenGroup("g")), "copy"))
		try(f.Close())
	})
	peer.Each(t, func(t *testing.T, python peer.Python) {
		python.Run(t, `import sys, h5py; assert h5py.File(sys.argv[1], "r")["copy/" + "n" * 65534][()] == 7`, path)
	})
}
