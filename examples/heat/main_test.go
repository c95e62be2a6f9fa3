package main

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
)

func solve(t *testing.T, ranks int, cfg config) map[string][]float64 {
	t.Helper()
	if err := comm.Run(t.Context(), ranks, func(c *comm.Comm) error { return run(c, cfg) }); err != nil {
		t.Fatal(err)
	}
	f, err := h5.Open(cfg.path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close() //nolint:errcheck // read-only
	fields := map[string][]float64{}
	for o, err := range f.Walk() {
		if d, ok := o.(*h5.Dataset); ok {
			fields[d.Path()], err = h5.Read[float64](d)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return fields
}

func TestResumingOnOtherRanksChangesNoBit(t *testing.T) {
	for _, size := range []int{2, 13} {
		dir := t.TempDir()
		want := solve(t, 1, config{size: size, steps: 12, every: 4, path: filepath.Join(dir, "whole.h5")})
		path := filepath.Join(dir, "resumed.h5")
		solve(t, 4, config{size: size, steps: 4, every: 4, path: path})
		solve(t, 7, config{size: 99, steps: 8, every: 4, path: path, resume: true})
		got := solve(t, 12, config{size: size, steps: 12, every: 4, path: path, resume: true})
		if len(got) != 4 || slices.Equal(want["/steps/000000/temperature"], want["/steps/000012/temperature"]) {
			t.Fatalf("size %d: %d checkpoints, or the field never changed", size, len(got))
		}
		for name, field := range want {
			if !slices.Equal(got[name], field) {
				t.Errorf("size %d: %s differs", size, name)
			}
		}
	}
}
