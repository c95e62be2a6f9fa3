package object

import (
	"encoding/binary"
	"io/fs"
	"strings"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// linkOrder returns the creation order in a link message (IV.A.2.g), or 0, without decoding it all.
func linkOrder(raw []byte) int {
	const hasOrder, hasKind = 1 << 2, 1 << 3
	if len(raw) < 11 || raw[1]&hasOrder == 0 {
		return 0
	}
	if raw[1]&hasKind != 0 {
		raw = raw[1:]
	}
	return int(binary.LittleEndian.Uint64(raw[2:]))
}

// decodeLink needs the link table to be loaded.
func (n *Node) decodeLink(e *entry) (format.Link, error) {
	l, err := format.DecodeLink(e.raw, n.linkSizes())
	return l, n.wrap(err)
}

func (n *Node) linkSizes() format.Sizes {
	if _, encodedHere := n.links.base.(*symbols); encodedHere {
		return format.Native
	}
	return n.g.sizes
}

// Lookup returns a group's link of the given name, and whether there is one.
func (n *Node) Lookup(name string) (l format.Link, found bool, err error) {
	found, err = view(n, func(n *Node) (bool, error) {
		e, err := n.read(linkTable, name)
		if err == nil && e.raw != nil {
			l, err = n.decodeLink(&e)
		}
		return err == nil && e.raw != nil, err
	})
	return l, found, err
}

// Links lists a group.
func (n *Node) Links(order Order) ([]format.Link, error) {
	return view(n, func(n *Node) ([]format.Link, error) { return decodeAll(n, linkTable, order, (*Node).decodeLink) })
}

// Member is a hard link.
type Member struct {
	Name string
	Addr int
}

// Members lists a group's hard links by name.
func (n *Node) Members() ([]Member, error) {
	return view(n, func(n *Node) ([]Member, error) {
		all, err := n.readAll(linkTable, ByName)
		members := make([]Member, 0, len(all))
		for i := range all {
			var l format.Link
			if _, err := l.Decode(all[i].raw, n.linkSizes()); err != nil {
				return nil, n.wrap(err)
			}
			if l.Kind == format.Hard {
				members = append(members, Member{all[i].name, l.Addr})
			}
		}
		return members, err
	})
}

// AddLink adds a link to a group, last in creation order. If its name is taken, that is fs.ErrExist.
func (n *Node) AddLink(l format.Link) error {
	return n.edit(func(n *Node) error {
		p, err := n.prepareLink(&l)
		if err != nil {
			return err
		}
		var target *Node
		if l.Kind == format.Hard {
			if target, err = n.g.holdable(l.Addr); err != nil {
				return err
			}
		}
		n.putLink(p, &l, target)
		return nil
	})
}

// prepareLink checks all that adding l needs of the group.
func (n *Node) prepareLink(l *format.Link) (place, error) {
	const linkOverhead = 32
	if l.Name == "" || l.Name == "." || strings.IndexByte(l.Name, '/') >= 0 || hasNUL(l.Name) {
		return place{}, errs.Invalid("%q cannot be the name of a link", l.Name)
	}
	switch {
	case l.Kind == format.Hard:
	case l.Kind == format.Soft || l.Kind == format.External:
		if l.Target == "" || hasNUL(l.Target) || hasNUL(l.File) {
			return place{}, errs.Invalid("the target of link %q is empty or holds a NUL", l.Name)
		}
	case l.Kind < format.External || l.Kind > 255:
		return place{}, errs.Invalid("link %q is of unknown kind %d", l.Name, l.Kind)
	}
	size := linkOverhead + len(l.Target) + len(l.File) + len(l.Data)
	if n.spot().compactOnly&partLinks != 0 { // otherwise a long name goes to the group's heap
		size += len(l.Name)
	}
	if err := fits("link", size); err != nil {
		return place{}, err
	}
	t, err := n.editable(linkTable)
	if err != nil {
		return place{}, err
	}
	if l.Kind > format.Soft && n.spot().symbolic {
		return place{}, n.crossesSector()
	}
	p, err := t.find(l.Name)
	if err == nil && p.raw != nil {
		return p, errs.New(fs.ErrExist, "%q already exists", l.Name)
	}
	return p, n.wrap(err)
}

func hasNUL(s string) bool { return strings.IndexByte(s, 0) >= 0 }

func (n *Node) putLink(p place, l *format.Link, target *Node) {
	t, g := n.links, n.g
	n.change()
	l.Order, l.HasOrder = t.next, t.tracked
	t.put(g, p, entry{name: l.Name, raw: g.keep(KindGroup, l.Append(g.scratch[:0])), order: t.next})
	t.next++
	if target != nil {
		n.hold(target, 1)
	}
}

// RemoveLink removes a link from a group, and with it whatever can no longer be reached.
// If there is none of that name, that is fs.ErrNotExist.
func (n *Node) RemoveLink(name string) error {
	return n.edit(func(n *Node) error {
		p, l, err := n.prepareRemoval(name)
		if err != nil {
			return err
		}
		var target *Node
		if l.Kind == format.Hard {
			if target, err = n.g.releasable(l.Addr); err != nil {
				return err
			}
		}
		return n.dropLink(p, target)
	})
}

func (n *Node) prepareRemoval(name string) (p place, l format.Link, err error) {
	t, err := n.editable(linkTable)
	if err != nil {
		return p, l, err
	}
	if p, err = t.find(name); err != nil {
		return p, l, n.wrap(err)
	}
	if p.raw == nil {
		return p, l, errs.New(fs.ErrNotExist, "%q does not exist", name)
	}
	l, err = n.decodeLink(&p.entry)
	return p, l, err
}

func (n *Node) dropLink(p place, target *Node) error {
	n.change()
	n.links.put(n.g, p, entry{name: p.name})
	if target != nil && !p.pending {
		n.links.departed = append(n.links.departed, p.entry)
	}
	return n.release(target)
}

// Move renames a link, within a group or from one to another. After a crash the object has its old
// name, its new one, or both.
func (g *Graph) Move(from *Node, oldName string, to *Node, newName string) error {
	return from.edit(func(from *Node) error {
		to, err := to.live()
		if err != nil {
			return err
		}
		source, l, err := from.prepareRemoval(oldName)
		if err != nil || from == to && oldName == newName {
			return err
		}
		l.Name, l.UTF8 = newName, l.UTF8 || strings.ContainsFunc(newName, func(r rune) bool { return r > 127 })
		destination, err := to.prepareLink(&l)
		if err != nil {
			return err
		}
		var target *Node
		switch {
		case l.Kind != format.Hard:
		case from == to: // one flip does it all, and the count stays
			target, err = g.releasable(l.Addr)
		default:
			if target, err = g.holdable(l.Addr); err == nil {
				err = g.checkNotInside(target, to, from, oldName)
			}
		}
		if err != nil {
			return err
		}
		to.putLink(destination, &l, target)
		return from.dropLink(source, target)
	})
}

// checkNotInside refuses to move a group to a place that can be reached only through itself.
func (g *Graph) checkNotInside(moved, to, from *Node, name string) error {
	if moved.kind != KindGroup || to.addr == g.rootAddr() {
		return nil
	}
	inside, err := g.reaches(moved.addr, to, from, name)
	if !inside || err != nil {
		return err
	}
	otherwise, err := g.reaches(g.rootAddr(), to, from, name)
	if !otherwise && err == nil {
		err = errs.Invalid("a group cannot be moved into itself")
	}
	return err
}

// reaches reports whether hard links lead from start to goal, without one link of the given group.
func (g *Graph) reaches(start int, goal, group *Node, without string) (bool, error) {
	seen, queue := map[int]bool{start: true}, []int{start}
	for ; len(queue) > 0 && !seen[goal.addr]; queue = queue[1:] {
		n, err := g.releasable(queue[0])
		var links []format.Link
		if n != nil && n.kind == KindGroup {
			links, err = decodeAll(n, linkTable, ByCreation, (*Node).decodeLink)
		}
		if storageFailed(err) {
			return false, err
		}
		for _, l := range links {
			if l.Kind == format.Hard && !seen[l.Addr] && (n != group || l.Name != without) {
				seen[l.Addr], queue = true, append(queue, l.Addr)
			}
		}
	}
	return seen[goal.addr], nil
}
