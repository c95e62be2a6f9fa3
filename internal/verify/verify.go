// Package verify checks a whole file: every structure that can be reached from the superblock,
// the counts of links, and that no two allocations overlap.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/internal/transfer"
)

// mostFaults is how many faults of one object are told one by one.
const mostFaults = 100

// mostNames is how many of the last names in a path are told.
const mostNames = 64

// Fault is something wrong with the object at Path, or with the file if that is empty.
type Fault struct {
	Path string
	Err  error
}

type checker struct {
	store    *store.Store
	graph    *object.Graph
	engine   *transfer.Engine
	progress func(bytes int)
	shared   func(addr, end int) // of an audit

	subjects []*subject // in the order met; the first is the file
	byAddr   map[int]*subject

	mu          sync.Mutex
	allocations []allocation
	collections map[int]*subject // and a user of each
}

// subject is an object under check.
type subject struct {
	c      *checker
	parent *subject
	name   string
	addr   int

	links, users int // found so far
	count        int // as stored, or -1
	faults       []error
	untold       int
	skipped      bool // part of it cannot be checked
}

// File checks what is published in the file of an engine. progress may be called concurrently.
func File(ctx context.Context, s *store.Store, e *transfer.Engine, progress func(bytes int)) []Fault {
	return (&checker{store: s, progress: progress}).run(ctx, e)
}

func (c *checker) run(ctx context.Context, e *transfer.Engine) []Fault {
	s := c.store
	c.byAddr, c.collections = map[int]*subject{}, map[int]*subject{}
	c.engine, c.graph = e.Published()
	c.engine.PointersOnly = c.shared != nil
	file := &subject{c: c, count: -1}
	c.subjects = append(c.subjects, file)
	super := s.Superblock()
	file.Allocated("superblock", 0, len(super.Append(nil)))
	file.Fault(c.graph.VisitExtension(file.Allocated))
	file.Fault(s.VisitFree(file.Allocated))
	c.meet(nil, "/", super.Root).links++

	err := c.engine.Check(ctx, func(yield func(*object.Node, transfer.Findings) bool) {
		for i := 1; i < len(c.subjects) && ctx.Err() == nil; i++ {
			if dataset := c.subjects[i].check(); dataset != nil && !yield(dataset, c.subjects[i]) {
				return
			}
		}
	})
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return append(c.faults(), Fault{Err: err})
	}
	collections := heap.NewGlobalReader(s)
	for _, addr := range slices.Sorted(maps.Keys(c.collections)) {
		user := c.collections[addr]
		user.Fault(collections.Visit(addr, user.Allocated))
	}
	for _, o := range c.subjects {
		o.checkCount()
	}
	c.checkAllocations()
	return c.faults()
}

func (c *checker) faults() (all []Fault) {
	for _, o := range c.subjects {
		slices.SortStableFunc(o.faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
		for _, err := range o.faults {
			all = append(all, Fault{o.path(), err})
		}
		if o.untold > 0 {
			all = append(all, Fault{o.path(), errs.Corrupt("and %d more faults", o.untold)})
		}
	}
	return all
}

// meet returns the subject at addr, which joins the queue if it is new.
func (c *checker) meet(parent *subject, name string, addr int) *subject {
	o := c.byAddr[addr]
	if o == nil {
		o = &subject{c: c, parent: parent, name: name, addr: addr, count: -1}
		c.byAddr[addr], c.subjects = o, append(c.subjects, o)
	} else if o.links == 0 && parent != nil {
		o.parent, o.name = parent, name // a committed datatype whose user came first
	}
	return o
}

func (o *subject) path() string {
	if o.parent == nil {
		return o.name
	}
	var names []string
	for ; o.parent != nil; o = o.parent {
		if len(names) == mostNames {
			names = append(names, "...")
			break
		}
		names = append(names, o.name)
	}
	slices.Reverse(names)
	return "/" + strings.Join(names, "/")
}

// Fault notes err, if it is not nil. Of the reasons why something cannot be checked, it keeps the first.
func (o *subject) Fault(err error) {
	if err == nil {
		return
	}
	o.c.mu.Lock()
	defer o.c.mu.Unlock()
	switch {
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, errs.ErrLimit):
		if !o.skipped {
			o.skipped, o.faults = true, append(o.faults, fmt.Errorf("not checked: %w", err))
		}
	case len(o.faults) >= mostFaults:
		o.untold++
	case !slices.ContainsFunc(o.faults, func(old error) bool { return old.Error() == err.Error() }):
		o.faults = append(o.faults, err)
	}
}

