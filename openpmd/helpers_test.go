package openpmd_test

import (
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/internal/verdict"
	"github.com/h5/h5/openpmd"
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

type vector struct {
	X float32 `h5:"x"`
	Y float32 `h5:"y"`
	Z float32 `h5:"z"`
}

type particle struct {
	Position vector `h5:"position"`
	ID       int64  `h5:"id"`
}

func particles(first, n int) []particle {
	return ranktest.Row(first, n, func(g int) particle { return particle{vector{float32(g), 0.5, -float32(g)}, int64(g)} })
}

// regionOf places a box on a grid whose faces are not exact in binary.
func regionOf(b domain.Box) openpmd.Region {
	return openpmd.Cells(b, openpmd.Point{X: -0.7}, openpmd.Point{X: 0.1, Y: 1e-6, Z: 0.3})
}

func mesh(name string, shape []int, components ...openpmd.Component) openpmd.Mesh {
	return openpmd.Mesh{Record: openpmd.Record{Name: name, Components: components}, Shape: shape}
}

func options(c *comm.Comm) openpmd.Options { return openpmd.Options{Comm: c, File: noSync} }
