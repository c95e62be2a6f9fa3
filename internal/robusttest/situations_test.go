package robusttest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// judge gathers files, each with a Python expression about f that libhdf5 must find true.
type judge struct {
	dir   string
	cases []string
}

const judgeScript = `
import sys, h5py, numpy as np
for path, claim in zip(sys.argv[1::2], sys.argv[2::2]):
    with h5py.File(path, "r") as f:
        assert eval(claim), claim
`

// write has ranks make a file of which claim is true, and returns it open.
func (j *judge) write(t *testing.T, ranks int, claim string, body func(*comm.Comm, *h5.File)) *h5.File {
	path := filepath.Join(j.dir, strconv.Itoa(len(j.cases))+".h5")
	onRanks(t, ranks, func(c *comm.Comm) {
		f := must(h5.Create(path, h5.Parallel(c), h5.NoSync()))
		body(c, f)
		try(f.Close())
	})
	j.cases = append(j.cases, path, claim)
	return sound(t, path)
}

func (j *judge) rule(t *testing.T) {
	peer.Each(t, func(t *testing.T, python peer.Python) { python.Run(t, judgeScript, j.cases...) })
}

func span(start, n int) h5.TransferOption { return h5.At(space.Box([]int{start}, []int{n})) }

func isRamp(n int) string {
	return fmt.Sprintf("np.array_equal(f['d'][...].ravel(), np.arange(%d))", n)
}

func TestSituationsOfRanks(t *testing.T) {
	j := judge{dir: t.TempDir()}
	gzip := h5.Filters(filter.Gzip(1))
	run(t, "one has nothing to write in a collective filtered write", func(t *testing.T) {
		for _, mode := range []h5.TransferOption{h5.Collective(), h5.Direct(), h5.TwoPhase(2)} {
			holds(j.write(t, 4, isRamp(30), func(c *comm.Comm, f *h5.File) {
				start, n := 10*(c.Rank()-1), 10*min(c.Rank(), 1)
				d := must(f.CreateDataset("d", dtype.Int32, []int{30}, h5.Chunks(7), gzip))
				try(d.Write(ramp(start, n), span(max(start, 0), n), mode))
			}), "d", ramp(0, 30))
		}
	})
	run(t, "a compressed write is independent and converts", func(t *testing.T) {
		holds(j.write(t, 3, isRamp(30), func(c *comm.Comm, f *h5.File) {
			d := must(f.CreateDataset("d", dtype.WithOrder(dtype.Float64, dtype.BigEndian), []int{30}, h5.Chunks(7), gzip))
			try(d.Write(ramp(10*c.Rank(), 10), span(10*c.Rank(), 10)))
		}), "d", ramp(0, 30))
	})
	run(t, "each creates a dataset under its own name", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "f.h5")
		onRanks(t, 3, func(c *comm.Comm) {
			f := must(h5.Create(path, h5.Parallel(c), h5.NoSync()))
			must(f.WriteDataset("d", ramp(0, 5)))
			try(f.Flush())
			must(f.CreateDataset(fmt.Sprint("rank", c.Rank()), dtype.Int32, []int{5}))
			refused(f.Close(), h5.ErrMismatch, "rank0")
		})
		f := sound(t, path)
		holds(f, "d", ramp(0, 5))
		assert(!must(f.Exists("rank0")), "one rank's dataset was published")
	})
	run(t, "they store different numbers of blocks", func(t *testing.T) {
		holds(j.write(t, 4, isRamp(30), func(c *comm.Comm, f *h5.File) {
			d, r := must(f.CreateDataset("d", dtype.Int32, []int{30}, h5.Chunks(4), gzip)), c.Rank()
			for block := r * (r - 1) / 2; block < r*(r+1)/2; block++ {
				try(d.Write(ramp(5*block, 5), span(5*block, 5)))
			}
			try(f.Flush())
		}), "d", ramp(0, 30))
	})
	run(t, "they write variable-length data", func(t *testing.T) {
		for _, mode := range []h5.TransferOption{{}, h5.Collective()} {
			holds(j.write(t, 3, "list(f['d']) == [b'', b'x', b'xx']", func(c *comm.Comm, f *h5.File) {
				d := must(f.CreateDataset("d", dtype.String, []int{3}))
				try(d.Write([]string{strings.Repeat("x", c.Rank())}, span(c.Rank(), 1), mode))
			}), "d", []string{"", "x", "xx"})
		}
	})
	j.rule(t)
}

