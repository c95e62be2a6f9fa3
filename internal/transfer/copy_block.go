package transfer

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/space"
)

// lane is the buffers of one task at a time, and a global heap collection that outlasts the task.
type lane struct {
	block, packed, wide []byte
	writer              *heap.GlobalWriter
}

// env returns the destination's side of a transcoding.
func (l *lane) env(s *store.Store) *convert.Env {
	if l.writer == nil {
		l.writer = heap.NewGlobalWriter(s.Alloc, func(addr int, collection []byte) {
			s.Write(addr, collection)
			l.writer.Recycle(collection)
		})
	}
	return &convert.Env{Heap: l}
}

func (l *lane) Get(addr, _ int) ([]byte, error) {
	return nil, errs.Unsupported("the heap at %#x is still being written", addr)
}

func (l *lane) Put(data []byte) (addr, index int, err error) {
	addr, index = l.writer.Put(data)
	return addr, index, nil
}

func (l *lane) flush() {
	if l.writer != nil {
		l.writer.Flush()
	}
}

// keepChunk takes a chunk as it is to be stored. The bytes are valid during the call.
type keepChunk func(tile []int, stored []byte, mask uint32) error

// run does one task, with a worker of the destination.
func (c *Copy) run(w *worker, t *copyTask, keep keepChunk) error {
	if err := context.Cause(c.Context); err != nil {
		return err
	}
	l := <-c.lanes
	defer func() { c.lanes <- l }()
	var err error
	if t.size > 0 {
		err = c.moveRange(l, t)
	} else {
		err = c.copyBlock(w, l, t, keep)
	}
	if err == nil && c.Progress != nil {
		c.Progress(t.weight)
	}
	return err
}

func (c *Copy) moveRange(l *lane, t *copyTask) error {
	data := c.From.store.View(t.from, t.size)
	if data == nil {
		data = sized(&l.block, t.size)
		if t.from == format.Undefined {
			t.dst.fill.spread(data)
		} else if err := c.From.store.ReadAt(data, t.from); err != nil {
			if err := c.lose(t.route, err, true); err != nil {
				return err
			}
			clear(data)
		}
	}
	// A call spares the kernel clearing the pages first, but a file takes only one at a time.
	s := c.To.store
	if c.To.calling.TryLock() {
		defer c.To.calling.Unlock()
	} else if t.size == sliceBytes {
		if window := s.Window(t.to, t.size, 0); window != nil {
			copy(window, data)
			s.Leave(t.to, t.size)
			s.Passed(t.to, t.size)
			return nil
		}
	}
	s.Write(t.to, data)
	return s.Err()
}

func (c *Copy) copyBlock(w *worker, l *lane, t *copyTask, keep keepChunk) error {
	src, dst := t.src, t.dst
	start, size := clipped(dst.shape, t.block, t.at)
	n, _ := Volume(size, 1)
	elem, foreign := src.size, src.hasHeap && src.isVirtual()
	if foreign {
		elem = dst.size
	}
	block := sized(&l.block, n*elem)
	var err error
	if foreign {
		err = c.readForeign(l, t.route, space.Box(start, size), block)
	} else {
		err = src.readStored(space.Box(start, size), block)
	}
	if err != nil {
		if err := c.lose(t.route, err, true); err != nil || dst.chunked() {
			return err
		}
		block = sized(&l.block, n*dst.size)
		dst.fill.spread(block)
		elem, foreign = dst.size, true
	}
	for at := range tilesOf(size, dst.tile) {
		corner, box := clipped(size, dst.tile, at)
		data, offset, tile := block, 0, make([]int, len(at))
		for i := range at {
			offset, tile[i] = offset*size[i]+corner[i], start[i]/dst.tile[i]+at[i]
		}
		if !slices.Equal(box, size) {
			data = sized(&l.packed, dst.inside(tile)*elem)
			copyBox(data, box, block[offset*elem:], size, box, elem)
		}
		if t.sparse && !foreign && src.allFill(data) {
			continue
		}
		if Addressed(src.desc.Type) && !foreign {
			if data, err = c.relocate(l, t.route, data); err != nil {
				return err
			}
		}
		if err := w.storeBox(dst, tile, box, data, keep); err != nil {
			return c.lose(t.route, err, true)
		}
	}
	return nil
}

// readStored fills data with selected elements as they are stored, heap IDs and all.
func (d *Dataset) readStored(sel space.Selection, data []byte) error {
	b := Buffer{Ptr: unsafe.Pointer(unsafe.SliceData(data)), Len: len(data)}
	if !d.hasHeap {
		return d.Read(&Request{Buffer: b, File: sel, HasFile: true})
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	j := job{d: d, n: sel.Len(), file: sel, hasFile: true, base: b.Ptr, elemSize: d.size, dense: true}
	return j.read()
}

// readForeign fills data with elements as the copy stores them. Their heap IDs lie in the sources
// of a virtual dataset, so they travel as Go values.
func (c *Copy) readForeign(l *lane, r *route, sel space.Selection, data []byte) error {
	t := r.src.desc.Type
	if dtype.HasRefs(t) {
		return errs.Unsupported("the references in a virtual dataset point into its sources")
	}
	elem := dtype.LiteralType(t)
	if elem == nil {
		return dtype.Validate(t)
	}
	values := reflect.MakeSlice(reflect.SliceOf(elem), sel.Len(), sel.Len())
	if err := r.src.Read(&Request{Buffer: Buffer{values.UnsafePointer(), sel.Len(), elem}, File: sel, HasFile: true}); err != nil {
		return err
	}
	plan, err := convert.Encoder(r.dst.desc.Type, elem, false)
	if err != nil {
		return err
	}
	return plan.Encode(l.env(c.To.store), data, values.UnsafePointer(), sel.Len())
}

// allFill reports whether every element of data, which is not empty, is the fill value.
func (d *Dataset) allFill(data []byte) bool {
	first := data[:d.size]
	return (d.fill == nil && allZero(first) || bytes.Equal(first, d.fill)) && bytes.Equal(data[d.size:], data[:len(data)-d.size])
}

// relocate returns elements with their heap data copied and their references mapped.
func (c *Copy) relocate(l *lane, r *route, data []byte) ([]byte, error) {
	wide := sized(&l.wide, len(data)/r.src.size*r.dst.size)
	return wide, c.lose(r, c.From.withEnv(func(from *worker) error {
		return c.transcode(r.dst.desc.Type, r.src.desc.Type, wide, data, l.env(c.To.store), &from.env, c.MapRef)
	}), true)
}

// storeBox stores the part of a tile that lies inside the extent, which data holds packed.
func (w *worker) storeBox(d *Dataset, tile, box []int, data []byte, keep keepChunk) error {
	if !d.chunked() {
		return w.writeAt(data, d.start+d.sliceOffset(tile), true)
	}
	if len(data) < d.tileBytes() {
		whole := sized(&w.tile, d.tileBytes())
		d.fill.spread(whole)
		copyBox(whole, d.tile, data, box, box, d.size)
		data = whole
	}
	stored, mask, err := w.encode(d, w.stored[:0], data)
	if err != nil {
		return chunkError(tile, chunkindex.Entry{}, err)
	}
	if d.pipeline != nil {
		w.stored = stored
	}
	return keep(tile, stored, mask)
}
