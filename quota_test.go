package h5_test

import (
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/vfs"
)

// serverFS bounds the length of a file, and once it is full says so only at a sync.
type serverFS struct {
	vfs.FS
	longest int64
	full    atomic.Bool
}

type serverFile struct {
	vfs.File
	server *serverFS
}

func (s *serverFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := s.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return serverFile{file, s}, nil
}

func (serverFile) DefersErrors() bool { return true }

func (f serverFile) Sync() error { return either[error](f.server.full.Load(), nil, syscall.ENOSPC) }

func (f serverFile) Truncate(size int64) error {
	if size > f.server.longest {
		return syscall.EFBIG
	}
	return f.File.Truncate(size)
}

func TestAFlushNeedsNoRoomPastItsData(t *testing.T) {
	storage := h5.Storage(&serverFS{FS: vfs.Memory(), longest: 32 << 10})
	f := must(h5.Create("f.h5", storage))
	for _, name := range []string{"a", "b"} {
		must(f.WriteDataset(name, countFrom(0, 1000)))
		try(f.Flush())
		assertEqual(name, stored[int32]("f.h5", name, storage), countFrom(0, 1000))
	}
	try(f.Close())
}

func TestNoSyncPublishesNothingOverALateFullDisk(t *testing.T) {
	for ranks := 1; ranks <= 2; ranks++ {
		server := &serverFS{FS: vfs.Memory(), longest: 1 << 40}
		saveData("f.h5", countFrom(0, 10), h5.Storage(server))
		server.full.Store(true)
		onRanks(t, ranks, func(c *comm.Comm) {
			f := must(h5.Create("f.h5", h5.Storage(server), h5.NoSync(), h5.Parallel(c)))
			must(f.WriteDataset("data", countFrom(5, 10)))
			assertFails(f.Close(), syscall.ENOSPC)
		})
		assertEqual("the old file", stored[int32]("f.h5", "data", h5.Storage(server)), countFrom(0, 10))
	}
}
