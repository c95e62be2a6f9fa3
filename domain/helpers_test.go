package domain_test

import (
	"iter"
	"math/rand/v2"
	"testing"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/ranktest"
)

var (
	xyz   = domain.XYZ
	holds = ranktest.Holds
)

func box(x, y, z, nx, ny, nz int) domain.Box {
	return domain.Box{Offset: xyz(x, y, z), Size: xyz(nx, ny, nz)}
}

func randomBox(r *rand.Rand) domain.Box {
	return box(r.IntN(8)-3, r.IntN(8)-3, r.IntN(8)-3, r.IntN(7), r.IntN(7), r.IntN(7))
}

// cells yields the cells of b, x fastest, with their numbers.
func cells(b domain.Box) iter.Seq2[int, domain.Vec] {
	return func(yield func(int, domain.Vec) bool) {
		for i := 0; i < b.Len() && yield(i, b.Offset.Add(domain.Position(b.Size, i))); i++ {
		}
	}
}

// cover counts the boxes that hold each cell.
func cover(boxes ...domain.Box) map[domain.Vec]int {
	counts := map[domain.Vec]int{}
	for _, b := range boxes {
		for _, cell := range cells(b) {
			counts[cell]++
		}
	}
	return counts
}

func valueAt(cell domain.Vec) int32 { return int32(1 + cell.X + 100*cell.Y + 10000*cell.Z) }

func onRanks(t *testing.T, ranks int, body func(*comm.Comm) error) {
	t.Helper()
	if err := comm.Run(t.Context(), ranks, body); err != nil {
		t.Fatal(err)
	}
}
