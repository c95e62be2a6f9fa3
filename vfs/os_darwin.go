package vfs

import "golang.org/x/sys/unix"

// F_OFD_SETLK and F_OFD_GETLK of <sys/fcntl.h>.
const (
	setOpenFileLock = 90
	getOpenFileLock = 92
)

func kindOfFile(fd uintptr) fsKind {
	var stat unix.Statfs_t
	if unix.Fstatfs(int(fd), &stat) == nil && stat.Flags&unix.MNT_LOCAL != 0 {
		return localFS
	}
	return otherFS
}

// setLock uses bytes for both locks: here flock is a lock on every byte, the writer's included.
func setLock(fd uintptr, _ fsKind, which int64, mode lockMode) error {
	return setByteLock(fd, which, mode)
}
