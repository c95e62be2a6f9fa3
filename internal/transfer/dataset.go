package transfer

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/object"
)

// sliceBytes is about the size of a tile of a dataset that has no chunks.
const sliceBytes = 2 << 20

// Dataset is a dataset's description with the changes that its header has yet to receive.
type Dataset struct {
	e          *Engine
	generation int
	addr       int
	ref        object.Ref
	desc       *object.Dataset // as loaded; shape, start, compact and index say what has changed
	size       int             // of an element
	hasHeap    bool
	addressed  bool // the elements point into the heap or at objects
	vast       bool // the elements are too many to number
	fill       fillValue

	// appending is held by an Append, whose rows stay unseen until it has written them.
	appending sync.Mutex
	unseen    atomic.Int64

	// mu is held shared by transfers, and exclusively to change the shape, to allocate, or for a bulk write.
	mu      sync.RWMutex
	shape   []int
	tile    []int
	volume  int  // elements in a tile
	start   int  // of contiguous data, or Undefined
	placed  bool // start was allocated since d was loaded
	awaited bool // the logs may still hold writes from before that, which later ones must follow
	compact []byte

	index    *chunkindex.Index
	layout   *format.Layout // of the index as last written
	pipeline *filter.Pipeline
	reindex  atomic.Bool // the index has entries that layout lacks

	next    atomic.Int64 // the address after a lone rank's last short write in place
	changed atomic.Bool
	past    *past // set before changed is; may be nil
	plan    atomic.Pointer[cachedPlan]
	virtual atomic.Pointer[view]
	viewed  sync.Once
}

// Volume returns the product of dims and factor, and false if that overflows.
func Volume(dims []int, factor int) (int, bool) {
	if slices.Contains(dims, 0) {
		return 0, true
	}
	for _, n := range dims {
		hi, lo := bits.Mul64(uint64(factor), uint64(n))
		if hi != 0 || lo > math.MaxInt64/2 {
			return 0, false
		}
		factor = int(lo)
	}
	return factor, true
}

func (e *Engine) load(node *object.Node) (*Dataset, error) {
	desc, err := node.Dataset()
	if err == nil {
		err = e.checkElement(desc.Type.Size())
	}
	if err != nil {
		return nil, err
	}
	d, err := e.described(node.Addr(), desc)
	d.ref = node.Ref()
	return d, err
}

// described returns a Dataset that can be read. Only one with a ref can change.
func (e *Engine) described(addr int, desc *object.Dataset) (d *Dataset, err error) {
	d = &Dataset{
		e: e, generation: e.generation, addr: addr, desc: desc,
		size: desc.Type.Size(), hasHeap: dtype.HasHeap(desc.Type), addressed: Addressed(desc.Type),
		shape: desc.Space.Dims, start: format.Undefined, fill: fillOf(desc),
	}
	_, numbered := Volume(d.shape, 1)
	d.vast = !numbered
	switch l := desc.Layout; l.Class {
	case format.Chunked:
		err = d.loadChunked()
	case format.Compact:
		d.compact = l.Data
	case format.Contiguous:
		if len(desc.External) == 0 {
			d.start = l.Addr
		}
	}
	if desc.Layout.Class != format.Chunked {
		d.slice()
	}
	return d, err
}

func (d *Dataset) loadChunked() (err error) {
	l := d.desc.Layout
	d.tile = l.Chunk
	if d.desc.Space.Null {
		return nil
	}
	n, ok := Volume(d.tile, d.size)
	if !ok || n == 0 || len(d.tile) != len(d.shape) || l.ElemSize != d.size {
		return errs.Corrupt("chunks of %v elements of %d bytes do not fit a dataset of %v elements of %d bytes",
			d.tile, l.ElemSize, d.shape, d.size)
	}
	d.volume = n / d.size
	if len(d.desc.Filters) > 0 {
		chunk := filter.Chunk{Type: d.desc.Type, Shape: d.tile, Fill: d.desc.Fill.Value}
		d.pipeline = filter.NewPipeline(d.desc.Filters, chunk)
	}
	return d.openIndex(l)
}

func (d *Dataset) openIndex(l format.Layout) (err error) {
	space := d.desc.Space
	geometry := chunkindex.Geometry{Dims: space.Dims, MaxDims: space.MaxDims, Filtered: d.pipeline != nil}
	d.layout = &l
	d.index, err = chunkindex.Open(d.e.store, l, geometry)
	return err
}

// slice cuts storage that has no chunks into tiles that are each one range of its bytes.
func (d *Dataset) slice() {
	n, ok := Volume(d.shape, d.size)
	if ok && n > 0 && n <= sliceBytes || d.desc.Layout.Class == format.Compact {
		d.tile, d.volume = d.shape, n/max(d.size, 1)
		return
	}
	d.tile, d.volume = make([]int, len(d.shape)), 1
	room := max(sliceBytes/max(d.size, 1), 1)
	for i, n := range slices.Backward(d.shape) {
		d.tile[i] = max(min(n, room/d.volume), 1)
		d.volume *= d.tile[i]
		if d.tile[i] < n {
			room = d.volume
		}
	}
}

