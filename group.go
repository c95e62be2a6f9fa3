package h5

import (
	"errors"
	"io/fs"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// Group is a set of named links to objects. Its methods take paths with "/" between names, which
// start at the group, or at the root if they begin with "/".
type Group struct{ handle }

// at runs a call that changes nothing on the object at path.
func (g *Group) at(op, path string, fn func(place) error) error {
	if g == nil {
		return errNoHandle
	}
	return g.viewAt(op, path, func(node *object.Node) error {
		at, err := new(resolver).resolve(place{g.file, node}, path)
		if err != nil {
			return err
		}
		return fn(at)
	})
}

// create runs a structural call that puts a new link at path.
func (g *Group) create(c *change, path string, fn func(vacancy) error) error {
	if g == nil {
		return errNoHandle
	}
	c.aim(g, path)
	return g.edit(c, func(node *object.Node) error {
		v, err := new(resolver).vacancy(place{g.file, node}, path)
		if err != nil {
			return err
		}
		c.on = v.identity()
		return fn(v)
	})
}

// CreateGroup makes a group, and any of its parents that are missing.
func (g *Group) CreateGroup(path string) (made *Group, err error) {
	c := &change{op: "create group"}
	err = g.create(c, path, func(v vacancy) error {
		node := g.file.graph.NewGroup()
		made = &Group{g.file.handle(node, c.path)}
		return v.fill(format.Link{Addr: node.Addr()})
	})
	if err != nil {
		return nil, err
	}
	return made, nil
}

// OpenGroup opens the group at path.
func (g *Group) OpenGroup(path string) (opened *Group, err error) {
	err = g.at("open group", path, func(at place) error {
		if at.node.Kind() != object.KindGroup {
			return errs.Invalid("it is not a group")
		}
		opened = &Group{at.file.handle(at.node, join(g.path, path))}
		return nil
	})
	return opened, err
}

// RequireGroup opens the group at path, or creates it if there is none. All ranks call it.
func (g *Group) RequireGroup(path string) (*Group, error) {
	opened, err := g.OpenGroup(path)
	if errors.Is(err, fs.ErrNotExist) {
		if opened, err = g.CreateGroup(path); errors.Is(err, fs.ErrExist) { // by another goroutine
			return g.OpenGroup(path)
		}
	}
	return opened, err
}
