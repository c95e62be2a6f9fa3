package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
)

func init() {
	// "sample FILE [changed]" makes a small file with one of most things, or its twin with one of each difference.
	scriptCommands["sample"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(buildFile(ts.MkAbs(args[0]), func(f *h5.File) error { return fillSample(f, len(args) > 1) }))
	}
}

func buildFile(path string, fill func(*h5.File) error) error {
	f, err := h5.Create(path, h5.NoSync())
	if err != nil {
		return err
	}
	return errors.Join(fill(f), f.Close())
}

func fillSample(f *h5.File, changed bool) error {
	type particle struct {
		ID   int32      `h5:"id"`
		Pos  [2]float32 `h5:"pos"`
		Name string     `h5:"=name"`
	}
	grid := [][]float64{{0, 1, 2, 3}, {10, 11, math.NaN(), 13}, {20, 21, 22, -23.5}}
	particles := []particle{{1, [2]float32{0.5, -1}, "=1+1"}, {2, [2]float32{1.5, 2}, "a,\"b\"\x1b"}}
	var counts any = []int64{1, math.MaxInt64}
	var small any = []int8{1, 2}
	units, target, only, rows, fill := "V/m", "/fields/grid", "gone", 2, 7
	if changed {
		grid[0][1], grid[2][0], particles[1].Pos[1] = 1.001, 20.5, 3
		counts, small = []int64{1, math.MaxInt64 - 1}, []float32{1, 2.5}
		units, target, only, rows, fill = "kV/m", "/counts", "added", 3, 8
	}
	var failed error
	made := func(d *h5.Dataset, err error) *h5.Dataset {
		failed = errors.Join(failed, err)
		return d
	}
	field := made(f.WriteDataset("fields/grid", grid, h5.Chunks(2, 2), h5.Filters(filter.Fletcher32())))
	made(f.WriteDataset("particles", particles))
	made(f.WriteDataset("counts", counts))
	made(f.WriteDataset("small", small))
	made(f.WriteDataset(only, 1.5))
	made(f.WriteDataset("rows", make([]int8, rows)))
	made(f.WriteDataset("bell\a", "\x1b[31m"))
	vast := made(f.CreateDataset("vast", dtype.Int32, []int{1 << 29, 1 << 29}, h5.Chunks(2, 2), h5.Fill(fill)))
	if failed != nil {
		return failed
	}
	return errors.Join(field.SetAttr("units", units), f.Symlink(target, "latest"),
		vast.Write([]int32{1, 2, 3, 100}, h5.At(space.Box([]int{1 << 20, 4}, []int{2, 2}))))
}

