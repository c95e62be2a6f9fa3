//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/vfs"
)

const (
	headerTag = iota
	probedTag // messages that their receiver does not expect
	firstUserTag
)

// lengthSize is the size of the length that starts each message. MPI's own count is not exact past 2 GiB.
const lengthSize = 8

// transport is one MPI communicator.
type transport struct {
	*job
	comm       handle
	rank, size int
	placement  [][]int32
	links      [32]link    // see linkTo
	first      bool        // the one that the job began with
	steadfast  atomic.Bool // its waits go on after the job is aborted
}

func (j *job) wrap(c handle, err error) (*transport, error) {
	if err != nil {
		return nil, err
	}
	rank, rankErr := j.create(j.Comm_rank, c)
	size, sizeErr := j.create(j.Comm_size, c)
	return &transport{job: j, comm: c, rank: int(rank), size: int(size)}, cmp.Or(rankErr, sizeErr)
}

func (t *transport) Rank() int            { return t.rank }
func (t *transport) Size() int            { return t.size }
func (t *transport) Placement() [][]int32 { return t.placement }
func (t *transport) LocalRanks() int      { return t.localRanks }

// FileIO returns the storage for file systems on which plain writes from several nodes are not safe.
func (t *transport) FileIO() vfs.FS { return IO(nil) }

func (t *transport) Stats() comm.Stats {
	return comm.Stats{Messages: int(t.messages.Load()), Bytes: int(t.bytes.Load())}
}

func (t *transport) count(bytes int) {
	t.messages.Add(1)
	t.bytes.Add(int64(bytes))
}

// meet, on all ranks, readies a communicator for a Comm.
func (t *transport) meet() error {
	if err := t.locate(); err != nil {
		return err
	}
	return t.connect()
}

// locate learns which of t's ranks share a node.
func (t *transport) locate() error {
	if t.oneNode {
		return nil
	}
	nodes, err := t.Gather(asBytes([]int{t.node}), comm.AllRanks)
	index := map[int]int{}
	for rank, encoded := range nodes {
		node := view[int](encoded)[0]
		if _, seen := index[node]; !seen {
			index[node], t.placement = len(t.placement), append(t.placement, nil)
		}
		t.placement[index[node]] = append(t.placement[index[node]], int32(rank))
	}
	return err
}

// inTurn runs collective calls that block inside MPI, or hold its locks. Two goroutines that entered
// such calls in one order on one rank, and in the other order on another, could deadlock; so all
// ranks first claim their process's turn, and give it back to try again if any could not.
func (t *transport) inTurn(fn func() error) error {
	for limit := 100 * time.Microsecond; ; limit = min(2*limit, 20*time.Millisecond) {
		claimed := 0
		if t.turn.TryLock() {
			claimed = 1
		}
		all, err := t.least(claimed)
		if err == nil && all == 1 {
			defer t.turn.Unlock()
			return fn()
		}
		if claimed == 1 {
			t.turn.Unlock()
		}
		if err != nil {
			return err
		}
		time.Sleep(rand.N(limit))
		if _, err := t.least(0); err != nil { // meet with no claim held, so that the next is brief
			return err
		}
	}
}

func (t *transport) Split(color, key int) (comm.Transport, error) {
	if color < 0 {
		color = undefined
	}
	var c handle
	err := t.inTurn(func() (err error) {
		c, err = t.create(t.Comm_split, t.comm, uintptr(color), uintptr(key))
		return err
	})
	if err != nil || color < 0 {
		return nil, t.fatal(err)
	}
	child, err := t.wrap(c, nil)
	if err != nil {
		return nil, t.fatal(err)
	}
	return child, child.meet()
}

func (t *transport) Free() error {
	t.disconnect()
	_, err := t.update(t.Comm_free, t.comm)
	return t.fatal(err)
}

func (t *transport) Send(buf []byte, to, tag int) error { return t.send(buf, to, firstUserTag+tag) }

func (t *transport) Isend(buf []byte, to, tag int) comm.Pending {
	m := t.post(t.functions.Isend, buf, to, firstUserTag+tag)
	return &m
}

func (t *transport) Irecv(buf []byte, from, tag int) comm.Pending {
	m := t.post(t.functions.Irecv, buf, from, firstUserTag+tag)
	return &m
}

// send leaves a message that does not go at once to a goroutine.
func (t *transport) send(buf []byte, to, tag int) error {
	m := t.post(t.functions.Isend, buf, to, tag)
	if m.err != nil {
		return m.err
	}
	b := m.buffer
	if done, err := t.test(b); done || err != nil {
		t.put(b)
		return err
	}
	t.detached.Add(1)
	go func() {
		defer t.detached.Add(-1)
		defer t.put(b)
		_ = t.wait(b, comm.NoRank) // a failure aborts the job
	}()
	return nil
}

// message is a send or a receive in progress.
type message struct {
	t      *transport
	buffer *buffer
	into   []byte // empty for a send
	peer   int
	err    error
}

// post starts to send or to receive buf, according to f.
func (t *transport) post(f function, buf []byte, peer, tag int) message {
	if tag > t.lastTag {
		return message{err: fmt.Errorf("comm: tag %d is over this MPI library's limit of %d", tag-firstUserTag, t.lastTag-firstUserTag)}
	}
	count, datatype := lengthSize+len(buf), t.byteType
	if count > math.MaxInt32 {
		count, datatype = blocks(count), t.block
	}
	if count > math.MaxInt32 {
		return message{err: errTooLong(len(buf))}
	}
	b, err := t.get(lengthSize + len(buf))
	if err != nil {
		return message{err: err}
	}
	m := message{t: t, buffer: b, peer: peer}
	if f.address == t.functions.Irecv.address {
		m.into = buf
	} else {
		t.count(len(buf))
		view[int](b.data)[0] = len(buf)
		copy(b.data[lengthSize:], buf)
	}
	m.err = t.begin(b, f, b.address(), uintptr(count), datatype, uintptr(peer), uintptr(tag), t.comm)
	return m
}

func (m *message) Wait() (int, error) {
	if m.err != nil {
		return 0, m.err
	}
	defer m.t.put(m.buffer)
	if err := m.t.wait(m.buffer, m.peer); errors.Is(err, errTruncated) {
		return math.MaxInt, nil
	} else if err != nil {
		return 0, err
	}
	length := view[int](m.buffer.data)[0]
	if length <= len(m.into) {
		copy(m.into, m.buffer.data[lengthSize:lengthSize+length])
	}
	return length, nil
}