func TestSituationsOfOneWriter(t *testing.T) {
	j := judge{dir: t.TempDir()}
	run(t, "a union is in file order and a list in the caller's", func(t *testing.T) {
		d := must(j.write(t, 1, isRamp(6), func(_ *comm.Comm, f *h5.File) {
			must(f.WriteDataset("d", [][]int32{{0, 1, 2}, {3, 4, 5}}))
		}).OpenDataset("d"))
		last, first := space.Box([]int{0, 2}, []int{2, 1}), space.Box([]int{0, 0}, []int{2, 1})
		union, list := must(h5.Read[int](d, h5.At(space.Union(last, first)))), must(h5.Read[int](d, h5.At(space.Concat(last, first))))
		assert(slices.Equal(union, []int{0, 2, 3, 5}) && slices.Equal(list, []int{2, 5, 0, 3}), "got %v and %v", union, list)
	})
	run(t, "a slice crosses chunks of which one is missing", func(t *testing.T) {
		d := must(j.write(t, 1, "f['d'][:, 1:5].tolist() == [[1, -1, -1, 2], [5, -1, -1, 6]]", func(_ *comm.Comm, f *h5.File) {
			d := must(f.CreateDataset("d", dtype.Int32, []int{2, 6}, h5.Chunks(2, 2), h5.Fill(-1)))
			try(d.Write(ramp(0, 8), h5.At(space.Hyperslab([]int{0, 0}, []int{1, 4}, []int{2, 2}, []int{1, 2}))))
		}).OpenDataset("d"))
		got := must(h5.Read[int](d, h5.At(space.Box([]int{0, 1}, []int{2, 4}))))
		assert(slices.Equal(got, []int{1, -1, -1, 2, 5, -1, -1, 6}), "got %v", got)
	})
	run(t, "a chunk is wider than the dataset", func(t *testing.T) {
		j.write(t, 1, "(f['fixed'].chunks, f['growable'].chunks) == ((10, 100), (10, 101))", func(_ *comm.Comm, f *h5.File) {
			fixed := must(f.CreateDataset("fixed", dtype.Int8, []int{100, 100}, h5.Chunks(10, 101)))
			growable := must(f.CreateDataset("growable", dtype.Int8, []int{100, 100}, h5.Chunks(10, 101), h5.MaxShape(100, h5.Unlimited)))
			assert(fixed.Chunks()[1] == 100 && growable.Chunks()[1] == 101, "got %v and %v", fixed.Chunks(), growable.Chunks())
		})
	})
	run(t, "an attribute has 10,000 doubles", func(t *testing.T) {
		f := j.write(t, 1, "f.attrs['a'].dtype == 'f8' and np.array_equal(f.attrs['a'], np.arange(10000))", func(_ *comm.Comm, f *h5.File) {
			try(f.SetAttr("a", h5.Value{Data: ramp(0, 10000), Type: dtype.Float64}))
		})
		assert(slices.Equal(must(h5.ReadAttr[[]int32](f, "a")), ramp(0, 10000)), "it has changed")
	})
	run(t, "an object has more than 65,536 attributes", func(t *testing.T) {
		const n = 66000
		f := j.write(t, 1, "len(f.attrs) == 66000 and f.attrs['65999'] == 65999", func(_ *comm.Comm, f *h5.File) {
			for i := range n {
				try(f.SetAttr(strconv.Itoa(i), i))
			}
		})
		assert(must(h5.ReadAttr[int](f, "0")) == 0 && must(h5.ReadAttr[int](f, "65999")) == n-1, "they have changed")
	})
	run(t, "a dataset has more than 1,024 chunks", func(t *testing.T) {
		holds(j.write(t, 1, isRamp(3000), func(_ *comm.Comm, f *h5.File) {
			must(f.WriteDataset("d", ramp(0, 3000), h5.Chunks(1)))
		}), "d", ramp(0, 3000))
	})
	run(t, "Fletcher-32 covers a chunk of odd length", func(t *testing.T) {
		f := j.write(t, 1, "f['d'][...].tobytes() == b'odd one'", func(_ *comm.Comm, f *h5.File) {
			must(f.WriteDataset("d", []byte("odd one"), h5.Filters(filter.Fletcher32())))
		})
		holds(f, "d", []byte("odd one"))
		damaged := bytes.Replace(must(os.ReadFile(f.Name())), []byte("odd one"), []byte("odd on!"), 1)
		refused(readAll[byte](openImage(damaged)), h5.ErrCorrupt, "checksum")
	})
	run(t, "a chunk has skipped its filter", func(t *testing.T) {
		holds(j.write(t, 1, isRamp(8), func(_ *comm.Comm, f *h5.File) {
			d := must(f.WriteDataset("d", []byte{0, 1, 2, 3, 0, 0, 0, 0}, h5.Chunks(4), h5.Filters(filter.Gzip(1))))
			try(d.WriteChunk([]int{4}, []byte{4, 5, 6, 7}, 1))
		}), "d", ramp(0, 8))
	})
	run(t, "chunk sizes lie either side of a byte's reach", func(t *testing.T) {
		for _, n := range []int{1, 255, 256, 65535, 65536} {
			holds(j.write(t, 1, isRamp(n), func(_ *comm.Comm, f *h5.File) {
				must(f.WriteDataset("d", ramp(0, n), h5.Chunks(n), h5.Filters(filter.Shuffle())))
			}), "d", ramp(0, n))
		}
	})
	run(t, "a chunk is too short for its checksum", func(*testing.T) {
		refused(readAll[byte](openImage(image(func(f *h5.File) {
			d := must(f.CreateDataset("d", dtype.Uint8, []int{4}, h5.Filters(filter.Fletcher32())))
			try(d.WriteChunk([]int{0}, []byte{1, 2}, 0))
		}))), h5.ErrCorrupt, "/d")
	})
	run(t, "a struct holds a string", func(t *testing.T) {
		type row struct {
			ID   int32
			Name string
		}
		rows := []row{{1, "één"}, {2, ""}}
		holds(j.write(t, 1, "f['d'][...].tolist() == [(1, '\\xe9\\xe9n'.encode()), (2, b'')]", func(_ *comm.Comm, f *h5.File) {
			must(f.WriteDataset("d", rows))
		}), "d", rows)
	})
	j.rule(t)
}

