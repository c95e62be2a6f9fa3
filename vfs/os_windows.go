package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

const noWait = 0

func allowWaiting(uintptr) error { return nil }

// openFile goes through os.Root, whose handles, unlike os.OpenFile's, let the file be renamed,
// replaced and removed while it is open.
func openFile(path string, flag int) (*os.File, error) {
	path, err := osFS{}.Resolve(path)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	return root.OpenFile(filepath.Base(path), flag, 0o666)
}

// rename goes through os.Root where it can, because that replaces a file that is open.
func rename(from, to string) error {
	if filepath.Dir(from) != filepath.Dir(to) {
		return os.Rename(from, to)
	}
	root, err := os.OpenRoot(filepath.Dir(from))
	if err != nil {
		return err
	}
	return errors.Join(root.Rename(filepath.Base(from), filepath.Base(to)), root.Close())
}

// syncDir has nothing to call: Windows leaves directory entries to the file system's journal.
func syncDir(string) error { return nil }

func inheritOwner(fs.FileInfo, string) {}

func blockSize(fs.FileInfo) int { return 4096 }

// kindOfFile relies on FileRemoteProtocolInfo, which only a file on a share has.
func kindOfFile(fd uintptr) fsKind {
	var info [256]byte
	err := windows.GetFileInformationByHandleEx(windows.Handle(fd), windows.FileRemoteProtocolInfo, &info[0], uint32(len(info)))
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return localFS
	}
	return shareFS
}

func setLock(fd uintptr, _ fsKind, which int64, mode lockMode) error {
	at := windows.Overlapped{Offset: uint32(which), OffsetHigh: uint32(which >> 32)}
	if mode == unlocked {
		return windows.UnlockFileEx(windows.Handle(fd), 0, 1, 0, &at)
	}
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if mode == exclusive {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err := windows.LockFileEx(windows.Handle(fd), flags, 0, 1, 0, &at)
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return errBusy
	}
	return err
}

// probeWriter succeeds if one of h5's writers may have the file. Windows does not name a lock's
// holder, but h5 never locks the byte after the writer's, and libhdf5 locks them all.
func probeWriter(fd uintptr) error {
	if err := setLock(fd, localFS, writerByte+1, shared); err != nil {
		return err
	}
	return setLock(fd, localFS, writerByte+1, unlocked)
}
