package space_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/h5/h5/space"
)

func TestSelectionsMatchTheModel(t *testing.T) {
	eachArray(t, 3000, func(a array) { checkSelection(t, a, a.any(a.IntN(5))) })
}

func checkSelection(t *testing.T, a array, s sample) {
	t.Helper()
	equal(t, "elements", offsetsOf(t, s.Selection, a.shape), s.want)
	set := sortedSet(s.want)
	ordered := slices.Equal(set, s.want)
	if s.Len() != len(s.want) || s.Ordered() != ordered {
		t.Fatalf("%v: Len %d, Ordered %v; want %d, %v", s, s.Len(), s.Ordered(), len(s.want), ordered)
	}
	var boxed []int
	for start, size := range s.Boxes() {
		boxed = append(boxed, boxOffsets(start, size, a.shape)...)
	}
	slices.Sort(boxed)
	equal(t, "Boxes", boxed, set)
	if len(set) == 0 {
		return
	}
	offset, ok := s.Contiguous(a.shape)
	if ok != (ordered && set[len(set)-1]-set[0]+1 == len(set)) || (ok && offset != set[0]) {
		t.Fatalf("%v: Contiguous gives %d, %v for %v", s, offset, ok, s.want)
	}
	if start, stride, count, block, ok := s.Regular(); ok {
		equal(t, "Regular", slabOffsets(start, stride, count, block, a.shape), s.want)
	}
	by := a.draw(len(a.shape), 3)
	larger := slices.Clone(a.shape)
	for i := range larger {
		larger[i] += by[i]
	}
	var moved []int
	axes := make([][]int, len(a.shape))
	for _, offset := range s.want {
		coord := coordOf(offset, a.shape)
		moved = append(moved, offsetOf(coord, larger)+offsetOf(by, larger))
		for i, x := range coord {
			axes[i] = append(axes[i], x)
		}
	}
	equal(t, "Shift", offsetsOf(t, s.Shift(by), larger), moved)
	start, size := s.Bounds()
	for i, axis := range axes {
		equal(t, "Bounds", []int{start[i], start[i] + size[i] - 1}, []int{slices.Min(axis), slices.Max(axis)})
	}
}

func TestFoldedOperationsMatchTheModel(t *testing.T) {
	eachArray(t, 18, func(a array) {
		a.shape[0] *= 4
		var s space.Selection
		in := map[int]bool{}
		for i := range 800 {
			box := a.box(2)
			op := space.Union
			if i%5 == 0 {
				op = func(s ...space.Selection) space.Selection { return space.Subtract(s[0], s[1]) }
			}
			s = op(s, box.Selection)
			for _, offset := range box.want {
				in[offset] = i%5 != 0
			}
		}
		maps.DeleteFunc(in, func(_ int, selected bool) bool { return !selected })
		result := sample{s, slices.Sorted(maps.Keys(in))}
		checkSelection(t, a, result)
		checkSplit(t, a, result)
	})
}

func TestSplitMatchesTheModel(t *testing.T) {
	eachArray(t, 3000, func(a array) { checkSplit(t, a, a.any(a.IntN(4))) })
}

func checkSplit(t *testing.T, a array, s sample) {
	t.Helper()
	var tile, grid []int
	for _, n := range a.shape {
		size := []int{1, 4, n, 1 + a.IntN(n+2)}[a.IntN(4)]
		tile, grid = append(tile, size), append(grid, (n+size-1)/size)
	}
	wantOffsets, wantPositions := map[int][]int{}, map[int][]int{}
	for pos, offset := range s.want {
		index, inner := coordOf(offset, a.shape), make([]int, len(tile))
		for i, size := range tile {
			index[i], inner[i] = index[i]/size, index[i]%size
		}
		key := offsetOf(index, grid)
		wantOffsets[key] = append(wantOffsets[key], offsetOf(inner, tile))
		wantPositions[key] = append(wantPositions[key], pos)
	}
	for range s.Split(tile) {
		break // stopping early must be safe
	}
	var keys []int
	for _, part := range slices.Collect(s.Split(tile)) {
		key := offsetOf(part.Tile, grid)
		keys = append(keys, key)
		offsets, positions := expand(t, runsOf(part, a.IntN(4)))
		equal(t, "offsets", offsets, wantOffsets[key])
		equal(t, "positions", positions, wantPositions[key])
		_, lo, hi := part.Measure()
		equal(t, "Len and Measure", []int{part.Len(), lo, hi}, []int{len(offsets), slices.Min(offsets), slices.Max(offsets) + 1})
		if part.Ordered() != slices.Equal(offsets, sortedSet(offsets)) {
			t.Fatalf("Ordered is %v for %v", part.Ordered(), offsets)
		}
		if bucket, at, ok := part.Points(); ok {
			equal(t, "Points", slices.Concat(bucket, at), slices.Concat(offsets, positions))
		}
		calls := 0
		part.Runs(make([]space.Run, 1), func([]space.Run) bool { calls++; return false })
		equal(t, "batches when told to stop", []int{calls}, []int{1})
	}
	equal(t, "tiles", keys, slices.Sorted(maps.Keys(wantOffsets)))
}

