//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/vfs"
)

// WriteAll passes the extents to MPI as a file view, in one collective call for each 16 MiB. If no
// rank has more than one, and there are no hints, each writes its own.
func (f *file) WriteAll(c *comm.Comm, extents []vfs.Extent, data []byte) error {
	return f.moveAll(c, f.job.writing(), extents, data)
}

// ReadAll is the inverse of WriteAll. An extent past the end of the file is io.ErrUnexpectedEOF.
func (f *file) ReadAll(c *comm.Comm, extents []vfs.Extent, data []byte) error {
	return f.moveAll(c, f.job.reading(), extents, data)
}

// CloseAll releases the handle that the collective calls on c opened.
func (f *file) CloseAll(c *comm.Comm) error {
	if err := c.Agree("close MPI-IO", "", nil, nil, nil); err != nil {
		return err
	}
	t, _ := c.Transport().(*transport)
	f.job.ioMu.Lock()
	shared, open := f.shared[t]
	delete(f.shared, t)
	f.job.ioMu.Unlock()
	if !open {
		return nil
	}
	return f.together(t, func() error {
		_, err := t.update(t.File_close, shared)
		return c.Agree("close MPI-IO", "", f.failed("close", err), nil, nil)
	})
}

// together runs fn while this process makes no other MPI-IO call.
func (f *file) together(t *transport, fn func() error) error {
	return t.inTurn(func() error {
		t.ioMu.Lock()
		defer t.ioMu.Unlock()
		return fn()
	})
}

// check returns the end of the last extent that is not empty.
func (f *file) check(d direction, extents []vfs.Extent, data []byte) (end int64, err error) {
	var total int64
	for _, e := range extents {
		if e.Length == 0 {
			continue
		}
		if e.Offset < end || e.Length < 0 || e.Offset+e.Length < 0 {
			return 0, fmt.Errorf("%d bytes at %d are out of order or out of range: %w", e.Length, e.Offset, fs.ErrInvalid)
		}
		end, total = e.Offset+e.Length, total+e.Length
	}
	switch {
	case total != int64(len(data)):
		err = fmt.Errorf("extents of %d bytes for data of %d: %w", total, len(data), fs.ErrInvalid)
	case d.writes && !f.writable:
		err = syscall.EBADF
	}
	return end, err
}

// reserve allocates the disk blocks for a write, because every MPI tried hangs if the disk fills in
// the middle of a collective call. It returns how many bytes are sure to fit: on a file system that
// cannot allocate, that is half of what it has free.
func (f *file) reserve(extents []vfs.Extent) (room int, err error) {
	const smallGap = 64 << 10
	fd := int(f.anchor.Fd())
	extents = slices.DeleteFunc(slices.Clone(extents), func(e vfs.Extent) bool { return e.Length == 0 })
	for len(extents) > 0 && err == nil {
		start, n := extents[0].Offset, 0
		end := start
		for ; n < len(extents) && extents[n].Offset-end <= smallGap; n++ {
			end = extents[n].Offset + extents[n].Length
		}
		if err = unix.Fallocate(fd, 0, start, end-start); errors.Is(err, unix.EINTR) {
			err, n = nil, 0
		}
		extents = extents[n:]
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return math.MaxInt, err
	}
	var stat unix.Statfs_t
	err = unix.Fstatfs(fd, &stat)
	return int(stat.Bavail) * int(stat.Bsize) / 2, err
}

// prepare makes sure that the file reaches end. Open MPI reports a full count for a collective read
// past the end, and ROMIO fills gaps past it with whatever its buffer held.
func (f *file) prepare(d direction, data []byte, end int64) error {
	size, err := f.size()
	switch {
	case err != nil || size >= end:
	case d.writes:
		_, err = f.moveAt(d, data[len(data)-1:], end-1)
	default:
		err = fmt.Errorf("up to %d in a file of %d bytes: %w", end, size, io.ErrUnexpectedEOF)
	}
	return err
}

func (f *file) moveAll(c *comm.Comm, d direction, extents []vfs.Extent, data []byte) error {
	end, err := f.check(d, extents, data)
	total, most := []int{len(data)}, []int{len(data), len(extents), 0}
	if f.hinted {
		most[2] = 1
	}
	if err := c.Agree(d.agreement, "", f.failed(d.op, err), total, most); err != nil || total[0] == 0 {
		return err
	}
	// Single ranges cannot interleave, so there is nothing to gather, unless hints say otherwise.
	t, ok := c.Transport().(*transport) // if not, the ranks are goroutines of this process
	if !ok || most[1] == 1 && most[2] == 0 {
		return f.moveApart(c, d, extents, data)
	}
	room := math.MaxInt
	err = f.locally(d.op, func() (err error) {
		if d.writes {
			room, err = f.reserve(extents)
		}
		if err != nil {
			return err
		}
		return f.prepare(d, data, end)
	})
	lack := []int{total[0] - room}
	if err := c.Agree(d.agreement, "", err, nil, lack); err != nil {
		return err
	}
	if lack[0] > 0 {
		return f.moveApart(c, d, extents, data)
	}
	// ROMIO's aggregators rewrite the gaps between extents whatever the hints say. That is harmless
	// only because every rank holds ioMu from an agreement before the call to one after it.
	return f.together(t, func() error {
		return f.moveViewed(c, t, d, extents, data, (most[0]+pieceSize-1)/pieceSize)
	})
}

