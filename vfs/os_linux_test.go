package vfs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/h5/h5/internal/peer"
)

func lockedWriter(t *testing.T) (path string, f File) {
	path = filepath.Join(t.TempDir(), "f")
	f = mustOpen(t, OS(), path, CreateNew)
	check(t, f.(Locker).LockWriter())
	return path, f
}

func TestReadersRideOutAWritersProbes(t *testing.T) {
	path, writer := lockedWriter(t)
	var stop atomic.Bool
	var probing sync.WaitGroup
	defer probing.Wait()
	defer stop.Store(true)
	probing.Go(func() {
		for !stop.Load() {
			writer.(Locker).Alone()
		}
	})
	for range 300 {
		reader := mustOpen(t, OS(), path, ReadOnly)
		check(t, errors.Join(reader.(Locker).LockReader(), reader.Close()))
	}
}

func TestAnExclusiveFlockKeepsEveryoneOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	other, err := os.Create(path)
	check(t, err)
	check(t, syscall.Flock(int(other.Fd()), syscall.LOCK_EX))
	wantError(t, "reader", mustOpen(t, OS(), path, ReadOnly).(Locker).LockReader(), ErrLocked)
	wantError(t, "writer", mustOpen(t, OS(), path, ReadWrite).(Locker).LockWriter(), ErrLocked)
	check(t, errors.Join(syscall.Flock(int(other.Fd()), syscall.LOCK_UN), other.Close()))
	check(t, mustOpen(t, OS(), path, ReadWrite).(Locker).LockWriter())
}

func TestLibhdf5MayReadButNotWriteBesideAWriter(t *testing.T) {
	peer.Each(t, func(t *testing.T, python peer.Python) {
		path := filepath.Join(t.TempDir(), "f.h5")
		python.Run(t, "import h5py, sys; h5py.File(sys.argv[1], 'w').close()", path)
		writer := mustOpen(t, OS(), path, ReadWrite).(Locker)
		check(t, writer.LockWriter())
		writer.Alone()
		out := python.Run(t, `
import h5py, sys
h5py.File(sys.argv[1]).close()
try: h5py.File(sys.argv[1], "r+")
except OSError as e: print(e)`, path)
		if !strings.Contains(string(out), "lock") {
			t.Errorf("libhdf5's writer said %q", out)
		}
	})
}

func TestAReplacedFileCannotBeLockedForWriting(t *testing.T) {
	path, _ := lockedWriter(t)
	stale := mustOpen(t, OS(), path+".old", CreateNew)
	check(t, OS().Rename(path, path+".old"))
	wantError(t, "stale handle", stale.(Locker).LockWriter(), ErrLocked)
}

func TestMappingsShowAndMakeWrites(t *testing.T) {
	path, f := lockedWriter(t)
	mapping, err := f.(Mapper).Map(1 << 20)
	if err == nil {
		err = errors.Join(f.(Mapper).Allocate(4096, 4096), f.(Mapper).Allocate(0, 10))
	}
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	check(t, errors.Join(err, errorOf(f.WriteAt([]byte("call"), 5000))))
	copy(mapping[8188:], mapping[5000:5004])
	readsLike(t, mustOpen(t, OS(), path, ReadOnly), append(make([]byte, 8188), "call"...), 8000, 500)
	check(t, f.Close())
	wantError(t, "map after Close", errorOf(f.(Mapper).Map(1)), fs.ErrClosed)
}

func TestOnlyRegularFilesOpen(t *testing.T) {
	dir := t.TempDir()
	check(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o600))
	wantError(t, "FIFO", errorOf(OS().Open(filepath.Join(dir, "fifo"), ReadOnly)), fs.ErrInvalid)
	wantError(t, "confined FIFO", errorOf(Confined(dir).Open("fifo", ReadOnly)), fs.ErrInvalid)
	wantError(t, "directory", errorOf(OS().Open(dir, ReadOnly)), syscall.EISDIR)
}

func TestReplacementFollowsLinksAndKeepsPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, errors.Join(os.MkdirAll("a/b", 0o700), os.Symlink("a/b", "short"), os.Symlink("../target", "a/b/link"), os.Symlink("loop", "loop")))
	replacer := OS().(Replacer)
	target, err := replacer.Resolve("short/link")
	check(t, errors.Join(err, os.WriteFile(target, nil, 0o600), os.WriteFile("new", nil, 0o644), OS().SyncDir(target)))
	check(t, replacer.Inherit("a/target", "new"))
	if info, err := os.Stat("new"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("inherited %v: %v", info, err)
	}
	wantError(t, "cycle", errorOf(replacer.Resolve("loop")), syscall.ELOOP)
}

