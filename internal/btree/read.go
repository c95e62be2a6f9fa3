package btree

import (
	"iter"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// search returns how many of n's records sort before the one sought, and whether the next matches.
func (t *Tree) search(n *node, compare Compare) (i int, found bool, err error) {
	for end := t.count(n); i < end; {
		middle := (i + end) / 2
		order, err := compare(t.record(n, middle))
		switch {
		case err != nil:
			return 0, false, err
		case order < 0:
			i = middle + 1
		default:
			end, found = middle, order == 0
		}
	}
	return i, found, nil
}

// Find returns a record that matches, or nil.
func (t *Tree) Find(compare Compare) ([]byte, error) {
	record, _, err := t.FindNear(compare)
	return record, err
}

// FindNear is Find, but if the search ends in a leaf it also returns all that leaf's records, packed
// in order. Nothing else in the tree sorts between the first and last of them.
func (t *Tree) FindNear(compare Compare) (record, leaf []byte, err error) {
	if t.broken != nil || t.Len() == 0 {
		return nil, nil, t.broken
	}
	for c, depth := t.root, t.depth; ; depth-- {
		n, err := t.load(c, depth)
		if err != nil {
			return nil, nil, err
		}
		i, found, err := t.search(n, compare)
		if found {
			record = t.record(n, i)
		}
		switch {
		case err != nil:
			return nil, nil, err
		case depth == 0:
			return record, n.records, nil
		case found:
			return record, nil, nil
		}
		c = n.children[i]
	}
}

func beforeAll([]byte) (int, error) { return 1, nil }
func afterAll([]byte) (int, error)  { return -1, nil }

// Last returns the record that sorts last, or nil.
func (t *Tree) Last() ([]byte, error) {
	_, leaf, err := t.FindNear(afterAll)
	if leaf == nil {
		return nil, err
	}
	return leaf[len(leaf)-t.params.RecordSize:], nil
}

// All yields every record in order. An error ends the sequence.
func (t *Tree) All() iter.Seq2[[]byte, error] { return t.From(beforeAll) }

// From yields, in order, the records that do not sort before the one sought.
func (t *Tree) From(compare Compare) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if t.broken != nil {
			yield(nil, t.broken)
		} else if t.Len() > 0 {
			t.walk(t.root, t.depth, compare, yield)
		}
	}
}

func (t *Tree) walk(c child, depth int, from Compare, yield func([]byte, error) bool) bool {
	n, err := t.load(c, depth)
	i := 0
	if err == nil {
		i, _, err = t.search(n, from)
	}
	if err != nil {
		yield(nil, err)
		return false
	}
	for ; ; i, from = i+1, beforeAll {
		if depth > 0 && !t.walk(n.children[i], depth-1, from, yield) {
			return false
		}
		if i == c.count {
			return true
		}
		if !yield(t.record(n, i), nil) {
			return false
		}
	}
}

// Visit lists the header and nodes that are on disk and not replaced by an edit, verifying each.
func (t *Tree) Visit(fn store.Visit) error {
	if t.addr != format.Undefined {
		fn("B-tree header", t.addr, headerSize(t.store.Sizes()))
	}
	if t.broken != nil || t.Len() == 0 {
		return t.broken
	}
	return t.visit(t.root, t.depth, fn, map[int]bool{})
}

func (t *Tree) visit(c child, depth int, fn store.Visit, seen map[int]bool) error {
	n := c.edited
	if n == nil {
		_, what := nodeNames(depth)
		if seen[c.addr] {
			return errs.Corrupt("%s at %#x: it has two parents", what, c.addr)
		}
		seen[c.addr] = true
		var err error
		if n, err = t.readNode(c, depth); err != nil {
			return err
		}
		fn(what, c.addr, t.params.NodeSize)
	}
	for _, below := range n.children {
		if err := t.visit(below, depth-1, fn, seen); err != nil {
			return err
		}
	}
	return nil
}
