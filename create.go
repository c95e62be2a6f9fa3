package h5

import (
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/transfer"
)

// Unlimited is the maximum size of a dimension that can grow without bound.
const Unlimited = -1

// DatasetOption changes how a dataset is stored.
type DatasetOption func(*datasetOptions)

type datasetOptions struct {
	transfer.Spec
	fill      any
	committed *Datatype
	sparse    bool
	sources   []Source
}

// Chunks stores the dataset in chunks of that shape, cut down to any fixed maximum. With no
// arguments, and whenever filters or growth need chunks, h5 chooses the shape.
func Chunks(shape ...int) DatasetOption {
	return func(o *datasetOptions) { o.Chunked, o.Chunk = true, shape }
}

// MaxShape lets the dataset grow up to that shape, whose sizes may be Unlimited.
func MaxShape(shape ...int) DatasetOption { return func(o *datasetOptions) { o.MaxShape = shape } }

// Fill sets the value of elements that were never written. The default is zero.
func Fill(value any) DatasetOption { return func(o *datasetOptions) { o.fill = value } }

// Filters passes each chunk through filters, such as filter.Shuffle and filter.Gzip.
func Filters(f ...filter.Filter) DatasetOption {
	return func(o *datasetOptions) { o.Filters = append(o.Filters, f...) }
}

// Compact keeps the elements, which must be under 64 KiB, in the dataset's header, where overwriting
// them is atomic.
func Compact() DatasetOption { return func(o *datasetOptions) { o.Compact = true } }

// Null gives the dataset a null dataspace: no shape and no elements. The shape must be nil.
func Null() DatasetOption { return func(o *datasetOptions) { o.Null = true } }

// Committed makes the dataset share a committed datatype, which must equal its type.
func Committed(t *Datatype) DatasetOption { return func(o *datasetOptions) { o.committed = t } }

// Sparse tells a Parallel file that little of the dataset may ever be written, so that no space is
// set aside for it. Independent writes to it are then held back until the next collective call.
func Sparse() DatasetOption { return func(o *datasetOptions) { o.sparse = true } }

