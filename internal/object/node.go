package object

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// Kind says what an object is.
type Kind uint8

// The kinds. KindUnknown is a header that is none of the others.
const (
	KindUnknown Kind = iota
	KindGroup
	KindDataset
	KindDatatype
)

// String names the kind.
func (k Kind) String() string {
	return [...]string{"object of unknown kind", "group", "dataset", "committed datatype"}[k]
}

func classify(messages []message) Kind {
	has := func(t format.MessageType) bool { return find(messages, t) != nil }
	switch {
	case has(format.MsgLinkInfo) || has(format.MsgSymbolTable):
		return KindGroup
	case !has(format.MsgDatatype):
		return KindUnknown
	case has(format.MsgDataspace):
		return KindDataset
	}
	return KindDatatype
}

// Node is one object. Its methods are safe for concurrent use, and go on working after Reset.
// The byte slices in what they return are read-only.
type Node struct {
	g       *Graph
	addr    int
	born    int     // g.removals when the node was made
	ledger  *ledger // nil in a read-only file
	dataset atomic.Pointer[Dataset]
	resets  uint32      // g.resets when the node was made
	stale   atomic.Bool // evicted, written early or dead
	used    atomic.Bool // since the last attempt to evict it
	kind    Kind

	fresh  bool // made since the last commit
	dirty  bool // in g.dirty
	edited bool // more than the count differs from the disk
	dead   bool
	placed bool // as Dataset.Placed, of a dataset that was made or changed
	few    bool // the header on disk holds a handful of attributes, and there are no others

	disk     *header
	tail     int32     // if not 0, the header has to be unpinned, and this is where its continuation goes
	messages []message // those on disk, but for changes to a dataset's description
	count    int       // hard links to the object, and users of a committed datatype
	peak     int       // during Commit, by how much the count may exceed that on disk
	// holds is the change in how often this object counts towards each other one. It leaves out
	// fresh datasets and datatypes, whose counts are written once.
	holds   map[*Node]int
	refusal error // why a fresh object cannot be stored

	// mu lets readers, who share g.mu, load and search the tables.
	mu    sync.Mutex
	links *table // nil until needed
	attrs *table
}

// Addr returns the address of the object's header.
func (n *Node) Addr() int { return n.addr }

// Kind says what the object is.
func (n *Node) Kind() Kind { return n.kind }

// Ref returns a reference to the object.
func (n *Node) Ref() Ref {
	return Ref{g: n.g, addr: n.addr, born: n.born, ledger: n.ledger, node: unsafe.Pointer(n)}
}

func (n *Node) use() {
	if !n.used.Load() {
		n.used.Store(true)
	}
}

// outdated reports whether the graph no longer stands by n.
func (n *Node) outdated() bool { return n.stale.Load() || n.resets != n.g.resets.Load() }

// frozen reports whether n is current and nothing can edit it, so that it can be read without g.mu.
func (n *Node) frozen() bool { return n.g.readOnly && !n.outdated() }

// shed ends a node whose edits have been written. Handles keep the node, which should not keep those.
func (n *Node) shed() {
	n.messages, n.links, n.attrs, n.holds = nil, nil, nil, nil
	n.stale.Store(true)
}

// live returns n or the node that has taken its place. It needs g.mu.
func (n *Node) live() (*Node, error) {
	if n.outdated() {
		return n.g.current(n.addr, n.born, n.ledger)
	}
	n.use()
	return n, nil
}

// view calls fn with the current node, which nothing edits meanwhile.
func view[T any](n *Node, fn func(*Node) (T, error)) (result T, err error) {
	n.g.mu.RLock()
	defer n.g.mu.RUnlock()
	if n, err = n.live(); err != nil {
		return result, err
	}
	return fn(n)
}

// edit calls fn with the current node and the graph to itself.
func (n *Node) edit(fn func(*Node) error) error {
	n.g.beginEdit()
	defer n.g.endEdit()
	n, err := n.live()
	if err != nil {
		return err
	}
	return fn(n)
}

func (n *Node) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("object header at %#x: %w", n.addr, err)
}

func (n *Node) expect(kind Kind) error {
	if n.kind != kind {
		return errs.Invalid("not a %v: %v at %#x", kind, n.kind, n.addr)
	}
	return nil
}

// LinkCount returns the number of hard links to the object, plus the users of a committed datatype.
func (n *Node) LinkCount() (int, error) {
	return view(n, func(n *Node) (int, error) { return n.count, nil })
}

