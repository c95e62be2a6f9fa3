package h5hut_test

import (
	"io/fs"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/internal/ranktest"
)

func bounds(f *h5hut.File) [2]int {
	start, end, err := f.GetView()
	try(err)
	return [2]int{start, end}
}

func particleAnswers(c *comm.Comm, dir string, independent bool) {
	f := must(h5hut.OpenFile(filepath.Join(dir, "particles.h5"), h5hut.ReadOnly, h5hut.Options{Comm: c, Independent: independent}))
	equal(must(f.Steps()), []int{0, 1, 2, 10})
	equal([]any{must(f.GetNumSteps()), must(f.HasStep(3)), must(f.HasStep(10))}, []any{4, false, true})
	fails(f.SetStep(3), fs.ErrNotExist, "Step#3")
	try(f.SetStep(1))
	equal(must(f.Datasets()), []h5hut.Info{{Name: "id", Type: dtype.Int64, Len: 13}, {Name: "px", Type: dtype.Float32, Len: 13}, {Name: "rank", Type: dtype.Int32, Len: 13}, {Name: "x", Type: dtype.Float64, Len: 13}})
	equal(must(f.FileAttribs().List()), []h5hut.Info{
		{Name: "title", Type: dtype.Text{Bytes: 10}, Len: 10}, {Name: "f64", Type: dtype.Float64, Len: 3}, {Name: "f32", Type: dtype.Float32, Len: 2}, {Name: "i64", Type: dtype.Int64, Len: 1}, {Name: "i32", Type: dtype.Int32, Len: 3}})
	equal(must(f.StepAttribs().ReadString("phase")), "odd")
	equal(must(h5hut.ReadAttrib[int64](f.FileAttribs(), "i64")), []int64{1 << 40})
	fails(errOf(h5hut.ReadAttrib[float64](f.FileAttribs(), "f32")), fs.ErrInvalid, "f32", "float32")

	equal(viewed[int64](f, "id"), ranktest.Count[int64](1000, 13))
	equal(bounds(f), [2]int{0, 12})
	try(f.SetView(2, 5))
	equal(viewed[int64](f, "id"), ranktest.Count[int64](1002, 4))
	equal(viewed[float64](f, "px"), []float64{-2.25, -3.25, -4.25, -5.25})
	try(f.SetStep(0))
	equal(viewed[int64](f, "id"), ranktest.Count[int64](2, 4))
	try(f.SetStep(1))
	try(f.SetView(10, -1))
	equal(viewed[int64](f, "id"), ranktest.Count[int64](1010, 3))
	try(f.SetView(4, 3))
	equal(viewed[int64](f, "id"), nil)
	fails(f.SetView(10, 13), h5.ErrRange, "10..13")
	try(f.SetViewIndices([]int{12, 0, 7}))
	equal(viewed[int64](f, "id"), []int64{1012, 1000, 1007})
	try(f.SetViewIndices([]int{12, 0, 7, 7}))
	equal(viewed[int64](f, "id"), []int64{1012, 1000, 1007, 1007})
	_, _, err := f.GetView()
	fails(err, fs.ErrInvalid, "indices")
	try(f.SetCanonicalView())
	equal(bounds(f), [][2]int{{0, 3}, {4, 6}, {7, 9}, {10, 12}}[c.Rank()])

	try(f.SetStep(2))
	try(f.SetNumParticlesStrided(2, 2))
	slots, first := []int64{-1, -1, -1, -1}, int64(2000+2*c.Rank())
	try(h5hut.ReadData(f, "id", slots))
	equal(slots, []int64{first, -1, first + 1, -1})
	try(f.SetStep(1))
	try(f.SetView(9, 12)) // past the 8 particles declared in step 2
	try(f.SetStep(10))
	fails(h5hut.ReadData(f, "id", slots), h5.ErrRange, "9..12")
	try(f.SetView(-1, -1))
	equal(f.HasView(), false)
	equal(viewed[int64](f, "id"), nil)

	equal(must(f.Attachments()), []h5hut.Info{{Name: "input.txt", Type: dtype.Int8, Len: 10}})
	equal(must(f.HasAttachment("input.txt")), true)
	try(f.Close())
}

