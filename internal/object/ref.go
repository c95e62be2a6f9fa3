package object

import (
	"sync/atomic"
	"unsafe"
)

// Ref is what a handle keeps of an object. It outlasts Reset and eviction. Node is safe for
// concurrent use, but a Ref must not be copied during a call.
type Ref struct {
	g          *Graph
	addr, born int
	ledger     *ledger
	node       unsafe.Pointer // *Node; not an atomic.Pointer, so that a Ref can be copied
}

// Ref returns a reference to the object that is at addr, without reading it.
func (g *Graph) Ref(addr int) Ref {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return Ref{g: g, addr: addr, born: g.removals, ledger: g.ledgerFor(addr)}
}

// Addr returns the address of the object's header.
func (r *Ref) Addr() int { return r.addr }

// Node returns the object, or fs.ErrNotExist if it was removed.
func (r *Ref) Node() (*Node, error) {
	if n := (*Node)(atomic.LoadPointer(&r.node)); n != nil && !n.outdated() {
		return n, nil
	}
	return r.reload()
}

func (r *Ref) reload() (*Node, error) {
	r.g.mu.RLock()
	defer r.g.mu.RUnlock()
	n, err := r.g.current(r.addr, r.born, r.ledger)
	atomic.StorePointer(&r.node, unsafe.Pointer(n))
	return n, err
}
