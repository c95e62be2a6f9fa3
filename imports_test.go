package h5_test

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/h5/h5"

// layers is the table of docs/architecture.md, top first. A package belongs to its longest prefix.
var layers = [][]string{
	{"/cmd", "/internal/cli", "/internal/view", "/examples", "/bench", "/internal/mpitest", "/internal/ranktest", "/internal/crashtest", "/internal/robusttest"},
	{"/series"},
	{"/splash", "/h5hut", "/openpmd"},
	{"/domain", "/internal/convention"},
	{""},
	{"/internal/clone", "/internal/verify"},
	{"/internal/transfer"},
	{"/internal/object", "/internal/chunkindex", "/internal/heap", "/internal/btree"},
	{"/internal/store"},
	{"/internal/convert", "/internal/format"},
	{"/comm/mpi"},
	{"/vfs", "/comm", "/filter", "/space", "/dtype"},
	{"/internal/errs", "/internal/simd", "/internal/recycle", "/internal/pagecache", "/internal/peer", "/internal/verdict"},
}

func layerOf(t *testing.T, pkg string) int {
	for name := strings.TrimPrefix(pkg, module); ; {
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) }); i >= 0 {
			return i
		}
		if name = name[:strings.LastIndexByte(name, '/')]; name == "" {
			t.Fatalf("%s is in no layer", pkg)
		}
	}
}

func goList(t *testing.T, args ...string) string {
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestImportsPointDown(t *testing.T) {
	for line := range strings.Lines(goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")) {
		fields := strings.Fields(line)
		from := layerOf(t, fields[0])
		for _, imported := range fields[1:] {
			if strings.HasPrefix(imported, module) && layerOf(t, imported) < from || imported == module+"/comm/mpi" && from > 0 {
				t.Errorf("%s imports %s", fields[0], imported)
			}
		}
	}
}

func TestTheLibraryLinksNoMPIViewerOrCommandLine(t *testing.T) {
	deps := goList(t, "-deps", ".")
	for _, unwanted := range []string{"purego", "cobra", "internal/view", "internal/cli", "comm/mpi"} {
		if strings.Contains(deps, unwanted) {
			t.Errorf("the library depends on %s", unwanted)
		}
	}
}

func TestAProgramThatImportsOnlyTheLibraryIsStatic(t *testing.T) {
	const program = `package main
import "github.com/h5/h5"
func main() { _, _ = h5.Open("f.h5") }`
	source, binary := filepath.Join(t.TempDir(), "main.go"), filepath.Join(t.TempDir(), "main")
	try(os.WriteFile(source, []byte(program), 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-o", binary, source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if must(elf.NewFile(bytes.NewReader(must(os.ReadFile(binary))))).Section(".interp") != nil {
		t.Error("it needs a dynamic loader")
	}
}
