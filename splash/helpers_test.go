package splash_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/internal/verdict"
	"github.com/h5/h5/splash"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

var (
	xyz     = domain.XYZ
	whole   = splash.Selection{}
	try     = verdict.Try
	fails   = verdict.Fails
	onRanks = ranktest.On
	holds   = ranktest.Holds
	noSync  = []h5.FileOption{h5.NoSync()}
)

func box(x, y, z, nx, ny, nz int) splash.Box {
	return splash.Box{Offset: xyz(x, y, z), Size: xyz(nx, ny, nz)}
}

func must[T any](v T, err error) T { return verdict.Must(v, err) }

func equal[T any](got, want T) {
	if !reflect.DeepEqual(got, want) {
		try(fmt.Errorf("got %v, want %v", got, want))
	}
}

func errOf[T any](_ T, err error) error { return err }

// v is the value of a cell in the reference files.
func v(cell splash.Vec) int32 { return int32(cell.X + 100*cell.Y + 10000*cell.Z) }

func count[T comm.Number](first, n int) []T {
	return ranktest.Cells(domain.Line(first, n), func(cell splash.Vec) T { return T(cell.X) })
}

// parts returns the elements of each part of the answer to a query.
func parts[T any](c *splash.Collector, id int, name string, request splash.Box) (all [][]T) {
	for _, part := range must(splash.ReadDomain[T](c, id, name, request)).Parts {
		all = append(all, part.Data)
	}
	return all
}
