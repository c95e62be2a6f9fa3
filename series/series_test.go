package series_test

import (
	"bytes"
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/series"
	"github.com/h5/h5/splash"
)

func TestFaultsAreNamedOnEveryRank(t *testing.T) {
	edit := func(dir string, change func(*h5.Dataset) error) {
		f := must(h5.Open(dir+"serial_1_0_0.h5", h5.ReadWrite(), h5.NoSync()))
		try(change(must(f.OpenDataset("data/2/rho"))))
		try(f.Close())
	}
	for want, spoil := range map[string]func(dir string){
		"serial_0_0_0.h5": func(dir string) { try(os.Remove(dir + "serial_0_0_0.h5")) },
		"serial_0_1_0.h5": func(dir string) { try(os.Remove(dir + "serial_0_1_0.h5")) },
		"serial_1_1_0.h5": func(dir string) { try(os.Truncate(dir+"serial_1_1_0.h5", 2000)) },
		"classes are mixed": func(dir string) {
			edit(dir, func(d *h5.Dataset) error { return d.SetAttr("_class", int32(splash.Poly)) })
		},
		"disagrees with its domain": func(dir string) {
			edit(dir, func(d *h5.Dataset) error { return d.SetAttr("_size", splash.Dim{X: 4, Y: 2, Z: 1}) })
		},
		"serial_1_0_0.h5:/data/2/rho": func(dir string) { edit(dir, func(d *h5.Dataset) error { return d.File().Remove(d.Path()) }) },
		"types are mixed": func(dir string) {
			edit(dir, func(d *h5.Dataset) error {
				try(d.File().Remove(d.Path()))
				_, err := d.File().CreateDataset(d.Path(), dtype.Int8, []int{2, 5})
				return err
			})
		},
	} {
		dir := fixtures(t)
		spoil(dir)
		_ = comm.Run(t.Context(), 3, func(c *comm.Comm) error {
			if err := convertOn(c, t, dir+"serial", series.OpenPMD, dir+"out.h5"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("rank %d: got %v, want %s", c.Rank(), err, want)
			}
			return nil
		})
	}
}

func TestTruncateDropsTheStepsFromOneOn(t *testing.T) {
	dir := fixtures(t)
	beam := dir + "particles.h5"
	sources := []string{
		convert(t, 1, beam, series.OpenPMD, "o.h5"), convert(t, 1, beam, series.OpenPMD, "o_%03T.h5"), convert(t, 1, beam, series.OpenPMD, "o"),
		convert(t, 1, beam, series.Splash, "o.h5"), beam, dir + "serial", dir + "poly",
	}
	for _, source := range sources {
		s := must(series.Open(source))
		steps := s.Steps
		first := must(s.Step(steps[0]))
		want := contentOf(must(first.Records())[0])
		try(s.Close())
		if dropped := must(series.Truncate(source, steps[0]+1)); !slices.Equal(dropped, steps[1:]) {
			t.Errorf("%s: dropped %v of %v", source, dropped, steps)
		}
		s = open(t, source)
		if got := contentOf(must(must(s.Step(steps[0])).Records())[0]); len(s.Steps) != 1 || !slices.Equal(got.values, want.values) {
			t.Errorf("%s: the steps %v are left, with %v", source, s.Steps, got)
		}
		if again := must(series.Truncate(source, steps[0]+1)); again != nil {
			t.Errorf("%s: dropped %v again", source, again)
		}
	}
}

type xdmfItem struct {
	Function   string `xml:",attr"`
	Dimensions string `xml:",attr"`
	Text       string `xml:",chardata"`
}

type xdmfGrid struct {
	Grid []xdmfGrid
	Time struct {
		Value string `xml:",attr"`
	}
	Topology struct {
		Dimensions string `xml:",attr"`
	}
	Geometry  []xdmfItem `xml:"Geometry>DataItem"`
	Attribute []struct {
		Name     string `xml:",attr"`
		DataItem xdmfItem
	}
}

func describe(t *testing.T, source, dir string) (steps []xdmfGrid, leftOut []string) {
	var text bytes.Buffer
	leftOut = must(open(t, source).WriteXDMF(&text, dir))
	var document struct {
		Steps []xdmfGrid `xml:"Domain>Grid>Grid"`
	}
	try(xml.Unmarshal(text.Bytes(), &document))
	return document.Steps, leftOut
}

func TestXDMFPlacesEachFileOfASet(t *testing.T) {
	dir := fixtures(t)
	steps, leftOut := describe(t, dir+"serial", dir+"sub")
	last := steps[1].Grid[3]
	got := []string{steps[1].Time.Value, last.Topology.Dimensions, last.Geometry[0].Text, last.Attribute[0].DataItem.Dimensions, last.Attribute[0].DataItem.Text}
	if want := []string{"10", "2 4 6", "0 203 103", "1 3 5", "../serial_1_1_0.h5:/data/10/rho"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !slices.Equal(leftOut, []string{"rho_ref", "rho_region", "particles/id"}) {
		t.Errorf("left out %v", leftOut)
	}
}

func TestXDMFAddsOffsetsToPositions(t *testing.T) {
	dir := t.TempDir()
	s := must(openpmd.Create(dir+"/in.h5", openpmd.Options{File: noSync}))
	e := must(must(s.WriteIteration(0, openpmd.Clock{})).CreateSpecies("e", 1, openpmd.Region{}))
	x, cell := openpmd.Values("x", []float32{1}), openpmd.Values("x", []int32{2})
	x.UnitSI, cell.UnitSI = 1e-6, 0.5
	try(e.WriteRecord(openpmd.Record{Name: "position", Components: []openpmd.Component{x, openpmd.Values("y", []float32{3})}}))
	try(e.WriteRecord(openpmd.Record{Name: "positionOffset", Components: []openpmd.Component{cell, openpmd.Constant("y", -100)}}))
	try(s.Close())
	steps, _ := describe(t, dir+"/in.h5", dir)
	for axis, want := range []string{"($0 * 0.000002 + $1) * 0.5 + 0", "$0 * 1 + (0 - 100)", "$0 * 0 + 0"} {
		if got := steps[0].Grid[0].Geometry[axis].Function; got != want {
			t.Errorf("axis %d: got %s, want %s", axis, got, want)
		}
	}
}

func TestXDMFEscapesNames(t *testing.T) {
	const name = `a<b>&"c'`
	dir := t.TempDir()
	c := must(splash.OpenParallel(nil, dir+"/x&y", splash.ModeCreate, splash.Options{File: noSync}))
	try(splash.Write(c, 0, name, []float32{1, 2}, splash.Selection{}))
	try(c.Close())
	steps, _ := describe(t, dir+"/x&y", dir)
	if a := steps[0].Grid[0].Attribute[0]; a.Name != name || a.DataItem.Text != "x&y_0.h5:/data/0/"+name {
		t.Errorf("got %v", a)
	}
}
