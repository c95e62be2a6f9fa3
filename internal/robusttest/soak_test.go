package robusttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/vfs"
)

const (
	stepRows  = 60 // that a step adds to the log
	stateRows = 600
)

// simulation is a file that ranks add steps to, while storage calls fail and a reader follows.
type simulation struct {
	path            string
	ranks           int
	flushed         atomic.Int64 // steps whose Flush has returned
	faults, follows atomic.Int64
}

func (s *simulation) create() {
	f := must(h5.Create(s.path, h5.NoSync()))
	must(f.CreateDataset("log", dtype.Int32, []int{0}, h5.MaxShape(h5.Unlimited), h5.Chunks(1000), h5.Filters(filter.Gzip(1))))
	must(f.WriteDataset("state", ramp(0, stateRows), h5.Chunks(170)))
	try(f.Close())
}

// step appends to the log, overwrites the state and replaces a group.
func (s *simulation) step(c *comm.Comm, f *h5.File) {
	log, state := must(f.OpenDataset("log")), must(f.OpenDataset("state"))
	step, rows, share := log.Len()/stepRows, stepRows/s.ranks, stateRows/s.ranks
	must(log.Append(ramp(step*stepRows+c.Rank()*rows, rows)))
	try(state.Write(ramp(step+1+c.Rank()*share, share), span(c.Rank()*share, share), h5.Collective()))
	if step > 0 {
		try(f.Remove("latest"))
	}
	try(must(f.WriteDataset("latest/values", ramp(step, 500))).SetAttr("note", fmt.Sprint("step ", step)))
	try(f.Flush())
	s.flushed.Store(int64(step + 1))
}

// write runs the ranks until ctx is done, and starts them again after each fault.
func (s *simulation) write(ctx context.Context, r *rand.Rand, pause time.Duration) {
	for first := true; first || ctx.Err() == nil; first = false {
		disk := vfs.OS()
		if r.IntN(4) > 0 { // the others keep the file mapped
			faulty := vfs.NewFaulty(disk)
			faulty.FailAt(1 + r.IntN(500))
			disk = faulty
		}
		steps, opts := 1+r.IntN(30), []h5.FileOption{h5.ReadWrite(), h5.Storage(disk)}
		if r.IntN(20) > 0 {
			opts = append(opts, h5.NoSync())
		}
		err := comm.Run(context.WithoutCancel(ctx), s.ranks, func(c *comm.Comm) error {
			return caught(func() {
				f := must(h5.Open(s.path, append(slices.Clip(opts), h5.Parallel(c))...))
				defer func() { _ = f.Abort() }()
				for range steps {
					s.step(c, f)
				}
				try(f.Close())
			})
		})
		if err != nil {
			refused(err, vfs.ErrInjected)
			s.faults.Add(1)
			time.Sleep(pause) // each fault leaks the list of free space, so their number sets the file's size
		}
	}
}

// verify asserts that each object holds one whole step, no older than the given one.
func (s *simulation) verify(f *h5.File, flushed int) {
	log := must(f.OpenDataset("log"))
	n := log.Len()
	assert(n%stepRows == 0 && n/stepRows >= flushed, "the log has %d rows after %d steps", n, flushed)
	from := max(n-3000, 0)
	assert(slices.Equal(must(h5.Read[int32](log, span(from, n-from))), ramp(from, n-from)), "the log is wrong")
	state := must(h5.Read[int32](must(f.OpenDataset("state"))))
	assert(int(state[0]) >= flushed && slices.Equal(state, ramp(int(state[0]), stateRows)), "the state is torn or old")
}

// follow reads the live file, and now and then lets go of it so that space is reused.
func (s *simulation) follow(ctx context.Context) {
	for first := true; first || ctx.Err() == nil; first = false {
		f := must(h5.Open(s.path))
		for range 10 {
			flushed := int(s.flushed.Load())
			try(f.Refresh())
			s.verify(f, flushed)
			s.follows.Add(1)
			time.Sleep(time.Millisecond)
		}
		try(f.Close())
		time.Sleep(5 * time.Millisecond)
	}
}

// footprint is what the process holds at rest.
type footprint struct{ bytes, goroutines, descriptors int }

func measure() footprint {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&memory)
	open, _ := os.ReadDir("/dev/fd") // Windows has none
	return footprint{int(memory.HeapAlloc), runtime.NumGoroutine(), len(open)}
}

func TestSoak(t *testing.T) {
	length := 2 * time.Second
	if setting := os.Getenv("H5_TEST_SOAK"); setting != "" {
		length = must(time.ParseDuration(setting))
	}
	var all []*simulation
	for _, ranks := range []int{1, 3} {
		all = append(all, &simulation{path: filepath.Join(t.TempDir(), "f.h5"), ranks: ranks})
		all[len(all)-1].create()
	}
	// One more writer never closes its file, and has no faults.
	steady := &simulation{path: filepath.Join(t.TempDir(), "f.h5"), ranks: 1}
	steady.create()
	open := must(h5.Open(steady.path, h5.ReadWrite(), h5.NoSync()))

	const rounds = 8
	const slack = 6 << 20 // for the steady writer's list of freed space, which has a cap
	var warm footprint
	for round := range rounds {
		ctx, stop := context.WithTimeout(t.Context(), length/rounds)
		group, ctx := errgroup.WithContext(ctx)
		start := func(body func()) { group.Go(func() error { return caught(body) }) }
		for i, s := range all {
			start(func() { s.write(ctx, rand.New(rand.NewPCG(uint64(round), uint64(i))), length/4000) })
			start(func() { s.follow(ctx) })
		}
		start(func() { steady.follow(ctx) })
		start(func() {
			for c := comm.Self(); ctx.Err() == nil; {
				steady.step(c, open)
			}
		})
		err := group.Wait()
		if stop(); err != nil {
			t.Fatal(errors.Join(err, open.Abort()))
		}
		now := measure()
		if t.Logf("round %d: %+v", round, now); round == 1 {
			warm = now
		}
		for tries := 0; round > 1 && now.goroutines > warm.goroutines && tries < 100; tries++ { // some are still returning
			time.Sleep(10 * time.Millisecond)
			now = measure()
		}
		if round > 1 && (now.bytes > warm.bytes+slack || now.goroutines > warm.goroutines || now.descriptors > warm.descriptors) {
			t.Errorf("the process has grown from %+v to %+v", warm, now)
		}
	}
	run(t, "nothing flushed is lost", func(t *testing.T) {
		try(open.Close())
		for _, s := range append(all, steady) {
			f := sound(t, s.path)
			s.verify(f, int(s.flushed.Load()))
			const block = 1 << 22 // a long soak leaves gigabytes
			for log, from := must(f.OpenDataset("log")), 0; from < log.Len(); from += block {
				n := min(block, log.Len()-from)
				assert(slices.Equal(must(h5.Read[int32](log, span(from, n))), ramp(from, n)), "the log is wrong after row %d", from)
			}
			t.Logf("%d ranks: %d steps, %d faults, %d live reads, %d bytes", s.ranks, s.flushed.Load(), s.faults.Load(), s.follows.Load(), must(os.Stat(s.path)).Size())
		}
	})
}
