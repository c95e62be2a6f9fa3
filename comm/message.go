package comm

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/h5/h5/internal/errs"
)

// NoRank is the neighbour beyond the edge of a grid. Sending to it, or receiving from it, does nothing.
const NoRank = -1

// maxTag leaves a transport some tags of its own.
const maxTag = maxInt32 - 8

// Send sends a copy of buf to a rank, without waiting for it to be received. Messages from one rank
// with one tag arrive in order. Tags are not negative; every MPI library takes them up to 32,000.
func Send[T any](c *Comm, buf []T, to, tag int) error {
	if err := checkMessage[T](c, "Send", len(buf), to, tag); err != nil || to == NoRank {
		return err
	}
	return c.transport.Send(toBytes(buf), to, tag)
}

// Recv waits for a message with the given sender and tag, and returns how many elements it put in
// buf. A message that is longer than buf is lost, and is ErrMismatch.
func Recv[T any](c *Comm, buf []T, from, tag int) (int, error) {
	return Irecv(c, buf, from, tag).Wait()
}

// Isend starts to send buf, which must not change until Wait returns. Unlike Send it need not keep
// a copy, so Wait may last until the message is received.
func Isend[T any](c *Comm, buf []T, to, tag int) *Request {
	return start(c, "Isend", Transport.Isend, buf, to, tag)
}

// Irecv starts to receive into buf, which must be left alone until Wait returns.
func Irecv[T any](c *Comm, buf []T, from, tag int) *Request {
	return start(c, "Recv", Transport.Irecv, buf, from, tag)
}

func start[T any](c *Comm, op string, post func(Transport, []byte, int, int) Pending, buf []T, peer, tag int) *Request {
	r := &Request{peer: peer, tag: tag, room: len(buf), elemSize: sizeOf[T]()}
	if r.err = checkMessage[T](c, op, len(buf), peer, tag); r.err == nil && peer != NoRank {
		r.pending = post(c.transport, toBytes(buf), peer, tag)
	}
	return r
}

func checkMessage[T any](c *Comm, op string, count, peer, tag int) error {
	c.traceMessage(op, peer, tag, count*sizeOf[T]())
	if tag < 0 || tag > maxTag {
		return fmt.Errorf("comm: %s: tag %d is not between 0 and %d", op, tag, maxTag)
	}
	err := cmp.Or(elementOf[T]().err, c.usable())
	if err == nil && peer != NoRank {
		err = c.checkRank(op, peer)
	}
	return err
}

func (c *Comm) traceMessage(op string, peer, tag, bytes int) {
	if c.trace != nil {
		c.trace.Info("message", "op", op, "peer", peer, "tag", tag, "bytes", bytes)
	}
}

// Request is a send or receive in progress. Every Request must be waited for.
type Request struct {
	pending                   Pending
	peer, tag, room, elemSize int

	once  sync.Once
	count int
	err   error
}

// Wait blocks until the buffer is the caller's again, and returns the number of elements moved.
// Calling it again gives the same result.
func (r *Request) Wait() (int, error) {
	r.once.Do(func() {
		if r.pending == nil {
			return
		}
		bytes, err := r.pending.Wait()
		switch {
		case err != nil:
			r.err = err
		case bytes > r.room*r.elemSize:
			r.err = r.misfit("is longer than the buffer of %d elements", r.room)
		case bytes%r.elemSize != 0:
			r.err = r.misfit("is not made of %d-byte elements", r.elemSize)
		default:
			r.count = bytes / r.elemSize
		}
	})
	return r.count, r.err
}

func (r *Request) misfit(problem string, n int) error {
	return errs.New(ErrMismatch, "comm: Recv: the message from rank %d with tag %d "+problem, r.peer, r.tag, n)
}

// WaitAll waits for all the requests, and returns the first of their errors.
func WaitAll(requests ...*Request) error {
	var first error
	for _, r := range requests {
		_, err := r.Wait()
		first = cmp.Or(first, err)
	}
	return first
}