func TestConfinedStaysInItsDirectory(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	check(t, errors.Join(os.MkdirAll("in/sub", 0o700), os.WriteFile("outside", nil, 0o600), os.WriteFile("in/f", []byte("inside"), 0o600),
		os.Symlink("../outside", "in/out"), os.Symlink("../f", "in/sub/link")))
	confined := Confined("in")
	for _, path := range []string{"f", "sub/../f", "sub/link"} {
		readsLike(t, mustOpen(t, confined, path, ReadOnly), []byte("inside"), 0, 10)
	}
	for _, path := range []string{"../outside", "out", "sub/../../outside", filepath.Join(top, "outside")} {
		wantError(t, path, errorOf(confined.Open(path, ReadOnly)), fs.ErrPermission)
	}
	wantError(t, "missing", errorOf(confined.Open("missing", ReadOnly)), fs.ErrNotExist)
	wantError(t, "writing", errorOf(confined.Open("f", ReadWrite)), fs.ErrPermission)
}

func TestOpenWaitsForALeaseToBeGivenUp(t *testing.T) {
	dir := t.TempDir()
	for storage, path := range map[FS]string{OS(): filepath.Join(dir, "a"), Confined(dir): "b"} {
		server, err := os.Create(filepath.Join(dir, filepath.Base(path)))
		check(t, err)
		asked := make(chan os.Signal, 1)
		signal.Notify(asked, syscall.SIGIO)
		defer signal.Stop(asked)
		if _, err := unix.FcntlInt(server.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
			t.Skip("the file system has no leases: ", err)
		}
		go func() { <-asked; _ = server.Close() }()
		mustOpen(t, storage, path, ReadOnly)
	}
}

func TestInheritKeepsTheAccessList(t *testing.T) {
	// The owner and user 4242 may read and write; the group and others may not.
	list := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][2]uint32{{6<<16 | 0x01, 1<<32 - 1}, {6<<16 | 0x02, 4242}, {0x04, 1<<32 - 1}, {6<<16 | 0x10, 1<<32 - 1}, {0x20, 1<<32 - 1}} {
		list = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(list, entry[0]), entry[1])
	}
	listed, _ := lockedWriter(t)
	plain, _ := lockedWriter(t)
	to, _ := lockedWriter(t)
	if err := unix.Setxattr(listed, accessList, list, 0); err != nil {
		t.Skip("the file system has no access lists: ", err)
	}
	for _, from := range []string{listed, plain} {
		check(t, OS().(Replacer).Inherit(from, to))
		got := make([]byte, 100)
		n, _ := unix.Getxattr(to, accessList, got)
		if kept := bytes.Equal(got[:max(n, 0)], list); kept != (from == listed) {
			t.Errorf("from %s it has the list %x", from, got[:max(n, 0)])
		}
	}
}

func TestMountsWhoseLocksStayOnOneMachine(t *testing.T) {
	for mount, want := range map[string]bool{
		"nfs4 host:/x rw,vers=4.2,local_lock=none":    false,
		"nfs host:/x rw,vers=3,local_lock=flock":      false,
		"nfs host:/x rw,vers=3,local_lock=posix":      true,
		"nfs host:/x rw,vers=3,nolock,local_lock=all": true,
		"lustre 10.0.0.1@tcp:/x rw,flock":             false,
		"lustre 10.0.0.1@tcp:/x rw,localflock":        true,
		"cifs //host/x rw,nobrl":                      true,
		"fuse.sshfs host:/x rw,user_id=0":             true,
		"fuseblk /dev/sdb1 rw,user_id=0":              false,
	} {
		table := "30 1 0:5 / /y rw - fuse.other x rw\n36 30 0:52 / /a\\040b rw,noatime shared:1 - " + mount + "\n"
		if got := listedAsLocal(table, unix.Mkdev(0, 52)); got != want {
			t.Errorf("%s: got %v", mount, got)
		}
	}
	if _, f := lockedWriter(t); f.(*osFile).kind == localFS && f.(*osFile).Unguarded() != "" {
		t.Error("a local file is unguarded")
	}
}

func TestAWriterWhoseLockFailsIsUnguarded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	unlockable, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	check(t, err)
	f, err := adopt(unlockable, path, ReadWrite)
	check(t, err)
	check(t, f.(Locker).LockWriter())
	if got := f.(*osFile).Unguarded(); got != path {
		t.Errorf("got %q", got)
	}
	check(t, f.Close())
}

func TestAWritersProbeLetsNoOtherWriterIn(t *testing.T) {
	path, writer := lockedWriter(t)
	other, err := os.Open(path)
	check(t, err)
	var stop atomic.Bool
	var trying sync.WaitGroup
	trying.Go(func() {
		for !stop.Load() {
			if syscall.Flock(int(other.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil { // as libhdf5's writers do
				t.Error("another writer got the file")
				return
			}
		}
	})
	for i := 0; i < 50_000 && !t.Failed(); i++ {
		writer.(Locker).Alone()
	}
	stop.Store(true)
	trying.Wait()
	check(t, other.Close())
}
