package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/internal/pagecache"
)

// A task is what one launch of either side does: repeat an action, and print the best time.
type task struct {
	Spec    spec
	Action  action
	Path    string
	Source  string // the file that an edit or a replacement starts from
	URL     string // of Path
	Reps    int
	Budget  float64 // seconds timed, after which no repetition starts
	Least   float64 // seconds timed, until which repetitions go on past Reps
	Sample  bool    // watch memory during the first repetition
	Cold    bool
	Rank    int    // for a check by libhdf5, which needs no launcher: the rank whose share it reads
	MPIIO   bool   // for h5
	Profile string // for h5: the start of the names of CPU profiles
}

// A result is what a launch prints, after the word "result".
type result struct {
	seconds           float64
	anonymous, mapped float64 // growth of resident bytes at their peak, summed over the processes
}

const (
	workerFlag = "-worker"
	// collectAbove is the time, in seconds, past which each repetition starts with a collected heap. Before a
	// shorter one that would empty the processor's caches, as nothing does on libhdf5's side.
	collectAbove = 0.001
)

// serveIfWorker runs a task and exits, if the process was started for one.
func serveIfWorker() {
	if len(os.Args) != 3 || os.Args[1] != workerFlag {
		return
	}
	var t task
	err := json.Unmarshal([]byte(os.Args[2]), &t)
	mpi.Main(max(1, t.Spec.Ranks), func(c *comm.Comm) error {
		if err != nil {
			return err
		}
		return t.serve(c)
	})
}

func (t task) serve(c *comm.Comm) (err error) {
	j := share{t.Spec, t.Action, c.Rank()}.prepare()
	var want uint64
	if t.Action.reads() {
		want = j.digest()
	}
	leader := c.Rank() == 0 || mpi.Launched() // of its process
	best, spent, growth := math.Inf(1), 0.0, []float64{0, 0}
	for rep := 0; (rep < t.Reps || spent < t.Least) && spent < t.Budget; rep++ {
		// A profile covers the repetitions after the first, without the work between them.
		profiling := t.Profile != "" && rep > 0
		verify := t.Action.reads() && !profiling
		if verify {
			j.clear()
		}
		if err := c.Barrier(); err != nil {
			return err
		}
		stopSampling := func() {}
		switch {
		case !leader:
		case rep == 0 && t.Sample:
			debug.FreeOSMemory()
			stopSampling = sample(growth)
		case rep == 1 && profiling:
			stop, err := profile(fmt.Sprintf("%s-%d.pprof", t.Profile, c.Rank()))
			if err != nil {
				return err
			}
			defer stop()
		case !profiling && best > collectAbove:
			runtime.GC()
		}
		took, err := t.runOnce(c, j)
		stopSampling()
		if err != nil {
			return err
		}
		if verify && j.digest() != want {
			return errors.New("the values read are wrong")
		}
		best, spent = min(best, took), spent+took
	}
	if err = comm.Allreduce(c, growth, comm.Sum); err == nil && c.Rank() == 0 {
		_, err = fmt.Println("result", best, growth[0], growth[1])
	}
	return err
}

// runOnce returns the slowest rank's seconds from open to close.
func (t task) runOnce(c *comm.Comm, j job) (float64, error) {
	open, work, reset := h5.Open, j.read, func(string) error { return nil }
	var options []h5.FileOption
	fromSource := func(path string) error { return restore(context.Background(), t.Source, path) }
	switch {
	case t.Action == write:
		open, work, reset = h5.Create, j.write, os.Remove
	case t.Action == replace:
		open, work, reset = h5.Create, j.write, fromSource
	case t.Action == edit:
		work, reset, options = j.write, fromSource, append(options, h5.ReadWrite())
	case t.Cold:
		reset = pagecache.Drop
	}
	if c.Rank() == 0 {
		if err := reset(t.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
	}
	if c.Size() > 1 && j.openToClose == nil {
		options = append(options, h5.Parallel(c))
	}
	if t.Spec.Flush == "nosync" {
		options = append(options, h5.NoSync())
	}
	if t.MPIIO {
		options = append(options, h5.Storage(mpi.IO(nil)))
	}
	if j.openToClose == nil {
		j.openToClose = func(_ *comm.Comm, path string, options []h5.FileOption) error {
			f, err := open(path, options...)
			if err != nil {
				return err
			}
			if err := work(f); err != nil {
				return errors.Join(err, f.Abort())
			}
			return f.Close()
		}
	}
	if err := c.Barrier(); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := j.openToClose(c, cmp.Or(t.URL, t.Path), options); err != nil {
		return 0, err
	}
	took := []float64{time.Since(start).Seconds()}
	err := comm.Allreduce(c, took, comm.Max)
	return took[0], err
}

// restore copies a file, and waits until the copy is on the disk. So does run_once in libhdf5/main.c.
func restore(ctx context.Context, source, path string) error {
	return exec.CommandContext(ctx, "dd", "status=none", "bs=8M", "conv=fsync", "if="+source, "of="+path).Run()
}

func profile(path string) (stop func(), err error) {
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() { pprof.StopCPUProfile(); _ = f.Close() }, pprof.StartCPUProfile(f)
}

// sample keeps the peak growth of anonymous and mapped memory in growth, until stop returns.
func sample(growth []float64) (stop func()) {
	start, quit, done := resident(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		tick := time.NewTicker(time.Millisecond)
		defer tick.Stop()
		for more := true; more; {
			select {
			case <-tick.C:
			case <-quit:
				more = false
			}
			for i, bytes := range resident() {
				growth[i] = max(growth[i], bytes-start[i])
			}
		}
	}()
	return func() { close(quit); <-done }
}

// resident returns the process's anonymous and mapped bytes, or zeros where there is no /proc.
func resident() [2]float64 {
	var size, all, mapped int
	text, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(text), &size, &all, &mapped)
	return [2]float64{float64((all - mapped) * os.Getpagesize()), float64(mapped * os.Getpagesize())}
}