func fieldAnswers(c *comm.Comm, dir string) {
	f := open(c, filepath.Join(dir, "fields.h5"), h5hut.ReadOnly)
	try(f.SetStep(0))
	size := xyz(8, 6, 4)
	equal(must(f.Fields()), []h5hut.FieldInfo{
		{Name: "E", Type: dtype.Float32, Components: 3, Dims: 3, Size: size},
		{Name: "owner", Type: dtype.Int32, Components: 1, Dims: 3, Size: size},
		{Name: "phi", Type: dtype.Float64, Components: 1, Dims: 3, Size: size}})
	equal(must(f.Datasets()), []h5hut.Info{{Name: "id", Type: dtype.Int64, Len: 4}})
	equal(field[float64](f, "phi", span(3, 4, 2, 3, 1, 2)), []float64{10203, 10204, 10303, 10304, 20203, 20204, 20303, 20304})
	equal(field[float64](f, "phi", span(4, 3, 0, 0, 0, 0)), []float64{3, 4})
	fails(h5hut.ReadScalarField(f, "phi", make([]float32, 2)), fs.ErrInvalid, "phi", "float64")
	try(f.SetFieldView(span(7, 7, 5, 5, 3, 3)))
	e := make([]float32, 3)
	try(h5hut.ReadVector3dField(f, "E", e[:1], e[1:2], e[2:]))
	equal(e, []float32{30507.25, 30507.5, 30507.75})
	try(f.SetFieldView(span(6, 8, 0, 0, 0, 0)))
	fails(h5hut.ReadScalarField(f, "phi", make([]float64, 3)), h5.ErrRange, "phi", "6..8")
	equal(must(f.GetFieldOrigin("E")), h5hut.Point{X: -1, Y: -2, Z: -3})
	equal(must(f.GetFieldSpacing("phi")), h5hut.Point{X: 0.5, Y: 0.25, Z: 0.125})
	equal(must(f.GetFieldCoords("phi", h5hut.Z)), []float64{0, 1, 4, 9})
	fails(errOf(f.GetFieldCoords("phi", h5hut.X)), fs.ErrNotExist)
	equal(must(f.FieldAttribs("phi").ReadString("unit")), "V")
	try(f.Close())

	f = open(c, filepath.Join(dir, "halo.h5"), h5hut.ReadOnly)
	try(f.SetStep(0))
	view := setHaloView(c, f)
	got := slices.Repeat([]float64{-1}, view.Len())
	try(h5hut.ReadScalarField(f, "phi", got))
	equal(got, ranktest.Cells(view, func(cell h5hut.Vec) float64 {
		if !ranktest.Holds(h5hut.Box{Size: xyz(6, 4, 4)}, cell) {
			return -1
		}
		return ranktest.Code[float64](cell)
	}))
	try(f.Close())
}

func answers(c *comm.Comm, dir string) {
	particleAnswers(c, dir, false)
	particleAnswers(c, dir, true)
	fieldAnswers(c, dir)
	f := must(h5hut.OpenFile(filepath.Join(dir, "padded.h5"), h5hut.ReadOnly, h5hut.Options{Comm: c, Independent: true, Throttle: 3}))
	equal(f.GetStepNameFormat(), h5hut.StepNameFormat{Prefix: "Turn", Width: 5})
	equal(must(f.Steps()), []int{7})
	try(f.SetStep(7))
	equal(viewed[int32](f, "rank"), []int32{0, 1, 2, 3, 3, 2, 1, 0})
	try(f.SetStepNameFormat("Step", 1))
	equal(must(f.GetNumSteps()), 0)
	try(f.Close())
}

func TestTheFilesOfH5hutGiveItsAnswers(t *testing.T) {
	onRanks(t, 4, func(c *comm.Comm) { answers(c, "testdata") })
}