// invoke runs a command line in this process.
func invoke(ctx context.Context, args ...string) (status int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	status = Run(ctx, args, &out, &errOut)
	return status, out.String(), errOut.String()
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// randomPatches makes a dataset /d that is mostly unwritten, and returns its elements.
func randomPatches(t *testing.T, r *rand.Rand, path string, side int) []int32 {
	fill := int32(r.IntN(2))
	model := slices.Repeat([]int32{fill}, side*side)
	noError(t, buildFile(path, func(f *h5.File) error {
		d, err := f.CreateDataset("d", dtype.Int32, []int{side, side}, h5.Chunks(1+r.IntN(30), 1+r.IntN(30)), h5.Fill(fill))
		for n := r.IntN(1 << r.IntN(9)); n > 0 && err == nil; n-- {
			at, value := []int{r.IntN(side), r.IntN(side)}, int32(r.IntN(9)-4)
			model[at[0]*side+at[1]] = value
			err = d.Write([]int32{value}, h5.At(oneElement(at)))
		}
		return err
	}))
	return model
}

func TestStatsAndDiffOfSparseDatasetsMatchPlainArrays(t *testing.T) {
	const side = 150
	r := rand.New(rand.NewPCG(1, 2))
	a, b := filepath.Join(t.TempDir(), "a.h5"), filepath.Join(t.TempDir(), "b.h5")
	for round := range 60 {
		x, y := randomPatches(t, r, a, side), randomPatches(t, r, b, side)
		differing, sum := 0, 0.0
		for i := range x {
			if sum += float64(x[i]); x[i] != y[i] {
				differing++
			}
		}
		status, out, _ := invoke(t.Context(), "diff", a, b)
		if want := fmt.Sprintf("/d: %d of %d elements differ\n", differing, len(x)); status != min(differing, 1) || differing > 0 && !strings.HasPrefix(out, want) {
			t.Fatalf("round %d: status %d and %q, want %q", round, status, out, want)
		}
		var got struct {
			Min, Max int32
			Mean     float64
		}
		_, out, _ = invoke(t.Context(), "stats", "--json", a)
		noError(t, json.Unmarshal([]byte(out), &got))
		if got.Min != slices.Min(x) || got.Max != slices.Max(x) || math.Abs(got.Mean-sum/side/side) > 1e-12 {
			t.Fatalf("round %d: %s, want %d, %d and %g", round, out, slices.Min(x), slices.Max(x), sum/side/side)
		}
	}
}

func TestTallySkipsNaNsAndSurvivesOverflow(t *testing.T) {
	nan, huge := math.NaN(), math.MaxFloat64
	got := tallyOf([]float64{nan, huge, huge, nan, huge, 0, huge, huge, huge, huge})
	low, _ := got.min.Float64()
	if got.nans.Int64() != 2 || low != 0 || math.Abs(got.mean/huge-0.875) > 1e-12 {
		t.Errorf("NaNs %v, minimum %v, mean %v", &got.nans, low, got.mean)
	}
}

func TestFollowPrintsEachRowOnceAsAWriterAddsIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "live.h5")
	f, err := h5.Create(path, h5.NoSync())
	noError(t, err)
	defer func() { noError(t, f.Close()) }()
	d, err := f.WriteDataset("log", []int{100, 101, 102}, h5.MaxShape(h5.Unlimited))
	noError(t, errors.Join(err, f.Flush()))

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	read, write := io.Pipe()
	status := make(chan int)
	go func() {
		code := Run(ctx, []string{"dump", path, "log", "--follow", "--slice=-2:", "--interval=1ms"}, write, write)
		_ = write.Close()
		status <- code
	}()
	lines := bufio.NewScanner(read)
	lines.Scan() // the heading
	for row := 1; row < 15; row++ {
		if row%3 == 0 {
			_, err := d.Append([]int{100 + row, 101 + row, 102 + row})
			noError(t, errors.Join(err, f.Flush()))
		}
		lines.Scan()
		if want := fmt.Sprintf("[%d] %d", row, 100+row); strings.Join(strings.Fields(lines.Text()), " ") != want {
			t.Fatalf("got %q, want %q", lines.Text(), want)
		}
	}
	if stop(); lines.Scan() || <-status != 0 {
		t.Errorf("Ctrl-C did not end it cleanly: %q", lines.Text())
	}
}

func TestTableIsCutToFitAScreen(t *testing.T) {
	noError(t, buildFile(filepath.Join(t.TempDir(), "wide.h5"), func(f *h5.File) error {
		dataset, err := f.CreateDataset("d", dtype.Int32, []int{500, 500}, h5.Fill(123456))
		noError(t, err)
		var out bytes.Buffer
		c := &console{Writer: bufio.NewWriter(&out), ctx: t.Context()}
		d := dumper{console: c, texts: newTexts(f), limit: math.MaxInt, width: 40}
		s, err := parseSlab(dataset, "")
		noError(t, errors.Join(err, c.finish(d.values(s))))
		lines := strings.Split(strings.TrimSpace(out.String()), "\n")
		if len(lines) != screenRows+2 || len(lines[1]) > d.width || !strings.Contains(lines[screenRows+1], "60 of 250000 elements") {
			t.Errorf("got\n%s", &out)
		}
		return nil
	}))
}

