package h5

import (
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// maxName is the longest name of a link or attribute. The format gives the latter 16 bits.
const maxName = 1<<16 - 2

// place is an object in some file.
type place struct {
	file *file
	node *object.Node
}

// resolver follows the names of a path.
type resolver struct {
	followed int // soft and external links
	// crossing, if set, sees each link before it is followed.
	crossing func(group place, name string) error
}

// nextName splits off a path's first name, which is empty if there is none.
func nextName(path string) (name, rest string) {
	for path != "" {
		if name, path, _ = strings.Cut(path, "/"); name != "" && name != "." {
			return name, path
		}
	}
	return "", ""
}

// lastName splits off a path's last name, which is empty if there is none.
func lastName(path string) (parent, name string) {
	for path != "" {
		i := strings.LastIndexByte(path, '/')
		if parent, name = path[:i+1], path[i+1:]; name != "" && name != "." {
			return parent, name
		}
		path = path[:max(i, 0)]
	}
	return "", ""
}

// descend follows path from at as far as its names exist, and returns the rest of it.
func (r *resolver) descend(at place, path string) (_ place, missing string, err error) {
	if strings.HasPrefix(path, "/") {
		if at.node, err = at.file.root.ref.Node(); err != nil {
			return at, "", err
		}
	}
	for {
		name, rest := nextName(path)
		if name == "" {
			return at, "", nil
		}
		link, found, err := lookup(at.node, name)
		if err != nil || !found {
			return at, path, err
		}
		if at, err = r.follow(at, link); err != nil {
			return at, "", err
		}
		path = rest
	}
}

func lookup(group *object.Node, name string) (format.Link, bool, error) {
	if group.Kind() != object.KindGroup {
		return format.Link{}, false, errs.Invalid("%q would be inside an object that is not a group", name)
	}
	return group.Lookup(name)
}

func errMissing(name string) error { return errs.New(fs.ErrNotExist, "%q does not exist", name) }

// resolve returns the object at path.
func (r *resolver) resolve(at place, path string) (place, error) {
	at, missing, err := r.descend(at, path)
	if name, _ := nextName(missing); err == nil && name != "" {
		err = errMissing(name)
	}
	return at, err
}

// follow returns the object that a link of the group at leads to.
func (r *resolver) follow(at place, link format.Link) (_ place, err error) {
	if r.crossing != nil {
		if err := r.crossing(at, link.Name); err != nil {
			return at, err
		}
	}
	if link.Kind == format.Hard {
		at.node, err = at.file.graph.Node(link.Addr)
		return at, err
	}
	if r.followed++; r.followed > at.file.opts.limits.LinkChain {
		return at, errs.Limit("more than %d links in a row at %q: they form a loop, or Limits.LinkChain must be raised",
			r.followed-1, link.Name)
	}
	if link.Kind == format.Soft {
		return r.resolve(at, link.Target)
	}
	if link.Kind == format.External {
		if at, err = at.file.keep(link.File); err == nil {
			at, err = r.resolve(at, link.Target)
		}
		return at, err
	}
	return at, errs.Unsupported("%q is a link of kind %d", link.Name, link.Kind)
}

// link returns the link at path, without following it, and the group that holds it.
func (r *resolver) link(at place, path string) (group place, link format.Link, err error) {
	parent, name := lastName(path)
	if name == "" {
		return at, link, errs.Invalid("the path names no link")
	}
	if group, err = r.resolve(at, parent); err != nil {
		return at, link, err
	}
	link, found, err := lookup(group.node, name)
	if err == nil && !found {
		err = errMissing(name)
	}
	return group, link, err
}

func checkName(name string) error {
	switch {
	case name == "" || strings.IndexByte(name, 0) >= 0:
		return errs.Invalid("a name can neither be empty nor hold a NUL")
	case len(name) > maxName:
		return errs.Limit("a name of %d bytes is longer than the format's %d", len(name), maxName)
	}
	return nil
}

// vacancy is where a new link will go: under name, once the missing groups below group are made.
type vacancy struct {
	group   place
	missing string
	name    string
}

// vacancy finds every reason why path cannot become a link, and changes nothing.
func (r *resolver) vacancy(at place, path string) (v vacancy, err error) {
	var parent string
	if parent, v.name = lastName(path); v.name == "" {
		if path == "" {
			return v, errs.Invalid("the path is empty")
		}
		return v, errs.New(fs.ErrExist, "the name already exists")
	}
	for name, rest := nextName(path); name != ""; name, rest = nextName(rest) {
		if err := checkName(name); err != nil {
			return v, err
		}
	}
	if v.group, v.missing, err = r.descend(at, parent); err != nil {
		return v, err
	}
	if v.group.file != at.file {
		return v, errOtherFile
	}
	if v.missing == "" {
		switch _, found, err := lookup(v.group.node, v.name); {
		case err != nil:
			return v, err
		case found:
			return v, errs.New(fs.ErrExist, "the name already exists")
		}
	}
	return v, v.group.node.Editable()
}

// identity tells the group that will hold the link from others, alike on all ranks.
func (v *vacancy) identity() int {
	id := uint64(v.group.node.Addr())
	for name, rest := nextName(v.missing); name != ""; name, rest = nextName(rest) {
		id = digestText(id, name)
	}
	return int(id)
}

var errOtherFile = errs.New(fs.ErrPermission, "the path leads into another file; open that one to change it")

// parent makes the missing groups, and returns the one that will hold the link.
func (v vacancy) parent() (*object.Node, error) {
	group := v.group.node
	for name, rest := nextName(v.missing); name != ""; name, rest = nextName(rest) {
		child := v.group.file.graph.NewGroup()
		if err := group.AddLink(named(format.Link{Addr: child.Addr()}, name)); err != nil {
			return nil, err
		}
		group = child
	}
	return group, nil
}

// fill puts link in the vacancy.
func (v vacancy) fill(link format.Link) error {
	group, err := v.parent()
	if err != nil {
		return err
	}
	return group.AddLink(named(link, v.name))
}

func named(link format.Link, name string) format.Link {
	link.Name, link.UTF8 = name, !isASCII(name)
	return link
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
