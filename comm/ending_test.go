package comm_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/mpitest"
)

// endings are the ways in which a rank can leave the others behind, with what they are then told.
var endings = map[string]struct {
	leave func() error
	kind  error
	text  string
}{
	"fail":   {func() error { return fmt.Errorf("solver: %w", errCustom) }, errCustom, "solver: the flux"},
	"panic":  {func() error { var p *particle; p.ID++; return nil }, nil, "nil pointer dereference"},
	"goexit": {func() error { runtime.Goexit(); return nil }, nil, "exited without returning"},
	"return": {func() error { return nil }, comm.ErrMismatch, "return"},
}

// waits are the calls that need the last rank.
func waits() map[string]func(*comm.Comm) error {
	calls := map[string]func(*comm.Comm) error{
		"Recv":  func(c *comm.Comm) error { return drop(comm.Recv(c, []int{0}, c.Size()-1, 0)) },
		"Isend": func(c *comm.Comm) error { return comm.WaitAll(comm.Isend(c, make([]int, 1<<18), c.Size()-1, 0)) },
	}
	for _, collective := range collectives {
		calls[collective.name] = collective.call
	}
	return calls
}

// abandon has the last rank end in the way args[0] names, while each other rank waits in one of the
// calls args[2:] ("dup " first puts it on another Comm). Those that get the right error say so in the folder args[1].
var abandon = mpitest.Register("abandon", func(c *comm.Comm, args []string) error {
	ending, watch := endings[args[0]], c.Watch()
	on, err := c.Dup() // a slow rank may still be in this call when the last one fails
	if c.Rank() == c.Size()-1 {
		time.Sleep(time.Millisecond)
		return ending.leave()
	}
	name, other := strings.CutPrefix(args[2+c.Rank()], "dup ")
	if !other {
		on = c
	}
	if err == nil {
		err = waits()[name](on)
	}
	fails(err, ending.kind, ending.text, fmt.Sprint("rank ", c.Size()-1))
	fails(watch.Err(), ending.kind, ending.text)
	fails(c.Barrier(), ending.kind, ending.text)
	return os.WriteFile(filepath.Join(args[1], strconv.Itoa(c.Rank())), nil, 0o600)
})

func expectAbandoned(t *testing.T, on mpitest.Runtime, ending string, calls ...string) {
	t.Helper()
	dir := t.TempDir()
	result := on.Try(t, len(calls)+1, abandon, append([]string{ending, dir}, calls...)...)
	told, _ := os.ReadDir(dir)
	reports := 0
	for line := range strings.Lines(result.Output) {
		if strings.HasPrefix(line, "rank") && strings.Contains(line, endings[ending].text) {
			reports++
		}
	}
	if !result.Failed || len(told) != len(calls) || reports != 1 {
		t.Errorf("%s during %q: failed %v, %d ranks told, %d reports:\n%s", ending, calls, result.Failed, len(told), reports, result.Output)
	}
}

func TestARankThatEndsReleasesEveryWait(t *testing.T) {
	for ending := range endings {
		for name := range waits() {
			expectAbandoned(t, mpitest.Goroutines, ending, name, name, name)
			expectAbandoned(t, mpitest.Goroutines, ending, "dup "+name, "dup "+name)
		}
	}
}

func TestARankThatEndsReleasesEveryWaitUnderMPI(t *testing.T) {
	mpitest.EachMPI(t, func(t *testing.T, on mpitest.Runtime) {
		expectAbandoned(t, on, "panic", "Recv", "dup Allgather", "Barrier")
		expectAbandoned(t, on, "return", "Allreduce")
	})
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		expectAbandoned(t, on, "fail", "Isend", "Sparse")
		expectAbandoned(t, on, "return", "dup Recv", "dup Barrier")
	}, mpitest.MPICH, mpitest.OpenMPI5.TwoHosts())
}

func TestRunReturnsTheRootCause(t *testing.T) {
	cause := &os.PathError{Op: "open", Path: "input", Err: errors.New("no such tape")}
	err := comm.Run(t.Context(), 9, func(c *comm.Comm) error {
		if c.Rank() == 5 {
			return cause
		}
		return fmt.Errorf("only a consequence: %w", c.Barrier())
	})
	if !errors.Is(err, cause) || err.Error() != "rank 5: open input: no such tape" {
		t.Errorf("got %v", err)
	}
}

func TestCancellingReleasesEveryRank(t *testing.T) {
	for ranks := 1; ranks <= 3; ranks++ {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Millisecond, func() { cancel(errCustom) })
		err := comm.Run(ctx, ranks, func(c *comm.Comm) error {
			fails(drop(comm.Recv(c, []int{0}, 0, 0)), context.Canceled)
			return nil
		})
		if !errors.Is(err, context.Canceled) || !errors.Is(err, errCustom) {
			t.Errorf("%d ranks: got %v", ranks, err)
		}
	}
}

func TestMessagesOutliveTheirSender(t *testing.T) {
	err := comm.Run(t.Context(), 2, func(c *comm.Comm) error {
		if c.Rank() == 0 {
			return comm.Send(c, make([]int, 1<<16), 1, 0)
		}
		time.Sleep(5 * time.Millisecond)
		same(must(comm.Recv(c, make([]int, 1<<16), 0, 0)), 1<<16)
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestRecordsAreComparedWhenRanksReturn(t *testing.T) {
	err := comm.Run(t.Context(), 3, func(c *comm.Comm) error {
		c.Record("create group", pick(c, "/a", "/b"), 0, nil)
		return nil
	})
	if !errors.Is(err, comm.ErrMismatch) || !strings.Contains(err.Error(), "rank 2: create group /b") {
		t.Errorf("got %v", err)
	}
}
