package h5_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
)

func TestTransfersAgreeWithAPlainArray(t *testing.T) { everywhere(t, propertySuite, 1, 2, 3, 5) }

// propertySuite runs random histories of transfers. Every rank draws the same numbers, so each
// knows what the others write and keeps the whole model.
func propertySuite(c *comm.Comm, s site) {
	path := s.path(c, "property")
	f := must(h5.Create(path, s.options(c)...))
	for seed := range s.histories {
		h := history{c: c, site: s, Rand: rand.New(rand.NewPCG(uint64(seed), uint64(c.Size()))), name: "d" + strconv.Itoa(seed)}
		h.create(f, seed%20 == 0)
		for range 6 {
			switch h.IntN(8) {
			case 0:
				try(f.Flush())
				h.read(h5.TransferOption{})
			case 1:
				try(f.Close())
				f = must(h5.Open(path, s.options(c, h5.ReadWrite())...))
				h.d = must(f.OpenDataset(h.name))
			case 2:
				h.resize()
			case 3:
				h.read(h.collective())
			default:
				h.write()
			}
		}
		h.read(h.collective())
		if !h.text {
			expect(c, path, h.name, h.model)
		}
	}
	try(f.Close())
}

type history struct {
	*rand.Rand
	c     *comm.Comm
	site  site
	d     *h5.Dataset
	name  string
	about string
	shape []int
	model []int32
	fill  int32
	text  bool // the values are stored as strings
	grows bool
}

