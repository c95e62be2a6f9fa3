package splash_test

import (
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/splash"
)

// reading runs body on two ranks that have a file set of libSplash's open.
func reading(t *testing.T, base string, body func(*splash.Collector)) {
	t.Helper()
	onRanks(t, 2, func(ranks *comm.Comm) {
		c := must(splash.OpenParallel(ranks, "testdata/"+base, splash.ModeRead, splash.Options{MaxFileHandles: 1}))
		body(c)
		try(c.Close())
	})
}

func TestReadsLibSplashs2DGrid(t *testing.T) {
	reading(t, "grid2d", func(c *splash.Collector) {
		var entries []string
		for _, entry := range must(c.EntriesForID(10)) {
			entries = append(entries, entry.Name+" "+splash.TypeName(entry.Type))
		}
		equal(entries, []string{"fields/ghosted Float", "plain Int32", "rho Int32"})
		equal(must(c.MPISize()), xyz(2, 2, 1))
		equal(must(c.ReadMeta(10, "rho")), splash.Info{Name: "rho", Type: dtype.Int32, Dims: 2, Size: xyz(8, 6, 1)})
		equal(must(c.GlobalDomain(10, "rho")), plane)
		equal(must(c.LocalDomain(10, "rho")), box(0, 0, 0, 8, 6, 1))
		for request, want := range inOrder(map[splash.Box][][]int32{
			box(102, 201, 0, 3, 2, 1): {{102, 103, 104, 202, 203, 204}},
			box(106, 204, 0, 4, 3, 1): {{406, 407, 0, 0, 506, 507, 0, 0, 0, 0, 0, 0}},
			box(98, 199, 0, 4, 3, 1):  {{0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 100, 101}},
			box(102, 201, 0, 2, 1, 2): {{102, 103, 0, 0}},
			box(0, 0, 0, 8, 6, 1):     nil,
			box(102, 201, 0, 0, 0, 0): {{}},
			box(0, 0, 0, 0, 0, 0):     {{}},
		}) {
			equal(parts[int32](c, 10, "rho", request), want)
			equal(must(splash.ReadDomain[int32](c, 10, "rho", request)).Class, splash.Grid)
		}
		edge := must(splash.ReadDomain[int32](c, 10, "rho", box(106, 204, 0, 4, 3, 1))).Parts[0]
		equal(edge.Box, box(106, 204, 0, 4, 3, 1))
		equal(edge.Valid, []splash.Box{box(106, 204, 0, 2, 2, 1)})
		equal(parts[float32](c, 10, "fields/ghosted", box(102, 201, 0, 2, 2, 1)), [][]float32{{102.5, 103.5, 202.5, 203.5}})
		fails(errOf(splash.ReadDomain[int32](c, 10, "plain", plane)), fs.ErrNotExist, "plain@_size")
		equal(must(splash.ReadBox[int32](c, 10, "plain", box(2, 1, 0, 2, 2, 1))), []int32{-102, -103, -202, -203})

		buf, corner := []int32{9, 9, 9, 9, 9, 9}, splash.Selection{Buffer: xyz(3, 2, 1), Count: xyz(2, 1, 1), Offset: xyz(1, 1, 0)}
		try(splash.ReadInto(c, 10, "plain", buf, corner, xyz(2, 1, 0)))
		equal(buf, []int32{9, 9, 9, 9, -102, -103})
		equal(must(splash.ReadDomainInto(c, 10, "rho", buf, corner, xyz(107, 205, 0))), []splash.Box{box(107, 205, 0, 1, 1, 1)})
		equal(buf, []int32{9, 9, 9, 9, 507, -103})
	})
}

// inOrder yields the queries in the same order on every rank.
func inOrder[T any](queries map[splash.Box]T) iter.Seq2[splash.Box, T] {
	return func(yield func(splash.Box, T) bool) {
		for _, b := range slices.SortedFunc(maps.Keys(queries), func(a, b splash.Box) int { return strings.Compare(a.String(), b.String()) }) {
			if !yield(b, queries[b]) {
				return
			}
		}
	}
}

