package h5_test

import (
	"errors"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/peer"
)

func scalePaths(d *h5.Dataset, axis int) (paths []string) {
	for _, scale := range must(d.Scales(axis)) {
		paths = append(paths, scale.Path())
	}
	return paths
}

func TestScalesOfLibhdf5AreListed(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Open("testdata/fixtures/dimension_scales.h5"))
		d := must(f.OpenDataset("data"))
		assertEqual("axis 0", scalePaths(d, 0), []string{"/y"})
		assertEqual("axis 1", scalePaths(d, 1), []string{"/x", "/x_km"})
		assertEqual("labels", []string{must(d.Label(0)), must(d.Label(1))}, []string{"row", ""})
		name, isScale, err := must(d.Scales(0))[0].ScaleName()
		assert(name == "y axis" && isScale && err == nil, "%q, %v, %v", name, isScale, err)
		_, isScale, err = d.ScaleName()
		assert(!isScale && err == nil, "the data is a scale: %v", err)
		_, err = d.Scales(2)
		assert(errors.Is(err, h5.ErrRange), "axis 2: %v", err)
		try(f.Close())
	})
}

func TestLibhdf5AndNetCDFUseScales(t *testing.T) {
	dir := t.TempDir()
	onRanks(t, 2, func(c *comm.Comm) {
		f := must(h5.Create(filepath.Join(dir, "scales.nc"), h5.Parallel(c)))
		y, x := must(f.WriteDataset("y", []float64{1, 2})), must(f.WriteDataset("x", []float64{1, 2, 3}))
		spare := must(f.WriteDataset("spare", []float64{4, 5}))
		try(y.MakeScale("y"))
		for _, name := range []string{"a", "group/b"} {
			d := must(f.WriteDataset(name, [][]int32{{1, 2, 3}, {4, 5, 6}}))
			try(errors.Join(d.AttachScale(0, spare), d.AttachScale(0, y), d.AttachScale(0, y), d.DetachScale(0, spare)))
			assert(scalePaths(d, 1) == nil, "a scale from nowhere")
			try(errors.Join(d.AttachScale(1, x), d.SetLabel(1, "länge")))
			assertEqual(name, scalePaths(d, 0), []string{"/y"})
			assert(errors.Is(d.DetachScale(0, spare), fs.ErrNotExist), "detached twice")
			for _, err := range []error{d.MakeScale(""), y.AttachScale(0, spare), d.AttachScale(0, d), d.AttachScale(0, nil)} {
				assert(errors.Is(err, fs.ErrInvalid), "got %v", err)
			}
		}
		try(f.Close())
	})
	peer.Each(t, func(t *testing.T, python peer.Python) {
		python.Run(t, `
import shutil, sys, h5py
with h5py.File(shutil.copy(sys.argv[1] + "/scales.nc", sys.argv[1] + "/copy.nc"), "r+") as f:
    for d in f["a"], f["group/b"]:
        assert [[s.name for s in axis.values()] for axis in d.dims] == [["/y"], ["/x"]]
        assert d.dims[0].keys() == ["y"] and [axis.label for axis in d.dims] == ["", "länge"]
        assert h5py.h5ds.is_attached(d.id, f["x"].id, 1) and not h5py.h5ds.is_attached(d.id, f["spare"].id, 0)
        d.dims[0].detach_scale(f["y"])
        d.dims[0].attach_scale(f["spare"])
    assert "REFERENCE_LIST" not in f["y"].attrs and len(f["spare"].attrs["REFERENCE_LIST"]) == 2
`, dir)
	})
	peer.Current(t).Run(t, `
import sys, netCDF4
with netCDF4.Dataset(sys.argv[1] + "/scales.nc") as f:
    assert f["a"].dimensions == f["group/b"].dimensions == ("y", "x"), f["a"].dimensions
    assert f["a"][1, 2] == 6 and list(f["x"][:]) == [1, 2, 3]
`, dir)
}