// Current reports whether d is still the Engine's view of the dataset.
func (d *Dataset) Current() bool { return d.generation == d.e.generation }

// Description returns what the header said when d was loaded. Shape may have changed since.
func (d *Dataset) Description() *object.Dataset { return d.desc }

// Shape returns a copy of the current extent.
func (d *Dataset) Shape() []int {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return append([]int{}, d.seen()...)
}

// seen returns the extent without the rows of an Append under way. The caller holds d.mu.
func (d *Dataset) seen() []int {
	if rows := int(d.unseen.Load()); rows > 0 {
		return append([]int{d.shape[0] - rows}, d.shape[1:]...)
	}
	return d.shape
}

func (d *Dataset) chunked() bool  { return d.desc.Layout.Class == format.Chunked }
func (d *Dataset) tileBytes() int { return d.volume * d.size }

// bytes returns the size of the whole dataset as an array.
func (d *Dataset) bytes() (int, error) {
	n, ok := Volume(d.shape, d.size)
	if !ok {
		return 0, errs.Corrupt("a shape of %v is too large to be stored without chunks", d.shape)
	}
	return n, nil
}

// key numbers a tile in row-major order. Growth along the first axis keeps the numbers.
func (d *Dataset) key(tile []int) int {
	key := 0
	for i, t := range tile {
		key = key*((d.shape[i]-1)/d.tile[i]+1) + t
	}
	return key
}

// tileAt is the inverse of key.
func (d *Dataset) tileAt(key int) []int { return d.tileInto(make([]int, len(d.tile)), key) }

func (d *Dataset) tileInto(tile []int, key int) []int {
	for i := len(tile) - 1; i > 0; i-- {
		n := (d.shape[i]-1)/d.tile[i] + 1
		tile[i], key = key%n, key/n
	}
	if len(tile) > 0 {
		tile[0] = key
	}
	return tile
}

// inside returns how many of a tile's elements lie within the extent.
func (d *Dataset) inside(tile []int) int {
	n := 1
	for i, t := range tile {
		n *= min(d.tile[i], d.shape[i]-t*d.tile[i])
	}
	return n
}

// sliceOffset returns where a tile of unchunked storage starts, in bytes.
func (d *Dataset) sliceOffset(tile []int) int {
	offset := 0
	for i, t := range tile {
		offset = offset*d.shape[i] + t*d.tile[i]
	}
	return offset * d.size
}

func (d *Dataset) tileLock(key int) *sync.RWMutex {
	return &d.e.tileLocks[uint(d.addr>>8*7+key)%uint(len(d.e.tileLocks))]
}

// holdable refuses a chunk that is too large to keep in memory.
func (d *Dataset) holdable() error {
	if n := d.tileBytes(); n > d.e.opts.MaxChunk {
		return errs.Limit("a chunk of %d bytes is over the limit of %d; raise Limits.ChunkBytes", n, d.e.opts.MaxChunk)
	}
	return nil
}

// change notes that the header will have to be rewritten, or says why it cannot be.
func (d *Dataset) change() error {
	if d.changed.Load() {
		return nil
	}
	if d.desc.Layout.UnfilteredEdges && d.pipeline != nil {
		return errs.Unsupported("its edge chunks are stored unfiltered; make an editable copy with h5 repack")
	}
	node, err := d.ref.Node()
	if err == nil {
		err = node.Touch()
	}
	if err != nil {
		return err
	}
	d.e.mu.Lock()
	defer d.e.mu.Unlock()
	if !d.changed.Load() {
		d.e.changed, d.past = append(d.e.changed, d), d.e.remember(d)
		d.changed.Store(true)
	}
	return nil
}

// writeIndex, on the committer, writes the index's changes to the file.
func (d *Dataset) writeIndex() (err error) {
	if d.reindex.Swap(false) {
		*d.layout, err = d.index.Flush()
	}
	return err
}

// describe hands the changes to the dataset's node.
func (d *Dataset) describe() error {
	desc := *d.desc
	desc.Space.Dims = d.shape
	switch desc.Layout.Class {
	case format.Chunked:
		if err := d.writeIndex(); err != nil {
			return err
		}
		desc.Layout = *d.layout
	case format.Contiguous:
		desc.Layout.Addr = d.start
		desc.Layout.Size, _ = Volume(d.shape, d.size)
	case format.Compact:
		desc.Layout.Data = d.compact
	}
	node, err := d.ref.Node()
	if err != nil {
		return err
	}
	return node.SetDataset(&desc)
}

func chunkError(tile []int, entry chunkindex.Entry, err error) error {
	switch {
	case err == nil:
		return nil
	case entry.Addr <= 0:
		return fmt.Errorf("chunk %v: %w", tile, err)
	}
	return fmt.Errorf("chunk %v at %#x: %w", tile, entry.Addr, err)
}
