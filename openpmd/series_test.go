package openpmd_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func TestAFaultOnOneRankIsAnErrorOnAllAndLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "run_%T.h5")
	onRanks(t, 3, func(c *comm.Comm) {
		fails(errOf(openpmd.Open(path, options(c))), fs.ErrNotExist, "run_%T.h5")
		s, bad := must(openpmd.Create(path, options(c))), c.Rank()/2 // 1 on rank 2
		it := must(s.WriteIteration(1, openpmd.Clock{}))
		view, rho := domain.View{Box: domain.Line(c.Rank(), 1)}, mesh("rho", []int{3}, openpmd.Values(openpmd.Scalar, []int{c.Rank()}))
		fails(it.WriteMesh(rho, domain.View{Box: domain.Line(c.Rank()+bad, 1)}), h5.ErrRange, "rank 2", "rho")
		fails(it.WriteMesh(mesh("E", []int{3}, openpmd.Values("x", make([]int, 1+bad))), view), fs.ErrInvalid, "rank 2", "E/x")
		fails(it.WriteMesh(mesh("a-b", []int{3}, rho.Components...), view), fs.ErrInvalid, "a-b")
		skewed := rho
		skewed.GridSpacing = []float64{1, 1}
		fails(it.WriteMesh(skewed, view), fs.ErrInvalid, "rho", "disagrees")
		equal(must(it.MeshNames()), nil)
		try(it.WriteMesh(rho, view))
		fails(it.WriteMesh(rho, view), fs.ErrExist, "rho")

		fails(errOf(it.CreateSpecies("e", -bad, openpmd.Region{})), fs.ErrInvalid, "rank 2")
		e := must(it.CreateSpecies("e", 1, openpmd.Region{}))
		fails(openpmd.WriteParticles(e, particles(-bad, 1), nil), h5.ErrRange, "rank 2", "id")
		fails(openpmd.WriteParticles(e, particles(0, 1), map[string]openpmd.Unit{"mass": {}}), fs.ErrInvalid, "mass")
		try(openpmd.WriteParticles(e, particles(c.Rank(), 1), nil))
		fails(errOf(s.WriteIteration(1, openpmd.Clock{})), fs.ErrExist, "iteration 1")
		must(must(s.WriteIteration(2, openpmd.Clock{})).CreateSpecies("lost", 1, openpmd.Region{}))
		fails(it.WriteMesh(rho, view), fs.ErrClosed)
		fails(s.Close(), fs.ErrInvalid, "lost", "position")

		s = must(openpmd.Open(path, options(c)))
		it = must(s.ReadIteration(1))
		stored := must(it.Mesh("rho")).Components[0]
		fails(openpmd.ReadView(stored, []int{0}, domain.View{Box: domain.Line(c.Rank()+bad, 1)}), h5.ErrRange, "rank 2", "rho", "(3,0,0)")
		equal(must(openpmd.Read[int](stored)), []int{0, 1, 2})
		species := must(it.Species("e"))
		fails(errOf(openpmd.ReadParticles[particle](species, space.Points(1, []int{2 + bad}))), h5.ErrRange, "rank 2")
		fails(errOf(openpmd.ReadParticles[struct{ Spin int }](species, species.Share())), fs.ErrNotExist, "Spin")
		equal(must(species.Near(regionOf(domain.Line(99, 1)))).Len(), 3) // there are no patches
		fails(errOf(s.ReadIteration(3)), fs.ErrNotExist, "iteration 3")
		if c.Rank() == 0 {
			try(os.Remove(filepath.Join(dir, "run_2.h5")))
		}
		fails(errOf(s.ReadIteration(2)), fs.ErrNotExist, "run_2.h5")
		fails(errOf(s.WriteIteration(9, openpmd.Clock{})), fs.ErrPermission)
		try(s.Close())
		fails(errOf(openpmd.Append(filepath.Join(dir, "run_1.h5"), options(c))), fs.ErrInvalid, "%T")
	})
}

func TestAnIterationIsCommittedAsItEndsAndCanBeRemoved(t *testing.T) {
	for _, name := range []string{"run.h5", "run_%03T.h5"} {
		path := filepath.Join(t.TempDir(), name)
		onRanks(t, 2, func(c *comm.Comm) {
			s := must(openpmd.Create(path, options(c)))
			for _, index := range []int{10, 2, 30} {
				must(s.WriteIteration(index, openpmd.Clock{Time: float64(index)}))
			}
			try(s.Abort())
			try(c.Barrier())
			s = must(openpmd.Append(strings.Replace(path, "%03T", "%T", 1), options(c)))
			equal(s.Iterations(), []int{2, 10})
			equal(must(s.ReadIteration(10)).Time, 10)
			try(s.RemoveIteration(10))
			must(s.WriteIteration(4, openpmd.Clock{}))
			try(s.Close())
			s = must(openpmd.Open(path, options(c)))
			equal(s.Iterations(), []int{2, 4})
			try(s.Close())
		})
	}
}

