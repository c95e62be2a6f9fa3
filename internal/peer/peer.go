// Package peer finds, for tests, the programs and files that h5 is judged against. A test that
// needs one which is missing says so and skips.
//
// H5_PEERS names a folder of conda environments: py (h5py on libhdf5 2.x), mpich and ompi5
// (parallel libhdf5 2.x with each MPI) and openpmd. Debian's python3-h5py supplies libhdf5 1.10.
// H5_CORPUS names a folder of public HDF5 files.
package peer

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Path returns a file or folder below H5_PEERS, such as Path(t, "mpich", "bin", "h5dump").
func Path(t testing.TB, elem ...string) string {
	t.Helper()
	return below(t, "H5_PEERS", elem)
}

// Corpus returns a file or folder below H5_CORPUS.
func Corpus(t testing.TB, elem ...string) string {
	t.Helper()
	return below(t, "H5_CORPUS", elem)
}

func below(t testing.TB, variable string, elem []string) string {
	t.Helper()
	root := os.Getenv(variable)
	if root == "" {
		t.Skipf("%s is not set: see CONTRIBUTING.md", variable)
	}
	path := filepath.Join(root, filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("missing: %v", err)
	}
	return path
}

// Python is an interpreter that has h5py and NumPy.
type Python string

// Current returns the Python whose h5py uses libhdf5 2.x. It also has hdf5plugin and netCDF4.
func Current(t testing.TB) Python {
	t.Helper()
	return Python(Path(t, "py", "bin", "python"))
}

const debianPython = "/usr/bin/python3"

var debianHasH5py = sync.OnceValue(func() bool {
	return exec.Command(debianPython, "-c", "import h5py").Run() == nil
})

// old returns the Python whose h5py uses libhdf5 1.10.
func old(t testing.TB) Python {
	t.Helper()
	if !debianHasH5py() {
		t.Skip("missing: Debian's python3-h5py, for libhdf5 1.10")
	}
	return debianPython
}

// Each runs fn as a subtest for libhdf5 2.x and for 1.10.
func Each(t *testing.T, fn func(*testing.T, Python)) {
	t.Helper()
	t.Run("libhdf5-2", func(t *testing.T) { fn(t, Current(t)) })
	t.Run("libhdf5-1.10", func(t *testing.T) { fn(t, old(t)) })
}

// Run runs source as a program with the given arguments, and returns its standard output.
// The test fails if the program does.
func (p Python) Run(t testing.TB, source string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), string(p), append([]string{"-c", source}, args...)...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", p, err, out, &stderr)
	}
	return out
}
