package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// OS returns the operating system's files, under the name "posix". It is a Replacer, and its files
// are a Locker, a Mapper and Striped. It opens regular files only.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Name() string { return "posix" }

func (osFS) Open(path string, mode Mode) (File, error) {
	var flag int
	switch mode {
	case ReadOnly:
		flag = os.O_RDONLY
	case ReadWrite:
		flag = os.O_RDWR
	case CreateNew:
		flag = os.O_RDWR | os.O_CREATE | os.O_EXCL
	default:
		return nil, pathError("open", path, fs.ErrInvalid)
	}
	file, err := openPatiently(openFile, path, flag)
	if err != nil {
		return nil, err
	}
	return adopt(file, path, mode)
}

// openPatiently never waits for a FIFO or a device. It does wait for a file server on this machine to
// give up its lease on a file, as an ordinary open would (fcntl(2), Leases).
func openPatiently(open func(path string, flag int) (*os.File, error), path string, flag int) (*os.File, error) {
	const leaseBreakTime = time.Minute // the kernel takes a lease away after 45 s
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		file, err := open(path, flag|noWait)
		if !errors.Is(err, syscall.EWOULDBLOCK) || time.Since(start) > leaseBreakTime {
			return file, err
		}
	}
}

func (osFS) Rename(from, to string) error { return rename(from, to) }
func (osFS) Remove(path string) error     { return os.Remove(path) }

func (osFS) SyncDir(path string) error {
	dir, _ := filepath.Split(path) // not Dir, which would cancel ".." against a symbolic link
	return syncDir(dir + ".")
}

func (osFS) Resolve(path string) (string, error) {
	const maxLinks = 40
	if path == "." {
		return os.Getwd()
	}
	for range maxLinks {
		info, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode()&fs.ModeSymlink == 0 {
			return path, nil
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path)
			target = dir + target
		}
		path = target
	}
	return "", pathError("resolve", path, syscall.ELOOP)
}

func (osFS) Inherit(from, to string) error {
	old, err := os.Stat(from)
	if err != nil {
		return err
	}
	inheritOwner(old, to)
	if err := inheritACL(from, to); err != nil {
		return pathError("copy the access list of", from, err)
	}
	// File systems without permissions refuse chmod, and show the same ones on every file.
	if current, err := os.Stat(to); err != nil || current.Mode().Perm() == old.Mode().Perm() {
		return err
	}
	return os.Chmod(to, old.Mode().Perm())
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

type osFile struct {
	file     *os.File
	path     string
	info     fs.FileInfo
	writable bool
	kind     fsKind

	mu       sync.Mutex
	role     role
	lockless bool // a writer found that the file system has no locks
	mappings [][]byte
}

// fsKind is what a file system's type says about sharing a file.
type fsKind int

const (
	otherFS    fsKind = iota
	localFS           // every user of the file shares this machine's page cache and locks
	parallelFS        // writes are coherent across machines
	shareFS           // NFS and SMB
)

// adopt wraps a file that was opened without waiting, and closes it unless it is a regular one.
func adopt(file *os.File, path string, mode Mode) (File, error) {
	f := &osFile{file: file, path: path, writable: mode != ReadOnly}
	var err error
	switch f.info, err = file.Stat(); {
	case err != nil:
	case f.info.IsDir():
		err = pathError("open", path, syscall.EISDIR)
	case !f.info.Mode().IsRegular():
		err = pathError("open", path, fmt.Errorf("not a regular file: %w", fs.ErrInvalid))
	default:
		err = f.control("open", func(fd uintptr) error {
			f.kind = kindOfFile(fd)
			return allowWaiting(fd)
		})
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return f, nil
}

// control runs a system call, again if a signal interrupts it, while the descriptor cannot be closed.
func (f *osFile) control(op string, call func(fd uintptr) error) error {
	conn, err := f.file.SyscallConn()
	if err != nil {
		return pathError(op, f.path, err)
	}
	closed := conn.Control(func(fd uintptr) {
		for err = call(fd); errors.Is(err, syscall.EINTR); {
			err = call(fd)
		}
	})
	if closed != nil {
		err = fs.ErrClosed
	}
	return pathError(op, f.path, err)
}

func (f *osFile) ReadAt(p []byte, offset int64) (int, error)  { return f.file.ReadAt(p, offset) }
func (f *osFile) WriteAt(p []byte, offset int64) (int, error) { return f.file.WriteAt(p, offset) }
func (f *osFile) Truncate(size int64) error                   { return f.file.Truncate(size) }
func (f *osFile) BlockSize() int                              { return blockSize(f.info) }

// DefersErrors reports whether a write that has returned may yet fail for lack of room (fsync(2)).
func (f *osFile) DefersErrors() bool { return f.kind == shareFS }

func (f *osFile) Size() (int64, error) {
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *osFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.unmap()
	f.unlock()
	return errors.Join(err, f.file.Close())
}
