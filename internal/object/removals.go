package object

import (
	"cmp"
	"io/fs"
	"maps"
	"sync"
	"weak"

	"github.com/h5/h5/internal/errs"
)

var errRemoved = errs.New(fs.ErrNotExist, "object was removed")

// ledgerSpan is how many bytes of the file share a ledger.
const ledgerSpan = 64 << 10

// A ledger records where objects died in one stretch of the file, so that a handle does not mistake
// the next object at that address for its own. Only the nodes and handles of that stretch keep it
// alive: each costs a bounded amount, and the garbage collector drops what none can ask about.
type ledger struct {
	removed map[int]int // by address, Graph.removals after the last death there
}

// ledgers finds the ledgers that are alive.
type ledgers struct {
	mu        sync.Mutex
	first     map[int]*ledger // are kept for good, which spares a short edit the cost of weak pointers
	byStretch map[int]weak.Pointer[ledger]
	pruneAt   int // entries
	last      *ledger
	lastKey   int
}

// ledgerFor returns the ledger in which the object at addr will die, or nil if none can.
func (g *Graph) ledgerFor(addr int) *ledger {
	if g.readOnly {
		return nil
	}
	l := &g.ledgers
	l.mu.Lock()
	defer l.mu.Unlock()
	if key := addr / ledgerSpan; l.last == nil || key != l.lastKey {
		if l.last, l.lastKey = cmp.Or(l.first[key], l.byStretch[key].Value()), key; l.last == nil {
			l.last = new(ledger)
			l.add(key, l.last)
		}
	}
	return l.last
}

func (l *ledgers) add(key int, added *ledger) {
	const kept, leastPruned = 8, 64
	if l.first == nil {
		l.first, l.byStretch = map[int]*ledger{}, map[int]weak.Pointer[ledger]{}
	}
	if len(l.first) < kept {
		l.first[key] = added
		return
	}
	if len(l.byStretch) >= l.pruneAt {
		maps.DeleteFunc(l.byStretch, func(_ int, p weak.Pointer[ledger]) bool { return p.Value() == nil })
		l.pruneAt = 2*len(l.byStretch) + leastPruned
	}
	l.byStretch[key] = weak.Make(added)
}

// noteRemoval needs the graph to itself.
func (n *Node) noteRemoval() {
	if n.ledger.removed == nil {
		n.ledger.removed = map[int]int{}
	}
	n.g.removals++
	n.ledger.removed[n.addr] = n.g.removals
}

// current returns the node at addr, unless the object that was there at the given time has died.
func (g *Graph) current(addr, born int, l *ledger) (*Node, error) {
	if l != nil && l.removed[addr] > born {
		return nil, errRemoved
	}
	return g.node(addr)
}
