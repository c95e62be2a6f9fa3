package space_test

import (
	"math/rand/v2"
	"testing"

	"github.com/h5/h5/space"
)

// irregular is tiny strided blocks all over an array, joined with one big box.
func irregular(rows, columns int) space.Selection {
	return space.Union(
		space.Hyperslab(ints{0, 0}, ints{4, 3}, ints{rows / 4, columns / 3}, ints{3, 2}),
		space.Box(ints{rows / 4, columns / 4}, ints{rows / 2, columns / 2}))
}

func BenchmarkBox(b *testing.B) {
	for b.Loop() {
		space.Box(ints{5, 0}, ints{1, 64})
	}
}

func BenchmarkCheckAndContiguous(b *testing.B) {
	s, shape := space.Box(ints{5, 0}, ints{1, 64}), ints{1000, 64}
	for b.Loop() {
		if _, ok := s.Contiguous(shape); !ok || s.Check(shape) != nil {
			b.Fatal("a row is contiguous")
		}
	}
}

func BenchmarkSplitAndRuns(b *testing.B) {
	for _, c := range []struct {
		name string
		s    space.Selection
		tile ints
	}{
		{"row", space.Box(ints{5, 0}, ints{1, 16}), ints{1024, 16}},
		{"box", space.All(ints{512, 768}), ints{4, 4}},
		{"irregular-chunked", irregular(512, 768), ints{4, 4}},
		{"irregular-whole", irregular(2048, 3072), ints{2048, 3072}},
		{"every-4th", space.Hyperslab(ints{0, 0, 0}, ints{4, 4, 4}, ints{128, 128, 128}, nil), ints{64, 64, 64}},
	} {
		b.Run(c.name, func(b *testing.B) {
			dst, tiles, total := make([]space.Run, 64), 0, 0
			for b.Loop() {
				for part := range c.s.Split(c.tile) {
					tiles++
					part.Runs(dst, func(runs []space.Run) bool { total += len(runs); return true })
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(tiles), "ns/tile")
			b.ReportMetric(float64(total)/float64(tiles), "runs/tile")
		})
	}
}

func BenchmarkUnionOf5000Boxes(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	boxes := make([]space.Selection, 5000)
	for i := range boxes {
		boxes[i] = space.Box(ints{r.IntN(4064), r.IntN(4064)}, ints{1 + r.IntN(32), 1 + r.IntN(32)})
	}
	b.Run("at-once", func(b *testing.B) {
		for b.Loop() {
			space.Union(boxes...)
		}
	})
	b.Run("folded", func(b *testing.B) {
		for b.Loop() {
			var s space.Selection
			for _, box := range boxes {
				s = space.Union(s, box)
			}
			s.Len()
		}
	})
}

func BenchmarkMillionPointsIntoTiles(b *testing.B) {
	coords := array{Rand: rand.New(rand.NewPCG(1, 1))}.draw(3_000_000, 511)
	for b.Loop() {
		for part := range space.Points(3, coords).Split(ints{64, 64, 64}) {
			part.Points()
		}
	}
}

func BenchmarkLocateRowAmongGhostCells(b *testing.B) {
	locator := space.Box(ints{1, 1, 1}, ints{256, 512, 256}).Locator(ints{258, 514, 258})
	dst, row := make([]space.Run, 16), 0
	for b.Loop() {
		locator.Runs(row%(256*512)*256, 256, dst)
		row++
	}
}
