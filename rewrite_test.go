package h5_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/vfs"
)

// edition returns n strings of about a size, that no other edition has.
func edition(number, n, size int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprint(number, " ", i, " ", strings.Repeat("x", size))
	}
	return texts
}

func TestRewritingStringsDoesNotGrowTheFile(t *testing.T) {
	chunked := []h5.DatasetOption{h5.Chunks(64), h5.MaxShape(h5.Unlimited), h5.Filters(filter.Fletcher32())}
	dir := t.TempDir()
	for name, c := range map[string]struct {
		n, size, writes, flushEvery, most int
		layout                            []h5.DatasetOption
	}{
		"contiguous": {200, 500, 300, 3, 2 << 20, nil},
		"chunked":    {200, 500, 300, 3, 2 << 20, chunked},
		"bulk":       {20_000, 20, 30, 2, 8 << 20, nil},
		"unflushed":  {200, 5000, 60, 1000, 16 << 20, chunked},
	} {
		path := filepath.Join(dir, fmt.Sprintf("%s-%d-%d-%d", name, c.writes, c.n, c.size))
		f := must(h5.Create(path, h5.NoSync()))
		d := must(f.CreateDataset("d", dtype.Of[string](), []int{c.n}, c.layout...))
		for i := 1; i <= c.writes; i++ {
			try(d.Write(edition(i, c.n, c.size)))
			if try(d.SetAttr("edition", fmt.Sprint(i))); i%c.flushEvery == 0 {
				try(f.Flush())
			}
		}
		try(f.Close())
		if size := int(must(os.Stat(path)).Size()); size > c.most {
			t.Errorf("%s: the file has grown to %d KiB", name, size>>10)
		}
	}
	peer.Each(t, func(t *testing.T, python peer.Python) {
		python.Run(t, `
import glob, sys, h5py
for path in glob.glob(glob.escape(sys.argv[1]) + "/*"):
    last, n, size = map(int, path.split("-")[-3:])
    with h5py.File(path) as f:
        assert list(f["d"].asstr()) == [f"{last} {i} " + "x" * size for i in range(n)], path
        assert f["d"].attrs["edition"] == str(last), path
`, dir)
	})
}

func TestRewritingStringsOnRanksDoesNotGrowTheFile(t *testing.T) {
	const ranks, share, size, flushes = 3, 70, 500, 60
	for modeName, mode := range sortedPairs(writeModes) {
		for layoutName, layout := range sortedPairs(map[string]h5.DatasetOption{"contiguous": nil, "chunked": h5.Chunks(64)}) {
			for _, turn := range []int{0, 1} { // by how many ranks a share moves on with each write
				path := filepath.Join(t.TempDir(), "f")
				onRanks(t, ranks, func(c *comm.Comm) {
					f := must(h5.Create(path, h5.Parallel(c), h5.NoSync()))
					d := must(f.CreateDataset("d", dtype.Of[string](), []int{ranks * share}, layout))
					for flush := range flushes {
						want := edition(flush, ranks*share, size)
						lone := must(f.CreateDataset(fmt.Sprint("lone", flush), dtype.Of[string](), []int{2}))
						if c.Rank() == 1 {
							try(lone.Write(want[:2]))
						}
						for write := range 3 {
							first := (c.Rank() + turn*write) % ranks * share
							try(d.Write(either(write == 2, edition(-1, ranks*share, size), want)[first:][:share], h5.At(stretch(first, share)), mode))
							try(c.Barrier())
						}
						if flush%2 == 0 {
							try(f.Remove(fmt.Sprint("lone", flush)))
						}
						try(f.Flush())
						assertEqual("d", must(h5.Read[string](d)), want)
						if flush%2 == 1 {
							assertEqual("lone", must(h5.Read[string](lone)), want[:2])
							try(f.Remove(fmt.Sprint("lone", flush)))
						}
					}
					try(f.Flush())
					try(errors.Join(slices.Collect(f.Check())...))
					try(f.Close())
				})
				if size := must(os.Stat(path)).Size(); size > 4<<20 {
					t.Errorf("%s, %s, turn %d: the file has grown to %d KiB", modeName, layoutName, turn, size>>10)
				}
			}
		}
	}
}

