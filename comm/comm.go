// Package comm connects ranks: goroutines started by Run, or the processes of an MPI job (package
// comm/mpi). A program sees no difference between the two.
//
// Collective calls are made by every rank of a Comm, in the same order, by one goroutine at a time.
// Each begins with one small exchange that compares the kind of call and its arguments, so ranks
// that disagree all get ErrMismatch instead of hanging. Send, Recv, Isend and Irecv are safe for
// concurrent use.
//
// Elements may be of any type without pointers. Setting the environment variable H5_LOG traces
// every call and message on standard error.
package comm

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	"github.com/h5/h5/comm/internal/wire"
	"github.com/h5/h5/internal/errs"
)

// ErrMismatch means that ranks made different calls, or the same call with different arguments.
var ErrMismatch = errs.ErrMismatch

var errFreed = errs.New(fs.ErrClosed, "comm: the communicator has been freed")

// RegisterError makes errors.Is recognise err on the ranks that are told of it by another. Every
// rank must register it, as in an init function. The errors of h5, io, io/fs, context and syscall
// need no registering.
func RegisterError(err error) { wire.Register(err) }

// Comm is one rank's handle on a group of ranks.
type Comm struct {
	transport  Transport
	rank, size int
	derived    bool         // made by Split or Dup
	trace      *slog.Logger // nil unless H5_LOG is set

	freed   atomic.Bool
	epoch   atomic.Int64
	verdict atomic.Pointer[verdict]

	// These belong to whichever goroutine makes the collective and structural calls.
	recorded   []record // since the last exchange
	digest     uint64   // of recorded
	mine, peer Header
}

func newComm(t Transport, trace *slog.Logger) *Comm {
	c := &Comm{transport: t, rank: t.Rank(), size: t.Size(), trace: trace}
	c.verdict.Store(new(verdict))
	return c
}

func newWorld(t Transport) *Comm {
	if os.Getenv("H5_LOG") == "" {
		return newComm(t, nil)
	}
	return newComm(t, slog.New(slog.NewTextHandler(os.Stderr, nil)).With("rank", t.Rank()))
}

// Self returns a Comm of one rank: the caller.
func Self() *Comm { return newWorld(&newJob(1).members[0]) }

// Rank returns this rank's number, from 0 to Size()-1.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.size }

// Transport returns what carries c's messages, so that its optional capabilities can be asked for.
func (c *Comm) Transport() Transport { return c.transport }

// Epoch returns the number of collective calls made on c so far. Between calls it is the same on
// every rank. It is safe for concurrent use.
func (c *Comm) Epoch() int { return int(c.epoch.Load()) }

// Stats is what one rank has sent. Under MPI, each of the library's own collectives counts as one message.
type Stats struct{ Messages, Bytes int }

// Stats returns what this rank has sent so far, on c and on every other Comm of its job.
func (c *Comm) Stats() Stats { return c.transport.Stats() }

// Barrier returns once every rank has called it.
func (c *Comm) Barrier() error { return c.begin(call{op: "Barrier"}, nil) }

// Split is collective, and puts the ranks that pass the same color into a Comm of their own, ordered
// by key and then by their rank in c. A rank that passes a negative color gets nil.
func (c *Comm) Split(color, key int) (*Comm, error) { return c.derive("Split", color, key) }

// Dup is collective, and returns a Comm of the same ranks whose calls never meet those on c, so that
// another goroutine can use it at the same time.
func (c *Comm) Dup() (*Comm, error) { return c.derive("Dup", 0, c.rank) }

func (c *Comm) derive(op string, color, key int) (*Comm, error) {
	var err error
	if color > maxInt32 || key > maxInt32 || key < -maxInt32-1 {
		err = fmt.Errorf("comm: %s: color %d and key %d must fit in 32 bits", op, color, key)
	}
	if err := c.begin(call{op: op, err: err}, nil); err != nil {
		return nil, err
	}
	t, err := c.transport.Split(color, key)
	if t == nil || err != nil {
		return nil, err
	}
	child := newComm(t, c.trace)
	child.derived = true
	if c.trace != nil {
		child.trace = c.trace.With("comm", fmt.Sprintf("%s@%d/%d", op, c.Epoch(), color))
	}
	return child, nil
}

// Free is collective, and releases a Comm made by Split or Dup. Later calls on it are fs.ErrClosed.
func (c *Comm) Free() error {
	if !c.derived {
		return errors.New("comm: Free: only a Comm made by Split or Dup can be freed")
	}
	if err := c.begin(call{op: "Free"}, nil); err != nil {
		return err
	}
	c.freed.Store(true)
	return c.transport.Free()
}

// usable returns the reason that no call on c can succeed, if there is one.
func (c *Comm) usable() error {
	if c.freed.Load() {
		return errFreed
	}
	return c.transport.Err()
}

// Nodes returns the number of machines that c's ranks run on. It is a local call.
func (c *Comm) Nodes() int { return max(1, len(c.transport.Placement())) }

// LocalRanks returns how many ranks of the whole job share this process's cores, this one included:
// all of them for goroutines, and under MPI those on this node whose CPU sets overlap this rank's.
func (c *Comm) LocalRanks() int { return c.transport.LocalRanks() }

// Aggregators chooses n different ranks, spread evenly over the nodes and within each, and returns
// a function that gives the ith of them in ascending order. It clamps n to between 1 and Size(). It
// is a local call that gives the same answer on every rank.
func (c *Comm) Aggregators(n int) func(i int) (rank int) {
	n = min(max(n, 1), c.size)
	nodes := c.transport.Placement()
	if len(nodes) <= 1 {
		return func(i int) int { return i * c.size / n }
	}
	chosen := spread(nodes, n)
	return func(i int) int { return chosen[i] }
}

func spread(nodes [][]int32, n int) []int {
	counts := make([]int, len(nodes))
	for left := n; left > 0; {
		var open []int // nodes with a rank to spare
		for node, ranks := range nodes {
			if counts[node] < len(ranks) {
				open = append(open, node)
			}
		}
		take := min(left, len(open))
		for i := range take {
			counts[open[i*len(open)/take]]++
		}
		left -= take
	}
	chosen := make([]int, 0, n)
	for node, ranks := range nodes {
		for i := range counts[node] {
			chosen = append(chosen, int(ranks[i*len(ranks)/counts[node]]))
		}
	}
	slices.Sort(chosen)
	return chosen
}

// verdict holds the next ErrMismatch on a Comm, once there is one.
type verdict struct{ err atomic.Pointer[error] }

// Watch notices failures on a Comm from the moment it was made. The zero Watch notices none.
type Watch struct {
	transport Transport
	verdict   *verdict
}

// Watch starts watching c.
func (c *Comm) Watch() Watch { return Watch{c.transport, c.verdict.Load()} }

// Err returns the first ErrMismatch on the Comm since Watch, or else the failure that ended the
// job, or nil. It is safe for concurrent use.
func (w Watch) Err() error {
	if w.verdict == nil {
		return nil
	}
	if err := w.verdict.err.Load(); err != nil {
		return *err
	}
	return w.transport.Err()
}
