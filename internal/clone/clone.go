// Package clone copies a tree of objects from one file to another, or within one.
//
// It first surveys the source, which changes nothing. Then it makes every object, so that any
// reference can be mapped; gives each its attributes and links; copies the elements; and only
// then links the tree into the destination, where a failed copy therefore never shows.
package clone

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/internal/transfer"
)

// File is one side of a copy.
type File struct {
	Store  *store.Store
	Graph  *object.Graph
	Engine *transfer.Engine
	Path   string // absolute, on the operating system's disks; otherwise empty
}

// Options steer a copy.
type Options struct {
	Context context.Context
	// Candidates lists where a file that one in dir names may be.
	Candidates func(dir, name string) []string
	// Enter says why a group of the source is out of reach, if it is.
	Enter func(path string) error

	// These may be nil.
	Keep     func(path string) bool
	Arrange  func(*Plan)
	Progress func(bytes int)
	Lost     func(path string, err error)
}

// tree is a copy under way.
type tree struct {
	Options
	from, to File
	mover    transfer.Copy

	items  []*item // the top comes first
	byAddr map[int]*item
	whole  bool // every path of the source leads to the same in the destination
}

// item is an object of the source and its copy.
type item struct {
	path  string
	addr  int
	kind  object.Kind
	links []format.Link   // those to keep
	desc  *object.Dataset // of the copy, but with the source's addresses
	node  *object.Node    // the copy
}

// Copy, on all ranks, copies the object top, whose name is path, and returns the copy, which has no
// link yet. If into is not nil, it takes top's attributes and links instead. The caller has both
// files at rest.
func Copy(from, to File, top *object.Node, path string, into *object.Node, opts Options) (*object.Node, error) {
	t := &tree{Options: opts, from: from, to: to, byAddr: map[int]*item{}}
	t.mover = transfer.Copy{
		From: from.Engine, To: to.Engine, Context: t.Context, MapRef: t.mapRef, Progress: t.Progress, Lost: t.Lost,
	}
	t.whole = into != nil && top.Addr() == from.Store.Superblock().Root && into.Addr() == to.Store.Superblock().Root
	ranks := to.Store.Comm()
	if err := ranks.Agree("copy", "", t.survey(top, path, into), nil, nil); err != nil {
		return nil, err
	}
	pairs, err := t.build(into)
	// Ranks that made different objects, or failed at different places, no longer allocate alike.
	ranks.Mention("copy", path, t.digest(), err)
	if err := ranks.Agree("copy", "", err, nil, nil); err != nil {
		return nil, err
	}
	if err := t.mover.Elements(pairs); err != nil {
		return nil, err
	}
	if into == nil {
		return t.items[0].node, nil
	}
	done := len(t.items)
	for err = t.furnish(t.items[0]); err == nil && done < len(t.items); done++ {
		err = t.furnish(t.items[done])
	}
	return into, err
}

func (t *tree) digest() uint64 {
	if t.to.Store.Comm().Size() == 1 {
		return 0
	}
	var sum uint32
	var b []byte
	for _, it := range t.items {
		if b = append(format.AppendUint(b[:0], int(sum), 4), strings.TrimPrefix(it.path, t.items[0].path)...); it.node != nil {
			b = format.AppendAddr(b, it.node.Addr())
		}
		if it.desc != nil {
			b = format.AppendPipeline(it.desc.Layout.Append(it.desc.Space.Append(b)), it.desc.Filters)
		}
		sum = format.Checksum(b)
	}
	return uint64(sum)
}

// lose returns err about what lies at path, unless the copy may go on without that.
func (t *tree) lose(path string, err error) error {
	switch {
	case err == nil:
	case t.Lost == nil || !transfer.Unreadable(err):
		return fmt.Errorf("%s: %w", path, err)
	case t.to.Store.Comm().Rank() == 0:
		t.Lost(path, err)
	}
	return nil
}

func (t *tree) survey(top *object.Node, path string, into *object.Node) error {
	if into != nil && top.Kind() != object.KindGroup {
		return errs.New(fs.ErrExist, "the name already exists")
	}
	first := t.add(top, path)
	for i := 0; i < len(t.items); i++ {
		if err := t.surveyLinks(t.items[i]); err != nil {
			return err
		}
	}
	for i := 0; i < len(first.links) && into != nil; i++ {
		if _, found, err := into.Lookup(first.links[i].Name); err != nil {
			return err
		} else if found {
			return errs.New(fs.ErrExist, "%q already exists", first.links[i].Name)
		}
	}
	for _, it := range t.items {
		if it.kind != object.KindDataset {
			continue
		}
		if err := t.plan(it); err != nil {
			return fmt.Errorf("%s: %w", it.path, err)
		}
	}
	if into != nil {
		return into.Editable()
	}
	return nil
}

func (t *tree) add(node *object.Node, path string) *item {
	it := &item{path: path, addr: node.Addr(), kind: node.Kind()}
	t.items, t.byAddr[it.addr] = append(t.items, it), it
	return it
}

// order returns the order in which other software lists a table.
func order(tracked bool) object.Order {
	if tracked {
		return object.ByCreation
	}
	return object.ByName
}

