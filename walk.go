package h5

import (
	"iter"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// Walk yields each object below g once, depth first, the names of a group in byte order. It follows
// hard links only. An object that cannot be read yields an error, and the walk goes on.
func (g *Group) Walk() iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if g == nil || g.file == nil {
			yield(nil, errNoHandle)
			return
		}
		w := &walker{file: g.file, entering: g}
		w.seen.Add(g.ref.Addr())
		// Where the loop's body cannot change the file, another goroutine takes over a long walk.
		for n := 0; n < walkBatch || g.file.store.Writable(); n++ {
			var one [1]visit
			if len(w.fill(one[:0])) == 0 || !yield(one[0].object, one[0].err) {
				return
			}
		}
		w.yieldAhead(yield)
	}
}

const walkBatch, batchesAhead = 64, 4

// walker is how far a walk has come.
type walker struct {
	file     *file
	seen     object.AddrSet
	entering *Group // the group last visited, until it has been listed
	open     []openGroup
}

// openGroup is a group with the links that are yet to be followed.
type openGroup struct {
	group *Group
	links []object.Member
}

type visit struct {
	object Object
	err    error
}

// fill appends the next visits, until batch is full or the walk is over.
func (w *walker) fill(batch []visit) []visit {
	w.file.gate.RLock()
	defer w.file.gate.RUnlock()
	for len(batch) < cap(batch) && (w.entering != nil || len(w.open) > 0) {
		if v := w.step(); v.object != nil || v.err != nil {
			batch = append(batch, v)
		}
	}
	return batch
}

// step enters a group, leaves one, or follows a link.
func (w *walker) step() visit {
	if g := w.entering; g != nil {
		var links []object.Member
		node, err := g.node()
		if err == nil {
			links, err = node.Members()
		}
		w.entering, w.open = nil, append(w.open, openGroup{g, links})
		return visit{err: w.file.wrap("list", g.path, err)}
	}
	top := &w.open[len(w.open)-1]
	if len(top.links) == 0 {
		*top, w.open = openGroup{}, w.open[:len(w.open)-1]
		return visit{}
	}
	link := top.links[0]
	top.links = top.links[1:]
	path := join(top.group.path, link.Name)
	o, err := w.follow(top.group, link, path)
	w.entering, _ = o.(*Group)
	return visit{o, w.file.wrap("open", path, err)}
}

// follow returns neither an object nor an error if it has been seen, or the link removed.
func (w *walker) follow(g *Group, link object.Member, path string) (Object, error) {
	group, err := g.node()
	if err == nil && w.file.store.Writable() { // the name may have gone, and its address to another object
		var now format.Link
		var found bool
		if now, found, err = group.Lookup(link.Name); err == nil && (!found || now.Kind != format.Hard) {
			return nil, nil
		} else if err == nil {
			link.Addr = now.Addr
		}
	}
	if !w.seen.Add(link.Addr) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	node, err := w.file.graph.Passing(link.Addr)
	if err != nil {
		return nil, err
	}
	return place{w.file, node}.object(path)
}

// yieldAhead yields the rest of the walk, which another goroutine keeps a little ahead of.
func (w *walker) yieldAhead(yield func(Object, error) bool) {
	ahead, done := make(chan []visit, batchesAhead), make(chan struct{})
	defer close(done)
	go func() {
		defer close(ahead)
		for more := true; more; {
			batch := w.fill(make([]visit, 0, walkBatch))
			select {
			case ahead <- batch:
				more = len(batch) == walkBatch
			case <-done:
				return
			}
		}
	}()
	for batch := range ahead {
		for _, v := range batch {
			if !yield(v.object, v.err) {
				return
			}
		}
	}
}
