package object

import (
	"fmt"
	"slices"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// carries reports whether a group gains (sign 1) or loses (sign -1) a way to a published object
// that lives on: by a link to it, or to a fresh or dead group that does. Such gains are published
// one step before such losses.
func (c *commit) carries(group *Node, sign int) bool {
	seen, stack := map[*Node]bool{}, []*Node{group}
	for len(stack) > 0 {
		n := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for target, delta := range n.holds {
			switch {
			case delta*sign <= 0 || seen[target]:
			case !target.fresh && !target.dead:
				return true
			default:
				seen[target], stack = true, append(stack, target)
			}
		}
	}
	return false
}

// bridge publishes, for a group that both gains and loses objects, a state that has them all. A
// departing link whose name has been given away gets a spare one, so that even a crash in the middle
// of a swap loses neither object. The state is stored apart from the final one, at a cost of O(n).
func (p *publisher) bridge(messages []message, count int) error {
	n, final := p.n, p.n.links
	entries, err := final.list(ByCreation)
	if err != nil {
		return err
	}
	t := table{kind: linkTable, entries: entries, tracked: final.tracked, next: final.next, owned: true}
	leaving := map[int]int{}
	for target, delta := range n.holds {
		leaving[target.addr] = -delta
	}
	for _, e := range slices.Backward(final.departed) {
		l, err := n.decodeLink(&e)
		if err != nil {
			return err
		}
		if leaving[l.Addr]--; leaving[l.Addr] < 0 {
			continue
		}
		for try := 1; t.position(l.Name) >= 0; try++ {
			l.Name = fmt.Sprintf("%.1000s.moved-%d", e.name, try)
		}
		t.put(p.g, place{at: -1}, entry{name: l.Name, raw: l.Append(nil), order: e.order})
	}
	if p.messages, err = p.appendLinks(messages, n, &t, p.spot); err != nil {
		return err
	}
	p.replace(store.Publish, count)
	if p.spot.symbolic {
		return nil
	}
	info, err := format.DecodeLinkInfo(find(p.messages, format.MsgLinkInfo).data, format.Native)
	if err != nil || info.Heap == format.Undefined {
		return err
	}
	d, err := p.g.openDense(linkTable, info)
	if err != nil {
		return err
	}
	return d.visit(func(_ string, addr, size int) { p.store.FreeAfterCommit(addr, size) })
}
