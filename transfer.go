package h5

import (
	"iter"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/transfer"
	"github.com/h5/h5/space"
)

// Write stores the elements of buf, a slice, converting them to the dataset's type. If one does not
// fit, nothing is written. A dtype.Raw holds elements as they are stored; nil holds none.
func (d *Dataset) Write(buf any, opts ...TransferOption) error {
	return d.move(true, buf, opts)
}

// Read fills buf, a slice, with elements converted to its type. A pointer takes one element.
func (d *Dataset) Read(buf any, opts ...TransferOption) error {
	return d.move(false, buf, opts)
}

func (d *Dataset) move(write bool, buf any, opts []TransferOption) error {
	if d == nil || d.file == nil {
		return errNoHandle
	}
	var r transfer.Request
	c := transfer.Call{Write: write, Names: d.path, Objects: uint64(d.ref.Addr())}
	applyOptions(&r, &c, opts)
	r.Buffer, c.Err = bufferOf(buf, d.Type())
	return d.run(&r, &c)
}

func verb(write bool) string {
	if write {
		return "write"
	}
	return "read"
}

// enter takes the gate for a transfer, which has the file to itself if it meets other ranks.
func (f *file) enter(c *transfer.Call, meets bool) (exclusive bool, start time.Time) {
	if exclusive = meets && f.comm.Size() > 1; exclusive {
		f.gate.Lock()
	} else {
		f.gate.RLock()
	}
	if c.Err == nil && c.Write && !f.store.Writable() {
		c.Err = errReadOnly
	}
	if c.Report != nil {
		*c.Report, start = transfer.Report{Driver: f.driver}, time.Now()
	}
	return exclusive, start
}

func (f *file) leave(c *transfer.Call, exclusive bool, start time.Time) {
	if c.Report != nil {
		c.Report.Total = time.Since(start)
	}
	if exclusive {
		f.gate.Unlock()
	} else {
		f.gate.RUnlock()
	}
	if c.Write && f.engine.Littered() {
		f.sweep()
	}
}

// sweep wins back the space of values that were overwritten since the last Flush.
func (f *file) sweep() {
	f.gate.Lock()
	defer f.gate.Unlock()
	if f.usable() == nil && f.engine.Littered() { // unless another goroutine was first
		f.engine.Sweep()
	}
}

// stateFor returns the dataset's state, or leaves in c the reason why there is none.
func (d *Dataset) stateFor(c *transfer.Call) *transfer.Dataset {
	state, err := d.current()
	if err != nil {
		c.Err = err
	}
	return state
}

// singleCall is a collective call on one dataset.
type singleCall struct {
	transfer.Call
	item [1]transfer.Item
}

func (d *Dataset) run(r *transfer.Request, c *transfer.Call) error {
	f := d.file
	exclusive, start := f.enter(c, c.Mode != transfer.Independent)
	defer f.leave(c, exclusive, start)
	state := d.stateFor(c)
	err := c.Err
	switch {
	case c.Mode != transfer.Independent && !f.apart():
		one := &f.meeting
		if !exclusive {
			one = new(singleCall)
		}
		one.Call, one.item[0] = *c, transfer.Item{Dataset: state, Request: *r}
		one.Items = one.item[:]
		err = f.heard(f.engine.Collective(&one.Call))
		*one = singleCall{}
	case err != nil:
	case c.Write:
		err = state.Write(r)
	default:
		err = state.Read(r)
	}
	if c.Write {
		state.Wrote(r)
	}
	return f.wrap(verb(c.Write), d.path, err)
}

// Read returns the selected elements in a new slice. With Memory, the slice has that shape.
func Read[T any](d *Dataset, opts ...TransferOption) ([]T, error) {
	if d == nil || d.file == nil {
		return nil, errNoHandle
	}
	var r transfer.Request
	c := transfer.Call{Names: d.path, Objects: uint64(d.ref.Addr())}
	applyOptions(&r, &c, opts)
	each := spread(transfer.Buffer{Len: 1, Elem: reflect.TypeFor[T]()}, d.Type())
	var n int
	var buf []T
	if n, c.Err = d.resultLen(&r); c.Err == nil {
		c.Err = d.file.affordable(n, each.Elem)
	}
	if c.Err == nil {
		buf = transfer.Make[T](n / max(each.Len, 1))
		r.Buffer, c.Err = bufferOf(buf, d.Type())
	}
	if err := d.run(&r, &c); err != nil {
		return nil, err
	}
	return buf, nil
}

// resultLen returns how many elements a buffer for r must have, and keeps that true if the dataset
// grows meanwhile.
func (d *Dataset) resultLen(r *transfer.Request) (int, error) {
	shape := d.Shape()
	if !r.HasFile && len(shape) > 0 && d.description().Layout.Chunk != nil {
		r.File, r.HasFile = space.All(shape), true
	}
	switch {
	case r.HasMemory:
		return checkShape(r.MemoryShape, 1)
	case r.HasFile:
		return r.File.Len(), transfer.CheckSelection(r.File, shape)
	case shape == nil:
		return 0, nil
	}
	return checkShape(shape, 1)
}

