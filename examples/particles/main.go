// Particles moves particles through a periodic square that is shared among ranks, and saves them with
// their density as an openPMD series. Under mpirun each process is a rank; otherwise the ranks are goroutines.
//
//	go run ./examples/particles
//	go run ./examples/particles -resume -ranks 3 -steps 200
//	h5 series ls particles.h5
package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/openpmd"
)

type config struct {
	particles, steps, every int
	path                    string
	resume                  bool
}

func main() {
	var cfg config
	ranks := flag.Int("ranks", 4, "goroutine ranks, unless under mpirun")
	flag.IntVar(&cfg.particles, "n", 100_000, "particles; a resumed run keeps the file's")
	flag.IntVar(&cfg.steps, "steps", 100, "the last step")
	flag.IntVar(&cfg.every, "every", 25, "steps between checkpoints")
	flag.StringVar(&cfg.path, "o", "particles.h5", "the file, or with %T a file for each checkpoint")
	flag.BoolVar(&cfg.resume, "resume", false, "continue from the last checkpoint")
	flag.Parse()
	mpi.Main(*ranks, func(c *comm.Comm) error { return run(c, cfg) })
}

func run(c *comm.Comm, cfg config) error {
	if cfg.particles < 0 || cfg.steps < 0 || cfg.every < 1 {
		return errors.New("-every must be positive, and -n and -steps not negative")
	}
	g, err := newGas(c)
	if err != nil {
		return err
	}
	open, step := openpmd.Create, 0
	if cfg.resume {
		open = openpmd.Append
		step, err = restore(cfg.path, g)
	} else {
		err = g.seed(cfg.particles)
	}
	if err != nil {
		return err
	}
	series, err := open(cfg.path, openpmd.Options{Comm: c})
	if err != nil {
		return err
	}
	defer series.Abort() //nolint:errcheck // does nothing after Close

	if !cfg.resume {
		err = checkpoint(series, g, step)
	}
	for err == nil && step < cfg.steps {
		step++
		if err = g.step(); err == nil && (step%cfg.every == 0 || step == cfg.steps) {
			err = checkpoint(series, g, step)
		}
	}
	if err != nil {
		return err
	}
	if err = series.Close(); err == nil && c.Rank() == 0 {
		fmt.Printf("%s is at step %d, after a run on %d ranks\n", cfg.path, step, c.Size())
	}
	return err
}

// checkpoint saves the density and the particles, with each rank's box as a particle patch.
func checkpoint(series *openpmd.Series, g *gas, step int) error {
	it, err := series.WriteIteration(step, openpmd.Clock{Time: float64(step), Dt: 1})
	if err != nil {
		return err
	}
	density := openpmd.Record{Name: "density", Components: []openpmd.Component{openpmd.Values(openpmd.Scalar, g.density())}}
	if err := it.WriteMesh(openpmd.Mesh{Record: density, Shape: []int{side, side}}, domain.View{Box: g.box}); err != nil {
		return err
	}
	species, err := it.CreateSpecies("gas", len(g.particles), g.region())
	if err != nil {
		return err
	}
	units := map[string]openpmd.Unit{"velocity": {Dimension: openpmd.Dimension{Length: 1, Time: -1}}}
	if err := openpmd.WriteParticles(species, g.particles, units); err != nil {
		return err
	}
	return it.Close()
}

// restore loads the last checkpoint, however many ranks wrote it. Each rank reads only the patches
// that overlap its box, and keeps the particles inside.
func restore(path string, g *gas) (step int, err error) {
	series, err := openpmd.Open(path, openpmd.Options{Comm: g.comm})
	if err != nil {
		return 0, err
	}
	defer series.Abort() //nolint:errcheck // only read
	it, err := series.ReadIteration(slices.Max(append(series.Iterations(), 0)))
	if err != nil {
		return 0, err
	}
	species, err := it.Species("gas")
	if err != nil {
		return 0, err
	}
	near, err := species.Near(g.region())
	if err != nil {
		return 0, err
	}
	g.particles, err = openpmd.ReadParticles[particle](species, near)
	g.particles = slices.DeleteFunc(g.particles, func(p particle) bool { return !g.box.Contains(p.cell()) })
	return it.Index, err
}
