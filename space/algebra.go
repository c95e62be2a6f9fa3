package space

import (
	"math"
	"slices"

	"github.com/h5/h5/internal/errs"
)

var (
	union     = operator{name: "union", onlyA: true, onlyB: true, both: true}
	intersect = operator{name: "intersect", both: true}
	subtract  = operator{name: "subtract", onlyA: true}
	xor       = operator{name: "xor", onlyA: true, onlyB: true}
)

// Union selects the elements that are in any operand, once each, in row-major order.
// Boxes that are added one at a time are joined when the result is first used.
func Union(s ...Selection) Selection {
	if len(s) == 2 {
		if later, ok := deferUnion(s[0], s[1]); ok {
			return later
		}
	}
	return unionNow(s)
}

func unionNow(s []Selection) Selection {
	operands, none := nonEmpty(union.name, s)
	if len(operands) == 0 {
		return none
	}
	rank := operands[0].Rank()
	c := newCombiner(union, rank, operands)
	return c.result(c.unite(operands), rank, hull(operands))
}

// Intersect selects the elements that are in both a and b, in row-major order.
func Intersect(a, b Selection) Selection {
	if !a.isBox() || !b.isBox() || a.Rank() != b.Rank() {
		return apply(intersect, a, b)
	}
	rank := a.Rank()
	s := Selection{bounds: make([]int, 2*rank), n: 1}
	for axis := range rank {
		loA, hiA := a.extent(axis)
		loB, hiB := b.extent(axis)
		lo, hi := max(loA, loB), min(hiA, hiB)
		if lo >= hi {
			return empty(rank)
		}
		s.bounds[axis], s.bounds[rank+axis] = lo, hi-lo
		s.n *= hi - lo
	}
	return s
}

// Subtract selects the elements of a that are not in b, in row-major order.
func Subtract(a, b Selection) Selection { return apply(subtract, a, b) }

// Xor selects the elements that are in a or b but not both, in row-major order.
func Xor(a, b Selection) Selection { return apply(xor, a, b) }

func apply(op operator, a, b Selection) Selection {
	a.settle()
	b.settle()
	operands, none := nonEmpty(op.name, []Selection{a, b})
	if len(operands) == 0 {
		return none
	}
	rank := operands[0].Rank()
	c, u := newCombiner(op, rank, operands), newCombiner(union, rank, operands)
	treeA, treeB := u.tree(a), u.tree(b)
	if err := u.err(); err != nil {
		return failed(err)
	}
	return c.result(c.pair(treeA, treeB), rank, nil)
}

// nonEmpty returns the operands that have elements. If there are none, or one has an error or
// another rank, it returns the result of the operation instead.
func nonEmpty(op string, all []Selection) (operands []Selection, result Selection) {
	operands = make([]Selection, 0, len(all))
	for _, s := range all {
		switch s.settle(); {
		case s.Err() != nil:
			return nil, s
		case s.n == 0:
			if s.Rank() > result.Rank() {
				result = s
			}
		case len(operands) > 0 && s.Rank() != operands[0].Rank():
			return nil, invalid("%s: operands have ranks %d and %d", op, operands[0].Rank(), s.Rank())
		default:
			operands = append(operands, s)
		}
	}
	return operands, result
}

// hull returns the bounds of non-empty selections taken together.
func hull(operands []Selection) []int {
	rank := operands[0].Rank()
	bounds := make([]int, 2*rank)
	for axis := range rank {
		start, end := math.MaxInt, 0
		for i := range operands {
			lo, hi := operands[i].extent(axis)
			start, end = min(start, lo), max(end, hi)
		}
		bounds[axis], bounds[rank+axis] = start, end-start
	}
	return bounds
}

func newCombiner(op operator, rank int, operands []Selection) *combiner {
	c := &combiner{operator: op, levels: make([]builder, rank), done: map[[2]*node]*node{}, limit: maxSteps}
	for _, s := range operands {
		if s.isPoints() {
			c.limit += 4 * len(s.body.coords)
		}
	}
	return c
}

