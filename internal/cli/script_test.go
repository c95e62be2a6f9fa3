package cli

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/h5/h5/internal/peer"
)

var updateScripts = flag.Bool("update-scripts", false, "make the files in scripts match what cmp finds")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"h5": func() { os.Exit(Main()) }})
}

// scriptCommands are what scripts can use beside testscript's own. Other test files add to them in init.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"status": scriptStatus,
	"python": scriptPython,
}

// TestScripts runs testdata/*.txtar. In them, h5 is the command, $FIXTURES is the folder of files that
// libhdf5 wrote, and the condition [python] says whether the python command works.
func TestScripts(t *testing.T) {
	fixtures, err := filepath.Abs("../../testdata/fixtures")
	if err != nil {
		t.Fatal(err)
	}
	var python peer.Python
	t.Run("find Python", func(t *testing.T) { python = peer.Current(t) })
	testscript.Run(t, testscript.Params{
		Dir:           "testdata",
		UpdateScripts: *updateScripts,
		Cmds:          scriptCommands,
		Setup: func(env *testscript.Env) error {
			env.Setenv("FIXTURES", fixtures)
			env.Setenv("PYTHON", string(python))
			return nil
		},
		Condition: func(name string) (bool, error) {
			if name != "python" {
				return false, errors.New("unknown condition " + name)
			}
			return python != "", nil
		},
	})
}

// scriptStatus is "status N PROGRAM ARGS...", which runs a program that must exit with N.
func scriptStatus(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N program args...")
	}
	got := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// scriptPython is "python ARGS...", which runs a Python that has h5py and NumPy.
func scriptPython(ts *testscript.TestScript, negated bool, args []string) {
	if err := ts.Exec(ts.Getenv("PYTHON"), args...); (err != nil) != negated {
		ts.Fatalf("python: %v", err)
	}
}
