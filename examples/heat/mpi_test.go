package main

import (
	"maps"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5/internal/mpitest"
)

func TestMPIChangesNoBit(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "heat")
	if output, err := exec.Command("go", "build", "-o", program, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	want := solve(t, 4, config{size: 21, steps: 12, every: 4, path: filepath.Join(dir, "goroutines.h5")})
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		path := filepath.Join(t.TempDir(), "mpi.h5")
		if result := on.Exec(t, 3, program, "-size=21", "-steps=12", "-every=4", "-o", path); result.Failed {
			t.Fatal(result.Output)
		}
		got := solve(t, 1, config{size: 21, every: 4, path: path, resume: true}) // takes no step
		sameBits := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
		if !maps.EqualFunc(got, want, func(a, b []float64) bool { return slices.EqualFunc(a, b, sameBits) }) {
			t.Errorf("the checkpoints %v differ from those of goroutine ranks", slices.Sorted(maps.Keys(got)))
		}
	}, mpitest.MPICH, mpitest.OpenMPI5, mpitest.OpenMPI4.TwoHosts())
}
