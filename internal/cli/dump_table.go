package cli

import (
	"io"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/h5/h5/dtype"
)

// valueTable lays out a slab for people. An element with members has a row, and they have columns.
// Otherwise the last axis runs across, if there are several. Rows are labelled with their index in the dataset.
type valueTable struct {
	slab       slab
	cells      []tableCell // the parts of one element
	across     int         // the axis that runs across, or -1
	labelWidth int
}

type tableCell struct {
	tableColumn
	append appender
	width  int
	left   bool // aligned to the left, as text is
}

// newValueTable sizes the columns for the first elements of s, but no more than limit.
func newValueTable(x *texts, s slab, limit int) (*valueTable, error) {
	const widestArray, sample, widestCell = 8, 1000, 40
	t := &valueTable{slab: s, across: -1}
	if _, err := sliceTypeOf(s.dataset.Type()); err != nil {
		return nil, aboutObject("read", s.dataset, err)
	}
	for _, c := range columnsOf(s.dataset.Type(), widestArray) {
		c.name = escape(c.name)
		left := !isRealNumber(c.t) || c.t.Class() == dtype.ClassEnum
		t.cells = append(t.cells, tableCell{c, x.appenderFor(c.t), utf8.RuneCountInString(c.name), left})
	}
	if len(s.kept) > 1 && len(t.cells[0].steps) == 0 {
		t.across = s.kept[len(s.kept)-1]
		t.cells[0].width = len(strconv.Itoa(t.highest(t.across)))
	}
	highest := make([]int, len(s.count))
	for axis := range highest {
		highest[axis] = t.highest(axis)
	}
	t.labelWidth = len(t.appendLabel(nil, highest))

	var text []byte
	return t, s.read(min(sample, limit), func(values reflect.Value, _ int) error {
		for i := range values.Len() {
			for j := range t.cells {
				c := &t.cells[j]
				text = c.append(text[:0], c.of(values.Index(i)))
				c.width = max(c.width, min(utf8.RuneCount(text), widestCell))
			}
		}
		return nil
	})
}

// highest returns the largest index along an axis.
func (t *valueTable) highest(axis int) int {
	s := &t.slab
	return max(s.start[axis], s.start[axis]+(s.count[axis]-1)*s.step[axis])
}

// perRow returns the number of elements in a row.
func (t *valueTable) perRow() int {
	if t.across < 0 {
		return 1
	}
	return t.slab.count[t.across]
}

// cutToFit drops the columns that a screen has no room for, and returns the number of elements in that many rows.
func (t *valueTable) cutToFit(width, rows int) int {
	if t.across >= 0 {
		t.slab.count = slices.Clone(t.slab.count)
		t.slab.count[t.across] = min(t.perRow(), max((width-t.labelWidth)/(t.cells[0].width+2), 1))
	}
	return rows * t.perRow()
}

func (t *valueTable) appendLabel(b []byte, index []int) []byte {
	if len(index) == 0 {
		return b
	}
	b = append(b, "  ["...)
	for axis, i := range index {
		if axis > 0 {
			b = append(b, ", "...)
		}
		if axis == t.across {
			b = append(b, ':')
		} else {
			b = strconv.AppendInt(b, int64(i), 10)
		}
	}
	return append(b, ']')
}

// printHeader names the columns, if there are several.
func (t *valueTable) printHeader(w io.Writer) {
	const mostNumbered = 1000
	b := appendSpaces(nil, t.labelWidth)
	switch {
	case t.across >= 0:
		n := min(t.perRow(), mostNumbered)
		for i := range n {
			index := t.slab.start[t.across] + i*t.slab.step[t.across]
			b = t.cells[0].align(strconv.AppendInt(append(b, "  "...), int64(index), 10), len(b)+2, i == n-1)
		}
	case len(t.cells[0].steps) > 0:
		for i, c := range t.cells {
			b = c.align(append(append(b, "  "...), c.name...), len(b)+2, i == len(t.cells)-1)
		}
	default:
		return
	}
	printf(w, "%s\n", faint.Sprint(string(b)))
}

// print prints the rows that hold the first limit elements, and returns how many elements that was.
func (t *valueTable) print(c *console, limit int) (int, error) {
	s, perRow := t.slab, t.perRow()
	limit = min(limit, s.len())
	return limit, s.writeText(c.ctx, c, c.bar, limit, func(b []byte, values reflect.Value, position int) []byte {
		index, column := make([]int, len(s.count)), position%perRow
		for i := range values.Len() {
			if column == 0 {
				for axis, at := range unravel(index, s.count, position+i) {
					index[axis] = s.start[axis] + at*s.step[axis]
				}
				from := len(b)
				b = t.appendLabel(b, index)
				b = appendSpaces(b, t.labelWidth-(len(b)-from))
			}
			column++
			element, ends := values.Index(i), column == perRow || position+i+1 == limit
			for j := range t.cells {
				c := &t.cells[j]
				b = c.align(c.append(append(b, ' ', ' '), c.of(element)), len(b)+2, ends && j == len(t.cells)-1)
			}
			if ends {
				b, column = append(b, '\n'), 0
			}
		}
		return b
	})
}

// align pads the text in b[from:] to the cell's width. Nothing trails the last cell of a row.
func (c *tableCell) align(b []byte, from int, last bool) []byte {
	if c.left {
		if last {
			return b
		}
		return appendSpaces(b, c.width-utf8.RuneCount(b[from:]))
	}
	gap, end := c.width-(len(b)-from), len(b)
	if gap > 0 {
		b = appendSpaces(b, gap)
		copy(b[from+gap:], b[from:end])
		appendSpaces(b[:from], gap)
	}
	return b
}

func appendSpaces(b []byte, n int) []byte {
	for range n {
		b = append(b, ' ')
	}
	return b
}
