package h5

import (
	"iter"
	"slices"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// Walk yields each object below g once, depth first, the names of a group in byte order. It follows
// hard links only. An object that cannot be read yields an error, and the walk goes on.
func (g *Group) Walk() iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if g == nil {
			yield(nil, errNoHandle)
			return
		}
		g.walk(map[int]bool{g.addr: true}, yield)
	}
}

func (g *Group) walk(seen map[int]bool, yield func(Object, error) bool) bool {
	links, err := g.links(ByName)
	if err != nil {
		return yield(nil, err)
	}
	links = slices.DeleteFunc(links, func(l format.Link) bool { return l.Kind != format.Hard || seen[l.Addr] })
	for m := range g.members(links) {
		if m.err == nil && m.object == nil || seen[m.addr] {
			continue
		}
		seen[m.addr] = true
		if !yield(m.object, m.err) {
			return false
		}
		if child, ok := m.object.(*Group); ok && !child.walk(seen, yield) {
			return false
		}
	}
	return true
}

// member is the outcome of opening a hard link: neither an object nor an error if it has been removed.
type member struct {
	addr   int
	object Object
	err    error
}

func (g *Group) member(link *format.Link) (m member) {
	m.addr = link.Addr
	m.err = g.viewAt("open", link.Name, func(group *object.Node) error {
		if g.file.store.Writable() { // the name may have gone, and its address to another object
			now, found, err := group.Lookup(link.Name)
			if m.addr = now.Addr; err != nil || !found || now.Kind != format.Hard {
				return err
			}
		}
		node, err := g.file.graph.Node(m.addr)
		if err == nil {
			m.object, err = place{g.file, node}.object(join(g.path, link.Name))
		}
		return err
	})
	return m
}

// members opens links in order. Where the loop's body cannot change the file, another goroutine
// keeps a little ahead of it.
func (g *Group) members(links []format.Link) iter.Seq[member] {
	const batch, batchesAhead = 24, 8
	return func(yield func(member) bool) {
		own := len(links)
		if !g.file.store.Writable() && own > 2*batch {
			own = batch
		}
		var ahead chan []member
		if own < len(links) {
			ahead = make(chan []member, batchesAhead)
			done := make(chan struct{})
			defer close(done)
			go g.openAhead(slices.Chunk(links[own:], batch), ahead, done)
		}
		for i := range own {
			if !yield(g.member(&links[i])) {
				return
			}
		}
		for left := len(links) - own; left > 0; {
			for _, m := range <-ahead {
				if left--; !yield(m) {
					return
				}
			}
		}
	}
}

func (g *Group) openAhead(batches iter.Seq[[]format.Link], ahead chan<- []member, done <-chan struct{}) {
	for links := range batches {
		members := make([]member, len(links))
		for i := range links {
			members[i] = g.member(&links[i])
		}
		select {
		case ahead <- members:
		case <-done:
			return
		}
	}
}
