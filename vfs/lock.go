package vfs

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"
)

// A file has two locks. Users share the presence lock, which libhdf5's writers want for themselves,
// and which a writer takes for a moment to learn that it is alone. The writer's lock is exclusive.
// Where they are byte ranges, they lie past any data.
const (
	presenceByte = 1 << 62
	writerByte   = presenceByte + 1
)

type lockMode int

const (
	unlocked lockMode = iota
	shared
	exclusive
)

type role int

const (
	noRole role = iota
	reader
	writer
)

// errBusy is a lock call's answer to a conflict. Any other failure means that there are no locks.
var errBusy = errors.New("lock is held")

func (f *osFile) setLock(which int64, mode lockMode) error {
	return f.control("lock", func(fd uintptr) error { return setLock(fd, f.kind, which, mode) })
}

// lockFailure is nil where a lock was taken or the file system has none.
func (f *osFile) lockFailure(err error) error {
	switch {
	case errors.Is(err, errBusy):
		return pathError("lock", f.path, ErrLocked)
	case errors.Is(err, fs.ErrClosed):
		return err
	}
	return nil
}

func (f *osFile) LockReader() error {
	const patience = 5 * time.Second // a probe lasts microseconds, unless its process is stopped
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.role != noRole {
		return nil
	}
	err := f.setLock(presenceByte, shared)
	for start, probing := time.Now(), true; errors.Is(err, errBusy) && probing; {
		// Without one of h5's writers the holder is a program that allows no readers, or a writer
		// that has just left: one more try tells which.
		probing = f.control("lock", probeWriter) == nil && time.Since(start) < patience
		time.Sleep(200 * time.Microsecond)
		err = f.setLock(presenceByte, shared)
	}
	if err == nil {
		f.role = reader
	}
	return f.lockFailure(err)
}

func (f *osFile) LockWriter() error {
	if !f.writable {
		return pathError("lock", f.path, errReadOnly)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.role == writer {
		return nil
	}
	own := f.setLock(writerByte, exclusive)
	if err := f.lockFailure(own); err != nil {
		return err
	}
	presence := f.setLock(presenceByte, shared)
	// The previous writer may have replaced the file since it was opened: writes to it would be lost.
	if named, err := os.Stat(f.path); err != nil || !os.SameFile(named, f.info) {
		presence = errBusy
	}
	f.role, f.lockless = reader, own != nil
	if own == nil && presence == nil {
		f.role = writer
	}
	err := f.lockFailure(presence)
	if err != nil {
		f.unlock()
	}
	return err
}

// Unguarded returns the file's path if LockWriter has succeeded without keeping out the writers of
// every machine, and otherwise "".
func (f *osFile) Unguarded() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lockless || f.kind != localFS && locksStayLocal(f.info) {
		return f.path
	}
	return ""
}

func (f *osFile) Alone() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.role != writer || f.kind != localFS {
		return false
	}
	// Converting the lock leaves libhdf5's writers no moment to get in. Windows cannot, but there the
	// writer's byte keeps them out.
	release := func() {
		if runtime.GOOS == "windows" {
			_ = f.setLock(presenceByte, unlocked)
		}
	}
	release()
	alone := f.setLock(presenceByte, exclusive) == nil // flock gives up the old lock even when it fails
	release()
	return f.setLock(presenceByte, shared) == nil && alone
}

// unlock does not leave the locks to close, which keeps them while a child process that is starting
// has a copy of the descriptor.
func (f *osFile) unlock() {
	if f.role != noRole {
		_ = f.setLock(presenceByte, unlocked)
		if f.writable {
			_ = f.setLock(writerByte, unlocked)
		}
		f.role = noRole
	}
}
