package comm

import (
	"cmp"
	"fmt"
	"slices"
)

// moving describes a collective call that moves elements of type T, and checks its arguments.
func moving[T any](c *Comm, op string, count, root int, reduction Op) call {
	e := elementOf[T]()
	k := call{op: op, element: e, count: count, root: root, reduction: reduction, err: e.err}
	if root != absent {
		k.err = cmp.Or(k.err, c.checkRank(op, root))
	}
	if reduction != absent && (reduction < Sum || reduction > Max) {
		k.err = fmt.Errorf("comm: %s: %v is not Sum, Min or Max", op, reduction)
	}
	return k
}

func (c *Comm) checkRank(op string, rank int) error {
	if rank < 0 || rank >= c.size {
		return fmt.Errorf("comm: %s: there is no rank %d among %d", op, rank, c.size)
	}
	return nil
}

func (c *Comm) checkParts(op string, parts int) error {
	if parts != c.size {
		return fmt.Errorf("comm: %s: %d parts for %d ranks", op, parts, c.size)
	}
	return nil
}

// Bcast copies root's buf into that of every other rank. The lengths must be equal.
func Bcast[T any](c *Comm, buf []T, root int) error {
	_, err := c.broadcast(moving[T](c, "Bcast", len(buf), root, absent), toBytes(buf))
	return err
}

// BcastSlice returns root's data on every rank. The others need not know its length, and their data is ignored.
func BcastSlice[T any](c *Comm, data []T, root int) ([]T, error) {
	b, err := c.broadcast(moving[T](c, "BcastSlice", absent, root, absent), toBytes(data))
	if err != nil {
		return nil, err
	}
	return fromBytes[T](b), nil
}

// broadcast lets the length ride on the exchange, and the data too if they fit.
func (c *Comm) broadcast(k call, buf []byte) ([]byte, error) {
	if c.size == 1 {
		return buf, c.begin(k, nil)
	}
	h := &c.mine
	clear(h.body[:])
	inline := h.bytes()[8:]
	if c.rank == k.root {
		h.body[0] = len(buf)
		copy(inline, buf)
	}
	if err := c.begin(k, mergeBits); err != nil {
		return nil, err
	}
	if c.rank != k.root && k.count == absent {
		buf = make([]byte, h.body[0])
	}
	if len(buf) > len(inline) {
		return buf, c.transport.Bcast(buf, k.root)
	}
	if c.rank != k.root {
		copy(buf, inline)
	}
	return buf, nil
}

// Reduce combines the ranks' buffers, element by element, into root's. The others are left alone.
func Reduce[T Number](c *Comm, buf []T, op Op, root int) error {
	return c.reduce(moving[T](c, "Reduce", len(buf), root, op), toBytes(buf), root)
}

// Allreduce combines the ranks' buffers, element by element, into every one of them.
func Allreduce[T Number](c *Comm, buf []T, op Op) error {
	return c.reduce(moving[T](c, "Allreduce", len(buf), absent, op), toBytes(buf), AllRanks)
}

func (c *Comm) reduce(k call, buf []byte, root int) error {
	r, n := Reduction{k.reduction, k.element.kind}, len(buf)
	if c.size == 1 || n > bodySize {
		if err := c.begin(k, nil); err != nil || c.size == 1 {
			return err
		}
		return c.transport.Reduce(buf, r, root)
	}
	copy(c.mine.bytes(), buf)
	err := c.begin(k, func(dst, src *Header) { r.apply(dst.bytes(), src.bytes()[:n]) })
	if err == nil && (root == AllRanks || root == c.rank) {
		copy(buf, c.mine.bytes())
	}
	return err
}

// Scan replaces buf with the combination of the buffers of ranks 0 to this one.
func Scan[T Number](c *Comm, buf []T, op Op) error {
	return c.scan(moving[T](c, "Scan", len(buf), absent, op), toBytes(buf), false)
}

