package vfs

import (
	"errors"
	"io/fs"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	getOpenFileLock = unix.F_OFD_GETLK
	setOpenFileLock = unix.F_OFD_SETLK
)

// Values of statfs's f_type for file systems that are not in the kernel's tree.
const (
	zfsMagic    = 0x2fc12fc1
	lustreMagic = 0x0bd00bd0
	gpfsMagic   = 0x47504653
)

func kindOfFile(fd uintptr) fsKind {
	var stat unix.Statfs_t
	if unix.Fstatfs(int(fd), &stat) != nil {
		return otherFS
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfsMagic:
		return localFS
	case lustreMagic, gpfsMagic:
		return parallelFS
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return shareFS
	}
	return otherFS
}

// setLock uses flock for presence, as libhdf5 does. NFS and SMB turn that into a lock on every
// byte, which would collide with the writer's, so there a byte stands in for it.
func setLock(fd uintptr, kind fsKind, which int64, mode lockMode) error {
	if which == writerByte || kind == shareFS {
		return setByteLock(fd, which, mode)
	}
	how := [...]int{unlocked: unix.LOCK_UN, shared: unix.LOCK_SH, exclusive: unix.LOCK_EX}
	return conflict(unix.Flock(int(fd), how[mode]|unix.LOCK_NB))
}

func (f *osFile) Sync() error {
	return f.control("sync", func(fd uintptr) error { return unix.Fdatasync(int(fd)) })
}

// Mappable reports whether Map is supported, without the cost of trying.
func (f *osFile) Mappable() bool { return f.kind == localFS }

func (f *osFile) Map(length int) ([]byte, error) {
	if !f.Mappable() {
		return nil, pathError("map", f.path, errors.ErrUnsupported)
	}
	protection := unix.PROT_READ
	if f.writable {
		protection |= unix.PROT_WRITE
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var mapping []byte
	err := f.control("map", func(fd uintptr) (err error) {
		mapping, err = unix.Mmap(int(fd), 0, length, protection, unix.MAP_SHARED)
		return err
	})
	if err != nil {
		return nil, err
	}
	// Fewer faults, where the kernel can. A file's start is cached already, so asking there gives the smallest pages.
	if huge := 2 << 20; f.writable && length > huge {
		_ = unix.Madvise(mapping[huge:], unix.MADV_HUGEPAGE)
	}
	f.mappings = append(f.mappings, mapping)
	return mapping, nil
}

// Cached implements Pager. For a file that the user may not write, the kernel always says yes.
func (f *osFile) Cached(page []byte) bool {
	var state byte
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&page[0])), 1, uintptr(unsafe.Pointer(&state)))
	return errno != 0 || state&1 != 0
}

// Leave implements Pager. The mapping is shared, so its changes stay in the page cache.
func (f *osFile) Leave(pages []byte) { _ = unix.Madvise(pages, unix.MADV_DONTNEED) }

// StartSync starts writing a range to the disk, and does not wait. Errors are left for Sync (sync_file_range(2)).
func (f *osFile) StartSync(offset, length int64) {
	_ = f.control("sync", func(fd uintptr) error { return unix.SyncFileRange(int(fd), offset, length, unix.SYNC_FILE_RANGE_WRITE) })
}

func (f *osFile) unmap() (err error) {
	for _, mapping := range f.mappings {
		err = errors.Join(err, unix.Munmap(mapping))
	}
	f.mappings = nil
	return pathError("unmap", f.path, err)
}

func (f *osFile) Allocate(offset, length int64) error {
	switch {
	case offset < 0 || length < 0:
		return pathError("allocate", f.path, fs.ErrInvalid)
	case f.kind != localFS:
		return pathError("allocate", f.path, errors.ErrUnsupported)
	case length == 0:
		return nil
	}
	return f.control("allocate", func(fd uintptr) error {
		if length > 1 && roomyMemory(fd, length) {
			offset, length = offset+length-1, 1
		}
		return unix.Fallocate(int(fd), 0, offset, length)
	})
}

// roomyMemory reports whether a file is on tmpfs, with many times length to spare. Reserving pages
// there costs as much as writing them, and takes one core while the others wait.
func roomyMemory(fd uintptr, length int64) bool {
	var stat unix.Statfs_t
	return unix.Fstatfs(int(fd), &stat) == nil && stat.Type == unix.TMPFS_MAGIC &&
		int64(stat.Bavail)*stat.Bsize >= 4*length+1<<28
}
