// Package mpitest runs the body of a test on goroutine ranks and under each installed MPI, by
// starting the test binary again under the launcher:
//
//	func TestMain(m *testing.M) { mpitest.Main(m) }
//
//	var hello = mpitest.Register("hello", func(c *comm.Comm, args []string) error { return c.Barrier() })
//
//	func TestHello(t *testing.T) {
//		mpitest.Each(t, func(t *testing.T, on mpitest.Runtime) { on.Run(t, 3, hello, t.TempDir()) })
//	}
//
// A launch takes about a second, so a job should check many things. Launchers listen on every
// network interface, so they start only under the command that H5_MPI_WRAPPER names, which must run
// its arguments in a network namespace that has only loopback. Without it, tests under MPI skip.
package mpitest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
	"github.com/h5/h5/internal/peer"
)

// Job is a registered function that ranks can run.
type Job string

// jobFlag is the first argument of a test binary that is to be a rank.
const jobFlag = "-mpitest.job"

var jobs = map[Job]func(*comm.Comm, []string) error{}

// Register names a function so that another process can find it. Call it to initialise a package-level variable.
func Register(name string, fn func(c *comm.Comm, args []string) error) Job {
	if jobs[Job(name)] != nil {
		panic("mpitest: two jobs are named " + name)
	}
	jobs[Job(name)] = fn
	return Job(name)
}

// Main is the body of TestMain. It runs the tests, or a job if the process was started for one.
func Main(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == jobFlag {
		mpi.Main(1, func(c *comm.Comm) error { return jobs[Job(os.Args[2])](c, os.Args[3:]) })
	}
	os.Exit(m.Run())
}

// Runtime is a way to start ranks.
type Runtime struct {
	Name string
	// Limit is how long a job may take before it counts as hung. Zero means a minute.
	Limit time.Duration

	launcher []string // its path; relative to H5_PEERS if there are several elements
	library  []string // below H5_PEERS, if the launcher's own is not wanted
	agent    []string // the options before the path of a stand-in for ssh
	hostFlag string
	twoHosts bool
	mounts   bool
	env      []string
}

// The runtimes. StandardABI is MPICH through its library for the MPI-5 ABI, and OpenMPI4 is Debian's.
// Open MPI 5 maps by slot, since by core it may put every rank on the first of two hosts.
var (
	Goroutines  = Runtime{Name: "goroutines"}
	MPICH       = hydra("mpich", nil)
	StandardABI = hydra("mpi5-abi", []string{"mpich", "lib", "libmpi_abi.so.1"})
	OpenMPI5    = openMPI("openmpi5", []string{"ompi5", "bin", "mpirun"}, "--map-by", "slot:oversubscribe", "--prtemca", "plm_ssh_agent")
	OpenMPI4    = openMPI("openmpi4", []string{"/usr/bin/mpirun.openmpi"}, "--mca", "plm_rsh_agent")
)

func hydra(name string, library []string) Runtime {
	return Runtime{
		Name: name, launcher: []string{"mpich", "bin", "mpiexec"}, library: library,
		agent: []string{"-launcher", "rsh", "-launcher-exec"}, hostFlag: "-hosts",
	}
}

func openMPI(name string, launcher []string, agent ...string) Runtime {
	return Runtime{Name: name, launcher: launcher, agent: agent, hostFlag: "-H"}
}

// Each runs fn as a subtest for goroutine ranks, and then as EachMPI does.
func Each(t *testing.T, fn func(*testing.T, Runtime)) {
	t.Helper()
	On(t, fn, Goroutines)
	EachMPI(t, fn)
}

// EachMPI runs fn as a subtest for every MPI library.
func EachMPI(t *testing.T, fn func(*testing.T, Runtime)) {
	t.Helper()
	On(t, fn, MPICH, StandardABI, OpenMPI5, OpenMPI4)
}

// EachAcrossHosts runs fn as a subtest for every launcher, with its ranks on two hosts.
func EachAcrossHosts(t *testing.T, fn func(*testing.T, Runtime)) {
	t.Helper()
	On(t, fn, MPICH.TwoHosts(), OpenMPI5.TwoHosts(), OpenMPI4.TwoHosts())
}