// edited writes a small series, lets edit change it through the core API, and returns how to open it.
func edited(edit func(*h5.File)) openpmd.Options {
	opts := openpmd.Options{File: []h5.FileOption{h5.Storage(vfs.Memory())}}
	s := must(openpmd.Create("run.h5", opts))
	it := must(s.WriteIteration(0, openpmd.Clock{}))
	try(it.WriteMesh(mesh("E", []int{2}, openpmd.Values("x", []int{1, 2}), openpmd.Constant("y", 1.0)), domain.View{Box: domain.Line(0, 2)}))
	try(openpmd.WriteParticles(must(it.CreateSpecies("e", 3, regionOf(domain.Line(0, 1)))), particles(0, 3), nil))
	try(s.Close())
	file := must(h5.Open("run.h5", opts.File[0], h5.ReadWrite()))
	edit(file)
	try(file.Close())
	return opts
}

// readEverything returns the first error in reading a series that edited made.
func readEverything(opts openpmd.Options) (err error) {
	s, err := openpmd.Open("run.h5", opts)
	if err != nil {
		return err
	}
	defer func() { try(s.Close()) }()
	it, err := s.ReadIteration(0)
	if err != nil {
		return err
	}
	m, err := it.Mesh("E")
	for _, c := range m.Components {
		err = errors.Join(err, openpmd.ReadView(c, make([]float64, 2), domain.View{Box: domain.Line(0, 2)}))
	}
	e, second := it.Species("e")
	if second != nil {
		return errors.Join(err, second)
	}
	near, second := e.Near(openpmd.Everywhere)
	return errors.Join(err, second, errOf(openpmd.ReadParticles[particle](e, near)))
}

func TestDamagedMetadataIsNamed(t *testing.T) {
	const e, patches = "data/0/meshes/E", "data/0/particles/e/particlePatches/"
	for _, c := range []struct {
		path, attr string
		value      any
		kind       error
		word       string
	}{
		{"/", "openPMD", "2.0.0", errors.ErrUnsupported, "2.0.0"},
		{"/", "openPMD", "", fs.ErrInvalid, "not an openPMD file"},
		{e, "unitDimension", []float64{1}, h5.ErrCorrupt, "unitDimension"},
		{e, "gridSpacing", []float64{1, 2}, h5.ErrCorrupt, "gridSpacing"},
		{e + "/y", "shape", []int{-1}, h5.ErrCorrupt, "E/y"},
		{e + "/y", "value", "text", h5.ErrCorrupt, "E/y"},
		{"data/0/particles/e/positionOffset/x", "shape", []int{4}, h5.ErrCorrupt, "positionOffset/x"},
		{patches + "numParticles", "", []int{4}, h5.ErrCorrupt, "patch 0"},
		{patches + "numParticles", "", []int{2}, h5.ErrCorrupt, "leave out"},
		{patches + "numParticlesOffset", "", []int{1}, h5.ErrCorrupt, "patch 0"},
	} {
		onRanks(t, 1, func(*comm.Comm) {
			fails(readEverything(edited(func(file *h5.File) {
				if c.attr == "" {
					try(must(file.OpenDataset(c.path)).Write(c.value))
				} else {
					try(openpmd.SetAttr(must(file.OpenObject(c.path)), c.attr, c.value))
				}
			})), c.kind, c.word)
		})
	}
}

func TestAppendingToASeriesOfMeshesGivesEveryIterationParticles(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		opts := edited(func(file *h5.File) {
			try(errors.Join(file.Remove("data/0/particles"), file.RemoveAttr("particlesPath")))
		})
		s := must(openpmd.Append("run.h5", opts))
		file := must(s.WriteIteration(1, openpmd.Clock{})).Group.File()
		equal(must(h5.ReadAttr[string](file, "particlesPath")), "particles/")
		equal(must(file.Exists("data/0/particles")), true)
		try(s.Close())
	})
}

// FuzzAttributes gives any one attribute of a series any type and content.
func FuzzAttributes(f *testing.F) {
	for which := range uint8(64) {
		f.Add(which, which, []byte("\x02\x00\x00\x00\x00\x00\x00\x00"))
	}
	f.Fuzz(func(t *testing.T, which, kind uint8, data []byte) {
		stored := []dtype.Type{dtype.Float64, dtype.Uint64, dtype.Int8, dtype.FixedString(max(len(data), 1)), dtype.Bool}[kind%5]
		value := h5.Value{Data: dtype.Raw(data[:len(data)-len(data)%stored.Size()]), Type: stored}
		err := readEverything(edited(func(file *h5.File) {
			var setters []func() error
			list := func(o h5.Object, err error) bool {
				for a := range must(o, err).Attrs(h5.ByName) {
					setters = append(setters, func() error { return o.SetAttr(a.Name, value) })
				}
				return true
			}
			list(file, nil)
			file.Walk()(list)
			try(setters[int(which)%len(setters)]())
		}))
		if err != nil && !strings.Contains(err.Error(), "run.h5") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
