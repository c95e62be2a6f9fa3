//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/h5/h5/vfs"
)

// systemFile is the part of a file that MPI-IO has no words for, or none as exact.
type systemFile interface {
	vfs.File
	vfs.Locker
	vfs.Striped
	Unguarded() string
}

// file is open through MPI-IO. Its methods are local, but for those of vfs.Collective.
type file struct {
	systemFile
	job      *job
	path     string
	hints    map[string]string
	writable bool
	anchor   *os.File // follows the file when it is renamed, and reserves space
	kernel   bool     // MPI reaches the file by system calls alone
	hinted   bool     // the caller has tuned MPI's collective calls

	// These are guarded by job.ioMu.
	closed bool
	status status
	local  handle // on MPI_COMM_SELF
	shared map[*transport]handle
}

func (s *storage) Open(path string, mode vfs.Mode) (vfs.File, error) {
	j := running.Load()
	if j == nil {
		return nil, notRunning(path)
	}
	opened, err := s.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	f := &file{systemFile: opened.(systemFile), job: j, path: path, writable: mode != vfs.ReadOnly, shared: map[*transport]handle{}}
	// Data sieving would rewrite the gaps between the ranges of a write.
	f.hints = map[string]string{"romio_ds_write": "disable"}
	maps.Copy(f.hints, s.hints)
	f.hinted = len(s.hints) > 0
	flag := os.O_RDONLY
	if f.writable {
		flag = os.O_RDWR
	}
	if f.anchor, err = os.OpenFile(path, flag, 0); err == nil {
		f.kernel = throughKernel(f.anchor)
		name := path
		if !plainName(name) {
			name = f.anchorLink()
		}
		err = f.locally("open", func() (err error) {
			f.local, err = f.open(j.self, name)
			return err
		})
	}
	if err != nil {
		_, _ = f.anchor.Close(), opened.Close()
		if mode == vfs.CreateNew {
			_ = s.Remove(path)
		}
		return nil, err
	}
	return f, nil
}

// throughKernel is false where MPI may have a client of its own for the file system, with its own
// caches and RDMA: OrangeFS, and DAOS and IME, which are mounted through FUSE.
func throughKernel(file *os.File) bool {
	const orangeMagic = 0x20030528
	var stat unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &stat) == nil && stat.Type != unix.FUSE_SUPER_MAGIC && stat.Type != orangeMagic
}

// plainName reports whether MPI takes a path as it is. What precedes a colon names a driver.
func plainName(path string) bool { return path != "" && !strings.Contains(path, ":") }

func (f *file) anchorLink() string { return fmt.Sprintf("/proc/self/fd/%d", f.anchor.Fd()) }

func cString(s string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(s + "\x00")) }

func (f *file) open(c handle, name string) (handle, error) {
	j := f.job
	info, err := j.create(j.Info_create)
	if err != nil {
		return 0, err
	}
	defer j.release(j.Info_free, info)
	for key, value := range f.hints {
		if err := j.call(j.Info_set, info, uintptr(cString(key)), uintptr(cString(value))); err != nil {
			return 0, fmt.Errorf("hint %q: %w", key, err)
		}
	}
	mode := j.modeReadOnly
	if f.writable {
		mode = j.modeReadWrite
	}
	return j.create(j.File_open, c, uintptr(cString(name)), uintptr(mode), info)
}

// locally runs MPI-IO calls on an open file, and names the file in their error.
func (f *file) locally(op string, fn func() error) error {
	f.job.ioMu.Lock()
	defer f.job.ioMu.Unlock()
	if f.closed {
		return f.failed(op, fs.ErrClosed)
	}
	return f.failed(op, fn())
}

func (f *file) failed(op string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: f.path, Err: err}
}

// direction is what differs between reading and writing.
type direction struct {
	op, agreement   string
	writes          bool
	alone, together function
	short           error // when fewer bytes move than were asked for
}

func (j *job) reading() direction {
	return direction{"read", "read with MPI-IO", false, j.File_read_at, j.File_read_at_all, io.ErrUnexpectedEOF}
}
func (j *job) writing() direction {
	return direction{"write", "write with MPI-IO", true, j.File_write_at, j.File_write_at_all, errShortWrite}
}

