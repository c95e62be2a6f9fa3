// Package object is the graph of groups, datasets and committed datatypes in a file: their headers,
// links and attributes, the edits made to them, and the publishing of those edits.
//
// A Node is a header on disk plus pending edits. Among several ranks, edits touch no storage but
// AllocAnchor, and give the same result on each. Whatever could make an edit impossible is found when it is made, so
// Commit fails only if the storage does. Section numbers refer to the HDF5 File Format
// Specification, version 4.0.
package object

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
)

// cacheBytes bounds the headers that are kept only to save reading them again.
// Where the file is mapped that costs less than the garbage collector would spend on keeping them.
const cacheBytes, mappedCacheBytes = 32 << 20, 512 << 10

// Graph holds the objects of one open file on one rank. It is safe for concurrent use.
type Graph struct {
	// These seldom change, and are kept off the cache lines of the locks.
	store    *store.Store
	sizes    format.Sizes
	readOnly bool
	resets   atomic.Uint32
	forms    attrForms
	outlines outlines

	// mu is held shared to read any node, and exclusively to edit one.
	mu       sync.RWMutex
	editing  bool                         // suspends eviction, so that an edit's nodes stay current
	dirty    []*Node                      // in the order of their first edit
	dead     []*Node                      // datasets that Removed has yet to report
	removals int                          // objects that have died so far
	bytes    [KindDatatype + 1]slab[byte] // by the kind of their owner, since datasets may be forgotten sooner
	messages slab[message]
	entries  slab[entry]
	lastLen  [partAttributes + 1]int // of the tables that last grew
	early    earlyWriter
	scratch  []byte

	extension  *Node          // the superblock extension, if it is to be rewritten
	dropped    []droppedValue // since the last commit
	drops      atomic.Int64   // values dropped so far
	deadValues heap.Objects   // of datasets, during a commit
	census     census
	leaked     error
	applied    []*dense // by Commit

	cacheMu    sync.Mutex
	nodes      map[int]*Node
	loaded     []*Node // candidates for eviction, oldest first
	weight     int     // of loaded
	cacheLimit int
	lastSize   atomic.Int32 // of a header read
	carried    []*dense     // what was applied before the last Reset

	ledgers ledgers
	shared  sharedHeaps
}

type extent struct{ addr, size int }

// NewGraph returns the objects of s.
func NewGraph(s *store.Store) *Graph {
	g := &Graph{store: s, sizes: s.Sizes(), readOnly: !s.Writable(), nodes: map[int]*Node{}, cacheLimit: cacheBytes}
	if g.census.inherited = s.Size(); s.Mapped() {
		g.cacheLimit = mappedCacheBytes
	}
	return g
}

// Node returns the object whose header is at addr.
func (g *Graph) Node(addr int) (*Node, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.node(addr)
}

// Root returns the root group.
func (g *Graph) Root() (*Node, error) { return g.Node(g.rootAddr()) }

func (g *Graph) rootAddr() int { return g.store.Superblock().Root }

// node needs g.mu, in either mode.
func (g *Graph) node(addr int) (*Node, error) { return g.fetch(addr, true) }

// Passing is Node for a caller that comes by each object once. It leaves a dataset out of the cache
// if that is cheap to read again, and nothing can edit it.
func (g *Graph) Passing(addr int) (*Node, error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.fetch(addr, g.store.Writable() || !g.store.Mapped())
}

func (g *Graph) fetch(addr int, cacheDataset bool) (*Node, error) {
	g.cacheMu.Lock()
	n := g.nodes[addr]
	g.cacheMu.Unlock()
	switch {
	case n == nil:
	case n.dead:
		return nil, errRemoved
	default:
		n.use()
		return n, nil
	}
	both := new(struct {
		Node
		header
	})
	n = &both.Node
	n.g, n.addr, n.resets, n.disk = g, addr, g.resets.Load(), &both.header
	n.born, n.ledger = g.removals, g.ledgerFor(addr)
	if err := n.disk.load(g.store, addr, g.guessSize(addr)); err != nil {
		return nil, n.wrap(err)
	}
	if size := int32(min(len(n.disk.first), store.SectorSize)); size != g.lastSize.Load() {
		g.lastSize.Store(size)
	}
	n.messages, n.count, n.kind = n.disk.messages, n.disk.count, classify(n.disk.messages)
	if g.store.Writable() {
		n.fresh = g.early.written.Has(addr)
		if err := n.findTail(); err != nil {
			return nil, n.wrap(err)
		}
	}
	if n.few = n.hasFewAttributes(); !cacheDataset && n.kind == KindDataset {
		return n, nil
	}
	return g.remember(n), nil
}

// guessSize returns how much to read of a header whose size is not known yet.
func (g *Graph) guessSize(addr int) int {
	const longestPrefix = 64
	switch {
	case addr%store.AnchorSize == 0:
		return store.AnchorSize
	case g.store.Mapped(): // a second read costs less than a guess that is too large
		return max(int(g.lastSize.Load()), longestPrefix)
	}
	return store.SectorSize // covers most headers that libhdf5 writes
}

// remember caches n, unless another goroutine loaded the object first, and returns the one to use.
func (g *Graph) remember(n *Node) *Node {
	g.cacheMu.Lock()
	defer g.cacheMu.Unlock()
	if first := g.nodes[n.addr]; first != nil {
		return first
	}
	if !g.editing {
		g.evict()
	}
	g.nodes[n.addr], g.loaded, g.weight = n, append(g.loaded, n), g.weight+n.disk.weight()
	return n
}

// evict drops the oldest clean nodes, giving those in use a second chance.
func (g *Graph) evict() {
	for chances := len(g.loaded); g.weight > g.cacheLimit; chances-- {
		n := g.loaded[0]
		g.loaded[0], g.loaded = nil, g.loaded[1:]
		if !n.dirty && chances > 0 && n.used.Swap(false) {
			g.loaded = append(g.loaded, n)
			continue
		}
		g.weight -= n.disk.weight()
		if !n.dirty {
			n.stale.Store(true)
			delete(g.nodes, n.addr)
		}
	}
}

func (g *Graph) beginEdit() {
	g.mu.Lock()
	g.editing = true
}

func (g *Graph) endEdit() {
	g.editing = false
	g.mu.Unlock()
}

// Dirty reports whether there are edits to commit.
func (g *Graph) Dirty() bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return len(g.dirty) > 0
}

// Reset forgets all edits and cached headers. Every rank calls it after a commit, and a reader
// calls it to catch up with a writer.
func (g *Graph) Reset() {
	g.beginEdit()
	defer g.endEdit()
	g.sweep()
	g.resets.Add(1)
	for _, n := range g.dirty {
		n.shed()
	}
	g.dirty, g.dead, g.loaded, g.weight, g.extension, g.dropped = nil, nil, nil, 0, nil, nil
	g.deadValues = heap.Objects{}
	g.messages, g.entries, g.early = slab[message]{}, slab[entry]{}, earlyWriter{}
	clear(g.bytes[:])
	g.nodes = map[int]*Node{}
	g.shared.heaps, g.carried, g.applied = nil, g.applied, nil
}

func needsRepack(reason string, args ...any) error {
	return errs.Unsupported("%s; make an editable copy with h5 repack", fmt.Sprintf(reason, args...))
}
