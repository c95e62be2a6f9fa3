// Package vfs is the storage under an HDF5 file: the operating system's files, memory, HTTP, or
// your own. A storage implements FS and File; the other interfaces are optional capabilities.
package vfs

import (
	"errors"
	"io"

	"github.com/h5/h5/comm"
)

// Mode says how a file is opened.
type Mode int

// The ways to open a file. None of them truncates.
const (
	ReadOnly  Mode = iota
	ReadWrite      // the file must exist
	CreateNew      // read-write; fs.ErrExist if the file exists
)

// FS names files. Every call is local to the rank that makes it.
type FS interface {
	// Name identifies the storage, as File.Driver in package h5 reports it.
	Name() string
	Open(path string, mode Mode) (File, error)
	// Rename replaces to with from atomically.
	Rename(from, to string) error
	Remove(path string) error
	// SyncDir makes the directory entry of path durable.
	SyncDir(path string) error
}

// File is an open file, safe for concurrent use. A write past the end extends it with zeros.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	// Sync makes every earlier write durable, writes through a mapping included.
	Sync() error
}

// ErrLocked means that another program, or another handle, is writing the file.
var ErrLocked = errors.New("file is locked by a writer")

// Locker is a File that tells readers and writers about each other. Locks last until Close.
// Where the file system has no locks, the Lock methods succeed and Alone is false.
type Locker interface {
	// LockReader announces a reader. It is ErrLocked only against a writer that allows no readers.
	LockReader() error
	// LockWriter excludes other writers, or is ErrLocked.
	LockWriter() error
	// Alone tells a writer whether it is certain that nobody was reading during the call.
	Alone() bool
}

// Mapper is a File that may live in this machine's page cache. Both methods return
// errors.ErrUnsupported where it does not, or where the file system cannot do what they ask.
type Mapper interface {
	// Map maps the first length bytes, which may reach past the end of the file; touching those
	// faults. The mapping is writable if the file is, and lasts until Close.
	Map(length int) ([]byte, error)
	// Allocate reserves disk blocks for a range and extends the file over it; it never shrinks it.
	// Where reserving costs as much as writing, it may only make sure that there is ample room.
	Allocate(offset, length int64) error
}

// Pager is a Mapper that knows and steers which pages of a mapping are in memory.
type Pager interface {
	// Cached reports whether the page that starts at page[0] can be touched without waiting for the disk.
	Cached(page []byte) bool
	// Leave advises that whole pages of a mapping will not be touched again soon.
	Leave(pages []byte)
}

// Replacer is an FS whose names and files have properties that replacing a file must keep.
type Replacer interface {
	// Resolve follows symbolic links at path, whose target need not exist. For "." it gives the
	// working directory, if the FS has one.
	Resolve(path string) (string, error)
	// Inherit gives the file at to the permissions of the file at from.
	Inherit(from, to string) error
}

// Extent is a range of bytes in a file.
type Extent struct{ Offset, Length int64 }

// Collective is a File that does better when all ranks state their needs in one call. Extents
// ascend and do not overlap, data holds their bytes end to end, and any rank may pass none.
type Collective interface {
	WriteAll(c *comm.Comm, extents []Extent, data []byte) error
	ReadAll(c *comm.Comm, extents []Extent, data []byte) error
	// CloseAll releases what the collective calls hold. Close follows it, or stands alone after a failure.
	CloseAll(c *comm.Comm) error
}

// Cached is a File whose writes may stay invisible to other ranks until the writer has called
// Sync, the ranks have met, and the reader has called Sync.
type Cached interface {
	// Coherent reports that a finished write is visible to every rank without all that.
	Coherent() bool
}

// Striped is a File that is fastest when no two ranks write into the same aligned block.
type Striped interface {
	BlockSize() int
}

// Refresher is a File that shows one version of a file, until told to catch up.
type Refresher interface {
	Refresh() error
}
