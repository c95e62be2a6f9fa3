package robusttest

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/vfs"
)

// lockless is the operating system's storage as it is on a file system without locks.
type lockless struct{ vfs.FS }

type locklessFile struct {
	lacking
	path string
}

func (f locklessFile) Unguarded() string { return f.path }

func (l lockless) Open(path string, mode vfs.Mode) (vfs.File, error) {
	f, err := l.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return locklessFile{lacking{File: f}, path}, nil
}

func TestWithoutLocksASecondWriterIsStillRefused(t *testing.T) {
	storage := h5.Storage(lockless{vfs.OS()})
	ways := map[string]func(path string) (*h5.File, error){
		"create": func(path string) (*h5.File, error) { return h5.Create(path, storage) },
		"open":   func(path string) (*h5.File, error) { return h5.Open(path, storage, h5.ReadWrite()) },
	}
	each := func(name string, body func(path, marker string, open func(string) (*h5.File, error))) {
		for way, open := range ways {
			t.Run(name+"/"+way, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					dir := t.TempDir()
					try(os.WriteFile(filepath.Join(dir, "f.h5"), sample(), 0o600))
					body(filepath.Join(dir, "f.h5"), filepath.Join(dir, ".f.h5.lock"), open)
				})
			})
		}
	}
	each("a live writer", func(path, _ string, open func(string) (*h5.File, error)) {
		f := must(open(path))
		for _, name := range []string{"a", "b"} {
			must(f.WriteDataset(name, ramp(0, 9)))
			for _, rival := range ways {
				refused(second(rival(path)), vfs.ErrLocked)
			}
			try(f.Flush())
			time.Sleep(time.Minute)
		}
		try(f.Close())
		holds(sound(t, path), "b", ramp(0, 9))
		assert(len(must(os.ReadDir(filepath.Dir(path)))) == 1, "it left files behind")
	})
	each("a killed writer", func(path, marker string, open func(string) (*h5.File, error)) {
		f := must(open(path))
		left := must(os.ReadFile(marker))
		try(f.Abort())
		try(os.WriteFile(marker, left, 0o600))
		start := time.Now()
		try(must(open(path)).Close())
		assert(time.Since(start) < 10*time.Second, "the restart took %v", time.Since(start))
		sound(t, path)
	})
	each("a displaced writer", func(path, marker string, open func(string) (*h5.File, error)) {
		f := must(open(path))
		try(os.WriteFile(marker, []byte("the successor's"), 0o600))
		time.Sleep(3 * time.Second)
		_, _ = f.WriteDataset("late", ramp(0, 100_000)) // Close has the error at the latest
		refused(f.Close(), vfs.ErrLocked)
		assert(string(must(os.ReadFile(path))) == string(sample()), "it changed the file")
		must(os.Stat(marker))
	})
	run(t, "every rank stops", func(t *testing.T) {
		dir := t.TempDir()
		onRanks(t, 2, func(c *comm.Comm) {
			f := must(h5.Create(filepath.Join(dir, "f.h5"), storage, h5.Parallel(c)))
			d := must(f.CreateDataset("d", dtype.Int32, []int{100}))
			if c.Rank() == 1 {
				try(os.Remove(filepath.Join(dir, ".f.h5.lock")))
				refused(d.Write(ramp(0, 50), span(50, 50)), vfs.ErrLocked)
			}
			try(c.Barrier())
			try(f.Abort())
		})
	})
	run(t, "a whole life", func(t *testing.T) { lifeCycle(t, filepath.Join(t.TempDir(), "f.h5"), storage) })
}