func TestReadsLibSplashs3DGrid(t *testing.T) {
	reading(t, "grid3d_20.h5", func(c *splash.Collector) {
		equal(parts[float32](c, 20, "fields/E/x", box(12, 21, 31, 2, 2, 2)), [][]float32{{10102, 10103, 10202, 10203, 20102, 20103, 20202, 20203}})
		equal(must(splash.ReadDomain[float32](c, 20, "fields/E/x", box(9, 20, 29, 2, 1, 2))).Parts[0].Valid, []splash.Box{box(10, 20, 30, 1, 1, 1)})
		equal(parts[float64](c, 20, "fields/E/y", box(17, 23, 32, 2, 2, 2)), [][]float64{{20307.25, 0, 0, 0, 0, 0, 0, 0}})
		equal(parts[splash.Vec3[float32]](c, 20, "cell", box(13, 22, 32, 2, 1, 1)), [][]splash.Vec3[float32]{{{3, 2, 2}, {4, 2, 2}}})
	})
}

func TestReadsLibSplashsParticles(t *testing.T) {
	reading(t, "poly", func(c *splash.Collector) {
		const ids = "particles/e/id"
		global, all := box(10, 20, 0, 8, 6, 1), count[uint64](0, 10)
		equal(must(c.EntryIDs()), []int{0, 5})
		equal(must(c.MaxID()), 5)
		equal(parts[uint64](c, 0, ids, box(10, 20, 0, 1, 1, 1)), [][]uint64{all})
		equal(parts[uint64](c, 5, ids, box(16, 24, 0, 9, 9, 1)), [][]uint64{count[uint64](5000, 5)})
		equal(must(splash.ReadDomain[uint64](c, 0, ids, box(0, 0, 0, 5, 5, 1))), splash.Container[uint64]{Class: splash.Poly})
		equal(parts[uint64](c, 0, ids, splash.Box{}), [][]uint64{all})
		equal(must(splash.ReadDomain[uint64](c, 0, ids, splash.Box{})).Bounds(), global)
		equal(must(splash.ReadParticles[electron](c, 5, "particles/e", global))[3], electron{5003, 1.5})

		lazy := must(splash.ReadDomainLazy[uint64](c, 0, ids, global))
		equal(lazy.Len(), 10)
		equal(lazy.Parts[0].Box, global)
		equal(lazy.Parts[0].Data, nil)
		equal(must(c.ReadMeta(5, "particles/none/x")).Size, splash.Vec{}) // which closes the file of id 0
		try(lazy.Parts[0].Load())
		equal(lazy.Parts[0].Data, all)
		equal(parts[float32](c, 0, "particles/none/x", global), nil)
		none, size, err := splash.Read[float32](c, 0, "particles/none/x")
		equal(must(len(none)+size.Volume(), err), 0)
	})
	reading(t, "reserve", func(c *splash.Collector) {
		equal(parts[int32](c, 0, "full", box(5, 0, 0, 1, 1, 1)), [][]int32{{1, 8, 15, 22, 29, 36, 43, 50, 57, 64, 71, 78}})
		equal(parts[int32](c, 0, "partial", box(0, 0, 0, 4, 4, 1)), [][]int32{{0, 2, 3, 0, 0, 102, 103, 0, 0, 202, 203, 0, 0, 302, 303, 0}})
	})
}

func attribute[T any](c *splash.Collector, name string, want T) {
	equal(must(splash.ReadAttribute[T](c, 3, "holder", name)), want)
}

func TestReadsLibSplashsAttributes(t *testing.T) {
	reading(t, "attrs", func(c *splash.Collector) {
		info := func(name string) splash.Info { return must(c.AttributeInfo(3, "holder", name)) }
		for name := range typedAttrs {
			equal(splash.TypeName(info(name).Type), name)
		}
		equal(len(must(c.Attributes(3, "holder"))), len(typedAttrs)+7)
		equal(info("Int"), splash.Info{Name: "Int", Type: dtype.Int32, Dims: 1, Size: xyz(1, 1, 1)})
		equal(info("Char").Type, dtype.Int8)
		equal(info("cube").Size, xyz(4, 3, 2))
		equal(info("cube").Bytes(), 96)
		equal(splash.TypeName(dtype.Of[struct {
			X float32 `h5:"x"`
			Q float32
		}]()), "Unknown")
		attribute(c, "Int16", -16.0)
		attribute(c, "Int16", dtype.Raw{0xf0, 0xff})
		attribute(c, "Bool", true)
		attribute(c, "Dim", xyz(1, 2, 3))
		attribute(c, "DimArray", [3]uint64{1, 2, 3})
		attribute(c, "Double4", splash.Vec4[float64]{1.25, 2.25, 3.25, 4.25})
		attribute(c, "String", "fixed")
		attribute(c, "Strings", []string{"x", "y", "z"})
		attribute(c, "VLString", "variable")
		attribute(c, "cube", ranktest.Cells(box(0, 0, 0, 4, 3, 2), digits))
		equal(must(splash.ReadAttribute[float64](c, 3, "", "time")), 0.75)
		equal(must(splash.ReadAttribute[float64](c, 3, "made/group", "unit")), 0.75)
		equal(must(splash.ReadGlobalAttribute[int](c, 3, "answer")), 42)
		equal(must(splash.ReadGlobalAttribute[[]float64](c, 3, "cell")), []float64{0.5, 1.5, 2.5})
		equal(must(c.GlobalAttributeInfo(3, "title")).Bytes(), 6)
		equal(len(must(c.GlobalAttributes(3))), 3)
	})
}

