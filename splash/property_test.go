package splash_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/splash"
	"github.com/h5/h5/vfs"
)

// bisect cuts b into n boxes at random, some of them empty, and not along common planes.
func bisect(r *rand.Rand, b splash.Box, n int) []splash.Box {
	if n == 1 {
		return []splash.Box{b}
	}
	low, high := b, b
	axis := r.IntN(b.Size.Dims())
	size, rest, start := []*int{&low.Size.X, &low.Size.Y, &low.Size.Z}[axis], []*int{&high.Size.X, &high.Size.Y, &high.Size.Z}[axis],
		[]*int{&high.Offset.X, &high.Offset.Y, &high.Offset.Z}[axis]
	*size = r.IntN(*size + 1)
	*rest, *start = *rest-*size, *start+*size
	k := 1 + r.IntN(n-1)
	return append(bisect(r, low, k), bisect(r, high, n-k)...)
}

type mote struct {
	Cell   splash.Vec3[int32] `h5:"cell"`
	Serial int64              `h5:"serial"`
}

// motes returns the particles in a box: none to two in each cell.
func motes(b splash.Box) (all []mote) {
	for _, cell := range ranktest.Cells(b, func(cell splash.Vec) splash.Vec { return cell }) {
		for i := range v(cell) % 3 {
			all = append(all, mote{splash.Vec3[int32]{int32(cell.X), int32(cell.Y), int32(cell.Z)}, int64(3*v(cell) + i)})
		}
	}
	return all
}

func serials(motes []mote, within splash.Box) (all []int64) {
	for _, m := range motes {
		if holds(within, xyz(int(m.Cell.X), int(m.Cell.Y), int(m.Cell.Z))) {
			all = append(all, m.Serial)
		}
	}
	slices.Sort(all)
	return all
}

// someOf runs body on a random number of the ranks.
func someOf(r *rand.Rand, c *comm.Comm, body func(*comm.Comm)) {
	color := -1
	if c.Rank() <= r.IntN(c.Size()) {
		color = 0
	}
	if some := must(c.Split(color, 0)); some != nil {
		body(some)
		try(some.Free())
	}
	try(c.Barrier())
}

func roundTrip(c *comm.Comm, base string, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	dims, serial := 1+r.IntN(3), r.IntN(3) == 0
	flat := xyz(1, min(dims-1, 1), dims/3)
	global := splash.Box{Offset: xyz(r.IntN(9), r.IntN(9), r.IntN(9)).Mul(flat), Size: xyz(r.IntN(12), r.IntN(8), r.IntN(5)).Mul(flat).Add(xyz(1, 1, 1))}
	opts := splash.Options{Compression: r.IntN(2) == 0, MaxFileHandles: r.IntN(3), File: noSync}
	someOf(r, c, func(c *comm.Comm) {
		r := rand.New(rand.NewPCG(seed, 1))
		opts, ghosts := opts, xyz(r.IntN(3), r.IntN(3), r.IntN(3)).Mul(flat)
		opts.Topology = must(domain.Topology(c.Size(), dims))
		byTopology, mine := r.IntN(2) == 0, domain.Split(global, opts.Topology, c.Rank())
		if !byTopology {
			mine = bisect(r, global, c.Size())[c.Rank()]
		}
		var out *splash.Collector
		if opts.Position = domain.Position(opts.Topology, c.Rank()); serial {
			out = must(splash.OpenSerial(base, splash.ModeCreate, opts))
		} else {
			out = must(splash.OpenParallel(c, base, splash.ModeCreate, opts))
		}
		d := splash.Domain{Class: splash.Grid, Global: global, Local: mine.From(global.Offset)}
		data := ranktest.Cells(mine.Grow(ghosts), func(cell splash.Vec) int32 {
			if !holds(mine, cell) {
				return -1
			}
			return v(cell)
		})
		sel := splash.Selection{Dims: dims, Buffer: mine.Grow(ghosts).Size, Count: mine.Size, Offset: ghosts}
		if byTopology || serial {
			try(splash.WriteDomain(out, 7, "v", data, sel, d))
		} else {
			try(splash.WriteDomainAt(out, 7, "v", data, sel, splash.Placement{Size: global.Size, Offset: d.Local.Offset}, d))
		}
		d.Class = splash.Poly
		try(splash.WriteParticles(out, 7, "motes", motes(mine), d))
		numbers := serials(motes(mine), mine)
		for part := range 3 {
			from, n := domain.Share(len(numbers), 3, 2-part)
			try(splash.AppendDomain(out, 7, "appended", numbers[from:from+n], whole, d))
		}
		try(out.Close())
	})
	someOf(r, c, func(c *comm.Comm) {
		open := func() (*splash.Collector, error) { return splash.OpenParallel(c, base, splash.ModeRead, opts) }
		if serial {
			open = func() (*splash.Collector, error) { return splash.OpenMerged(c, base, opts) }
		}
		in, mine := must(open()), bisect(rand.New(rand.NewPCG(seed, 2)), global.Grow(flat), c.Size())[c.Rank()]
		got := slices.Concat(parts[int32](in, 7, "v", mine)...)
		if mine.Overlaps(global) {
			equal(got, ranktest.Cells(mine, func(cell splash.Vec) int32 {
				if !holds(global, cell) {
					return 0
				}
				return v(cell)
			}))
		} else {
			equal(len(got), 0)
		}
		found := must(splash.ReadParticles[mote](in, 7, "motes", mine))
		equal(serials(found, mine), serials(motes(global), mine))
		if appended := slices.Concat(parts[int64](in, 7, "appended", mine)...); !mine.Empty() {
			for _, number := range serials(found, mine) {
				equal(slices.Contains(appended, number), true)
			}
			equal(len(appended), len(found))
		}
		try(in.Close())
	})
}

