package crashtest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/mpitest"
)

func init() {
	children["doomed"] = func(args []string) error {
		return comm.Run(context.Background(), 1+must(strconv.Atoi(args[1]))%4, func(c *comm.Comm) error { return doomed(c, args) })
	}
	children["cramped"] = func(args []string) error { return caught(func() { cramped(args[0]) }) }
}

var doomedJob = mpitest.Register("doomed", doomed)

const doomedEdits = 150

// doomed plays the history of seed args[1] to the file args[0], until one rank is killed, mostly
// during a commit. The length of a second file tells how many commits have returned.
func doomed(c *comm.Comm, args []string) error {
	seed := must(strconv.Atoi(args[1]))
	h, rng := wholeHistory(seed, doomedEdits), rand.New(rand.NewPCG(uint64(seed), 0))
	last := 2 + rng.IntN(len(h.ops)-2)
	for seed%5 > 0 && h.ops[last].Kind != "flush" && h.ops[last].Kind != "reopen" && h.ops[last].Kind != "close" {
		last++
	}
	victim, delay, done := rng.IntN(c.Size()), time.Duration(rng.IntN(400_000)), int64(0)
	r := replay{path: args[0]}
	if seed%2 == 0 {
		r.opts = append(r.opts, h5.NoSync())
	}
	r.committed = func() {
		done++
		try(os.Truncate(args[0]+".commits", done))
	}
	r.before = func(c *comm.Comm, step int) {
		if step == last && c.Rank() == victim {
			go func() {
				_ = syscall.Nanosleep(&syscall.Timespec{Nsec: int64(delay)}, nil) // Go's timers are too coarse
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}()
		}
	}
	if err := r.run(c, h.ops); err != nil {
		return err
	}
	time.Sleep(time.Minute)
	return errors.New("not killed")
}

// kill has start run doomed, and admits what it leaves.
func kill(c *court, seed int, start func(args ...string)) {
	path := filepath.Join(c.dir, fmt.Sprint(seed, name))
	try(os.WriteFile(path+".commits", nil, 0o600))
	start(path, strconv.Itoa(seed))
	done := int(must(os.Stat(path + ".commits")).Size())
	if done == 0 {
		c.t.Fatalf("seed %d: nothing was committed", seed)
	}
	c.admit(wholeHistory(seed, doomedEdits).exhibit(fmt.Sprint("seed ", seed), path, done))
}

func TestARealKillKeepsWhatWasFlushed(t *testing.T) {
	c := newCourt(t)
	for seed := range scaled(30) {
		kill(c, 600+seed, func(args ...string) {
			cmd := exec.CommandContext(t.Context(), must(os.Executable()), append([]string{"doomed"}, args...)...)
			if out, err := cmd.CombinedOutput(); err == nil || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
				t.Fatalf("%v: %v: %s", args, err, out)
			}
		})
	}
	c.adjourn()
}

func TestKillingOneMPIRankKeepsWhatWasFlushed(t *testing.T) {
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		c := newCourt(t)
		for seed := range scaled(2) {
			kill(c, 700+seed, func(args ...string) {
				if result := on.Try(t, 3, doomedJob, args...); !strings.Contains(result.Output, "signal 9") {
					t.Fatalf("%v: not killed: %s", args, result.Output)
				}
			})
		}
		c.adjourn()
	}, mpitest.MPICH, mpitest.OpenMPI5)
}

// cramped fills a small file system, mounted at dir, with steps that are large enough to be written
// through a mapping.
func cramped(dir string) {
	for round := range 12 {
		try(syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dk", 3000+700*round)))
		path, flushed := filepath.Join(dir, name), 0
		values := func(step int) []int32 {
			return mapped(rand.New(rand.NewPCG(uint64(step), 0)).Perm(120_000), func(v int) int32 { return int32(v) })
		}
		layout := [][]h5.DatasetOption{nil, {h5.Chunks(70_000)}, {h5.Chunks(1000), h5.Filters(filters["lz4"]...)}}[round%3]
		err := comm.Run(context.Background(), 1+round%2*2, func(c *comm.Comm) error {
			return caught(func() {
				f := must(h5.Create(path, h5.Parallel(c), h5.NoSync()))
				defer release(f)
				for step := 0; ; step++ {
					must(f.WriteDataset(strconv.Itoa(step), values(step), layout...))
					if try(f.Flush()); c.Rank() == 0 {
						flushed++
					}
				}
			})
		})
		assert(errors.Is(err, syscall.ENOSPC) && flushed > 0, "round %d ended after %d steps with: %v", round, flushed, err)
		f := must(h5.Open(path))
		for err := range f.Check() {
			try(err)
		}
		for step := range flushed {
			got := must(h5.Read[int32](must(f.OpenDataset(strconv.Itoa(step)))))
			assert(digest(got) == digest(values(step)), "round %d: step %d is wrong", round, step)
		}
		try(f.Close())
		try(syscall.Unmount(dir, 0))
	}
}

func TestARealFullDiskIsReturnedAndHarmless(t *testing.T) {
	if out, err := exec.CommandContext(t.Context(), "unshare", "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("missing: the right to make a mount namespace: %v: %s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", must(os.Executable()), "cramped", t.TempDir())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}
