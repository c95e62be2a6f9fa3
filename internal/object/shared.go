package object

import (
	"fmt"
	"sync"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
)

// sharedHeaps holds the file's heaps of shared messages, by the type of message.
type sharedHeaps struct {
	mu    sync.Mutex
	heaps map[format.MessageType]*heap.Fractal
}

// contents returns the encoded message that m is or stands for, and, if that is in the header of
// another object, its address.
func (g *Graph) contents(m *message) (data []byte, owner int, err error) {
	if m.flags&flagShared == 0 {
		return m.data, 0, nil
	}
	shared, err := format.DecodeShared(m.data, g.sizes)
	if err != nil {
		return nil, 0, err
	}
	data, err = g.resolve(shared, format.MessageType(m.kind))
	return data, shared.Addr, err
}

// resolve follows a shared message (IV.A.2).
func (g *Graph) resolve(shared format.Shared, t format.MessageType) ([]byte, error) {
	const longestChain = 8
	for range longestChain {
		if shared.InHeap {
			return g.fromSharedHeap(shared.HeapID[:], t)
		}
		owner, err := g.node(shared.Addr)
		if err != nil {
			return nil, fmt.Errorf("shared message: %w", err)
		}
		m := find(owner.messages, t)
		if m == nil {
			return nil, errs.Corrupt("the header at %#x lacks the shared message of type %d", shared.Addr, t)
		}
		if m.flags&flagShared == 0 {
			return m.data, nil
		}
		if shared, err = format.DecodeShared(m.data, g.sizes); err != nil {
			return nil, err
		}
	}
	return nil, errs.Corrupt("shared messages form a cycle at %#x", shared.Addr)
}

func (g *Graph) fromSharedHeap(id []byte, t format.MessageType) ([]byte, error) {
	if t == format.MsgOldFillValue {
		t = format.MsgFillValue
	}
	g.shared.mu.Lock()
	defer g.shared.mu.Unlock()
	if h := g.shared.heaps[t]; h != nil {
		return h.Get(id)
	}
	_, indexes, err := g.sharedIndexes()
	if err != nil {
		return nil, err
	}
	for _, index := range indexes {
		if index.types>>t&1 == 0 {
			continue
		}
		h, err := heap.OpenFractal(g.store, index.heap)
		if err != nil {
			return nil, err
		}
		if g.shared.heaps == nil {
			g.shared.heaps = map[format.MessageType]*heap.Fractal{}
		}
		g.shared.heaps[t] = h
		return h.Get(id)
	}
	return nil, errs.Corrupt("the file has no heap for shared messages of type %d", t)
}

// sharedIndex is one index of the shared message table (III.I).
type sharedIndex struct {
	isTree     bool
	types      int // a bit for each type of message
	listMax    int
	addr, heap int
}

// sharedIndexes reads the shared message table, if the file has one.
func (g *Graph) sharedIndexes() (extent, []sharedIndex, error) {
	const signature = "SMTB"
	m, err := g.extensionMessage(format.MsgSharedTable)
	if m == nil {
		return extent{}, nil, err
	}
	table, err := format.DecodeSharedTable(m.data, g.sizes)
	if err != nil {
		return extent{}, nil, err
	}
	at := extent{table.Addr, len(signature) + table.Indexes*(14+2*g.sizes.Offset) + checksumSize}
	b, err := btree.ReadBlock(g.store, "", "shared message table", at.addr, at.size)
	if err != nil {
		return at, nil, err
	}
	c := format.NewCursor(b, g.sizes)
	if string(c.Bytes(len(signature))) != signature {
		return at, nil, errs.Corrupt("shared message table at %#x: wrong signature", at.addr)
	}
	indexes := make([]sharedIndex, table.Indexes)
	for i := range indexes {
		index := &indexes[i]
		c.Skip(1)
		index.isTree, index.types = c.U8() == 1, c.U16()
		c.Skip(4)
		index.listMax = c.U16()
		c.Skip(4)
		index.addr, index.heap = c.Addr(), c.Addr()
	}
	return at, indexes, c.Err()
}