func TestSituationsInFilesOfLibhdf5(t *testing.T) {
	fixture := func(name string) []byte { return must(os.ReadFile(filepath.Join(fixtureDir, name))) }
	run(t, "a fixed array is paged", func(*testing.T) {
		want := make([]byte, 2100)
		want[0], want[1], want[1023], want[2048], want[2099] = 1, 2, 3, 4, 5
		f := openImage(fixture("paged_indexes.h5"), h5.ReadWrite())
		holds(f, "filtered/fixed_array", want)
		try(must(f.OpenDataset("filtered/fixed_array")).Write([]byte{6}, span(1500, 1)))
		try(f.Flush())
		want[1500] = 6
		holds(f, "filtered/fixed_array", want)
	})
	run(t, "edge chunks are unfiltered and chunk sizes have either width", func(*testing.T) {
		for _, name := range []string{"layouts_v110.h5", "layouts_v200.h5"} {
			holds(openImage(fixture(name)), "unfiltered_edges", ramp(1, 10))
		}
	})
	run(t, "attributes whose order is tracked pass 65,536", func(t *testing.T) {
		j := judge{dir: t.TempDir()}
		path := filepath.Join(j.dir, "f.h5")
		try(os.WriteFile(path, fixture("attributes_new.h5"), 0o600))
		f := must(h5.Open(path, h5.ReadWrite(), h5.NoSync()))
		g := must(f.OpenGroup("ordered_compact"))
		for i := range 66000 {
			try(g.SetAttr(strconv.Itoa(i), i))
		}
		try(f.Close())
		assert(must(h5.ReadAttr[int](must(sound(t, path).OpenGroup("ordered_compact")), "65999")) == 65999, "it has changed")
		j.cases = []string{path, "len(f['ordered_compact'].attrs) == 66004 and f['ordered_compact'].attrs['65999'] == 65999"}
		j.rule(t)
	})
}

