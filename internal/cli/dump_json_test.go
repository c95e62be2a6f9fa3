package cli

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/h5/h5/internal/peer"
)

const fixtureFolder = "../../testdata/fixtures"

func jsonLines(t *testing.T, text []byte) (lines []any) {
	t.Helper()
	for line := range bytes.Lines(text) {
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.UseNumber()
		var value any
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%v in %.200s", err, line)
		}
		lines = append(lines, value)
	}
	return lines
}

// jsonDifference describes the first difference. Integers must be equal digit for digit, floats bit
// for bit, and errors only be in the same places.
func jsonDifference(got, want any) string {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok && len(got) == len(want) {
			for key, value := range want {
				if _, has := got[key]; !has {
					return fmt.Sprintf(": no %q in %.300s", key, fmt.Sprint(got))
				}
				if d := jsonDifference(got[key], value); d != "" && key != "error" {
					return fmt.Sprintf("%v.%s%s", cmp.Or(want["path"], ""), key, d)
				}
			}
			return ""
		}
	case []any:
		if got, ok := got.([]any); ok && len(got) == len(want) {
			for i := range want {
				if d := jsonDifference(got[i], want[i]); d != "" {
					return fmt.Sprintf("[%d]%s", i, d)
				}
			}
			return ""
		}
	case json.Number:
		got, _ := got.(json.Number)
		x, err := got.Float64()
		y, _ := want.Float64()
		if got == want || err == nil && strings.ContainsAny(string(want), ".e") && math.Float64bits(x) == math.Float64bits(y) {
			return ""
		}
	default:
		if got == want {
			return ""
		}
	}
	return fmt.Sprintf(": got %.300s, want %.300s", fmt.Sprint(got), fmt.Sprint(want))
}

// expectDump compares h5 dump --json with libhdf5's reading.
func expectDump(t *testing.T, reading []byte, args ...string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	status := Run(t.Context(), append([]string{"dump", "--json"}, args...), &stdout, &stderr)
	if d := jsonDifference(jsonLines(t, stdout.Bytes()), jsonLines(t, reading)); d != "" {
		t.Errorf("%v: line %s\n%s", args, d, &stderr)
	}
	if unreadable := bytes.Contains(reading, []byte(`"error":`)); status > 1 || unreadable != (status == 1) {
		t.Errorf("%v: exit status %d\n%s", args, status, &stderr)
	}
}

func TestFixturesReadAsInLibhdf5(t *testing.T) {
	server := httptest.NewServer(http.FileServer(http.Dir(fixtureFolder)))
	defer server.Close()
	files, _ := filepath.Glob(filepath.Join(fixtureFolder, "*.h5"))
	if len(files) == 0 {
		t.Fatal("no fixtures")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			packed, err := os.ReadFile(strings.TrimSuffix(file, ".h5") + ".jsonl.gz")
			if err != nil {
				t.Fatal(err)
			}
			unpacker, err := gzip.NewReader(bytes.NewReader(packed))
			if err != nil {
				t.Fatal(err)
			}
			reading, err := io.ReadAll(unpacker)
			if err != nil {
				t.Fatal(err)
			}
			expectDump(t, reading, file)
			expectDump(t, reading, server.URL+"/"+filepath.Base(file))
		})
	}
}

// oracle returns a function that gives libhdf5's reading of a file, by the command in H5_ORACLE.
func oracle(t *testing.T) func(args ...string) []byte {
	command := strings.Fields(os.Getenv("H5_ORACLE"))
	if len(command) == 0 {
		t.Skip("H5_ORACLE is not set: see docs/format.md")
	}
	return func(args ...string) []byte {
		t.Helper()
		reading, err := exec.CommandContext(t.Context(), command[0], append(command[1:], args...)...).Output()
		if err != nil {
			t.Fatalf("H5_ORACLE %v: %v", args, err)
		}
		return reading
	}
}

// H5_RANDOM_FILES and H5_RANDOM_SEED choose a larger or another batch.
func TestRandomFilesReadAsInLibhdf5(t *testing.T) {
	read, dir := oracle(t), t.TempDir()
	count, seed := cmp.Or(os.Getenv("H5_RANDOM_FILES"), "8"), cmp.Or(os.Getenv("H5_RANDOM_SEED"), "1")
	script := filepath.Join(fixtureFolder, "random_files.py")
	if out, err := exec.CommandContext(t.Context(), string(peer.Current(t)), "-B", script, dir, seed, count).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*.h5"))
	if strconv.Itoa(len(files)) != count {
		t.Fatalf("%d files, want %s", len(files), count)
	}
	for _, file := range files {
		expectDump(t, read(file), file)
	}
}

func TestDumpJSONStreamsAndCutsLargeDatasets(t *testing.T) {
	read, file := oracle(t), filepath.Join(t.TempDir(), "large.h5")
	peer.Current(t).Run(t, `
import sys, h5py, numpy as np
with h5py.File(sys.argv[1], "w") as f:
    f.create_dataset("cube", data=np.arange(7 * 190 * 230).reshape(7, 190, 230) / 4, chunks=(2, 64, 64), compression=1)
    f.attrs["uncut"] = np.arange(9)
`, file)
	for _, args := range [][]string{{file}, {"--limit", "0", file}, {"--limit", "3", file}, {"--limit", "100001", file}} {
		expectDump(t, read(args...), args...)
	}
}
