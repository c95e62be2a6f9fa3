package h5

import (
	"errors"
	"io/fs"
	"iter"
	"strings"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// LinkKind says what a link holds.
type LinkKind int

// The kinds of link.
const (
	HardLink     LinkKind = iota // an object
	SoftLink                     // a path
	ExternalLink                 // a path in another file
	OtherLink                    // something that a user of libhdf5 defined
)

// String returns "hard", "soft", "external" or "other".
func (k LinkKind) String() string {
	if k < HardLink || k > ExternalLink {
		return "other"
	}
	return [...]string{"hard", "soft", "external"}[k]
}

// Link is one name in a group.
type Link struct {
	Name   string
	Kind   LinkKind
	Ref    dtype.Ref // the object of a hard link
	Target string    // the path of a soft or external link
	File   string    // of an external link
	Class  int       // the number that a user-defined link's kind has in the file
	Data   string    // the bytes that a user-defined link holds
}

func publicLink(l *format.Link) Link {
	link := Link{Name: l.Name, Kind: OtherLink, Target: l.Target, File: l.File}
	switch l.Kind {
	case format.Hard:
		link.Kind, link.Ref.Addr = HardLink, l.Addr
	case format.Soft:
		link.Kind = SoftLink
	case format.External:
		link.Kind = ExternalLink
	default:
		link.Class, link.Data = int(l.Kind), string(l.Data)
	}
	return link
}

func (g *Group) links(order Order) (links []format.Link, err error) {
	if g == nil {
		return nil, errNoHandle
	}
	err = g.view("list", func(node *object.Node) (err error) {
		links, err = node.Links(order.internal())
		return err
	})
	return links, err
}

// Links yields the group's links as they are when the loop starts, or one error.
func (g *Group) Links(order Order) iter.Seq2[Link, error] {
	return func(yield func(Link, error) bool) {
		links, err := g.links(order)
		if err != nil {
			yield(Link{}, err)
		}
		for i := 0; i < len(links) && yield(publicLink(&links[i]), nil); i++ {
		}
	}
}

// Link returns the link at path, without following it.
func (g *Group) Link(path string) (link Link, err error) {
	if g == nil {
		return link, errNoHandle
	}
	err = g.viewAt("look up", path, func(node *object.Node) error {
		_, found, err := new(resolver).link(place{g.file, node}, path)
		link = publicLink(&found)
		return err
	})
	return link, err
}

// Exists reports whether path leads to an object.
func (g *Group) Exists(path string) (bool, error) {
	err := g.at("look up", path, func(place) error { return nil })
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Symlink makes a soft link at path to the path target, which need not exist.
func (g *Group) Symlink(target, path string) error {
	return g.addPathLink(format.Link{Kind: format.Soft, Target: target}, path)
}

// LinkExternal makes a link at path to the path target in another file.
func (g *Group) LinkExternal(file, target, path string) error {
	return g.addPathLink(format.Link{Kind: format.External, File: file, Target: target}, path)
}

func (g *Group) addPathLink(link format.Link, path string) error {
	c := &change{op: "link"}
	return g.create(c, path, func(v vacancy) error {
		c.digest = digestText(digestText(0, link.File), link.Target)
		both := link.File + link.Target
		switch {
		case link.Target == "" || link.Kind == format.External && link.File == "" || strings.IndexByte(both, 0) >= 0:
			return errs.Invalid("a link's target can neither be empty nor hold a NUL")
		case len(both) > maxName-3:
			return errs.Invalid("a link's target of %d bytes is longer than the format allows", len(both))
		}
		return v.fill(link)
	})
}

// LinkObject gives an object of the same file another name: a hard link at path.
func (g *Group) LinkObject(target Object, path string) error {
	c := &change{op: "link"}
	return g.create(c, path, func(v vacancy) error {
		h := handleOf(target)
		if h == nil || h.file != g.file {
			return errs.Invalid("a hard link's target must be an object of the same file")
		}
		c.digest = uint64(h.ref.Addr())
		if _, err := h.ref.Node(); err != nil {
			return err
		}
		return v.fill(format.Link{Addr: h.ref.Addr()})
	})
}

func handleOf(o Object) *handle {
	switch o := o.(type) {
	case *File:
		if o != nil && o.Group != nil {
			return &o.handle
		}
	case *Group:
		if o != nil {
			return &o.handle
		}
	case *Dataset:
		if o != nil {
			return &o.handle
		}
	case *Datatype:
		if o != nil {
			return &o.handle
		}
	}
	return nil
}

// editLink runs a structural call on the link at path.
func (g *Group) editLink(c *change, path string, fn func(from, group place, link format.Link) error) error {
	if g == nil {
		return errNoHandle
	}
	c.aim(g, path)
	return g.edit(c, func(node *object.Node) error {
		from := place{g.file, node}
		group, link, err := new(resolver).link(from, path)
		if err == nil && group.file != g.file {
			err = errOtherFile
		}
		if err == nil {
			err = group.node.Editable()
		}
		if err != nil {
			return err
		}
		c.on = group.node.Addr()
		return fn(from, group, link)
	})
}

// Remove deletes the link at path. An object goes with its last link, and its space is reused.
func (g *Group) Remove(path string) error {
	c := change{op: "remove", exclusive: true}
	return g.editLink(&c, path, func(_, group place, link format.Link) error {
		if link.Kind == format.Hard {
			// Whatever dies here must first be described in full, or its space would be lost.
			c.record(nil)
			ref := group.node.Ref()
			err := g.file.engine.Settle()
			if err == nil {
				group.node, err = ref.Node()
			}
			if err != nil {
				return err
			}
		}
		return group.node.RemoveLink(link.Name)
	})
}

// Rename moves a link, making any missing parents of its new name, which must be free.
// Open handles stay valid, and keep their old Path.
func (g *Group) Rename(from, to string) error {
	c := change{op: "rename"}
	return g.editLink(&c, from, func(start, old place, link format.Link) error {
		target := join(g.path, to)
		errInside := errs.Invalid("%s is inside it", target)
		inside := resolver{crossing: func(group place, name string) error {
			if group.file == old.file && group.node.Addr() == old.node.Addr() && name == link.Name {
				return errInside
			}
			return nil
		}}
		parent, _ := lastName(target)
		if _, _, err := inside.descend(start, parent); errors.Is(err, errInside) {
			return err
		}
		v, err := inside.vacancy(start, to)
		if err != nil {
			return errorAbout(target, err)
		}
		c.digest = digestText(uint64(v.identity()), v.name)
		group, err := v.parent()
		if err != nil {
			return err
		}
		return g.file.graph.Move(old.node, link.Name, group, v.name)
	})
}
