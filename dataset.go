package h5

import (
	"iter"
	"slices"
	"sync/atomic"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/transfer"
)

// Dataset is an array of elements of one type.
type Dataset struct {
	handle
	state   atomic.Pointer[transfer.Dataset] // nil until needed, if opening it cannot fail
	outline *object.Dataset                  // the description until then, but for the address
}

func (at place) dataset(path string) (*Dataset, error) {
	desc, err := at.node.Outline()
	if err != nil {
		return nil, err
	}
	d := &Dataset{handle: at.file.handle(at.node, path), outline: desc}
	if !desc.Placed() || desc.Type.Size() > at.file.opts.limits.ElementBytes {
		_, err = d.load(at.node)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Dataset) load(node *object.Node) (*transfer.Dataset, error) {
	state, err := d.file.engine.Open(node)
	if err != nil {
		return nil, err
	}
	d.state.Store(state)
	return state, nil
}

// OpenDataset opens the dataset at path.
func (g *Group) OpenDataset(path string) (d *Dataset, err error) {
	err = g.at("open dataset", path, func(at place) (err error) {
		if at.node.Kind() != object.KindDataset {
			return errs.Invalid("it is not a dataset")
		}
		d, err = at.dataset(join(g.path, path))
		return err
	})
	return d, err
}

// current returns the engine's view of the dataset. The caller holds the gate.
func (d *Dataset) current() (*transfer.Dataset, error) {
	if err := d.file.usable(); err != nil {
		return nil, err
	}
	state := d.state.Load()
	if state != nil && state.Current() {
		return state, nil
	}
	node, err := d.ref.Node()
	if err != nil {
		return nil, err
	}
	return d.load(node)
}

// use runs a local call on the dataset.
func (d *Dataset) use(op string, fn func(*transfer.Dataset) error) error {
	if d == nil || d.file == nil {
		return errNoHandle
	}
	d.file.gate.RLock()
	defer d.file.gate.RUnlock()
	state, err := d.current()
	if err == nil {
		err = fn(state)
	}
	return d.file.wrap(op, d.path, err)
}

// description returns what never changes about the dataset.
func (d *Dataset) description() *object.Dataset {
	if d == nil || d.file == nil {
		return &object.Dataset{Space: format.Dataspace{Null: true}}
	}
	if state := d.state.Load(); state != nil {
		return state.Description()
	}
	return d.outline
}

// Shape returns the current size of each dimension: none for a scalar, and nil for a null dataspace.
func (d *Dataset) Shape() []int {
	if d.description().Space.Null {
		return nil
	}
	if d.state.Load() == nil { // contiguous, so its shape is fixed
		return append([]int{}, d.outline.Space.Dims...)
	}
	d.file.gate.RLock()
	defer d.file.gate.RUnlock()
	_, _ = d.current() // once the file is closed or the dataset removed, its last shape stands
	return d.state.Load().Shape()
}

// Len returns the number of elements, or the largest int if there are more.
func (d *Dataset) Len() int {
	shape := d.Shape()
	if shape == nil {
		return 0
	}
	if n, ok := transfer.Volume(shape, 1); ok {
		return n
	}
	return int(^uint(0) >> 1)
}

// MaxShape returns the size that each dimension may grow to, or Unlimited.
func (d *Dataset) MaxShape() []int {
	if most := d.description().Space.MaxDims; most != nil {
		return slices.Clone(most)
	}
	return d.Shape()
}

// Type returns the type of the elements as they are stored.
func (d *Dataset) Type() dtype.Type { return d.description().Type }

// Layout says how the elements are stored: "compact", "contiguous", "external", "chunked" or "virtual".
func (d *Dataset) Layout() string { return transfer.LayoutName(d.description()) }

// Chunks returns the shape of a chunk, or nil if the dataset has none.
func (d *Dataset) Chunks() []int { return slices.Clone(d.description().Layout.Chunk) }

// Filters returns the filters that each chunk passes through on its way to the file.
func (d *Dataset) Filters() []filter.Filter { return slices.Clone(d.description().Filters) }

// FillValue reads the value of unwritten elements into buf, a pointer or a slice of one element, and
// reports whether the dataset defines one. If not, they are zeros and buf is left alone.
func (d *Dataset) FillValue(buf any) (defined bool, err error) {
	err = d.use("read the fill value of", func(state *transfer.Dataset) error {
		desc := state.Description()
		if defined = len(desc.Fill.Value) == desc.Type.Size(); !defined {
			return nil
		}
		a := Attribute{Type: desc.Type, Shape: []int{}, owner: &d.handle, data: desc.Fill.Value}
		b, err := bufferOf(buf, a.Type)
		if err != nil {
			return err
		}
		return a.decode(b)
	})
	return defined, err
}

// StoredSize returns how many bytes of this file the elements take, after any filters, but without
// the heaps that hold variable-length data.
func (d *Dataset) StoredSize() (bytes int, err error) {
	err = d.use("measure", func(state *transfer.Dataset) (err error) {
		bytes, err = state.StoredBytes()
		return err
	})
	return bytes, err
}

// Resize changes the shape, within MaxShape. Elements that it cuts off are lost, and new ones have
// the fill value.
func (d *Dataset) Resize(shape ...int) error {
	if d == nil {
		return errNoHandle
	}
	c := change{op: "resize", path: d.path, exclusive: true, digest: digestInts(0, shape)}
	return d.edit(&c, func(*object.Node) error {
		state, err := d.current()
		if err == nil {
			err = state.CheckShape(shape)
		}
		if err != nil {
			return err
		}
		c.record(nil)
		if err = state.Resize(shape); err == nil {
			_, err = d.current()
		}
		return err
	})
}

// Chunk describes a stored chunk.
type Chunk struct {
	Offset  []int  // the coordinates of its first element
	Size    int    // in the file
	Skipped uint32 // bit i is set if it did not pass through filter i
}

// StoredChunks yields the chunks that have been written, in row-major order. An error ends them.
// On a Parallel file, independent writes show after the next Flush.
func (d *Dataset) StoredChunks() iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		const op = "list the chunks of"
		var chunks iter.Seq2[transfer.StoredChunk, error]
		err := d.use(op, func(state *transfer.Dataset) (err error) {
			chunks, err = state.StoredChunks()
			return err
		})
		if err != nil {
			yield(Chunk{}, err)
			return
		}
		// The index is read under the gate, which the loop's body must be free to take.
		next, stop := iter.Pull2(chunks)
		defer stop()
		for {
			var chunk transfer.StoredChunk
			var more bool
			err := d.use(op, func(*transfer.Dataset) (err error) {
				chunk, err, more = next()
				return err
			})
			if err == nil && !more || !yield(Chunk(chunk), err) || err != nil {
				return
			}
		}
	}
}

// ReadChunk returns the chunk that starts at offset as it is stored, still filtered.
func (d *Dataset) ReadChunk(offset []int) (data []byte, skipped uint32, err error) {
	err = d.use("read a chunk of", func(state *transfer.Dataset) (err error) {
		data, skipped, err = state.ReadChunk(offset)
		return err
	})
	return data, skipped, err
}

// WriteChunk stores data, which has passed through all but the skipped filters, as the chunk that
// starts at offset. It is independent.
func (d *Dataset) WriteChunk(offset []int, data []byte, skipped uint32) error {
	return d.use("write a chunk of", func(state *transfer.Dataset) error {
		if !d.file.store.Writable() {
			return errReadOnly
		}
		return state.WriteChunk(offset, data, skipped)
	})
}
