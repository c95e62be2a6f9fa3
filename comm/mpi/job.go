//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/h5/h5/comm"
)

// grace is how long a failed job waits for all its ranks to return before it has them killed.
const grace = 3 * time.Second

// job is this process's part in an MPI job.
type job struct {
	*library
	pool
	notices
	lanes

	block      handle // a datatype of blockSize bytes
	node       int    // the lowest rank on this machine
	oneNode    bool
	localRanks int
	crowded    bool // there are more ranks than cores, so a waiting rank must let others run

	messages, bytes atomic.Int64

	turn sync.Mutex // see transport.inTurn
	ioMu sync.Mutex // MPI-IO is not safe for concurrent use in every library
}

// running is the job, once MPI has started.
var running atomic.Pointer[job]

// runLaunched does not return. Init and Finalize must be called from one thread.
func runLaunched(l launcher, fn func(*comm.Comm) error) {
	runtime.LockOSThread()
	restoreSignals := keepSignals()
	lib, err := load(l)
	if err == nil {
		restoreSignals()
		err = lib.initialize()
		restoreSignals()
	}
	if err != nil {
		report(err)
		if l.hydra {
			_ = unix.Kill(os.Getpid(), unix.SIGKILL)
		}
		os.Exit(1)
	}
	j := &job{library: lib}
	world, err := j.join(l)
	if err != nil {
		report(err)
		j.kill()
	}
	running.Store(j)
	go j.watch()
	var served sync.WaitGroup
	served.Go(func() { _ = comm.Serve(world, fn) }) // its error is j.Err
	served.Wait()
	j.end()
}

func (l *library) initialize() error {
	wanted := l.threadMultiple
	if os.Getenv("H5_MPI_THREADS") == "serialized" {
		wanted = l.threadSerialized
	}
	provided, err := l.create(l.Init_thread, 0, 0, uintptr(wanted))
	if err != nil {
		return fmt.Errorf("mpi: %s: %w", l.path, err)
	}
	if int(provided) < l.threadSerialized {
		return fmt.Errorf("mpi: %s may be called from one thread only, and Go needs MPI_THREAD_SERIALIZED", l.path)
	}
	l.serialized = wanted == l.threadSerialized || int(provided) < l.threadMultiple
	return cmp.Or(
		l.learnLastTag(),
		l.call(l.Comm_set_errhandler, l.world, l.errorsReturn),
		l.call(l.Comm_set_errhandler, l.self, l.errorsReturn),
		os.Setenv(parentVariable, strconv.Itoa(os.Getpid())),
	)
}

func (l *library) learnLastTag() error {
	var value *int32
	_, err := l.create(l.Comm_get_attr, l.world, uintptr(l.tagBoundKey), uintptr(unsafe.Pointer(&value)))
	if l.lastTag = math.MaxInt16; value != nil { // the least that the standard allows
		l.lastTag = int(*value)
	}
	return err
}

// join checks that the library belongs to the launcher, and learns which ranks share this machine.
func (j *job) join(l launcher) (*transport, error) {
	// MPICH cannot finalize if a message on MPI_COMM_WORLD itself was never received.
	world, err := j.wrap(j.create(j.Comm_dup, j.world))
	if err != nil {
		return nil, err
	}
	if err := l.check(j.path, world.rank, world.size); err != nil {
		return nil, err
	}
	if j.block, err = j.commit(j.create(j.Type_contiguous, blockSize, j.byteType)); err != nil {
		return nil, err
	}
	if j.channel, err = j.wrap(j.create(j.Comm_dup, j.world)); err != nil {
		return nil, err
	}
	node, err := j.wrap(j.create(j.Comm_split_type, j.world, uintptr(j.typeShared), 0, j.infoNull))
	if err != nil {
		return nil, err
	}
	defer j.release(j.Comm_free, node.comm)
	world.first = true
	j.oneNode, j.crowded = node.size == world.size, true
	if j.node, err = node.least(world.rank); err != nil {
		return nil, err
	}
	if j.localRanks, err = sharingCores(node); err != nil {
		return nil, err
	}
	j.crowded = j.localRanks > runtime.NumCPU()
	if err := j.shareMemory(node); err != nil {
		return nil, err
	}
	return world, world.meet()
}

// sharingCores counts the ranks of a node that may run on one of this rank's CPUs.
func sharingCores(node *transport) (int, error) {
	var mine unix.CPUSet
	if unix.SchedGetaffinity(0, &mine) != nil {
		mine.Fill()
	}
	set := unsafe.Slice((*byte)(unsafe.Pointer(&mine)), unsafe.Sizeof(mine))
	sets, err := node.Gather(set, comm.AllRanks)
	count := 0
	for _, other := range sets {
		for i := range other {
			if other[i]&set[i] != 0 {
				count++
				break
			}
		}
	}
	return count, err
}

// end reports a failure once for the whole job, and exits.
func (j *job) end() {
	j.stopWatching()
	culprit, failed := math.MaxInt, j.failure.Load()
	if failed != nil {
		// Ranks that were only told of the failure give its source time to report it.
		patience := 2 * grace
		if failed.own {
			culprit, patience = j.channel.rank, grace
		}
		time.AfterFunc(patience, func() {
			report(failed.err)
			j.kill()
		})
	}
	j.channel.steadfast.Store(true)
	culprit, err := j.channel.least(culprit)
	if err == nil && culprit == j.channel.rank {
		report(failed.err)
	}
	if err == nil && culprit != math.MaxInt {
		_, err = j.channel.least(0) // no rank exits, and has the launcher kill the rest, before the report is out
	}
	if err != nil {
		report(err)
		j.kill()
	}
	if culprit != math.MaxInt {
		j.leaveProcess(1) // unfinished requests could make Finalize hang
	}
	j.readNotices()
	j.release(j.Type_free, j.block)
	j.gate.Lock()
	if code, _, _ := purego.SyscallN(j.Finalize.address); int32(code) != 0 {
		report(errors.New("mpi: MPI_Finalize failed"))
		os.Exit(1)
	}
	j.leaveProcess(0)
}

// leaveProcess runs C's exit handlers. MPICH signs off in one; without that, its launcher kills the
// ranks that are still working.
func (l *library) leaveProcess(status int) { purego.SyscallN(l.exit, uintptr(status)) }

// kill has the launcher end every rank.
func (l *library) kill() {
	time.AfterFunc(grace, func() { os.Exit(1) })
	time.Sleep(100 * time.Millisecond) // launchers drop output that they have not forwarded yet
	_ = l.call(l.Abort, l.world, 1)
	os.Exit(1)
}

// least returns the smallest of the ranks' values.
func (t *transport) least(value int) (int, error) {
	values := []int{value}
	err := t.Reduce(asBytes(values), comm.Reduction{Op: comm.Min, Kind: reflect.Int}, comm.AllRanks)
	return values[0], err
}
