package cli

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"math"
	"reflect"
	"sync"

	"github.com/h5/h5"
)

// dumpJSON writes the whole of f as JSON lines. A limit below zero is none. It goes on past what it
// cannot read, and then returns the first such error.
func dumpJSON(ctx context.Context, w io.Writer, f *h5.File, limit int) error {
	d := jsonDump{ctx: ctx, out: bufio.NewWriterSize(w, 64<<10), limit: limit}
	if limit < 0 {
		d.limit = math.MaxInt
	}
	// References may point forwards, so the first one costs a walk of its own.
	d.paths = sync.OnceValue(func() map[int]string {
		paths := map[int]string{}
		for e := range walkTree(f.Group, -1) {
			if e.object != nil && e.sameAs == "" {
				paths[e.object.Ref().Addr] = e.path
			}
		}
		return paths
	})
	for e := range walkTree(f.Group, -1) {
		if err := d.line(e); err != nil {
			return err
		}
	}
	return cmp.Or(d.out.Flush(), d.unreadable)
}

// jsonDump writes the lines. Its writer keeps the first error, which the end of each line reports.
type jsonDump struct {
	ctx        context.Context
	out        *bufio.Writer
	limit      int
	paths      func() map[int]string // of the first visit, by address
	unreadable error
}

func (d *jsonDump) put(text string) { _, _ = d.out.WriteString(text) }

// text writes prefix and then a string.
func (d *jsonDump) text(prefix, value string) {
	d.put(prefix)
	_, _ = d.out.Write(appendJSONText(d.out.AvailableBuffer(), value))
}

func (d *jsonDump) failure(err error) {
	d.text(`,"error":`, err.Error())
	d.unreadable = cmp.Or(d.unreadable, err)
}

func (d *jsonDump) line(e treeEntry) error {
	var attrs []h5.Attribute
	if e.err == nil && e.object != nil && e.sameAs == "" {
		attrs, e.err = gather(e.object.Attrs(h5.ByName))
	}
	if d.text(`{"path":`, e.path); e.err == nil {
		d.text(`,"kind":`, kindOf(e.link, e.object))
	}
	switch {
	case e.err != nil:
		d.failure(e.err)
	case e.link.Kind == h5.ExternalLink:
		d.text(`,"file":`, e.link.File)
		fallthrough
	case e.link.Kind == h5.SoftLink:
		d.text(`,"target":`, e.link.Target)
	case e.sameAs != "":
		d.text(`,"same_as":`, e.sameAs)
	case e.object != nil:
		if dataset, ok := e.object.(*h5.Dataset); ok {
			if err := d.dataset(dataset); err != nil {
				return err
			}
		}
		d.attributes(attrs)
	}
	_, err := d.out.WriteString("}\n")
	return cmp.Or(err, d.ctx.Err())
}

func (d *jsonDump) shape(prefix string, shape []int) {
	if d.put(prefix); shape == nil {
		d.put("null")
		return
	}
	_, _ = d.out.Write(appendJSONInts(d.out.AvailableBuffer(), shape))
}

func (d *jsonDump) attributes(attrs []h5.Attribute) {
	d.put(`,"attrs":{`)
	separator := ""
	for _, a := range attrs {
		d.text(separator, a.Name)
		d.shape(`:{"shape":`, a.Shape)
		if a.Len() == 0 {
			d.put(`,"value":[]`)
		} else if values, err := readAttrElements(a); err != nil {
			d.failure(err)
		} else {
			d.value(d.encoder(a.Type), values)
		}
		d.put("}")
		separator = ","
	}
	d.put("}")
}

func (d *jsonDump) value(element appender, values reflect.Value) {
	d.put(`,"value":`)
	_, _ = d.out.Write(jsonList(element)(d.out.AvailableBuffer(), values))
}

// dataset returns only the errors that end the dump.
func (d *jsonDump) dataset(dataset *h5.Dataset) error {
	s, err := parseSlab(dataset, "")
	if err != nil {
		return err
	}
	d.shape(`,"shape":`, s.shape)
	count := min(s.len(), d.limit)
	if count == 0 || s.shape == nil {
		d.put(`,"value":[]`)
		return nil
	}
	// An error takes the place of the value, so all must prove readable before any is written.
	encode, written := d.encoder(dataset.Type()), false
	err = s.read(count, func(values reflect.Value, _ int) error {
		defer recycle(values)
		if written = values.Len() == count && count <= taskBytes/16; written {
			d.value(encode, values)
		}
		return d.ctx.Err()
	})
	if err != nil && d.ctx.Err() == nil {
		d.failure(err)
		return nil
	}
	if err != nil || written {
		return err
	}
	d.put(`,"value":[`)
	err = s.writeText(d.ctx, d.out, nil, count, func(b []byte, values reflect.Value, position int) []byte {
		if position > 0 {
			b = append(b, ',')
		}
		return appendJSONItems(b, encode, values)
	})
	d.put("]")
	return err
}