func TestLongTextKeepsItsOrder(t *testing.T) {
	const rows, columns = 700, 1001
	path, values := filepath.Join(t.TempDir(), "long.h5"), make([]int32, rows*columns)
	for i := range values {
		values[i] = int32(i)
	}
	noError(t, buildFile(path, func(f *h5.File) error {
		_, err := f.WriteDataset("d", h5.Value{Data: values, Shape: []int{rows, columns}}, h5.Chunks(300, 64))
		return err
	}))
	_, out, _ := invoke(t.Context(), "export", path, "d", "-o", "-")
	n := 0
	for line := range strings.Lines(out) {
		for field := range strings.SplitSeq(strings.TrimSpace(line), ",") {
			if field != strconv.Itoa(n) {
				t.Fatalf("element %d is %s", n, field)
			}
			n++
		}
	}
	if n != len(values) || strings.Count(out, "\n") != rows {
		t.Errorf("%d elements in %d rows", n, strings.Count(out, "\n"))
	}
}

func TestInterruptedOutputLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	out := output{path: filepath.Join(dir, "out.csv"), force: true}
	noError(t, os.WriteFile(out.path, []byte("old"), 0o600))
	ctx, interrupt := context.WithCancel(t.Context())
	err := out.write(ctx, func(w io.Writer) error {
		interrupt()
		_, err := io.WriteString(w, "part")
		return err
	})
	files, _ := os.ReadDir(dir)
	kept, _ := os.ReadFile(out.path)
	if !errors.Is(err, context.Canceled) || len(files) != 1 || string(kept) != "old" {
		t.Errorf("error %v, files %v, content %q", err, files, kept)
	}
}

func TestOutputSparesAFileThatAppearsMeanwhile(t *testing.T) {
	out := output{path: filepath.Join(t.TempDir(), "out.csv")}
	err := out.write(t.Context(), func(io.Writer) error { return os.WriteFile(out.path, []byte("theirs"), 0o600) })
	if kept, _ := os.ReadFile(out.path); err == nil || string(kept) != "theirs" {
		t.Errorf("error %v, content %q", err, kept)
	}
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	const one, other = "../../testdata/fixtures/filters.h5", "../../testdata/fixtures/superblock0.h5"
	for want, args := range [][]string{{"dump", one}, {"diff", one, other}} {
		read, write, err := os.Pipe()
		noError(t, errors.Join(err, read.Close()))
		var stderr bytes.Buffer
		if status := Run(t.Context(), args, write, &stderr); status != want || stderr.Len() > 0 {
			t.Errorf("%s: status %d, stderr %q", args[0], status, &stderr)
		}
		noError(t, write.Close())
	}
}

func TestURLReadsLikeAFile(t *testing.T) {
	server := httptest.NewServer(http.FileServer(http.Dir("../../testdata/fixtures")))
	defer server.Close()
	if status, out, complaint := invoke(t.Context(), "diff", server.URL+"/filters.h5", "../../testdata/fixtures/filters.h5"); status != 0 {
		t.Error(out, complaint)
	}
}

func TestEscapeSpellsOutWhatATerminalWouldObey(t *testing.T) {
	if got, want := escape("é\x1b[2J\n\u009b\u202e\xff\""), `é\x1b[2J\n\u009b\u202e\xff"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNumPyReadsTheNPYHeader(t *testing.T) {
	out := output{path: filepath.Join(t.TempDir(), "a.npy")}
	noError(t, out.write(t.Context(), func(w io.Writer) error {
		descr, _ := npyDescr(dtype.Float32)
		return errors.Join(writeNPYHeader(w, descr, []int{2, 1}), binary.Write(w, binary.LittleEndian, []float32{1.5, -2}))
	}))
	got := peer.Current(t).Run(t, "import sys, numpy; a = numpy.load(sys.argv[1]); print(a.dtype, a.tolist())", out.path)
	if want := "float32 [[1.5], [-2.0]]\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
