package h5_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func stored[T any](path, dataset string, opts ...h5.FileOption) []T {
	f := must(h5.Open(path, opts...))
	defer func() { try(f.Close()) }()
	for err := range f.Check() {
		try(err)
	}
	return must(h5.Read[T](must(f.OpenDataset(dataset))))
}

func TestAFileStaysPutWhenTheWorkingDirectoryChanges(t *testing.T) {
	here, there := t.TempDir(), t.TempDir()
	t.Chdir(here)
	onRanks(t, 1, func(*comm.Comm) {
		try(os.WriteFile(filepath.Join(there, "out.h5"), []byte("unrelated"), 0o600))
		for round, end := range []func(*h5.File) error{(*h5.File).Abort, (*h5.File).Close, (*h5.File).Close} {
			f := must(h5.Create("out.h5"))
			must(f.WriteDataset("round", round))
			try(os.Chdir(there))
			try(end(f))
			try(os.Chdir(here))
		}
		assertEqual("round", stored[int]("out.h5", "round"), []int{2})
		assert(string(must(os.ReadFile(filepath.Join(there, "out.h5")))) == "unrelated", "the other file changed")
	})
}

func TestOverwritingContiguousStringsIsAtomic(t *testing.T) {
	for _, ranks := range []int{1, 3} {
		path := filepath.Join(t.TempDir(), "strings.h5")
		onRanks(t, ranks, func(c *comm.Comm) {
			f := must(h5.Create(path, h5.Parallel(c)))
			d := must(f.WriteDataset("s", []string{"old", "older"}))
			for i, text := range []string{"new", "dropped"} {
				try(f.Flush())
				try(d.Write([]string{text}, h5.At(space.Box([]int{i}, []int{1})), h5.Collective()))
				assert(must(h5.Read[string](d))[i] == text, "the write is not there")
			}
			try(c.Barrier())
			try(f.Abort())
			assertEqual("s", stored[string](path, "s"), []string{"new", "older"})
		})
	}
}

func TestAWalkSkipsWhatItsLoopRemoves(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create(filepath.Join(t.TempDir(), "walk.h5")))
		for _, name := range []string{"a", "b", "c"} {
			must(f.WriteDataset(name, 1))
		}
		var paths []string
		for o, err := range f.Walk() {
			try(err)
			if paths = append(paths, o.Path()); o.Path() == "/a" {
				try(errors.Join(f.Remove("b"), f.Flush()))
				must(f.WriteDataset("0", 2)) // may take b's address
			}
		}
		assertEqual("the walk", paths, []string{"/a", "/c"})
		try(f.Close())
	})
}

func TestACollectiveWriteIsOverWhenItReturns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "order.h5")
	onRanks(t, 4, func(c *comm.Comm) {
		f := must(h5.Create(path, h5.Parallel(c)))
		d := must(f.CreateDataset("d", dtype.Int32, []int{4}))
		for range 50 {
			try(d.Write([]int32{1}, h5.At(space.Box([]int{c.Rank()}, []int{1})), h5.Collective()))
			if c.Rank() == 0 {
				try(d.Write([]int32{2, 2, 2, 2}))
			}
			assertEqual("d", must(h5.Read[int32](d, h5.Collective())), []int32{2, 2, 2, 2})
		}
		try(f.Close())
	})
}

func TestTwoObjectsUnderOnePathAreAMismatch(t *testing.T) {
	for _, call := range []func(*h5.Dataset) error{
		func(d *h5.Dataset) error { return errorOf(d.Append([]int32{1})) },
		func(d *h5.Dataset) error { return d.SetAttr("a", 1) },
		func(d *h5.Dataset) error { return d.Write(nil, h5.Collective()) },
	} {
		path := filepath.Join(t.TempDir(), "two.h5")
		onRanks(t, 2, func(c *comm.Comm) {
			f := must(h5.Create(path, h5.Parallel(c)))
			var both []*h5.Dataset
			for i := range 2 {
				both = append(both, must(f.CreateDataset("d", dtype.Int32, []int{0}, h5.MaxShape(h5.Unlimited))))
				try(f.Rename("d", strconv.Itoa(i)))
			}
			assertFails(errors.Join(call(both[c.Rank()]), f.Close()), h5.ErrMismatch, "/d")
		})
	}
}

func TestAFailedAppendPublishesNoRows(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		storage := vfs.NewFaulty(vfs.Memory())
		f := must(h5.Create("log.h5", h5.Storage(storage)))
		d := must(f.CreateDataset("d", dtype.Int32, []int{0}, h5.MaxShape(h5.Unlimited), h5.Filters(filter.Gzip(1))))
		must(d.Append([]int32{1}))
		try(f.Flush())
		must(d.StoredSize()) // loads all but the chunk
		storage.FailAt(storage.Calls() + 1)
		assertFails(errorOf(d.Append([]int32{2})), vfs.ErrInjected)
		assertFails(f.Close(), vfs.ErrInjected)
		assertEqual("d", stored[int32]("log.h5", "d", h5.Storage(storage)), []int32{1})
	})
}

func TestWriteDatasetIsPublishedWithItsValueOrNotAtAll(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		disk := vfs.NewRecorder()
		f := must(h5.Create("f.h5", h5.Storage(disk), h5.WithLimits(h5.Limits{ChunkBytes: 64})))
		assertFails(errorOf(f.WriteDataset("0", make([]int, 100), h5.Filters(filter.Gzip(1)))), h5.ErrLimit)
		assertFails(errorOf(f.OpenDataset("0")), fs.ErrNotExist)
		var writer sync.WaitGroup
		failures := make([]error, 300)
		writer.Go(func() {
			for i := range failures {
				_, failures[i] = f.WriteDataset(strconv.Itoa(i), []int{7})
			}
		})
		for range 30 {
			try(f.Flush())
			flushed := must(h5.Open("f.h5", h5.Storage(disk.Kill(disk.Len()))))
			for o, err := range flushed.Walk() {
				try(err)
				assert(slices.Equal(must(h5.Read[int](o.(*h5.Dataset))), []int{7}), "%s has no value", o.Path())
			}
			try(flushed.Close())
		}
		writer.Wait()
		try(errors.Join(append(failures, f.Close())...))
	})
}
