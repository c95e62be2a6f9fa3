package transfer

import (
	"unsafe"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/vfs"
)

// straight reports whether the job is one range of the file, with the same bytes in memory.
func (j *job) straight() bool {
	return j.linear && j.dense && j.plan == nil && j.d.start != format.Undefined
}

// writesByCalls reports whether the job is a straight write that a second core cannot help, because
// a file takes one call at a time.
func (j *job) writesByCalls() bool {
	return j.write && j.straight() && j.d.e.store.Mapped() && !j.maps
}

// readsInOrder reports whether the job is a straight read that is best left to one caller: it is too
// short to share, or it comes from the disk, where the kernel reads ahead best for long calls in order.
func (j *job) readsInOrder() bool {
	if !j.straight() || j.n == 0 {
		return false
	}
	s, addr, n := j.d.e.store, j.d.start+j.first*j.d.size, j.n*j.d.size
	if _, remote := s.File().(vfs.Refresher); remote { // it splits a long call into requests side by side
		return true
	}
	return s.Mapped() && (n < streamBytes/2 || s.View(addr, n) != nil && !s.Cached(addr+n/2) && !s.Cached(addr+n-1))
}

func (j *job) readInOrder() error {
	const most = 64 << 20 // between looks at the context
	w := j.d.e.worker(j.report)
	defer w.done(j.report)
	addr, memory := j.d.start+j.first*j.d.size, unsafe.Slice((*byte)(j.base), j.n*j.d.size)
	for at := 0; at < len(memory); at += most {
		if err := j.cancelled(); err != nil {
			return err
		}
		if err := w.readAt(j.d.e.store, memory[at:min(at+most, len(memory))], addr+at); err != nil {
			return err
		}
	}
	return nil
}
