package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/pagecache"
	"github.com/h5/h5/space"
)

const (
	benchRowBytes = 1024
	benchRowLen   = benchRowBytes / 4
)

// benchPhase is a column of h5 bench. They run in this order, so the reads find a synced file.
type benchPhase int

const (
	benchWrite benchPhase = iota
	benchWriteSync
	benchRead
	benchCachedRead
	benchPhases
)

// benchTrial is one rank's part in timing a shared file.
type benchTrial struct {
	team   *comm.Comm
	path   string
	buf    []uint32
	repeat int
	mpiIO  bool
}

func newBenchTrial(team *comm.Comm, scratch string, s benchSettings) *benchTrial {
	t := &benchTrial{team, filepath.Join(scratch, "bench.h5"), make([]uint32, s.bytes/4), s.repeat, s.mpiIO}
	for i := range t.buf {
		t.buf[i] = t.value(i)
	}
	return t
}

// value is scrambled, so that a file system gains little by compressing it.
func (t *benchTrial) value(i int) uint32 {
	h := uint64(i*t.team.Size()+t.team.Rank()+1) * 0x9e3779b97f4a7c15
	return uint32((h ^ h>>32) * 0xd6e8feb86659fd93 >> 32)
}

// measure returns the best MiB/s of each phase, or 0 for one that this system cannot do.
func (t *benchTrial) measure(ctx context.Context, axis int, strategy h5.TransferOption) (rates [benchPhases]float64, err error) {
	start, size := []int{0, 0}, []int{len(t.buf) / benchRowLen, benchRowLen}
	shape := []int{size[0], size[1]}
	start[axis], shape[axis] = size[axis]*t.team.Rank(), size[axis]*t.team.Size()
	options := []h5.TransferOption{h5.At(space.Box(start, size)), strategy, h5.Context(ctx)}
	for range t.repeat {
		for phase := range benchPhases {
			if err := t.prepare(phase); errors.Is(err, errors.ErrUnsupported) {
				continue
			} else if err = errors.Join(err, ctx.Err()); err != nil {
				return rates, err
			}
			if err := t.team.Barrier(); err != nil {
				return rates, err
			}
			began := time.Now()
			if err := t.move(phase, shape, options); err != nil {
				return rates, err
			}
			slowest := []float64{max(time.Since(began), time.Microsecond).Seconds()}
			if err := errors.Join(comm.Allreduce(t.team, slowest, comm.Max), t.verify(phase)); err != nil {
				return rates, err
			}
			rates[phase] = max(rates[phase], float64(4*len(t.buf)*t.team.Size())/(1<<20)/slowest[0])
		}
	}
	return rates, nil
}

func (t *benchTrial) prepare(phase benchPhase) error {
	switch {
	case phase == benchRead:
		clear(t.buf)
		return pagecache.Drop(t.path)
	case phase == benchCachedRead:
		clear(t.buf)
	case t.team.Rank() == 0:
		if err := os.Remove(t.path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (t *benchTrial) verify(phase benchPhase) error {
	for i := 0; i < len(t.buf) && phase >= benchRead; i++ {
		if t.buf[i] != t.value(i) {
			return fmt.Errorf("read %s: element %d is not what was written", t.path, i)
		}
	}
	return nil
}

// move is the timed part: from open to close.
func (t *benchTrial) move(phase benchPhase, shape []int, options []h5.TransferOption) error {
	open, fileOptions := h5.Create, []h5.FileOption{h5.Parallel(t.team)}
	if phase >= benchRead {
		open = h5.Open
	} else if phase == benchWrite {
		fileOptions = append(fileOptions, h5.NoSync())
	}
	if t.mpiIO {
		fileOptions = append(fileOptions, h5.Storage(mpi.IO(nil)))
	}
	f, err := open(t.path, fileOptions...)
	if err != nil {
		return err
	}
	var d *h5.Dataset
	if phase >= benchRead {
		if d, err = f.OpenDataset("data"); err == nil {
			err = d.Read(t.buf, options...)
		}
	} else if d, err = f.CreateDataset("data", dtype.Uint32, shape); err == nil {
		err = d.Write(t.buf, options...)
	}
	if err == nil && phase == benchWriteSync {
		err = f.Flush() // Close alone does not sync a file that replaces nothing
	}
	if err != nil {
		return errors.Join(err, f.Abort())
	}
	return f.Close()
}
