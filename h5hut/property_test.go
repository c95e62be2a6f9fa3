package h5hut_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/vfs"
)

type particle struct {
	X  float64 `h5:"x"`
	Px float32 `h5:"px"`
	ID int64   `h5:"id"`
}

func particles(first, n int) []particle {
	return ranktest.Row(first, n, func(g int) particle { return particle{float64(g) + 0.5, -float32(g), int64(g)} })
}

// roundTrip writes a random decomposition and reads another on fewer ranks.
func roundTrip(c *comm.Comm, path string, seed uint64) {
	pick := rand.New(rand.NewPCG(seed, 1)).IntN
	whole := h5hut.Box{Size: xyz(1+pick(9), 1+pick(7), 1+pick(5))}
	boxes := ranktest.Bisect(whole, c.Size(), pick)
	counts, starts := make([]int, c.Size()), make([]int, c.Size()+1)
	for rank, b := range boxes {
		counts[rank] = pick(20) * min(b.Len(), 1) * min(pick(3), 1)
		starts[rank+1] = starts[rank] + counts[rank]
	}
	opts := h5hut.Options{Comm: c, Independent: pick(2) == 0, Throttle: pick(3), File: noSync}
	if pick(2) == 0 {
		opts.Filters = []filter.Filter{filter.Shuffle(), filter.Gzip(1)}
	}
	f, mine := must(h5hut.OpenFile(path, h5hut.WriteOnly, opts)), boxes[c.Rank()]
	try(f.SetStep(3))
	try(f.SetFieldChunkSize(xyz(1+pick(4), 1+pick(4), 1+pick(4))))
	try(f.SetChunkSize(pick(8)))
	ghosts := xyz(pick(3), pick(3), pick(3))
	view := mine.Grow(ghosts)
	if pick(2) == 0 {
		try(f.SetFieldLayout(domain.Ghosted(mine, ghosts)))
	} else if view = view.Intersect(whole); view.Empty() {
		try(f.SetFieldViewDissolveGhostZones(span(-1, -1, 0, 0, 0, 0)))
	} else {
		try(f.SetFieldViewDissolveGhostZones(h5hut.Range{Start: view.Offset, End: view.End().Sub(xyz(1, 1, 1))}))
	}
	written := []int{0}
	data := ranktest.Cells(view, func(cell h5hut.Vec) int32 {
		if slices.ContainsFunc(f.GetReducedView(), func(r h5hut.Range) bool { return ranktest.Holds(r.Box(), cell) }) {
			written[0]++
			return ranktest.Code[int32](cell)
		}
		return -1
	})
	try(comm.Allreduce(c, written, comm.Sum))
	equal(written[0], whole.Len())
	try(h5hut.WriteScalarField(f, "phi", data))
	try(f.SetNumParticlesIn(counts[c.Rank()], mine))
	try(h5hut.WriteParticles(f, particles(starts[c.Rank()], counts[c.Rank()])))
	try(f.Close())

	readers := 1 + pick(c.Size())
	if opts.Comm = must(c.Split(min(readers-1-c.Rank(), 0), 0)); opts.Comm == nil {
		return
	}
	f, mine = must(h5hut.OpenFile(path, h5hut.ReadOnly, opts)), ranktest.Bisect(whole, readers, pick)[c.Rank()]
	try(f.SetStep(3))
	try(f.SetFieldLayout(domain.View{Box: mine}))
	data = make([]int32, mine.Len())
	try(h5hut.ReadScalarField(f, "phi", data))
	equal(data, ranktest.Cells(mine, ranktest.Code[int32]))
	equal(must(domain.ReadGrid[int32]([]domain.Piece{must(f.FieldPiece("phi", 0))}, mine)).Data, data)
	try(f.SetCanonicalView())
	equal(must(h5hut.ReadParticles[particle](f)), particles(domain.Share(starts[c.Size()], readers, c.Rank())))
	var near []particle
	for rank, b := range boxes {
		if b.Overlaps(mine) {
			near = append(near, particles(starts[rank], counts[rank])...)
		}
	}
	equal(must(h5hut.ReadParticlesIn[particle](f, mine)), near)
	try(f.Close())
	try(opts.Comm.Free())
}

var roundTrips = ranktest.RoundTrips(roundTrip)

func TestAnyDecompositionWrittenIsReadByAnyOther(t *testing.T) { roundTrips(t) }

func TestAQueryForOneRankOf512ReadsUnderOnePercent(t *testing.T) {
	const ranks, each, bytes = 512, 4096, 512 * 4096 * 20
	boxOf := func(rank int) h5hut.Box { return domain.Split(h5hut.Box{Size: xyz(64, 64, 64)}, xyz(8, 8, 8), rank) }
	storage := &ranktest.Metered{FS: vfs.Memory()}
	onRanks(t, ranks, func(c *comm.Comm) {
		f := must(h5hut.OpenFile("beam.h5", h5hut.WriteOnly, h5hut.Options{Comm: c, File: []h5.FileOption{h5.Storage(storage.FS)}}))
		try(f.SetStep(0))
		try(f.SetNumParticlesIn(each, boxOf(c.Rank())))
		try(h5hut.WriteParticles(f, particles(c.Rank()*each, each)))
		try(f.Close())
	})
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5hut.OpenFile("beam.h5", h5hut.ReadOnly, h5hut.Options{File: []h5.FileOption{h5.Storage(storage)}}))
		try(f.SetStep(0))
		equal(must(h5hut.ReadParticlesIn[particle](f, boxOf(300))), particles(300*each, each))
		try(f.Close())
	})
	read := storage.Bytes.Load()
	if t.Logf("read %d bytes, metadata included: %.2f%% of the particles", read, 100*float64(read)/bytes); read >= bytes/100 {
		t.Fail()
	}
}
