package h5

import (
	"cmp"
	"hash/crc32"
	"strings"
	"unsafe"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/object"
)

// handle is what groups, datasets and committed datatypes have in common.
type handle struct {
	file *file
	ref  object.Ref
	path string
}

var errRootKind = errs.Corrupt("the root object is not a group")

func (f *file) handle(node *object.Node, path string) handle {
	return handle{file: f, ref: node.Ref(), path: path}
}

func (h *handle) Path() string { return h.path }

func (h *handle) Ref() dtype.Ref { return dtype.Ref{Addr: h.ref.Addr()} }

func (h *handle) File() *File { return &File{h.shared().root} }

// shared returns the handle's file, or an empty one if it has none.
func (h *handle) shared() *file {
	if h.file == nil {
		return new(file)
	}
	return h.file
}

// node returns the object's current state. The caller holds the gate.
func (h *handle) node() (*object.Node, error) {
	if err := h.file.usable(); err != nil {
		return nil, err
	}
	return h.ref.Node()
}

// view runs a call that changes nothing.
func (h *handle) view(op string, fn func(*object.Node) error) error {
	return h.viewAt(op, "", fn)
}

// viewAt is view for a call about path, below the object.
func (h *handle) viewAt(op, path string, fn func(*object.Node) error) error {
	f := h.file
	if f == nil {
		return errNoHandle
	}
	f.gate.RLock()
	defer f.gate.RUnlock()
	node, err := h.node()
	if err == nil {
		err = fn(node)
	}
	if err != nil {
		return f.wrap(op, join(h.path, path), err)
	}
	return nil
}

// change is a structural call, which every rank makes alike.
type change struct {
	op, path  string
	attr      string // the attribute's name, if it is about one
	below     bool   // it is about a path from the handle, and not the handle's own object
	exclusive bool   // it needs the file at rest

	// Handles of one object may differ in their paths, so ranks compare where those lead.
	on   int    // the address of the object that it changes
	name string // of the link in that

	file     *file
	digest   uint64 // of the other arguments
	recorded bool
}

// record logs the call for comparison with the other ranks'. One that is about to communicate
// records itself first, so that a disagreement is reported by its name.
func (c *change) record(err error) {
	if f := c.file; (!c.recorded || err != nil) && f.comm.Size() > 1 && !f.apart() {
		f.comm.Mention(c.op, c.object(), digestInts(digestText(c.digest^f.id, cmp.Or(c.attr, c.name)), []int{c.on}), err)
	}
	c.recorded = true
}

// aim makes c a call about path, from g.
func (c *change) aim(g *Group, path string) {
	c.path, c.below = join(g.path, path), true
	_, c.name = lastName(path)
}

func (c *change) object() string {
	if c.attr != "" {
		return c.path + "@" + c.attr
	}
	return c.path
}

// edit runs a structural call on the object.
func (h *handle) edit(c *change, fn func(*object.Node) error) error {
	f := h.file
	if f == nil {
		return errNoHandle
	}
	if c.file = f; c.exclusive {
		f.gate.Lock()
		defer f.gate.Unlock()
	} else {
		f.gate.RLock()
		defer f.gate.RUnlock()
		f.edits.Lock()
		defer f.edits.Unlock()
	}
	if !c.below {
		c.on = h.ref.Addr()
	}
	node, err := h.node()
	if err == nil && !f.store.Writable() {
		err = errReadOnly
	}
	if err == nil {
		err = f.heard(fn(node))
	}
	if c.record(err); err != nil {
		return f.wrap(c.op, c.object(), err)
	}
	return nil
}

func digestText(digest uint64, text string) uint64 {
	return digestBytes(digest, unsafe.Slice(unsafe.StringData(text), len(text)))
}

func digestBytes(digest uint64, b []byte) uint64 {
	return digestInts(digest, []int{int(crc32.ChecksumIEEE(b))})
}

// digestInts folds values into a digest, as FNV-1a would whole words.
func digestInts(digest uint64, values []int) uint64 {
	const prime = 0x100000001b3
	digest = (digest ^ uint64(len(values)+1)) * prime
	for _, v := range values {
		digest = (digest ^ uint64(v)) * prime
		digest ^= digest >> 29
	}
	return digest
}

// join returns the absolute form of path as seen from the group at base, without empty or "." parts.
// To HDF5 ".." is a name like any other.
func join(base, path string) string {
	if strings.HasPrefix(path, "/") || base == "/" {
		base = ""
	}
	if path != "" && path != "." && !strings.Contains(path, "/") {
		return base + "/" + path
	}
	var b strings.Builder
	b.Grow(len(base) + len(path) + 1)
	b.WriteString(base)
	for name := range strings.SplitSeq(path, "/") {
		if name != "" && name != "." {
			b.WriteByte('/')
			b.WriteString(name)
		}
	}
	if b.Len() == 0 {
		return "/"
	}
	return b.String()
}