// Comment returns the text of the object's comment message (IV.A.2.n), if it has one.
func (n *Node) Comment() (string, error) {
	return view(n, func(n *Node) (string, error) {
		m := find(n.messages, format.MsgComment)
		if m == nil {
			return "", nil
		}
		text, err := format.DecodeComment(m.data, n.g.sizes)
		return string(text), n.wrap(err)
	})
}

// SetComment replaces the object's comment.
func (n *Node) SetComment(text string) error {
	return n.edit(func(n *Node) error {
		if err := fits("comment", len(text)+1); err != nil {
			return err
		}
		if err := n.allow(partOthers); err != nil {
			return err
		}
		n.change()
		n.set(format.MsgComment, 0, format.Comment(text).Append(nil))
		return nil
	})
}

// Editable returns the reason why a group's links or a dataset's description cannot change, or nil.
func (n *Node) Editable() error {
	_, err := view(n, func(n *Node) (struct{}, error) {
		if n.kind == KindGroup {
			return struct{}{}, n.allow(partLinks)
		}
		return struct{}{}, n.allow(partDescription)
	})
	return err
}

// Touch pins the object until the next commit, and promises that SetDataset will succeed.
func (n *Node) Touch() error {
	return n.edit(func(n *Node) error {
		err := n.allow(partDescription)
		if err == nil {
			n.pin()
		}
		return err
	})
}

func (n *Node) pin() {
	if !n.dirty {
		n.dirty, n.g.dirty = true, append(n.g.dirty, n)
	}
}

// change notes that the header has to be rewritten.
func (n *Node) change() {
	if !n.edited {
		n.pin()
		n.edited, n.messages = true, slices.Clone(n.messages)
	}
}

// set replaces or adds the only message of a type. It follows change.
func (n *Node) set(t format.MessageType, flags uint8, data []byte) {
	m := message{kind: uint16(t), flags: flags, data: data}
	if old := find(n.messages, t); old != nil {
		*old = m
	} else {
		n.messages = append(n.messages, m)
	}
}

func (n *Node) drop(t format.MessageType) {
	n.messages = slices.DeleteFunc(n.messages, func(m message) bool { return m.is(t) })
}

// unwritten stands for the header of every node that is not in the file.
var unwritten = header{framing: framing{flags: headerTracksOrder}}

// newNode needs the graph to itself.
func (g *Graph) newNode(kind Kind, messages int) *Node {
	n := &Node{g: g, addr: g.store.AllocAnchor(), born: g.removals, resets: g.resets.Load(), kind: kind, fresh: true, edited: true, disk: &unwritten}
	n.ledger = g.ledgerFor(n.addr)
	if kind == KindDataset {
		n.messages, n.attrs = g.early.spare()
	}
	if n.messages == nil {
		n.messages = g.messages.take(messages)[:0]
	}
	n.pin()
	g.nodes[n.addr] = n
	return n
}

// NewGroup makes an empty group. Like every object, it is dropped at Commit unless it has been linked.
func (g *Graph) NewGroup() *Node {
	g.beginEdit()
	defer g.endEdit()
	n := g.newNode(KindGroup, 0)
	n.links = new(table).empty(linkTable)
	return n
}

// NewDatatype makes a committed datatype. If it cannot be stored, AddLink says why.
func (g *Graph) NewDatatype(t dtype.Type) *Node {
	g.beginEdit()
	defer g.endEdit()
	n := g.newNode(KindDatatype, 1)
	encoded := g.keep(KindDatatype, format.AppendDatatype(g.scratch[:0], t))
	n.set(format.MsgDatatype, flagConstant|flagUnshareable, encoded)
	n.refusal = fits("datatype", len(encoded))
	return n
}

// Datatype returns the type that a committed datatype names, or that of a dataset's elements.
func (n *Node) Datatype() (dtype.Type, error) {
	return view(n, func(n *Node) (dtype.Type, error) {
		if n.kind != KindDataset {
			if err := n.expect(KindDatatype); err != nil {
				return nil, err
			}
		}
		t, _, err := n.datatype()
		return t, n.wrap(err)
	})
}

// datatype also returns the address of the committed datatype that the message refers to, or 0.
func (n *Node) datatype() (dtype.Type, int, error) {
	data, committed, err := n.g.contents(find(n.messages, format.MsgDatatype))
	if err != nil {
		return nil, 0, err
	}
	t, _, err := format.DecodeDatatype(data, n.g.sizes)
	return t, committed, err
}
