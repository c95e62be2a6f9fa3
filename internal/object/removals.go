package object

import (
	"io/fs"

	"github.com/h5/h5/internal/errs"
)

var errRemoved = errs.New(fs.ErrNotExist, "object was removed")

// A ledger records where objects died, so that a handle does not mistake the next object at that
// address for its own. The graph keeps only the last of a chain, and each handle the one that was last
// when it was last used: the garbage collector drops what no handle has yet to learn of.
type ledger struct {
	removed map[int]int // by address, Graph.removals after the last death there
	next    *ledger
}

// noteRemoval needs the graph to itself.
func (g *Graph) noteRemoval(addr int) {
	const entries = 4096
	if len(g.ledger.removed) == entries {
		g.ledger.next = new(ledger)
		g.ledger = g.ledger.next
	}
	if g.ledger.removed == nil {
		g.ledger.removed = map[int]int{}
	}
	g.removals++
	g.ledger.removed[addr] = g.removals
}

// ledgerFor returns the ledger from which the object at addr has to watch for its death. The root,
// whose handle lasts as long as the file, never dies.
func (g *Graph) ledgerFor(addr int) *ledger {
	if addr == g.rootAddr() {
		return nil
	}
	return g.ledger
}

// current returns the node at addr, unless the object that was there at the given time has died.
func (g *Graph) current(addr, born int, since *ledger) (*Node, error) {
	for ; since != nil; since = since.next {
		if since.removed[addr] > born {
			return nil, errRemoved
		}
	}
	return g.node(addr)
}
