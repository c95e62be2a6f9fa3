// Heat solves the heat equation in a cube, on a grid of ranks, and checkpoints the field into one
// HDF5 file. Under mpirun each process is a rank; otherwise the ranks are goroutines.
//
//	go run ./examples/heat
//	go run ./examples/heat -resume -ranks 3 -steps 200
package main

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/dtype"
)

type config struct {
	size, steps, every int
	path               string
	resume             bool
}

func main() {
	var cfg config
	ranks := flag.Int("ranks", 4, "goroutine ranks, unless under mpirun")
	flag.IntVar(&cfg.size, "size", 128, "cells along each side; a resumed run keeps the file's")
	flag.IntVar(&cfg.steps, "steps", 100, "the last step")
	flag.IntVar(&cfg.every, "every", 25, "steps between checkpoints")
	flag.StringVar(&cfg.path, "o", "heat.h5", "the file")
	flag.BoolVar(&cfg.resume, "resume", false, "continue from the file's last checkpoint")
	flag.Parse()
	mpi.Main(*ranks, func(c *comm.Comm) error { return run(c, cfg) })
}

func run(c *comm.Comm, cfg config) error {
	if cfg.size < 1 || cfg.size > 1<<14 || cfg.steps < 0 || cfg.every < 1 {
		return errors.New("-size must be from 1 to 16384, -every positive, and -steps not negative")
	}
	open := h5.Create
	if cfg.resume {
		open = h5.Open
	}
	f, err := open(cfg.path, h5.Parallel(c), h5.ReadWrite())
	if err != nil {
		return err
	}
	defer f.Abort() //nolint:errcheck // does nothing after Close

	var u *field
	step := 0
	if cfg.resume {
		u, step, err = restore(c, f)
	} else {
		u, err = newField(c, cfg.size)
	}
	if err != nil {
		return err
	}

	saved, spent := 0, time.Duration(0)
	for due := !cfg.resume; ; due = step%cfg.every == 0 || step == cfg.steps {
		if due {
			start := time.Now()
			if err := checkpoint(f, u, step); err != nil {
				return err
			}
			saved, spent = saved+1, spent+time.Since(start)
		}
		if step >= cfg.steps {
			break
		}
		if err := u.step(); err != nil {
			return err
		}
		step++
	}
	if err := f.Close(); err != nil {
		return err
	}
	if c.Rank() == 0 {
		mib := float64(saved*u.side*u.side*u.side*8) / (1 << 20)
		fmt.Printf("%s is at step %d: %d ranks wrote %d checkpoints of %d³ cells, %.1f MiB in %v (%.0f MiB/s, synced)\n",
			cfg.path, step, c.Size(), saved, u.side, mib, spent.Round(time.Millisecond), mib/max(spent.Seconds(), 1e-9))
	}
	return nil
}

// checkpoint adds a dataset rather than overwriting one, so a job that is killed at any moment
// leaves whole checkpoints only.
func checkpoint(f *h5.File, u *field, step int) error {
	d, err := f.CreateDataset(fmt.Sprintf("steps/%06d/temperature", step), dtype.Float64, []int{u.side, u.side, u.side})
	if err != nil {
		return err
	}
	if err := d.SetAttr("step", step); err != nil {
		return err
	}
	if err := d.Write(u.now, h5.At(u.global()), h5.Memory(u.padded(), u.interior()), h5.Collective()); err != nil {
		return err
	}
	return f.Flush()
}

// restore reads the last checkpoint, however many ranks wrote it.
func restore(c *comm.Comm, f *h5.File) (*field, int, error) {
	steps, err := f.OpenGroup("steps")
	if err != nil {
		return nil, 0, err
	}
	last := 0
	for link, err := range steps.Links(h5.ByName) {
		if err != nil {
			return nil, 0, err
		}
		if step, err := strconv.Atoi(link.Name); err == nil {
			last = max(last, step)
		}
	}
	d, err := steps.OpenDataset(fmt.Sprintf("%06d/temperature", last))
	if err != nil {
		return nil, 0, err
	}
	if len(d.Shape()) != 3 {
		return nil, 0, fmt.Errorf("%s is not a cube", d.Path())
	}
	u, err := newField(c, d.Shape()[0])
	if err != nil {
		return nil, 0, err
	}
	return u, last, d.Read(u.now, h5.At(u.global()), h5.Memory(u.padded(), u.interior()), h5.Collective())
}