// moveApart has each rank move its own bytes.
func (f *file) moveApart(c *comm.Comm, d direction, extents []vfs.Extent, data []byte) error {
	return c.Agree(d.agreement, "", f.locally(d.op, func() error { return f.moveEach(d, extents, data) }), nil, nil)
}

// moveViewed makes a number of collective calls, for a caller that holds ioMu.
func (f *file) moveViewed(c *comm.Comm, t *transport, d direction, extents []vfs.Extent, data []byte, rounds int) error {
	agree := func(op string, err error) error { return c.Agree(d.agreement, "", f.failed(op, err), nil, nil) }
	shared, ok, err := f.share(c, t)
	if err != nil {
		return err
	}
	if !ok {
		return agree(d.op, f.moveEach(d, extents, data))
	}
	// Bytes pass between two handles only if both are synced (MPI 4.1, 15.6.1), and Sync reaches the local one.
	sync := func() error {
		if !f.writable || f.Coherent() {
			return nil
		}
		return agree("sync", t.call(t.File_sync, shared))
	}
	if err := sync(); err != nil {
		return err
	}
	rest := remainder{extents: extents}
	for round := range rounds {
		piece := data[min(round*pieceSize, len(data)):min((round+1)*pieceSize, len(data))]
		if err := agree(d.op, t.setView(shared, &rest, len(piece))); err != nil {
			return err
		}
		n, err := f.staged(d, d.together, shared, piece, 0)
		if err == nil && n < len(piece) {
			err = d.short
		}
		if err := f.conclude(c, d, err); err != nil {
			return err
		}
	}
	if !d.writes {
		return nil
	}
	return sync()
}

// conclude shares the outcome of a collective call. A rank that fails inside one may leave the others
// there for ever, so if they do not come out it ends the job.
func (f *file) conclude(c *comm.Comm, d direction, err error) error {
	if err = f.failed(d.op, err); err != nil {
		stranded := fmt.Errorf("rank %d: %w; the other ranks are stuck in MPI's collective call", c.Rank(), err)
		defer time.AfterFunc(2*grace, func() { f.job.Abort(stranded) }).Stop()
	}
	return c.Agree(d.agreement, "", err, nil, nil)
}

// moveEach moves one extent at a time, on the local handle.
func (f *file) moveEach(d direction, extents []vfs.Extent, data []byte) error {
	for _, e := range extents {
		if e.Length == 0 {
			continue
		}
		if n, err := f.moveAt(d, data[:e.Length], e.Offset); int64(n) < e.Length {
			return cmp.Or(err, d.short)
		}
		data = data[e.Length:]
	}
	return nil
}

// share returns the collective handle, which it opens by the name that the file has at present. There
// is none for a file that has been removed or replaced, or whose name MPI would misread.
func (f *file) share(c *comm.Comm, t *transport) (shared handle, ok bool, err error) {
	if shared, ok = f.shared[t]; ok {
		return shared, true, nil
	}
	link, _ := os.Readlink(f.anchorLink())
	name, err := comm.BcastSlice(c, []byte(link), 0)
	if err != nil {
		return 0, false, err
	}
	named, _ := os.Stat(string(name))
	mine, _ := f.anchor.Stat()
	nameless := []int{0}
	if !plainName(string(name)) || !os.SameFile(named, mine) {
		nameless[0] = 1
	}
	if err := c.Agree("open with MPI-IO", "", nil, nameless, nil); err != nil || nameless[0] > 0 {
		return 0, false, err
	}
	shared, err = f.open(t.comm, string(name))
	if err := c.Agree("open with MPI-IO", "", f.failed("open", err), nil, nil); err != nil {
		return 0, false, err
	}
	f.shared[t] = shared
	return shared, true, nil
}

// remainder is the part of a list of extents that has not been moved yet.
type remainder struct {
	extents []vfs.Extent
	used    int64 // of extents[0]
}

// take removes n bytes, and returns where they lie in the form that MPI_Type_create_hindexed wants.
func (r *remainder) take(n int) (lengths []int32, offsets []int64) {
	for left := int64(n); left > 0; {
		e := r.extents[0]
		length := min(e.Length-r.used, left)
		if length > 0 {
			lengths, offsets = append(lengths, int32(length)), append(offsets, e.Offset+r.used)
		}
		left -= length
		if r.used += length; r.used == e.Length {
			r.extents, r.used = r.extents[1:], 0
		}
	}
	return lengths, offsets
}

// setView makes the next n bytes of rest all that this rank sees of the file. It joins the
// collective call even if it has failed to describe them.
func (t *transport) setView(file handle, rest *remainder, n int) (err error) {
	filetype := t.byteType
	if lengths, offsets := rest.take(n); n > 0 {
		var indexed handle
		indexed, err = t.commit(t.create(t.Type_create_hindexed, uintptr(len(lengths)),
			uintptr(unsafe.Pointer(&lengths[0])), uintptr(unsafe.Pointer(&offsets[0])), t.byteType))
		if err == nil {
			defer t.release(t.Type_free, indexed)
			filetype = indexed
		}
	}
	return cmp.Or(err, t.call(t.File_set_view, file, 0, t.byteType, filetype, uintptr(cString("native")), t.infoNull))
}