func TestLocatorSeeksAnywhere(t *testing.T) {
	eachArray(t, 2000, func(a array) {
		s := a.any(a.IntN(4))
		locator := s.Locator(a.shape)
		for range min(s.Len(), 10) {
			pos, n, room := a.IntN(s.Len()), 1+a.IntN(s.Len()), 1+a.IntN(40)
			runs, covered := locator.Runs(pos, n, make([]space.Run, room))
			if wanted := min(n, s.Len()-pos); covered > wanted || len(runs) > room || (covered < wanted && len(runs) < room) {
				t.Fatalf("%d runs of %d cover %d of %d", len(runs), room, covered, wanted)
			}
			offsets, positions := expand(t, runs)
			equal(t, "offsets", offsets, s.want[pos:pos+covered])
			equal(t, "positions", positions, boxOffsets([]int{pos}, []int{covered}, []int{s.Len()}))
		}
	})
}

// checkProjection compares Project with a table, and returns its positions.
func checkProjection(t *testing.T, request, from, onto sample, shape, ontoShape []int) sample {
	t.Helper()
	target := map[int]int{}
	for i, offset := range from.want {
		target[offset] = onto.want[i]
	}
	var wantSource, wantPositions []int
	for pos, offset := range request.want {
		if at, ok := target[offset]; ok {
			wantSource, wantPositions = append(wantSource, at), append(wantPositions, pos)
		}
	}
	source, positions := space.Project(request.Selection, from.Selection, onto.Selection, shape)
	equal(t, "source", offsetsOf(t, source, ontoShape), wantSource)
	equal(t, "positions", offsetsOf(t, positions, []int{request.Len()}), wantPositions)
	return sample{positions, wantPositions}
}

func TestProjectMatchesTheModel(t *testing.T) {
	eachArray(t, 1200, func(a array) {
		request, from := a.any(a.IntN(3)), a.any(a.IntN(3))
		other := array{a.Rand, a.draw(2, 12)}
		onto := other.points(from.Len())
		if a.IntN(3) > 0 {
			other.shape[0] = from.Len() + 1
			start, stride, count := []int{1, 0}, []int{1, 1}, []int{from.Len(), 1}
			onto = sample{space.Box(start, count), slabOffsets(start, stride, count, stride, other.shape)}
		}
		checkProjection(t, request, from, onto, a.shape, other.shape)
		checkProjection(t, request, from, from, a.shape, a.shape)
	})
}

func TestProjectThroughBoxesOfEqualShape(t *testing.T) {
	eachArray(t, 1200, func(a array) {
		from := a.box(1000)
		_, size := from.Bounds()
		size = slices.DeleteFunc(size, func(n int) bool { return n == 1 })
		if a.IntN(2) == 0 {
			size = slices.Insert(size, a.IntN(len(size)+1), 1)
		}
		start, shape := a.draw(len(size), 3), slices.Clone(size)
		for i := range shape {
			shape[i] += 3
		}
		onto := sample{space.Box(start, size), boxOffsets(start, size, shape)}
		for _, request := range []sample{a.box(1000), a.hyperslab()} {
			positions := checkProjection(t, request, from, onto, a.shape, shape)
			line := array{a.Rand, []int{request.Len()}}
			checkSelection(t, line, positions)
			checkSplit(t, line, positions)
		}
	})
}
