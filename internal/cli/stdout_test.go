package cli

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5/h5hut"
)

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestEveryCommandFailsIfItsResultsCannotBeWritten(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "run.h5")
	f, err := h5hut.OpenFile(path, h5hut.WriteOnly, h5hut.Options{})
	noError(t, err)
	for step := range 2 {
		noError(t, errors.Join(f.SetStep(step), f.SetNumParticles(1), h5hut.WriteData(f, "x", []int{step})))
	}
	noError(t, f.Close())
	fill := strings.NewReplacer("FILE", path, "DIR", dir)
	for _, line := range []string{
		"--help", "--version", "help ls", "completion bash", "ls FILE", "dump FILE", "dump --json FILE", "stats FILE",
		"diff FILE FILE Step#0 Step#1", "export FILE Step#0/x -o -", "check FILE", "check FILE --salvage DIR/saved.h5",
		"bench DIR --size 64KiB --ranks 1 --repeat 1", "series ls FILE", "series read FILE x --step 0", "series xdmf FILE",
		"series truncate FILE --step 1",
	} {
		args := strings.Fields(line)
		for i := range args {
			args[i] = fill.Replace(args[i])
		}
		var stderr strings.Builder
		if status := Run(t.Context(), args, fullDisk{}, &stderr); status != statusFailure || !strings.Contains(stderr.String(), "h5: no space left\n") {
			t.Errorf("%s: status %d and %q", line, status, &stderr)
		}
	}
}
