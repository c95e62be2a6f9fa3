package comm

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/h5/h5/internal/recycle"
)

// The collectives of goroutine ranks. They pass messages as ranks on a network would, along
// binomial trees, so that their counts of messages and bytes say something about a cluster.

// tree is a rank's place in the binomial tree with a given root.
type tree struct {
	root, size int
	offset     int // from the root
	span       int
}

func (m *member) tree(root int) tree {
	size := m.Size()
	offset := (m.rank - root + size) % size
	return tree{root, size, offset, span(offset, size)}
}

func (t tree) parent() int { return (t.root + t.offset - t.span) % t.size }

// children returns the ranks below this one, smallest subtree first: child i heads up to 1<<i ranks.
func (t tree) children() []int {
	var ranks []int
	for step := 1; step < t.span && t.offset+step < t.size; step *= 2 {
		ranks = append(ranks, (t.root+t.offset+step)%t.size)
	}
	return ranks
}

func (m *member) Bcast(buf []byte, root int) error {
	t := m.tree(root)
	if m.rank != root {
		if _, err := m.Irecv(buf, t.parent(), collectiveTag).Wait(); err != nil {
			return err
		}
	}
	var sends []Pending
	for _, child := range slices.Backward(t.children()) {
		sends = append(sends, m.Isend(buf, child, collectiveTag))
	}
	var first error
	for _, send := range sends {
		_, err := send.Wait()
		first = cmp.Or(first, err)
	}
	return first
}

func (m *member) Reduce(buf []byte, r Reduction, root int) error {
	t, total := m.tree(max(root, 0)), buf
	if t.offset != 0 {
		total = bytes.Clone(buf)
	}
	for _, child := range t.children() {
		partial, err := m.adopt(child)
		if err != nil {
			return err
		}
		r.apply(total, partial)
	}
	if t.offset != 0 {
		m.give(total, t.parent())
	}
	if root == AllRanks {
		return m.Bcast(buf, 0)
	}
	return nil
}

// Scan doubles, at each step, the number of ranks that a rank's running total covers.
func (m *member) Scan(buf []byte, r Reduction, exclusive bool) error {
	total := buf
	if exclusive {
		total = bytes.Clone(buf)
	}
	for step := 1; step < m.Size(); step *= 2 {
		if m.rank+step < m.Size() {
			m.give(bytes.Clone(total), m.rank+step)
		}
		if m.rank < step {
			continue
		}
		lower, err := m.adopt(m.rank - step)
		if err != nil {
			return err
		}
		r.apply(total, lower)
		if exclusive && step == 1 {
			copy(buf, lower)
		} else if exclusive {
			r.apply(buf, lower)
		}
	}
	return nil
}

// frame joins parts, each after its length and padded to keep the next aligned.
func frame(parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += framedSize(len(part))
	}
	framed := make([]byte, size)
	rest := framed
	for _, part := range parts {
		binary.NativeEndian.PutUint64(rest, uint64(len(part)))
		copy(rest[8:], part)
		rest = rest[framedSize(len(part)):]
	}
	return framed
}

func framedSize(n int) int { return 8 + (n+7)&^7 }

func unframe(parts [][]byte, framed []byte) [][]byte {
	for len(framed) > 0 {
		n := int(binary.NativeEndian.Uint64(framed))
		parts = append(parts, framed[8:8+n:8+n])
		framed = framed[framedSize(n):]
	}
	return parts
}

func rotate(parts [][]byte, by int) [][]byte { return slices.Concat(parts[by:], parts[:by]) }

func (m *member) Gather(mine []byte, root int) ([][]byte, error) {
	t, parts := m.tree(max(root, 0)), [][]byte{mine}
	for _, child := range t.children() {
		framed, err := m.adopt(child)
		if err != nil {
			return nil, err
		}
		parts = unframe(parts, framed)
	}
	if t.offset != 0 {
		m.give(frame(parts...), t.parent())
	}
	switch root {
	case m.rank:
		parts[0] = bytes.Clone(mine)
		return rotate(parts, t.size-root), nil
	case AllRanks:
		return m.spreadParts(t, parts)
	}
	return nil, nil
}

// spreadParts gives every rank its own copy of the root's parts.
func (m *member) spreadParts(t tree, parts [][]byte) (_ [][]byte, err error) {
	var framed []byte
	if t.offset == 0 {
		framed = frame(parts...)
	} else if framed, err = m.adopt(t.parent()); err != nil {
		return nil, err
	}
	for _, child := range slices.Backward(t.children()) {
		m.give(bytes.Clone(framed), child)
	}
	return unframe(make([][]byte, 0, t.size), framed), nil
}

func (m *member) Scatter(parts [][]byte, root int) ([]byte, error) {
	t := m.tree(root)
	if m.rank == root {
		parts = rotate(parts, root)
	} else {
		framed, err := m.adopt(t.parent())
		if err != nil {
			return nil, err
		}
		parts = unframe(nil, framed)
	}
	for i, child := range slices.Backward(t.children()) {
		m.give(frame(parts[1<<i:min(2<<i, len(parts))]...), child)
	}
	return bytes.Clone(parts[0]), nil
}

func (m *member) Alltoall(to [][]byte) ([][]byte, error) {
	var messages []Message[byte]
	for rank, data := range to {
		if len(data) > 0 {
			messages = append(messages, Message[byte]{rank, data})
		}
	}
	messages, err := m.Sparse(messages)
	if err != nil {
		return nil, err
	}
	from := make([][]byte, len(to))
	for _, message := range messages {
		from[message.Rank] = message.Data
	}
	return from, nil
}

// Sparse needs no counts: once all ranks have delivered and met, whatever has arrived is all there
// is. The exchange that opens the next call keeps its messages from arriving too soon.
func (m *member) Sparse(to []Message[byte]) ([]Message[byte], error) {
	for _, message := range to {
		m.count(len(message.Data))
		receiver, data := &m.group.members[message.Rank], recycle.Clone(message.Data)
		receiver.mu.Lock()
		receiver.arrived = append(receiver.arrived, Message[byte]{m.rank, data})
		receiver.mu.Unlock()
	}
	if err := m.meet(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	arrived := m.arrived
	m.arrived = nil
	return arrived, nil
}

// meet is a barrier.
func (m *member) meet() error {
	if m.Size() == 1 {
		return nil
	}
	bare := Comm{transport: m, rank: m.rank, size: m.Size()}
	return bare.exchange(nil)
}

// Split has rank 0 sort the ranks and make the address books.
func (m *member) Split(color, key int) (Transport, error) {
	choices, err := m.Gather(toBytes([]int{color, key}), 0)
	if err != nil {
		return nil, err
	}
	if m.rank == 0 {
		m.group.divide(mapSlice(choices, fromBytes[int]))
	}
	if err := m.Bcast(nil, 0); err != nil || color < 0 {
		return nil, err
	}
	mine := m.group.split[m.rank]
	m.group.split[m.rank] = nil
	return mine, nil
}

// divide fills g.split, given each rank's color and key.
func (g *group) divide(choices [][]int) {
	byColor := map[int][]int{}
	for rank, choice := range choices {
		if color := choice[0]; color >= 0 {
			byColor[color] = append(byColor[color], rank)
		}
	}
	g.split = make([]*member, len(choices))
	for _, ranks := range byColor {
		slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(choices[a][1], choices[b][1]) })
		child := newGroup(g.job, mapSlice(ranks, func(rank int) *process { return g.members[rank].process }))
		for i, rank := range ranks {
			g.split[rank] = &child.members[i]
		}
	}
}
