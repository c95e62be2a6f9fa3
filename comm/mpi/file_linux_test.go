package mpi_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/vfs"
)

func TestIONeedsMPI(t *testing.T) {
	_, err := mpi.IO(nil).Open(filepath.Join(t.TempDir(), "f"), vfs.CreateNew)
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "mpirun") {
		t.Errorf("got %v", err)
	}
}

var files = mpitest.Register("files", func(c *comm.Comm, args []string) error {
	check(os.Chdir(args[0]))
	expect(value(vfs.Default(c, "f")).Name() == map[int]string{1: "posix", 2: "mpi-io"}[c.Nodes()])
	if c.Rank() == 1 {
		checkLocalCalls("alone")
		checkLocalCalls("12:30.h5")
	}
	checkViews(c, "views")
	checkViews(c, "views:odd")
	checkRenamed(c)
	checkBadExtents(c, nil)
	checkBadExtents(c, hinted)
	checkBackgroundFiles(c)
	checkLongExtents(c, "long", 16<<20+1000, hinted)
	checkLongExtents(c, "apart", 16<<20+1000, nil)
	return nil
})

func TestFilesUnderMPI(t *testing.T) {
	run := func(t *testing.T, on mpitest.Runtime) {
		dir := t.TempDir()
		if out := on.Run(t, 3, files, dir); out != "" {
			t.Errorf("noise: %s", out)
		}
	}
	mpitest.EachMPI(t, run)
	mpitest.EachAcrossHosts(t, run)
}

// checkLocalCalls runs on one rank, so it would hang if any call were collective.
func checkLocalCalls(name string) {
	storage := mpi.IO(map[string]string{"cb_nodes": "1"})
	_, err := storage.Open(name, vfs.ReadWrite)
	expect(errors.Is(err, fs.ErrNotExist), err)
	f := value(storage.Open(name, vfs.CreateNew))
	_, err = storage.Open(name, vfs.CreateNew)
	expect(errors.Is(err, fs.ErrExist), err)
	check(f.(vfs.Locker).LockWriter())
	rival := value(storage.Open(name, vfs.ReadWrite))
	expect(errors.Is(rival.(vfs.Locker).LockWriter(), vfs.ErrLocked))
	check(rival.Close())

	var writers sync.WaitGroup
	for i, word := range []string{"one", "two", "six"} {
		writers.Go(func() { value(f.WriteAt([]byte(word), int64(4*i+2))) })
	}
	writers.Wait()
	check(f.Sync())
	expect(value(f.Size()) == 13 && string(value(os.ReadFile(name))) == "\x00\x00one\x00two\x00six")
	check(f.Truncate(12))
	check(f.Close())
	_, err = f.ReadAt(make([]byte, 1), 0)
	expect(errors.Is(err, fs.ErrClosed) && errors.Is(f.Close(), fs.ErrClosed), err)

	f = value(storage.Open(name, vfs.ReadOnly))
	p := []byte("......")
	n, err := f.ReadAt(p, 10)
	expect(n == 2 && errors.Is(err, io.EOF) && string(p) == "si....", n, err)
	n, err = f.ReadAt(p, 99)
	expect(n == 0 && errors.Is(err, io.EOF), n, err)
	_, err = f.WriteAt(p, 0)
	expect(err != nil)
	check(f.Close())
}

type sharedFile interface {
	vfs.File
	vfs.Collective
	vfs.Cached
}

// hinted makes even single ranges go through MPI's collective calls.
var hinted = map[string]string{"romio_cb_write": "automatic"}

func create(c *comm.Comm, name string) sharedFile { return createWith(c, name, nil) }

func createWith(c *comm.Comm, name string, hints map[string]string) sharedFile {
	if c.Rank() == 0 {
		check(os.WriteFile(name, nil, 0o600))
	}
	check(c.Barrier())
	f := value(mpi.IO(hints).Open(name, vfs.ReadWrite)).(sharedFile)
	expect(f.Coherent() == (c.Nodes() == 1))
	check(c.Barrier())
	return f
}

func finish(c *comm.Comm, f sharedFile) {
	check(f.CloseAll(c))
	check(f.Close())
}

// checkViews deals random extents to the ranks, leaving gaps and sometimes a rank with none, and
// compares the growing file with a plain array.
func checkViews(c *comm.Comm, name string) {
	f := create(c, name)
	var model []byte
	random := rand.New(rand.NewPCG(1, 2))
	deal := func(size, idle int, each func(owner int, e vfs.Extent)) {
		for at := random.IntN(50); at < size; at += random.IntN(2) * random.IntN(300) {
			n := min(random.IntN(900), size-at)
			if owner := random.IntN(c.Size()); owner != idle {
				each(owner, vfs.Extent{Offset: int64(at), Length: int64(n)})
			}
			at += n
		}
	}
	for round := range 5 {
		var extents []vfs.Extent
		var data []byte
		keep := func(owner int, e vfs.Extent) {
			if owner == c.Rank() {
				extents, data = append(extents, e), append(data, model[e.Offset:][:e.Length]...)
			}
		}
		deal(20000*(round+1), round, func(owner int, e vfs.Extent) {
			if end := int(e.Offset + e.Length); e.Length > 0 {
				model = append(model, make([]byte, max(0, end-len(model)))...)
				stamp(model[e.Offset:end], end+round)
				keep(owner, e)
			}
		})
		check(f.WriteAll(c, extents, data))
		expect(bytes.Equal(value(os.ReadFile(name)), model), "written", round)

		extents, data = nil, nil
		deal(len(model), 4-round, keep)
		got := make([]byte, len(data))
		check(f.ReadAll(c, extents, got))
		expect(bytes.Equal(got, data), "read", round)
	}
	check(f.WriteAll(c, nil, nil))
	finish(c, f)
}