var roundTrips = mpitest.Register("round trips", func(c *comm.Comm, args []string) error {
	for seed := range must(strconv.Atoi(args[1])) {
		roundTrip(c, filepath.Join(args[0], fmt.Sprint("seed", seed)), uint64(seed))
	}
	return nil
})

const checkGrids = `
import glob, sys, h5py, numpy as np
paths = glob.glob(glob.escape(sys.argv[1]) + "/*.h5")
assert paths
for path in paths:
    with h5py.File(path) as f:
        d = f["data/7/v"]
        if d.shape is not None:
            first = [int(a + b) for a, b in zip(d.attrs["_global_start"], d.attrs["_start"])]
            z, y, x = np.indices(list(d.attrs["_size"])[::-1])
            assert np.array_equal(d[...].ravel(), (x + first[0] + 100 * (y + first[1]) + 10000 * (z + first[2])).ravel()), path
        m = f["data/7/motes"]
        if m["serial"].shape is not None:
            assert np.array_equal(m["serial"][...] // 3, m["cell/x"][...] + 100 * m["cell/y"][...] + 10000 * m["cell/z"][...]), path
            assert sorted(m["serial"][...]) == sorted(f["data/7/appended"][...]), path
`

func TestAnyDecompositionIsReadByAnyOther(t *testing.T) {
	mpitest.Each(t, func(t *testing.T, on mpitest.Runtime) {
		dir, ranks, seeds := t.TempDir(), 8, "60"
		if on.IsMPI() {
			ranks, seeds = 3, "6"
		}
		on.Run(t, ranks, roundTrips, dir, seeds)
		t.Run("libhdf5", func(t *testing.T) { peer.Current(t).Run(t, checkGrids, dir) })
	})
}

// metered is a storage that counts the bytes read.
type metered struct {
	vfs.FS
	bytes atomic.Int64
}

type meteredFile struct {
	vfs.File
	fs *metered
}

func (m *metered) Open(path string, mode vfs.Mode) (vfs.File, error) {
	f, err := m.FS.Open(path, mode)
	return meteredFile{f, m}, err
}

func (f meteredFile) ReadAt(buf []byte, offset int64) (int, error) {
	f.fs.bytes.Add(int64(len(buf)))
	return f.File.ReadAt(buf, offset)
}

func TestAQueryForOneRankOf512ReadsUnderOnePercent(t *testing.T) {
	type body struct{ X, Y, Z, ID float64 }
	const ranks, each, bytes = 512, 4096, 512 * 4096 * 32
	topology, global := xyz(8, 8, 8), box(0, 0, 0, 64, 64, 64)
	storage := &metered{FS: vfs.Memory()}
	bodies := func(rank int) []body {
		return ranktest.Cells(domain.Line(rank*each, each), func(g splash.Vec) body { return body{1, 2, 3, float64(g.X)} })
	}
	onRanks(t, ranks, func(c *comm.Comm) {
		out := must(splash.OpenParallel(c, "bodies.h5", splash.ModeCreate, splash.Options{Topology: topology, File: []h5.FileOption{h5.Storage(storage.FS)}}))
		try(splash.WriteParticles(out, 0, "b", bodies(c.Rank()), splash.Domain{Global: global, Local: domain.Split(global, topology, c.Rank())}))
		try(out.Close())
	})
	onRanks(t, 1, func(c *comm.Comm) {
		in := must(splash.OpenParallel(c, "bodies.h5", splash.ModeRead, splash.Options{File: []h5.FileOption{h5.Storage(storage)}}))
		equal(must(splash.ReadParticles[body](in, 0, "b", domain.Split(global, topology, 300))), bodies(300))
		try(in.Close())
	})
	read := storage.bytes.Load()
	if t.Logf("read %d bytes, metadata included: %.2f%% of the particles", read, 100*float64(read)/bytes); read >= bytes/100 {
		t.Fail()
	}
}
