package splash_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/splash"
)

func parallel(c *comm.Comm, base string, mode splash.Mode) *splash.Collector {
	return must(splash.OpenParallel(c, base, mode, splash.Options{File: noSync}))
}

func all[T any](c *splash.Collector, id int, name string) []T {
	data, _, err := splash.Read[T](c, id, name)
	return must(data, err)
}

// eachLayout runs body with a file for each id, with one shared file, and on a serial collector.
func eachLayout(t *testing.T, body func(ranks *comm.Comm, open func(splash.Mode) *splash.Collector)) {
	for _, base := range []string{"ab", "ab.h5"} {
		base = filepath.Join(t.TempDir(), base)
		onRanks(t, 3, func(ranks *comm.Comm) {
			body(ranks, func(mode splash.Mode) *splash.Collector { return parallel(ranks, base, mode) })
		})
	}
	base := filepath.Join(t.TempDir(), "ab")
	onRanks(t, 1, func(ranks *comm.Comm) {
		body(ranks, func(mode splash.Mode) *splash.Collector {
			return must(splash.OpenSerial(base, mode, splash.Options{File: noSync}))
		})
	})
}

func TestEveryModeReadsBackAndWriteModeAddsIDs(t *testing.T) {
	eachLayout(t, func(ranks *comm.Comm, open func(splash.Mode) *splash.Collector) {
		mine, want := []int{ranks.Rank()}, count[int](0, ranks.Size())
		c := open(splash.ModeCreate)
		equal(must(c.MaxID()), -1)
		for _, id := range []int{1, 2, 1} {
			try(splash.Write(c, id, "replaced", []bool{true, false}, whole))
			try(splash.Write(c, id, "replaced", mine, whole))
			try(splash.Append(c, id, "grown", mine, whole))
			equal(all[int](c, id, "replaced"), want)
		}
		equal(all[int](c, 1, "grown"), append(want, want...))
		equal(all[int](c, 2, "grown"), want)
		try(c.Close())
		fails(c.Close(), fs.ErrClosed)
		fails(splash.Write(c, 1, "late", mine, whole), fs.ErrClosed)

		c = open(splash.ModeWrite)
		must(splash.Reserve[int](c, 3, "a/b", 1, xyz(1, 1, 1)))
		equal(must(c.EntryIDs()), []int{1, 2, 3})
		try(c.Remove(1, "grown"))
		fails(c.Remove(9, "grown"), fs.ErrNotExist)
		try(c.Resume(3))
		try(splash.AppendAt(c, 3, "a/b", mine, whole, xyz(ranks.Rank(), 0, 0)))
		fails(splash.AppendAt(c, 3, "a/b", mine, whole, xyz(ranks.Size(), 0, 0)), h5.ErrRange)
		equal(all[int](c, 3, "a/b"), want)
		fails(splash.Write(c, 3, "a", mine, whole), fs.ErrInvalid, "not a dataset")
		try(c.RemoveID(3))
		fails(c.RemoveID(3), fs.ErrNotExist)
		try(c.Close())

		c = open(splash.ModeRead)
		equal(must(c.EntryIDs()), []int{1, 2})
		equal(len(must(c.EntriesForID(1))), 1)
		fails(splash.Write(c, 1, "x", mine, whole), fs.ErrPermission)
		try(c.Close())
	})
}

func TestAStepIsCommittedWhenTheNextBegins(t *testing.T) {
	eachLayout(t, func(ranks *comm.Comm, open func(splash.Mode) *splash.Collector) {
		c := open(splash.ModeCreate)
		for id := range 3 {
			try(splash.Write(c, id, "x", []int{id}, whole))
		}
		try(c.Abort())
		try(ranks.Barrier())
		c = open(splash.ModeRead)
		equal(must(c.EntryIDs()), []int{0, 1})
		equal(all[int](c, 1, "x"), slices.Repeat([]int{1}, ranks.Size()))
		try(c.Close())
	})
}

func TestAppendWorksAfterAnEmptyStartAndWithStrides(t *testing.T) {
	eachLayout(t, func(ranks *comm.Comm, open func(splash.Mode) *splash.Collector) {
		c, n := open(splash.ModeCreate), ranks.Size()
		d := splash.Domain{Global: domain.Line(10, n), Local: domain.Line(ranks.Rank(), 1)}
		try(splash.AppendDomain[int8](c, 0, "p", nil, whole, d))
		try(c.WriteAttribute(0, "p", "unit", splash.VLString("m")))
		try(c.WriteAttribute(0, "p", "axes", [][3]float32{{1, 2, 3}, {4, 5, 6}}))
		odd, r := splash.Selection{Offset: xyz(1, 0, 0), Stride: xyz(2, 1, 1)}, int8(ranks.Rank())
		try(splash.AppendDomain(c, 0, "p", []int8{-1, r, -1, r + 10}, odd, d))
		try(splash.AppendDomain(c, 0, "p", []int8{r + 20}, whole, d))
		fails(splash.AppendDomain(c, 0, "p", []int{300}, whole, d), h5.ErrRange)
		equal(slices.Concat(parts[int8](c, 0, "p", domain.Line(10+ranks.Rank(), 1))...), []int8{r, r + 10, r + 20})
		equal(must(splash.ReadAttribute[string](c, 0, "p", "unit")), "m")
		equal(must(splash.ReadAttribute[[][3]float32](c, 0, "p", "axes")), [][3]float32{{1, 2, 3}, {4, 5, 6}})

		try(splash.Append(c, 0, "p", []int8{99}, whole)) // from nowhere, so the index is of no more use
		equal(must(splash.ReadDomain[int8](c, 0, "p", domain.Line(10, 1))).Len(), 4*n)
		try(splash.Append(c, 0, "q", []int8{-1, 5, -1}, odd))
		equal(all[int8](c, 0, "q"), slices.Repeat([]int8{5}, n))
		try(c.Close())
	})
}

