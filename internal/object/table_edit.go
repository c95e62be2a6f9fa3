package object

import (
	"math"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// absorb reads the whole base into entries, in creation order and without removed ones.
func (t *table) absorb() error {
	all, err := t.list(ByCreation)
	if err == nil {
		t.entries, t.index, t.absorbed = all, nil, true
	}
	return err
}

// editable returns a table that is ready for edits. Storage that cannot be changed by copying is
// read whole, so that any damage shows now, and is rebuilt at the commit.
func (n *Node) editable(kind *tableKind) (*table, error) {
	t, err := n.table(kind)
	if err != nil || t.owned {
		return t, err
	}
	if err := n.allow(kind.part); err != nil {
		return nil, err
	}
	if d, ok := t.base.(*dense); ok && d.appendable() {
		if t.owned = true; !t.tracked {
			t.next = math.MaxInt32 // after all that is stored
		}
		return t, nil
	}
	if err := t.absorb(); err != nil {
		return nil, n.wrap(err)
	}
	for i, e := range t.entries {
		if t.position(e.name) != i {
			return nil, n.wrap(errs.Corrupt("two %ss are named %q", kind.what, e.name))
		}
		t.next = max(t.next, e.order+1)
	}
	if !t.tracked {
		t.tracked = n.spot().tracks&kind.part != 0 && (kind == linkTable || len(t.entries) < lastAttrOrder/2)
		if err := t.renumber(n.g); err != nil {
			return nil, n.wrap(err)
		}
	}
	t.owned = true
	return t, nil
}

// renumber gives the entries of an absorbed table the creation orders 0, 1, 2...
func (t *table) renumber(g *Graph) error {
	for i := range t.entries {
		e := &t.entries[i]
		if e.order = i; t.kind == linkTable {
			l, err := format.DecodeLink(e.raw, format.Native)
			if err != nil {
				return err
			}
			l.Order, l.HasOrder = i, t.tracked
			e.raw = g.keep(KindGroup, l.Append(g.scratch[:0]))
		}
	}
	t.next = len(t.entries)
	return nil
}
