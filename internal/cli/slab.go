package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/h5/h5"
	"github.com/h5/h5/space"
)

// slab is what a NumPy index takes from a dataset: along each axis, count elements from start on, step apart.
type slab struct {
	dataset            *h5.Dataset
	shape              []int // of the dataset
	start, step, count []int
	kept               []int // the axes of the result: those that were not given a plain index
}

func addSliceFlag(cmd *cobra.Command, expr *string) {
	cmd.Flags().StringVarP(expr, "slice", "s", "", "take only `EXPR`, a NumPy index such as '0, 10:20, ::2'")
}

// parseSlab applies a NumPy index to d. An empty one takes everything.
func parseSlab(d *h5.Dataset, expr string) (slab, error) {
	shape := d.Shape()
	s := slab{d, shape, make([]int, len(shape)), slices.Repeat([]int{1}, len(shape)), slices.Clone(shape), nil}
	var items []string
	if expr != "" {
		if _, err := space.Parse(expr, shape); err != nil {
			return s, usagef("--slice of %s, whose shape is %s: %w", d.Path(), shapeText(shape), err)
		}
		items = strings.FieldsFunc(strings.Join(strings.Fields(expr), ""), func(r rune) bool { return strings.ContainsRune(",[]()", r) })
		if i := slices.Index(items, "..."); i >= 0 {
			items = slices.Replace(items, i, i+1, slices.Repeat([]string{":"}, len(shape)-len(items)+1)...)
		}
	}
	for axis := range shape {
		if axis >= len(items) {
			s.kept = append(s.kept, axis)
			continue
		}
		sel, result, err := space.ParseShape(items[axis], shape[axis:axis+1])
		if err != nil {
			return s, usagef("--slice: %w", err)
		}
		if len(result) > 0 {
			s.kept = append(s.kept, axis)
		}
		if s.count[axis] = sel.Len(); sel.Len() > 0 {
			low, span := sel.Bounds()
			s.start[axis], s.step[axis] = low[0], max((span[0]-1)/max(sel.Len()-1, 1), 1)
			if !sel.Ordered() {
				s.start[axis], s.step[axis] = low[0]+span[0]-1, -s.step[axis]
			}
		}
	}
	return s, nil
}

// resultShape returns the shape that NumPy gives the slab.
func (s slab) resultShape() []int {
	shape := make([]int, len(s.kept))
	for i, axis := range s.kept {
		shape[i] = s.count[axis]
	}
	return shape
}

// len returns the number of elements, or the largest int if there are more.
func (s slab) len() int {
	if n := bigVolume(s.count, 1); n.IsInt64() {
		return int(n.Int64())
	}
	return math.MaxInt
}

// part selects a box of the slab, in the slab's order.
func (s slab) part(from, size []int) space.Selection {
	start := make([]int, len(from))
	for i := range from {
		start[i] = s.start[i] + from[i]*s.step[i]
	}
	if len(from) == 0 {
		return space.All(nil)
	} else if slices.Min(s.step) > 0 {
		return space.Hyperslab(start, s.step, size, nil)
	}
	items := make([]string, len(from))
	for i := range items {
		if stop := start[i] + size[i]*s.step[i]; stop >= 0 {
			items[i] = fmt.Sprintf("%d:%d:%d", start[i], stop, s.step[i])
		} else {
			items[i] = fmt.Sprintf("%d::%d", start[i], s.step[i])
		}
	}
	sel, _ := space.Parse(strings.Join(items, ","), s.shape) // the transfer reports any error
	return sel
}

// chunk returns about how many of the slab's elements a chunk holds along each axis, or nil if there are none.
func (s slab) chunk() []int {
	chunk := s.dataset.Chunks()
	for i := range chunk {
		chunk[i] = max(chunk[i]/max(s.step[i], -s.step[i]), 1)
	}
	return chunk
}

// read passes the first limit elements to use, in order and in bounded memory, with the position of the first of each batch.
func (s slab) read(limit int, use func(values reflect.Value, position int) error) error {
	if limit = min(limit, s.len()); limit == 0 {
		return nil
	}
	count, inner := slices.Clone(s.count), 1
	for i := len(count) - 1; i >= 0; i-- {
		count[i] = min(count[i], (limit-1)/inner+1)
		inner = min(inner*count[i], limit)
	}
	// A batch spans whole chunks if memory allows, so that each is decoded once.
	each := memoryPerElement(s.dataset.Type())
	most := taskBytes / each
	if chunk := s.chunk(); len(chunk) > 0 {
		axis := 0
		for axis < len(chunk)-1 && min(chunk[axis], count[axis]) == 1 {
			axis++
		}
		layer := min(chunk[axis], count[axis]) * elementsIn(count[axis+1:])
		most = min(max(most/layer, 1)*layer, inFlightBytes/2/each)
	}
	position := 0
	for from, size := range h5.Boxes(count, nil, most) {
		values, err := readElements(s.dataset, s.part(from, size))
		if err != nil {
			return err
		}
		n := min(values.Len(), limit-position)
		if err := use(values.Slice(0, n), position); err != nil {
			return err
		}
		if position += n; position == limit {
			break
		}
	}
	return nil
}

// writeText writes the first limit elements to w as render appends them, which it does on all cores.
func (s slab) writeText(ctx context.Context, w io.Writer, bar *progress, limit int, render func(b []byte, values reflect.Value, position int) []byte) error {
	const growth = 4 // from elements to their text
	t := s.dataset.Type()
	each := growth * memoryPerElement(t)
	batch := max(taskBytes/each, 1)
	tasks := orderedTasks{ctx: ctx}
	return tasks.wait(s.read(limit, func(values reflect.Value, position int) error {
		for i := 0; i < values.Len(); i += batch {
			some := values.Slice(i, min(i+batch, values.Len()))
			err := tasks.start(some.Len()*each, func() func() error {
				text := render(takeSlice(reflect.TypeFor[[]byte](), 0).Bytes(), some, position+i)
				return func() error {
					defer recycle(reflect.ValueOf(text))
					bar.add(some.Len() * t.Size())
					_, err := w.Write(text)
					return err
				}
			})
			if err != nil {
				return err
			}
		}
		return tasks.then(func() error {
			recycle(values)
			return nil
		})
	}))
}

// bytes returns the stored size of the first limit elements, for a progress bar: -1 if that is too vast.
func (s slab) bytes(limit int) int {
	if n, size := min(limit, s.len()), s.dataset.Type().Size(); n < math.MaxInt/size {
		return n * size
	}
	return -1
}
