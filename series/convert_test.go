package series_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/series"
	"github.com/h5/h5/splash"
)

// content is what a conversion must keep of a record.
type content struct {
	kind   series.Kind
	domain domain.Box
	values []float64
}

func contentOf(r *series.Record) content {
	c := content{kind: r.Kind, values: must(series.Read[float64](r.All()...))}
	if r.Kind == series.Mesh || r.Placed {
		c.domain = r.Domain
	}
	return c
}

// checkKept compares every record of numbers in source with that of the same first name in result.
func checkKept(t *testing.T, source, result string) {
	t.Helper()
	from, to := open(t, source), open(t, result)
	if !slices.Equal(from.Steps, to.Steps) {
		t.Fatalf("%s: the steps %v became %v", source, from.Steps, to.Steps)
	}
	for _, number := range from.Steps {
		a, b := must(from.Step(number)), must(to.Step(number))
		for _, r := range must(a.Records()) {
			if class := r.Type.Class(); class != dtype.ClassInteger && class != dtype.ClassFloat {
				continue
			}
			want, got := contentOf(r), contentOf(must(b.Record(r.Name)))
			if r.Kind == series.Particles && !r.Placed {
				got.domain = want.domain
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s in %s, step %d of %s:\n got %.200s\nwant %.200s", r.Name, to.Convention, number, source, fmt.Sprint(got), fmt.Sprint(want))
			}
		}
	}
	for _, name := range to.Files {
		f := must(h5.Open(name))
		for fault := range f.Check() {
			t.Error(fault)
		}
		try(f.Close())
	}
}

func TestEveryConversionKeepsAllValues(t *testing.T) {
	dir := fixtures(t)
	for i, name := range references {
		for j, first := range conventions {
			once := convert(t, 1+(i+j)%4, dir+name, first, "once")
			checkKept(t, dir+name, once)
			for _, second := range conventions {
				checkKept(t, dir+name, convert(t, 2, once, second, "twice.h5"))
			}
		}
	}
}

func TestPublishedOpenPMDFilesReadAndConvert(t *testing.T) {
	for _, name := range []string{"example-femm-3d.h5", "example-femm-thetaMode.h5"} {
		source := peer.Corpus(t, "openpmd", name)
		f := must(h5.Open(source))
		want := must(h5.Read[float64](must(f.OpenDataset("/data/1/meshes/B/z"))))
		try(f.Close())
		if got := contentOf(must(must(open(t, source).Step(1)).Record("meshes/B/z"))); !slices.Equal(got.values, want) {
			t.Errorf("%s: B/z differs", name)
		}
		for _, to := range conventions {
			back := convert(t, 2, convert(t, 3, source, to, "out.h5"), series.OpenPMD, "back.h5")
			checkKept(t, source, back)
			if got, want := gridOf(source, 1, "B"), gridOf(back, 1, "B"); got != want {
				t.Errorf("%s through %s:\n got %s\nwant %s", name, to, got, want)
			}
			checkListed(t, back)
		}
	}
}

func gridOf(source string, step int, name string) string {
	s := must(openpmd.Open(source, openpmd.Options{}))
	defer s.Close() //nolint:errcheck // read-only
	m := must(must(s.ReadIteration(step)).Mesh(name))
	return fmt.Sprint(m.Geometry, m.GeometryParameters, m.Shape, m.AxisLabels, m.GridGlobalOffset, m.GridSpacing, m.UnitDimension, len(m.Components))
}

// checkListed has openPMD-api look at a series. It reports on stderr any record that it skips.
func checkListed(t *testing.T, source string) {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), peer.Path(t, "openpmd", "bin", "openpmd-ls"), source)
	cmd.Stderr = &stderr
	listing, err := cmd.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("openpmd-ls %s: %v\n%s", source, err, &stderr)
	}
	s := open(t, source)
	for _, number := range s.Steps {
		for _, name := range must(s.Step(number)).Names() {
			if member := strings.Split(name, "/")[1]; !strings.Contains(string(listing), "    "+member+"\n") {
				t.Errorf("openpmd-ls %s lacks %s:\n%s", source, member, listing)
			}
		}
	}
}

func TestOpenPMDAPIListsConvertedSeries(t *testing.T) {
	dir := fixtures(t)
	for i, name := range references {
		checkListed(t, convert(t, 3, dir+name, series.OpenPMD, []string{"out.h5", "out_%04T.h5"}[i%2]))
	}
}

func attr[T any](file, path, name string) T {
	f := must(h5.Open(file))
	defer f.Close() //nolint:errcheck // read-only
	return must(h5.ReadAttr[T](must(f.OpenObject(path)), name))
}

