package h5hut_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/h5hut"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/ranktest"
	"github.com/h5/h5/vfs"
)

func TestAFaultOnOneRankIsAnErrorOnAllAndLeavesNothingBehind(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	onRanks(t, 3, func(c *comm.Comm) {
		f, bad := open(c, path, h5hut.WriteOnly), c.Rank()/2 // 1 on rank 2
		fails(h5hut.WriteData(f, "x", []int{1}), fs.ErrInvalid, "SetStep")
		try(f.SetStep(0))
		fails(h5hut.WriteData(f, "x", []int{1}), fs.ErrInvalid, "SetNumParticles")
		fails(f.SetNumParticles(1-2*bad), fs.ErrInvalid, "rank 2")
		fails(f.SetNumParticlesStrided(1, 1-bad), fs.ErrInvalid, "rank 2", "stride")
		try(f.SetNumParticles(2))
		fails(h5hut.WriteData(f, "x", ranktest.Count[int](0, 2-bad)), fs.ErrInvalid, "rank 2", "x")
		fails(h5hut.WriteParticles(f, particles(0, 2+bad)), fs.ErrInvalid, "rank 2")
		fails(h5hut.WriteData(f, "Block", []int{1, 2}), fs.ErrInvalid, "reserved")
		fails(h5hut.WriteData(f, strings.Repeat("n", 64), []int{1, 2}), fs.ErrInvalid, "63")
		equal(must(f.Datasets()), nil)
		try(h5hut.WriteData(f, "x", ranktest.Count[int](2*c.Rank(), 2)))
		fails(f.SetView(0, 5+bad), h5.ErrRange, "rank 2", "0..6")
		fails(f.SetViewIndices([]int{5 + bad}), h5.ErrRange, "rank 2")
		fails(f.SetViewIndices([]int{-bad}), h5.ErrRange, "rank 2", "-1")
		equal(viewed[int](f, "x"), ranktest.Count[int](2*c.Rank(), 2))

		fails(f.SetGrid(xyz(2, 1, 1)), fs.ErrInvalid, "(2,1,1)", "3 ranks")
		fails(f.SetDims(xyz(1, 1, 1)), fs.ErrInvalid, "SetGrid")
		try(f.SetGrid(xyz(3, 1, 1)))
		try(f.SetDims(xyz(2, 1, 1)))
		fails(f.SetHalo(xyz(-bad, 0, 0)), fs.ErrInvalid, "rank 2")
		fails(h5hut.WriteScalarField(f, "phi", ranktest.Count[int](0, 2+bad)), fs.ErrInvalid, "rank 2", "phi")
		equal(must(f.Fields()), nil)
		try(h5hut.WriteScalarField(f, "phi", ranktest.Count[int](2*c.Rank(), 2)))
		fails(h5hut.WriteVector3dField(f, "phi", []int{1, 2}, []int{1, 2}, []int{1, 2}), fs.ErrInvalid, "1 components")
		fails(f.SetFieldCoords("phi", h5hut.X, []float64{1}), fs.ErrInvalid, "6 cells")
		try(f.SetFieldView(span(5, 5+bad, 0, 0, 0, 0)))
		fails(h5hut.ReadScalarField(f, "phi", make([]int, 1+bad)), h5.ErrRange, "rank 2", "5..6")
		fails(f.AddAttachment(path+".missing"), fs.ErrNotExist, "missing")
		equal(field[int](f, "phi", span(0, 5, 0, 0, 0, 0)), ranktest.Count[int](0, 6))
		try(f.Close())
		fails(f.Check(), fs.ErrClosed)
		fails(f.SetStep(0), fs.ErrClosed)
	})
}

func TestRanksThatDisagreeGetAMismatch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	onRanks(t, 2, func(c *comm.Comm) {
		f := open(c, path, h5hut.WriteOnly)
		try(f.SetStep(c.Rank()))
		fails(f.Close(), h5.ErrMismatch, "Step#")
	})
}