// transfer moves up to pieceSize bytes with one call, and returns how many MPI says that it moved.
func (f *file) transfer(call function, file handle, p []byte, offset int64) (int, error) {
	j := f.job
	f.status = status{}
	err := j.call(call, file, uintptr(offset), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), j.byteType, uintptr(unsafe.Pointer(&f.status)))
	if err != nil {
		return 0, err
	}
	count, err := j.create(j.Get_count, uintptr(unsafe.Pointer(&f.status)), j.byteType)
	if int(count) > len(p) { // Open MPI reports some failures as a negative count
		return 0, err
	}
	return int(count), err
}

// staged is transfer through a buffer, for a call in which the bytes may cross a network.
func (f *file) staged(d direction, call function, file handle, p []byte, offset int64) (int, error) {
	b, err := f.job.get(len(p))
	if err != nil {
		return 0, err
	}
	defer f.job.put(b)
	if d.writes {
		copy(b.data, p)
	}
	n, err := f.transfer(call, file, b.data, offset)
	if !d.writes {
		copy(p[:n], b.data)
	}
	return n, err
}

// errShortWrite is all that Open MPI says of a full disk.
var errShortWrite = fmt.Errorf("%w: the disk may be full", io.ErrShortWrite)

// worthReserving is the size from which a write is faster for having its blocks allocated in one step.
const worthReserving = 1 << 20

// moveAt is ReadAt or WriteAt, for a caller that holds ioMu. The end of the file is not an error.
func (f *file) moveAt(d direction, p []byte, offset int64) (done int, err error) {
	if offset < 0 || offset+int64(len(p)) < 0 {
		return 0, fmt.Errorf("offset %d: %w", offset, fs.ErrInvalid)
	}
	if d.writes && !f.writable {
		return 0, syscall.EBADF
	}
	if d.writes && len(p) >= worthReserving {
		_ = unix.Fallocate(int(f.anchor.Fd()), unix.FALLOC_FL_KEEP_SIZE, offset, int64(len(p))) // the write reports a full disk
	}
	for done < len(p) {
		n, piece := 0, p[done:min(done+pieceSize, len(p))]
		if f.kernel {
			n, err = f.transfer(d.alone, f.local, piece, offset+int64(done))
		} else {
			n, err = f.staged(d, d.alone, f.local, piece, offset+int64(done))
		}
		if done += n; err == nil && n == 0 && d.writes {
			err = d.short
		}
		if err != nil || n == 0 {
			return done, err
		}
	}
	return done, nil
}

func (f *file) at(d direction, p []byte, offset int64) (n int, err error) {
	err = f.locally(d.op, func() (err error) {
		n, err = f.moveAt(d, p, offset)
		return err
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) ReadAt(p []byte, offset int64) (int, error)  { return f.at(f.job.reading(), p, offset) }
func (f *file) WriteAt(p []byte, offset int64) (int, error) { return f.at(f.job.writing(), p, offset) }

// Size asks MPI, which on NFS gets past the client's cached attributes.
func (f *file) Size() (size int64, err error) {
	err = f.locally("stat", func() (err error) {
		size, err = f.size()
		return err
	})
	return size, err
}

func (f *file) size() (int64, error) {
	size, err := f.job.create(f.job.File_get_size, f.local)
	return int64(size), err
}

// Sync asks the system as well: MPI may skip a handle that it has not written through, though this
// process has written for others in a collective call.
func (f *file) Sync() error {
	if err := f.systemFile.Sync(); err != nil || !f.writable {
		return err
	}
	return f.locally("sync", func() error { return f.job.call(f.job.File_sync, f.local) })
}

// Coherent is true where all ranks share one page cache.
func (f *file) Coherent() bool { return f.job.oneNode && f.kernel }

// Close leaves a collective handle that CloseAll has not released to the end of the process.
func (f *file) Close() error {
	err := f.locally("close", func() error {
		f.closed = true
		_, err := f.job.update(f.job.File_close, f.local)
		return errors.Join(err, f.anchor.Close())
	})
	return cmp.Or(err, f.systemFile.Close())
}
