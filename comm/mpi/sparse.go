//go:build linux && (amd64 || arm64) && !android

package mpi

import (
	"bytes"
	"cmp"
	"unsafe"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/recycle"
)

// peek reports whether a message with a tag has arrived, and describes it in b's status.
func (t *transport) peek(b *buffer, tag int) (found bool, err error) {
	args := append(b.args[:0], uintptr(t.anySource), uintptr(tag), t.comm, uintptr(unsafe.Pointer(&b.flag)), uintptr(unsafe.Pointer(&b.status)))
	err = t.fatal(t.call(t.Iprobe, args...))
	return err == nil && b.flag != 0, err
}

// probe receives a message with probedTag, if one has arrived. Such messages are under 2 GiB, and
// one goroutine at a time looks for them.
func (t *transport) probe() (m comm.Message[byte], ok bool, err error) {
	b, err := t.get(0)
	if err != nil {
		return m, false, err
	}
	defer t.put(b)
	if found, err := t.peek(b, probedTag); !found {
		return m, false, err
	}
	count, err := t.create(t.Get_count, uintptr(unsafe.Pointer(&b.status)), t.byteType)
	if err != nil {
		return m, false, t.fatal(err)
	}
	m.Rank, m.Data = int(b.status[t.sourceField]), recycle.Get(int(count)-lengthSize)
	receive := t.post(t.functions.Irecv, m.Data, m.Rank, probedTag)
	receive.peer = comm.NoRank
	_, err = receive.Wait()
	return m, err == nil, err
}

// Sparse is the nonblocking consensus of Hoefler, Siebert and Lumsdaine: a rank joins a barrier once
// its own messages have been received, and receives until the barrier ends.
//
// A message goes as pieces of pieceSize, of which the last is shorter, even if that leaves it empty.
func (t *transport) Sparse(to []comm.Message[byte]) ([]comm.Message[byte], error) {
	barrier, err := t.get(0)
	if err != nil {
		return nil, err
	}
	defer t.put(barrier)
	out := outbox{t: t, waiting: to}
	in := inbox{partial: map[int][][]byte{}}
	var p pacer
	for joined := false; ; {
		piece, arrived, err := t.probe()
		var done bool
		switch {
		case err != nil:
		case arrived:
			in.add(piece)
			p = pacer{}
			continue
		case joined:
			done, err = t.test(barrier)
		default:
			if joined, err = out.advance(&p); joined {
				t.count(0)
				err = t.begin(barrier, t.Ibarrier, t.comm)
			}
		}
		if err == nil && done {
			return in.whole, nil
		}
		if err := cmp.Or(err, t.pause(&p)); err != nil {
			return nil, err
		}
	}
}

// outbox sends messages with about pieceSize bytes on their way at a time.
type outbox struct {
	t       *transport
	waiting []comm.Message[byte]
	offset  int // in waiting[0]
	flying  []*buffer
	bytes   int // in flying
}

// advance does what it can without waiting, and reports whether every message has been received.
func (o *outbox) advance(p *pacer) (finished bool, err error) {
	for len(o.waiting) > 0 && o.bytes < pieceSize {
		next := o.waiting[0]
		piece := next.Data[o.offset:min(o.offset+pieceSize, len(next.Data))]
		if o.offset += len(piece); len(piece) < pieceSize {
			o.waiting, o.offset = o.waiting[1:], 0
		}
		m := o.t.post(o.t.Issend, piece, next.Rank, probedTag)
		if m.err != nil {
			return false, m.err
		}
		o.flying, o.bytes = append(o.flying, m.buffer), o.bytes+len(m.buffer.data)
	}
	for len(o.flying) > 0 {
		b := o.flying[0]
		if done, err := o.t.test(b); !done || err != nil {
			return false, err
		}
		o.flying, o.bytes, *p = o.flying[1:], o.bytes-len(b.data), pacer{}
		o.t.put(b)
	}
	return len(o.waiting) == 0, nil
}

// inbox puts messages together from their pieces.
type inbox struct {
	whole   []comm.Message[byte]
	partial map[int][][]byte // by sender
}

func (in *inbox) add(piece comm.Message[byte]) {
	earlier := in.partial[piece.Rank]
	if len(piece.Data) == pieceSize {
		in.partial[piece.Rank] = append(earlier, piece.Data)
		return
	}
	if earlier != nil {
		piece.Data = bytes.Join(append(earlier, piece.Data), nil)
		delete(in.partial, piece.Rank)
	}
	in.whole = append(in.whole, piece)
}