// Enough is written between flushes for space to be reused before them.
func TestUnpublishedValuesOutliveTheirOverwrittenNeighbours(t *testing.T) {
	type row struct {
		Name  string
		Notes []string
	}
	f := must(h5.Create(filepath.Join(t.TempDir(), "f"), h5.NoSync()))
	var writers sync.WaitGroup
	for seed, layout := range [][]h5.DatasetOption{nil, {h5.Chunks(7), h5.MaxShape(h5.Unlimited)}} {
		writers.Go(func() {
			r, name, fill := rand.New(rand.NewPCG(uint64(seed), 1)), fmt.Sprint(seed), row{Name: "none"}
			var d *h5.Dataset
			var model []row
			for step := range 1500 {
				first := r.IntN(len(model) + 1)
				rows := make([]row, r.IntN(len(model)-first+1))
				for i := range rows {
					rows[i] = row{fmt.Sprint(step, i), edition(step, r.IntN(3), r.IntN(1<<r.IntN(17)))}
				}
				switch turn := r.IntN(100); {
				case step == 0 || turn == 0:
					if step > 0 {
						try(f.Remove(name))
					}
					d, model = must(f.CreateDataset(name, dtype.Of[row](), []int{40}, append(layout, h5.Fill(fill))...)), slices.Repeat([]row{fill}, 40)
					try(d.SetAttr("name", name))
				case step%700 == 0:
					try(f.Flush())
				case turn < 5 && layout != nil:
					try(d.Resize(first))
					try(d.Resize(first + 30))
					model = append(model[:first], slices.Repeat([]row{fill}, 30)...)
				case turn < 8 && layout != nil:
					must(d.Append(rows))
					model = append(model, rows...)
				default:
					try(d.Write(rows, h5.At(stretch(first, len(rows)))))
					copy(model[first:], rows)
				}
				if step%10 == 9 {
					same := func(a, b row) bool { return a.Name == b.Name && slices.Equal(a.Notes, b.Notes) }
					assert(slices.EqualFunc(must(h5.Read[row](d)), model, same), "step %d reads wrong", step)
					assert(must(h5.ReadAttr[string](d, "name")) == name, "the attribute is lost")
				}
			}
		})
	}
	writers.Wait()
	try(f.Flush())
	try(errors.Join(slices.Collect(f.Check())...))
	try(f.Close())
}

func TestAFlushThatCannotReadWhatItFreesSucceeds(t *testing.T) {
	for failAt, met := int64(1), true; met; failAt++ {
		var left atomic.Int64
		storage := h5.Storage(hookedFS{vfs.Memory(), func(write bool) error {
			return either(!write && left.Add(-1) == 0, nil, errors.New("the disk is not ready"))
		}})
		f := must(h5.Create("f", storage))
		d := must(f.WriteDataset("d", edition(0, 20, 1000)))
		must(f.WriteDataset("removed", edition(0, 20, 1000), h5.Chunks(4)))
		try(d.SetAttr("a", edition(0, 2, 3000)))
		try(f.Close())
		f = must(h5.Open("f", storage, h5.ReadWrite()))
		d = must(f.OpenDataset("d"))
		try(d.Write(edition(1, 20, 1000)))
		try(d.Write(edition(2, 20, 1000)))
		try(d.SetAttr("a", "short"))
		try(f.Remove("removed"))
		left.Store(failAt)
		try(f.Flush())
		met = left.Swap(0) <= 0
		must(f.WriteDataset("added", edition(3, 20, 1000)))
		try(f.Flush())
		assertEqual("d", must(h5.Read[string](d)), edition(2, 20, 1000))
		try(errors.Join(slices.Collect(f.Check())...))
		if err := f.Close(); met {
			assertFails(err, nil, "no data is lost", "the disk is not ready")
		} else {
			try(err)
		}
		f = must(h5.Open("f", storage))
		assertEqual("added", must(h5.Read[string](must(f.OpenDataset("added")))), edition(3, 20, 1000))
		try(f.Close())
		assert(met || failAt > 10, "only %d reads", failAt)
	}
}
