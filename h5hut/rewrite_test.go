package h5hut_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/ranktest"
)

func writeNumbers(a h5hut.Attribs) {
	try(h5hut.WriteAttrib(a, "f64", 0.5, 1.5, 2.5))
	try(h5hut.WriteAttrib[float32](a, "f32", 0.25, 0.75))
	try(h5hut.WriteAttrib[int64](a, "i64", 1<<40))
	try(h5hut.WriteAttrib[int32](a, "i32", -1, 0, 1))
}

func writeStrided[T h5hut.Number](f *h5hut.File, name string, stride int, value func(g int) T) {
	view := bounds(f)
	try(h5hut.WriteData(f, name, ranktest.Row(0, (view[1]-view[0]+1)*stride, func(i int) T {
		if i%stride != 0 {
			return 99
		}
		return value(view[0] + i/stride)
	})))
}

func rewriteParticles(c *comm.Comm, dir string) {
	f := open(c, filepath.Join(dir, "particles.h5"), h5hut.WriteOnly)
	try(f.FileAttribs().WriteString("title", "reference"))
	writeNumbers(f.FileAttribs())
	for i, s := range []int{0, 1, 2, 10} {
		if s == 10 {
			try(f.Close())
			f = open(c, filepath.Join(dir, "particles.h5"), h5hut.AppendOnly)
		}
		try(f.SetStep(s))
		try(h5hut.WriteAttrib(f.StepAttribs(), "time", float64(s)/2))
		try(h5hut.WriteAttrib(f.StepAttribs(), "step", int64(s)))
		try(f.StepAttribs().WriteString("phase", []string{"even", "odd"}[i%2]))
		stride := []int{1, 1, 3, 1}[i]
		try(f.SetNumParticlesStrided([][]int{{3, 0, 5, 2}, {1, 2, 3, 7}, {2, 2, 2, 2}, {0, 0, 0, 0}}[i][c.Rank()], stride))
		writeStrided(f, "x", stride, func(g int) float64 { return float64(g+100*s) + 0.5 })
		writeStrided(f, "px", stride, func(g int) float32 { return -float32(g) - 0.25 })
		writeStrided(f, "id", stride, func(g int) int64 { return int64(1000*s + g) })
		writeStrided(f, "rank", stride, func(int) int32 { return int32(c.Rank()) })
	}
	if c.Rank() == 0 {
		try(os.WriteFile(filepath.Join(dir, "input.txt"), []byte("steps = 4\n"), 0o600))
	}
	try(f.AddAttachment(filepath.Join(dir, "input.txt")))
	try(f.Close())

	f = must(h5hut.OpenFile(filepath.Join(dir, "padded.h5"), h5hut.WriteOnly, h5hut.Options{Comm: c, Independent: true, Throttle: 2, File: noSync}))
	try(f.SetStepNameFormat("Turn", 5))
	try(f.SetStep(7))
	try(f.SetChunkSize(4))
	r := c.Rank()
	try(f.SetViewIndices([]int{7 - r, r}))
	try(h5hut.WriteData(f, "id", []int{10 * (7 - r), 10 * r}))
	try(h5hut.WriteData(f, "rank", []int32{int32(r), int32(r)}))
	try(f.Close())
}

func setHaloView(c *comm.Comm, f *h5hut.File) h5hut.Box {
	try(f.SetGrid(xyz(2, 1, 2)))
	try(f.SetDims(xyz(3, 4, 2)))
	try(f.SetHalo(xyz(1, 1, 1)))
	at := must(f.GetGridCoords(c.Rank()))
	equal(at, xyz(c.Rank()%2, 0, c.Rank()/2))
	view, _ := f.GetFieldView()
	equal(view, span(3*at.X-1, 3*at.X+3, -1, 4, 2*at.Z-1, 2*at.Z+2))
	equal(f.GetReducedView(), []h5hut.Range{span(3*at.X, 3*at.X+2, 0, 3, 2*at.Z, 2*at.Z+1)})
	return view.Box()
}

