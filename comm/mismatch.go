package comm

import (
	"fmt"
	"strings"

	"github.com/h5/h5/comm/internal/wire"
	"github.com/h5/h5/internal/errs"
)

// call is a collective call, with every argument that the ranks must agree on.
type call struct {
	op, object string
	element    *element // nil if no elements move; then count, root and reduction mean nothing
	count      int      // or absent
	root       int      // or absent
	reduction  Op       // or absent
	values     int      // how many sums and maxima Agree was given
	last       bool     // the rank's function has returned
	err        error
}

// absent marks an argument that a call does not have.
const absent = -1 << 62

func (k *call) mixInto(digest uint64) uint64 {
	digest = mix(mixString(mixString(^digest, k.op), k.object), uint64(k.values))
	if k.element != nil {
		for _, word := range [...]uint64{k.element.digest, uint64(k.count), uint64(k.root), uint64(k.reduction)} {
			digest = mix(digest, word)
		}
	}
	return digest
}

func (k *call) String() string {
	if k.element == nil {
		return strings.TrimSpace(k.op + " " + k.object)
	}
	text := k.op
	if k.reduction != absent {
		text += fmt.Sprintf("(%v)", k.reduction)
	}
	text += " of "
	if k.count != absent {
		text += fmt.Sprint(k.count, " ")
	}
	text += k.element.name
	if k.root != absent {
		text += fmt.Sprint(" with root ", k.root)
	}
	return text
}

// record is a call that this rank made since the last exchange.
type record struct {
	op, object string
	err        error
	digest     uint64 // of this call and those before it
}

// account is a record as other ranks are told of it.
type account struct {
	Call string
	Err  *wire.Error
}

// sharedError is an error that all ranks got alike, and that already names the ranks at fault.
type sharedError struct{ error }

func (e sharedError) Unwrap() error { return e.error }

func blame(rank int, err error) error { return sharedError{fmt.Errorf("rank %d: %w", rank, err)} }

// failure gives every rank the error that one rank brought to the exchange.
func (c *Comm) failure(rank int, mine error) error {
	theirs, err := c.hear(rank, record{err: mine})
	switch {
	case err != nil:
		return err
	case rank == c.rank:
		return blame(rank, mine)
	}
	return blame(rank, theirs.Err)
}

// mismatch finds the earliest call in which some rank differs from rank 0, and describes it.
func (c *Comm) mismatch(current record) error {
	fatal := c.mine.flags&flagReturned != 0
	history := append(c.recorded, current)
	reference, err := c.share(toBytes(mapSlice(history, func(r record) uint64 { return r.digest })), 0)
	if err != nil {
		return err
	}
	// Each history ends in a collective call, whose digest matches no recorded one; so ranks that
	// differ do so at an index that both have.
	first := []int{1 << 62} // the index, above the rank
	for i, digest := range fromBytes[uint64](reference) {
		if i < len(history) && digest != history[i].digest {
			first[0] = i<<32 | c.rank
			break
		}
	}
	if err := c.transport.Reduce(toBytes(first), Reduction{Min, elementOf[int]().kind}, AllRanks); err != nil {
		return err
	}
	mine, rank := history[min(first[0]>>32, len(history)-1)], first[0]&maxInt32
	a, err := c.hear(0, mine)
	if err != nil {
		return err
	}
	b, err := c.hear(rank, mine)
	if err != nil {
		return err
	}
	err = sharedError{describe(a, b, rank)}
	c.verdict.Swap(new(verdict)).err.Store(&err)
	if fatal {
		c.transport.Abort(err)
	}
	return err
}

// describe contrasts what rank 0 did with what another rank did.
func describe(a, b account, rank int) error {
	mismatch := func(format string, args ...any) error {
		return errs.New(ErrMismatch, "ranks disagree: "+format, args...)
	}
	switch {
	case a.Err == nil && b.Err == nil && a.Call == b.Call:
		return mismatch("ranks 0 and %d pass different arguments to %s", rank, a.Call)
	case a.Err == nil && b.Err == nil:
		return mismatch("rank 0: %s; rank %d: %s", a.Call, rank, b.Call)
	case a.Err == nil:
		return mismatch("rank 0: %s; rank %d: %s failed: %w", a.Call, rank, b.Call, b.Err)
	case b.Err == nil:
		return mismatch("rank 0: %s failed: %w; rank %d: %s", a.Call, a.Err, rank, b.Call)
	}
	return mismatch("rank 0: %s failed: %w; rank %d: %s failed: %w", a.Call, a.Err, rank, b.Call, b.Err)
}

// hear gives every rank the record that root passes.
func (c *Comm) hear(root int, mine record) (account, error) {
	var a account
	var encoded []byte
	if c.rank == root {
		a.Call = strings.TrimSpace(mine.op + " " + mine.object)
		if mine.err != nil {
			a.Err = wire.Pack(mine.err)
		}
		encoded = wire.Encode(a)
	}
	encoded, err := c.share(encoded, root)
	if err == nil {
		err = wire.Decode(encoded, &a)
	}
	return a, err
}

// share broadcasts bytes of a length that only root knows, with no opening exchange.
func (c *Comm) share(data []byte, root int) ([]byte, error) {
	length := []int{len(data)}
	if err := c.transport.Bcast(toBytes(length), root); err != nil {
		return nil, err
	}
	if c.rank != root {
		data = make([]byte, length[0])
	}
	return data, c.transport.Bcast(data, root)
}