// Collection notes a global heap collection that the object uses.
func (o *subject) Collection(addr int) {
	o.c.mu.Lock()
	defer o.c.mu.Unlock()
	if o.c.collections[addr] == nil {
		o.c.collections[addr] = o
	}
}

// Checked counts bytes of elements as done.
func (o *subject) Checked(bytes int) {
	if o.c.progress != nil {
		o.c.progress(bytes)
	}
}

// check verifies all of the object but its elements, and returns it if it has any in this file.
func (o *subject) check() *object.Node {
	node, err := o.c.graph.Node(o.addr)
	if err != nil {
		o.Fault(err)
		return nil
	}
	if count, err := node.LinkCount(); err == nil {
		o.count = count
	}
	o.Fault(node.Visit(o.Allocated))
	_, err = node.Comment()
	o.Fault(err)
	o.checkAttributes(node)
	switch node.Kind() {
	case object.KindGroup:
		o.checkLinks(node)
	case object.KindDatatype:
		_, err = node.Datatype()
		o.Fault(err)
	case object.KindDataset:
		if o.checkDescription(node) {
			return node
		}
	default:
		o.Fault(errs.Corrupt("the header at %#x is of no known kind of object", o.addr))
	}
	return nil
}

func (o *subject) checkLinks(group *object.Node) {
	links, err := group.Links(object.ByName)
	o.Fault(err)
	for i := range links {
		link := &links[i]
		if _, found, err := group.Lookup(link.Name); err != nil {
			o.Fault(err)
		} else if !found || i > 0 && link.Name == links[i-1].Name {
			o.Fault(errs.Corrupt("the group at %#x lists %q twice, or where a search misses it", o.addr, link.Name))
		}
		if link.Kind == format.Hard {
			o.c.meet(o, link.Name, link.Addr).links++
		}
	}
}

func (o *subject) checkAttributes(node *object.Node) {
	names, err := node.AttrNames(object.ByName)
	o.Fault(err)
	for _, name := range names {
		a, found, err := node.Attr(name)
		switch {
		case err != nil:
		case !found:
			err = errs.Corrupt("the object at %#x keeps it where a search misses it", o.addr)
		default:
			if a.TypeRef != nil {
				o.uses(a.TypeRef.Addr)
			}
			err = o.c.engine.CheckValues(a.Type, a.Data, o)
		}
		if err != nil {
			o.Fault(fmt.Errorf("attribute %q: %w", name, err))
		}
	}
}

func (o *subject) uses(datatype int) { o.c.meet(nil, "#"+strconv.Itoa(datatype), datatype).users++ }

func (o *subject) checkDescription(node *object.Node) (hasElements bool) {
	d, err := node.Dataset()
	if err != nil {
		o.Fault(err)
		return false
	}
	if d.TypeAddr != 0 {
		o.uses(d.TypeAddr)
	}
	if len(d.Fill.Value) == d.Type.Size() {
		if err := o.c.engine.CheckValues(d.Type, d.Fill.Value, o); err != nil {
			o.Fault(fmt.Errorf("fill value: %w", err))
		}
	}
	if d.Layout.Class != format.Virtual {
		return len(d.External) == 0
	}
	mappings, err := o.c.engine.StoredMappings(node)
	if o.Fault(err); err == nil && len(mappings) > 0 {
		o.Collection(d.Layout.Addr)
	}
	return false
}

// checkCount finds a link count so low that removing a link would free a live object.
func (o *subject) checkCount() {
	need := o.links
	if o.c.store.Superblock().Version >= 2 { // early writers did not always count a datatype's users
		need += o.users
	}
	if o.count >= 0 && o.count < need {
		o.Fault(errs.Corrupt("the header at %#x counts %d links, but there are %d", o.addr, o.count, need))
	}
}
