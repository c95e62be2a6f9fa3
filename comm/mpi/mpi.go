// Package mpi runs a program's ranks as the processes of an MPI job, or as goroutines when no
// launcher started it. It loads the launcher's library at run time, without cgo, so one binary works
// with Open MPI, the MPICH family and the MPI-5 ABI on Linux.
//
// Importing it makes a Linux binary dynamically linked. These environment variables steer it:
//
//	H5_MPI_LIB      the library to load, instead of the launcher's
//	H5_MPI_THREADS  "serialized" asks for MPI_THREAD_SERIALIZED instead of MPI_THREAD_MULTIPLE
package mpi

import (
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/vfs"
)

// Main runs fn and ends the process: with status 0, or with 1 and the error on standard error.
//
// Under mpirun or srun, fn runs once, as this process's rank, and ranks is ignored. Otherwise it
// runs on that many goroutine ranks, as by comm.Run. Either way, a rank that fails, panics or
// returns too soon ends the whole job.
//
// Main owns the exit because MPI must be left through C's exit handlers, which Go skips.
func Main(ranks int, fn func(*comm.Comm) error) {
	if l, ok := findLauncher(os.Getenv); ok {
		runLaunched(l, fn)
	}
	if err := comm.Run(context.Background(), ranks, fn); err != nil {
		report(err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Launched reports whether an MPI launcher started this process, and so whether Main will use MPI.
func Launched() bool {
	_, ok := findLauncher(os.Getenv)
	return ok
}

func report(err error) { fmt.Fprintln(os.Stderr, err) }

// IO returns MPI-IO as a storage, which passes hints (such as "cb_nodes") to the library for every
// file. It works only while Main is running under a launcher. Paths are those of the operating system.
func IO(hints map[string]string) vfs.FS {
	system := vfs.OS()
	return &storage{system, system.(vfs.Replacer), maps.Clone(hints)}
}

// storage leaves names and permissions to the operating system.
type storage struct {
	vfs.FS
	vfs.Replacer
	hints map[string]string
}

func (*storage) Name() string { return "mpi-io" }

func notRunning(path string) error {
	return errs.Unsupported("open %s: MPI-IO needs MPI: call mpi.Main, and start the program with mpirun or srun", path)
}