func TestRewritingAnAttributeReplacesItsTypeAndShape(t *testing.T) {
	eachLayout(t, func(_ *comm.Comm, open func(splash.Mode) *splash.Collector) {
		c := open(splash.ModeCreate)
		try(c.WriteAttribute(0, "", "a", []int32{1, 2}))
		try(c.WriteAttribute(0, "", "a", []float64{2.5, 2, 3, 4}))
		equal(must(splash.ReadAttribute[[]float64](c, 0, "", "a")), []float64{2.5, 2, 3, 4})
		fails(c.WriteAttribute(0, "", "a", [][][][]int{{{{1}}}}), fs.ErrInvalid, "three dimensions")
		fails(c.WriteAttribute(0, "", "a", nil), fs.ErrInvalid)
		try(c.Close())
	})
}

func TestParticlesWithoutAUsableBoxAreNeverHidden(t *testing.T) {
	base := filepath.Join(t.TempDir(), "p")
	onRanks(t, 2, func(ranks *comm.Comm) {
		c, r := parallel(ranks, base, splash.ModeCreate), ranks.Rank()
		d := splash.Domain{Class: splash.Poly, Global: domain.Line(4, 2), Local: domain.Line(r, 1)}
		try(splash.WriteDomainAt(c, 0, "ordered", []int{r}, whole, splash.Placement{Size: xyz(2, 1, 1), Offset: xyz(r, 0, 0)}, d))
		try(splash.WriteDomainAt(c, 0, "reversed", []int{r}, whole, splash.Placement{Size: xyz(2, 1, 1), Offset: xyz(1-r, 0, 0)}, d))
		d.Local.Offset.X *= 5
		try(splash.WriteDomain(c, 0, "outside", []int{r}, whole, d))
		equal(parts[int](c, 0, "ordered", domain.Line(5, 1)), [][]int{{1}})
		equal(parts[int](c, 0, "reversed", domain.Line(5, 1)), [][]int{{1, 0}})
		equal(parts[int](c, 0, "outside", domain.Line(5, 1)), [][]int{{0, 1}})
		try(c.Close())
	})
}

// editSet copies libSplash's serial files, and changes the one at (1,1,0).
func editSet(dir string, edit func(*h5.File)) (base string) {
	try(os.CopyFS(dir, os.DirFS("testdata")))
	f := must(h5.Open(filepath.Join(dir, "serial_1_1_0.h5"), h5.ReadWrite(), h5.NoSync()))
	edit(f)
	try(f.Close())
	return filepath.Join(dir, "serial")
}

func TestOldFilesLackGlobalDomainsAndKeepAttributesElsewhere(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		c := must(splash.OpenSerial(editSet(t.TempDir(), func(f *h5.File) {
			rho := must(f.OpenDataset("data/2/rho"))
			try(rho.RemoveAttr("_global_size"))
			try(rho.RemoveAttr("_global_start"))
			try(must(f.CreateGroup("custom")).SetAttr("old", 7))
		}), splash.ModeReadMerged, splash.Options{}))
		equal(must(c.GlobalDomain(2, "rho")), box(0, 0, 0, 10, 8, 1))
		equal(must(splash.ReadGlobalAttribute[int](c.At(xyz(1, 1, 0)), 0, "old")), 7)
		try(c.Close())
	})
}

