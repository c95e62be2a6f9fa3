//go:build linux || darwin

package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// noWait keeps open from blocking on a FIFO or a device.
const noWait = unix.O_NONBLOCK | unix.O_NOCTTY

func allowWaiting(fd uintptr) error { return unix.SetNonblock(int(fd), false) }

func openFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o666) }
func rename(from, to string) error                     { return os.Rename(from, to) }

func syncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a directory that may be written but not listed cannot be synced
	} else if err != nil {
		return err
	}
	if err = dir.Sync(); errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // this file system does not sync directories
	}
	return errors.Join(err, dir.Close())
}

// inheritOwner copies as much of the ownership as this user may.
func inheritOwner(old fs.FileInfo, to string) {
	stat := old.Sys().(*syscall.Stat_t)
	if os.Chown(to, int(stat.Uid), int(stat.Gid)) != nil {
		_ = os.Chown(to, -1, int(stat.Gid))
	}
}

func blockSize(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Blksize) }

// setByteLock locks for the open file rather than the process, so that two handles exclude each other.
func setByteLock(fd uintptr, at int64, mode lockMode) error {
	kinds := [...]int16{unlocked: unix.F_UNLCK, shared: unix.F_RDLCK, exclusive: unix.F_WRLCK}
	lock := unix.Flock_t{Type: kinds[mode], Whence: io.SeekStart, Start: at, Len: 1}
	return conflict(unix.FcntlFlock(fd, setOpenFileLock, &lock))
}

func conflict(err error) error {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return errBusy
	}
	return err
}

// probeWriter succeeds if one of h5's writers has the file.
func probeWriter(fd uintptr) error {
	lock := unix.Flock_t{Type: unix.F_RDLCK, Whence: io.SeekStart, Start: writerByte, Len: 1}
	if err := unix.FcntlFlock(fd, getOpenFileLock, &lock); err != nil {
		return err
	}
	if lock.Type == unix.F_UNLCK || lock.Start != writerByte && lock.Start != presenceByte {
		return unix.ENOLCK
	}
	return nil
}
