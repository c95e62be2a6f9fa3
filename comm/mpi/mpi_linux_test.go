package mpi_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/verdict"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

// Jobs run in other processes, and fail by panicking so that their error has the rank and the line.

var check = verdict.Try

func value[T any](v T, err error) T {
	check(err)
	return v
}

func expect(holds bool, details ...any) {
	if !holds {
		panic(fmt.Sprintln("unexpected:", details))
	}
}

var greet = mpitest.Register("greet", func(c *comm.Comm, args []string) error {
	fmt.Printf("rank %d of %d, launched %v\n", c.Rank(), c.Size(), mpi.Launched())
	if len(args) > 0 {
		return errors.New(args[0])
	}
	return nil
})

func greeter(args ...string) *exec.Cmd {
	return exec.Command(value(os.Executable()), append([]string{"-mpitest.job", string(greet)}, args...)...)
}

func TestMainWithoutALauncherUsesGoroutines(t *testing.T) {
	if out, err := greeter().CombinedOutput(); err != nil || string(out) != "rank 0 of 1, launched false\n" {
		t.Errorf("got %q, %v", out, err)
	}
	failing := greeter("out of coffee")
	if out, _ := failing.CombinedOutput(); failing.ProcessState.ExitCode() != 1 || !strings.HasSuffix(string(out), "\nout of coffee\n") {
		t.Errorf("got %q, %v", out, failing.ProcessState)
	}
}

// process checks that a rank is still an ordinary Go program. args[0] is the number of nodes.
var process = mpitest.Register("process", func(c *comm.Comm, args []string) error {
	func() {
		defer func() { expect(recover() != nil) }()
		var p *int
		*p = 1
	}()
	for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGUSR1} {
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, s)
		check(syscall.Kill(os.Getpid(), s))
		<-caught
	}
	expect(string(value(greeter().Output())) == "rank 0 of 1, launched false\n")

	expect(mpi.Launched() && strconv.Itoa(c.Nodes()) == args[0], c.Nodes())
	expect(c.LocalRanks() >= 1 && c.LocalRanks() <= c.Size()-c.Nodes()+1, c.LocalRanks())
	hosts, aggregator := value(comm.Allgather(c, []byte(value(os.Hostname())))), c.Aggregators(2)
	expect(slices.Equal(hosts[aggregator(0)], hosts[aggregator(1)]) == (c.Nodes() == 1))

	// Messages longer than the pieces that they travel in, with the collector at work.
	const n = 16<<20 + 1000
	go runtime.GC()
	checkLongMessages(c, n)
	// A message that nobody receives must not keep the job from ending.
	return comm.Send(c, make([]byte, 1<<20), (c.Rank()+1)%c.Size(), 9)
})

func TestRanksAreOrdinaryProcesses(t *testing.T) {
	mpitest.EachMPI(t, func(t *testing.T, on mpitest.Runtime) {
		on.With("UCX_HANDLE_ERRORS=bt").Run(t, 2, process, "1")
	})
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) { on.Run(t, 3, process, "2") }, mpitest.MPICH.TwoHosts())
}

var crowd = mpitest.Register("crowd", func(c *comm.Comm, _ []string) error {
	sum := func(c *comm.Comm, each int) {
		sums := []int{each}
		check(c.Agree("add", "", nil, sums, nil))
		expect(sums[0] == each*c.Size(), sums)
	}
	// More Comms than shared memory has room for, and then others in their place.
	var comms []*comm.Comm
	for i := range 80 {
		comms = append(comms, value(c.Split(0, c.Rank()*(i%3-1))))
	}
	for i, old := range comms {
		sum(old, i)
		check(old.Free())
		comms[i] = value(c.Dup())
	}
	for i, fresh := range comms {
		sum(fresh, -i)
	}
	maps := string(value(os.ReadFile("/proc/self/maps")))
	expect(regexp.MustCompile(`/dev/shm/h5-\w+ \(deleted\)`).MatchString(maps), maps)

	// A tag that the library does not take is the caller's error, and not the end of the job.
	const tag = math.MaxInt32 - 8
	if err := comm.Send(c, []int{1}, c.Rank(), tag); err != nil {
		expect(strings.Contains(err.Error(), "limit of"), err)
	} else {
		value(comm.Recv(c, []int{0}, c.Rank(), tag))
	}
	return c.Barrier()
})

func TestAnyNumberOfCommsAndAnyTag(t *testing.T) {
	mpitest.EachMPI(t, func(t *testing.T, on mpitest.Runtime) { on.Run(t, 3, crowd) })
}

// stamp fills b with bytes that depend on their place and on seed.
func stamp(b []byte, seed int) []byte {
	const period = 4093
	for i := range b[:min(period, len(b))] {
		b[i] = byte(i*i>>3 + seed)
	}
	for done := period; done < len(b); done *= 2 {
		copy(b[done:], b[:done])
	}
	return b
}

func stamped(b []byte, n, seed int) bool {
	want := stamp(make([]byte, 4093*256), seed)
	for piece := range slices.Chunk(b, len(want)) {
		if string(piece) != string(want[:len(piece)]) {
			return false
		}
	}
	return len(b) == n
}

