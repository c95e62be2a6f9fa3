package cli

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

// exportNPY writes a slab to a file, chunk by chunk, each part where it belongs.
func exportNPY(ctx context.Context, w, stderr io.Writer, s slab) error {
	d, t := s.dataset, s.dataset.Type()
	axes, elem := npyAxes(t)
	shape, perElement := append(s.resultShape(), axes...), elementsIn(axes)
	size, read := t.Size(), readStored
	descr, asStored := npyDescr(elem)
	if !asStored {
		packer, err := newNPYPacker(ctx, s)
		if err != nil {
			return err
		}
		if packer.rounds {
			printf(stderr, "h5: %s: floats wider than float64 are rounded to it\n", escape(d.Path()))
		}
		descr, size = packer.describe(elem)
		size, read = size*perElement, packer.read
	}
	var header bytes.Buffer
	if err := writeNPYHeader(io.MultiWriter(&header, w), descr, shape); err != nil {
		return err
	}
	const largestFile = 1 << 56
	if s.len() > largestFile/size {
		return aboutObject("export", d, errors.New("it is larger than any disk; take a --slice"))
	}

	each, chunk := max(size, memoryPerElement(t)), s.chunk()
	most := taskBytes / each
	if last := len(chunk) - 1; elementsIn(chunk) > inFlightBytes/each {
		most, chunk = inFlightBytes/each, nil
	} else if last >= 0 {
		// A box that spans the last axis is a few long runs in the file.
		spanning := elementsIn(chunk[:last]) * min(s.count[last]+chunk[last], inFlightBytes)
		most = min(max(8*most, spanning), inFlightBytes/2/each)
	}
	bar := newProgress(stderr, "export", s.bytes(math.MaxInt))
	defer bar.clear()
	file := io.NewOffsetWriter(w.(io.WriterAt), int64(header.Len()))
	tasks := orderedTasks{ctx: ctx}
	for from, count := range h5.Boxes(s.count, chunk, most) {
		err := tasks.start(elementsIn(count)*each, func() func() error {
			data, err := read(d, s.part(from, count))
			return func() error {
				if err != nil {
					return err
				}
				defer recycle(data)
				bar.add(elementsIn(count) * t.Size())
				return writeBoxAt(file, data.Bytes(), size, space.Box(from, count), s.count)
			}
		})
		if err != nil {
			return tasks.wait(err)
		}
	}
	return tasks.wait(nil)
}

// writeBoxAt writes the elements of a box, of that size each, to their places in a row-major array.
func writeBoxAt(w io.WriterAt, data []byte, size int, box space.Selection, shape []int) error {
	locator := box.Locator(shape)
	for position := 0; position < box.Len(); {
		runs, covered := locator.Runs(position, box.Len()-position, nil)
		for _, run := range runs {
			for i := range run.Count {
				from := (run.Pos + i*run.PosStep) * size
				if _, err := w.WriteAt(data[from:from+run.Len*size], int64((run.Offset+i*run.OffsetStep)*size)); err != nil {
					return err
				}
			}
		}
		position += covered
	}
	return nil
}

// npyPacker lays out, little-endian and without gaps, the elements that NumPy cannot take as they are stored.
type npyPacker struct {
	longest int  // of the variable-length strings, in characters
	rounds  bool // some floats are too wide
}

// newNPYPacker checks that NumPy has a type for the slab, and reads it once to measure any variable-length strings.
func newNPYPacker(ctx context.Context, s slab) (*npyPacker, error) {
	p, t := &npyPacker{longest: 1}, s.dataset.Type()
	var refused error
	eachLeaf(t, 0, func(leaf dtype.Type, _ int) {
		p.rounds = p.rounds || isWideFloat(leaf)
		if kind := dtype.LiteralType(leaf).Kind(); leaf.Class() == dtype.ClassSequence || kind == reflect.Struct || kind == reflect.Pointer {
			refused = aboutObject("export", s.dataset, fmt.Errorf("a .npy file cannot hold %v, but a .csv file can", leaf))
		}
	})
	if refused != nil || !dtype.HasHeap(t) {
		return p, refused
	}
	return p, s.read(math.MaxInt, func(values reflect.Value, _ int) error {
		defer recycle(values)
		p.measure(values)
		return ctx.Err()
	})
}

