package comm

import (
	"bytes"
	"runtime"
	"sync/atomic"
)

const (
	collectiveTag = -1
	// eagerLimit is the longest message that Isend copies rather than lends.
	eagerLimit = 4 << 10
)

type envelope struct{ from, tag int }

// queue holds messages that wait for a receive, or receives that wait for a message; never both.
type queue struct{ head, tail *parcel }

// parcel is one side of a message between goroutine ranks.
type parcel struct {
	owner     *member // who waits for it
	peer, tag int
	buf       []byte
	receives  bool
	adopts    bool // a receive that takes the message's buffer instead of a copy
	length    int

	next    *parcel
	claimed atomic.Bool // by the other side, or by the owner giving up
	done    atomic.Uint64
	event
}

// match completes p with the oldest parcel of the other kind in m's mailbox, and reports whether
// there was one. If not, and enqueue is set, p waits there.
func (m *member) match(p *parcel, from int, enqueue bool) bool {
	key := envelope{from, p.tag}
	m.mu.Lock()
	q := m.queues[key]
	other := q.head
	switch {
	case other != nil && other.receives != p.receives:
		if q.head = other.next; q.head == nil {
			delete(m.queues, key)
		} else {
			m.queues[key] = q
		}
	case !enqueue:
		other = nil
	case other == nil:
		if m.queues == nil {
			m.queues = map[envelope]queue{}
		}
		m.queues[key] = queue{p, p}
	default:
		q.tail.next, other = p, nil
		m.queues[key] = queue{q.head, p}
	}
	m.mu.Unlock()
	if other == nil || other.claimed.Swap(true) {
		return false
	}
	message, receive := p, other
	if p.receives {
		message, receive = other, p
	}
	if receive.length = len(message.buf); receive.adopts {
		receive.buf = message.buf
	} else if len(message.buf) <= len(receive.buf) {
		copy(receive.buf, message.buf)
	}
	p.done.Store(1)
	other.done.Store(1)
	other.signal()
	return true
}

func (p *parcel) Wait() (int, error) {
	if p.done.Load() == 1 {
		return p.length, nil
	}
	p.wake = make(chan struct{}, 1)
	err := p.owner.await(&p.done, 1, &p.event, p.peer, p.tag == collectiveTag)
	if err != nil && !p.claimed.Swap(true) {
		return 0, err
	}
	for p.done.Load() != 1 { // the other side is still copying, so the buffer cannot be given back
		runtime.Gosched()
	}
	return p.length, nil
}

// message returns a parcel for buf, and the member whose mailbox it is for.
func (m *member) message(buf []byte, to, tag int) (*parcel, *member) {
	m.count(len(buf))
	return &parcel{owner: m, peer: to, tag: tag, buf: buf, length: len(buf)}, &m.group.members[to]
}

func (m *member) Send(buf []byte, to, tag int) error {
	p, receiver := m.message(buf, to, tag)
	if !receiver.match(p, m.rank, false) {
		p.buf = bytes.Clone(buf)
		receiver.match(p, m.rank, true)
	}
	return nil
}

// sent is a message of this length whose buffer is already free.
type sent int

func (n sent) Wait() (int, error) { return int(n), nil }

func (m *member) Isend(buf []byte, to, tag int) Pending {
	if len(buf) <= eagerLimit {
		_ = m.Send(buf, to, tag) // it cannot fail
		return sent(len(buf))
	}
	p, receiver := m.message(buf, to, tag)
	receiver.match(p, m.rank, true)
	return p
}

func (m *member) Irecv(buf []byte, from, tag int) Pending {
	p := &parcel{owner: m, peer: from, tag: tag, buf: buf, receives: true}
	m.match(p, from, true)
	return p
}

// give sends a buffer that the sender is done with, to a rank that calls adopt.
func (m *member) give(buf []byte, to int) {
	p, receiver := m.message(buf, to, collectiveTag)
	receiver.match(p, m.rank, true)
}

// adopt receives what give sent, whatever its length.
func (m *member) adopt(from int) ([]byte, error) {
	p := &parcel{owner: m, peer: from, tag: collectiveTag, receives: true, adopts: true}
	m.match(p, from, true)
	if _, err := p.Wait(); err != nil {
		return nil, err
	}
	return p.buf, nil
}
