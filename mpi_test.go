package h5_test

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func TestMain(m *testing.M) { mpitest.Main(m) }

var launchers = []mpitest.Runtime{mpitest.MPICH, mpitest.OpenMPI5, mpitest.OpenMPI4}

// hugeRequested says whether to run what takes gigabytes or minutes.
func hugeRequested() bool { return os.Getenv("H5_TEST_HUGE") != "" }

func registerJob(name string, body func(c *comm.Comm, args []string)) mpitest.Job {
	return mpitest.Register(name, func(c *comm.Comm, args []string) error {
		return caught(func(c *comm.Comm) { body(c, args) })(c)
	})
}

// patient allows for a machine that is busy with other tests.
func patient(on mpitest.Runtime) mpitest.Runtime {
	on.Limit = 5 * time.Minute
	return on
}

// siteOf returns a site on the storage with that name.
func siteOf(dir, driver string) site {
	return site{dir: dir, driver: driver, storage: map[string]vfs.FS{"posix": vfs.OS(), "mpi-io": mpi.IO(nil)}[driver]}
}

func transferSuites(c *comm.Comm, s site) {
	hyperslabSuite(c, s)
	irregularSuite(c, s)
	propertySuite(c, s)
	severalDatasetsSuite(c, s)
}

var suitesJob = registerJob("suites", func(c *comm.Comm, args []string) {
	dir, nodes := args[0], must(strconv.Atoi(args[1]))
	assert(c.Nodes() == nodes, "%d nodes, want %d", c.Nodes(), nodes)
	for _, driver := range []string{"posix", "mpi-io"} {
		s := siteOf(dir, driver)
		s.histories = must(strconv.Atoi(args[2]))
		transferSuites(c, s)
		visibilitySuite(c, s)
		backgroundSuite(c, s)
	}

	s := siteOf(dir, "posix")
	f := must(h5.Create(s.path(c, "default"), h5.Parallel(c)))
	assert((f.Driver() == "mpi-io") == (nodes > 1), "the default on %d nodes is %s", nodes, f.Driver())
	try(f.Close())
})

func TestSuitesPassUnderMPI(t *testing.T) {
	histories := "12"
	if testing.Short() {
		histories = "3"
	}
	run := func(t *testing.T, on mpitest.Runtime) {
		dir, nodes := t.TempDir(), "1"
		if strings.HasSuffix(on.Name, "two-hosts") {
			nodes = "2"
		}
		patient(on).Run(t, 3, suitesJob, dir, nodes, histories)
		judge(t, dir)
	}
	mpitest.On(t, run, launchers...)
	mpitest.EachAcrossHosts(t, run)
}

func TestACheckpointIsWrittenWhileTheSolverRuns(t *testing.T) {
	dir := t.TempDir()
	onRanks(t, 4, func(c *comm.Comm) { backgroundSuite(c, siteOf(dir, "posix")) })
	judge(t, dir)
}

// backgroundSuite holds rank 0's checkpoint back until the solver has taken some steps, so that the
// other ranks take them while they wait in Create.
func backgroundSuite(c *comm.Comm, s site) {
	const share, stepsAhead = 50_000, 10
	path, background := s.path(c, "background"), must(c.Dup())
	released, done := make(chan struct{}), make(chan error, 1)
	go func() {
		if c.Rank() == 0 {
			<-released
		}
		done <- caught(func(c *comm.Comm) {
			f := must(h5.Create(path, s.options(c)...))
			for name, layout := range sortedPairs(map[string]h5.DatasetOption{"plain": nil, "packed": h5.Filters(filter.Gzip(1))}) {
				d := must(f.CreateDataset(name, dtype.Int32, []int{share * c.Size()}, layout))
				try(d.Write(countFrom(int32(share*c.Rank()), share), h5.At(space.Box([]int{share * c.Rank()}, []int{share})), h5.Collective()))
				expect(c, path, name, countFrom(0, share*c.Size()))
			}
			try(f.Close())
		})(background)
	}()
	for step, finished := 0, 0; finished < c.Size(); step++ {
		if step == stepsAhead {
			close(released)
		}
		sums := []int{step, len(done)}
		try(comm.Allreduce(c, sums, comm.Sum))
		assert(sums[0] == step*c.Size(), "step %d sums to %d", step, sums[0])
		finished = sums[1]
		time.Sleep(time.Millisecond)
	}
	try(<-done)
	try(background.Free())
}

var hugeJob = registerJob("huge", func(c *comm.Comm, args []string) {
	s, share := siteOf(args[0], args[1]), must(strconv.Atoi(args[2]))
	buf := make([]int32, share)
	value := func(rank, i int) int32 { return int32(i/3 + 7*rank) }
	of := func(rank int) h5.TransferOption { return h5.At(space.Box([]int{rank * share}, []int{share})) }
	for _, way := range []struct {
		layout h5.DatasetOption
		mode   h5.TransferOption
	}{{nil, h5.Direct()}, {nil, h5.TwoPhase(1)}, {h5.Filters(filter.Shuffle(), filter.Zstd(1)), h5.Collective()}} {
		for i := range buf {
			buf[i] = value(c.Rank(), i)
		}
		f := must(h5.Create(s.path(c, "huge"), s.options(c)...))
		d := must(f.CreateDataset("data", dtype.Int32, []int{share * c.Size()}, way.layout))
		try(d.Write(buf, of(c.Rank()), way.mode))
		next := (c.Rank() + 1) % c.Size()
		try(d.Read(buf, of(next), way.mode))
		for i, v := range buf {
			if v != value(next, i) {
				assert(false, "element %d of rank %d's share is %d", i, next, v)
			}
		}
		try(f.Abort())
		try(c.Barrier())
	}
})

// With H5_TEST_HUGE it moves more than 2 GiB a rank in each call, and needs 5 GiB of memory and of disk.
func TestOneCallMovesAnyAmount(t *testing.T) {
	share := 5<<20 + 1001
	if hugeRequested() {
		share = 1<<29 + 1001
	}
	for driver, on := range sortedPairs(map[string]mpitest.Runtime{"posix": mpitest.Goroutines, "mpi-io": mpitest.MPICH}) {
		t.Run(on.Name, func(t *testing.T) { patient(on).Run(t, 2, hugeJob, t.TempDir(), driver, strconv.Itoa(share)) })
	}
}
