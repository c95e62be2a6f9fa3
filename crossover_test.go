package h5_test

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
)

// buildCrossover compiles testdata/crossover.c against the parallel libhdf5 that goes with a launcher.
func buildCrossover(t *testing.T, on mpitest.Runtime) string {
	t.Helper()
	dir := t.TempDir()
	compiler, flags := "h5pcc.openmpi", []string{"-shlib"} // Debian's, which is 1.10
	if prefix, ok := map[string]string{mpitest.MPICH.Name: "mpich", mpitest.OpenMPI5.Name: "ompi5"}[on.Name]; ok {
		lib := peer.Path(t, prefix, "lib")
		compiler, flags = "cc", []string{"-I", peer.Path(t, prefix, "include"), "-L", lib, "-Wl,-rpath," + lib, "-lhdf5", "-lmpi"}
	}
	if _, err := exec.LookPath(compiler); err != nil {
		t.Skipf("missing: %v", err)
	}
	cmd := exec.Command(compiler, append([]string{"-o", "crossover", must(filepath.Abs("testdata/crossover.c"))}, flags...)...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return filepath.Join(dir, "crossover")
}

func TestFilesCrossOverWithParallelLibhdf5(t *testing.T) {
	const rows, columns = 500, 60
	growing := []h5.DatasetOption{h5.Chunks(7, 16), h5.MaxShape(h5.Unlimited, columns)}
	layouts := map[string][]h5.DatasetOption{
		"contiguous": nil, "chunked": growing, "compressed": {growing[0], growing[1], h5.Filters(filter.Shuffle(), filter.Gzip(4))},
	}
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		program, dir := buildCrossover(t, on), t.TempDir()
		ours, theirs := filepath.Join(dir, "ours.h5"), filepath.Join(dir, "theirs.h5")
		onRanks(t, 5, func(c *comm.Comm) {
			f := must(h5.Create(ours, h5.Parallel(c)))
			shape, at, values := band(c, rows, columns/c.Size())
			for name, layout := range sortedPairs(layouts) {
				try(must(f.CreateDataset(name, dtype.Int32, shape, layout...)).Write(values, at, h5.Collective()))
			}
			try(f.Close())
		})
		if result := patient(on).Exec(t, 3, program, ours, theirs, strconv.Itoa(rows), strconv.Itoa(columns)); result.Failed {
			t.Fatal(result.Output)
		}

		// In turn h5 reads what libhdf5 has written or appended, and appends to that.
		onRanks(t, 4, func(c *comm.Comm) {
			for path, grown := range sortedPairs(map[string]int{ours: 2 * rows, theirs: rows}) {
				f := must(h5.Open(path, h5.Parallel(c), h5.ReadWrite()))
				for name, layout := range sortedPairs(layouts) {
					d, n := must(f.OpenDataset(name)), either(layout == nil, grown, rows)
					shape, at, values := band(c, n, columns/c.Size())
					assertEqual(name, d.Shape(), shape)
					for _, mode := range []h5.TransferOption{{}, h5.Collective(), h5.TwoPhase(2)} {
						assertEqual(path+":"+name, must(h5.Read[int32](d, at, mode)), values)
					}
					if layout != nil {
						must(d.Append(countFrom(int32((n+c.Rank())*columns), columns), h5.Collective()))
						n += c.Size()
					}
					expect(c, path, name, countFrom(0, n*columns))
				}
				if path == ours {
					assertEqual("added", must(h5.Read[int32](must(f.OpenDataset("added")), h5.At(space.All([]int{rows, columns})))), countFrom(0, rows*columns))
				}
				try(f.Close())
			}
		})
		judge(t, dir)
	}, launchers...)
}
