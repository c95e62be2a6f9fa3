package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
)

// expect runs a command that would take days if it read a whole extent. Runs of spaces count as one.
func expect(t *testing.T, want string, args ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, out, errOut := invoke(ctx, args...); !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
		t.Errorf("%v: got %q and %q, want %q", args, out, errOut, want)
	}
}

func TestVastVirtualDatasetsCostWhatTheirSourcesStore(t *testing.T) {
	const side = 1 << 24
	paths := []string{filepath.Join(t.TempDir(), "a.h5"), filepath.Join(t.TempDir(), "b.h5")}
	for i, path := range paths {
		noError(t, buildFile(path, func(f *h5.File) error {
			_, err := f.WriteDataset("small", []int32{-5, 6, 7})
			noError(t, err)
			sparse, err := f.CreateDataset("sparse", dtype.Int32, []int{side, side}, h5.Chunks(4, 4), h5.Fill(int32(1)))
			noError(t, err)
			_, err = f.CreateDataset("v", dtype.Int32, []int{3 * side, side}, h5.Fill(int32(1)), h5.Virtual(
				h5.Source{Dataset: "small", To: space.Box([]int{9 + i, 0}, []int{1, 3})},
				h5.Source{Dataset: "sparse", To: space.Box([]int{side, 0}, []int{side, side})},
				h5.Source{File: "missing.h5", Dataset: "d", To: space.Box([]int{2 * side, 0}, []int{side, side})}))
			return errors.Join(err, sparse.Write([]int32{90 + int32(i)}, h5.At(space.Box([]int{1000, 2000}, []int{1, 1}))))
		}))
	}
	expect(t, fmt.Sprint(3*side*side, " -5 90 1 0 /v"), "stats", paths[0], "v")
	expect(t, fmt.Sprint("/v: 7 of ", 3*side*side, " elements differ [9, 0] -5 vs 1"), "diff", paths[0], paths[1], "v")
	stored := filepath.Join(t.TempDir(), "stored.h5")
	expect(t, "", "repack", "--only", "/v", "--chunks", "64,64", paths[0], stored)
	expect(t, fmt.Sprint("/v: 7 of ", 3*side*side, " elements differ [9, 0] -5 vs 1"), "diff", stored, paths[1], "v")
}

func TestVastExternalDatasetsCostWhatTheirFilesHold(t *testing.T) {
	dir := t.TempDir()
	peer.Current(t).Run(t, `
import os, sys, h5py, numpy as np
os.chdir(sys.argv[1])
np.array([3, -4], "<i4").tofile("first")
for name, last in ("a", 8), ("b", 9):
    np.array([5, 6, last], "<i4").tofile(name)
    with h5py.File(name + ".h5", "w") as f:
        f.create_dataset("e", (2, 1 << 44), "<i4", external=[("first", 0, (4 << 44) - 4), (name, 4, h5py.h5f.UNLIMITED)])
`, dir)
	a, b := filepath.Join(dir, "a.h5"), filepath.Join(dir, "b.h5")
	expect(t, fmt.Sprint(2<<44, " -4 8 "), "stats", a)
	expect(t, fmt.Sprint("/e: 1 of ", 2<<44, " elements differ [1, 0] 8 vs 9"), "diff", a, b)
}

func TestSparseVirtualDatasetsCompareAsTheirValuesDo(t *testing.T) {
	const side = 700
	r, path := rand.New(rand.NewPCG(3, 4)), filepath.Join(t.TempDir(), "v.h5")
	for range 20 {
		var values [2][]int32
		noError(t, buildFile(path, func(f *h5.File) error {
			for i, name := range []string{"a", "b"} {
				var sources []h5.Source
				for k := range r.IntN(4) {
					count, data := []int{1 + r.IntN(9), 1 + r.IntN(9)}, fmt.Sprint(name, k)
					_, err := f.CreateDataset(data, dtype.Int32, count, h5.Fill(int32(k+2)))
					noError(t, err)
					to := space.Hyperslab([]int{r.IntN(600), r.IntN(600)}, []int{1 + r.IntN(9), 1 + r.IntN(9)}, count, nil)
					sources = append(sources, h5.Source{Dataset: data, To: to})
				}
				d, err := f.CreateDataset(name, dtype.Int32, []int{side, side}, h5.Fill(int32(r.IntN(2))), h5.Virtual(sources...))
				noError(t, err)
				values[i], err = h5.Read[int32](d)
				noError(t, err)
			}
			return nil
		}))
		differing := 0
		for i, v := range values[0] {
			if v != values[1][i] {
				differing++
			}
		}
		want := fmt.Sprint(differing, " of ", side*side)
		if status, out, _ := invoke(t.Context(), "diff", path, path, "a", "b"); status != min(differing, 1) || !strings.Contains(out, " "+want) && differing > 0 {
			t.Fatalf("status %d and %q, want %q", status, out, want)
		}
	}
}
