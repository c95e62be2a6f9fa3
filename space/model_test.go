package space_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/h5/h5/space"
)

// A sample is a selection beside its model: the row-major offset of each element, in order.
type sample struct {
	space.Selection
	want []int
}

// An array draws random selections within its shape.
type array struct {
	*rand.Rand
	shape []int
}

// eachArray runs fn on seeded arrays, from long lines to small arrays of rank 5.
func eachArray(t *testing.T, seeds int, fn func(a array)) {
	t.Helper()
	seed := 0
	defer func() {
		if seed < seeds {
			t.Logf("failed at seed %d", seed)
		}
	}()
	for ; seed < seeds; seed++ {
		a := array{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
		rank := []int{1, 1, 2, 2, 2, 3, 3, 4, 5}[seed%9]
		a.shape = a.draw(rank, []int{1: 700, 50, 14, 7, 5}[rank])
		fn(a)
	}
}

// draw returns n numbers from 1 to most.
func (a array) draw(n, most int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = 1 + a.IntN(most)
	}
	return values
}

func product(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

func coordOf(offset int, shape []int) []int {
	coord := make([]int, len(shape))
	for i, size := range slices.Backward(shape) {
		coord[i], offset = offset%size, offset/size
	}
	return coord
}

func offsetOf(coord, shape []int) (offset int) {
	for i, x := range coord {
		offset = offset*shape[i] + x
	}
	return offset
}

// cross returns the offsets of every combination of per-axis coordinates, last axis fastest.
func cross(axes [][]int, shape []int) []int {
	offsets := []int{0}
	for i, axis := range axes {
		var next []int
		for _, offset := range offsets {
			for _, x := range axis {
				next = append(next, offset*shape[i]+x)
			}
		}
		offsets = next
	}
	return offsets
}

func slabOffsets(start, stride, count, block, shape []int) []int {
	axes := make([][]int, len(shape))
	for i := range axes {
		for j := range count[i] * block[i] {
			axes[i] = append(axes[i], start[i]+j/block[i]*stride[i]+j%block[i])
		}
	}
	return cross(axes, shape)
}

func boxOffsets(start, size, shape []int) []int {
	one := slices.Repeat([]int{1}, len(shape))
	return slabOffsets(start, one, one, size, shape)
}

func (a array) box(most int) sample {
	var start, size []int
	for _, n := range a.shape {
		width := 1 + a.IntN(min(n, most))
		if most >= n && a.IntN(3) == 0 {
			width = n
		}
		start, size = append(start, a.IntN(n-width+1)), append(size, width)
	}
	return sample{space.Box(start, size), boxOffsets(start, size, a.shape)}
}

func (a array) hyperslab() sample {
	var start, stride, count, block []int
	for _, n := range a.shape {
		width := 1 + a.IntN(min(n, 3))
		step := width + a.IntN(4)
		if a.IntN(6) == 0 {
			width, step = 1+a.IntN(1+n/8), 1+n/8+a.IntN(9)
		}
		first := a.IntN((n-width)/3 + 1)
		most := (n-width-first)/step + 1
		start, stride = append(start, first), append(stride, step)
		count, block = append(count, most-a.IntN(most)/2), append(block, width)
	}
	return sample{space.Hyperslab(start, stride, count, block), slabOffsets(start, stride, count, block, a.shape)}
}

func (a array) points(n int) sample {
	var coords, want []int
	for range n {
		want = append(want, a.IntN(product(a.shape)))
	}
	if a.IntN(4) == 0 {
		slices.Sort(want)
	}
	for _, offset := range want {
		coords = append(coords, coordOf(offset, a.shape)...)
	}
	return sample{space.Points(len(a.shape), coords), want}
}

func sortedSet(offsets []int) []int { return slices.Compact(slices.Sorted(slices.Values(offsets))) }

func combineModels(x, y []int, keep func(inX, inY bool) bool) []int {
	x, y = sortedSet(x), sortedSet(y)
	return slices.DeleteFunc(sortedSet(slices.Concat(x, y)), func(offset int) bool {
		_, inX := slices.BinarySearch(x, offset)
		_, inY := slices.BinarySearch(y, offset)
		return !keep(inX, inY)
	})
}

func (a array) manyBoxes(n int) sample {
	var boxes []space.Selection
	var want []int
	for range n {
		box := a.box(2)
		boxes, want = append(boxes, box.Selection), append(want, box.want...)
	}
	return sample{space.Union(boxes...), sortedSet(want)}
}

// any returns a selection of any kind, made by operations nested up to depth deep.
func (a array) any(depth int) sample {
	if depth == 0 {
		switch a.IntN(12) {
		case 0, 1:
			return a.box(1000)
		case 2:
			return a.points(a.IntN(200))
		case 3:
			return a.slice()
		case 4:
			return a.manyBoxes(a.IntN(300))
		}
		return a.hyperslab()
	}
	x, y := a.any(a.IntN(depth)), a.any(a.IntN(depth))
	switch a.IntN(5) {
	case 0:
		return sample{space.Union(x.Selection, y.Selection), sortedSet(slices.Concat(x.want, y.want))}
	case 1:
		return sample{space.Intersect(x.Selection, y.Selection), combineModels(x.want, y.want, func(p, q bool) bool { return p && q })}
	case 2:
		return sample{space.Subtract(x.Selection, y.Selection), combineModels(x.want, y.want, func(p, q bool) bool { return p && !q })}
	case 3:
		return sample{space.Xor(x.Selection, y.Selection), combineModels(x.want, y.want, func(p, q bool) bool { return p != q })}
	}
	return sample{space.Concat(x.Selection, y.Selection), slices.Concat(x.want, y.want)}
}

// expand lists the offset and position of each element in runs, checking what Run promises.
func expand(t *testing.T, runs []space.Run) (offsets, positions []int) {
	t.Helper()
	for _, r := range runs {
		if r.Len < 1 || r.Count < 1 || r.OffsetStep < r.Len || r.PosStep < r.Len {
			t.Fatalf("malformed run %+v", r)
		}
		for i := range r.Count * r.Len {
			offsets = append(offsets, r.Offset+i/r.Len*r.OffsetStep+i%r.Len)
			positions = append(positions, r.Pos+i/r.Len*r.PosStep+i%r.Len)
		}
	}
	return offsets, positions
}

// offsetsOf lists the elements of s in order.
func offsetsOf(t *testing.T, s space.Selection, shape []int) []int {
	t.Helper()
	if err := s.Check(shape); err != nil {
		t.Fatal(err)
	}
	locator := s.Locator(shape)
	runs, _ := locator.Runs(0, s.Len(), make([]space.Run, s.Len()))
	offsets, _ := expand(t, runs)
	return offsets
}

func runsOf(p space.Part, batch int) (all []space.Run) {
	p.Runs(make([]space.Run, batch), func(runs []space.Run) bool {
		all = append(all, runs...)
		return true
	})
	return all
}

func equal(t *testing.T, what string, got, want []int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}
