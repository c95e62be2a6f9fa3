package transfer

import (
	"slices"
	"unsafe"

	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// throughView, on all ranks, hands a job on contiguous data to the storage as collective calls,
// each of bounded size. A failure in the last is left in x, for the caller to share.
func (x *exchange) throughView(file vfs.Collective, j *job) error {
	const mostBytes, mostExtents = 2 * roundBytes, 1 << 17
	d, s := j.d, x.e.store
	var parts []space.Part
	switch n, _ := d.bytes(); {
	case j.n == 0 || x.err != nil:
	case j.selection().Ordered() && (j.write || s.Holds(d.start, n)):
		parts = slices.Collect(j.selection().Split(d.tile))
	case j.write: // a view must ascend
		x.fail(j.writeNow())
	default:
		x.fail(j.read())
	}
	w := x.e.worker(j.report)
	defer w.done(j.report)
	w.take(j)
	var extents []vfs.Extent
	var data []byte
	done, straight := 0, j.dense && j.plan == nil // the caller's bytes are the extents', end to end
	for {
		n, bytes := 0, 0
		for extents = extents[:0]; n < len(parts) && len(extents) < mostExtents; n++ {
			if n > 0 && bytes+parts[n].Len()*d.size > mostBytes {
				break
			}
			extents = w.appendExtents(extents, &parts[n])
			bytes += parts[n].Len() * d.size
		}
		left := [...]int{len(parts), len(parts) - n} // before and after this call
		x.fail(j.cancelled())
		if err := x.agree(left[:]); err != nil || left[0] == 0 {
			return err
		}
		var packed []byte
		batch := parts[:n]
		if parts = parts[n:]; !straight {
			packed = sized(&data, bytes)
		} else if bytes > 0 {
			batch, packed = nil, unsafe.Slice((*byte)(unsafe.Add(j.base, done)), bytes)
			done += bytes
		}
		if j.write {
			if x.fail(w.moveAllPacked(batch, packed)); x.err != nil {
				extents, packed = nil, nil
			}
		}
		start := w.clock.start()
		if j.write {
			x.fail(s.WriteAll(file, extents, packed))
		} else {
			x.fail(file.ReadAll(x.e.comm, extents, packed))
		}
		w.clock.stop(start, &w.counts.Storage)
		w.counts.Calls++
		w.counts.Bytes += bytes
		if !j.write && x.err == nil {
			x.fail(w.moveAllPacked(batch, packed))
		}
		if left[1] == 0 {
			return nil
		}
	}
}

func (w *worker) appendExtents(extents []vfs.Extent, part *space.Part) []vfs.Extent {
	d := w.j.d
	base := w.e.store.Base() + d.start + d.sliceOffset(part.Tile)
	part.Runs(w.runs[:0], func(runs []space.Run) bool {
		for _, r := range runs {
			for i := range r.Count {
				next := vfs.Extent{Offset: int64(base + (r.Offset+i*r.OffsetStep)*d.size), Length: int64(r.Len * d.size)}
				if n := len(extents) - 1; n >= 0 && extents[n].Offset+extents[n].Length == next.Offset {
					extents[n].Length += next.Length
				} else {
					extents = append(extents, next)
				}
			}
		}
		return true
	})
	return extents
}

func (w *worker) moveAllPacked(parts []space.Part, data []byte) error {
	return guarded(w, parts, func(w *worker, part *space.Part) error {
		p, n := pieceOf(part), part.Len()*w.j.d.size
		packed := data[:n]
		data = data[n:]
		return w.movePacked(&p, packed)
	})
}