// On runs fn as a subtest for each of the runtimes. Those under MPI run in parallel, since a launch is mostly waiting.
func On(t *testing.T, fn func(*testing.T, Runtime), runtimes ...Runtime) {
	t.Helper()
	for _, r := range runtimes {
		t.Run(r.Name, func(t *testing.T) {
			if r.IsMPI() {
				t.Parallel()
			}
			fn(t, r)
		})
	}
}

// IsMPI reports whether r's ranks are processes.
func (r Runtime) IsMPI() bool { return r.launcher != nil }

// With returns r with more environment variables, each NAME=value, for its launcher and ranks.
func (r Runtime) With(env ...string) Runtime {
	r.env = slices.Concat(r.env, env)
	return r
}

// Result is how a job ended.
type Result struct {
	Failed bool
	// Output is all that the processes wrote, or for goroutine ranks the text of the error.
	Output string
}

// Run runs a job, fails the test unless it succeeds, and returns its output.
func (r Runtime) Run(t testing.TB, ranks int, job Job, args ...string) string {
	t.Helper()
	result := r.Try(t, ranks, job, args...)
	if result.Failed {
		t.Fatalf("%s failed on %d ranks of %s:\n%s", job, ranks, r.Name, result.Output)
	}
	return result.Output
}

// Try runs a job that may fail. It fails the test only if the job hangs.
func (r Runtime) Try(t testing.TB, ranks int, job Job, args ...string) Result {
	t.Helper()
	if r.IsMPI() {
		binary, err := os.Executable()
		if err != nil {
			t.Fatal(err)
		}
		return r.Exec(t, ranks, binary, append([]string{jobFlag, string(job)}, args...)...)
	}
	ctx, cancel := context.WithTimeout(t.Context(), r.limit())
	defer cancel()
	err := comm.Run(ctx, ranks, func(c *comm.Comm) error { return jobs[job](c, args) })
	if err == nil {
		return Result{}
	}
	if ctx.Err() != nil {
		t.Fatalf("%s hung on %d goroutine ranks: %v", job, ranks, err)
	}
	return Result{true, err.Error()}
}

func (r Runtime) limit() time.Duration {
	if r.Limit == 0 {
		return time.Minute
	}
	return r.Limit
}

// Exec runs any program under r's launcher. It fails the test only if the program hangs.
func (r Runtime) Exec(t testing.TB, ranks int, program string, args ...string) Result {
	t.Helper()
	if !r.IsMPI() {
		t.Fatal("mpitest: Exec needs a launcher")
	}
	wrapper := os.Getenv("H5_MPI_WRAPPER")
	if wrapper == "" {
		t.Skip("H5_MPI_WRAPPER is not set: see CONTRIBUTING.md")
	}
	launch := []string{r.launcherPath(t), "-n", strconv.Itoa(ranks)}
	if r.twoHosts {
		launch = r.acrossHosts(t, launch, ranks)
	}
	if r.mounts {
		needRoot(t)
		launch = append([]string{"unshare", "--mount"}, launch...)
	}
	timeout := []string{"timeout", "--kill-after=5", fmt.Sprint(r.limit().Seconds())}
	cmd := exec.Command(wrapper, slices.Concat(timeout, launch, []string{program}, args)...)
	cmd.Env = os.Environ()
	if r.library != nil {
		cmd.Env = append(cmd.Env, "H5_MPI_LIB="+peer.Path(t, r.library...))
	}
	cmd.Env = append(cmd.Env, r.env...)
	cmd.WaitDelay = 5 * time.Second
	start := time.Now()
	output, err := cmd.CombinedOutput()
	if time.Since(start) >= r.limit() {
		t.Fatalf("%s %v hung on %d ranks of %s:\n%s", program, args, ranks, r.Name, output)
	}
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return Result{err != nil, harmlessRace.ReplaceAllString(string(output), "")}
}

// harmlessRace is what Open MPI's launcher prints if its remote shell starts before it has set the process group.
var harmlessRace = regexp.MustCompile(`(?m)^.* plm:[rs]sh: Warning: setpgid.*\n`)

func (r Runtime) launcherPath(t testing.TB) string {
	t.Helper()
	if len(r.launcher) > 1 {
		return peer.Path(t, r.launcher...)
	}
	if _, err := os.Stat(r.launcher[0]); err != nil {
		t.Skipf("missing: Debian's openmpi-bin: %v", err)
	}
	return r.launcher[0]
}
