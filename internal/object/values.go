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
	t    dtype.Type
	data []byte
}

// dropValue notes the end of an encoded attribute, if there is one. Values with references are left
// out, since programs copy those, and so share the heap objects behind them.
func (n *Node) dropValue(e *entry) error {
	if e.raw == nil {
		return nil
	}
	a, err := n.decodeAttribute(e)
	if storageFailed(err) {
		return err
	}
	if g := n.g; err == nil && dtype.HasHeap(a.Type) && !dtype.HasRefs(a.Type) {
		g.dropped = append(g.dropped, droppedValue{a.Type, a.Data})
		g.drops.Add(1)
	}
	return nil
}

// Drops counts the variable-length values of attributes that have been replaced or removed. While
// it stays the same, the heap IDs in an attribute that was looked up are good.
func (g *Graph) Drops() int { return int(g.drops.Load()) }

// freeValues gives up the heap objects of the dropped values.
func (c *commit) freeValues() error {
	if len(c.g.dropped) == 0 {
		return nil
	}
	reader, dead := heap.NewGlobalReader(c.store), map[int]map[int]bool{}
	var collect func(field []byte, index int, elem dtype.Type) error
	collect = func(field []byte, index int, elem dtype.Type) error {
		addr := int(binary.LittleEndian.Uint64(field))
		if dead[addr] == nil {
			dead[addr] = map[int]bool{}
		}
		known := dead[addr][index]
		if dead[addr][index] = true; known || elem == nil || !dtype.HasHeap(elem) {
			return nil
		}
		nested, err := reader.Get(addr, index)
		if err != nil {
			return err
		}
		return convert.EachHeapID(elem, nested, collect)
	}
	for _, v := range c.g.dropped {
		if err := convert.EachHeapID(v.t, v.data, collect); storageFailed(err) {
			return err
		}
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
