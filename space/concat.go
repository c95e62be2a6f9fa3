package space

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"
)

// eagerParts is the most parts of an operand that are listed outright. Beyond it, a coroutine
// that streams them takes less memory.
const eagerParts = 128

// A stream is the parts of one operand of a concatenation that are still to come.
type stream struct {
	head Part
	rest []Part
	pull func() (Part, bool) // used instead of rest, if set
}

func (s *stream) advance() (ok bool) {
	if s.pull != nil {
		s.head, ok = s.pull()
		return ok
	}
	if ok = len(s.rest) > 0; ok {
		s.head, s.rest = s.rest[0], s.rest[1:]
	}
	return ok
}

// streams is a heap, ordered by tile and then by operand.
type streams []*stream

func (h streams) Len() int      { return len(h) }
func (h streams) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h streams) Less(i, j int) bool {
	a, b := &h[i].head, &h[j].head
	return cmp.Or(slices.Compare(a.Tile, b.Tile), cmp.Compare(a.plan.base, b.plan.base)) < 0
}
func (h *streams) Push(s any) { *h = append(*h, s.(*stream)) }
func (h *streams) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// splitConcat merges the parts of the operands by tile.
func (p *plan) splitConcat(yield func(Part) bool) {
	var queue streams
	for i, operand := range p.body.operands {
		s := &stream{}
		parts := func(yield func(Part) bool) { operand.split(p.shape, p.body.ends[i]-operand.n, yield) }
		parts(func(part Part) bool {
			s.rest = append(s.rest, part)
			return len(s.rest) <= eagerParts
		})
		if len(s.rest) > eagerParts {
			pull, stop := iter.Pull(parts)
			defer stop()
			s.rest, s.pull = nil, pull
		}
		s.advance()
		heap.Push(&queue, s)
	}
	for len(queue) > 0 {
		tile := queue[0].head.Tile
		joint := &plan{Selection: p.Selection, shape: p.shape}
		for len(queue) > 0 && slices.Equal(queue[0].head.Tile, tile) {
			joint.members = append(joint.members, queue[0].head)
			if queue[0].advance() {
				heap.Fix(&queue, 0)
			} else {
				heap.Pop(&queue)
			}
		}
		if !yield(Part{Tile: tile, plan: joint}) {
			return
		}
	}
}
