package openpmd_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/vfs"
)

// roundTrip writes a random decomposition and reads another on fewer ranks.
func roundTrip(c *comm.Comm, base string, seed uint64) {
	pick := rand.New(rand.NewPCG(seed, 2)).IntN
	path, opts := base+[]string{".h5", "_%T.h5"}[pick(2)], options(c)
	if pick(2) == 0 {
		opts.Filters = []filter.Filter{filter.Zstd(1)}
	}
	whole := domain.Box{Size: xyz(1+pick(9), 1+pick(7), 1+pick(5))}
	boxes, starts := ranktest.Bisect(whole, c.Size(), pick), []int{0}
	for rank, b := range boxes {
		starts = append(starts, starts[rank]+pick(20)*min(b.Len(), pick(3), 1))
	}
	of := func(rank int) []particle { return particles(starts[rank], starts[rank+1]-starts[rank]) }
	s, view := must(openpmd.Create(path, opts)), domain.Ghosted(boxes[c.Rank()], xyz(pick(3), pick(3), pick(3)))
	it := must(s.WriteIteration(7, openpmd.Clock{}))
	try(it.WriteMesh(mesh("E", whole.Size.Shape(3), openpmd.Constant("y", 3), openpmd.Values("x", ranktest.Cells(view.Box, func(cell domain.Vec) int32 {
		if !ranktest.Holds(boxes[c.Rank()], cell) {
			return -1
		}
		return ranktest.Code[int32](cell)
	}))), view))
	try(openpmd.WriteParticles(must(it.CreateSpecies("e", len(of(c.Rank())), regionOf(boxes[c.Rank()]))), of(c.Rank()), nil))
	try(s.Close())

	readers := 1 + pick(c.Size())
	if opts.Comm = must(c.Split(min(readers-1-c.Rank(), 0), 0)); opts.Comm == nil {
		return
	}
	s = must(openpmd.Open(path, opts))
	it = must(s.ReadIteration(7))
	mine := ranktest.Bisect(whole, readers, pick)[c.Rank()]
	view = domain.Ghosted(mine, xyz(pick(2), pick(2), pick(2)))
	for _, part := range must(it.Mesh("E")).Components {
		got := slices.Repeat([]float64{-1}, view.Box.Len())
		try(openpmd.ReadView(part, got, view))
		equal(got, ranktest.Cells(view.Box, func(cell domain.Vec) float64 {
			switch {
			case !ranktest.Holds(whole, cell):
				return -1
			case part.Name == "y":
				return 3
			}
			return ranktest.Code[float64](cell)
		}))
	}
	e := must(it.Species("e"))
	equal(must(openpmd.ReadParticles[particle](e, e.Share())), particles(domain.Share(starts[c.Size()], readers, c.Rank())))
	var near []particle
	region := regionOf(mine.Intersect(whole))
	for rank, b := range boxes {
		if regionOf(b).Overlaps(region) {
			near = append(near, of(rank)...)
		}
		equal(mine.Empty() || b.Empty() || regionOf(b).Overlaps(region) == b.Overlaps(mine), true)
	}
	equal(must(openpmd.ReadParticles[particle](e, must(e.Near(region)))), near)
	try(s.Close())
	try(opts.Comm.Free())
}

var roundTrips = ranktest.RoundTrips(roundTrip)

func TestAnyDecompositionWrittenIsReadByAnyOther(t *testing.T) { roundTrips(t) }

func TestAQueryForOneRankOf512ReadsUnderOnePercent(t *testing.T) {
	const ranks, each, bytes = 512, 4096, 512 * 4096 * 20
	region := func(rank int) openpmd.Region {
		return regionOf(domain.Split(domain.Box{Size: xyz(64, 64, 64)}, xyz(8, 8, 8), rank))
	}
	storage := &ranktest.Metered{FS: vfs.Memory()}
	onRanks(t, ranks, func(c *comm.Comm) {
		s := must(openpmd.Create("run.h5", openpmd.Options{Comm: c, File: []h5.FileOption{h5.Storage(storage.FS)}}))
		e := must(must(s.WriteIteration(0, openpmd.Clock{})).CreateSpecies("e", each, region(c.Rank())))
		try(openpmd.WriteParticles(e, particles(c.Rank()*each, each), nil))
		try(s.Close())
	})
	onRanks(t, 1, func(*comm.Comm) {
		s := must(openpmd.Open("run.h5", openpmd.Options{File: []h5.FileOption{h5.Storage(storage)}}))
		e := must(must(s.ReadIteration(0)).Species("e"))
		equal(must(openpmd.ReadParticles[particle](e, must(e.Near(region(300))))), particles(300*each, each))
		read := storage.Bytes.Load()
		t.Logf("read %d bytes, metadata included: %.2f%% of the particles", read, 100*float64(read)/bytes)
		equal(read < bytes/100, true)
		for rank := range ranks {
			equal(must(e.Near(region(rank))).Len(), each)
		}
		try(s.Close())
	})
}