func TestMergesLibSplashsSerialFiles(t *testing.T) {
	for _, size := range []int{1, 3, 5} {
		onRanks(t, size, func(ranks *comm.Comm) {
			c := must(splash.OpenMerged(ranks, "testdata/serial", splash.Options{MaxFileHandles: 2}))
			equal(must(c.EntryIDs()), []int{10, 2})
			equal(must(c.MaxID()), 10)
			equal(must(c.MPISize()), xyz(2, 2, 1))
			equal(must(c.LocalDomain(2, "rho")), blocks[0])
			equal(must(c.GlobalDomain(10, "rho")), box(100, 203, 0, 8, 6, 1))
			equal(must(c.ReadMeta(10, "rho")).Size, xyz(3, 3, 1))
			equal(must(splash.ReadGlobalAttribute[int](c.At(xyz(1, 1, 0)), 0, "rank")), 3)
			equal(parts[int32](c, 2, "rho", box(102, 201, 0, 3, 2, 1)), [][]int32{{102, 103, 104, 202, 203, 204}})
			equal(parts[int32](c, 2, "rho", box(106, 204, 0, 4, 3, 1)), [][]int32{{406, 407, 0, 0, 506, 507, 0, 0, 0, 0, 0, 0}})
			equal(parts[int32](c, 2, "rho", box(98, 199, 0, 4, 3, 1)), [][]int32{{0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 100, 101}})
			equal(parts[int32](c, 10, "rho", box(102, 205, 0, 2, 2, 1)), [][]int32{{202, 203, 302, 303}})
			for request, want := range inOrder(map[splash.Box][][]int{
				box(101, 203, 0, 1, 1, 1): {{3, 4, 5, 6, 7}},
				box(100, 200, 0, 1, 6, 1): {{0, 1, 2}, {3, 4, 5, 6, 7}},
				plane:                     {{0, 1, 2}, {3, 4, 5, 6, 7}, {8, 9}},
				box(102, 202, 0, 2, 1, 1): {{3, 4, 5, 6, 7}, {8, 9}},
				{}:                        nil,
			}) {
				equal(parts[int](c, 2, "particles/id", request), want)
			}
			lazy := must(splash.ReadDomainLazy[int](c, 2, "particles/id", plane))
			equal(lazy.Parts[1].Box, box(100, 202, 0, 3, 4, 1))
			equal(lazy.Bounds(), plane)
			equal(must(lazy.Element(8)), 8)
			equal(lazy.Parts[0].Data, nil)
			fails(errOf(lazy.Element(10)), h5.ErrRange)
			fails(errOf(lazy.Element(-1)), h5.ErrRange)
			try(c.Close())
			fails(lazy.Parts[0].Load(), fs.ErrClosed)
		})
	}
}

func TestReadsOneOfLibSplashsSerialFiles(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		c := must(splash.OpenSerial("testdata/serial", splash.ModeRead, splash.Options{Position: xyz(1, 1, 0)}))
		equal(must(c.LocalDomain(2, "rho")), blocks[3])
		equal(parts[int32](c, 2, "rho", box(103, 202, 0, 2, 1, 1)), [][]int32{{203, 204}})
		equal(parts[int32](c, 2, "rho", box(102, 201, 0, 3, 2, 1)), [][]int32{{0, 0, 0, 0, 203, 204}})
		try(c.Close())
	})
}
