package main

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
)

func TestMain(m *testing.M) {
	serveIfWorker()
	os.Exit(m.Run())
}

// tiny runs the command once on small files in dir. Its shapes are odd, and cross a chunk's edge.
func tiny(t *testing.T, peers, dir string, args ...string) (string, error) {
	t.Helper()
	b, err := parse(peers, append([]string{"-scale", "0.003", "-rounds", "1", "-reps", "2", "-dir", dir}, args...))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = b.run(t.Context(), &out)
	return out.String(), err
}

func needPeers(t *testing.T) string {
	t.Helper()
	for _, name := range []string{mpich, openMPI, "py"} {
		peer.Path(t, name)
	}
	if _, err := exec.LookPath("gcc"); err != nil {
		t.Skip("missing: gcc")
	}
	if os.Getenv("H5_MPI_WRAPPER") == "" {
		t.Skip("H5_MPI_WRAPPER is not set: see CONTRIBUTING.md")
	}
	return peer.Path(t)
}

func TestEveryWorkloadRunsAndLeavesNoFiles(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"alone":          {"-only-h5"},
		"beside libhdf5": {"-skip", "ompi5|two-phase|independent|multi|h5 mpich"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			peers, dir := "", t.TempDir()
			if name != "alone" {
				peers = needPeers(t)
			}
			out, err := tiny(t, peers, dir, args...)
			if err != nil {
				t.Fatal(err)
			}
			for _, w := range workloads {
				if !strings.Contains(out, "\n| "+w.name+" | ") {
					t.Errorf("no row for %s in\n%s", w.name, out)
				}
			}
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestEverySuiteRunsBesideLibhdf5(t *testing.T) {
	t.Parallel()
	for suite, run := range map[string]string{
		"calls": "", "variants": "", "http": "http-read|walk", "conventions": "large", "ranks": "5-gzip-write|overlap-write",
		"growth": "one-group", "sweeps": "appended|edit.* arrays", "tools": "-(small|gzip|medium)$",
	} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			out, err := tiny(t, needPeers(t), t.TempDir(), "-suite", suite, "-run", run, "-skip", "ompi5|two-phase|independent|small-caches|h5 goroutines")
			if err != nil || !strings.Contains(out, " | **") || strings.Contains(out, "failed") {
				t.Fatalf("%v\n%s", err, out)
			}
		})
	}
}

func TestEveryVariantRuns(t *testing.T) {
	t.Parallel()
	out, err := tiny(t, needPeers(t), t.TempDir(), "-run", "^steps-flush-nosync$", "-skip", "ompi5 (coll|indep)")
	if err != nil || !strings.Contains(out, "Geometric mean of 1 ratios") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestOneWrongValueFailsBothSides(t *testing.T) {
	t.Parallel()
	for name, failures := range map[string]int{"alone": 1, "beside libhdf5": 2} {
		t.Run(name, func(t *testing.T) {
			peers, dir, args := "", t.TempDir(), []string{"-keep", "-run", "^contig-read$"}
			if name == "alone" {
				args = append(args, "-only-h5")
			} else {
				peers = needPeers(t)
			}
			if _, err := tiny(t, peers, dir, args...); err != nil {
				t.Fatal(err)
			}
			kept, _ := filepath.Glob(filepath.Join(dir, "*.h5"))
			if len(kept) != 1 {
				t.Fatalf("kept %v, want one input", kept)
			}
			f, err := h5.Open(kept[0], h5.ReadWrite())
			if err != nil {
				t.Fatal(err)
			}
			d, err := f.OpenDataset("data")
			if err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(d.Write([]float32{-1}, h5.At(space.Points(3, []int{7, 8, 9}))), f.Close()); err != nil {
				t.Fatal(err)
			}
			out, err := tiny(t, peers, dir, args...)
			if strings.Count(fmt.Sprint(err), "the values read are wrong") != failures || !strings.Contains(out, "**failed**") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func TestReportJudgesRatiosAndSizes(t *testing.T) {
	measured := func(filter string, ratio float64, size int64) row {
		return row{workload: workload{name: "w", target: 2, spec: spec{Filter: filter}}, best: [3]*entry{
			{result: result{seconds: ratio}, fileSize: 100 * mib}, {result: result{seconds: 1}, fileSize: size * mib},
		}}
	}
	rows := []row{measured("", 8, 106), measured("", 16, 108), measured("gzip", 4, 104), measured("gzip", 0.5, 102)}
	for i, want := range []string{"", "file too large", "file too large", "under target"} {
		if got := rows[i].notes(); got != want {
			t.Errorf("row %d: notes %q, want %q", i, got, want)
		}
	}
	if got, want := summary(rows), "Geometric mean of 4 ratios: 4.00. Targets met: 1."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(chart(rows)), &svg); err != nil || svg.Texts[len(svg.Texts)-1] != "0.500" {
		t.Errorf("chart: %v, with texts %q", err, svg.Texts)
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for _, args := range []string{
		"", "-only-h5 append", "-only-h5 -run nothing", "-only-h5 -scale 0", "-only-h5 -rounds 0",
		"-only-h5 -suite none", "-only-h5 -suite tools", "-only-h5 -storage tape", "-only-h5 -storage mpi-io", "-only-h5 -svg chart.svg",
	} {
		if _, err := parse("", strings.Fields(args)); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}
