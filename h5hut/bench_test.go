package h5hut_test

import (
	"strconv"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/space"
)

// BenchmarkAgainstCore writes steps of two particle datasets and two fields on four ranks.
func BenchmarkAgainstCore(b *testing.B) {
	const ranks = 4
	for name, w := range map[string]struct{ steps, side int }{"tiny": {50, 8}, "512MiB": {1, 256}} {
		b.Run(name, func(b *testing.B) {
			block := xyz(w.side, w.side, w.side/ranks)
			data := ranktest.Count[float64](0, block.Volume())
			ranktest.AgainstCore(b, ranks, func(c *comm.Comm, path string) {
				f := open(c, path, h5hut.WriteOnly)
				try(f.SetGrid(xyz(1, 1, ranks)))
				try(f.SetDims(block))
				for step := range w.steps {
					try(f.SetStep(step))
					try(h5hut.WriteAttrib(f.StepAttribs(), "time", 0.5))
					try(f.SetNumParticles(len(data)))
					try(h5hut.WriteData(f, "x", data))
					try(h5hut.WriteData(f, "px", data))
					try(h5hut.WriteScalarField(f, "phi", data))
					try(h5hut.WriteScalarField(f, "rho", data))
				}
				try(f.Close())
			}, func(c *comm.Comm, path string) {
				f := must(h5.Create(path, h5.Parallel(c), h5.NoSync()))
				for step := range w.steps {
					if step > 0 {
						try(f.Flush())
					}
					g := must(f.CreateGroup("Step#" + strconv.Itoa(step)))
					try(g.SetAttr("time", []float64{0.5}))
					start, total := []int{len(data)}, []int{len(data)}
					try(comm.Exscan(c, start, comm.Sum))
					try(comm.Allreduce(c, total, comm.Sum))
					for _, name := range []string{"x", "px"} {
						try(must(g.CreateDataset(name, dtype.Float64, total)).Write(data, h5.At(space.Box(start, []int{len(data)})), h5.Collective()))
					}
					for _, name := range []string{"Block/phi/0", "Block/rho/0"} {
						d := must(g.CreateDataset(name, dtype.Float64, []int{w.side, w.side, w.side}))
						try(d.Write(data, h5.At(space.Box([]int{c.Rank() * block.Z, 0, 0}, block.Shape(3))), h5.Collective()))
					}
				}
				try(f.Close())
			})
		})
	}
}