// CreateDataset makes a dataset of elements of type t, and any of its parents that are missing.
// An empty shape gives a scalar.
func (g *Group) CreateDataset(path string, t dtype.Type, shape []int, opts ...DatasetOption) (d *Dataset, err error) {
	c := &change{op: "create dataset"}
	err = g.create(c, path, func(v vacancy) (err error) {
		o := datasetOptions{Spec: transfer.Spec{Type: t, Shape: shape}}
		d, err = g.file.createDataset(c, v, o, opts)
		return err
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// WriteDataset makes a dataset that holds value, which is as for SetAttr. All ranks give the same
// value, and it is written once.
func (g *Group) WriteDataset(path string, value any, opts ...DatasetOption) (d *Dataset, err error) {
	if g != nil && g.file != nil {
		g.file.filling.RLock()
		defer g.file.filling.RUnlock()
	}
	var pending array // the value, if it is yet to be written
	c := &change{op: "write dataset"}
	err = g.create(c, path, func(v vacancy) error {
		f := g.file
		m, buffer, err := f.formOf(value)
		switch {
		case err != nil:
			return err
		case len(opts) == 0 && f.comm.Size() == 1 && m.small():
			d, err = f.createFilled(c, v, m, buffer)
			return err
		case len(opts) > 0 && (datasetOptions{}).with(opts).Virtual:
			return errs.Invalid("a virtual dataset stores no value; use CreateDataset")
		}
		pending = array{m.Type, m.Space, m.detach(buffer)}
		digest, err := f.engine.Rehearse(m.Type, buffer)
		if err != nil {
			return err
		}
		c.digest = uint64(digest)
		d, err = f.createDataset(c, v, m.options(), opts)
		return err
	})
	if err == nil && pending.buffer.Len > 0 {
		if err = d.writeOnce(pending); err != nil {
			_ = g.Remove(path) // fails only if nothing more can be published
		}
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

func (m *form) options() datasetOptions {
	return datasetOptions{Spec: transfer.Spec{Type: m.Type, Shape: m.Space.Dims, Null: m.Space.Null}}
}

func (f *file) createDataset(c *change, v vacancy, o datasetOptions, opts []DatasetOption) (*Dataset, error) {
	if len(opts) > 0 {
		o = o.with(opts)
	}
	desc, err := f.describe(c, &o)
	if err != nil {
		return nil, err
	}
	c.record(nil)
	node, err := f.engine.Create(desc, o.sparse)
	if err == nil {
		err = v.fill(format.Link{Addr: node.Addr()})
	}
	if err != nil {
		return nil, err
	}
	d := &Dataset{handle: f.handle(node, c.path)}
	_, err = d.load(node)
	return d, err
}

// createFilled is createDataset, and a write, for a lone rank's small value without options.
func (f *file) createFilled(c *change, v vacancy, m *form, value transfer.Buffer) (*Dataset, error) {
	elements, _, err := f.encode(f.forms.scratch, m, value)
	if err == nil && m.dataset == nil {
		o := m.options()
		m.dataset, err = f.describe(c, &o)
	}
	if err != nil {
		return nil, err
	}
	node, err := f.graph.NewFilledDataset(&m.Template, m.dataset, elements)
	if err != nil {
		return nil, err
	}
	return &Dataset{handle: f.handle(node, c.path), outline: m.dataset}, v.fill(format.Link{Addr: node.Addr()})
}

func (o datasetOptions) with(opts []DatasetOption) datasetOptions {
	for _, apply := range opts {
		if apply != nil {
			apply(&o)
		}
	}
	return o
}

// describe checks the options and folds them into the call's digest.
func (f *file) describe(c *change, o *datasetOptions) (*object.Dataset, error) {
	if o.Type == nil {
		return nil, errs.Invalid("the type is nil")
	}
	var typeDigest uint64
	var err error
	if o.Type, typeDigest, err = f.storable(o.Type); err != nil {
		return nil, err
	}
	if _, err := checkShape(o.Shape, o.Type.Size()); err != nil {
		return nil, err
	}
	if o.fill != nil {
		if err := f.encodeFill(c, o); err != nil {
			return nil, errorAbout("fill value", err)
		}
	}
	if o.Mappings, err = mappingsOf(o.sources); err != nil {
		return nil, err
	}
	desc, err := o.Describe()
	if err != nil {
		return nil, err
	}
	if t := o.committed; t != nil {
		if t.file != f || !dtype.Equal(t.t, o.Type) {
			return nil, errs.Invalid("the committed type %s must be in this file, and equal the dataset's", t.path)
		}
		if _, err := t.ref.Node(); err != nil {
			return nil, errorAbout(t.path, err)
		}
		desc.TypeAddr = t.ref.Addr()
	}
	if o.Virtual {
		c.digest = digestInts(c.digest, []int{int(f.engine.StoreMappings(&desc.Layout, o.Mappings))})
	}
	if f.comm.Size() > 1 {
		facts := []int{int(typeDigest), int(desc.Layout.Class), desc.TypeAddr, boolInt(o.Null), boolInt(o.sparse)}
		for _, values := range [...][]int{desc.Space.Dims, desc.Space.MaxDims, desc.Layout.Chunk, facts} {
			c.digest = digestInts(c.digest, values)
		}
		if len(desc.Filters) > 0 {
			c.digest = digestText(c.digest, string(format.AppendPipeline(nil, desc.Filters)))
		}
	}
	return desc, nil
}

func (f *file) encodeFill(c *change, o *datasetOptions) error {
	value := Value{Data: o.fill, Type: o.Type}
	if given, ok := o.fill.(Value); ok {
		value.Data = given.Data
	}
	a, err := arrayOf(value)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(a.space.Dims, func(n int) bool { return n != 1 }) || a.space.Null {
		return errs.Invalid("it must be one element")
	}
	var digest uint32
	o.Fill, digest, err = f.engine.Encode(o.Type, a.buffer)
	c.digest = digestInts(c.digest, []int{int(digest)})
	return err
}
