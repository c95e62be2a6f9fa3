package mpi

import (
	"strings"
	"testing"
)

func TestTheLauncherIsFoundFromItsVariables(t *testing.T) {
	for _, test := range []struct {
		name, env  string
		rank, size int
		library    string // the likeliest; none if there is no launcher
	}{
		{"a shell", "", 0, 0, ""},
		{"Open MPI", "OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_RANK=1 PMIX_RANK=1", 1, 4, "libmpi.so.40"},
		{"Hydra", "PMI_SIZE=4 PMI_RANK=3 MPI_LOCALNRANKS=2", 3, 4, "libmpi.so.12"},
		{"Hydra in a Slurm step", "PMI_SIZE=8 PMI_RANK=5 MPI_LOCALNRANKS=4 SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1", 5, 8, "libmpi.so.12"},
		{"srun with PMIx", "PMIX_RANK=2 SLURM_STEP_NUM_TASKS=6 SLURM_PROCID=2", 2, 6, "libmpi.so.40"},
		{"srun alone", "SLURM_STEP_NUM_TASKS=6 SLURM_PROCID=2", 2, 6, "libmpi.so.12"},
		{"Cray PALS", "PALS_RANKID=7 PMIX_RANK=7", 7, unknown, "libmpi.so.12"},
		{"a batch script", "SLURM_NTASKS=64 SLURM_PROCID=0", 0, 0, ""},
		{"an interactive step", "SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", 0, 0, ""},
		{"the child of a rank", "PMI_SIZE=4 PMI_RANK=3 " + parentVariable + "=0", 0, 0, ""},
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(test.env) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		l, ok := findLauncher(func(name string) string { return env[name] })
		if ok != (test.library != "") || ok && (l.rank != test.rank || l.size != test.size || l.libraries[0] != test.library) {
			t.Errorf("%s: got %+v, %v", test.name, l, ok)
		}
	}
}