func TestAStepIsCommittedAsItEnds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	for _, eager := range []bool{false, true} {
		onRanks(t, 2, func(c *comm.Comm) {
			f := must(h5hut.OpenFile(path, h5hut.WriteOnly, h5hut.Options{Comm: c, FlushAfterWrite: eager, File: noSync}))
			for step := range 3 {
				try(f.SetStep(step))
				try(f.SetNumParticles(1))
				try(h5hut.WriteData(f, "x", []int{step + c.Rank()}))
			}
			try(f.Abort())
			try(c.Barrier())
			f = open(c, path, h5hut.ReadOnly)
			equal(must(f.Steps()), map[bool][]int{false: {0, 1}, true: {0, 1, 2}}[eager])
			try(f.SetStep(1))
			equal(viewed[int](f, "x"), []int{1, 2})
			try(f.Close())
		})
	}
}

func TestOnlyReadWriteModeOverwrites(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	onRanks(t, 1, func(c *comm.Comm) {
		write := func(mode h5hut.Mode, value int) (*h5hut.File, []error) {
			f := open(c, path, mode)
			try(f.SetStep(0))
			try(f.SetNumParticlesIn(1, domain.Line(value, 1)))
			try(f.SetFieldView(h5hut.Range{}))
			return f, []error{h5hut.WriteData(f, "id", []int{value}), h5hut.WriteScalarField(f, "phi", []int{value}),
				h5hut.WriteAttrib(f.StepAttribs(), "a", ranktest.Count[int](0, value)...)}
		}
		for i, turn := range []struct {
			mode h5hut.Mode
			kind error
			kept int
		}{{h5hut.AppendOnly, nil, 1}, {h5hut.AppendOnly, fs.ErrExist, 1}, {h5hut.ReadOnly, fs.ErrPermission, 1}, {h5hut.ReadWrite, nil, 4}} {
			f, outcomes := write(turn.mode, i+1)
			for _, err := range outcomes {
				equal(errors.Is(err, turn.kind), true)
			}
			equal([]int{viewed[int](f, "id")[0], field[int](f, "phi", h5hut.Range{})[0], must(f.StepAttribs().Info("a")).Len}, slices.Repeat([]int{turn.kept}, 3))
			equal(must(f.ParticlePiece("id")).Box, domain.Line(turn.kept, 1))
			try(f.Close())
		}
		f := open(c, path, h5hut.ReadWrite)
		try(f.SetStep(0))
		try(f.SetNumParticles(1))
		try(h5hut.WriteData(f, "id", []int{9}))
		equal(must(f.ParticlePiece("id")).Box, h5hut.Everywhere)
		try(f.SetNumParticles(2))
		fails(h5hut.WriteData(f, "id", []int{9, 9}), fs.ErrInvalid, "1 elements")
		try(f.DeleteStep(0))
		equal(must(f.GetNumSteps()), 0)
		try(f.Close())
	})
}

func TestAFileInMemoryReachesTheDiskWhenItCloses(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	onRanks(t, 1, func(c *comm.Comm) {
		for step := range 2 {
			f := must(h5hut.OpenFile(path, h5hut.ReadWrite, h5hut.Options{InMemory: true, File: noSync}))
			equal(f.HDF5().Driver(), "memory")
			try(f.SetStep(step))
			try(f.SetNumParticles(3))
			try(h5hut.WriteData(f, "x", ranktest.Count[int](step, 3)))
			equal(errOf(os.Stat(path)) == nil, step > 0)
			try(f.Close())
		}
		f := open(c, path, h5hut.ReadOnly)
		for step := range 2 {
			try(f.SetStep(step))
			equal(viewed[int](f, "x"), ranktest.Count[int](step, 3))
		}
		try(f.Close())
	})
	onRanks(t, 2, func(c *comm.Comm) {
		fails(errOf(h5hut.OpenFile(path, h5hut.ReadOnly, h5hut.Options{Comm: c, InMemory: true})), errors.ErrUnsupported)
	})
}

