package crashtest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// flushedSteps reports the median time of a step in the first and the last tenth of the run, and
// the bytes that each adds to the file beyond its payload.
func flushedSteps(b *testing.B, payload int, prepare func(f *h5.File) func(step int)) {
	path := filepath.Join(b.TempDir(), name)
	f := must(h5.Create(path, h5.NoSync()))
	do := prepare(f)
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		do(len(times))
		try(f.Flush())
		times = append(times, time.Since(start))
	}
	try(f.Close())
	n, tenth := len(times), max(len(times)/10, 1)
	b.ReportMetric(float64(slices.Sorted(slices.Values(times[:tenth]))[tenth/2]), "first-ns/step")
	b.ReportMetric(float64(slices.Sorted(slices.Values(times[n-tenth:]))[tenth/2]), "last-ns/step")
	b.ReportMetric(float64(must(os.Stat(path)).Size())/float64(n)-float64(payload), "overhead-B/flush")
}

// The full size is -benchtime 1000000x.
func BenchmarkFlushedAppends(b *testing.B) {
	flushedSteps(b, 8*8, func(f *h5.File) func(int) {
		d := must(f.CreateDataset("log", dtype.Float64, []int{0, 8}, h5.MaxShape(h5.Unlimited, 8)))
		row := make([]float64, 8)
		return func(step int) {
			row[0] = float64(step)
			must(d.Append(row))
		}
	})
}

// The full size is -benchtime 100000x.
func BenchmarkFlushedSteps(b *testing.B) {
	flushedSteps(b, 8*64+8, func(f *h5.File) func(int) {
		field := make([]float64, 64)
		return func(step int) {
			g := must(f.CreateGroup(fmt.Sprint("data/", step)))
			try(g.SetAttr("time", float64(step)))
			must(g.WriteDataset("field", field))
		}
	})
}
