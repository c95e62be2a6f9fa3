package crashtest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// together runs n copies of body, and fails the test if one of them fails.
func together(t *testing.T, n int, body func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			if err := caught(func() { body(i) }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func pause() { time.Sleep(20 * time.Microsecond) }

func TestASecondWriterIsRefusedWithoutHarm(t *testing.T) {
	path := filepath.Join(t.TempDir(), name)
	for _, open := range []func(string, ...h5.FileOption) (*h5.File, error){h5.Create, h5.Open, h5.Create} {
		first := must(open(path, h5.ReadWrite(), h5.NoSync()))
		try(first.SetAttr("a", 1))
		before := must(os.ReadFile(path))
		_, created := h5.Create(path)
		_, opened := h5.Open(path, h5.ReadWrite())
		if !errors.Is(created, vfs.ErrLocked) || !errors.Is(opened, vfs.ErrLocked) || !bytes.Equal(before, must(os.ReadFile(path))) {
			t.Fatalf("Create: %v; Open: %v; or the file has changed", created, opened)
		}
		try(first.Close())
		must(observe(path))
	}
}

// Writers that replace the file and writers that edit it all raise one counter, so none may lose a write.
func TestRacingWritersTakeTurns(t *testing.T) {
	const writers, turns = 4, 40
	for _, storage := range []vfs.FS{vfs.OS(), vfs.Memory()} {
		path, opts := filepath.Join(t.TempDir(), name), []h5.FileOption{h5.Storage(storage), h5.NoSync(), h5.ReadWrite()}
		counter := func() int {
			f := must(h5.Open(path, h5.Storage(storage)))
			defer release(f)
			return must(h5.ReadAttr[int](f, "n"))
		}
		f := must(h5.Create(path, opts...))
		try(errors.Join(f.SetAttr("n", 0), f.Close()))
		together(t, writers, func(i int) {
			open := []func(string, ...h5.FileOption) (*h5.File, error){h5.Create, h5.Open}[i%2]
			for done := 0; done < turns; pause() {
				if f, err := open(path, opts...); !errors.Is(err, vfs.ErrLocked) {
					try(err)
					defer release(f)
					try(errors.Join(f.SetAttr("n", counter()+1), f.Close()))
					done++
				}
			}
		})
		if got := counter(); got != writers*turns {
			t.Errorf("%s: the counter is %d, want %d", storage.Name(), got, writers*turns)
		}
	}
}

func liveHistory(seed int, unbroken bool) *history {
	h := newHistory(seed)
	h.portable, h.unbroken = true, unbroken
	h.session("create", 300)
	return h
}

// known says why some object of v is as it was at no commit from first on, nor between two.
func (h *history) known(v view, first int) error {
	for id, o := range v {
		found := false
		for i := first; i < len(h.states) && !found; i++ {
			state, exists := h.states[i][id]
			found = exists && (o.equal(state) || o.bridges(h.states[max(i-1, 0)][id], state))
		}
		if !found {
			return fmt.Errorf("object %d is %+v, as at no commit from %d on, when it was %+v", id, o, first, h.states[first][id])
		}
	}
	return nil
}

// Each turn of a reader overlaps a commit, but a walk takes many calls, so objects are compared one by one.
func TestLiveReadersSeeOnlyWholeObjects(t *testing.T) {
	for seed := range scaled(4) {
		h, path := liveHistory(800+seed, false), filepath.Join(t.TempDir(), name)
		var done, looks atomic.Int64
		var ended atomic.Bool
		together(t, 2, func(i int) {
			defer ended.Store(true)
			if i == 0 {
				try(replay{path: path, opts: []h5.FileOption{h5.NoSync()}, committed: func() {
					done.Add(1)
					for seen := looks.Load(); looks.Load() == seen && !ended.Load(); {
						pause()
					}
				}}.onRanks(t.Context(), 1+seed%2*2, h.ops))
				return
			}
			for done.Load() == 0 && !ended.Load() {
				pause()
			}
			for !ended.Load() {
				f := must(h5.Open(path))
				defer release(f)
				for range 6 {
					v, first := view{}, int(done.Load())-1
					try(f.Refresh())
					looks.Add(1)
					if err := caught(func() { v.add(f.Group) }); !errors.Is(err, fs.ErrNotExist) { // a listed name may go
						try(err)
						try(h.known(v, first))
					}
				}
				try(f.Close()) // lets the writer reuse space
				seen := done.Load()
				for looks.Add(1); done.Load() == seen && !ended.Load(); {
					pause()
				}
			}
		})
	}
}

func TestLibhdf5ReadsBesideALiveWriter(t *testing.T) {
	peer.Each(t, func(t *testing.T, python peer.Python) {
		t.Parallel()
		h, path := liveHistory(900, true), filepath.Join(t.TempDir(), name)
		progress, started := path+".looks", make(chan struct{})
		try(os.WriteFile(progress, nil, 0o600))
		h.ops = slices.Insert(h.ops, len(h.ops)-1, op{Kind: "soft", Path: "stop", To: "/"})
		h.states[len(h.states)-1][0].Links["stop"] = "soft /"
		var looks []struct {
			View  view
			Error string
		}
		go func() {
			done := int64(0)
			err := replay{path: path, opts: []h5.FileOption{h5.NoSync()}, committed: func() {
				if done++; done == 1 {
					close(started)
				}
				for t.Context().Err() == nil && done < int64(len(h.states)) && must(os.Stat(progress)).Size() < done/2 {
					pause()
				}
			}}.onRanks(t.Context(), 1, h.ops)
			if err != nil && t.Context().Err() == nil {
				panic(err) // the reader would wait for ever
			}
		}()
		<-started
		callPeer(t, python, "watch", map[string]string{"Path": path, "Progress": progress}, &looks)
		retries := 0
		for _, look := range looks {
			// libhdf5 has to try again when it meets the writer's look for readers, or a flip tears its read.
			if strings.Contains(look.Error, "unable to lock") || strings.Contains(look.Error, "incorrect metadata checksum") {
				retries++
			} else if look.Error != "" {
				t.Error(look.Error)
			} else if err := h.known(look.View, 0); err != nil {
				t.Error(err)
			}
		}
		if t.Logf("%d looks, %d of them turned away", len(looks), retries); retries > len(looks)/10 {
			t.Error("too many")
		}
	})
}

func TestAReaderKeepsItsViewWhileTheFileIsRewritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), name)
	w := must(h5.Create(path, h5.NoSync()))
	rewrite := func(step int) {
		if step > 0 {
			try(w.Remove("d"))
		}
		try(must(w.WriteDataset("d", slices.Repeat([]int{step}, 50_000))).SetAttr("step", fmt.Sprint(step)))
		try(w.Flush())
	}
	rewrite(0)
	r := must(h5.Open(path))
	defer release(r)
	d := must(r.OpenDataset("d"))
	for step := 1; step < 10; step++ {
		if rewrite(step); step%3 == 0 {
			try(w.Close())
			w = must(h5.Open(path, h5.ReadWrite(), h5.NoSync()))
		}
	}
	defer release(w)
	if values, step := must(h5.Read[int](d)), must(h5.ReadAttr[string](d, "step")); slices.Max(values) != 0 || step != "0" {
		t.Errorf("the reader sees values up to %d, of step %s", slices.Max(values), step)
	}
	try(r.Refresh())
	if step := must(h5.ReadAttr[string](must(r.OpenDataset("d")), "step")); step != "9" {
		t.Errorf("after Refresh the reader sees step %s", step)
	}
}

