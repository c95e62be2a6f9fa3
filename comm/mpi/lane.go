//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"cmp"
	"crypto/rand"
	"math/bits"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/h5/h5/comm"
)

// Between ranks of one node, the headers that open collective calls pass through shared memory, at
// the cost of no MPI call. Elsewhere they are messages.

const (
	// lanesPerRank is enough for dozens of communicators: a rank has two neighbours on average.
	lanesPerRank = 128
	partSize     = lanesPerRank * int(unsafe.Sizeof(lane{}))
	// busyLoads is how often a rank with a core of its own looks at a lane between MPI calls.
	busyLoads = 2000
)

// lane is a ring of headers from one rank to one other. It lies in the receiver's part of the memory,
// and nothing writes to it once the receiver has taken the last, so the receiver alone can reuse it.
type lane [2]struct {
	number atomic.Uint64 // counts from 1
	header comm.Header
}

// lanes is this node's shared memory.
type lanes struct {
	memory   []byte // a part for each rank; nil if this rank cannot reach it
	nodeRank int

	laneMu    sync.Mutex
	idleLanes []int
}

// link joins a rank to a neighbour in the tree of the exchange. Without lanes, it uses messages.
type link struct {
	in, out       *lane
	index         int // of in
	taken, posted uint64
}

// shareMemory is collective over the ranks of a node. An MPI window would do, but whether a library
// can make one, and what it prints as it tries, depends on how the site has set it up.
func (l *lanes) shareMemory(node *transport) error {
	if node.size == 1 {
		return nil
	}
	name := []byte("/dev/shm/h5-" + rand.Text())
	if node.rank == 0 {
		l.memory = mapShared(string(name), os.O_CREATE|os.O_EXCL, node.size*partSize)
		defer func() { _ = os.Remove(string(name)) }()
	}
	if err := node.Bcast(name, 0); err != nil {
		return err
	}
	if l.nodeRank = node.rank; node.rank > 0 {
		l.memory = mapShared(string(name), 0, node.size*partSize)
	}
	for i := 0; i < lanesPerRank && l.memory != nil; i++ {
		l.idleLanes = append(l.idleLanes, i)
	}
	_, err := node.least(0) // all have opened it before it loses its name
	return err
}

// mapShared returns nil if it fails. It allocates first, so that a full file system causes no fault.
func mapShared(name string, flag, size int) []byte {
	file, err := os.OpenFile(name, os.O_RDWR|flag, 0o600)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	if unix.Fallocate(int(file.Fd()), 0, 0, int64(size)) != nil {
		return nil
	}
	memory, _ := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return memory
}

func (l *lanes) laneAt(nodeRank, index int) *lane {
	return &(*[lanesPerRank]lane)(unsafe.Pointer(&l.memory[nodeRank*partSize]))[index]
}

// claimLane returns the index of an unused lane of this rank's, or -1.
func (l *lanes) claimLane() int {
	l.laneMu.Lock()
	defer l.laneMu.Unlock()
	last := len(l.idleLanes) - 1
	if last < 0 {
		return -1
	}
	index := l.idleLanes[last]
	l.idleLanes = l.idleLanes[:last]
	return index
}

func (l *lanes) releaseLane(index int) {
	l.laneMu.Lock()
	defer l.laneMu.Unlock()
	l.idleLanes = append(l.idleLanes, index)
}

// linkTo relies on each of a rank's neighbours being a different power of two away.
func (t *transport) linkTo(peer int) *link { return &t.links[bits.TrailingZeros(uint(t.rank-peer))] }

// connect, on all ranks, offers each neighbour a lane.
func (t *transport) connect() error {
	var peers []int
	if t.rank > 0 {
		peers = append(peers, t.rank&(t.rank-1))
	}
	for step := 1; t.rank&step == 0 && t.rank+step < t.size; step *= 2 {
		peers = append(peers, t.rank+step)
	}
	for _, peer := range peers {
		if err := t.swapLanes(peer); err != nil {
			return err
		}
	}
	return nil
}

// swapLanes gives a pair of ranks a lane each way, if they share memory and both have one to spare.
func (t *transport) swapLanes(peer int) error {
	index := t.claimLane()
	if index >= 0 {
		in := t.laneAt(t.nodeRank, index)
		in[0].number.Store(0)
		in[1].number.Store(0)
	}
	theirs := make([]int, 3)
	receive := t.post(t.functions.Irecv, asBytes(theirs), peer, headerTag)
	receive.peer = comm.NoRank
	sent := t.send(asBytes([]int{t.node, t.nodeRank, index}), peer, headerTag)
	if _, err := receive.Wait(); sent != nil || err != nil || index < 0 {
		return cmp.Or(sent, err)
	}
	if node, nodeRank, offered := theirs[0], theirs[1], theirs[2]; node == t.node && offered >= 0 {
		*t.linkTo(peer) = link{in: t.laneAt(t.nodeRank, index), out: t.laneAt(nodeRank, offered), index: index}
	} else {
		t.releaseLane(index)
	}
	return nil
}

func (t *transport) disconnect() {
	for i := range t.links {
		if l := &t.links[i]; l.in != nil {
			t.releaseLane(l.index)
			*l = link{}
		}
	}
}

func headerBytes(h *comm.Header) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(h)), unsafe.Sizeof(*h))
}

func (t *transport) Post(h *comm.Header, to int) error {
	l := t.linkTo(to)
	if l.out == nil {
		return t.send(headerBytes(h), to, headerTag)
	}
	l.posted++
	slot := &l.out[l.posted%2]
	slot.header = *h
	slot.number.Store(l.posted)
	t.count(int(unsafe.Sizeof(*h)))
	return nil
}

func (t *transport) Take(h *comm.Header, from int) error {
	l, needed := t.linkTo(from), from
	if t.first { // a rank that has returned still comes to this exchange
		needed = comm.NoRank
	}
	if l.in == nil {
		m := t.post(t.functions.Irecv, headerBytes(h), from, headerTag)
		m.peer = needed
		_, err := m.Wait()
		return err
	}
	l.taken++
	slot, loads := &l.in[l.taken%2], busyLoads
	if t.crowded {
		loads = 1
	}
	err := t.poll(needed, func() (bool, error) {
		for range loads {
			if slot.number.Load() == l.taken {
				return true, nil
			}
		}
		loads = min(loads, busyLoads/16)
		return false, t.progress() // the neighbour may be waiting for one of this rank's messages
	})
	if err == nil {
		*h = slot.header
	}
	return err
}

// progress lets MPI move the messages that are under way.
func (t *transport) progress() error {
	b, err := t.get(0)
	if err != nil {
		return err
	}
	defer t.put(b)
	_, err = t.peek(b, headerTag)
	return err
}
