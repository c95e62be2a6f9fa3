package object

import (
	"encoding/binary"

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

// OwnsHeap reports whether values of t have heap objects to themselves. Those with references are
// left out, since programs copy them, and so share the heap objects behind them.
func OwnsHeap(t dtype.Type) bool { return dtype.HasHeap(t) && !dtype.HasRefs(t) }

// dropValue notes the end of an attribute, if there is one.
func (n *Node) dropValue(e *entry) error {
	if e.raw == nil {
		return nil
	}
	a, err := n.decodeAttribute(e)
	if storageFailed(err) {
		return err
	}
	if g := n.g; err == nil && OwnsHeap(a.Type) {
		g.dropped = append(g.dropped, droppedValue{a.Type, a.Data, !e.pending && !n.fresh && n.unchecked(a.Type)})
		g.drops.Add(1)
	}
	return nil
}

// Drops counts the variable-length values of attributes that have been replaced or removed. While
// it stays the same, the heap IDs in an attribute that was looked up are good.
func (g *Graph) Drops() int { return int(g.drops.Load()) }

// HeapReader finds global heap objects.
type HeapReader interface {
	Get(addr, index int) ([]byte, error)
}

// WalkValues calls visit for each heap object that elements of type t point at. If that returns
// true, it goes on to those that the object points at.
func WalkValues(r HeapReader, t dtype.Type, elements []byte, visit func(addr, index int) bool) error {
	return convert.EachHeapID(t, elements, func(field []byte, index int, elem dtype.Type) error {
		addr := int(binary.LittleEndian.Uint64(field))
		if !visit(addr, index) || elem == nil || !dtype.HasHeap(elem) {
			return nil
		}
		nested, err := r.Get(addr, index)
		if err != nil {
			return err
		}
		return WalkValues(r, elem, nested, visit)
	})
}

// heapIDs lists the heap objects of a value, once each, as far as they can be read.
func heapIDs(reader *heap.GlobalReader, t dtype.Type, data []byte) (ids []heapID, err error) {
	var known heap.Objects
	err = WalkValues(reader, t, data, func(addr, index int) bool {
		first := known.Set(addr, index, true)
		if first {
			ids = append(ids, heapID{addr, index})
		}
		return first
	})
	if storageFailed(err) {
		return nil, err
	}
	return ids, nil
}

// droppedIDs lists the heap objects that the dropped values leave without an owner. Those that a
// failure to read leaves in doubt are leaked.
func (g *Graph) droppedIDs(reader *heap.GlobalReader) (all []heapID) {
	var doubtful [][]heapID
	for _, v := range g.dropped {
		ids, err := heapIDs(reader, v.t, v.data)
		switch {
		case g.Leaks(err):
		case v.doubtful && !g.census.soleOwner(ids):
			doubtful = append(doubtful, ids)
		default:
			all = append(all, ids...)
		}
	}
	g.census.doubted += len(doubtful)
	if g.Leaks(g.census.take(g)) {
		return all
	}
	for _, ids := range doubtful {
		if g.census.soleOwner(ids) {
			all = append(all, ids...)
		}
	}
	return all
}

// DropValues has the coming commit give up the heap objects that find puts in a set: those of a
// dataset's elements. If find fails, they are leaked. Only the committer calls it.
func (g *Graph) DropValues(find func(dead *heap.Objects) error) {
	var dead heap.Objects
	if !g.Leaks(find(&dead)) {
		g.deadValues.Add(&dead)
	}
}

// freeValues gives up the heap objects of the dropped values.
func (c *commit) freeValues() {
	dead := &c.g.deadValues
	if len(c.g.dropped) == 0 && dead.Empty() {
		return
	}
	reader := heap.NewGlobalReader(c.store)
	for _, id := range c.g.droppedIDs(reader) {
		dead.Set(id.addr, id.index, true)
	}
	c.g.Leaks(reader.Bury(dead, func(addr, size int) { c.freed = append(c.freed, extent{addr, size}) }))
}