var faults = mpitest.Register("faults", func(ranks *comm.Comm, args []string) error {
	dir, last := args[0], ranks.Rank() == 3
	if ranks.Rank() == 0 {
		editSet(filepath.Join(dir, "bad"), func(f *h5.File) {
			try(must(f.OpenDataset("data/2/rho")).SetAttr("_class", int32(splash.Poly)))
			try(must(f.OpenDataset("data/10/rho")).SetAttr("_size", splash.Dim{9, 9, 1}))
		})
		try(os.Remove(editSet(filepath.Join(dir, "short"), func(*h5.File) {}) + "_0_1_0.h5"))
	}
	try(ranks.Barrier())
	fails(errOf(splash.OpenParallel(ranks, filepath.Join(dir, "none"), splash.ModeRead, splash.Options{})), fs.ErrNotExist, "none_ID.h5")
	fails(errOf(splash.OpenMerged(ranks, filepath.Join(dir, "none"), splash.Options{})), fs.ErrNotExist, "none_0_0_0.h5")
	fails(errOf(splash.OpenParallel(ranks, filepath.Join(dir, "x"), splash.ModeCreate, splash.Options{Topology: xyz(3, 1, 1)})), fs.ErrInvalid, "topology")
	fails(errOf(splash.OpenSerial(filepath.Join(dir, "x.h5"), splash.ModeCreate, splash.Options{Topology: xyz(2, 1, 1)})), fs.ErrInvalid, "topology")

	c := must(splash.OpenMerged(ranks, filepath.Join(dir, "short", "serial"), splash.Options{}))
	fails(errOf(splash.ReadDomain[int](c, 2, "rho", plane)), fs.ErrNotExist, "serial_0_1_0.h5")
	try(c.Close())
	c = must(splash.OpenMerged(ranks, filepath.Join(dir, "bad", "serial"), splash.Options{}))
	fails(errOf(splash.ReadDomain[int](c, 2, "rho", plane)), fs.ErrInvalid, "mixed", "serial_1_1_0.h5")
	fails(errOf(splash.ReadDomain[int](c, 10, "rho", plane)), fs.ErrInvalid, "disagrees with its domain", "serial_1_1_0.h5")
	try(c.Close())

	c = must(splash.OpenParallel(ranks, filepath.Join(dir, "w"), splash.ModeCreate, splash.Options{Topology: xyz(2, 2, 1), File: noSync}))
	mine := blocks[ranks.Rank()]
	data, sel, d := ranktest.Cells(mine, v), splash.Selection{Count: mine.Size}, splash.Domain{Class: splash.Grid, Global: plane}
	try(splash.WriteDomain(c, 0, "rho", data, sel, d))
	short, narrow, outside, request, negative := data, sel, mine.Offset, mine, plane
	if last {
		short, narrow.Count.X, outside.X, request.Offset.Y, negative.Size.X = data[1:], 4, 4, 5, -1
	}
	fails(splash.WriteDomain(c, 0, "rho", short, sel, d), fs.ErrInvalid, "rank 3", "rho", "19 elements")
	fails(splash.WriteDomain(c, 0, "rho", data[:narrow.Count.Volume()], narrow, d), fs.ErrInvalid, "differ in width")
	fails(splash.WriteAt(c, 0, "rho", data, sel, splash.Placement{Size: plane.Size, Offset: outside}), h5.ErrRange, "rank 3", "outside")
	fails(splash.WriteDomain(c, 0, "rho", data, sel, splash.Domain{Class: splash.Grid, Global: box(0, 0, 0, 9, 6, 1)}), fs.ErrInvalid, "disagrees with its domain")
	fails(splash.WriteDomain(c, 0, "rho", data, sel, splash.Domain{Global: plane}), fs.ErrInvalid, "class")
	fails(splash.WriteAt(c, 0, "fresh", short, sel, splash.Placement{Size: plane.Size, Offset: mine.Offset}), fs.ErrInvalid, "rank 3", "19 elements")
	fails(splash.WriteAt(c, 0, "fresh", data, sel, splash.Placement{Size: plane.Size, Offset: outside}), h5.ErrRange, "rank 3", "outside")
	equal(len(must(c.EntriesForID(0))), 1)
	fails(splash.Write(c, 1<<31, "rho", data, sel), h5.ErrRange, "32 bits")
	fails(splash.Append(c, 0, "rho", data, whole), fs.ErrInvalid, "one dimension")
	fails(c.CreateReference(0, "rho", 1, "ref"), fs.ErrInvalid, "another file")
	fails(errOf(splash.ReadBox[int](c, 0, "rho", request)), h5.ErrRange, "rank 3", "outside")
	fails(errOf(splash.ReadDomain[int](c, 0, "rho", negative)), fs.ErrInvalid, "rank 3", "negative")
	fails(errOf(splash.ReadDomain[int](c, 4, "rho", plane)), fs.ErrNotExist, "w_4.h5")
	equal(all[int32](c, 0, "rho"), ranktest.Cells(splash.Box{Size: plane.Size}, v))
	equal(must(c.ReadMeta(0, "rho")).Type, dtype.Int32)
	try(c.Close())
	return nil
})

func TestFaultsAreNamedOnEveryRankAndChangeNothing(t *testing.T) {
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) { on.Run(t, 4, faults, t.TempDir()) }, mpitest.Goroutines, mpitest.OpenMPI5)
}

func TestRanksThatDisagreeOnTheDomainAllHearOfIt(t *testing.T) {
	base, errs := filepath.Join(t.TempDir(), "d"), make([]error, 2)
	_ = comm.Run(t.Context(), 2, func(ranks *comm.Comm) error { // each rank's own error is checked below
		c := parallel(ranks, base, splash.ModeCreate)
		errs[ranks.Rank()] = splash.WriteDomain(c, 0, "x", []int{1}, whole, splash.Domain{Class: splash.Grid, Global: domain.Line(0, 2+ranks.Rank())})
		return c.Abort()
	})
	for _, err := range errs {
		fails(err, h5.ErrMismatch, "global domain")
	}
}
