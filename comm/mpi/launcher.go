package mpi

import (
	"fmt"
	"os"
	"strconv"
)

// parentVariable holds a rank's process ID. Its children inherit the launcher's variables, but would
// hang if they tried to join its job.
const parentVariable = "H5_MPI_PARENT"

// unknown is a rank or size that the launcher does not export.
const unknown = -1

// launcher is what the environment says about the job.
type launcher struct {
	rank, size int
	libraries  []string // the names that its library may have, likeliest first
	hydra      bool     // it waits for ever for a rank that exits before MPI_Init
}

var (
	openMPILibraries = []string{"libmpi.so.40"}
	mpichLibraries   = []string{"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_gnu.so.12"}
	abiLibraries     = []string{"libmpi_abi.so.1", "libmpi_abi.so.0"}
)

// findLauncher asks Slurm's variables last, since mpirun may run inside one of its steps.
func findLauncher(getenv func(string) string) (launcher, bool) {
	number := func(names ...string) int {
		for _, name := range names {
			if n, err := strconv.Atoi(getenv(name)); err == nil && n >= 0 {
				return n
			}
		}
		return unknown
	}
	l := launcher{
		rank: number("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID", "PALS_RANKID", "PMIX_RANK"),
		size: number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE"),
	}
	families := [][]string{mpichLibraries, abiLibraries, openMPILibraries}
	switch {
	case getenv("OMPI_COMM_WORLD_SIZE") != "":
		families = [][]string{openMPILibraries, abiLibraries}
	case getenv("MPI_LOCALNRANKS") != "":
		families, l.hydra = [][]string{mpichLibraries, abiLibraries}, true
	case getenv("PMIX_RANK") != "" && getenv("PALS_RANKID") == "":
		families = [][]string{openMPILibraries, mpichLibraries, abiLibraries}
	}
	for _, family := range families {
		l.libraries = append(l.libraries, family...)
	}
	// One task with no process manager is an interactive shell, as from srun --pty.
	tasks := number("SLURM_STEP_NUM_TASKS")
	if l.size == unknown && !l.hydra && (tasks > 1 || tasks == 1 && l.rank != unknown) {
		l.rank, l.size = number("SLURM_PROCID"), tasks
	}
	parent := number(parentVariable)
	return l, (l.rank != unknown || l.size != unknown) && (parent == unknown || parent == os.Getpid())
}

// check refuses a library that cannot talk to the launcher. Such a one often starts all the same,
// and makes every process rank 0 of 1.
func (l launcher) check(path string, rank, size int) error {
	const advice = "set H5_MPI_LIB to the library that belongs to the launcher"
	if l.size != unknown && l.size != size {
		return fmt.Errorf("mpi: wrong library: the launcher started %d ranks, but %s sees %d; %s", l.size, path, size, advice)
	}
	if l.rank != unknown && l.rank != rank {
		return fmt.Errorf("mpi: wrong library: the launcher made this rank %d, but %s makes it rank %d; %s", l.rank, path, rank, advice)
	}
	return nil
}
