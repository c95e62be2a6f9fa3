package transfer

import (
	"github.com/h5/h5/internal/format"
)

// needsSpace reports whether a lone rank must allocate before it writes.
func (d *Dataset) needsSpace() bool { return d.e.alone() && d.homeless() }

// homeless reports whether contiguous data has no space that may be written. Published references and
// heap IDs are never overwritten, or a crash would leave them pointing at what was never published.
func (d *Dataset) homeless() bool {
	return d.unallocated() || d.addressed && !d.placed && d.start != format.Undefined && d.e.store.Old(d.start)
}

func (d *Dataset) unallocated() bool {
	return d.desc.Layout.Class == format.Contiguous && d.start == format.Undefined
}

// allocate, on all ranks, gives a contiguous dataset its space.
func (d *Dataset) allocate() error {
	n, err := d.bytes()
	switch {
	case err != nil || n == 0:
	case d.unallocated():
		d.start, err = d.e.allocate(n, d.size, d.fill)
	default:
		err = d.relocate(n)
	}
	d.placed = err == nil
	return err
}

// relocate, on all ranks, moves n bytes of contiguous data to new space.
func (d *Dataset) relocate(n int) (err error) {
	s := d.e.store
	addr, _ := s.AllocData(n)
	if d.e.comm.Rank() == 0 {
		buffer := make([]byte, min(n, sliceBytes))
		for at := 0; at < n && err == nil; at += len(buffer) {
			part := buffer[:min(len(buffer), n-at)]
			if err = s.ReadAt(part, d.start+at); err == nil {
				err = s.WriteAt(part, addr+at)
			}
		}
	}
	if err = d.e.meet("move", err); err == nil {
		s.Free(d.start, n)
		d.start = addr
	}
	return err
}

// meet, on all ranks, shares the outcome of writing a dataset's new space, and makes it visible.
func (e *Engine) meet(op string, err error) error {
	if e.alone() {
		return err
	}
	if err == nil {
		err = e.store.Offer()
	}
	if err := e.comm.Agree(op, "a dataset", err, nil, nil); err != nil {
		return err
	}
	return e.store.Accept()
}

// allocate, on all ranks, returns the address of n bytes of filled elements of that size.
func (e *Engine) allocate(n, size int, fill fillValue) (int, error) {
	addr, zeros := e.store.AllocData(n)
	if zeros && fill == nil {
		return addr, nil
	}
	// Each rank fills a share, and none goes on until all have: filling never races with a write.
	c, elements := e.comm, n/size
	portion := (elements + c.Size() - 1) / c.Size()
	first := min(c.Rank()*portion, elements)
	err := e.fillRange(addr+first*size, min(portion, elements-first), size, fill)
	if err := e.meet("fill", err); err != nil {
		return format.Undefined, err
	}
	return addr, nil
}

// fillRange writes the fill value to n elements of that size at addr.
func (e *Engine) fillRange(addr, n, size int, fill fillValue) error {
	most := max(sliceBytes/size, 1)
	var starts []int
	for i := 0; i < n; i += most {
		starts = append(starts, i)
	}
	return e.writeFailure(each(e, nil, starts, func(w *worker, i *int) error {
		window := sized(&w.window, min(most, n-*i)*size)
		fill.spread(window)
		return w.writeAt(window, addr+*i*size, true)
	}))
}
