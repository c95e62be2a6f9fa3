package splash_test

import (
	_ "embed"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/splash"
)

//go:embed testdata/compare.py
var compareScript string

var rewrite = mpitest.Register("rewrite", func(c *comm.Comm, args []string) error {
	create := func(base string, topology splash.Vec) *splash.Collector {
		return must(splash.OpenParallel(c, filepath.Join(args[0], base), splash.ModeCreate, splash.Options{Topology: topology, File: noSync}))
	}
	writeGrid2D(create("grid2d", xyz(2, 2, 1)), c.Rank())
	writeGrid3D(create("grid3d", xyz(2, 1, 2)), c.Rank())
	writePoly(create("poly", xyz(2, 2, 1)), c.Rank())
	writeReserve(create("reserve", xyz(4, 1, 1)), c.Rank())
	writeAttrs(create("attrs", xyz(4, 1, 1)), c.Rank())
	writeSerial(filepath.Join(args[0], "serial"), c.Rank())
	return nil
})

func TestTheSameCallsGiveFilesEqualToLibSplashs(t *testing.T) {
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		dir := t.TempDir()
		on.Run(t, 4, rewrite, dir)
		peer.Each(t, func(t *testing.T, python peer.Python) {
			if compared := strings.TrimSpace(string(python.Run(t, compareScript, "testdata", dir))); compared != "10" {
				t.Errorf("%s files were compared", compared)
			}
		})
	}, mpitest.Goroutines, mpitest.MPICH)
}

var (
	plane  = box(100, 200, 0, 8, 6, 1)
	blocks = []splash.Box{box(0, 0, 0, 3, 2, 1), box(3, 0, 0, 5, 2, 1), box(0, 2, 0, 3, 4, 1), box(3, 2, 0, 5, 4, 1)}
)

func writeGrid2D(c *splash.Collector, rank int) {
	mine := blocks[rank]
	d := splash.Domain{Class: splash.Grid, Global: plane, Local: mine}
	try(splash.WriteDomain(c, 10, "rho", ranktest.Cells(mine, v), splash.Selection{Count: mine.Size}, d))

	border := mine.Grow(xyz(1, 1, 0))
	ghosted := ranktest.Cells(border, func(cell splash.Vec) float32 {
		if !holds(mine, cell) {
			return -1
		}
		return float32(v(cell)) + 0.5
	})
	try(splash.WriteDomain(c, 10, "fields/ghosted", ghosted, splash.Selection{Buffer: border.Size, Count: mine.Size, Offset: xyz(1, 1, 0)}, d))

	wide := splash.Box{Size: mine.Size.Mul(xyz(2, 1, 1))}
	strided := ranktest.Cells(wide, func(at splash.Vec) int32 { return -v(mine.Offset.Add(xyz(at.X/2, at.Y, 0))) * int32(at.X%2) })
	try(splash.Write(c, 10, "plain", strided, splash.Selection{Buffer: wide.Size, Count: mine.Size, Offset: xyz(1, 0, 0), Stride: xyz(2, 1, 1)}))
	try(c.Close())
}

func writeGrid3D(c *splash.Collector, rank int) {
	mine := []splash.Box{box(0, 0, 0, 3, 4, 2), box(3, 0, 0, 5, 4, 2), box(0, 0, 2, 3, 4, 1), box(3, 0, 2, 5, 4, 1)}[rank]
	d, sel := splash.Domain{Class: splash.Grid, Global: box(10, 20, 30, 8, 4, 3)}, splash.Selection{Count: mine.Size}
	try(splash.WriteDomain(c, 20, "fields/E/x", ranktest.Cells(mine, func(cell splash.Vec) float32 { return float32(v(cell)) }), sel, d))
	try(splash.WriteDomainAt(c, 20, "fields/E/y", ranktest.Cells(mine, func(cell splash.Vec) float64 { return float64(v(cell)) + 0.25 }),
		sel, splash.Placement{Size: d.Global.Size, Offset: mine.Offset}, d))
	try(splash.WriteDomain(c, 20, "cell", ranktest.Cells(mine, func(cell splash.Vec) splash.Vec3[float32] {
		return splash.Vec3[float32]{X: float32(cell.X), Y: float32(cell.Y), Z: float32(cell.Z)}
	}), sel, d))
	try(c.CreateReference(20, "cell", 20, "cell_ref"))
	try(c.Close())
}

type electron struct {
	ID uint64  `h5:"id"`
	X  float32 `h5:"x"`
}

func writePoly(c *splash.Collector, rank int) {
	d := splash.Domain{Class: splash.Poly, Global: box(10, 20, 0, 8, 6, 1), Local: blocks[rank]}
	for _, step := range []struct {
		id     int
		starts []int
	}{{0, []int{0, 3, 3, 8, 10}}, {5, []int{0, 0, 4, 4, 5}}} {
		mine := ranktest.Cells(domain.Line(step.starts[rank], step.starts[rank+1]-step.starts[rank]), func(g splash.Vec) electron {
			return electron{uint64(1000*step.id + g.X), float32(g.X) / 2}
		})
		try(splash.WriteParticles(c, step.id, "particles/e", mine, d))
		try(splash.WriteDomain[float32](c, step.id, "particles/none/x", nil, whole, d))
	}
	try(c.Close())
}

