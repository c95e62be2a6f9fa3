package object

import (
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
)

// A heap ID that no checksum covers may be damaged, and name the value of another attribute. So such
// an ID frees nothing until all attributes of the published file have been read, and none shares it.
// That is tried only in proportion to what there is to win; where the file has more objects, the
// value is leaked.
const leastCensus, censusPerValue = 256, 32 // objects

type heapID struct{ addr, index int }

// census is what is known of the owners of heap objects. It outlasts commits.
type census struct {
	inherited int // the size of the file when it was opened
	doubted   int // values so far
	tried     int // the number of objects that did not suffice
	shared    map[heapID]bool
}

// unchecked reports whether the heap IDs of a published attribute of n may be damaged unnoticed.
func (n *Node) unchecked(t dtype.Type) bool {
	return n.disk.old || n.attrs != nil && n.attrs.base != nil || nestsHeap(t)
}

// nestsHeap reports whether heap objects of t hold heap IDs.
func nestsHeap(t dtype.Type) bool {
	switch t := t.(type) {
	case *dtype.Sequence:
		return dtype.HasHeap(t.Elem)
	case *dtype.Array:
		return nestsHeap(t.Elem)
	case *dtype.Compound:
		return slices.ContainsFunc(t.Members, func(m dtype.Member) bool { return nestsHeap(m.Type) })
	}
	return false
}

// soleOwner reports whether a dropped value is known to share none of its heap objects.
func (c *census) soleOwner(ids []heapID) bool {
	for _, id := range ids {
		if id.addr < c.inherited && (c.shared == nil || c.shared[id]) {
			return false
		}
	}
	return true
}

// take fills in shared, if that is due and the file small enough.
func (c *census) take(g *Graph) error {
	budget := leastCensus + censusPerValue*c.doubted
	if c.shared != nil || c.doubted == 0 || budget < 2*c.tried {
		return nil
	}
	c.tried = budget
	published, reader := NewGraph(g.store), heap.NewGlobalReader(g.store)
	met, shared, seen := map[heapID]bool{}, map[heapID]bool{}, AddrSet{}
	seen.Add(g.rootAddr())
	for queue := []int{g.rootAddr()}; len(queue) > 0; queue = queue[1:] {
		members, attributes, err := published.survey(queue[0], budget)
		if budget -= 1 + len(attributes)/maxCompact; err != nil || members == nil || budget < len(queue) {
			return err
		}
		for _, m := range members {
			if seen.Add(m.Addr) {
				queue = append(queue, m.Addr)
			}
		}
		for _, a := range attributes {
			ids, err := heapIDs(reader, a.Type, a.Data)
			if err != nil {
				return err
			}
			for _, id := range ids {
				if met[id] {
					shared[id] = true
				}
				met[id] = true
			}
		}
	}
	c.shared = shared
	return nil
}

// survey returns what can be read of an object's hard links and of its attributes that own heap
// objects. The links are nil if there are known to be more than most. It fails only if the storage does.
func (g *Graph) survey(addr, most int) (members []Member, attributes []format.Attribute, failure error) {
	note := func(err error) {
		if storageFailed(err) {
			failure = err
		}
	}
	n, err := g.releasable(addr)
	if n == nil {
		return []Member{}, nil, err
	}
	if n.kind == KindGroup {
		if t, err := n.table(linkTable); err == nil {
			if d, ok := t.base.(*dense); ok && d.names.Len() > most {
				return nil, nil, nil
			}
		}
		members, err = n.Members()
		note(err)
	}
	entries, err := n.readAll(attributeTable, ByCreation)
	note(err)
	for i := range entries {
		a, err := n.decodeAttribute(&entries[i])
		if note(err); err == nil && OwnsHeap(a.Type) {
			attributes = append(attributes, a)
		}
	}
	return append([]Member{}, members...), attributes, failure
}
