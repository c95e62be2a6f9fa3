package space_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/space"
)

type ints = []int

func every(start, stride, count, block int) space.Selection {
	return space.Hyperslab(ints{start}, ints{stride}, ints{count}, ints{block})
}

func TestBadArgumentsAreKeptAndPassedOn(t *testing.T) {
	line, square := space.All(ints{4}), space.All(ints{4, 4})
	half := space.Box(ints{0, 0}, ints{1, 1 << 62})
	for _, c := range []struct {
		s     space.Selection
		want  string
		limit bool
	}{
		{space.Box(ints{1}, ints{1, 2}), "1 axes but size has 2", false},
		{space.Box(ints{-1}, ints{1}), "start [-1] is negative", false},
		{space.Box(ints{0}, ints{math.MinInt}), "is negative", false},
		{space.Box(ints{math.MaxInt}, ints{1}), "63 bits", true},
		{space.All(ints{1 << 32, 1 << 32}), "63 bits", true},
		{space.All(make(ints, 33)), "rank 33", true},
		{every(0, 2, 2, 3), "overlap", false},
		{every(0, 0, 2, 1), "stride 0", false},
		{every(0, 1<<40, 1<<40, 1), "63 bits", true},
		{every(math.MaxInt, 1, 1, math.MaxInt), "63 bits", true},
		{space.Points(2, ints{1, 2, 3}), "not a multiple", false},
		{space.Points(1, ints{1, math.MinInt}), "negative", false},
		{space.Points(0, nil), "rank 0", false},
		{space.Union(line, square), "ranks 1 and 2", false},
		{space.Intersect(line, square), "ranks 1 and 2", false},
		{space.Union(half, half.Shift(ints{1, 0})), "63 bits", true},
		{space.Concat(half, half), "63 bits", true},
		{line.Shift(ints{-1}), "negative", false},
		{line.Shift(ints{math.MaxInt}), "63 bits", true},
		{space.Xor(every(0, 1e7+19, 1e9, 1), every(0, 1e7+79, 1e9, 1)), "separate ranges", true},
	} {
		source, _ := space.Project(c.s, line, line, ints{4})
		for _, err := range []error{
			c.s.Err(), c.s.Check(ints{4}), space.Union(line, c.s).Err(), space.Concat(c.s, line).Err(),
			space.Subtract(space.None(), c.s).Err(), c.s.Shift(ints{1}).Err(), source.Err(),
		} {
			if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, errs.ErrLimit) != c.limit {
				t.Errorf("got %v, want %q (limit: %v)", err, c.want, c.limit)
			}
		}
	}
}

func TestCheckComparesRankAndBounds(t *testing.T) {
	s := space.Box(ints{1, 2}, ints{2, 2})
	if s.Check(ints{3, 4}) != nil || s.Check(ints{3, 3}) == nil || s.Check(ints{12}) == nil {
		t.Error("a box must fit its shape exactly when it is within it")
	}
	if err := space.Box(ints{99, -1}, ints{0, 5}).Check(ints{1}); err != nil {
		t.Errorf("empty box: %v", err)
	}
}

func TestSelectionsShareNothingWithTheCaller(t *testing.T) {
	values := ints{1, 2}
	all := []space.Selection{space.Box(values, values), space.Hyperslab(values, ints{3, 3}, values, nil), space.Points(2, values)}
	clear(values)
	for _, s := range all {
		start, _ := s.Bounds()
		coords, _ := s.PointList()
		clear(start)
		clear(coords)
		equal(t, "first element", offsetsOf(t, s, ints{10, 10})[:1], ints{12})
	}
}

func TestScalarHasOneElement(t *testing.T) {
	one := space.All(nil)
	twice := space.Concat(one, one)
	source, positions := space.Project(twice, one, one, nil)
	equal(t, "lengths", ints{space.Union(one, twice).Len(), space.Xor(one, one).Len(), source.Len(), positions.Len()}, ints{1, 0, 2, 2})
	equal(t, "elements", offsetsOf(t, twice, nil), ints{0, 0})
	parts := slices.Collect(one.Split(nil))
	offsets, _ := expand(t, runsOf(parts[0], 1))
	equal(t, "parts", append(offsets, len(parts)), ints{0, 1})
}

