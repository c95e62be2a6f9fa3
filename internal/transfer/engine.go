// Package transfer plans and moves elements between Go memory and datasets.
//
// Every dataset is seen as a grid of tiles: its chunks, or slices of about 2 MiB of contiguous
// storage. A transfer splits its selection by tile, and workers move each part through a window of
// that tile's bytes, which is mapped memory, a decoded chunk or a buffer.
//
// A tile is written either in place, where each rank can put its own bytes, or by one owner, who
// assembles, filters and stores it at a new address. A lone rank owns every tile. Among several
// ranks, a write to a tile that needs an owner travels as a fragment: at once in a collective call,
// and otherwise through the rank's log, at the next Settle.
package transfer

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/store"
)

// Options tune an Engine.
type Options struct {
	MaxChunk    int // bytes of a chunk that has to be held in memory whole
	CacheGrowth int // bytes that the chunk caches of a process, or of ranks that share cores, may grow by
	Limits      Limits
	MaxWriters  int // ranks that write at once in a collective call; 0 for all
	Sources     Sources
	FileID      uint64 // keeps collective calls on two files from passing as the same
}

// Engine moves the elements of one open file on one rank. Transfers may run concurrently. Calls
// that are marked exclusive must not overlap any other call.
type Engine struct {
	store *store.Store
	graph *object.Graph
	comm  *comm.Comm
	opts  Options
	cores int

	// PointersOnly keeps Check from reading elements that point at nothing.
	PointersOnly bool

	shapeAt func(addr int) ([]int, error) // shapeOf, bound once

	// generation counts how often the Datasets were dropped; one of an older generation is stale.
	generation int

	mu       sync.Mutex
	datasets map[int]*Dataset // of a writable file, by header address
	changed  []*Dataset       // those whose header or index differs from the object's

	calling      sync.Mutex // held by the worker that writes by calls, of which a file takes one at a time
	tileLocks    [64]sync.RWMutex
	decoded      decodedCache
	dirty        dirtyCache
	log          writeLog
	reservations reservations
	heaps        heaps
	underWay     underWay
	dropped      atomic.Pointer[error] // why logged writes were given up, until Dropped tells it
	thinReads    thinCalls
}

// New returns the Engine of a file.
func New(s *store.Store, g *object.Graph, opts Options) *Engine {
	e := &Engine{store: s, graph: g, comm: s.Comm(), opts: opts}
	e.cores = max(runtime.GOMAXPROCS(0)/e.comm.LocalRanks(), 1)
	e.decoded.room.init(decodedLimit, opts.CacheGrowth, e.comm.LocalRanks())
	e.dirty.room.init(dirtyLimit, opts.CacheGrowth, e.comm.LocalRanks())
	e.heaps.init(s, &e.log.heap)
	e.shapeAt = e.shapeOf
	return e
}

// alone reports whether this rank owns every tile.
func (e *Engine) alone() bool { return e.comm.Size() == 1 }

// Open returns the dataset whose header is at node. Keep it for as long as it is Current.
func (e *Engine) Open(node *object.Node) (*Dataset, error) {
	d, err := e.OpenSource(node)
	if err == nil && d.follows() {
		d.view(nil) // if that fails, the stored shape stands and reads give the reason
	}
	return d, err
}

// OpenSource is Open for Sources. It leaves a virtual dataset's own sources unopened.
func (e *Engine) OpenSource(node *object.Node) (*Dataset, error) {
	if !e.store.Writable() {
		return e.load(node)
	}
	if desc, err := node.Dataset(); err != nil {
		return nil, err
	} else if desc.Layout.Class == format.Contiguous &&
		desc.Layout.Addr != format.Undefined && !Addressed(desc.Type) {
		return e.load(node) // nothing about it can change, so its handles need share nothing
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if d := e.datasets[node.Addr()]; d != nil {
		return d, nil
	}
	d, err := e.load(node)
	if err == nil {
		if e.datasets == nil {
			e.datasets = map[int]*Dataset{}
		}
		e.datasets[d.addr] = d
	}
	return d, err
}

// at returns a dataset that another rank has named.
func (e *Engine) at(addr int) (*Dataset, error) {
	node, err := e.graph.Node(addr)
	if err != nil {
		return nil, err
	}
	return e.Open(node)
}

// Settle, on all ranks, stores every write that is still held in memory or in a log, and describes
// the result to the object graph. It is exclusive, and makes every Dataset stale.
func (e *Engine) Settle() error {
	err := e.storeDirty(0)
	unsettled := [1]int{e.log.count + e.reservations.touched()}
	if err := e.comm.Agree("settle writes", "", err, unsettled[:], nil); err != nil {
		return err
	}
	if unsettled[0] > 0 {
		if err := e.newExchange(&Call{Write: true}).write(true); err != nil {
			return err
		}
	}
	for _, d := range e.changed {
		if err := d.describe(); err != nil {
			return e.store.Fail(err)
		}
	}
	e.forgetDatasets()
	return nil
}

func (e *Engine) forgetDatasets() {
	e.generation++
	e.datasets, e.changed = nil, nil
}

// Reset forgets what was read, after a commit or a refresh. It is exclusive.
func (e *Engine) Reset() {
	e.forgetDatasets()
	e.decoded.clear()
	e.heaps.reset()
}

// Close releases the log.
func (e *Engine) Close() error {
	e.decoded.clear()
	e.decoded.room.close()
	e.dirty.room.close()
	e.dirty = dirtyCache{}
	e.forgetDatasets()
	return e.log.close()
}
