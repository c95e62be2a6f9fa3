package h5_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/vfs"
)

var writeModes = map[string]h5.TransferOption{"independent": {}, "collective": h5.Collective(), "two-phase": h5.TwoPhase(1)}

func TestOverwrittenReferencesAreUndoneByAbort(t *testing.T) {
	const share = 5000 // too many to wait in a buffer that Abort discards
	for _, ranks := range []int{1, 3} {
		for name, mode := range sortedPairs(writeModes) {
			s := siteOf(t.TempDir(), "posix")
			onRanks(t, ranks, func(c *comm.Comm) {
				path, mine := s.path(c, "references"), h5.At(stretch(c.Rank()*share, share))
				f := must(h5.Create(path, s.options(c)...))
				want := slices.Repeat([]dtype.Ref{must(f.CreateGroup("first")).Ref()}, ranks*share+1)
				must(f.WriteDataset("refs", want))
				try(f.Close())
				for step, keep := range []bool{false, true, false} {
					f = must(h5.Open(path, s.options(c, h5.ReadWrite())...))
					d := must(f.OpenDataset("refs"))
					var refs []dtype.Ref
					for i := range 2 { // the second finds the data moved
						refs = slices.Repeat([]dtype.Ref{must(f.CreateGroup(fmt.Sprint(step, i))).Ref()}, share)
						try(d.Write(refs, mine, mode))
						assertEqual(name+", a rank's own write", must(h5.Read[dtype.Ref](d, mine)), refs)
					}
					if keep {
						copy(want, slices.Repeat(refs, ranks))
					}
					try(either(keep, f.Abort, f.Close)())
					try(c.Barrier())
					f = must(h5.Open(path, s.options(c)...))
					assertEqual(name, must(h5.Read[dtype.Ref](must(f.OpenDataset("refs")))), want)
					try(errors.Join(slices.Collect(f.Check())...))
					try(f.Close())
				}
			})
		}
	}
}

// hookedFS calls a function before each read and each write. An error from it is the call's.
type hookedFS struct {
	vfs.FS
	before func(write bool) error
}

type hookedFile struct {
	vfs.File
	before func(write bool) error
}

func (s hookedFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	file, err := s.FS.Open(path, mode)
	return hookedFile{file, s.before}, err
}

func (f hookedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.before(false); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, offset)
}

func (f hookedFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.before(true); err != nil {
		return 0, err
	}
	return f.File.WriteAt(p, offset)
}

func TestAResizeThatCannotReadChangesNothing(t *testing.T) {
	const rows, width, keptRows, keptWidth = 40, 24, 9, 21
	values, unreadable := countFrom(0, rows*width), errors.New("the disk is not ready")
	var kept []int32
	for row := range keptRows {
		kept = append(kept, values[row*width:][:keptWidth]...)
	}
	for _, ranks := range []int{1, 2} {
		for failAt, failed := int64(1), true; failed; failAt++ {
			disk := vfs.Memory()
			onRanks(t, ranks, func(c *comm.Comm) {
				var left atomic.Int64
				storage := h5.Storage(hookedFS{disk, func(write bool) error {
					return either(!write && left.Add(-1) == 0, nil, unreadable)
				}})
				f := must(h5.Create("f", storage, h5.Parallel(c)))
				d := must(f.WriteDataset("d", h5.Value{Data: values, Shape: []int{rows, width}},
					h5.Chunks(2, 2), h5.MaxShape(h5.Unlimited, width), h5.Filters(filter.Fletcher32())))
				if failAt%2 == 0 { // space that was never published is reused sooner
					try(f.Flush())
				}
				left.Store(either(c.Rank() == 0, 0, failAt))
				err := d.Resize(keptRows, keptWidth)
				if left.Store(0); c.Rank() == 0 {
					failed = err != nil
				}
				if err != nil {
					assertFails(err, nil, unreadable.Error())
					must(f.WriteDataset("other", countFrom(7, 600), h5.Chunks(4), h5.Filters(filter.Fletcher32())))
					try(f.Flush())
					try(errors.Join(slices.Collect(f.Check())...))
					assertEqual("after the failure", must(h5.Read[int32](d)), values)
					try(d.Resize(keptRows, keptWidth))
				}
				try(f.Flush())
				assertEqual("resized", must(h5.Read[int32](d)), kept)
				try(errors.Join(slices.Collect(f.Check())...))
				try(f.Close())
				assert(err != nil || failAt > 15, "only %d reads", failAt)
			})
		}
	}
}

