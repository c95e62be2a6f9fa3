// Package ranktest holds what tests on ranks share: data for boxes, a storage that counts what is
// read, and a paired benchmark.
package ranktest

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/verdict"
	"github.com/h5/h5/vfs"
)

// On runs body on goroutine ranks.
func On(t testing.TB, ranks int, body func(*comm.Comm)) {
	t.Helper()
	if err := comm.Run(t.Context(), ranks, func(c *comm.Comm) error { body(c); return nil }); err != nil {
		t.Fatal(err)
	}
}

// Cells returns a value for each cell of b, x fastest.
func Cells[T any](b domain.Box, value func(cell domain.Vec) T) []T {
	data := make([]T, b.Len())
	for i := range data {
		data[i] = value(b.Offset.Add(domain.Position(b.Size, i)))
	}
	return data
}

// Row returns a value for each of the n indices from first on.
func Row[T any](first, n int, value func(i int) T) []T {
	return Cells(domain.Line(first, n), func(cell domain.Vec) T { return value(cell.X) })
}

// Count returns the n numbers from first on.
func Count[T comm.Number](first, n int) []T { return Row(first, n, func(i int) T { return T(i) }) }

// Code returns a number that tells the cells of a small box apart.
func Code[T comm.Number](cell domain.Vec) T { return T(cell.X + 100*cell.Y + 10000*cell.Z) }

// RoundTrips registers trip, which writes and reads a file at path as seed decides, and returns the
// test that runs it with many seeds on goroutines and on MPI.
func RoundTrips(trip func(c *comm.Comm, path string, seed uint64)) func(*testing.T) {
	trips := mpitest.Register("round trips", func(c *comm.Comm, args []string) error {
		for seed := range verdict.Must(strconv.Atoi(args[1])) {
			trip(c, filepath.Join(args[0], strconv.Itoa(seed)), uint64(100*c.Size()+seed))
		}
		return nil
	})
	return func(t *testing.T) {
		for _, ranks := range []int{1, 2, 5, 8} {
			mpitest.Goroutines.Run(t, ranks, trips, t.TempDir(), "25")
		}
		mpitest.EachMPI(t, func(t *testing.T, on mpitest.Runtime) { on.Run(t, 3, trips, t.TempDir(), "6") })
	}
}

// Holds reports whether a cell is in b.
func Holds(b domain.Box, cell domain.Vec) bool {
	return b.Contains(domain.Box{Offset: cell, Size: domain.XYZ(1, 1, 1)})
}

// Bisect cuts whole into n boxes, at places that pick(k), which is below k, chooses. Some are empty.
func Bisect(whole domain.Box, n int, pick func(int) int) []domain.Box {
	if n == 1 {
		return []domain.Box{whole}
	}
	low, high, axis := whole, whole, pick(3)
	along := func(v *domain.Vec) *int { return []*int{&v.X, &v.Y, &v.Z}[axis] }
	cut, left := pick(*along(&whole.Size)+1), 1+pick(n-1)
	*along(&low.Size) = cut
	*along(&high.Size) -= cut
	*along(&high.Offset) += cut
	return append(Bisect(low, left, pick), Bisect(high, n-left, pick)...)
}

// Metered is a storage that counts the bytes read from it.
type Metered struct {
	vfs.FS
	Bytes atomic.Int64
}

// Open implements vfs.FS.
func (m *Metered) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := m.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return meteredFile{file, m}, nil
}

type meteredFile struct {
	vfs.File
	meter *Metered
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	f.meter.Bytes.Add(int64(len(p)))
	return f.File.ReadAt(p, offset)
}

// AgainstCore times two ways to write the file at path in turns, so that both meet the same machine.
// It reports the median time of each and the median of their ratios.
func AgainstCore(b *testing.B, ranks int, convention, core func(c *comm.Comm, path string)) {
	path, ways := filepath.Join(b.TempDir(), "run.h5"), [2]func(*comm.Comm, string){convention, core}
	var times [2][]float64
	var ratios []float64
	for turn := 0; b.Loop(); turn++ {
		for _, way := range []int{turn % 2, 1 - turn%2} {
			start := time.Now()
			On(b, ranks, func(c *comm.Comm) { ways[way](c, path) })
			times[way] = append(times[way], time.Since(start).Seconds()*1000)
			verdict.Try(os.Remove(path))
		}
		ratios = append(ratios, times[0][turn]/times[1][turn])
	}
	for unit, values := range map[string][]float64{"convention-ms": times[0], "core-ms": times[1], "ratio": ratios} {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
	b.ReportMetric(0, "ns/op")
}