func TestSituationsOfStorage(t *testing.T) {
	// large is 2 GiB, where system calls stop short, or a size at which stingy makes them.
	large, disk := 2<<30, vfs.OS()
	if os.Getenv("H5_TEST_HUGE") != "1" {
		large, disk = 2<<20, stingy(2<<20-4096)
	}
	pattern := func(n int) []byte { return bytes.Repeat([]byte("0123456789abc"), n/13+1)[:n] }
	run(t, "a parallel read takes 2 GiB or more", func(t *testing.T) {
		path, want := filepath.Join(t.TempDir(), "f.h5"), pattern(large+100)
		f := must(h5.Create(path, h5.NoSync()))
		must(f.WriteDataset("d", want))
		try(f.Close())
		got := make([]byte, len(want))
		for _, storage := range []vfs.FS{disk, lacking{}.fs()} {
			clear(got)
			onRanks(t, 2, func(c *comm.Comm) {
				f, n := must(h5.Open(path, h5.Parallel(c), h5.Storage(storage))), c.Rank()*len(got)
				try(must(f.OpenDataset("d")).Read(got[:n], span(0, n), h5.Collective()))
				try(f.Close())
			})
			assert(bytes.Equal(got, want), "the values differ")
		}
	})
	run(t, "a write ends within 4 KiB below 2 GiB", func(t *testing.T) {
		want := pattern(large - 100)
		for _, storage := range []vfs.FS{disk, lacking{}.fs()} {
			path := filepath.Join(t.TempDir(), "f.h5")
			f := must(h5.Create(path, h5.Storage(storage), h5.NoSync()))
			must(f.WriteDataset("d", want))
			try(f.Close())
			for block, err := range h5.Blocks[byte](must(sound(t, path).OpenDataset("d"))) {
				assert(err == nil && bytes.Equal(block.Data, want[block.Start[0]:][:block.Size[0]]), "at %v: %v", block.Start, err)
			}
		}
	})
	run(t, "the job is killed", func(t *testing.T) {
		disk := vfs.NewRecorder()
		f := must(h5.Create("f", h5.Storage(disk)))
		d := must(f.WriteDataset("d", ramp(0, 100), h5.MaxShape(h5.Unlimited)))
		try(f.Flush())
		flushed := disk.Len()
		must(d.Append(ramp(100, 100)))
		try(f.Close())
		for n := flushed; n <= disk.Len(); n++ {
			left := sound(t, "f", h5.Storage(disk.Kill(n)))
			holds(left, "d", ramp(0, max(must(left.OpenDataset("d")).Len(), 100)))
		}
	})
	run(t, "the disk fills", func(t *testing.T) {
		path, disk := filepath.Join(t.TempDir(), "f.h5"), vfs.NewFaulty(vfs.OS())
		f := must(h5.Create(path, h5.Storage(disk), h5.NoSync()))
		must(f.WriteDataset("d", ramp(0, 100)))
		try(f.Flush())
		disk.FullAt(1 << 16)
		_, _ = f.WriteDataset("more", ramp(0, 1<<16)) // it may be buffered
		refused(f.Close(), syscall.ENOSPC)
		holds(sound(t, path), "d", ramp(0, 100))
	})
	run(t, "the file system has no locks", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "f.h5")
		try(os.WriteFile(path, sample(), 0o400))
		holds(sound(t, path, h5.Storage(lacking{mmap: true}.fs())), "g/d", ramp(0, 4))
		refused(second(h5.Open(path+".missing", h5.Storage(lacking{}.fs()))), fs.ErrNotExist)
	})
}