func TestLibhdf5FindsDataAlignedAndCompressed(t *testing.T) {
	dir := t.TempDir()
	onRanks(t, 3, func(c *comm.Comm) {
		for i, opts := range []h5hut.Options{{Align: 1 << 16}, {Filters: []filter.Filter{filter.Gzip(1)}}} {
			opts.Comm, opts.File = c, noSync
			f := must(h5hut.OpenFile(filepath.Join(dir, strconv.Itoa(i)), h5hut.WriteOnly, opts))
			try(f.SetStep(0))
			try(f.SetNumParticles(5000))
			try(h5hut.WriteParticles(f, particles(5000*c.Rank(), 5000)))
			try(f.Close())
		}
	})
	peer.Current(t).Run(t, `
import sys, h5py
aligned, packed = (h5py.File(f"{sys.argv[1]}/{i}")["Step#0"] for i in (0, 1))
assert all(d.id.get_offset() % 65536 == 0 for d in aligned.values())
assert packed["id"].compression == "gzip" and list(packed["id"][...]) == list(range(15000))
`, dir)
}

func TestTheStepNameFormatIsInferred(t *testing.T) {
	for names, want := range map[string]string{
		"":                                    "{Step 1} []",
		"Step#2 Step#10 Steps Step#x Step#+3": "{Step 1} [2 10]",
		"Particles#0 Particles#1 Step#4":      "{Particles 1} [0 1]",
		"A#1 Step#4":                          "{Step 1} [4]",
		"a#b#-01 a#b#007 a#b#1000":            "{a#b 3} [-1 7 1000]",
	} {
		onRanks(t, 1, func(*comm.Comm) {
			f := crafted(func(file *h5.File) {
				for name := range strings.FieldsSeq(names) {
					must(file.CreateGroup(name))
				}
			})
			equal(fmt.Sprint(f.GetStepNameFormat(), must(f.Steps())), want)
			try(f.Close())
		})
	}
}

// crafted opens a file that build fills through the core API.
func crafted(build func(*h5.File)) *h5hut.File {
	storage := h5.Storage(vfs.Memory())
	file := must(h5.Create("crafted.h5", storage))
	build(file)
	try(file.Close())
	return must(h5hut.OpenFile("crafted.h5", h5hut.ReadOnly, h5hut.Options{File: []h5.FileOption{storage}}))
}

func TestAttachmentsComeBackByteForByte(t *testing.T) {
	dir, out := t.TempDir(), t.TempDir()
	source, content := filepath.Join(dir, "deck.bin"), ranktest.Count[uint8](0, 5<<20)
	onRanks(t, 2, func(c *comm.Comm) {
		f := open(c, filepath.Join(dir, "f.h5"), h5hut.WriteOnly)
		for _, version := range [][]byte{nil, content} {
			if c.Rank() == 0 {
				try(os.WriteFile(source, version, 0o600))
			}
			try(f.AddAttachment(source))
			equal(must(f.Attachments()), []h5hut.Info{{Name: "deck.bin", Type: dtype.Int8, Len: len(version)}})
		}
		try(f.ExtractAttachment("deck.bin", out))
		equal(bytes.Equal(must(os.ReadFile(filepath.Join(out, "deck.bin"))), content), true)
		fails(f.ExtractAttachment("deck.bin", out), fs.ErrExist, "deck.bin")
		try(f.DeleteAttachment("deck.bin"))
		equal(must(f.HasAttachment("deck.bin")), false)
		try(f.Close())
	})
}

func TestAnAttachmentIsNeverExtractedOutsideTheFolder(t *testing.T) {
	top := t.TempDir()
	dir := filepath.Join(top, "inside")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Symlink(top, filepath.Join(dir, "up")), os.Symlink(filepath.Join(top, "out"), filepath.Join(dir, "link"))); err != nil {
		t.Skip(err)
	}
	names := []string{"../out", "up/out", "link", filepath.ToSlash(filepath.Join(top, "out"))}
	onRanks(t, 1, func(*comm.Comm) {
		f := crafted(func(file *h5.File) {
			for _, name := range names {
				must(file.WriteDataset("Attachment/"+name, []int8{1}))
			}
		})
		for _, name := range names {
			equal(must(f.HasAttachment(name)), true)
			equal(f.ExtractAttachment(name, dir) != nil, true)
		}
		equal(len(must(os.ReadDir(top))), 1)
		try(f.Close())
	})
}