// Append adds the rows in buf at the end of the first dimension. All ranks call it, and their rows
// follow each other in rank order; start is where this rank's go, even if it has none.
func (d *Dataset) Append(buf any, opts ...TransferOption) (start int, err error) {
	if d == nil || d.file == nil {
		return 0, errNoHandle
	}
	f := d.file
	var r transfer.Request
	c := transfer.Call{Write: true, Names: d.path, Objects: uint64(d.ref.Addr())}
	applyOptions(&r, &c, opts)
	r.Buffer, c.Err = bufferOf(buf, d.Type())
	exclusive, began := f.enter(&c, true)
	defer f.leave(&c, exclusive, began)
	state := d.stateFor(&c)
	if err = c.Err; !f.apart() {
		start, err = f.engine.Append(state, &r, &c)
		state.Appended(start)
	}
	return start, f.wrap("append to", d.path, f.heard(err))
}

// writeOnce writes a value that every rank holds, each rank a share of its rows.
func (d *Dataset) writeOnce(a array) error {
	r := transfer.Request{Buffer: a.buffer}
	c := transfer.Call{Write: true, Names: d.path, Objects: uint64(d.ref.Addr())}
	if ranks := d.file.comm; ranks.Size() > 1 {
		shape := a.space.Dims
		sel := space.None()
		if len(shape) > 0 {
			const leastShare = 1 << 20
			row, _ := transfer.Volume(shape[1:], a.t.Size())
			rows := max((shape[0]+ranks.Size()-1)/ranks.Size(), leastShare/row)
			start, size := make([]int, len(shape)), slices.Clone(shape)
			start[0] = ranks.Rank() * rows
			size[0] = max(min(rows, shape[0]-start[0]), 0)
			sel = space.Box(start, size)
		} else if ranks.Rank() == 0 {
			sel = space.All(nil)
		}
		c.Mode, c.Visible = transfer.Direct, true
		applyOptions(&r, &c, []TransferOption{At(sel), Memory(shape, sel)})
	}
	return d.run(&r, &c)
}

// Transfer is one dataset's share of WriteAll or ReadAll. Options may hold At, Memory and Clamp.
type Transfer struct {
	Dataset *Dataset
	Buffer  any
	Options []TransferOption
}

// WriteAll writes several datasets of the file in one collective call. If the arguments of one are
// bad, none is written. opts apply to them all, and may choose Direct or TwoPhase.
func (f *File) WriteAll(transfers []Transfer, opts ...TransferOption) error {
	return f.moveAll(true, transfers, opts)
}

// ReadAll reads several datasets of the file in one collective call, as WriteAll writes them.
func (f *File) ReadAll(transfers []Transfer, opts ...TransferOption) error {
	return f.moveAll(false, transfers, opts)
}

func (f *File) moveAll(write bool, transfers []Transfer, opts []TransferOption) error {
	if handleOf(f) == nil || f.file == nil {
		return errNoHandle
	}
	c := transfer.Call{Write: write, Mode: transfer.Collective, Items: make([]transfer.Item, len(transfers))}
	var common transfer.Request
	applyOptions(&common, &c, opts)
	exclusive, start := f.file.enter(&c, true)
	defer f.file.leave(&c, exclusive, start)
	if err := f.file.usable(); err != nil {
		c.Err = err
	}
	names := make([]string, len(transfers))
	for i, t := range transfers {
		d, item := t.Dataset, &c.Items[i]
		if d == nil || d.file != f.file {
			c.Err = errs.Invalid("transfer %d is not of a dataset in this file", i)
			continue
		}
		names[i], item.Request, item.Dataset = d.path, common, d.stateFor(&c)
		c.Objects = digestInts(c.Objects, []int{d.ref.Addr()})
		applyOptions(&item.Request, new(transfer.Call), t.Options)
		var err error
		if item.Request.Buffer, err = bufferOf(t.Buffer, d.Type()); err != nil {
			c.Err = errorAbout(d.path, err)
		}
	}
	c.Names = strings.Join(names, ", ")
	err := c.Err
	if !f.file.apart() {
		err = f.file.heard(f.file.engine.Collective(&c))
	}
	for i := 0; write && i < len(c.Items); i++ {
		c.Items[i].Dataset.Wrote(&c.Items[i].Request)
	}
	return f.file.wrap(verb(write), c.Names, err)
}

// Block is a box of a dataset and its elements.
type Block[T any] struct {
	Start, Size []int
	Data        []T // reused for the next block
}

// Blocks reads a dataset of any size in bounded memory. It yields boxes of about 16 MiB, made of
// whole chunks, that cover it once. An error ends them.
func Blocks[T any](d *Dataset, opts ...TransferOption) iter.Seq2[Block[T], error] {
	return func(yield func(Block[T], error) bool) {
		if d == nil || d.file == nil {
			yield(Block[T]{}, errNoHandle)
			return
		}
		var data []T
		size := max(int(reflect.TypeFor[T]().Size()), d.Type().Size())
		if dtype.HasHeap(d.Type()) {
			size *= 8
		}
		for start, shape := range transfer.Boxes(d.Shape(), d.Chunks(), 16<<20/size) {
			sel := space.Box(start, shape)
			err := d.file.wrap("read", d.path, d.file.affordable(sel.Len(), reflect.TypeFor[T]()))
			if err == nil {
				data = slices.Grow(data[:0], sel.Len())[:sel.Len()]
				err = d.Read(data, append(slices.Clip(opts), At(sel))...)
			}
			if !yield(Block[T]{start, shape, data}, err) || err != nil {
				return
			}
		}
	}
}
