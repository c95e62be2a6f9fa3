package main

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// A side is a column of the table. Its time is that of its best variant.
type side int

const (
	libhdf5 side = iota
	h5Main       // on MPI ranks, or in one process
	h5Goroutines
)

// A variant is one way to run a workload.
type variant struct {
	side   side
	mpi    string // a folder of H5_PEERS, if it runs under a launcher
	tuning string // of libhdf5; see access_properties in libhdf5/main.c
}

const mpich, openMPI = "mpich", "ompi5"

func (v variant) String() string {
	words := []string{"h5", v.mpi, v.tuning}
	switch v.side {
	case libhdf5:
		words[0] = "libhdf5"
	case h5Goroutines:
		words[1] = "goroutines"
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}

// variants lists the ways to run w. Those of h5 lie among libhdf5's, so that the sides alternate.
func (b *bench) variants(w workload) []variant {
	all := []variant{{libhdf5, "", "large-caches"}, {h5Main, "", ""}}
	if w.Ranks > 1 {
		all = []variant{
			{libhdf5, mpich, "collective"}, {h5Main, mpich, ""}, {libhdf5, openMPI, "collective"},
			{h5Goroutines, "", ""}, {libhdf5, mpich, "two-phase"}, {h5Main, openMPI, ""},
		}
	} else if b.mpiIO {
		all[1].mpi = mpich
	}
	if w.HTTP {
		all = []variant{{libhdf5, "", "65536-blocks"}, {h5Main, "", ""}, {libhdf5, "", "4194304-blocks"}}
	} else if w.Ranks == 1 && w.Filter == "" && (w.Kind != "slabs" || w.Chunks != nil) {
		all = append(all, variant{libhdf5, "", "small-caches"})
	}
	if w.Ranks > 1 && (w.Filter == "" || w.action == read) { // libhdf5 writes filtered chunks only collectively
		all = append(all, variant{libhdf5, mpich, "independent"}, variant{libhdf5, openMPI, "independent"})
	}
	if w.Kind == "steps" {
		all = append(all, variant{libhdf5, mpich, "multi"}, variant{libhdf5, openMPI, "multi"})
	}
	return slices.DeleteFunc(all, func(v variant) bool {
		return v.side == libhdf5 && b.onlyH5 || v.mpi != "" && b.peers == "" ||
			v.side == h5Goroutines && b.mpiIO || b.skip != nil && b.skip.MatchString(v.String())
	})
}

// author returns the variant that writes the inputs: libhdf5, if there is one.
func (b *bench) author(s spec) variant {
	switch {
	case b.peers == "":
		return variant{side: h5Main}
	case s.Ranks > 1:
		return variant{libhdf5, mpich, "collective"}
	}
	return variant{libhdf5, "", "large-caches"}
}

//go:embed libhdf5
var sources embed.FS

func (b *bench) program(mpi string) string { return filepath.Join(b.scratch, "libhdf5-"+mpi) }

// model returns the path of a file that h5 wrote in the current workload's convention.
func (b *bench) model() string { return filepath.Join(b.scratch, "model.h5") }

// compile builds the C program against each MPI's libhdf5.
func (b *bench) compile(ctx context.Context) error {
	if err := os.CopyFS(b.scratch, sources); err != nil {
		return err
	}
	var group errgroup.Group
	for _, mpi := range []string{mpich, openMPI} {
		group.Go(func() error {
			include, lib := filepath.Join(b.peers, mpi, "include"), filepath.Join(b.peers, mpi, "lib")
			cmd := exec.CommandContext(ctx, "gcc", "-O2", "-flto", "-Wall", "-Wextra", "-pthread", "-o", b.program(mpi),
				"main.c", "arrays.c", "objects.c", "replay.c", "sweeps.c", "-isystem", include, "-L", lib, "-Wl,-rpath,"+lib, "-lhdf5", "-lmpi", "-lm")
			cmd.Dir = filepath.Join(b.scratch, "libhdf5")
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("compile against %s: %w\n%s", lib, err, out)
			}
			return nil
		})
	}
	return group.Wait()
}

// command returns the words that run t in variant v.
func (b *bench) command(v variant, t task) ([]string, error) {
	var words []string
	if v.mpi != "" {
		if wrapper := os.Getenv("H5_MPI_WRAPPER"); wrapper != "" {
			words = append(words, wrapper)
		}
		// Unbound, so that both sides have every core.
		words = append(words, "timeout", "--kill-after=5", fmt.Sprint(b.timeout.Seconds()),
			filepath.Join(b.peers, v.mpi, "bin", "mpiexec"), "--bind-to", "none", "-n", strconv.Itoa(t.Spec.Ranks))
	}
	if v.side != libhdf5 {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(t)
		return append(words, self, workerFlag, string(encoded)), err
	}
	s, program, model := t.Spec, b.program(mpich), ""
	if conventions[s.Kind] != nil {
		model = b.model()
	}
	if v.mpi != "" {
		program = b.program(v.mpi)
	}
	if t.URL != "" {
		words, program = []string{filepath.Join(b.peers, "py", "bin", "python")}, filepath.Join(b.scratch, "libhdf5", "remote.py")
	}
	words = append(words, program)
	for name, value := range map[string]any{
		"kind": s.Kind, "ranks": s.Ranks, "shape": joinSizes(s.Shape), "chunks": joinSizes(s.Chunks), "count": s.Count,
		"stored": s.Stored, "filter": s.Filter, "rounded": s.Rounded, "flush": s.Flush, "tuning": v.tuning,
		"width": s.Width, "edits": s.Edits, "format": s.Format, "fresh": s.Fresh, "flat": s.Flat, "overlap": s.Overlap,
		"piece": joinSizes(s.Piece), "shuffled": s.Shuffled, "cyclic": s.Cyclic, "arrays": s.Arrays, "appended": s.Appended, "flushed": s.Flushed,
		"source": t.Source, "model": model, "url": t.URL,
		"action": t.Action, "path": t.Path, "reps": t.Reps, "budget": t.Budget, "least": t.Least, "sample": t.Sample, "cold": t.Cold, "rank": t.Rank,
	} {
		words = append(words, fmt.Sprint(name, "=", value))
	}
	return words, nil
}

// environment lets libhdf5 find hdf5plugin's filters.
func (b *bench) environment() []string {
	plugins, _ := filepath.Glob(filepath.Join(b.peers, "py", "lib", "python*", "site-packages", "hdf5plugin", "plugins"))
	return append(os.Environ(), "HDF5_PLUGIN_PATH="+strings.Join(plugins, ":"))
}

// launch runs t in processes of its own, so that no variant inherits another's heap.
func (b *bench) launch(ctx context.Context, v variant, t task) (r result, err error) {
	words, err := b.command(v, t)
	if err != nil {
		return r, err
	}
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // which a launcher passes on
	cmd.WaitDelay = 10 * time.Second
	if cmd.Env = b.environment(); v.mpi == "" {
		cmd.Env = append(cmd.Env, "UCX_MEM_MMAP_HOOK_MODE=none") // MPI's hooks take 0.2 s to install, and one process needs none
	}
	out, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		_, figures, _ := strings.Cut(string(out), "result ")
		_, err = fmt.Sscan(figures, &r.seconds, &r.anonymous, &r.mapped)
	}
	if err != nil {
		return r, fmt.Errorf("%s by %s: %w\n%s", t.Action, v, err, out)
	}
	return r, nil
}