// checkLongMessages moves n bytes from rank 0 to rank 1 in one call of each kind.
func checkLongMessages(c *comm.Comm, n int) {
	buf, parts := make([]byte, n), make([][]byte, c.Size())
	seed := 0
	step := func(move func() []byte) {
		if seed++; c.Rank() == 0 {
			parts[1] = stamp(buf, seed)
		}
		if got := move(); c.Rank() == 1 {
			expect(stamped(got, n, seed), seed)
		}
		runtime.GC()
	}
	step(func() []byte {
		switch c.Rank() {
		case 0:
			check(comm.WaitAll(comm.Isend(c, buf, 1, 0)))
		case 1:
			return buf[:value(comm.Recv(c, buf, 0, 0))]
		}
		return nil
	})
	step(func() []byte { check(comm.Bcast(c, buf, 0)); return buf })
	step(func() []byte {
		if c.Rank() != 0 {
			clear(buf)
		}
		check(comm.Allreduce(c, buf, comm.Sum))
		return buf
	})
	step(func() []byte { return value(comm.Scatter(c, parts, 0)) })
	step(func() []byte { return value(comm.Alltoall(c, parts))[0] })
	step(func() []byte { return append(value(comm.Gather(c, parts[1], 1)), nil)[0] })
	step(func() []byte {
		from := value(comm.Sparse(c, []comm.Message[byte]{{Rank: 1, Data: parts[1]}}))
		return append(from, comm.Message[byte]{})[0].Data
	})
}

var long = mpitest.Register("long", func(c *comm.Comm, args []string) error {
	n := value(strconv.Atoi(args[1]))
	checkLongMessages(c, n)
	checkLongExtents(c, filepath.Join(args[0], "long"), n, hinted)
	return nil
})

// By default the length is a whole number of pieces. H5_TEST_HUGE=1 takes it past 2 GiB, under each
// library in turn, which needs about 14 GiB of memory and 4 GiB of disk.
func TestLongTransfers(t *testing.T) {
	n, runtimes := 32<<20, []mpitest.Runtime{mpitest.MPICH}
	if os.Getenv("H5_TEST_HUGE") != "" {
		n, runtimes = 2<<30+1000, append(runtimes, mpitest.OpenMPI5, mpitest.OpenMPI4)
	}
	for _, on := range runtimes {
		on.Limit = 5 * time.Minute
		t.Run(on.Name, func(t *testing.T) { on.Run(t, 2, long, t.TempDir(), strconv.Itoa(n)) })
	}
}

var vanish = mpitest.Register("vanish", func(c *comm.Comm, args []string) error {
	check(c.Barrier())
	switch {
	case c.Rank() == 0 && args[0] == "busy":
		time.Sleep(time.Hour)
	case c.Rank() == 0:
		return c.Barrier()
	case args[0] == "kill":
		check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	case args[0] == "crash":
		go panic("in another goroutine")
		time.Sleep(time.Hour)
	}
	return errors.New("out of coffee")
})

func TestALostRankEndsTheJob(t *testing.T) {
	try := func(t *testing.T, on mpitest.Runtime, how, says string) {
		if result := on.Try(t, 2, vanish, how); !result.Failed || !strings.Contains(result.Output, says) {
			t.Errorf("%s: %+v", how, result)
		}
	}
	mpitest.EachMPI(t, func(t *testing.T, on mpitest.Runtime) { try(t, on, "kill", "") })
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		try(t, on, "crash", "in another goroutine")
		try(t, on, "busy", "rank 1: out of coffee")
	}, mpitest.MPICH, mpitest.OpenMPI5)
}

func TestAWrongLibraryIsRefusedBeforeTheProgramRuns(t *testing.T) {
	for name, test := range map[string]struct {
		on            mpitest.Runtime
		library, says string
	}{
		"Open MPI under Hydra": {mpitest.MPICH, peer.Path(t, "ompi5", "lib", "libmpi.so.40"), "H5_MPI_LIB"},
		"MPICH under Open MPI": {mpitest.OpenMPI4, peer.Path(t, "mpich", "lib", "libmpi.so.12"), ""},
		"version 4 under 5":    {mpitest.OpenMPI5.With("LD_LIBRARY_PATH="), "libmpi.so.40", "H5_MPI_LIB"},
		"not MPI":              {mpitest.MPICH, "libm.so.6", "not a library of MPI"},
		"missing":              {mpitest.MPICH, filepath.Join(t.TempDir(), "libmpi.so"), "cannot load"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := test.on.With("H5_MPI_LIB="+test.library).Try(t, 2, greet)
			if !result.Failed || strings.Contains(result.Output, "launched") || !strings.Contains(result.Output, test.says) {
				t.Errorf("%+v", result)
			}
		})
	}
}

var agree = mpitest.Register("agree", func(c *comm.Comm, args []string) error {
	const batch = 1000
	best := time.Hour
	for range 500 {
		start := time.Now()
		for range batch {
			check(c.Agree("write", "/fields/E", nil, []int{1}, nil))
		}
		best = min(best, time.Since(start))
	}
	if c.Rank() == 0 {
		return os.WriteFile(args[0], fmt.Append(nil, best.Nanoseconds()/batch), 0o600)
	}
	return nil
})

// BenchmarkAgree reports the best of 500 batches, on two ranks.
func BenchmarkAgree(b *testing.B) {
	for _, on := range []mpitest.Runtime{mpitest.Goroutines, mpitest.MPICH, mpitest.StandardABI, mpitest.OpenMPI5, mpitest.OpenMPI4} {
		b.Run(on.Name, func(b *testing.B) {
			result := filepath.Join(b.TempDir(), "ns")
			for b.Loop() {
				on.Run(b, 2, agree, result)
			}
			b.ReportMetric(value(strconv.ParseFloat(string(value(os.ReadFile(result))), 64)), "ns/op")
		})
	}
}
