package comm

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unsafe"
)

// The bits of Header.flags.
const (
	flagDiffers  = 1 << iota // two ranks brought different digests
	flagReturned             // some rank's function has returned
)

// maxValues is how many sums, and how many maxima, Agree takes.
const maxValues = 4

// A merger combines the body of src into that of dst. It must be commutative.
type merger func(dst, src *Header)

func (h *Header) bytes() []byte { return toBytes(h.body[:]) }

// mergeValues adds up the first maxValues words, and keeps the larger of each of the next.
func mergeValues(dst, src *Header) {
	for i := range maxValues {
		dst.body[i] += src.body[i]
		dst.body[maxValues+i] = max(dst.body[maxValues+i], src.body[maxValues+i])
	}
}

// mergeBits spreads a body that is zero on all ranks but one.
func mergeBits(dst, src *Header) {
	for i := range dst.body {
		dst.body[i] |= src.body[i]
	}
}

// Record notes a call that all ranks must make alike but that does not communicate, with a digest
// of its arguments and its outcome. The same failure on every rank is agreement; any other
// difference makes the next collective call ErrMismatch, naming the first call that differs.
func (c *Comm) Record(op, object string, digest uint64, err error) {
	c.Mention(op, object, mixString(digest, object), err)
}

// Mention is Record for an object that ranks may know by different names. The name is only shown,
// so digest has to tell the object from others.
func (c *Comm) Mention(op, object string, digest uint64, err error) {
	if c.trace != nil {
		c.trace.Info("record", "op", op, "object", object, "err", err)
	}
	if c.size == 1 {
		return
	}
	c.digest = mix(mixString(c.digest, op), digest)
	if err != nil {
		c.digest = mixString(c.digest, err.Error())
	}
	c.recorded = append(c.recorded, record{op, object, err, c.digest})
}

// Agree is collective. It checks that all ranks are making the call named by op and object, and have
// recorded the same calls before it, and replaces sums and maxes (up to 4 each) with their sums and
// maxima over the ranks.
//
// If any rank passes an error, all return one that names the lowest such rank and its cause, and
// sums and maxes are left alone. The Comm stays usable. A lone rank gets its error back unchanged.
func (c *Comm) Agree(op, object string, err error, sums, maxes []int) error {
	if len(sums) > maxValues || len(maxes) > maxValues {
		err = fmt.Errorf("comm: Agree: %d sums and %d maxima, but it takes %d of each", len(sums), len(maxes), maxValues)
	}
	k := call{op: op, object: object, err: err, values: len(sums)<<32 | len(maxes)}
	if c.size == 1 {
		return c.begin(k, nil)
	}
	body := &c.mine.body
	copy(body[:maxValues], sums)
	copy(body[maxValues:], maxes)
	if err := c.begin(k, mergeValues); err != nil {
		return err
	}
	copy(sums, body[:])
	copy(maxes, body[maxValues:])
	return nil
}

// begin is the exchange that opens every collective call. If merge is not nil, a payload rides on
// it in c.mine.body. A lone rank touches no unguarded state, so its goroutines need not take turns.
func (c *Comm) begin(k call, merge merger) error {
	if c.trace != nil {
		c.trace.Info("call", "op", k.String(), "epoch", c.Epoch(), "err", k.err)
	}
	defer c.epoch.Add(1)
	if c.size == 1 && k.err != nil {
		return k.err
	}
	if err := c.usable(); err != nil || c.size == 1 {
		return err
	}
	h, digest := &c.mine, k.mixInto(c.digest)
	h.digest, h.failed, h.flags = digest, maxInt32, 0
	if k.err != nil {
		h.failed = int32(c.rank)
	}
	if k.last {
		h.flags = flagReturned
	}
	err := c.exchange(merge)
	switch {
	case err != nil:
	case h.flags&flagDiffers != 0:
		err = c.mismatch(record{op: k.String(), err: k.err, digest: digest})
	case h.failed != maxInt32:
		err = c.failure(int(h.failed), k.err)
	}
	if len(c.recorded) > 0 {
		clear(c.recorded)
		c.recorded, c.digest = c.recorded[:0], 0
	}
	return err
}

// span returns how many ranks, starting with rank, its subtree of a binomial tree has room for. Its
// children are rank+1, rank+2, rank+4 and so on below rank+span, and its parent is rank-span.
func span(rank, size int) int {
	if rank == 0 {
		return 1 << bits.Len(uint(size-1))
	}
	return rank & -rank
}

// exchange reduces c.mine over all ranks: up two binomial trees, across between their roots, and
// down again. That is 2(P-1) messages in all, at most log P for a rank, and a single hop for two ranks.
func (c *Comm) exchange(merge merger) error {
	t, half := c.transport, span(0, c.size)/2
	width := min(span(c.rank, c.size), half)
	for step := 1; step < width && c.rank+step < c.size; step *= 2 {
		if err := c.absorb(c.rank+step, merge); err != nil {
			return err
		}
	}
	parent := c.rank ^ width
	err := t.Post(&c.mine, parent)
	if err != nil {
		return err
	}
	if width == half {
		err = c.absorb(parent, merge)
	} else {
		err = t.Take(&c.mine, parent)
	}
	for step := width / 2; step > 0 && err == nil; step /= 2 {
		if c.rank+step < c.size {
			err = t.Post(&c.mine, c.rank+step)
		}
	}
	return err
}

func (c *Comm) absorb(from int, merge merger) error {
	h, peer := &c.mine, &c.peer
	if err := c.transport.Take(peer, from); err != nil {
		return err
	}
	h.flags |= peer.flags
	h.failed = min(h.failed, peer.failed)
	if h.digest != peer.digest {
		h.flags |= flagDiffers
	}
	if merge != nil && h.flags&flagDiffers == 0 && h.failed == maxInt32 {
		merge(h, peer)
	}
	return nil
}

// mix folds a word into a digest. Unlike hash/maphash, it gives the same result in every process.
func mix(digest, word uint64) uint64 {
	hi, lo := bits.Mul64(digest^word^0x2d358dccaa6c78a5, 0x9e3779b97f4a7c15)
	return hi ^ lo + digest
}

func mixString(digest uint64, s string) uint64 {
	b := unsafe.Slice(unsafe.StringData(s), len(s))
	if len(b) >= 8 {
		last := binary.LittleEndian.Uint64(b[len(b)-8:])
		for digest += uint64(len(b)); len(b) > 8; b = b[8:] {
			digest = mix(digest, binary.LittleEndian.Uint64(b))
		}
		return mix(digest, last)
	}
	tail := uint64(1)
	for _, c := range b {
		tail = tail<<8 | uint64(c)
	}
	return mix(digest, tail)
}
