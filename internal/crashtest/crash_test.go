package crashtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/vfs"
)

const name = "f.h5"

func TestHistoriesAgreeWithTheModel(t *testing.T) {
	c := newCourt(t)
	for seed := range scaled(40) {
		h, ranks := newHistory(seed), 1+seed%4
		h.inPlace = true
		h.session("create", 150)
		what, path, done := fmt.Sprintf("seed %d on %d ranks", seed, ranks), filepath.Join(c.dir, fmt.Sprint(seed, name)), 0
		r := replay{path: path, opts: []h5.FileOption{h5.NoSync()}}
		r.committed = func() {
			state := h.states[done]
			if done++; done%4 == 0 { // a reader at every commit would hide faults in what is cached
				try(exhibit{"commit", path, state, state}.verify())
			}
		}
		r.before = func(c *comm.Comm, step int) {
			if step > 0 && (h.ops[step-1].Kind == "flush" || h.ops[step-1].Kind == "reopen") {
				_ = c.Barrier() // nothing is overwritten in place while rank 0 looks; a failure ends the next op too
			}
		}
		if err := r.onRanks(t.Context(), ranks, h.ops); err != nil {
			c.fail(fmt.Errorf("%s: %w", what, err))
			continue
		}
		c.admit(h.exhibit(what, path, done))
	}
	c.adjourn()
}

// recording is a history as its storage saw it.
type recording struct {
	*history
	*vfs.Recorder
	what     string
	returned []int // the number of events by the end of each commit
}

func recordHistory(t *testing.T, seed, edits int, opts ...h5.FileOption) *recording {
	r := &recording{history: wholeHistory(seed, edits), Recorder: vfs.NewRecorder(), what: fmt.Sprint("seed ", seed)}
	if err := r.play(t.Context(), 1+seed%4, r.ops, opts...); err != nil {
		t.Fatalf("%s: %v", r.what, err)
	}
	return r
}

func (r *recording) play(ctx context.Context, ranks int, ops []op, opts ...h5.FileOption) error {
	play := replay{path: name, opts: append(opts, h5.Storage(r.Recorder))}
	play.committed = func() { r.returned = append(r.returned, r.Len()) }
	return play.onRanks(ctx, ranks, ops)
}

// at is for what is left after n events, which is no fewer than the first commit took.
func (r *recording) at(how string, n int) exhibit {
	done, _ := slices.BinarySearch(r.returned, n+1)
	return r.exhibit(fmt.Sprintf("%s, %s after %d events and %d commits", r.what, how, n, done), name, done)
}

// carryOn shows that a crashed file can be edited, and that the space which that takes was free.
func carryOn(e exhibit, disk *vfs.MemFS) error {
	return caught(func() {
		before := must(observe(e.path, h5.Storage(disk)))
		f := must(h5.Open(e.path, h5.Storage(disk), h5.ReadWrite()))
		for id, path := range pathsIn(f) {
			o := must(f.OpenObject(path))
			if value := slices.Repeat([]int32{1}, 99); allowed(o.SetAttr("later", value)) {
				before[id].Attrs["later"] = digest(value)
			}
			if g, ok := o.(*h5.Group); ok && allowed(g.Symlink("/", "later")) {
				before[id].Links["later"] = "soft /"
			}
		}
		try(f.Close())
		try(exhibit{e.what + ", and edited", e.path, before, before}.verify(h5.Storage(disk)))
	})
}

// allowed is try for an edit that may be refused, in a header that libhdf5 has placed awkwardly.
func allowed(err error) bool {
	if errors.Is(err, errors.ErrUnsupported) {
		return false
	}
	try(err)
	return true
}

func pathsIn(f *h5.File) map[int]string {
	paths := map[int]string{0: "/"}
	for o, err := range f.Walk() {
		try(err)
		paths[idOf(o)] = o.Path()
	}
	return paths
}

func TestAKillAfterAnyWriteKeepsWhatWasFlushed(t *testing.T) {
	c := newCourt(t)
	for seed := range scaled(2) {
		r := recordHistory(t, 100+seed, 40, h5.NoSync())
		for n := r.returned[0]; n <= r.Len(); n++ {
			disk := r.Kill(n)
			c.admitImage(r.at("killed", n), disk)
			if err := carryOn(r.at("killed", n), disk); err != nil {
				c.fail(err)
			}
		}
	}
	c.adjourn()
}

