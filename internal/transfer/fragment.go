package transfer

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/h5/h5/internal/recycle"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// fragment is one rank's write to one tile, detached from the caller's buffer; or, without data,
// the elements that a rank wants to read.
type fragment struct {
	// epoch is the number of collective calls before the write. Writes that one separates keep
	// their order even if they come from different ranks.
	epoch int
	runs  []byte // varints: offset, length, count, step
	data  []byte // the runs' elements, end to end

	encoded bool   // data is instead the whole chunk as it is to be stored
	mask    uint32 // of such a chunk

	spill vfs.Extent // where the log's file has the fragment, if it is not in memory
}

func (f *fragment) size() int { return len(f.runs) + len(f.data) + int(f.spill.Length) }

func appendRun(b []byte, r space.Run) []byte {
	for _, n := range [...]int{r.Offset, r.Len, r.Count, r.OffsetStep} {
		b = binary.AppendVarint(b, int64(n))
	}
	return b
}

// eachRun yields the runs, with Pos counting through data.
func (f *fragment) eachRun() iter.Seq[space.Run] {
	return func(yield func(space.Run) bool) {
		for in, pos := (wire{f.runs}), 0; len(in.b) > 0; {
			r := space.Run{Offset: in.int(), Pos: pos, Len: in.int(), Count: in.int(), OffsetStep: in.int()}
			if r.PosStep = r.Len; !yield(r) {
				return
			}
			pos += r.Len * r.Count
		}
	}
}

// copyTo puts the fragment's data into tile.
func (f *fragment) copyTo(tile []byte, size int) {
	for r := range f.eachRun() {
		n := r.Len * size
		data := f.data[r.Pos*size:][:n*r.Count]
		copyBlocks(blocksAt(tile, r, size), unsafe.Pointer(&data[0]), n, r.Count, r.OffsetStep*size, n, false)
	}
}

// gather appends the elements of tile that the fragment names.
func (f *fragment) gather(dst, tile []byte, size int) []byte {
	for r := range f.eachRun() {
		n, at := r.Len*size, len(dst)
		dst = slices.Grow(dst, n*r.Count)[:at+n*r.Count]
		copyBlocks(unsafe.Pointer(&dst[at]), blocksAt(tile, r, size), n, r.Count, n, r.OffsetStep*size, false)
	}
	return dst
}

// outline returns a piece's runs as a fragment has them.
func (w *worker) outline(p *piece) (b []byte) {
	_ = w.eachRuns(p, func(runs []space.Run) error { // fails only if this function does
		for _, r := range runs {
			b = appendRun(b, r)
		}
		return nil
	})
	return b
}

// movePacked moves a piece between the caller's memory and data, which holds it end to end.
func (w *worker) movePacked(p *piece, data []byte) error {
	defer w.clock.stop(w.clock.start(), &w.counts.Copy)
	at := 0
	return w.eachRuns(p, func(runs []space.Run) error {
		for _, r := range runs {
			r.Offset, r.OffsetStep = at, r.Len
			if err := w.moveRun(r, data, 0); err != nil {
				return err
			}
			at += r.Len * r.Count
		}
		return nil
	})
}

// detach copies a piece of a write into a fragment.
func (w *worker) detach(p *piece, epoch int) (fragment, error) {
	f := fragment{epoch: epoch, runs: w.outline(p), data: recycle.Get(p.len() * w.j.d.size)}
	return f, w.movePacked(p, f.data)
}

