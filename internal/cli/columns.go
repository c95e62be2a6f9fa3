package cli

import (
	"reflect"
	"strconv"
	"unsafe"

	"github.com/h5/h5/dtype"
)

// tableColumn is a part of an element that has a column of its own.
type tableColumn struct {
	name  string // such as "pos.x" or "v[2]"; empty for the whole element
	t     dtype.Type
	steps []int // the field or index to take at each level
}

// of returns the column's part of an element.
func (c *tableColumn) of(v reflect.Value) reflect.Value {
	for _, i := range c.steps {
		if v.Kind() == reflect.Struct {
			v = v.Field(i)
		} else {
			v = v.Index(i)
		}
	}
	return v
}

// gather returns the column's part of each element of a non-empty slice, which recycle may take back.
func (c *tableColumn) gather(values reflect.Value) reflect.Value {
	first := c.of(values.Index(0))
	column, from, stride := takeSlice(reflect.SliceOf(first.Type()), values.Len()), first.Addr().UnsafePointer(), values.Type().Elem().Size()
	switch number := first.CanInt() || first.CanUint() || first.CanFloat(); {
	case number && first.Type().Size() == 8:
		gatherEvery[uint64](column, from, stride)
	case number && first.Type().Size() == 4:
		gatherEvery[uint32](column, from, stride)
	default:
		for i := range values.Len() {
			column.Index(i).Set(c.of(values.Index(i)))
		}
	}
	return column
}

func gatherEvery[T uint32 | uint64](column reflect.Value, from unsafe.Pointer, stride uintptr) {
	out := unsafe.Slice((*T)(column.UnsafePointer()), column.Len())
	for i := range out {
		out[i] = *(*T)(unsafe.Add(from, uintptr(i)*stride))
	}
}

// columnsOf splits compounds into their members, and arrays into their elements if that gives no more
// than widest columns.
func columnsOf(t dtype.Type, widest int) (columns []tableColumn) {
	add := func(name string, step int, parts []tableColumn) {
		for _, part := range parts {
			if part.name != "" && part.name[0] != '[' {
				part.name = "." + part.name
			}
			columns = append(columns, tableColumn{name + part.name, part.t, append([]int{step}, part.steps...)})
		}
	}
	switch t := t.(type) {
	case *dtype.Compound:
		for i, m := range t.Members {
			add(m.Name, i, columnsOf(m.Type, widest))
		}
	case *dtype.Array:
		parts := columnsOf(t.Elem, widest)
		for i := 0; i < t.Len() && t.Len() <= widest/len(parts); i++ {
			name := ""
			for _, at := range unravel(make([]int, len(t.Dims)), t.Dims, i) {
				name += "[" + strconv.Itoa(at) + "]"
			}
			add(name, i, parts)
		}
	}
	if columns == nil {
		return []tableColumn{{t: t}}
	}
	return columns
}