func (r *recording) cutPower(c *court, cuts int) {
	rng := rand.New(rand.NewPCG(uint64(r.Len()), 1))
	for range cuts {
		n, seed := r.returned[0]+rng.IntN(r.Len()+1-r.returned[0]), rng.Uint64()
		e, disk := r.at(fmt.Sprint("power cut ", seed), n), r.PowerCut(n, seed)
		c.admitImage(e, disk)
		if err := carryOn(e, disk); err != nil {
			c.fail(err)
		}
	}
}

func TestAPowerCutKeepsWhatWasFlushed(t *testing.T) {
	c := newCourt(t)
	for seed := range scaled(8) {
		recordHistory(t, 200+seed, 60).cutPower(c, 25)
	}
	c.adjourn()
}

func TestPowerCutsBreakFilesThatAreNotSynced(t *testing.T) {
	r, broken := recordHistory(t, 200, 60, h5.NoSync()), 0
	for seed := range uint64(20) {
		if r.at("cut", r.Len()).verify(h5.Storage(r.PowerCut(r.Len(), seed))) != nil {
			broken++
		}
	}
	if broken == 0 {
		t.Error("no cut did harm, so surviving one shows nothing")
	}
}

func TestAFlushMakesTheNameOfAnUnsyncedFileDurable(t *testing.T) {
	disk := vfs.NewRecorder()
	try(must(h5.Create(name, h5.Storage(disk))).Close())
	f := must(h5.Open(name, h5.Storage(disk), h5.ReadWrite()))
	defer release(f)
	try(f.SetAttr("a", []int32{1}))
	try(f.Flush())
	want := view{0: {Attrs: map[string]string{"a": digest([]int32{1})}}}
	for seed := range uint64(20) {
		if err := (exhibit{"power cut", name, want, want}).verify(h5.Storage(disk.PowerCut(disk.Len(), seed))); err != nil {
			t.Fatal(err)
		}
	}
}

// watched notes whether a removal failed. That alone is tried again, since Windows wants the file closed first.
type watched struct {
	*vfs.Faulty
	removalFailed bool
}

func (w *watched) Remove(path string) error {
	err := w.Faulty.Remove(path)
	w.removalFailed = w.removalFailed || errors.Is(err, vfs.ErrInjected)
	return err
}

// failing plays a history on a storage that arrange has made to fail, and admits what is left.
func failing(c *court, h *history, ranks int, what string, arrange func(*vfs.Faulty)) (*watched, error) {
	disk, done := vfs.Memory(), 0
	storage := &watched{Faulty: vfs.NewFaulty(disk)}
	arrange(storage.Faulty)
	err := replay{path: name, opts: []h5.FileOption{h5.Storage(storage)}, committed: func() { done++ }}.onRanks(c.t.Context(), ranks, h.ops)
	if done > 0 {
		c.admitImage(h.exhibit(fmt.Sprintf("%s on %d ranks (%v)", what, ranks, err), name, done), disk)
	}
	return storage, err
}

func TestEveryFailedCallIsReturnedAndHarmless(t *testing.T) {
	c := newCourt(t)
	for seed := range scaled(2) {
		h, ranks := wholeHistory(300+seed, 25), 1+seed%2*2
		for n := 1; ; n++ {
			what := fmt.Sprintf("seed %d, call %d fails", 300+seed, n)
			storage, err := failing(c, h, ranks, what, func(f *vfs.Faulty) { f.FailAt(n) })
			if storage.Calls() < n {
				try(err)
				break
			}
			if !errors.Is(err, vfs.ErrInjected) && (err != nil || !storage.removalFailed) {
				c.fail(fmt.Errorf("%s on %d ranks, but the result is: %w", what, ranks, err))
			}
		}
	}
	c.adjourn()
}

func TestAFullDiskIsReturnedAndHarmless(t *testing.T) {
	c := newCourt(t)
	for seed := range scaled(4) {
		h := wholeHistory(400+seed, 50)
		for room := int64(0); ; room += 512 + room/8 {
			what := fmt.Sprintf("seed %d, full at %d", 400+seed, room)
			_, err := failing(c, h, 1+seed%4, what, func(f *vfs.Faulty) { f.FullAt(room) })
			if err == nil {
				break
			}
			if !errors.Is(err, syscall.ENOSPC) {
				c.fail(fmt.Errorf("%s: %w", what, err))
			}
		}
	}
	c.adjourn()
}
