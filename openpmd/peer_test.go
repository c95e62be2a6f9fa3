package openpmd_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/space"
)

// writeSample writes iterations 5 and, after reopening, 100, with every kind of record.
var writeSample = mpitest.Register("sample", func(c *comm.Comm, args []string) error {
	opts := options(c)
	opts.Author, opts.Filters = "Zoë", []filter.Filter{filter.Shuffle(), filter.Gzip(1)}
	whole := domain.Box{Size: xyz(8, 6, 4)}
	mine := domain.Split(whole, xyz(2, 2, 1), c.Rank())
	view := domain.Ghosted(mine, xyz(1, 1, 1))
	for i, open := range []func(string, openpmd.Options) (*openpmd.Series, error){openpmd.Create, openpmd.Append} {
		s := must(open(args[0], opts))
		it := must(s.WriteIteration([]int{5, 100}[i], openpmd.Clock{Time: 2.5, Dt: 0.5, UnitSI: 1e-15}))
		e := mesh("E", whole.Size.Shape(3), openpmd.Values("x", ranktest.Cells(view.Box, ranktest.Code[float32])), openpmd.Constant("y", float32(1.5)))
		e.UnitDimension, e.GridSpacing, e.Components[0].UnitSI = openpmd.ElectricField, []float64{3, 2, 1}, 10
		try(it.WriteMesh(e, view))
		try(it.WriteMesh(mesh("line", []int{4}, openpmd.Values(openpmd.Scalar, []int32{int32(c.Rank())})), domain.View{Box: domain.Line(c.Rank(), 1)}))
		modes := mesh("modes", []int{1, 1 << 20, 1 << 20}, openpmd.Constant(openpmd.Scalar, 7.0))
		modes.Geometry, modes.GeometryParameters = openpmd.ThetaMode, "m=1;imag=+"
		try(it.WriteMesh(modes, domain.View{}))

		start, n := []int{0, 3, 3, 8}[c.Rank()], []int{3, 0, 5, 2}[c.Rank()]
		electrons := must(it.CreateSpecies("electrons", n, openpmd.Cells(mine, openpmd.Point{}, openpmd.Point{X: 1, Y: 2, Z: 3})))
		try(openpmd.WriteParticles(electrons, particles(start, n), map[string]openpmd.Unit{"position": {SI: 1e-6}}))
		try(electrons.WriteRecord(openpmd.Record{Name: "charge", UnitDimension: openpmd.Charge, Components: []openpmd.Component{openpmd.Constant(openpmd.Scalar, -1.0)}}))
		try(openpmd.WriteParticles[particle](must(it.CreateSpecies("none", 0, openpmd.Region{})), nil, nil))
		must(s.WriteIteration(200+i, openpmd.Clock{}))
		try(s.Close())
	}
	s := must(openpmd.Open(args[0], options(c)))
	equal(s.Iterations(), []int{5, 100, 200, 201})
	equal(s.Info().Author, "Zoë")
	it := must(s.ReadIteration(100))
	equal(it.Clock, openpmd.Clock{Time: 2.5, Dt: 0.5, UnitSI: 1e-15})
	equal(must(openpmd.Read[int](must(it.Mesh("modes")).Components[0], h5.At(space.Box([]int{0, 99999, 5}, []int{1, 1, 2})))), []int{7, 7})
	type charged struct {
		ID     int     `h5:"id"`
		Charge float32 `h5:"charge"`
	}
	electrons, none := must(it.Species("electrons")), must(it.Species("none"))
	equal(must(openpmd.ReadParticles[charged](electrons, space.Points(1, []int{9, c.Rank()}))), []charged{{9, -1}, {c.Rank(), -1}})
	equal(must(openpmd.ReadParticles[particle](none, none.Share())), nil)
	return s.Close()
})

// judge has libhdf5 check the types and shapes that the standard demands, and the values.
const judge = `
import sys, h5py, numpy as np
def has(o, **wanted):
    for name, (kind, shape) in wanted.items():
        a = o.attrs.get_id(name)
        assert a.shape == shape and (a.dtype.kind == "S" if kind == "S" else a.dtype == kind), (o.name, name, a.dtype, a.shape)
text, number = ("S", ()), ("f8", ())
def record(r, **each):
    has(r, unitDimension=("f8", (7,)), timeOffset=number)
    for c in [r] if isinstance(r, h5py.Dataset) or "value" in r.attrs else r.values():
        has(c, unitSI=number, **each)
        assert isinstance(c, h5py.Dataset) or c.attrs["value"].shape == () and c.attrs["shape"].dtype == "u8"
f = h5py.File(sys.argv[1], "r")
has(f, openPMD=text, openPMDextension=("u4", ()), basePath=text, iterationEncoding=text, iterationFormat=text, date=text, software=text)
for it in f["data"].values():
    has(it, time=number, dt=number, timeUnitSI=number)
    assert sorted(it) == ["meshes", "particles"]
it = f["data/100"]
for name, n in ("E", 3), ("line", 1), ("modes", 2):
    m, row = it["meshes"][name], ("f8", (n,))
    has(m, geometry=text, dataOrder=text, axisLabels=("S", (n,)), gridSpacing=row, gridGlobalOffset=row, gridUnitSI=number)
    record(m, position=row)
z, y, x = np.indices((4, 6, 8))
assert np.array_equal(it["meshes/E/x"], x + 100*y + 10000*z) and it["meshes/E/x"].compression == "gzip"
assert list(it["meshes/E"].attrs["axisLabels"]) == [b"z", b"y", b"x"]
e = it["particles/electrons"]
for name in "position", "positionOffset", "id", "charge":
    record(e[name])
assert e["id"].dtype == "u8" and list(e["id"]) == list(range(10)) and list(e["positionOffset"]) == list("xyz")
p = e["particlePatches"]
assert p["numParticles"].dtype == "u8" and list(p["numParticles"]) == [3, 0, 5, 2] and list(p["numParticlesOffset"]) == [0, 3, 3, 8]
assert list(p["offset/y"]) == [0, 0, 6, 6] and list(p["extent/x"]) == [4] * 4
assert it["particles/none/id"].shape == (0,)
`

