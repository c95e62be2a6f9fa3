package cli

import (
	"bufio"
	"context"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// dumpJSON writes the whole of f as JSON lines. A limit below zero is none. It goes on past what it
// cannot read, and then returns the first such error.
func dumpJSON(ctx context.Context, w io.Writer, f *h5.File, limit int) error {
	d := jsonDump{ctx: ctx, out: bufio.NewWriterSize(w, 64<<10), limit: limit}
	d.paths = sync.OnceValue(func() map[int]string {
		// References may point forwards, so the first one costs a walk of its own.
		walk := linkWalk{file: f, visit: func(*visited) error { return ctx.Err() }}
		_ = walk.run() // the dump's own walk meets the same errors
		return walk.paths
	})
	err := (&linkWalk{file: f, visit: d.line}).run()
	if flushed := d.out.Flush(); err == nil {
		err = flushed
	}
	if err == nil {
		err = d.unreadable
	}
	return err
}

// visited is a link and what it leads to.
type visited struct {
	path   string
	link   h5.Link
	object h5.Object // of a hard link
	sameAs string    // the path by which the object was first met, if that was earlier
	err    error
}

// linkWalk visits the root and every link below it, depth first and by name.
type linkWalk struct {
	file  *h5.File
	visit func(*visited) error
	paths map[int]string // of the first visit, by address
}

func (w *linkWalk) run() error {
	w.paths = map[int]string{}
	return w.enter(&visited{path: "/", object: w.file.Group})
}

func (w *linkWalk) enter(v *visited) error {
	if v.object == nil {
		return w.visit(v)
	}
	addr := v.object.Ref().Addr
	if v.sameAs = w.paths[addr]; v.sameAs != "" {
		return w.visit(v)
	}
	w.paths[addr] = v.path
	var links []h5.Link
	group, _ := v.object.(*h5.Group)
	if group != nil {
		links, v.err = collectAll(group.Links(h5.ByName))
	}
	if err := w.visit(v); err != nil {
		return err
	}
	for _, link := range links {
		child := visited{path: strings.TrimRight(v.path, "/") + "/" + link.Name, link: link}
		switch {
		case link.Kind != h5.HardLink:
		case link.Name == "." || link.Name == "" || strings.Contains(link.Name, "/"): // no path can name it
			child.object, child.err = w.file.Deref(link.Ref)
		default:
			child.object, child.err = group.OpenObject(link.Name)
		}
		if err := w.enter(&child); err != nil {
			return err
		}
	}
	return nil
}

func collectAll[T any](items func(yield func(T, error) bool)) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// jsonDump writes the lines. Its writer keeps the first error, which the end of each line reports.
type jsonDump struct {
	ctx        context.Context
	out        *bufio.Writer
	limit      int
	paths      func() map[int]string
	unreadable error
	pieces     [][]byte // buffers for elements
}

func (d *jsonDump) put(text string) { _, _ = d.out.WriteString(text) }

// text writes prefix and then a string.
func (d *jsonDump) text(prefix, value string) {
	d.put(prefix)
	_, _ = d.out.Write(appendJSONText(d.out.AvailableBuffer(), value))
}

func (d *jsonDump) failure(err error) {
	if d.text(`,"error":`, err.Error()); d.unreadable == nil {
		d.unreadable = err
	}
}

func (d *jsonDump) line(v *visited) error {
	var attrs []h5.Attribute
	if v.err == nil && v.object != nil && v.sameAs == "" {
		attrs, v.err = collectAll(v.object.Attrs(h5.ByName))
	}
	d.text(`{"path":`, v.path)
	switch {
	case v.err != nil:
		d.failure(v.err)
	case v.link.Kind == h5.SoftLink:
		d.text(`,"kind":"soft","target":`, v.link.Target)
	case v.link.Kind == h5.ExternalLink:
		d.text(`,"kind":"external","file":`, v.link.File)
		d.text(`,"target":`, v.link.Target)
	case v.object == nil:
		d.put(`,"kind":"other"`)
	default:
		if err := d.object(v, attrs); err != nil {
			return err
		}
	}
	if _, err := d.out.WriteString("}\n"); err != nil {
		return err
	}
	return d.ctx.Err()
}

func (d *jsonDump) object(v *visited, attrs []h5.Attribute) error {
	switch v.object.(type) {
	case *h5.Dataset:
		d.put(`,"kind":"dataset"`)
	case *h5.Datatype:
		d.put(`,"kind":"datatype"`)
	default:
		d.put(`,"kind":"group"`)
	}
	if v.sameAs != "" {
		d.text(`,"same_as":`, v.sameAs)
		return nil
	}
	if dataset, ok := v.object.(*h5.Dataset); ok {
		if err := d.dataset(dataset); err != nil {
			return err
		}
	}
	d.put(`,"attrs":{`)
	separator := ""
	for _, a := range attrs {
		d.text(separator, a.Name)
		d.put(":{")
		d.shape(a.Shape)
		if err := d.attribute(a); err != nil {
			return err
		}
		d.put("}")
		separator = ","
	}
	d.put("}")
	return nil
}

func (d *jsonDump) shape(shape []int) {
	if d.put(`"shape":`); shape == nil {
		d.put("null")
		return
	}
	_, _ = d.out.Write(appendJSONInts(d.out.AvailableBuffer(), shape))
}

func (d *jsonDump) attribute(a h5.Attribute) error {
	if a.Len() == 0 {
		d.put(`,"value":[]`)
		return nil
	}
	values, err := literalSlice(a.Type, a.Len())
	if err == nil {
		err = a.Read(values.Interface())
	}
	if err != nil {
		d.failure(err)
		return nil
	}
	d.put(`,"value":[`)
	err = d.elements(d.encoder(a.Type), values, true)
	d.put("]")
	return err
}

func (d *jsonDump) dataset(dataset *h5.Dataset) error {
	shape, count := dataset.Shape(), dataset.Len()
	if d.limit >= 0 {
		count = min(count, d.limit)
	}
	d.put(",")
	d.shape(shape)
	if count == 0 {
		d.put(`,"value":[]`)
		return nil
	}
	// An error takes the place of the value, so all must prove readable before any is written.
	reader, err := newLeadingReader(d.ctx, dataset, shape, count)
	var only reflect.Value
	if err == nil {
		err = reader.each(func(values reflect.Value) error { only = values; return nil })
	}
	if err != nil {
		d.failure(err)
		return nil
	}
	d.put(`,"value":[`)
	encode, first := d.encoder(dataset.Type()), true
	write := func(values reflect.Value) error {
		defer func() { first = false }()
		return d.elements(encode, values, first)
	}
	if only.Len() == count {
		err = write(only)
	} else {
		err = reader.each(write)
	}
	d.put("]")
	return err
}

// literalSlice returns room for n elements of t, read without h5py's conventions.
func literalSlice(t dtype.Type, n int) (reflect.Value, error) {
	const largestElement = 1 << 30
	if err := dtype.Validate(t); err != nil && dtype.LiteralType(t) == nil {
		return reflect.Value{}, err
	}
	if t.Size() > largestElement {
		return reflect.Value{}, errElementSize
	}
	return reflect.MakeSlice(reflect.SliceOf(dtype.LiteralType(t)), n, n), nil
}
