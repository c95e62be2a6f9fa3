package h5hut_test

import (
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/internal/verdict"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

var (
	xyz     = domain.XYZ
	try     = verdict.Try
	fails   = verdict.Fails
	onRanks = ranktest.On
	noSync  = []h5.FileOption{h5.NoSync()}
)

func must[T any](v T, err error) T      { return verdict.Must(v, err) }
func errOf[T any](_ T, err error) error { return err }
func equal[T any](got, want T)          { verdict.Equal(got, want) }

func open(c *comm.Comm, path string, mode h5hut.Mode) *h5hut.File {
	return must(h5hut.OpenFile(path, mode, h5hut.Options{Comm: c, File: noSync}))
}

func span(i0, i1, j0, j1, k0, k1 int) h5hut.Range {
	return h5hut.Range{Start: xyz(i0, j0, k0), End: xyz(i1, j1, k1)}
}

// viewed reads a dataset through the view.
func viewed[T h5hut.Number](f *h5hut.File, name string) []T {
	data := make([]T, must(f.GetNumParticles()))
	try(h5hut.ReadData(f, name, data))
	return data
}

func field[T h5hut.Number](f *h5hut.File, name string, view h5hut.Range) []T {
	try(f.SetFieldView(view))
	view, _ = f.GetFieldView()
	data := make([]T, view.Box().Len())
	try(h5hut.ReadScalarField(f, name, data))
	return data
}
