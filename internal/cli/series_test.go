package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/h5/h5/internal/mpitest"
)

func init() {
	references, _ := filepath.Abs("../..")
	// "conventions" copies in the files that libSplash and H5hut wrote.
	scriptCommands["conventions"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		for _, convention := range []string{"splash", "h5hut"} {
			ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS(filepath.Join(references, convention, "testdata"))))
			ts.Check(os.RemoveAll(ts.MkAbs("README.md")))
		}
	}
	// "nofiles DIR" wants a folder to be empty.
	scriptCommands["nofiles"] = func(ts *testscript.TestScript, _ bool, args []string) {
		if files, err := os.ReadDir(ts.MkAbs(args[0])); err != nil || len(files) > 0 {
			ts.Fatalf("%s holds %v: %v", args[0], files, err)
		}
	}
	// "prints LINE" wants just that line on stdout.
	scriptCommands["prints"] = func(ts *testscript.TestScript, _ bool, args []string) {
		if got := ts.ReadFile("stdout"); got != args[0]+"\n" {
			ts.Fatalf("got %swant %s", got, args[0])
		}
	}
}

func TestSeriesConvertUnderMPI(t *testing.T) {
	const source = "../../splash/testdata/serial"
	mpitest.EachMPI(t, func(t *testing.T, on mpitest.Runtime) {
		program, err := os.Executable()
		dir := t.TempDir()
		if err == nil {
			err = os.Symlink(program, dir+"/h5")
		}
		if err != nil {
			t.Fatal(err)
		}
		if result := on.Exec(t, 3, dir+"/h5", "series", "convert", source, dir+"/out", "--to", "openpmd"); result.Failed {
			t.Fatal(result.Output)
		}
		for _, record := range []string{"rho", "particles/id"} {
			var got, want strings.Builder
			Run(t.Context(), []string{"series", "read", source, record, "--step=2"}, &want, io.Discard)
			if Run(t.Context(), []string{"series", "read", dir + "/out", record, "--step=2"}, &got, &got) != 0 || got.String() != want.String() {
				t.Errorf("%s:\n%swant\n%s", record, &got, &want)
			}
		}
	})
}
