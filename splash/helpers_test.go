package splash_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/splash"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

var (
	xyz    = domain.XYZ
	whole  = splash.Selection{}
	noSync = []h5.FileOption{h5.NoSync()}
)

func box(x, y, z, nx, ny, nz int) splash.Box {
	return splash.Box{Offset: xyz(x, y, z), Size: xyz(nx, ny, nz)}
}

// try ends a rank's body, which comm turns into an error, and names the line of the test.
func try(err error) {
	for depth := 1; err != nil; depth++ {
		if _, file, line, _ := runtime.Caller(depth); filepath.Base(file) != "helpers_test.go" {
			panic(fmt.Errorf("%s:%d: %w", filepath.Base(file), line, err))
		}
	}
}

func must[T any](v T, err error) T {
	try(err)
	return v
}

func equal[T any](got, want T) {
	if !reflect.DeepEqual(got, want) {
		try(fmt.Errorf("got %v, want %v", got, want))
	}
}

// fails demands an error of a kind whose text has all the words.
func fails(err, kind error, words ...string) {
	ok := errors.Is(err, kind)
	for _, word := range words {
		ok = ok && strings.Contains(err.Error(), word)
	}
	if !ok {
		try(fmt.Errorf("got %q, want %q with %q", fmt.Sprint(err), kind.Error(), words))
	}
}

func errOf[T any](_ T, err error) error { return err }

func onRanks(t testing.TB, ranks int, body func(*comm.Comm)) {
	t.Helper()
	if err := comm.Run(t.Context(), ranks, func(c *comm.Comm) error { body(c); return nil }); err != nil {
		t.Fatal(err)
	}
}

// fill returns a value for each cell of b, x fastest.
func fill[T any](b splash.Box, value func(cell splash.Vec) T) []T {
	data := make([]T, b.Len())
	for i := range data {
		data[i] = value(b.Offset.Add(domain.Position(b.Size, i)))
	}
	return data
}

// v is the value of a cell in the reference files.
func v(cell splash.Vec) int32 { return int32(cell.X + 100*cell.Y + 10000*cell.Z) }

func holds(b splash.Box, cell splash.Vec) bool {
	return b.Contains(splash.Box{Offset: cell, Size: xyz(1, 1, 1)})
}

func count[T comm.Number](first, n int) []T {
	return fill(domain.Line(first, n), func(cell splash.Vec) T { return T(cell.X) })
}

// parts returns the elements of each part of the answer to a query.
func parts[T any](c *splash.Collector, id int, name string, request splash.Box) (all [][]T) {
	for _, part := range must(splash.ReadDomain[T](c, id, name, request)).Parts {
		all = append(all, part.Data)
	}
	return all
}
