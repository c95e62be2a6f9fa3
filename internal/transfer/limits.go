package transfer

import (
	"sync/atomic"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
)

// Limits keep a small file from asking for much memory. The root package's type of that name explains them.
type Limits struct{ Expansion, Element, Repeat int }

const (
	// smallChunk is the size up to which a chunk may expand by any factor.
	smallChunk = 64 << 20
	// tallyBytes is how much a worker takes from the heaps before it tells the others.
	tallyBytes = 1 << 20
)

// decodable refuses to find memory for a stored chunk that is too large, or unlikely to fill it.
func (d *Dataset) decodable(stored chunkindex.Entry) error {
	if err := d.holdable(); err != nil {
		return err
	}
	if n, most := d.tileBytes(), d.e.opts.Limits.Expansion; n > smallChunk && n/most > stored.Size {
		return errs.Limit("a chunk of %d bytes is stored in %d, and so expands more than %d times; raise Limits.Expansion",
			n, stored.Size, most)
	}
	return nil
}

// checkElement refuses elements that only an empty or compressed dataset could have. A file that
// is being written may yet grow to hold them.
func (e *Engine) checkElement(size int) error {
	if most := e.opts.Limits.Element; size > most && !e.store.Writable() && !e.store.Holds(0, size) {
		return errs.Limit("an element of %d bytes is larger than its file, and over the limit of %d; raise Limits.ElementBytes", size, most)
	}
	return nil
}

// heapTally counts what a call takes from the heaps, which is less than the file holds unless
// elements point at the same objects.
type heapTally struct {
	untold int
	total  *atomic.Int64 // of all the call's workers; nil while there is only one
	repeat int           // the limit
}

// check is due when tallyBytes are untold, and stays so once it has failed.
func (t *heapTally) check(fileSize int) error {
	if t.total == nil {
		t.total = new(atomic.Int64)
	}
	if int(t.total.Add(int64(t.untold)))-fileSize > t.repeat {
		t.untold = tallyBytes
		return errs.Limit("elements repeat the same variable-length data for more than %d bytes; "+
			"read fewer at a time, or raise Limits.RepeatBytes", t.repeat)
	}
	t.untold = 0
	return nil
}
