//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/h5/h5/comm/internal/wire"
)

// MPI never tells a waiting rank that its peer has given up. So each process has a goroutine that
// looks for notices, on a communicator of their own, at this interval.
const watchInterval = 20 * time.Millisecond

// notice is one of: the job has failed; tell me when you have returned; I have returned.
type notice struct {
	Failure       *wire.Error
	Ask, Returned bool
}

type failure struct {
	err error
	own bool // it arose here, rather than arriving in a notice
}

// notices is what a process knows of the other ranks' fate.
type notices struct {
	channel  *transport
	failure  atomic.Pointer[failure]
	left     atomic.Bool // this rank's function has returned
	asked    sync.Map    // the ranks that this one has asked
	returned sync.Map    // those that have answered

	watching sync.Mutex // guards the rest
	stopped  bool
	askers   []int
}

// Err returns the error that the job was aborted with.
func (j *job) Err() error {
	if f := j.failure.Load(); f != nil {
		return f.err
	}
	return nil
}

func (t *transport) Leave() { t.left.CompareAndSwap(false, t.first) }

func (j *job) Abort(err error) { j.fail(&failure{err, true}) }

// fail passes the first failure on to the ranks 1, 2, 4... ahead, which reaches all in log P hops.
func (j *job) fail(f *failure) {
	if !j.failure.CompareAndSwap(nil, f) || j.channel == nil {
		return
	}
	for step := 1; step < j.channel.size; step *= 2 {
		j.notify((j.channel.rank+step)%j.channel.size, notice{Failure: wire.Pack(f.err)})
	}
}

// fatal aborts the job if err is not nil: after an error from MPI, the ranks are no longer in step.
func (j *job) fatal(err error) error {
	if err == nil {
		return nil
	}
	j.Abort(fmt.Errorf("mpi: %w", err))
	return j.Err()
}

func (j *job) notify(rank int, n notice) {
	_ = j.channel.send(wire.Encode(n), rank, probedTag) // a failure to send aborts the job
}

func (j *job) watch() {
	for range time.Tick(watchInterval) {
		j.watching.Lock()
		if !j.stopped {
			j.readNotices()
			j.answer()
		}
		j.watching.Unlock()
	}
}

func (j *job) stopWatching() {
	j.watching.Lock()
	defer j.watching.Unlock()
	j.stopped = true
}

func (j *job) readNotices() {
	for {
		message, ok, err := j.channel.probe()
		var n notice
		if !ok || err != nil || wire.Decode(message.Data, &n) != nil {
			return
		}
		switch {
		case n.Failure != nil:
			j.fail(&failure{err: n.Failure})
		case n.Ask:
			j.askers = append(j.askers, message.Rank)
		case n.Returned:
			j.returned.Store(message.Rank, true)
		}
	}
}

// answer tells those who asked that this rank has returned, once nothing it sent is still on its way.
func (j *job) answer() {
	if j.left.Load() && j.detached.Load() == 0 {
		for _, rank := range j.askers {
			j.notify(rank, notice{Returned: true})
		}
		j.askers = nil
	}
}

// hasReturned reports whether a rank of the job is known to have returned, and asks it to say so when it does.
func (j *job) hasReturned(rank int) bool {
	if _, again := j.asked.LoadOrStore(rank, true); !again {
		j.notify(rank, notice{Ask: true})
	}
	_, ok := j.returned.Load(rank)
	return ok
}

// jobRank translates a rank of t into one of the whole job.
func (t *transport) jobRank(rank int) (int, error) {
	var groups [2]handle
	for i, c := range []handle{t.comm, t.world} {
		group, err := t.create(t.Comm_group, c)
		if err != nil {
			return 0, err
		}
		defer t.release(t.Group_free, group)
		groups[i] = group
	}
	from := int32(rank)
	to, err := t.create(t.Group_translate_ranks, groups[0], 1, uintptr(unsafe.Pointer(&from)), groups[1])
	return int(to), err
}