func volume(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

func (h *history) create(f *h5.File, large bool) {
	var chunk, most []int
	rank := 1 + h.IntN(3)
	for range rank {
		size := 1 + h.IntN(12)
		if large {
			size += []int{700_000, 830, 85}[rank-1]
		}
		h.shape, most = append(h.shape, size), append(most, h5.Unlimited)
		chunk = append(chunk, 1+h.IntN(size+1))
		if large {
			chunk[len(chunk)-1] += size / 8
		}
	}
	t := []dtype.Type{dtype.Int32, dtype.Int32, dtype.Float64, dtype.WithOrder(dtype.Int64, dtype.BigEndian), dtype.String}[h.IntN(5)]
	if large && t == dtype.String {
		t = dtype.Int32
	}
	h.text = t == dtype.String
	var opts []h5.DatasetOption
	if !h.text && h.IntN(3) == 0 {
		h.fill = -5
		opts = append(opts, h5.Fill(h.fill))
	}
	layout := h.IntN(8)
	switch {
	case layout == 0 && !large:
		opts = append(opts, h5.Compact())
	case layout == 1:
		opts = append(opts, h5.Sparse())
	case layout >= 4:
		opts = append(opts, h5.Chunks(chunk...))
		if h.grows = h.IntN(2) == 0; h.grows {
			opts = append(opts, h5.MaxShape(most...))
		}
		if layout >= 6 {
			opts = append(opts, h5.Filters(filter.Shuffle(), filter.Gzip(1)))
		}
	}
	h.d = must(f.CreateDataset(h.name, t, h.shape, opts...))
	h.about = fmt.Sprintf("%s (%v %v, %s %v, %d filters)", h.name, t, h.shape, h.d.Layout(), h.d.Chunks(), len(h.d.Filters()))
	h.model = slices.Repeat([]int32{h.fill}, volume(h.shape))
}

// slab returns a random hyperslab, and a test for its members that does not use package space.
func (h *history) slab(shape []int) (space.Selection, func(offset int) bool) {
	n := len(shape)
	start, stride, count, block := make([]int, n), make([]int, n), make([]int, n), make([]int, n)
	for i, size := range shape {
		if stride[i], count[i], block[i] = size, 1, size; size == 0 || h.IntN(3) == 0 {
			stride[i] = max(size, 1)
			continue
		}
		start[i] = h.IntN(size)
		block[i] = 1 + h.IntN(min(size-start[i], []int{2, size}[h.IntN(2)]))
		stride[i] = block[i] + h.IntN(3)
		count[i] = 1 + h.IntN((size-start[i]-block[i])/stride[i]+1)
	}
	return space.Hyperslab(start, stride, count, block), func(offset int) bool {
		for i := n - 1; i >= 0; i-- {
			at := offset%shape[i] - start[i]
			if offset /= shape[i]; at < 0 || at/stride[i] >= count[i] || at%stride[i] >= block[i] {
				return false
			}
		}
		return true
	}
}

// selection returns a random selection and the offsets of its elements, in order.
func (h *history) selection(shape []int) (sel space.Selection, offsets []int) {
	total := volume(shape)
	kind := h.IntN(6)
	if total == 0 || kind == 0 && h.IntN(2) == 0 {
		return space.None(), nil
	}
	if kind == 0 {
		var coords []int
		for range 1 + h.IntN(20) {
			offset := h.IntN(total)
			offsets = append(offsets, offset)
			coords = append(coords, coordinates(offset, shape)...)
		}
		return space.Points(len(shape), coords), offsets
	}
	sel, member := h.slab(shape)
	if other, inOther := h.slab(shape); kind <= 2 {
		inFirst := member
		if kind == 1 {
			sel, member = space.Union(sel, other), func(i int) bool { return inFirst(i) || inOther(i) }
		} else {
			sel, member = space.Subtract(sel, other), func(i int) bool { return inFirst(i) && !inOther(i) }
		}
	}
	for i := range total {
		if member(i) {
			offsets = append(offsets, i)
		}
	}
	return sel, offsets
}

func coordinates(offset int, shape []int) []int {
	coords := make([]int, len(shape))
	for i := len(shape) - 1; i >= 0; i-- {
		coords[i], offset = offset%shape[i], offset/shape[i]
	}
	return coords
}

// memory returns the length of a buffer, an option that selects n of its elements, and their offsets.
func (h *history) memory(n int) (length int, option h5.TransferOption, offset func(int) int) {
	width := 1 + h.IntN(7)
	switch kind := h.IntN(3); {
	case kind == 0 || n == 0:
		return n, option, func(i int) int { return i }
	case kind == 1:
		return 2*n + 1, h5.Memory([]int{2*n + 1}, space.Hyperslab([]int{1}, []int{2}, []int{n}, nil)), func(i int) int { return 2*i + 1 }
	}
	shape := []int{n/width + 1, width + 2}
	sel := space.Union(space.Box([]int{0, 1}, []int{n / width, width}), space.Box([]int{n / width, 1}, []int{1, n % width}))
	return volume(shape), h5.Memory(shape, sel), func(i int) int { return i/width*shape[1] + i%width + 1 }
}

func (h *history) collective() h5.TransferOption {
	return []h5.TransferOption{h5.Collective(), h5.Direct(), h5.TwoPhase(1), h5.TwoPhase(3)}[h.IntN(4)]
}

// write has every rank write a selection. They may overlap, because a value depends only on its place.
func (h *history) write() {
	mode, independent := h.collective(), h.IntN(2) == 0
	if independent {
		mode = h5.TransferOption{}
	}
	salt := h.Int32N(1 << 20)
	if h.site.incoherent { // after the others' earlier reads and writes
		try(h.d.File().WriteAll(nil))
	} else {
		try(h.c.Barrier())
	}
	for rank := range h.c.Size() {
		sel, offsets := h.selection(h.shape)
		length, memory, at := h.memory(len(offsets))
		buf := make([]int32, length)
		for i, offset := range offsets {
			h.model[offset] = salt + int32(offset)
			buf[at(i)] = h.model[offset]
		}
		if rank == h.c.Rank() {
			try(h.d.Write(h.stored(buf), h5.At(sel), memory, mode))
			if independent {
				assertEqual(h.about+" own write", h.fetch(length, h5.At(sel), memory), buf)
			}
		}
	}
}

func (h *history) stored(values []int32) any {
	if !h.text {
		return values
	}
	text := make([]string, len(values))
	for i, v := range values {
		text[i] = strconv.Itoa(int(v))
	}
	return text
}

func (h *history) fetch(length int, opts ...h5.TransferOption) []int32 {
	values := make([]int32, length)
	if !h.text {
		try(h.d.Read(values, opts...))
		return values
	}
	text := make([]string, length)
	try(h.d.Read(text, opts...))
	for i, s := range text {
		if s != "" {
			values[i] = int32(must(strconv.Atoi(s)))
		}
	}
	return values
}

func (h *history) read(mode h5.TransferOption) {
	for rank := range h.c.Size() {
		sel, offsets := h.selection(h.shape)
		length, memory, at := h.memory(len(offsets))
		if rank != h.c.Rank() {
			continue
		}
		want := make([]int32, length)
		for i, offset := range offsets {
			want[at(i)] = h.model[offset]
		}
		assertEqual(h.about+" read", h.fetch(length, h5.At(sel), memory, mode), want)
	}
}

// resize changes the shape, or appends uneven numbers of rows.
func (h *history) resize() {
	if !h.grows {
		return
	}
	shape := slices.Clone(h.shape)
	if row := volume(shape[1:]); h.IntN(2) == 0 && row > 0 {
		var mine []int32
		var start int
		for rank := range h.c.Size() {
			rows := h.IntN(4)
			added := make([]int32, rows*row)
			for i := range added {
				added[i] = h.Int32N(1000)
			}
			if rank == h.c.Rank() {
				mine, start = added, h.shape[0]
			}
			h.model, h.shape[0] = append(h.model, added...), h.shape[0]+rows
		}
		mode := []h5.TransferOption{{}, h.collective()}[h.IntN(2)]
		got := must(h.d.Append(h.stored(mine), mode))
		assert(got == start && slices.Equal(h.d.Shape(), h.shape), "%s: appended at %d of %v, want %d of %v", h.about, got, h.d.Shape(), start, h.shape)
		return
	}
	axis := h.IntN(len(shape))
	shape[axis] = max(shape[axis]+h.IntN(9)-4, 0)
	try(h.d.Resize(shape...))
	model := slices.Repeat([]int32{h.fill}, volume(shape))
	inner := volume(shape[axis+1:])
	for outer := range volume(shape[:axis]) {
		copy(model[outer*shape[axis]*inner:][:shape[axis]*inner], h.model[outer*h.shape[axis]*inner:][:h.shape[axis]*inner])
	}
	h.shape, h.model = shape, model
}