func TestErrorsReachTheHandlerAndTheLog(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		var heard []error
		var text bytes.Buffer
		f := must(h5hut.OpenFile("testdata/particles.h5", h5hut.ReadOnly, h5hut.Options{
			OnError: func(err error) { heard = append(heard, err) },
			Log:     slog.New(slog.NewTextHandler(&text, &slog.HandlerOptions{Level: slog.LevelDebug})),
		}))
		err := f.SetStep(3)
		try(f.Close())
		equal(heard, []error{err})
		equal(f.LastError(), err)
		equal(strings.Count(text.String(), "level=DEBUG"), 2)
		equal(strings.Count(text.String(), "level=ERROR"), 1)
	})
}

func FuzzStepNames(f *testing.F) {
	f.Add("Step#0", "Turn#00007")
	f.Add("#-0", "a#9223372036854775808")
	f.Fuzz(func(t *testing.T, a, b string) {
		file := crafted(func(file *h5.File) {
			_, _ = file.CreateGroup(a) // any name that HDF5 takes
			_, _ = file.CreateGroup(b)
		})
		for _, step := range must(file.Steps()) {
			try(file.SetStep(step))
		}
		try(file.Close())
	})
}

// FuzzAttributes gives the attributes that the package parses any type and content.
func FuzzAttributes(f *testing.F) {
	f.Add(uint8(0), make([]byte, 24))
	f.Add(uint8(1), make([]byte, 56))
	f.Add(uint8(3), []byte("text"))
	f.Fuzz(func(t *testing.T, kind uint8, data []byte) {
		stored := []dtype.Type{dtype.Float64, dtype.Int64, dtype.Float32, dtype.FixedString(2)}[kind%4]
		value := h5.Value{Data: dtype.Raw(data[:len(data)-len(data)%stored.Size()]), Type: stored}
		file := crafted(func(file *h5.File) {
			try(must(file.WriteDataset("Step#0/id", []int{1, 2, 3})).SetAttr(domain.IndexAttr, value))
			must(file.WriteDataset("Step#0/Block/phi/0", [][][]int{{{1, 2, 3}}}))
			for _, name := range []string{"__Origin__", "__X_Coordinates__"} {
				try(must(file.OpenGroup("Step#0/Block/phi")).SetAttr(name, value))
			}
		})
		try(file.SetStep(0))
		sound := stored == dtype.Float64 && len(data)/8 == 3
		equal(errOf(file.GetFieldOrigin("phi")) == nil, sound)
		equal(errOf(file.GetFieldCoords("phi", h5hut.X)) == nil, sound)
		type onlyID struct {
			ID int `h5:"id"`
		}
		near, _ := h5hut.ReadParticlesIn[onlyID](file, h5hut.Everywhere)
		equal(len(near) <= 3, true)
		try(file.Close())
	})
}

func TestAQueryFindsParticlesThatWereMovedInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f.h5")
	onRanks(t, 1, func(c *comm.Comm) {
		f := open(c, path, h5hut.WriteOnly)
		try(f.SetStep(0))
		try(f.SetNumParticlesIn(2, domain.Line(0, 2)))
		try(h5hut.WriteParticles(f, particles(0, 2)))
		equal(must(h5hut.ReadParticlesIn[particle](f, domain.Line(50, 1))), nil)
		try(f.SetNumParticles(2))
		try(h5hut.WriteData(f, "px", []float32{50, 51}))
		equal(len(must(h5hut.ReadParticlesIn[particle](f, domain.Line(50, 1)))), 2)
		try(f.Close())
	})
}
