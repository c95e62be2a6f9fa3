package object

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/heap"
)

// droppedValue is what a replaced or removed attribute held, if that points into the global heap.
type droppedValue struct {
	t        dtype.Type
	data     []byte
	doubtful bool // it may be damaged unnoticed
}

// ownsHeap reports whether values of t have heap objects to themselves. Those with references are
// left out, since programs copy them, and so share the heap objects behind them.
func ownsHeap(t dtype.Type) bool { return dtype.HasHeap(t) && !dtype.HasRefs(t) }

// dropValue notes the end of an attribute, if there is one.
func (n *Node) dropValue(e *entry) error {
	if e.raw == nil {
		return nil
	}
	a, err := n.decodeAttribute(e)
	if storageFailed(err) {
		return err
	}
	if g := n.g; err == nil && ownsHeap(a.Type) {
		g.dropped = append(g.dropped, droppedValue{a.Type, a.Data, !e.pending && !n.fresh && n.unchecked(a.Type)})
		g.drops.Add(1)
	}
	return nil
}

// Drops counts the variable-length values of attributes that have been replaced or removed. While
// it stays the same, the heap IDs in an attribute that was looked up are good.
func (g *Graph) Drops() int { return int(g.drops.Load()) }

// heapIDs lists the heap objects of a value, once each, as far as they can be read.
func heapIDs(reader *heap.GlobalReader, t dtype.Type, data []byte) (ids []heapID, err error) {
	known := map[heapID]bool{}
	var collect func(field []byte, index int, elem dtype.Type) error
	collect = func(field []byte, index int, elem dtype.Type) error {
		id := heapID{int(binary.LittleEndian.Uint64(field)), index}
		if known[id] {
			return nil
		}
		if known[id], ids = true, append(ids, id); elem == nil || !dtype.HasHeap(elem) {
			return nil
		}
		nested, err := reader.Get(id.addr, index)
		if err != nil {
			return err
		}
		return convert.EachHeapID(elem, nested, collect)
	}
	if err := convert.EachHeapID(t, data, collect); storageFailed(err) {
		return nil, err
	}
	return ids, nil
}

// droppedIDs lists the heap objects that the dropped values leave without an owner.
func (g *Graph) droppedIDs(reader *heap.GlobalReader) (all []heapID, err error) {
	var doubtful [][]heapID
	for _, v := range g.dropped {
		ids, err := heapIDs(reader, v.t, v.data)
		switch {
		case err != nil:
			return nil, err
		case v.doubtful && !g.census.soleOwner(ids):
			doubtful = append(doubtful, ids)
		default:
			all = append(all, ids...)
		}
	}
	g.census.doubted += len(doubtful)
	if err := g.census.take(g); err != nil {
		return nil, err
	}
	for _, ids := range doubtful {
		if g.census.soleOwner(ids) {
			all = append(all, ids...)
		}
	}
	return all, nil
}

// freeValues gives up the heap objects of the dropped values.
func (c *commit) freeValues() error {
	if len(c.g.dropped) == 0 {
		return nil
	}
	reader, dead := heap.NewGlobalReader(c.store), map[int]map[int]bool{}
	ids, err := c.g.droppedIDs(reader)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if dead[id.addr] == nil {
			dead[id.addr] = map[int]bool{}
		}
		dead[id.addr][id.index] = true
	}
	for _, addr := range slices.Sorted(maps.Keys(dead)) {
		size, err := reader.Bury(addr, dead[addr])
		if err != nil {
			return err
		}
		c.freed = append(c.freed, extent{addr, size})
	}
	return nil
}
