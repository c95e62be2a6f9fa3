// Package store is the address space of one open HDF5 file: reading and writing it, allocating in
// it, and the commit that keeps it valid at every instant.
//
// Addresses are relative to the superblock. Each rank has a Store of its own. Allocations that all
// ranks make in the same order give the same addresses; rank 0, the committer, also allocates alone
// and then calls ShareSpace with the others.
package store

import (
	"errors"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/vfs"
)

// Visit receives one allocation of a structure.
type Visit = func(what string, addr, size int)

// Store is safe for concurrent use, except that the collective calls need it to themselves.
type Store struct {
	opts  Options
	comm  *comm.Comm
	file  vfs.File
	super format.Superblock
	base  int // file offset of the superblock

	size   atomic.Int64 // the file's length past base when last seen
	opened []byte       // the start of the root header as rank 0 read it, until the file changes

	mapping mapping
	usage   usage
	blanks  blanks
	buffer  writeBuffer
	space   allocator
	commit  commitState
	audit   audit

	wrote   atomic.Bool // this rank has written since the last commit
	failure atomic.Pointer[error]
}

// Sizes returns the widths of the file's offsets and lengths.
func (s *Store) Sizes() format.Sizes { return s.super.Sizes }

// Superblock returns the superblock as last read or written.
func (s *Store) Superblock() format.Superblock { return s.super }

// Writable reports whether the file is open for writing.
func (s *Store) Writable() bool { return s.opts.Mode != ReadOnly }

// Comm returns the ranks that share the file.
func (s *Store) Comm() *comm.Comm { return s.comm }

// File returns the storage's handle, whose offsets are addresses plus Base.
func (s *Store) File() vfs.File { return s.file }

// Base returns the size of the user block.
func (s *Store) Base() int { return s.base }

// Alignment returns the boundary on which large data starts, or 0.
func (s *Store) Alignment() int { return s.opts.Align }

// Size returns an address that nothing in the file lies beyond. It looks again only after a read
// has gone past it, so check stored sizes with Check.
func (s *Store) Size() int { return max(int(s.size.Load()), s.space.limit()) }

// Wrote reports whether this rank has written anything since the last commit.
func (s *Store) Wrote() bool { return s.wrote.Load() }

// Err returns the first failed write. After one, nothing more may be published.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// ErrFailed matches, on every rank, an error after which nothing more may be published.
var ErrFailed = errors.New("a write has failed")

// Fail records err, if it is not nil, as a failed write, and returns it.
func (s *Store) Fail(err error) error {
	if err == nil {
		return nil
	}
	failure := errs.New(ErrFailed, "%w", err)
	s.failure.CompareAndSwap(nil, &failure)
	return failure
}

// ErrFault is the cause when a mapped page cannot be reached.
var ErrFault = errs.Corrupt("the file shrank, or its storage failed or filled up, while it was mapped")

// CatchFault turns a fault on a mapped page into an error. Every goroutine that touches a mapping
// starts with
//
//	defer store.CatchFault(debug.SetPanicOnFault(true), &err)
func CatchFault(previous bool, err *error) {
	debug.SetPanicOnFault(previous)
	switch r := recover().(type) {
	case nil:
	case interface {
		runtime.Error
		Addr() uintptr
	}:
		*err = ErrFault
	default:
		panic(r)
	}
}

func copyMapped(dst, src []byte) (err error) {
	defer CatchFault(debug.SetPanicOnFault(true), &err)
	copy(dst, src)
	return nil
}
