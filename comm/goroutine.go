package comm

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/h5/h5/internal/errs"
)

// job is what the goroutine ranks of one Run share.
type job struct {
	size    int
	spin    bool // every rank can have a core, so a short wait is best spent awake
	failure atomic.Pointer[error]
	aborted chan struct{}
}

func (j *job) abort(err error) {
	if j.failure.CompareAndSwap(nil, &err) {
		close(j.aborted)
	}
}

func (j *job) err() error {
	if err := j.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// process is what one goroutine rank has in common across its Comms.
type process struct {
	rank            int
	left            chan struct{} // closed once its function has returned
	messages, bytes atomic.Int64
	_               [96]byte // keeps neighbours' counters off one cache line
}

// group is the address book of one Comm, shared by its ranks.
type group struct {
	job     *job
	first   bool // the Comm that the job began with
	members []member
	edges   []edge    // edges[i] joins rank i to its parent in the tree of the exchange
	split   []*member // where the latest Split put each rank
}

// member is the Transport of a goroutine rank.
type member struct {
	group   *group
	process *process
	rank    int

	mu      sync.Mutex
	queues  map[envelope]queue // messages or receives that wait for each other
	arrived []Message[byte]    // during Sparse
	_       [64]byte
}

func newJob(ranks int) *group {
	j := &job{size: ranks, spin: ranks > 1 && ranks <= runtime.GOMAXPROCS(0), aborted: make(chan struct{})}
	processes := make([]*process, ranks)
	for i := range processes {
		processes[i] = &process{rank: i, left: make(chan struct{})}
	}
	g := newGroup(j, processes)
	g.first = true
	return g
}

func newGroup(j *job, processes []*process) *group {
	g := &group{job: j, members: make([]member, len(processes))}
	for i, p := range processes {
		g.members[i] = member{group: g, process: p, rank: i}
	}
	if len(processes) > 1 {
		g.edges = make([]edge, len(processes))
		for i := range g.edges {
			g.edges[i].up.wake, g.edges[i].down.wake = make(chan struct{}, 1), make(chan struct{}, 1)
		}
	}
	return g
}

func (m *member) Rank() int            { return m.rank }
func (m *member) Size() int            { return len(m.group.members) }
func (m *member) Free() error          { return nil }
func (m *member) Placement() [][]int32 { return nil }
func (m *member) LocalRanks() int      { return m.group.job.size }
func (m *member) Abort(err error)      { m.group.job.abort(err) }
func (m *member) Err() error           { return m.group.job.err() }

func (m *member) Leave() {
	if m.group.first {
		close(m.process.left)
	}
}

func (m *member) Stats() Stats {
	return Stats{int(m.process.messages.Load()), int(m.process.bytes.Load())}
}

func (m *member) count(bytes int) {
	m.process.messages.Add(1)
	m.process.bytes.Add(int64(bytes))
}

// event wakes the one goroutine that waits for a counter.
type event struct {
	parked atomic.Bool
	wake   chan struct{} // has room for one
}

// signal follows the store that the waiter is watching for.
func (e *event) signal() {
	if e.parked.Load() {
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

// How long a rank with a core of its own stays awake: first busy, then yielding to other goroutines.
// The second outlasts a thread's waking, or two ranks would keep sending each other to sleep.
const (
	busyLoads = 2000
	yieldTime = 60 * time.Microsecond
)

// await waits until peer has made counter equal want, or never will. A collective call on the job's
// first Comm is the one wait that a rank still takes part in after it has left.
func (m *member) await(counter *atomic.Uint64, want uint64, e *event, peer int, collective bool) error {
	j := m.group.job
	if j.spin {
		for range busyLoads {
			if counter.Load() == want {
				return nil
			}
		}
		for start := time.Now(); counter.Load() != want && time.Since(start) < yieldTime; {
			runtime.Gosched()
		}
	}
	if counter.Load() == want {
		return nil
	}
	other := m.group.members[peer].process
	left := other.left
	if collective && m.group.first {
		left = nil
	}
	e.parked.Store(true)
	defer e.parked.Store(false)
	for counter.Load() != want {
		if err := j.err(); err != nil {
			return err
		}
		select {
		case <-e.wake:
		case <-j.aborted:
		case <-left:
			if counter.Load() != want {
				j.abort(errs.New(ErrMismatch, "ranks disagree: rank %d returned while rank %d waits for it", other.rank, m.process.rank))
			}
		}
	}
	return nil
}

// edge carries headers between a rank and its parent without locks.
type edge struct{ up, down lane }

// lane is a ring of two headers, from one rank to one other. The padding gives what each side
// writes cache lines of its own.
type lane struct {
	slots [2]struct {
		number atomic.Uint64 // counts from 1
		header Header
	}
	posted uint64
	_      [56]byte
	taken  uint64
	_      [56]byte
	event
	_ [112]byte
}

func (g *group) lane(from, to int) *lane {
	if from > to {
		return &g.edges[from].up
	}
	return &g.edges[to].down
}

func (m *member) Post(h *Header, to int) error {
	m.count(int(unsafe.Sizeof(*h)))
	l := m.group.lane(m.rank, to)
	l.posted++
	slot := &l.slots[l.posted%2]
	slot.header = *h
	slot.number.Store(l.posted)
	l.signal()
	return nil
}

func (m *member) Take(h *Header, from int) error {
	l := m.group.lane(from, m.rank)
	l.taken++
	slot := &l.slots[l.taken%2]
	if err := m.await(&slot.number, l.taken, &l.event, from, true); err != nil {
		return err
	}
	*h = slot.header
	return nil
}