func TestOldRowsCanBeReadDuringAnAppend(t *testing.T) {
	const chunk = 1 << 16
	var stall atomic.Bool
	stalled, resume := make(chan bool), make(chan bool)
	f := must(h5.Create("f", h5.Storage(hookedFS{vfs.Memory(), func(write bool) error {
		if write && stall.Swap(false) {
			stalled <- true
			<-resume
		}
		return nil
	}})))
	values := countFrom(0, 2*chunk)
	d := must(f.WriteDataset("d", values[:chunk], h5.Chunks(chunk), h5.MaxShape(h5.Unlimited)))
	try(f.Flush())
	stall.Store(true)
	appended := make(chan error)
	go func() { appended <- errorOf(d.Append(values[chunk:])) }()
	<-stalled
	giveUp := time.AfterFunc(20*time.Second, func() { close(resume) })
	assertEqual("during the Append", must(h5.Read[int32](d)), values[:chunk])
	try(d.Read(make([]int32, chunk)))
	assertFails(d.Read(make([]int32, 1), h5.At(stretch(chunk, 1))), h5.ErrRange)
	assert(giveUp.Stop(), "the reads waited for the Append")
	close(resume)
	try(<-appended)
	assertEqual("after it", must(h5.Read[int32](d)), values)
	try(f.Close())
}

// Half of each step's strings stay, while the space of the others is used again.
func TestStringsThatStayOutliveTheirNeighbours(t *testing.T) {
	type row struct{ Name, Note string }
	const n, steps = 600, 60
	for _, ranks := range []int{1, 2} {
		dir := t.TempDir()
		onRanks(t, ranks, func(c *comm.Comm) {
			s, r := siteOf(dir, "posix"), rand.New(rand.NewPCG(1, 2))
			f := must(h5.Create(s.path(c, "strings"), s.options(c)...))
			fill, models := row{"no name", "no note"}, map[string][]row{}
			for step := range steps {
				for name, layout := range sortedPairs(map[string]h5.DatasetOption{"plain": nil, "chunked": h5.Chunks(64)}) {
					if r.IntN(10) == 0 && models[name] != nil {
						try(f.Remove(name))
						models[name] = nil
					}
					if models[name] == nil {
						must(f.CreateDataset(name, dtype.Of[row](), []int{n}, layout, h5.Fill(fill)))
						models[name] = slices.Repeat([]row{fill}, n)
					}
					for range r.IntN(3) {
						first := r.IntN(n)
						rows := models[name][first : first+r.IntN(n-first)]
						for i := range rows {
							rows[i] = row{fmt.Sprint(step, name, i), strings.Repeat("n", r.IntN(300))}
						}
						rows = either(r.IntN(ranks) == c.Rank(), nil, rows)
						try(must(f.OpenDataset(name)).Write(rows, h5.At(stretch(first, len(rows))), h5.Collective()))
					}
				}
				try(f.SetAttr("step", fmt.Sprint(step)))
				try(f.Flush())
				for name, model := range sortedPairs(models) {
					assertEqual(name, must(h5.Read[row](must(f.OpenDataset(name)))), model)
				}
			}
			try(errors.Join(slices.Collect(f.Check())...))
			if try(f.Close()); c.Rank() == 0 {
				try(os.WriteFile(filepath.Join(dir, "want"), must(json.Marshal(models)), 0o600))
			}
		})
		peer.Each(t, func(t *testing.T, python peer.Python) {
			python.Run(t, `
import glob, json, sys, h5py
with h5py.File(glob.glob(sys.argv[1] + "/*.h5")[0], "r+") as f:  # 1.10 fills strings by writing them
    for name, rows in json.load(open(sys.argv[1] + "/want")).items():
        assert [(a.decode(), b.decode()) for a, b in f[name][...]] == [(r["Name"], r["Note"]) for r in rows], name
`, dir)
		})
	}
}

func TestAStringThatTwoDatasetsShareOutlivesOne(t *testing.T) {
	text, disk := []string{strings.Repeat("a", 5000), strings.Repeat("b", 5000)}, vfs.Memory() // a collection each
	f := must(h5.Create("f", h5.Storage(disk)))
	must(f.WriteDataset("kept", text[:1]))
	must(f.WriteDataset("removed", text[1:]))
	try(f.Close())
	image := must(disk.ReadFile("f"))
	idOf := func(collection int) []byte {
		return must(binary.Append([]byte{0x88, 0x13, 0, 0}, binary.LittleEndian, int64(collection)))
	}
	first, second := idOf(bytes.Index(image, []byte("GCOL"))), idOf(bytes.LastIndex(image, []byte("GCOL")))
	assert(bytes.Count(image, second) == 1, "the heap ID is not found")
	disk.WriteFile("f", bytes.Replace(image, second, first, 1))
	for _, edit := range []func(){
		func() { try(f.Remove("removed")) },
		func() { must(f.WriteDataset("added", text[1:])) },
	} {
		f = must(h5.Open("f", h5.Storage(disk), h5.ReadWrite()))
		edit()
		try(f.Flush())
		assert(slices.Equal(must(h5.Read[string](must(f.OpenDataset("kept")))), text[:1]), "the string is lost")
		try(f.Close())
	}
}
