package splash_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
	"github.com/h5/h5/splash"
)

// workload is steps of four fields on a grid that four ranks share in slabs.
type workload struct {
	steps  int
	global splash.Box
	placed bool // the ranks give their offsets; otherwise they find them from their sizes
}

var (
	slabs  = xyz(1, 1, 4)
	fields = []string{"fields/rho", "fields/E/x", "fields/E/y", "fields/E/z"}
)

func (w workload) throughSplash(c *comm.Comm, base string, data []float64) {
	out := must(splash.OpenParallel(c, base, splash.ModeCreate, splash.Options{Topology: slabs, File: noSync}))
	mine := domain.Split(w.global, slabs, c.Rank())
	sel, d := splash.Selection{Count: mine.Size}, splash.Domain{Class: splash.Grid, Global: w.global}
	for id := range w.steps {
		for _, name := range fields {
			if w.placed {
				try(splash.WriteDomainAt(out, id, name, data, sel, splash.Placement{Size: w.global.Size, Offset: mine.Offset}, d))
			} else {
				try(splash.WriteDomain(out, id, name, data, sel, d))
			}
		}
	}
	try(out.Close())
}

// throughCore writes the same files with package h5 alone.
func (w workload) throughCore(c *comm.Comm, base string, data []float64) {
	mine, size := domain.Split(w.global, slabs, c.Rank()), w.global.Size
	dim := splash.Dim{uint64(size.X), uint64(size.Y), uint64(size.Z)}
	for id := range w.steps {
		f := must(h5.Create(fmt.Sprintf("%s_%d.h5", base, id), h5.Parallel(c), h5.NoSync()))
		header := must(f.CreateGroup("header"))
		try(header.SetAttr("max_id", int32(id)))
		try(header.SetAttr("mpi_size", splash.Dim{1, 1, 4}))
		try(header.SetAttr("compression", h5.Value{Data: false, Type: splash.Bool}))
		try(header.SetAttr("splashVersion", h5.Value{Data: "1.7.0", Type: dtype.Text{Bytes: 6}}))
		try(header.SetAttr("splashFormat", h5.Value{Data: "4.0", Type: dtype.Text{Bytes: 4}}))
		step := must(f.CreateGroup(fmt.Sprint("data/", id)))
		for _, name := range fields {
			if !w.placed {
				offset := []int{mine.Size.Z}
				try(comm.Exscan(c, offset, comm.Sum))
				mine.Offset.Z = offset[0]
			}
			d := must(step.CreateDataset(name, dtype.Float64, size.Shape(3)))
			try(d.SetAttr("_class", int32(20)))
			try(d.SetAttr("_size", dim))
			try(d.SetAttr("_start", splash.Dim{}))
			try(d.SetAttr("_global_size", dim))
			try(d.SetAttr("_global_start", splash.Dim{}))
			try(d.Write(data, h5.At(space.Box(mine.Offset.Shape(3), mine.Size.Shape(3))), h5.Collective()))
		}
		try(f.Close())
	}
}

// BenchmarkAgainstCore takes turns between the two ways, so that both meet the same machine. It
// reports the median time of each and the median of their ratios.
func BenchmarkAgainstCore(b *testing.B) {
	for name, w := range map[string]workload{
		"tiny/WriteDomain":   {20, box(0, 0, 0, 8, 8, 8), false},
		"tiny/WriteDomainAt": {20, box(0, 0, 0, 8, 8, 8), true},
		"512MiB/WriteDomain": {1, box(0, 0, 0, 256, 256, 256), false},
	} {
		b.Run(name, func(b *testing.B) {
			data, dir := count[float64](0, w.global.Len()/slabs.Volume()), filepath.Join(b.TempDir(), "run")
			ways := []func(*comm.Comm, string, []float64){w.throughSplash, w.throughCore}
			var times [2][]float64
			var ratios []float64
			for turn := 0; b.Loop(); turn++ {
				for _, way := range []int{turn % 2, 1 - turn%2} {
					try(os.Mkdir(dir, 0o700))
					start := time.Now()
					onRanks(b, slabs.Volume(), func(c *comm.Comm) { ways[way](c, filepath.Join(dir, "b"), data) })
					times[way] = append(times[way], time.Since(start).Seconds()*1000/float64(w.steps))
					try(os.RemoveAll(dir))
				}
				ratios = append(ratios, times[0][turn]/times[1][turn])
			}
			for unit, values := range map[string][]float64{"splash-ms/step": times[0], "core-ms/step": times[1], "ratio": ratios} {
				slices.Sort(values)
				b.ReportMetric(values[len(values)/2], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