// checkRenamed makes the first collective call after the file has lost its name to another.
func checkRenamed(c *comm.Comm) {
	building, replaced := createWith(c, "building", hinted), createWith(c, "final", hinted)
	if c.Rank() == 0 {
		check(mpi.IO(nil).Rename("building", "final"))
		check(os.WriteFile("building", nil, 0o600))
	}
	mine := []vfs.Extent{{Offset: int64(c.Rank()), Length: 1}}
	check(building.WriteAll(c, mine, []byte{'a' + byte(c.Rank())}))
	check(replaced.WriteAll(c, mine, []byte{'x'}))
	expect(string(value(os.ReadFile("final"))) == "abc" && value(replaced.Size()) == 3)
	finish(c, building)
	finish(c, replaced)
}

func checkBadExtents(c *comm.Comm, hints map[string]string) {
	f := createWith(c, "bad", hints)
	for _, test := range []struct {
		move    func(*comm.Comm, []vfs.Extent, []byte) error
		extents []vfs.Extent
		kind    error
	}{
		{f.WriteAll, []vfs.Extent{{Offset: 0, Length: 3}}, fs.ErrInvalid},
		{f.WriteAll, []vfs.Extent{{Offset: 5, Length: 1}, {Offset: 2, Length: 1}}, fs.ErrInvalid},
		{f.ReadAll, []vfs.Extent{{Offset: 7, Length: 2}}, io.ErrUnexpectedEOF},
	} {
		data := make([]byte, 2)
		if c.Rank() != 2 {
			test.extents, data = nil, nil
		}
		err := test.move(c, test.extents, data)
		expect(errors.Is(err, test.kind) && strings.Contains(err.Error(), "rank 2"), err)
	}
	finish(c, f)
}

// checkBackgroundFiles writes two files at once, each on its own Comm.
func checkBackgroundFiles(c *comm.Comm) {
	twin := value(c.Dup())
	var background sync.WaitGroup
	background.Go(func() { checkViews(twin, "background") })
	checkViews(c, "foreground")
	background.Wait()
	check(twin.Free())
}

// checkLongExtents has each rank write n bytes collectively, and read its neighbour's both ways.
func checkLongExtents(c *comm.Comm, name string, n int, hints map[string]string) {
	f, buf, next := createWith(c, name, hints), stamp(make([]byte, n), c.Rank()), (c.Rank()+1)%c.Size()
	place := func(rank int) []vfs.Extent { return []vfs.Extent{{Offset: int64(rank * n), Length: int64(n)}} }
	check(f.WriteAll(c, place(c.Rank()), buf))
	check(f.ReadAll(c, place(next), buf))
	expect(stamped(buf, n, next))
	value(f.WriteAt(stamp(buf, 7+c.Rank()), int64(c.Rank()*n)))
	check(c.Barrier())
	value(f.ReadAt(buf, int64(next*n)))
	expect(stamped(buf, n, 7+next))
	finish(c, f)
}

// full writes more than fits on the small file system that rank 0 mounts at args[0].
var full = mpitest.Register("full", func(c *comm.Comm, args []string) error {
	if c.Rank() == 0 {
		check(syscall.Mount("tmpfs", args[0], "tmpfs", 0, "size=1m"))
	}
	f, data := create(c, filepath.Join(args[0], "f")), make([]byte, 16<<20) // together, more than MPI writes in one cycle
	var extents []vfs.Extent
	for i := range len(data) >> 12 {
		extents = append(extents, vfs.Extent{Offset: int64(c.Size()*i+c.Rank()) << 12, Length: 1 << 12})
	}
	err := f.WriteAll(c, extents, data)
	expect(errors.Is(err, syscall.ENOSPC), err)
	_, err = f.WriteAt(data, 64<<20)
	expect(err != nil) // Open MPI does not say why
	check(f.Close())

	// This file system cannot allocate ahead, and reports no free space, yet takes any write.
	if c.Rank() == 0 {
		check(syscall.Mount("ramfs", args[0], "ramfs", 0, ""))
	}
	checkViews(c, filepath.Join(args[0], "views"))
	return nil
})

func TestAFullDiskIsEveryRanksError(t *testing.T) {
	mpitest.EachMPI(t, func(t *testing.T, on mpitest.Runtime) { on.PrivateMounts().Run(t, 3, full, t.TempDir()) })
}

// refused has the system refuse rank 0's writes past the first bytes, in the middle of MPI's own collective call.
var refused = mpitest.Register("refused", func(c *comm.Comm, args []string) error {
	const block, each = 1 << 12, 16 << 20
	f, data := create(c, filepath.Join(args[0], "f")), make([]byte, each)
	var extents []vfs.Extent
	for i := range each / block {
		extents = append(extents, vfs.Extent{Offset: int64(c.Size()*i+c.Rank()) * block, Length: block})
	}
	check(f.WriteAll(c, extents, data)) // so that nothing is left to allocate
	if c.Rank() == 0 {
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: 1 << 20}))
	}
	return f.WriteAll(c, extents, stamp(data, 1))
})

func TestAFailureInsideACollectiveWriteEndsIt(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the other ranks first")
	}
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		if result := on.Try(t, 3, refused, t.TempDir()); !result.Failed || !strings.Contains(result.Output, "rank 0: write") {
			t.Errorf("%+v", result)
		}
	}, mpitest.MPICH, mpitest.OpenMPI5, mpitest.OpenMPI4)
}
