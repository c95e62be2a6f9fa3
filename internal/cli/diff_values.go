package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

// mismatches are the differing elements of a dataset or attribute, or of a box of it.
type mismatches struct {
	count big.Int
	first []mismatch // in row-major order
	err   error
}

type mismatch struct {
	index []int
	text  string
}

// elementSource reads the elements that are being compared, as they are stored or as Go values.
type elementSource struct {
	t              dtype.Type
	stored, values func() (reflect.Value, error)
}

func (d *differ) attribute(where string, a, b h5.Attribute) error {
	if alike, err := d.form(where, a.Type, b.Type, a.Shape, b.Shape); !alike || err != nil || a.Len() == 0 {
		return err
	}
	source := func(a h5.Attribute) elementSource {
		stored := func() (reflect.Value, error) {
			raw := make(dtype.Raw, a.Len()*a.Type.Size())
			return reflect.ValueOf(raw), a.Read(raw)
		}
		return elementSource{a.Type, stored, func() (reflect.Value, error) { return readAttrElements(a) }}
	}
	m := d.compare(source(a), source(b), make([]int, len(a.Shape)), a.Shape, new(atomic.Bool))
	return d.tasks.then(func() error { return d.reportValues(where, m, a.Shape) })
}

func (d *differ) datasetValues(a, b *h5.Dataset) error {
	heldA, errA := holdingsOf(a)
	heldB, errB := holdingsOf(b)
	total := &mismatches{err: cmp.Or(errA, errB)}
	each := max(memoryPerElement(a.Type()), memoryPerElement(b.Type()))
	source := func(d *h5.Dataset, sel space.Selection) elementSource {
		return elementSource{
			d.Type(),
			func() (reflect.Value, error) { return readStored(d, sel) },
			func() (reflect.Value, error) { return readElements(d, sel) },
		}
	}

	sparse := heldA.sparse && heldB.sparse
	passes := []iter.Seq2[[]int, []int]{heldA.boxes(each), heldA.outside(heldB.boxes(each))}
	if !sparse {
		heldA.sparse, heldA.chunk = false, commonChunk(a, b, each)
		passes = []iter.Seq2[[]int, []int]{heldA.boxes(each)}
	}
	compared, unalike := 0, new(atomic.Bool)
	for _, boxes := range passes {
		for start, size := range boxes {
			if total.err != nil || d.quiet && total.count.Sign() > 0 {
				break
			}
			sel := space.Box(start, size)
			compared += sel.Len()
			err := d.tasks.start(2*sel.Len()*each, func() func() error {
				m := d.compare(source(a, sel), source(b, sel), start, size, unalike)
				return func() error {
					d.bar.add(sel.Len() * a.Type().Size())
					total.merge(m, d.limit)
					return nil
				}
			})
			if err != nil {
				return err
			}
		}
	}
	return d.tasks.then(func() error {
		if sparse && total.err == nil {
			// What neither dataset stores holds one value in each.
			m := d.compare(source(a, oneElement(heldA.unwritten())), source(b, oneElement(heldB.unwritten())), nil, nil, unalike)
			rest := bigVolume(heldA.shape, 1)
			m.count.Mul(&m.count, rest.Sub(rest, big.NewInt(int64(compared))))
			for i := range m.first {
				m.first[i].text = "where unwritten: " + m.first[i].text
			}
			total.merge(m, d.limit)
		}
		return d.reportValues(a.Path(), total, heldA.shape)
	})
}

// commonChunk returns a box that spans a chunk of each dataset, if memory allows, so that few are decoded twice.
func commonChunk(a, b *h5.Dataset, elementBytes int) []int {
	x, y := a.Chunks(), b.Chunks()
	if x == nil || y == nil {
		return slices.Concat(x, y)
	}
	both, shape := slices.Clone(x), a.Shape()
	for i := range both {
		both[i] = max(min(max(x[i], y[i]), shape[i]), 1)
	}
	if bigVolume(both, elementBytes).Cmp(big.NewInt(inFlightBytes/2)) > 0 {
		return x
	}
	return both
}

func (m *mismatches) merge(other *mismatches, limit int) {
	m.count.Add(&m.count, &other.count)
	m.first, m.err = append(m.first, other.first...), cmp.Or(m.err, other.err)
	if limit >= 0 && len(m.first) > limit {
		m.sort()
		m.first = m.first[:limit]
	}
}

func (m *mismatches) sort() {
	slices.SortFunc(m.first, func(a, b mismatch) int { return slices.Compare(a.index, b.index) })
}

// compare pairs off the elements of a box. It is safe for concurrent use. Equal bytes settle the matter
// quickly, but once unalike says that a box of plain numbers had others, trying would only read them twice.
func (d *differ) compare(a, b elementSource, start, size []int, unalike *atomic.Bool) *mismatches {
	m := new(mismatches)
	read := func(a, b func() (reflect.Value, error)) (x, y reflect.Value) {
		if x, m.err = a(); m.err == nil {
			y, m.err = b()
		}
		return x, y
	}
	var storedA, storedB []byte
	if !unalike.Load() && dtype.Equal(a.t, b.t) && !dtype.HasHeap(a.t) && !dtype.HasRefs(a.t) {
		x, y := read(a.stored, b.stored)
		defer recycle(x)
		defer recycle(y)
		if m.err != nil || bytes.Equal(x.Bytes(), y.Bytes()) {
			return m
		}
		storedA, storedB = x.Bytes(), y.Bytes()
		unalike.Store(isRealNumber(a.t) && !isWideFloat(a.t))
	}
	x, y := read(a.values, b.values)
	defer recycle(x)
	defer recycle(y)
	if m.err != nil {
		return m
	}
	count, equal := 0, d.elementsEqual(a.t, b.t, x, y)
	if storedA != nil && !unalike.Load() {
		equal = d.withStoredBytes(equal, a.t, storedA, storedB)
	}
	textA, textB := d.texts[0].appenderFor(a.t), d.texts[1].appenderFor(b.t)
	for i := range x.Len() {
		if equal(i) {
			continue
		}
		if count++; d.limit < 0 || count <= d.limit {
			index := unravel(make([]int, len(size)), size, i)
			for axis := range index {
				index[axis] += start[axis]
			}
			text := textB(append(textA(nil, x.Index(i)), " vs "...), y.Index(i))
			m.first = append(m.first, mismatch{index, string(text)})
		}
	}
	m.count.SetInt64(int64(count))
	return m
}

func (d *differ) reportValues(where string, m *mismatches, shape []int) error {
	switch {
	case m.err != nil:
		return d.report(where, cannotCompare(m.err))
	case m.count.Sign() == 0:
		return nil
	case len(shape) == 0 && len(m.first) == 1:
		return d.report(where, m.first[0].text)
	}
	var what strings.Builder
	fmt.Fprintf(&what, "%v of %v elements differ", &m.count, bigVolume(shape, 1))
	m.sort()
	for _, e := range m.first {
		if what.WriteString("\n  "); len(e.index) > 0 {
			what.Write(append(appendIndex(nil, e.index), "  "...))
		}
		what.WriteString(e.text)
	}
	return d.report(where, what.String())
}