// pair combines two whole trees within a fresh allowance of steps.
func (c *combiner) pair(a, b *node) *node {
	if c.steps < 0 {
		return nil
	}
	c.steps = c.limit
	clear(c.done)
	return c.combine(a, b, 0)
}

func (c *combiner) err() error {
	if c.steps < 0 {
		return errs.Limit("space: %s: the result needs more than %d separate ranges; "+
			"use strides with a smaller common multiple, or transfer the operands one by one", c.name, c.limit)
	}
	for i := range c.levels {
		if c.levels[i].overflow {
			return tooLarge(c.name).Err()
		}
	}
	return nil
}

func (c *combiner) result(root *node, rank int, bounds []int) Selection {
	if err := c.err(); err != nil {
		return failed(err)
	}
	return fromTree(root, rank, bounds)
}

// tree returns the set of elements in s. The combiner's operator must be union.
func (c *combiner) tree(s Selection) *node {
	switch {
	case s.n == 0:
		return nil
	case s.body == nil:
		return regularTree(s.start(), ones, ones, s.size())
	case s.body.coords != nil:
		return pointTree(s)
	case s.body.operands != nil:
		return c.unite(s.body.operands)
	case s.body.flat != nil:
		return s.body.flat.tree(s.n)
	}
	return s.body.root
}

// bulkOperands is the number of operands above which rows are allocated in slabs.
const bulkOperands = 256

// unite joins non-empty selections. Neighbours along the first axis are joined first, so that
// most merges have little to do.
func (c *combiner) unite(operands []Selection) *node {
	rank := operands[0].Rank()
	if rank == 0 {
		return element
	}
	starts := make([]int, len(operands))
	for i := range operands {
		starts[i] = operands[i].bounds[0]
	}
	if len(operands) > bulkOperands {
		c.levels[rank-1].slab = 2048
	}
	var trees []*node
	sweep := sweeper{levels: c.levels}
	for _, i := range sortPoints(starts, ones[:1]) {
		if s := operands[i]; !s.isBox() || rank > sweepRank {
			trees = append(trees, c.tree(s))
		} else if sweep.add(s) {
			trees = append(trees, sweep.finish())
		}
	}
	trees = append(trees, sweep.finish())
	for len(trees) > 1 {
		merged := trees[:0]
		for two := range slices.Chunk(trees, 2) {
			merged = append(merged, c.pair(two[0], two[len(two)-1]))
		}
		trees = merged
	}
	return trees[0]
}

// set returns the tree of the elements in a non-empty selection.
func (s Selection) set() (*node, error) {
	c := newCombiner(union, s.Rank(), []Selection{s})
	root := c.tree(s)
	return root, c.err()
}

// Concat selects the elements of each operand in turn, in the order given. They may overlap.
func Concat(s ...Selection) Selection {
	given, none := nonEmpty("concat", s)
	switch len(given) {
	case 0:
		return none
	case 1:
		return given[0]
	}
	if ascending(given) {
		return Union(given...)
	}
	b := &body{}
	for _, s := range given {
		if s.body != nil && s.body.operands != nil {
			b.operands = append(b.operands, s.body.operands...)
		} else {
			b.operands = append(b.operands, s)
		}
	}
	n := 0
	b.ends = make([]int, len(b.operands))
	for i, s := range b.operands {
		if n += s.n; n < 0 {
			return tooLarge("concat")
		}
		b.ends[i] = n
	}
	return Selection{bounds: hull(given), n: n, body: b}
}

// ascending reports whether non-empty selections, one after another, are in row-major order.
func ascending(operands []Selection) bool {
	var first, last []int
	for i, s := range operands {
		if !s.Ordered() {
			return false
		}
		if first = s.appendEdge(first[:0], false); i > 0 && slices.Compare(last, first) >= 0 {
			return false
		}
		last = s.appendEdge(last[:0], true)
	}
	return true
}
