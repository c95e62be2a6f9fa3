package main

import (
	"cmp"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/verdict"
	"github.com/h5/h5/openpmd"
)

func must[T any](v T, err error) T { return verdict.Must(v, err) }

type state struct {
	particles []particle // by id
	density   []int32
	patches   []int // the number of particles of each rank
}

// simulate returns the state at the last step.
func simulate(t *testing.T, ranks int, cfg config) (s state) {
	t.Helper()
	if err := comm.Run(t.Context(), ranks, func(c *comm.Comm) error { return run(c, cfg) }); err != nil {
		t.Fatal(err)
	}
	series := must(openpmd.Open(cfg.path, openpmd.Options{}))
	defer series.Close() //nolint:errcheck // read-only
	it := must(series.ReadIteration(cfg.steps))
	species := must(it.Species("gas"))
	s.particles = must(openpmd.ReadParticles[particle](species, species.Share()))
	slices.SortFunc(s.particles, func(a, b particle) int { return cmp.Compare(a.ID, b.ID) })
	s.density = must(openpmd.Read[int32](must(it.Mesh("density")).Components[0]))
	for _, patch := range must(species.Patches()) {
		s.patches = append(s.patches, patch.Count)
	}
	return s
}

func TestResumingOnOtherRanksChangesNoBit(t *testing.T) {
	for _, name := range []string{"run.h5", "run_%T.h5"} {
		for _, n := range []int{3, 2000} {
			want := simulate(t, 1, config{particles: n, steps: 30, every: 10, path: filepath.Join(t.TempDir(), name)})
			path := filepath.Join(t.TempDir(), name)
			start := simulate(t, 4, config{particles: n, every: 10, path: path})
			early := simulate(t, 4, config{steps: 7, every: 10, path: path, resume: true})
			simulate(t, 7, config{steps: 20, every: 10, path: path, resume: true})
			got := simulate(t, 6, config{steps: 30, every: 10, path: path, resume: true})
			if len(got.particles) != n || n > 3 && slices.Equal(start.patches, early.patches) {
				t.Errorf("%s: %d of %d particles are left, or none changed rank: %v, %v", name, len(got.particles), n, start.patches, early.patches)
			}
			if !slices.Equal(got.particles, want.particles) || !slices.Equal(got.density, want.density) {
				t.Errorf("%s: %d particles end otherwise than on one rank", name, n)
			}
		}
	}
}
