package vfs

import (
	"errors"
	"math"
	"sync/atomic"
	"syscall"
)

// ErrInjected is the failure that Faulty makes.
var ErrInjected = errors.New("injected storage failure")

// Faulty wraps a storage, for tests, so that a chosen call fails or the disk fills. Its files keep
// their locks but cannot be mapped or written collectively, so that every access is a call.
type Faulty struct {
	inner  FS
	calls  atomic.Int64
	failAt atomic.Int64
	fullAt atomic.Int64
}

// NewFaulty returns a Faulty that passes every call on to inner until told otherwise.
func NewFaulty(inner FS) *Faulty {
	f := &Faulty{inner: inner}
	f.FullAt(math.MaxInt64)
	return f
}

// Calls returns the number of calls so far that could have failed: all the methods of FS and File
// but Name. A run without failures tells a test how many there are to try.
func (f *Faulty) Calls() int { return int(f.calls.Load()) }

// FailAt makes the call that brings Calls to n return ErrInjected and do nothing, except that Close
// still closes. Zero fails none.
func (f *Faulty) FailAt(n int) { f.failAt.Store(int64(n)) }

// FullAt leaves no space past the first size bytes of any file, in whole 512-byte sectors. A write
// that crosses that point stops there with syscall.ENOSPC. Truncate succeeds, as holes take no space.
func (f *Faulty) FullAt(size int64) { f.fullAt.Store(size - size%sectorSize) }

// call counts a call, and makes it unless it is the one to fail.
func (f *Faulty) call(op, path string, do func() error) error {
	if f.calls.Add(1) == f.failAt.Load() {
		return pathError(op, path, ErrInjected)
	}
	return do()
}

// Name returns the name of the wrapped storage.
func (f *Faulty) Name() string { return f.inner.Name() }

// Open implements FS.
func (f *Faulty) Open(path string, mode Mode) (File, error) {
	file := &faultyFile{fs: f, path: path}
	err := f.call("open", path, func() (err error) {
		file.inner, err = f.inner.Open(path, mode)
		return err
	})
	if err != nil {
		return nil, err
	}
	if file.Locker, _ = file.inner.(Locker); file.Locker == nil {
		file.Locker = noLocks{}
	}
	return file, nil
}

// Rename implements FS.
func (f *Faulty) Rename(from, to string) error {
	return f.call("rename", from, func() error { return f.inner.Rename(from, to) })
}

// Remove implements FS.
func (f *Faulty) Remove(path string) error {
	return f.call("remove", path, func() error { return f.inner.Remove(path) })
}

// SyncDir implements FS.
func (f *Faulty) SyncDir(path string) error {
	return f.call("sync the directory of", path, func() error { return f.inner.SyncDir(path) })
}

// Resolve implements Replacer, as far as the wrapped storage does.
func (f *Faulty) Resolve(path string) (string, error) {
	if replacer, ok := f.inner.(Replacer); ok {
		return replacer.Resolve(path)
	}
	return path, nil
}

// Inherit implements Replacer, as far as the wrapped storage does.
func (f *Faulty) Inherit(from, to string) error {
	if replacer, ok := f.inner.(Replacer); ok {
		return replacer.Inherit(from, to)
	}
	return nil
}

type noLocks struct{}

func (noLocks) LockReader() error { return nil }
func (noLocks) LockWriter() error { return nil }
func (noLocks) Alone() bool       { return false }

type faultyFile struct {
	Locker
	fs    *Faulty
	inner File
	path  string
}

func (f *faultyFile) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.call("read", f.path, func() (err error) {
		n, err = f.inner.ReadAt(p, offset)
		return err
	})
	return n, err
}

func (f *faultyFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.call("write", f.path, func() (err error) {
		room := max(f.fs.fullAt.Load()-max(offset, 0), 0)
		if n, err = f.inner.WriteAt(p[:min(int64(len(p)), room)], offset); err == nil && n < len(p) {
			err = pathError("write", f.path, syscall.ENOSPC)
		}
		return err
	})
	return n, err
}

func (f *faultyFile) Size() (size int64, err error) {
	err = f.fs.call("stat", f.path, func() (err error) {
		size, err = f.inner.Size()
		return err
	})
	return size, err
}

func (f *faultyFile) Truncate(size int64) error {
	return f.fs.call("truncate", f.path, func() error { return f.inner.Truncate(size) })
}

func (f *faultyFile) Sync() error { return f.fs.call("sync", f.path, f.inner.Sync) }

func (f *faultyFile) Close() error {
	err := f.inner.Close()
	return f.fs.call("close", f.path, func() error { return err })
}

func (f *faultyFile) Coherent() bool {
	cached, ok := f.inner.(Cached)
	return !ok || cached.Coherent()
}

func (f *faultyFile) Unguarded() string {
	if file, ok := f.inner.(interface{ Unguarded() string }); ok {
		return file.Unguarded()
	}
	return ""
}

func (f *faultyFile) Refresh() error {
	if refresher, ok := f.inner.(Refresher); ok {
		return refresher.Refresh()
	}
	return nil
}