func TestGeometryAndAttributesCarryOver(t *testing.T) {
	dir := fixtures(t)
	fields, grid := convert(t, 2, dir+"fields.h5", series.OpenPMD, "o.h5"), convert(t, 1, dir+"grid2d", series.OpenPMD, "o.h5")
	back, beam := convert(t, 2, fields, series.H5hut, "o.h5"), convert(t, 3, dir+"particles.h5", series.OpenPMD, "o.h5")
	attrs, beamBack := convert(t, 2, dir+"attrs", series.H5hut, "o.h5"), convert(t, 1, beam, series.H5hut, "o.h5")
	attached := must(h5.Open(beamBack))
	defer attached.Close() //nolint:errcheck // read-only
	for _, c := range []struct {
		got  any
		want string
	}{
		{gridOf(fields, 0, "E"), "cartesian[4 6 8] [z y x] [-3 -2 -1] [0.125 0.25 0.5] {0 0 0 0 0 0 0} 3"},
		{gridOf(grid, 10, "rho"), "cartesian[6 8] [y x] [200 100] [1 1] {0 0 0 0 0 0 0} 1"},
		{attr[[]float64](back, "Step#0/Block/phi", "__Origin__"), "[1 2 3]"},
		{attr[[]float64](back, "Step#0/Block/E", "__Spacing__"), "[0.5 0.25 0.125]"},
		{attr[[]float64](back, "Step#0/Block/phi", "__Z_Coordinates__"), "[0 1 4 9]"},
		{attr[string](back, "Step#0/Block/phi", "unit"), "V"},
		{attr[float64](beam, "data/1", "time"), "0.5"},
		{attr[string](beam, "data/1", "phase"), "odd"},
		{attr[string](beamBack, "/", "title"), "reference"},
		{string(must(h5.Read[byte](must(attached.OpenDataset("Attachment/input.txt"))))), "steps = 4\n"},
		{must(open(t, beamBack).Step(1)).Names(), "[id px rank x]"},
		{attr[[]int](attrs, "/", "answer"), "[42]"},
		{attr[[]float64](attrs, "Step#3", "made_group_unit"), "[0.75]"},
		{attr[[]float64](attrs, "Step#3/Block/holder", "Float3"), "[1.5 2.5 3.5]"},
		{attr[string](attrs, "Step#3/Block/holder", "VLString"), "variable"},
	} {
		if got := fmt.Sprint(c.got); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestCompoundsBecomeComponents(t *testing.T) {
	dir := fixtures(t)
	for to, name := range map[series.Convention]string{series.OpenPMD: "meshes/cell/y", series.H5hut: "cell/1"} {
		r := must(must(open(t, convert(t, 2, dir+"grid3d", to, "o.h5")).Step(20)).Record(name))
		if got := must(series.Read[int](must(r.Select(box(13, 21, 32, 1, 3, 1)))...)); !slices.Equal(got, []int{1, 2, 3}) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestMergingKeepsEachFileAsAPatch(t *testing.T) {
	dir := fixtures(t)
	for _, to := range conventions {
		r := must(must(open(t, convert(t, 3, dir+"serial", to, "o.h5")).Step(2)).Record("particles/id"))
		if got := must(series.Read[int](must(r.Select(box(101, 203, 0, 1, 1, 1)))...)); !slices.Equal(got, []int{3, 4, 5, 6, 7}) {
			t.Errorf("%s: %v", to, got)
		}
	}
}

func TestOpenPMDKeepsItsPatchesConstantsAndUnits(t *testing.T) {
	source := filepath.Join(t.TempDir(), "in.h5")
	try(comm.Run(t.Context(), 2, func(c *comm.Comm) error {
		s := must(openpmd.Create(source, openpmd.Options{Comm: c, Author: "A. Author", File: noSync}))
		it, at := must(s.WriteIteration(4, openpmd.Clock{Time: 2, Dt: 0.5, UnitSI: 1e-15})), float64(c.Rank())
		e := must(it.CreateSpecies("e", 2, openpmd.Region{Min: openpmd.Point{X: at}, Max: openpmd.Point{X: at + 1}}))
		x := openpmd.Values("x", []float64{at, at + 0.5})
		x.UnitSI = 1e-6
		try(e.WriteRecord(openpmd.Record{Name: "position", Components: []openpmd.Component{x}}))
		try(e.WriteRecord(openpmd.Record{Name: "mass", UnitDimension: openpmd.Mass, Components: []openpmd.Component{openpmd.Constant("", float32(9))}}))
		return s.Close()
	}))
	for _, through := range conventions {
		out := convert(t, 3, convert(t, 2, source, through, "o.h5"), series.OpenPMD, "o.h5")
		checkKept(t, source, out)
		s := must(openpmd.Open(out, openpmd.Options{}))
		it := must(s.ReadIteration(4))
		e := must(it.Species("e"))
		if got := fmt.Sprint(s.Info().Author, it.Clock, e.Records[0].UnitDimension.Mass, must(e.Component("position/x")).UnitSI); got != "A. Author{2 0.5 1e-15} 1 1e-06" {
			t.Errorf("through %s: %s", through, got)
		}
		if through == series.OpenPMD && (len(must(e.Patches())) != 2 || must(e.Component("mass")).Value != float32(9)) {
			t.Error("the patches or the constant are lost")
		}
		try(s.Close())
	}
}

func TestAwkwardNamesAndValuesSurvive(t *testing.T) {
	source := filepath.Join(t.TempDir(), "in")
	c := must(splash.OpenParallel(nil, source, splash.ModeCreate, splash.Options{File: noSync}))
	poly := splash.Domain{Class: splash.Poly, Global: box(1, 2, 3, 4, 5, 6)}
	for i, name := range []string{"a b", "a_b", "a/b", "a/c", "Block", "particles/e/id", "particles/e/particlePatches", strings.Repeat("long", 30)} {
		values := []int16{-1, int16(i), 7}[:2+i%2]
		try(splash.WriteDomain(c, 0, name, values, splash.Selection{}, poly))
		try(splash.Write(c, 1, name, values, splash.Selection{}))
		try(c.WriteAttribute(1, name, "gridSpacing", "wide"))
	}
	try(c.WriteAttribute(1, "", "time", "noon"))
	try(c.Close())
	for _, to := range conventions {
		checkKept(t, source, convert(t, 2, source, to, "out"))
	}
	checkListed(t, convert(t, 2, source, series.OpenPMD, "out.h5"))
}

// The first case has pieces larger than a block.
func TestAnyDecompositionMerges(t *testing.T) {
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 0))
		topology, whole := domain.XYZ(1+r.IntN(3), 1+r.IntN(3), 1+r.IntN(2)), box(r.IntN(9), r.IntN(9), r.IntN(9), 1+r.IntN(9), 1+r.IntN(9), 1+r.IntN(4))
		if seed == 0 {
			topology, whole.Size = domain.XYZ(2, 1, 1), domain.XYZ(210, 150, 140)
		}
		source, ids := filepath.Join(t.TempDir(), "in"), 0
		for rank := range topology.Volume() {
			mine := domain.Split(domain.Box{Size: whole.Size}, topology, rank)
			cells := make([]int64, mine.Len())
			for i := range cells {
				at := mine.Offset.Add(domain.Position(mine.Size, i))
				cells[i] = int64(at.X + whole.Size.X*(at.Y+whole.Size.Y*at.Z))
			}
			particles := make([]int64, len(cells)*r.IntN(2))
			for i := range particles {
				particles[i], ids = int64(ids), ids+1
			}
			c := must(splash.OpenSerial(source, splash.ModeCreate, splash.Options{Topology: topology, Position: domain.Position(topology, rank), Compression: seed%2 == 1, File: noSync}))
			try(splash.WriteDomain(c, 1, "n", cells, splash.Selection{Dims: 3, Count: mine.Size}, splash.Domain{Class: splash.Grid, Global: whole, Local: mine}))
			try(splash.WriteDomain(c, 1, "id", particles, splash.Selection{}, splash.Domain{Class: splash.Poly, Global: whole, Local: mine}))
			try(c.Close())
		}
		step := must(open(t, convert(t, 2+r.IntN(4), source, conventions[seed%3], "out.h5")).Step(1))
		for name, n := range map[string]int{"n": whole.Len(), "id": ids} {
			record := must(step.Record(name))
			values := must(series.Read[int](record.All()...))
			for i, v := range values {
				if v != i {
					t.Fatalf("seed %d: %s[%d] = %d", seed, name, i, v)
				}
			}
			if len(values) != n || record.Domain != whole {
				t.Errorf("seed %d: %s has %d of %d values, in %v for %v", seed, name, len(values), n, record.Domain, whole)
			}
		}
	}
}

func TestOneRankThatStopsEndsAll(t *testing.T) {
	dir, failures := fixtures(t), make([]error, 3)
	_ = comm.Run(t.Context(), len(failures), func(c *comm.Comm) error {
		ctx, cancel := context.WithCancel(t.Context())
		if c.Rank() == 1 {
			cancel()
		}
		defer cancel()
		failures[c.Rank()] = open(t, dir+"serial").Convert(ctx, series.Target{Convention: series.H5hut, Path: dir + "out", Comm: c})
		return nil
	})
	if left := must(filepath.Glob(dir + "out*")); slices.Contains(failures, nil) || !errors.Is(failures[1], context.Canceled) || left != nil {
		t.Errorf("errors %v, files %v", failures, left)
	}
}
