package h5_test

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"syscall"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/vfs"
)

// fusedFS fails one write, sync or change of length, or every read. Its syncs do nothing else, which
// keeps a sweep over all of them quick.
type fusedFS struct {
	vfs.FS
	coherent   bool
	fuse       atomic.Int64 // the call that brings it to 0 fails
	unreadable atomic.Bool
	blownViews atomic.Int64 // collective writes that it has failed
}

func (s *fusedFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := s.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	if views, ok := file.(vfs.Collective); ok {
		return fusedViews{fusedFile{file, s}, views}, nil
	}
	return fusedFile{file, s}, nil
}

func (s *fusedFS) SyncDir(string) error { return s.burn() }

func (s *fusedFS) burn() error {
	if s.fuse.Add(-1) == 0 {
		return syscall.EIO
	}
	return nil
}

type fusedFile struct {
	vfs.File
	fs *fusedFS
}

func (f fusedFile) Coherent() bool { return f.fs.coherent }
func (f fusedFile) Sync() error    { return f.fs.burn() }

func (f fusedFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.fs.unreadable.Load() {
		return 0, syscall.EIO
	}
	return f.File.ReadAt(p, offset)
}

func (f fusedFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.fs.burn(); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}

func (f fusedFile) Truncate(size int64) error {
	if err := f.fs.burn(); err != nil {
		return err
	}
	return f.File.Truncate(size)
}

// fusedViews fails a collective call on one rank alone, once that has done its part for the others.
type fusedViews struct {
	fusedFile
	views vfs.Collective
}

func (f fusedViews) WriteAll(c *comm.Comm, extents []vfs.Extent, data []byte) error {
	if err := f.fs.burn(); err != nil {
		f.fs.blownViews.Add(1)
		return cmp.Or(f.views.WriteAll(c, nil, nil), err)
	}
	return f.views.WriteAll(c, extents, data)
}

func (f fusedViews) ReadAll(c *comm.Comm, extents []vfs.Extent, data []byte) error {
	if f.fs.unreadable.Load() {
		return cmp.Or(f.views.ReadAll(c, nil, nil), error(syscall.EIO))
	}
	return f.views.ReadAll(c, extents, data)
}

func (f fusedViews) CloseAll(c *comm.Comm) error { return cmp.Or(f.views.CloseAll(c), f.fs.burn()) }

// failingStorageSuite fails each write and sync of each collective call in turn, on the committer and
// on another rank. Storage that is not coherent has every sync of one that is, and more.
func failingStorageSuite(c *comm.Comm, s site, alsoCoherent bool) {
	storage := &fusedFS{FS: s.storage}
	options := []h5.FileOption{h5.Parallel(c), h5.Storage(storage)}
	for _, storage.coherent = range []bool{false, true}[:either(alsoCoherent, 1, 2)] {
		for _, victim := range []int{0, c.Size() - 1} {
			failures := 0
			for _, call := range collectiveCalls {
				for n, failed := 1, true; failed; n++ {
					about(c, fmt.Sprintf("failing call %d of %s on rank %d", n, call.name, victim), func() {
						sc := newScene(c, s, options)
						storage.fuse.Store(int64(either(c.Rank() == victim, -1, n)))
						err := call.do(sc)
						left := []int64{storage.fuse.Swap(-1)}
						closing := sc.f.Close()
						try(comm.Bcast(c, left, victim))
						if failed = left[0] <= 0; !failed {
							try(err)
							return
						}
						failures++
						assertFails(cmp.Or(err, closing), syscall.EIO, either(c.Rank() == victim, fmt.Sprint("rank ", victim), ""))
						sc.assertSound(!call.publishes)
					})
				}
			}
			assert(failures >= 8, "only %d calls could fail on rank %d", failures, victim)
			assert(s.driver != "mpi-io" || c.Rank() != victim || storage.blownViews.Load() > 0, "no collective write failed")
		}
	}

	// A failed read is everyone's error, and harms nothing.
	sc := newScene(c, s, options)
	try(sc.plain.Write(sc.values(), sc.mine()))
	try(sc.f.Flush())
	for _, d := range []*h5.Dataset{sc.plain, sc.packed} {
		for _, mode := range []h5.TransferOption{h5.Direct(), h5.TwoPhase(1)} {
			storage.unreadable.Store(c.Rank() == 0)
			assertFails(d.Read(sc.values(), sc.mine(), mode), syscall.EIO, "rank 0")
			storage.unreadable.Store(false)
			assertEqual("after a failed read", must(h5.Read[int32](d, sc.mine(), mode)), sc.values())
		}
	}
	try(sc.f.Close())
}