func TestHugePatternsStaySmall(t *testing.T) {
	const g = 1_000_000_000
	dots := space.Hyperslab(ints{0, 0}, ints{3, 3}, ints{g, g}, nil)
	box := space.Box(ints{3, 3}, ints{3 * 1000 * 1000, 3 * 1000})
	cube, inner := space.All(ints{1e6, 1e6, 1e6}), space.Box(ints{1, 1, 1}, ints{1e5, 1e5, 1e5})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	source, positions := space.Project(cube, inner, space.All(ints{1e5, 1, 1e5, 1e5}), ints{1e6, 1e6, 1e6})
	backwards, _ := space.Parse("::-1", ints{g})
	for i, c := range []struct {
		s    space.Selection
		want int
	}{
		{dots, g * g},
		{space.Union(dots, box), g*g + 8*g},
		{space.Subtract(box, dots), 8 * g},
		{space.Intersect(dots, box), g},
		{space.Union(dots, dots.Shift(ints{1, 2})), 2 * g * g},
		{space.Xor(every(0, 2, 3*g, 1), every(0, 3, 2*g, 1)), 3 * g},
		{space.Intersect(every(1, 6, g, 1), every(0, 4, g, 1)), 0},
		{space.Intersect(every(0, 2, 1000*g, 1), every(0, 2*g, 5, g)), 5 * g / 2},
		{space.Concat(every(5, 2, g, 1), every(0, 2, g, 1)), 2 * g},
		{backwards, g},
		{source, 1e15},
		{positions, 1e15},
	} {
		if c.s.Len() != c.want || c.s.Err() != nil {
			t.Errorf("case %d: %v, want %d elements", i, c.s, c.want)
		}
	}
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("used %d bytes", used)
	}
	if _, _, count, _, _ := space.Intersect(dots, box).Regular(); !slices.Equal(count, ints{1e6, 1e3}) {
		t.Errorf("a clipped pattern has counts %v", count)
	}
}

func TestAlgebraAtRank32(t *testing.T) {
	size := slices.Repeat(ints{3}, space.MaxRank)
	a := space.All(size)
	b := space.Box(slices.Repeat(ints{1}, space.MaxRank), size)
	x := space.Xor(a, b)
	equal(t, "lengths", ints{x.Len(), space.Xor(x, b).Len()}, ints{2 * (a.Len() - 1<<32), a.Len()})
}

func TestSplitSkipsEmptyTiles(t *testing.T) {
	const far = math.MaxInt - 1
	corners := space.Points(2, ints{far, far, 0, 5})
	for _, s := range []space.Selection{corners, space.Union(corners), space.Concat(corners, corners)} {
		var tiles ints
		for part := range s.Split(ints{2, 3}) {
			_, lo, _ := part.Measure()
			tiles = append(append(tiles, part.Tile...), lo)
		}
		equal(t, s.String(), tiles, ints{0, 1, 2, far / 2, far / 3, 0})
	}
}

func TestRunsAreFew(t *testing.T) {
	cube := ints{128, 128, 128}
	for name, c := range map[string]struct {
		s    space.Selection
		tile ints
		most int // in any tile
	}{
		"whole rows": {space.Box(ints{3, 0, 0}, ints{90, 128, 128}), cube, 1},
		"column":     {space.Box(ints{0, 0, 5}, ints{128, 128, 1}), cube, 1},
		"box":        {space.All(cube), ints{64, 64, 64}, 64},
		"every 4th":  {space.Hyperslab(ints{0, 0, 0}, ints{4, 4, 4}, ints{32, 32, 32}, nil), ints{64, 64, 64}, 256},
		"irregular":  {irregular(2048, 3072), ints{2048, 3072}, 2 * 2048},
	} {
		for part := range c.s.Split(c.tile) {
			if n := len(runsOf(part, 16)); n > c.most {
				t.Errorf("%s: %d runs, want at most %d", name, n, c.most)
			}
		}
	}
}

func TestPlanningDoesNotAllocate(t *testing.T) {
	shape, dst := ints{64, 96}, make([]space.Run, 16)
	for _, s := range []space.Selection{irregular(64, 96), space.Box(ints{1, 1}, ints{9, 9})} {
		part, locator := slices.Collect(s.Split(ints{32, 32}))[0], s.Locator(shape)
		allocs := testing.AllocsPerRun(10, func() {
			n, _ := s.Contiguous(shape)
			part.Runs(dst, func(runs []space.Run) bool { n += len(runs); return true })
			if _, covered := locator.Runs(3, 50, dst); s.Check(shape) != nil || n == 0 || covered == 0 || part.Len() == 0 {
				t.Error("nothing was planned")
			}
		})
		if allocs > 0 {
			t.Errorf("%v: %v allocations", s, allocs)
		}
	}
}