// Exscan replaces buf with the combination of the buffers of all lower ranks. Rank 0 gets zeros.
func Exscan[T Number](c *Comm, buf []T, op Op) error {
	return c.scan(moving[T](c, "Exscan", len(buf), absent, op), toBytes(buf), true)
}

func (c *Comm) scan(k call, buf []byte, exclusive bool) error {
	err := c.begin(k, nil)
	if err == nil && c.size > 1 {
		err = c.transport.Scan(buf, Reduction{k.reduction, k.element.kind}, exclusive)
	}
	if err == nil && exclusive && c.rank == 0 {
		clear(buf)
	}
	return err
}

// Gather returns every rank's slice, in rank order, on root, and nil elsewhere. Lengths may differ.
func Gather[T any](c *Comm, mine []T, root int) ([][]T, error) {
	return gather(c, moving[T](c, "Gather", absent, root, absent), mine, root)
}

// Allgather returns every rank's slice, in rank order. Lengths may differ.
func Allgather[T any](c *Comm, mine []T) ([][]T, error) {
	return gather(c, moving[T](c, "Allgather", absent, absent, absent), mine, AllRanks)
}

func gather[T any](c *Comm, k call, mine []T, root int) ([][]T, error) {
	if err := c.begin(k, nil); err != nil {
		return nil, err
	}
	parts, err := c.transport.Gather(toBytes(mine), root)
	return mapSlice(parts, fromBytes[T]), err
}

// Scatter returns, on each rank i, root's parts[i]. Lengths may differ. Only root's parts are used.
func Scatter[T any](c *Comm, parts [][]T, root int) ([]T, error) {
	k := moving[T](c, "Scatter", absent, root, absent)
	if c.rank == root {
		k.err = cmp.Or(k.err, c.checkParts(k.op, len(parts)))
	}
	if err := c.begin(k, nil); err != nil {
		return nil, err
	}
	mine, err := c.transport.Scatter(mapSlice(parts, toBytes[T]), root)
	return fromBytes[T](mine), err
}

// Alltoall sends to[i] to rank i, and returns what each rank sent to this one. Lengths may differ.
// Where most would be empty, Sparse is cheaper.
func Alltoall[T any](c *Comm, to [][]T) ([][]T, error) {
	k := moving[T](c, "Alltoall", absent, absent, absent)
	k.err = cmp.Or(k.err, c.checkParts(k.op, len(to)))
	if err := c.begin(k, nil); err != nil {
		return nil, err
	}
	from, err := c.transport.Alltoall(mapSlice(to, toBytes[T]))
	return mapSlice(from, fromBytes[T]), err
}

// Message is data for, or from, a rank.
type Message[T any] struct {
	Rank int
	Data []T
}

// Sparse is collective. It delivers each message to its Rank, which need not expect it and may be
// the sender, and returns copies of those for this rank, sorted by sender. Messages from one sender
// keep their order. A rank's cost grows with its own messages and the logarithm of Size.
func Sparse[T any](c *Comm, to []Message[T]) ([]Message[T], error) {
	k := moving[T](c, "Sparse", absent, absent, absent)
	for _, m := range to {
		k.err = cmp.Or(k.err, c.checkRank(k.op, m.Rank))
	}
	if err := c.begin(k, nil); err != nil {
		return nil, err
	}
	from, err := c.transport.Sparse(mapSlice(to, func(m Message[T]) Message[byte] {
		c.traceMessage("Sparse", m.Rank, 0, len(m.Data)*sizeOf[T]())
		return Message[byte]{m.Rank, toBytes(m.Data)}
	}))
	slices.SortStableFunc(from, func(a, b Message[byte]) int { return a.Rank - b.Rank })
	return mapSlice(from, func(m Message[byte]) Message[T] { // with its capacity, so that it can be recycled
		return Message[T]{m.Rank, fromBytes[T](m.Data[:cap(m.Data)])[:len(m.Data)/max(sizeOf[T](), 1)]}
	}), err
}
