package h5_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/mpitest"
)

// endings are ways for a rank to leave the job, and what the others are told. Only a process can be killed.
var endings = []struct{ name, told string }{
	{"return", "ranks disagree"}, {"panic", "the solver diverged"}, {"kill", ""}, {"error", "the solver diverged"},
}

var endingJob = mpitest.Register("ending", func(c *comm.Comm, args []string) error {
	s, callName, ending := siteOf(args[0], "posix"), args[1], args[2]
	var sc *scene
	if err := caught(func(c *comm.Comm) { sc = newScene(c, s, s.options(c)) })(c); err != nil {
		return err
	}
	defer sc.f.Abort() //nolint:errcheck // it may be closed
	// The rank leaves only once the others are past every call but the one under test.
	if c.Rank() == 1 {
		for _, rank := range []int{0, 2} {
			must(comm.Recv(c, []int{0}, rank, 0))
		}
		switch ending {
		case "panic":
			panic("the solver diverged")
		case "error":
			return errors.New("the solver diverged")
		case "kill":
			try(must(os.FindProcess(os.Getpid())).Kill())
			select {}
		}
		return nil
	}
	try(comm.Send(c, []int{0}, 1, 0))
	var err error
	for _, call := range collectiveCalls {
		if call.name == callName {
			err = call.do(sc)
		}
	}
	try(os.WriteFile(filepath.Join(s.dir, fmt.Sprint("told-", c.Rank())), fmt.Append(nil, err), 0o600))
	return cmp.Or(err, errors.New("the call succeeded"))
})

// Under MPI each case is a launch. So each call meets one ending under one MPI, and each MPI meets
// every ending; H5_TEST_HUGE has each call meet them all.
func TestARankThatLeavesEndsTheJobAtTheLastFlush(t *testing.T) {
	for i, call := range collectiveCalls {
		for j, ending := range endings {
			var runtimes []mpitest.Runtime
			if ending.name != "kill" {
				runtimes = append(runtimes, mpitest.Goroutines)
			}
			if hugeRequested() || i%len(endings) == j && (i < len(endings) || !testing.Short()) {
				runtimes = append(runtimes, launchers[i%len(launchers)])
			}
			if runtimes == nil {
				continue
			}
			t.Run(call.name+"/"+ending.name, func(t *testing.T) {
				t.Parallel()
				mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
					dir := t.TempDir()
					result := on.Try(t, 3, endingJob, dir, call.name, ending.name)
					onRanks(t, 1, func(*comm.Comm) {
						assert(result.Failed && strings.Contains(result.Output, ending.told), "the job ended with %+v", result)
						for rank := 0; rank < 3 && ending.told != ""; rank += 2 {
							told := string(must(os.ReadFile(filepath.Join(dir, fmt.Sprint("told-", rank)))))
							assert(strings.Contains(told, ending.told) && strings.Contains(told, "rank 1"), "rank %d was told: %s", rank, told)
						}
						assertSound(filepath.Join(dir, "scene-posix-3.h5"), filepath.Join(dir, "spare-posix-3.h5"), 3, true)
					})
				}, runtimes...)
			})
		}
	}
}