func (p *npyPacker) measure(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		p.longest = max(p.longest, utf8.RuneCountInString(v.String()))
	case reflect.Struct:
		for i := range v.NumField() {
			p.measure(v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			p.measure(v.Index(i))
		}
	}
}

// describe returns NumPy's name for t as it is packed, and its size.
func (p *npyPacker) describe(t dtype.Type) (descr string, size int) {
	if re, _, ok := dtype.ComplexParts(t); ok {
		size = 2 * int(dtype.LiteralType(re.Type).Size())
		return fmt.Sprintf("'<c%d'", size), size
	}
	switch t := t.(type) {
	case dtype.Text:
		if t.Variable {
			return fmt.Sprintf("'<U%d'", p.longest), 4 * p.longest
		}
		return fmt.Sprintf("'|S%d'", t.Bytes), t.Bytes
	case *dtype.Array:
		descr, size = p.describe(t.Elem)
		return fmt.Sprintf("(%s, %s)", descr, pythonTuple(t.Dims)), size * t.Len()
	case *dtype.Compound:
		fields := make([]string, len(t.Members))
		for i, m := range t.Members {
			member, n := p.describe(m.Type)
			fields[i], size = npyField(m.Name, member), size+n
		}
		return "[" + strings.Join(fields, ", ") + "]", size
	}
	if t.Class() != dtype.ClassOpaque && !dtype.IsBool(t) {
		t, _ = dtype.For(dtype.LiteralType(t))
	}
	descr, _ = npyDescr(t)
	return descr, t.Size()
}

// read returns the selected elements, packed, as bytes.
func (p *npyPacker) read(d *h5.Dataset, sel space.Selection) (reflect.Value, error) {
	values, err := readElements(d, sel)
	if err != nil {
		return values, err
	}
	defer recycle(values)
	b, pack := takeSlice(reflect.TypeFor[[]byte](), 0).Bytes(), p.appenderFor(d.Type())
	for i := range values.Len() {
		b = pack(b, values.Index(i))
	}
	return reflect.ValueOf(b), nil
}

func (p *npyPacker) appenderFor(t dtype.Type) appender {
	_, size := p.describe(t)
	switch t := t.(type) {
	case dtype.Text:
		return func(b []byte, v reflect.Value) []byte {
			end := len(b) + size
			if t.Variable {
				for _, r := range v.String() {
					b = binary.LittleEndian.AppendUint32(b, uint32(r))
				}
			} else {
				b = append(b, v.String()...)
			}
			return append(b, make([]byte, max(end-len(b), 0))...)[:end]
		}
	case dtype.Opaque:
		return func(b []byte, v reflect.Value) []byte { return append(b, v.Bytes()...) }
	case *dtype.Array:
		elem := p.appenderFor(t.Elem)
		return func(b []byte, v reflect.Value) []byte {
			for i := range v.Len() {
				b = elem(b, v.Index(i))
			}
			return b
		}
	case *dtype.Compound:
		order, members := make([]int, len(t.Members)), make([]appender, len(t.Members))
		for i, m := range t.Members {
			order[i], members[i] = i, p.appenderFor(m.Type)
		}
		if re, _, ok := dtype.ComplexParts(t); ok && re.Name != t.Members[0].Name {
			order = []int{1, 0}
		}
		return func(b []byte, v reflect.Value) []byte {
			for _, i := range order {
				b = members[i](b, v.Field(i))
			}
			return b
		}
	}
	return func(b []byte, v reflect.Value) []byte {
		b, _ = binary.Append(b, binary.LittleEndian, v.Addr().Interface()) // every sized number works
		return b
	}
}
