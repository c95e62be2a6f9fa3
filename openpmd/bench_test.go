package openpmd_test

import (
	"strconv"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/space"
)

// core writes what the package does, with package h5 alone.
type core struct{ *h5.Group }

func text(s string) h5.Value { return h5.Value{Data: s, Type: dtype.Text{Bytes: len(s) + 1}} }

func set[O h5.Object](o O, pairs ...any) O {
	for i := 0; i < len(pairs); i += 2 {
		try(o.SetAttr(pairs[i].(string), pairs[i+1]))
	}
	return o
}

func (g core) group(name string, attrs ...any) core {
	return core{set(must(g.CreateGroup(name)), attrs...)}
}

func (g core) component(name string, t dtype.Type, shape []int, data any, at space.Selection, attrs ...any) h5.Transfer {
	d := set(set(must(g.CreateDataset(name, t, shape)), "unitSI", 1.0), attrs...)
	return h5.Transfer{Dataset: d, Buffer: data, Options: []h5.TransferOption{h5.At(at)}}
}

func (g core) iteration(c *comm.Comm, step, side int, data []float64) {
	zeros, length, f := make([]float64, 3), []float64{1, 0, 0, 0, 0, 0, 0}, g.File()
	it := g.group(strconv.Itoa(step), "time", 0.0, "dt", 0.0, "timeUnitSI", 1.0)
	e := it.group("meshes").group("E", "unitDimension", length, "timeOffset", 0.0, "geometry", text("cartesian"), "dataOrder", text("C"),
		"axisLabels", h5.Value{Data: []string{"z", "y", "x"}, Type: dtype.Text{Bytes: 2}}, "gridSpacing", zeros, "gridGlobalOffset", zeros, "gridUnitSI", 1.0)
	shape, at := []int{side, side, side}, space.Box([]int{c.Rank() * side / c.Size(), 0, 0}, []int{side / c.Size(), side, side})
	try(f.WriteAll([]h5.Transfer{e.component("x", dtype.Float64, shape, data, at, "position", zeros), e.component("y", dtype.Float64, shape, data, at, "position", zeros)}))

	start, total := []int{len(data)}, []int{len(data)}
	try(comm.Exscan(c, start, comm.Sum))
	try(comm.Allreduce(c, total, comm.Sum))
	species := it.group("particles").group("e")
	position, at := species.group("position", "unitDimension", length, "timeOffset", 0.0), space.Box(start, []int{len(data)})
	try(f.WriteAll([]h5.Transfer{position.component("x", dtype.Float64, total, data, at), position.component("y", dtype.Float64, total, data, at)}))

	zero, patches := species.group("positionOffset", "unitDimension", length, "timeOffset", 0.0), species.group("particlePatches")
	offset, extent := patches.group("offset", "unitDimension", length), patches.group("extent", "unitDimension", length)
	shape, at = []int{c.Size()}, space.Box([]int{c.Rank()}, []int{1})
	table := []h5.Transfer{patches.component("numParticles", dtype.Uint64, shape, []uint64{uint64(len(data))}, at),
		patches.component("numParticlesOffset", dtype.Uint64, shape, []uint64{uint64(start[0])}, at)}
	for _, axis := range []string{"x", "y"} {
		zero.group(axis, "value", 0.0, "shape", []uint64{uint64(total[0])}, "unitSI", 1.0)
		table = append(table, offset.component(axis, dtype.Float64, shape, zeros[:1], at), extent.component(axis, dtype.Float64, shape, zeros[:1], at))
	}
	try(f.WriteAll(table))
	try(f.Flush())
}

// BenchmarkAgainstCore writes iterations of a mesh and a species, of two components each, on four ranks.
func BenchmarkAgainstCore(b *testing.B) {
	const ranks = 4
	for name, w := range map[string]struct{ steps, side int }{"tiny": {50, 8}, "512MiB": {1, 256}} {
		b.Run(name, func(b *testing.B) {
			whole := domain.Box{Size: xyz(w.side, w.side, w.side)}
			data := ranktest.Count[float64](0, whole.Len()/ranks)
			ranktest.AgainstCore(b, ranks, func(c *comm.Comm, path string) {
				s, mine := must(openpmd.Create(path, options(c))), domain.Split(whole, xyz(1, 1, ranks), c.Rank())
				for step := range w.steps {
					it, both := must(s.WriteIteration(step, openpmd.Clock{})), []openpmd.Component{openpmd.Values("x", data), openpmd.Values("y", data)}
					try(it.WriteMesh(mesh("E", whole.Size.Shape(3), both...), domain.View{Box: mine}))
					try(must(it.CreateSpecies("e", len(data), regionOf(mine))).WriteRecord(openpmd.Record{Name: "position", Components: both}))
				}
				try(s.Close())
			}, func(c *comm.Comm, path string) {
				f := set(must(h5.Create(path, h5.Parallel(c), h5.NoSync())), "openPMD", text("1.1.0"), "openPMDextension", uint32(0),
					"basePath", text("/data/%T/"), "iterationEncoding", text("groupBased"), "iterationFormat", text("/data/%T/"),
					"meshesPath", text("meshes/"), "particlesPath", text("particles/"), "software", text("h5"),
					"softwareVersion", text("(devel)"), "date", text("2020-01-31 12:00:00 +0000"))
				steps := core{f.Group}.group("data")
				for step := range w.steps {
					steps.iteration(c, step, w.side, data)
				}
				try(f.Close())
			})
		})
	}
}