func rewriteFields(c *comm.Comm, dir string) {
	r := c.Rank()
	uniform := func(f *h5hut.File, name string, view h5hut.Box, value int) {
		try(h5hut.WriteScalarField(f, name, slices.Repeat([]int32{int32(value)}, view.Len())))
	}
	f := open(c, filepath.Join(dir, "fields.h5"), h5hut.WriteOnly)
	try(f.SetStep(0))
	view := span(3*(r%2), 4+3*(r%2), 2*(r/2), 3+2*(r/2), 0, 3)
	try(f.SetFieldViewDissolveGhostZones(view))
	equal(f.GetReducedView(), []h5hut.Range{span(4*(r%2), 3+4*(r%2), 3*(r/2), 2+3*(r/2), 0, 3)})
	plus := func(d float32) []float32 {
		return ranktest.Cells(view.Box(), func(cell h5hut.Vec) float32 { return ranktest.Code[float32](cell) + d })
	}
	try(h5hut.WriteScalarField(f, "phi", ranktest.Cells(view.Box(), ranktest.Code[float64])))
	try(h5hut.WriteVector3dField(f, "E", plus(0.25), plus(0.5), plus(0.75)))
	uniform(f, "owner", view.Box(), r)
	for name, sign := range []float64{1, -1} {
		name := []string{"phi", "E"}[name]
		try(f.SetFieldOrigin(name, h5hut.Point{X: sign, Y: 2 * sign, Z: 3 * sign}))
		try(f.SetFieldSpacing(name, h5hut.Point{X: 0.5, Y: 0.25, Z: 0.125}))
	}
	try(f.SetFieldCoords("phi", h5hut.Z, []float64{0, 1, 4, 9}))
	try(f.FieldAttribs("phi").WriteString("unit", "V"))
	writeNumbers(f.FieldAttribs("phi"))
	try(f.SetNumParticles(1))
	try(h5hut.WriteData(f, "id", []int{r}))

	try(f.SetStep(1))
	k := [][4]int{{0, 4, 0, 3}, {2, 6, 4, 6}, {6, 10, 7, 8}, {7, 11, 9, 11}}[r]
	view = span(0, 2, 0, 1, k[0], k[1])
	try(f.SetFieldViewDissolveGhostZones(view))
	equal(f.GetReducedView(), []h5hut.Range{span(0, 2, 0, 1, k[2], k[3])})
	try(h5hut.WriteScalarField(f, "phi", ranktest.Cells(view.Box(), ranktest.Code[int64])))
	uniform(f, "owner", view.Box(), r)
	try(f.Close())

	f = open(c, filepath.Join(dir, "halo.h5"), h5hut.WriteOnly)
	try(f.SetStep(0))
	block := setHaloView(c, f)
	try(h5hut.WriteScalarField(f, "phi", ranktest.Cells(block, ranktest.Code[float64])))
	uniform(f, "owner", block, []int{0, 2, 1, 3}[r]) // H5hut exchanges the grid's i and k
	try(f.Close())

	f = open(c, filepath.Join(dir, "holes.h5"), h5hut.WriteOnly)
	try(f.SetStep(0))
	view = []h5hut.Range{span(2, 11, 0, 9, 4, 7), span(0, 3, 0, 5, 4, 7), span(0, 11, 0, 9, 0, 5), span(0, 3, 4, 9, 4, 7)}[r]
	try(f.SetFieldViewDissolveGhostZones(view))
	uniform(f, "mark", view.Box(), r+1)
	try(f.Close())
}

var rewrite = mpitest.Register("rewrite", func(c *comm.Comm, args []string) error {
	rewriteParticles(c, args[0])
	rewriteFields(c, args[0])
	answers(c, args[0])
	return nil
})

// compare has libhdf5 check paths, types, shapes, attributes and values.
const compare = `
import sys, h5py, numpy as np
def objects(f):
    found = {"/": f}
    f.visititems(found.__setitem__)
    return found
for name in "particles padded fields halo holes".split():
    ours, theirs = (objects(h5py.File(f"{d}/{name}.h5", "r")) for d in sys.argv[1:])
    assert sorted(ours) == sorted(theirs), (name, sorted(ours), sorted(theirs))
    for path, b in theirs.items():
        a, where = ours[path], (name, path)
        assert type(a) is type(b) and sorted(a.attrs) == sorted(b.attrs), where
        for key in b.attrs:
            x, y = a.attrs.get_id(key), b.attrs.get_id(key)
            assert x.get_type().equal(y.get_type()) and x.shape == y.shape, (where, key)
            assert np.array_equal(a.attrs[key], b.attrs[key]), (where, key)
        if isinstance(b, h5py.Dataset):
            assert a.id.get_type().equal(b.id.get_type()) and a.shape == b.shape, where
            x, y = a[...], b[...]
            if name == "holes":  # the cells that H5hut loses belong to a rank whose view has them
                assert np.isin(x[5:8, 0:5, 3], (1, 2)).all(), x[5:8, 0:5, 3]
                y[5:8, 0:5, 3] = x[5:8, 0:5, 3]
            assert np.array_equal(x, y), (where, x, y)
with h5py.File(sys.argv[1] + "/padded.h5", "r") as f:
    assert f["Turn#00007/id"].chunks == (4,)
`

func TestTheSameCallsGiveFilesEqualToThoseOfH5hut(t *testing.T) {
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		dir := t.TempDir()
		on.Run(t, 4, rewrite, dir)
		peer.Each(t, func(t *testing.T, python peer.Python) { python.Run(t, compare, dir, "testdata") })
	}, mpitest.Goroutines, mpitest.MPICH)
}