func TestManyGoroutinesShareAFile(t *testing.T) {
	const goroutines, steps = 12, 25
	path := filepath.Join(t.TempDir(), name)
	f := must(h5.Create(path, h5.NoSync()))
	log := must(f.CreateDataset("log", dtype.Of[record](), []int{0}, h5.MaxShape(h5.Unlimited), h5.Chunks(16)))
	grid := must(f.CreateDataset("grid", dtype.Int32, []int{goroutines, 40}, h5.Chunks(5, 7), h5.Filters(filters["gzip"]...)))
	try(f.SetAttr("last", "nobody"))
	together(t, goroutines, func(i int) {
		mine, row := must(f.CreateGroup(fmt.Sprint("g/", i))), h5.At(space.Box([]int{i, 0}, []int{1, 40}))
		for step := range steps {
			code := 1 + i*steps + step
			values := slices.Repeat([]int32{int32(code)}, 40)
			must(log.Append([]record{{int32(code), textOf(code)}}))
			try(grid.Write(values, row))
			try(must(mine.WriteDataset("next", slices.Repeat(values, 100))).SetAttr("text", textOf(code)))
			if step > 0 {
				try(mine.Remove("d"))
			}
			try(mine.Rename("next", "d"))
			try(f.SetAttr("last", fmt.Sprint("number ", i)))
			if code%7 == 0 {
				try(f.Flush())
			}
			assert(strings.HasPrefix(must(h5.ReadAttr[string](f, "last")), "number "), "the shared attribute is wrong")
			assert(slices.Equal(must(h5.Read[int32](grid, row)), values), "row %d is wrong", i)
			assert(must(h5.ReadAttr[string](must(mine.OpenDataset("d")), "text")) == textOf(code), "attribute %d is wrong", code)
		}
	})
	try(f.Close())
	f = must(h5.Open(path))
	defer release(f)
	try(errors.Join(slices.Collect(f.Check())...))
	logged := must(h5.Read[record](must(f.OpenDataset("log"))))
	slices.SortFunc(logged, func(a, b record) int { return int(a.N - b.N) })
	assert(len(logged) == goroutines*steps, "%d rows", len(logged))
	for i, r := range logged {
		assert(r == record{int32(i + 1), textOf(i + 1)}, "row %d is %v", i, r)
	}
}