func TestOpenPMDLsAndLibhdf5AcceptASeries(t *testing.T) {
	for pattern, last := range map[string]string{"run.h5": "run.h5", "run_%T.h5": "run_100.h5", "run_%06T.h5": "run_000100.h5"} {
		t.Run(last, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, pattern)
			mpitest.Goroutines.Run(t, 4, writeSample, path)
			peer.Current(t).Run(t, judge, filepath.Join(dir, last))

			var complaints strings.Builder
			ls := exec.CommandContext(t.Context(), peer.Path(t, "openpmd", "bin", "openpmd-ls"), path)
			ls.Stderr = &complaints
			out, err := ls.Output()
			listing := strings.Join(strings.Fields(string(out)), " ")
			for _, want := range []string{"all iterations: 5 100 200 201", "all meshes: E line modes", "all particle species: electrons none"} {
				if err != nil || complaints.Len() > 0 || !strings.Contains(listing, want) {
					t.Fatalf("openpmd-ls: %v, and should say %q:\n%s%s", err, want, out, &complaints)
				}
			}
		})
	}
}

func TestTheExamplesOfTheStandardReadAsInLibhdf5(t *testing.T) {
	for _, name := range []string{"example-femm-3d.h5", "example-femm-thetaMode.h5"} {
		path := peer.Corpus(t, "openpmd", name)
		type seen struct {
			Geometry        string
			Labels          []string
			Shape           []int
			Spacing, Values []float64
		}
		var want map[string]seen
		if err := json.Unmarshal(peer.Current(t).Run(t, `
import sys, json, h5py, numpy as np
out = {}
for name, m in h5py.File(sys.argv[1])["data/1/meshes"].items():
    for part, c in m.items():
        data = c[...] if isinstance(c, h5py.Dataset) else np.full(c.attrs["shape"], c.attrs["value"])
        out[name + part] = dict(Geometry=m.attrs["geometry"].decode(), Labels=[s.decode() for s in m.attrs["axisLabels"]],
            Shape=data.shape, Spacing=m.attrs["gridSpacing"].tolist(), Values=data.ravel().tolist())
print(json.dumps(out))
`, path), &want); err != nil || len(want) != 6 {
			t.Fatal(len(want), err)
		}
		onRanks(t, 2, func(c *comm.Comm) {
			s, got := must(openpmd.Open(path, options(c))), map[string]seen{}
			equal(s.Iterations(), []int{1})
			it := must(s.ReadIteration(1))
			for _, name := range must(it.MeshNames()) {
				m := must(it.Mesh(name))
				for _, part := range m.Components {
					got[name+part.Name] = seen{m.Geometry, m.AxisLabels, m.Shape, m.GridSpacing, must(openpmd.Read[float64](part))}
				}
			}
			equal(got, want)
			equal(must(it.Mesh("B")).UnitDimension, openpmd.MagneticField)
			equal(must(it.SpeciesNames()), nil)
			try(s.Close())
		})
	}
}

func TestOpenPMDAPILoadsEveryRecordAndThePatches(t *testing.T) {
	python, path := peer.Python(peer.Path(t, "openpmd", "bin", "python")), filepath.Join(t.TempDir(), "run_%T.h5")
	mpitest.Goroutines.Run(t, 4, writeSample, path)
	python.Run(t, `
import sys, openpmd_api as api
s = api.Series(sys.argv[1], api.Access.read_only)
it = s.iterations[100]
e, scalar = it.particles["electrons"], api.Record_Component.SCALAR
assert sorted(e) == ["charge", "id", "position", "positionOffset"] and sorted(it.meshes["E"]) == ["x", "y"]
field, constant = (it.meshes["E"][c].load_chunk() for c in "xy")
ids, charge = (e[name][scalar].load_chunk() for name in ("id", "charge"))
counts, offsets = e.particle_patches["numParticles"][scalar].load(), e.particle_patches["offset"]["y"].load()
s.flush()
assert field[3, 5, 7] == 30507 and (constant == 1.5).all() and it.meshes["E"]["x"].unit_SI == 10
assert list(ids) == list(range(10)) and list(charge) == [-1] * 10
assert list(counts) == [3, 0, 5, 2] and list(offsets) == [0, 0, 6, 6]
`, path)
}
