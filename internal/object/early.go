package object

import "slices"

// A lone rank does not keep every fresh dataset until the commit. One that has been left behind is
// written to its anchor, where nothing points yet, and forgotten. If it is needed again it is read
// like any other object, but is still fresh; once edited, it stays in memory.
//
// Several ranks cannot do this: they would have to allocate alike, and read each other's writes.

// recentNodes is how many of the nodes last pinned are left alone, and how many are written at a time.
const recentNodes = 32

// earlyWriter is the graph's state for that.
type earlyWriter struct {
	commit
	passed  int // how much of the graph's dirty list has been considered
	written AddrSet
	spares  []nodeParts
}

type nodeParts struct {
	messages []message
	attrs    *table
}

// stored reports whether the node was read from the file.
func (n *Node) stored() bool { return n.disk != &unwritten }

// finished reports whether n is a linked dataset on which the commit's order has no bearing, and
// whose description is unlikely to change.
func (n *Node) finished() bool {
	return n.fresh && !n.stored() && !n.dead && n.count > 0 && n.holds == nil && n.placed
}

// writeEarly needs the graph to itself, and no node of a dataset in hand.
func (g *Graph) writeEarly() {
	w := &g.early
	if len(g.dirty)-w.passed < 2*recentNodes || g.store.Comm().Size() > 1 {
		return
	}
	w.g, w.store = g, g.store
	end := len(g.dirty) - recentNodes
	for _, n := range g.dirty[w.passed:end] {
		if n.finished() && g.store.Fail(w.create(n)) == nil {
			w.forget(n)
		} else {
			g.dirty[w.passed] = n
			w.passed++
		}
	}
	g.dirty = slices.Delete(g.dirty, w.passed, end)
}

func (w *earlyWriter) forget(n *Node) {
	w.written.Add(n.addr)
	delete(w.g.nodes, n.addr)
	if n.attrs != nil && cap(n.attrs.entries) > 4*maxCompact {
		n.attrs = nil
	} else if n.attrs != nil {
		n.attrs.empty(attributeTable)
	}
	if len(w.spares) < 2*recentNodes {
		w.spares = append(w.spares, nodeParts{n.messages[:0], n.attrs})
	}
	n.shed()
}

// spare returns the emptied parts of a forgotten node, or nil.
func (w *earlyWriter) spare() ([]message, *table) {
	if len(w.spares) == 0 {
		return nil, nil
	}
	parts := w.spares[len(w.spares)-1]
	w.spares = w.spares[:len(w.spares)-1]
	return parts.messages, parts.attrs
}