// assemble returns a tile with the fragments and then the piece in hand, if any, written over it.
// It is valid until w is next used.
func (w *worker) assemble(d *Dataset, tile []int, fragments []fragment, last *piece) ([]byte, error) {
	if err := d.holdable(); err != nil {
		return nil, err
	}
	data := sized(&w.tile, d.tileBytes())
	first := len(fragments) - 1 // the latest that replaces everything before it
	for first >= 0 && !fragments[first].encoded {
		first--
	}
	switch {
	case last != nil && last.covers(d.inside(tile)):
		if fragments = nil; last.len() < d.volume {
			d.fill.spread(data)
		} else if direct := w.wholeRun(last); direct != nil {
			return direct, nil
		}
	case first >= 0:
		fragments = fragments[first:]
	case w.complete(d, fragments, last):
	default:
		if err := w.load(d, tile, data); err != nil {
			return nil, err
		}
	}
	for _, f := range fragments {
		if err := w.e.log.recall(&f); err != nil {
			return nil, err
		}
		if err := w.apply(d, &f, data); err != nil {
			return nil, err
		}
	}
	if last != nil {
		return data, w.move(last, data, 0)
	}
	return data, nil
}

// complete reports whether fragments in memory and the piece in hand, if any, hold all of a tile.
func (w *worker) complete(d *Dataset, fragments []fragment, last *piece) bool {
	n := 0
	for i := range fragments {
		n += len(fragments[i].data) / d.size
	}
	if last != nil && n > 0 && n+last.len() >= d.volume {
		fragments, n = append(slices.Clip(fragments), fragment{runs: w.outline(last)}), n+last.len()
	}
	return n >= d.volume && coverAll(fragments, 0, d.volume)
}

func (w *worker) apply(d *Dataset, f *fragment, tile []byte) error {
	switch {
	case !f.encoded:
		defer w.clock.stop(w.clock.start(), &w.counts.Copy)
		f.copyTo(tile, d.size)
	case d.pipeline == nil:
		copy(tile, f.data)
	default:
		defer w.clock.stop(w.clock.start(), &w.counts.Filter)
		return d.pipeline.Decode(tile, f.data, f.mask, &w.codec)
	}
	return nil
}

// wire reads a message from another rank of the same program, which is trusted to be well formed.
type wire struct{ b []byte }

func (w *wire) int() int {
	v, n := binary.Varint(w.b)
	w.b = w.b[n:]
	return int(v)
}

func (w *wire) bytes() []byte {
	n := w.int()
	if n == 0 {
		return nil
	}
	b := w.b[:n:n]
	w.b = w.b[n:]
	return b
}

func appendInts(b []byte, values ...int) []byte {
	for _, v := range values {
		b = binary.AppendVarint(b, int64(v))
	}
	return b
}

func appendBytes(b, data []byte) []byte { return append(appendInts(b, len(data)), data...) }

func appendFragment(b []byte, f *fragment) []byte {
	return appendBytes(appendBytes(appendInts(b, f.epoch, int(f.mask)), f.runs), f.data)
}

func (w *wire) fragment() fragment {
	f := fragment{epoch: w.int(), mask: uint32(w.int()), runs: w.bytes(), data: w.bytes()}
	f.encoded = f.runs == nil
	return f
}

// spanOf returns the offsets of the fragments' lowest element and one past their highest.
func spanOf(fragments []fragment) (lo, hi int) {
	lo = math.MaxInt
	for i := range fragments {
		for r := range fragments[i].eachRun() {
			first, end := runSpan(r)
			lo, hi = min(lo, first), max(hi, end)
		}
	}
	return lo, hi
}

// coverAll reports whether the fragments hold every element from lo to hi.
func coverAll(fragments []fragment, lo, hi int) bool {
	seen, count := make([]uint64, (hi-lo+63)/64), 0
	for i := range fragments {
		for r := range fragments[i].eachRun() {
			for block := range r.Count {
				at := r.Offset + block*r.OffsetStep - lo
				for end := at + r.Len; at < end; {
					n := min(64-at%64, end-at)
					mask := ^uint64(0) >> (64 - n) << (at % 64)
					count += bits.OnesCount64(mask &^ seen[at/64])
					seen[at/64] |= mask
					at += n
				}
			}
		}
	}
	return count == hi-lo
}
