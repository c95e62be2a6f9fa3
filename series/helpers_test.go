package series_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/verdict"
	"github.com/h5/h5/series"
)

var conventions = []series.Convention{series.Splash, series.H5hut, series.OpenPMD}

// references are the series that libSplash and H5hut wrote.
var references = []string{"grid2d", "grid3d", "poly", "reserve", "attrs", "serial", "particles.h5", "padded.h5", "fields.h5", "halo.h5", "holes.h5"}

var noSync = []h5.FileOption{h5.NoSync()}

var try = verdict.Try

func must[T any](value T, err error) T {
	try(err)
	return value
}

func box(x, y, z, nx, ny, nz int) domain.Box {
	return domain.Box{Offset: domain.XYZ(x, y, z), Size: domain.XYZ(nx, ny, nz)}
}

// fixtures returns a folder with copies of the reference files.
func fixtures(t *testing.T) string {
	dir := t.TempDir()
	for _, from := range []string{"splash", "h5hut"} {
		for _, name := range must(filepath.Glob("../" + from + "/testdata/*.h5")) {
			try(os.WriteFile(filepath.Join(dir, filepath.Base(name)), must(os.ReadFile(name)), 0o666))
		}
	}
	return dir + "/"
}

func open(t *testing.T, source string) *series.Series {
	t.Helper()
	s, err := series.Open(source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func convertOn(c *comm.Comm, t *testing.T, source string, to series.Convention, out string) error {
	s, err := series.Open(source)
	if err != nil {
		return err
	}
	defer s.Close() //nolint:errcheck // read-only
	return s.Convert(t.Context(), series.Target{Convention: to, Path: out, Comm: c, File: noSync})
}

// convert returns the source of the result, which has the given name in a folder of its own.
func convert(t *testing.T, ranks int, source string, to series.Convention, name string) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), name)
	if err := comm.Run(t.Context(), ranks, func(c *comm.Comm) error { return convertOn(c, t, source, to, out) }); err != nil {
		t.Fatalf("%s to %s: %v", source, to, err)
	}
	return out
}
