package space_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/h5/h5/space"
)

func randomBoxes(seed uint64, n, side int) []space.Selection {
	r := rand.New(rand.NewPCG(seed, 1))
	boxes := make([]space.Selection, n)
	for i := range boxes {
		boxes[i] = space.Box(ints{r.IntN(side - 8), r.IntN(side - 8)}, ints{1 + r.IntN(8), 1 + r.IntN(8)})
	}
	return boxes
}

func fold(boxes []space.Selection) (s space.Selection) {
	for i, box := range boxes {
		if i%2 == 0 {
			s = space.Union(s, box)
		} else {
			s = space.Union(box, s)
		}
	}
	return s
}

func TestEveryCallSeesAFoldedUnionAsTheUnionOfOneCall(t *testing.T) {
	shape, other := ints{64, 64}, space.Box(ints{10, 10}, ints{30, 30})
	cells := func(s space.Selection) (all []int) {
		locator, room := s.Locator(ints{128, 128}), make([]space.Run, 0, 4)
		for i := range s.Len() {
			runs, _ := locator.Runs(i, 1, room)
			all = append(all, runs[0].Offset)
		}
		return all
	}
	for name, call := range map[string]func(s space.Selection) any{
		"Len": func(s space.Selection) any { return s.Len() },
		"Check": func(s space.Selection) any {
			return fmt.Sprint(s.Check(shape), s.Check(ints{3, 3}), s.Err(), s.Ordered())
		},
		"Bounds":     func(s space.Selection) any { return fmt.Sprint(s.Bounds()) },
		"Contiguous": func(s space.Selection) any { return fmt.Sprint(s.Contiguous(shape)) },
		"Regular":    func(s space.Selection) any { return fmt.Sprint(s.Regular()) },
		"String":     func(s space.Selection) any { return s.String() },
		"Locator":    func(s space.Selection) any { return cells(s) },
		"Shift":      func(s space.Selection) any { return cells(s.Shift(ints{1, 2})) },
		"Intersect":  func(s space.Selection) any { return cells(space.Intersect(s, other)) },
		"Subtract":   func(s space.Selection) any { return cells(space.Subtract(other, s)) },
		"Union":      func(s space.Selection) any { return cells(space.Union(s, space.Points(2, ints{63, 63}))) },
		"Concat":     func(s space.Selection) any { return cells(space.Concat(other, s)) },
		"Split":      func(s space.Selection) any { return len(slices.Collect(s.Split(ints{4, 4}))) },
		"Project": func(s space.Selection) any {
			source, _ := space.Project(s, s, s, shape)
			return cells(source)
		},
		"Boxes": func(s space.Selection) any {
			n := 0
			for _, size := range s.Boxes() {
				n += size[0] * size[1]
			}
			return n
		},
	} {
		for seed := range uint64(20) {
			boxes := randomBoxes(seed, 3+int(seed), 64)
			want, half := fmt.Sprint(call(space.Union(boxes...))), fold(boxes[:len(boxes)/2])
			whole := fold(append([]space.Selection{half}, boxes[len(boxes)/2:]...))
			var group sync.WaitGroup
			group.Go(func() { call(half) })
			for range 2 {
				group.Go(func() {
					if got := fmt.Sprint(call(whole)); got != want {
						t.Errorf("%s, seed %d: got %s, want %s", name, seed, got, want)
					}
				})
			}
			group.Wait()
		}
	}
}

func TestFoldingBoxesAllocatesLittleMoreThanOneCall(t *testing.T) {
	boxes := randomBoxes(1, 70_000, 1<<14)
	measure := func(unite func() space.Selection) (elements int, bytes uint64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		elements = unite().Len()
		runtime.ReadMemStats(&after)
		return elements, after.TotalAlloc - before.TotalAlloc
	}
	want, atOnce := measure(func() space.Selection { return space.Union(boxes...) })
	if got, folded := measure(func() space.Selection { return fold(boxes) }); got != want || folded > 5*atOnce {
		t.Errorf("folded: %d elements for %d bytes; at once: %d for %d", got, folded, want, atOnce)
	}
}