func writeReserve(c *splash.Collector, rank int) {
	n := []int{4, 0, 6, 2}[rank]
	at := must(splash.ReserveDomain[int32](c, 0, "full", 1, xyz(n, 1, 1), splash.Domain{Class: splash.Poly, Global: box(5, 0, 0, 40, 1, 1)}))
	equal(at, splash.Placement{Size: xyz(12, 1, 1), Offset: xyz([]int{0, 4, 4, 10}[rank], 0, 0)})
	for half := range 2 {
		part := domain.Line(at.Offset.X+half*n/2, n/2)
		try(splash.AppendAt(c, 0, "full", ranktest.Cells(part, func(g splash.Vec) int32 { return 7*v(g) + 1 }), whole, part.Offset))
	}
	try(splash.ReserveDomainGlobal[int32](c, 0, "partial", 2, xyz(4, 4, 1), splash.Domain{Class: splash.Grid, Global: box(0, 0, 0, 4, 4, 1)}))
	row := box(1, rank, 0, 2, 1, 1)
	try(splash.AppendAt(c, 0, "partial", ranktest.Cells(row, func(cell splash.Vec) int32 { return v(cell) + 1 }), splash.Selection{Count: row.Size}, row.Offset))
	try(c.Close())
}

func digits(cell splash.Vec) int32 { return int32(cell.X + 10*cell.Y + 100*cell.Z) }

// typedAttrs are the attributes of the dataset holder that are named after their type.
var typedAttrs = map[string]any{
	"Int8": int8(-8), "Int16": int16(-16), "Int32": int32(-32), "Int64": int64(-64),
	"UInt8": uint8(8), "UInt16": uint16(16), "UInt32": uint32(32), "UInt64": uint64(64),
	"Float": float32(1.5), "Double": 2.25, "Bool": true, "String": "fixed",
	"Dim": xyz(1, 2, 3), "DimArray": [3]uint64{1, 2, 3},
	"Int2": splash.Vec2[int32]{1, 2}, "Int3": splash.Vec3[int32]{1, 2, 3}, "Int4": splash.Vec4[int32]{1, 2, 3, 4},
	"Float2": splash.Vec2[float32]{1.5, 2.5}, "Float3": splash.Vec3[float32]{1.5, 2.5, 3.5}, "Float4": splash.Vec4[float32]{1.5, 2.5, 3.5, 4.5},
	"Double2": splash.Vec2[float64]{1.25, 2.25}, "Double3": splash.Vec3[float64]{1.25, 2.25, 3.25}, "Double4": splash.Vec4[float64]{1.25, 2.25, 3.25, 4.25},
	"Int2Array": [2]int32{1, 2}, "Int3Array": [3]int32{1, 2, 3}, "Int4Array": [4]int32{1, 2, 3, 4},
	"Float2Array": [2]float32{1.5, 2.5}, "Float3Array": [3]float32{1.5, 2.5, 3.5}, "Float4Array": [4]float32{1.5, 2.5, 3.5, 4.5},
	"Double2Array": [2]float64{1.25, 2.25}, "Double3Array": [3]float64{1.25, 2.25, 3.25}, "Double4Array": [4]float64{1.25, 2.25, 3.25, 4.25},
}

func writeAttrs(c *splash.Collector, rank int) {
	try(splash.Write(c, 3, "holder", []int32{int32(rank)}, whole))
	set := func(name string, value any) { try(c.WriteAttribute(3, "holder", name, value)) }
	for _, name := range slices.Sorted(maps.Keys(typedAttrs)) {
		set(name, typedAttrs[name])
	}
	set("Int", []int32{-1})
	set("Char", int8('c'))
	set("Strings", []string{"x", "y", "z"})
	set("VLString", splash.VLString("variable"))
	set("vec", count[int32](0, 4))
	set("mat", [][]int32{count[int32](0, 4), count[int32](10, 4), count[int32](20, 4)})
	set("cube", h5.Value{Data: ranktest.Cells(box(0, 0, 0, 4, 3, 2), digits), Shape: xyz(4, 3, 2).Shape(3)})
	try(c.WriteAttribute(3, "", "time", 0.75))
	try(c.WriteAttribute(3, "made/group", "unit", 0.75))
	try(c.WriteGlobalAttribute(3, "answer", int32(42)))
	try(c.WriteGlobalAttribute(3, "title", "hello"))
	try(c.WriteGlobalAttribute(3, "cell", []float64{0.5, 1.5, 2.5}))
	try(c.Close())
}

func writeSerial(base string, rank int) {
	topology := xyz(2, 2, 1)
	position := domain.Position(topology, rank)
	c := must(splash.OpenSerial(base, splash.ModeCreate, splash.Options{Topology: topology, Position: position, Compression: true, File: noSync}))
	try(c.WriteGlobalAttribute(0, "rank", int32(rank)))
	try(c.WriteGlobalAttribute(0, "note", splash.VLString("variable")))
	mine := blocks[rank]
	try(splash.WriteDomain(c, 2, "rho", ranktest.Cells(mine, v), splash.Selection{Count: mine.Size}, splash.Domain{Class: splash.Grid, Global: plane, Local: mine}))
	ids := count[uint64]([]int{0, 3, 3, 8}[rank], []int{3, 0, 5, 2}[rank])
	for _, half := range [][]uint64{ids[:(len(ids)+1)/2], ids[(len(ids)+1)/2:]} {
		try(splash.AppendDomain(c, 2, "particles/id", half, whole, splash.Domain{Global: plane, Local: mine}))
	}
	try(c.CreateReference(2, "rho", 2, "rho_ref"))
	try(c.CreateRegionReference(2, "rho", 2, "rho_region", splash.Selection{Offset: xyz(1, 0, 0), Count: xyz(2, 2, 1)}))

	mine.Offset.Y, mine.Size.Y = 3-3*position.Y, 3
	try(splash.WriteDomain(c, 10, "rho", ranktest.Cells(mine, v), splash.Selection{Count: mine.Size},
		splash.Domain{Class: splash.Grid, Global: plane.Shift(xyz(0, 3, 0)), Local: mine}))
	try(c.Close())
}
