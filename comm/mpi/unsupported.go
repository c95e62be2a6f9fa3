//go:build !linux || !(amd64 || arm64) || android

package mpi

import (
	"fmt"
	"os"
	"runtime"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/vfs"
)

func runLaunched(launcher, func(*comm.Comm) error) {
	report(fmt.Errorf("mpi: cannot load MPI on %s/%s: start the program without a launcher, and its ranks run as goroutines",
		runtime.GOOS, runtime.GOARCH))
	os.Exit(1)
}

func (*storage) Open(path string, _ vfs.Mode) (vfs.File, error) { return nil, notRunning(path) }
