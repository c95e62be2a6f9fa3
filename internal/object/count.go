package object

import (
	"cmp"
	"errors"
	"io/fs"
	"math"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// holdable returns the object at addr, if its link count can be raised.
func (g *Graph) holdable(addr int) (*Node, error) {
	n, err := g.node(addr)
	switch {
	case err != nil:
		return nil, err
	case n.refusal != nil:
		return nil, n.refusal
	case n.count >= math.MaxInt32:
		return nil, errs.Limit("the object at %#x has %d links, which is all that the format allows", addr, n.count)
	}
	return n, n.allow(partCount)
}

func (g *Graph) committedType(addr int) (*Node, error) {
	n, err := g.holdable(addr)
	if err != nil {
		return nil, err
	}
	return n, n.expect(KindDatatype)
}

// storageFailed tells a failure to read from a structure that cannot be understood. The latter is
// no reason to keep a link: what lies behind it is leaked.
func storageFailed(err error) bool {
	return err != nil && !errors.Is(err, errs.ErrCorrupt) && !errors.Is(err, errors.ErrUnsupported) &&
		!errors.Is(err, errs.ErrLimit) && !errors.Is(err, errRemoved) && !errors.Is(err, fs.ErrInvalid)
}

// releasable returns the object at addr, or nil if it is damaged.
func (g *Graph) releasable(addr int) (*Node, error) {
	n, err := g.node(addr)
	if storageFailed(err) {
		return nil, err
	}
	return n, nil
}

// hold changes by delta how often n counts towards target.
func (n *Node) hold(target *Node, delta int) {
	target.pin()
	target.count += delta
	if !target.fresh || target.kind == KindGroup {
		if n.holds == nil {
			n.holds = map[*Node]int{}
		}
		n.holds[target] += delta
	}
}

// release lets go of target, which may be nil, and removes what that leaves without a link.
func (n *Node) release(target *Node) error {
	if target == nil || !n.letGo(target) {
		return nil
	}
	return n.g.kill(target)
}

// letGo reports whether target has lost its last link. A count that was wrong from the start proves nothing.
func (n *Node) letGo(target *Node) bool {
	n.hold(target, -1)
	return target.count == 0 && (target.fresh || target.disk.count > 0 && target.addr != n.g.rootAddr())
}

// kill removes an object and all that only it holds. If reading fails, the rest is leaked.
func (g *Graph) kill(first *Node) (failure error) {
	for doomed := []*Node{first}; len(doomed) > 0; {
		n := doomed[len(doomed)-1]
		doomed = doomed[:len(doomed)-1]
		held, err := n.held()
		failure = cmp.Or(failure, err)
		n.noteRemoval()
		n.dead = true
		n.stale.Store(true)
		if n.kind == KindDataset {
			g.dead = append(g.dead, n)
		}
		for _, addr := range held {
			target, err := g.releasable(addr)
			if failure = cmp.Or(failure, err); target != nil && n.letGo(target) {
				doomed = append(doomed, target)
			}
		}
	}
	return failure
}

// held lists the objects that a dying n counts towards, as far as they can be read, and drops its attributes' values.
func (n *Node) held() (addrs []int, failure error) {
	note := func(err error) {
		if storageFailed(err) {
			failure = err
		}
	}
	if n.kind == KindGroup {
		links, err := decodeAll(n, linkTable, ByCreation, (*Node).decodeLink)
		note(err)
		for _, l := range links {
			if l.Kind == format.Hard {
				addrs = append(addrs, l.Addr)
			}
		}
	}
	if n.kind == KindDataset { // for Commit to free its elements
		_, err := n.description()
		note(err)
	}
	if m := find(n.messages, format.MsgDatatype); m != nil && m.flags&flagShared != 0 {
		if shared, err := format.DecodeShared(m.data, n.g.sizes); err == nil && !shared.InHeap {
			addrs = append(addrs, shared.Addr)
		}
	}
	attributes, err := n.readAll(attributeTable, ByCreation)
	note(err)
	for _, e := range attributes {
		note(n.dropValue(&e))
		if addr := n.g.attributeType(e.raw); addr != 0 {
			addrs = append(addrs, addr)
		}
	}
	return addrs, failure
}

// sweep removes the objects that were made but never linked.
func (g *Graph) sweep() {
	for i := 0; i < len(g.dirty); i++ {
		if n := g.dirty[i]; n.fresh && n.count == 0 && !n.dead {
			_ = g.kill(n) // all that it holds is in memory
		}
	}
}

// Removed returns, by address, the datasets that have died since the last call or Reset, the same on
// every rank. Commit frees the storage that their descriptions name. One that is unreadable is nil.
func (g *Graph) Removed() map[int]*Dataset {
	g.beginEdit()
	defer g.endEdit()
	removed := make(map[int]*Dataset, len(g.dead))
	for _, n := range g.dead {
		removed[n.addr] = n.dataset.Load()
	}
	g.dead = nil
	return removed
}
