//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"errors"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
)

// Waiting is polling from Go, never a call that blocks inside MPI. That keeps other goroutines and
// oversubscribed ranks running, and lets a failure elsewhere end the wait.
const (
	busyPolls = 64
	// yieldTime is how long a wait stays awake; ten times that while bulk data may be moving.
	yieldTime = time.Millisecond
	// turnTime spaces out yields to other goroutines. Each wakes an idle thread, if the process has
	// one, and that takes a core from the rank that is awaited.
	turnTime = 250 * time.Microsecond
	// askTime is how long a rank waits for a peer before asking whether it has returned. It then waits
	// as long again after the answer, which may overtake the peer's last message.
	askTime = 500 * time.Millisecond
)

// pacer slows a polling loop down the longer it lasts.
type pacer struct {
	polls  int
	start  time.Time
	waited time.Duration
	// When other goroutines next get a turn, and the time between turns.
	nextTurn, interval time.Duration
}

func (t *transport) pause(p *pacer) error {
	if err := t.Err(); err != nil && !t.steadfast.Load() {
		return err
	}
	if p.polls++; p.polls < busyPolls && !t.crowded {
		return nil
	}
	if p.start.IsZero() {
		if p.start = time.Now(); runtime.GOMAXPROCS(0) > 1 {
			p.nextTurn, p.interval = turnTime, turnTime
		}
	}
	p.waited = time.Since(p.start)
	awake, longest := yieldTime, time.Millisecond
	if t.bulk.Load() > 0 {
		awake, longest = 10*yieldTime, 20*time.Microsecond
	}
	if p.waited >= p.nextTurn {
		runtime.Gosched()
		p.nextTurn = p.waited + p.interval
	}
	if p.waited < awake {
		_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		return nil
	}
	nap := unix.NsecToTimespec(int64(min(p.waited/32, longest))) // time.Sleep rounds up to a millisecond
	_ = unix.Nanosleep(&nap, nil)
	return nil
}

// begin starts a request: f takes args and then the address of its handle.
func (t *transport) begin(b *buffer, f function, args ...uintptr) error {
	b.request = 0
	n := copy(b.args[:], args)
	b.args[n] = uintptr(unsafe.Pointer(&b.request))
	return t.fatal(t.call(f, b.args[:n+1]...))
}

func (t *transport) test(b *buffer) (done bool, err error) {
	b.args[0], b.args[1], b.args[2] = uintptr(unsafe.Pointer(&b.request)), uintptr(unsafe.Pointer(&b.flag)), uintptr(unsafe.Pointer(&b.status))
	if err = t.call(t.Test, b.args[:3]...); !errors.Is(err, errTruncated) {
		err = t.fatal(err)
	}
	return b.flag != 0, err
}

// wait finishes b's request.
func (t *transport) wait(b *buffer, peer int) error {
	return t.poll(peer, func() (bool, error) { return t.test(b) })
}

// poll calls test until it is done. Unless peer is comm.NoRank, it aborts the job if that rank has returned instead.
func (t *transport) poll(peer int, test func() (done bool, err error)) error {
	var p pacer
	var answered time.Duration
	for nextAsk := askTime; ; {
		if done, err := test(); done || err != nil {
			return err
		}
		if err := t.pause(&p); err != nil {
			return err
		}
		if peer == comm.NoRank || p.waited < nextAsk {
			continue
		}
		rank, err := t.jobRank(peer)
		switch nextAsk = p.waited + watchInterval; {
		case err != nil:
			return t.fatal(err)
		case answered != 0:
			t.Abort(errs.New(comm.ErrMismatch, "ranks disagree: rank %d returned while rank %d waits for it", rank, t.channel.rank))
		case t.hasReturned(rank):
			answered, nextAsk = p.waited, p.waited+askTime
		}
	}
}

// run performs one of MPI's nonblocking collectives, whose last two arguments it supplies.
func (t *transport) run(b *buffer, sent int, f function, args ...uintptr) error {
	t.count(sent)
	if err := t.begin(b, f, append(args, t.comm)...); err != nil {
		return err
	}
	return t.fatal(t.wait(b, comm.NoRank))
}