func (t *tree) surveyLinks(group *item) error {
	if err := context.Cause(t.Context); err != nil || group.kind != object.KindGroup {
		return err
	}
	node, err := t.from.Graph.Node(group.addr)
	if err == nil {
		err = t.Enter(group.path)
	}
	var links []format.Link
	if err == nil {
		tracked, _, _ := node.Tracked() // if it fails, so does the listing that it is about
		links, err = node.Links(order(tracked))
	}
	if err != nil {
		return t.lose(group.path, err)
	}
	group.links = links[:0]
	for _, link := range links {
		path := strings.TrimSuffix(group.path, "/") + "/" + link.Name
		if t.Keep != nil && !t.Keep(path) {
			t.whole = false
			continue
		}
		if link.Kind == format.Hard && t.byAddr[link.Addr] == nil {
			if node, err = t.readable(link.Addr); err != nil {
				if err := t.lose(path, err); err != nil {
					return err
				}
				continue
			}
			t.add(node, path)
		}
		group.links = append(group.links, link)
	}
	return nil
}

// readable returns an object if enough of it can be read to make another like it.
func (t *tree) readable(addr int) (*object.Node, error) {
	node, err := t.from.Graph.Node(addr)
	if err != nil {
		return nil, err
	}
	switch node.Kind() {
	case object.KindGroup:
	case object.KindDataset:
		var d *object.Dataset
		if d, err = node.Dataset(); err == nil {
			err = t.sensible(d)
		}
	case object.KindDatatype:
		_, err = node.Datatype()
	default:
		err = errs.Corrupt("the header at %#x is of no known kind of object", addr)
	}
	return node, err
}

// sensible refuses a description that only damage explains, and that a salvage must not act on.
func (t *tree) sensible(d *object.Dataset) error {
	n, ok := transfer.Volume(d.Space.Dims, d.Type.Size())
	switch l := d.Layout; {
	case l.Class == format.Chunked && !d.Space.Null && len(l.Chunk) != len(d.Space.Dims):
		return errs.Corrupt("chunks of %v do not fit a shape of %v", l.Chunk, d.Space.Dims)
	case l.Class == format.Contiguous && l.Addr != format.Undefined && (!ok || n > max(t.from.Store.Superblock().EOF, t.from.Store.Size())):
		return errs.Corrupt("a shape of %v holds more bytes than the whole file", d.Space.Dims)
	case transfer.Addressed(d.Type):
		return dtype.Validate(d.Type)
	}
	return nil
}

// build makes the copies, and returns the datasets that await their elements.
func (t *tree) build(into *object.Node) (pairs []transfer.Pair, err error) {
	t.items[0].node = into
	for _, it := range slices.Clone(t.items) {
		if err := t.make(it); err != nil {
			return nil, fmt.Errorf("%s: %w", it.path, err)
		}
	}
	// Furnishing may add committed datatypes that have no name.
	for i := 0; i < len(t.items); i++ {
		it := t.items[i]
		if err := context.Cause(t.Context); err != nil {
			return nil, err
		}
		if it.node == into {
			continue
		}
		if err := t.furnish(it); err != nil {
			return nil, err
		}
		if d := it.desc; d != nil && len(d.External) == 0 && d.Layout.Class != format.Compact && d.Layout.Class != format.Virtual {
			pairs = append(pairs, transfer.Pair{Name: it.path, From: it.addr, To: it.node})
		}
	}
	return pairs, nil
}

// make gives an item its copy, if it has none.
func (t *tree) make(it *item) (err error) {
	switch {
	case it.node != nil:
	case it.kind == object.KindGroup:
		it.node = t.to.Graph.NewGroup()
	case it.kind == object.KindDataset:
		if it.desc.TypeAddr != 0 {
			it.desc.TypeAddr, err = t.committed(it.desc.TypeAddr)
		}
		it.node = t.to.Graph.NewDataset(it.desc)
	default:
		node, err := t.from.Graph.Node(it.addr)
		if err != nil {
			return err
		}
		stored, err := node.Datatype()
		if err != nil {
			return err
		}
		it.node = t.to.Graph.NewDatatype(convert.Widen(stored))
	}
	return err
}

// committed returns where the destination has a committed datatype of the source, or 0 for a type
// that its user is to hold itself. One from outside the tree comes along without a name.
func (t *tree) committed(addr int) (int, error) {
	it := t.byAddr[addr]
	if it == nil {
		node, err := t.from.Graph.Node(addr)
		switch {
		case err != nil || node.Kind() != object.KindDatatype:
			return 0, err
		case t.from == t.to:
			return addr, nil
		}
		it = t.add(node, "#"+strconv.Itoa(addr))
	}
	if it.kind != object.KindDatatype {
		return 0, nil
	}
	if err := t.make(it); err != nil {
		return 0, err
	}
	return it.node.Addr(), nil
}

// mapRef points a reference at its target's copy. One that leaves the tree stays within a file,
// and becomes null between two.
func (t *tree) mapRef(ref dtype.Ref) (dtype.Ref, error) {
	if it := t.byAddr[ref.Addr]; it != nil {
		ref.Addr = it.node.Addr()
	} else if t.from != t.to {
		ref = dtype.Ref{}
	}
	return ref, nil
}
