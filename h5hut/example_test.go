package h5hut_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/vfs"
)

// Four ranks write their particles, and a serial program reads those near one cell.
func Example() {
	type Particle struct {
		X  float64 `h5:"x"`
		ID int64   `h5:"id"`
	}
	storage := []h5.FileOption{h5.Storage(vfs.Memory())}
	err := comm.Run(context.Background(), 4, func(c *comm.Comm) error {
		f, err := h5hut.OpenFile("beam.h5", h5hut.WriteOnly, h5hut.Options{Comm: c, File: storage})
		if err != nil {
			return err
		}
		mine := []Particle{{X: 10*float64(c.Rank()) + 0.5, ID: int64(c.Rank())}}
		return errors.Join(
			f.SetStep(0),
			f.SetNumParticlesIn(len(mine), domain.Line(10*c.Rank(), 10)),
			h5hut.WriteParticles(f, mine),
			f.Close(),
		)
	})
	if err != nil {
		log.Fatal(err)
	}

	f, err := h5hut.OpenFile("beam.h5", h5hut.ReadOnly, h5hut.Options{File: storage})
	if err == nil {
		err = f.SetStep(0)
	}
	if err != nil {
		log.Fatal(err)
	}
	near, err := h5hut.ReadParticlesIn[Particle](f, domain.Line(25, 1))
	fmt.Println(near, err, f.Close())
	// Output: [{20.5 2}] <nil> <nil>
}
