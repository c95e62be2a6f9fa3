package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/object"
)

// copyOp names a copy in the ranks' exchanges.
const copyOp = "copy"

// Copy brings elements from one file into another, or into the same one.
//
// Every rank lists the same tasks. Bytes that move as they are have a known size, so all ranks
// allocate for them alike. Chunks that are encoded again are placed in rounds, once their sizes are
// known. Variable-length data needs space while it is being made, so the committer copies it alone.
type Copy struct {
	From, To *Engine
	Context  context.Context
	MapRef   func(dtype.Ref) (dtype.Ref, error)
	Progress func(bytes int) // of the source, done by this rank; may be nil
	// Lost, if not nil, is told what cannot be read, and the copy goes on without it.
	Lost func(name string, err error)

	lanes   chan *lane
	failure error // of listing the tasks
}

// Pair is a dataset, by its address in the source, and its copy, which has no elements yet.
type Pair struct {
	Name string
	From int
	To   *object.Node
}

// route is a Pair that has been opened.
type route struct {
	name     string
	number   int // among the pairs
	src, dst *Dataset
	block    []int // the shape of what is read at once, in whole tiles of dst
	sparse   bool  // tiles that hold only the fill value stay unwritten
}

// copyTask is a range of bytes if it has a size, and otherwise a block of elements.
type copyTask struct {
	*route
	at             []int
	from, to, size int // from is Undefined for the fill value
	weight         int // bytes of the source that it stands for
	effort         int
}

// Unreadable reports whether err is a reason to go on without something, when salvaging.
func Unreadable(err error) bool {
	return !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, errs.ErrMismatch)
}

// lose returns err about the route's dataset, unless the copy may go on.
func (c *Copy) lose(r *route, err error, tell bool) error {
	switch {
	case err == nil:
	case c.Lost == nil || !Unreadable(err) || c.To.store.Err() != nil:
		return fmt.Errorf("%s: %w", r.name, err)
	case tell:
		c.Lost(r.name, err)
	}
	return nil
}

// Import returns elements from a header of the source as they are stored in a header of the
// destination. Every rank calls it alike. If some cannot be read, they are zeros, and err says why.
func (c *Copy) Import(t dtype.Type, data []byte, mapRef func(dtype.Ref) (dtype.Ref, error)) (out []byte, err error) {
	if !Addressed(t) {
		return data, nil
	}
	wide := convert.Widen(t)
	out = make([]byte, len(data)/t.Size()*wide.Size())
	return out, c.To.withEnv(func(to *worker) error {
		to.heap.alike = true
		return c.From.withEnv(func(from *worker) error {
			return c.transcode(wide, t, out, data, &to.env, &from.env, mapRef)
		})
	})
}

// transcode is convert.Transcode, but when salvaging it keeps the elements that can be read.
func (c *Copy) transcode(dstType, srcType dtype.Type, dst, src []byte, to, from *convert.Env, mapRef func(dtype.Ref) (dtype.Ref, error)) error {
	n := len(src) / srcType.Size()
	err := convert.Transcode(dstType, srcType, dst, src, n, to, from, mapRef)
	for i := 0; i < n && err != nil && c.Lost != nil; i++ {
		element := dst[i*dstType.Size():][:dstType.Size()]
		if convert.Transcode(dstType, srcType, element, src[i*srcType.Size():], 1, to, from, mapRef) != nil {
			clear(element)
		}
	}
	return err
}

// PutShared stores an object in the global heap. Every rank calls it alike.
func (e *Engine) PutShared(data []byte) (addr, index int) { return e.heaps.put(data, true) }

// Elements, on all ranks, copies the elements of every pair. It is exclusive.
func (c *Copy) Elements(pairs []Pair) error {
	e := c.To
	var shared, committers []*route
	var err error
	routes := make([]route, len(pairs))
	for i := 0; i < len(pairs) && err == nil; i++ {
		r := &routes[i]
		r.name, r.number = pairs[i].Name, i
		if r.dst, err = e.Open(pairs[i].To); err == nil && (e.alone() || r.dst.hasHeap) {
			committers = append(committers, r)
		} else {
			shared = append(shared, r)
		}
	}
	if err := e.comm.Agree(copyOp, "elements", err, nil, nil); err != nil {
		return err
	}
	cores := e.cores
	if e.comm.LocalRanks() == e.comm.Size() { // the others have nothing to do meanwhile
		cores = runtime.GOMAXPROCS(0)
	}
	c.lanes = make(chan *lane, cores)
	for range cores {
		c.lanes <- new(lane)
	}
	if !e.alone() {
		err = c.inRounds(c.tasks(pairs, shared), routes)
	}
	if err == nil && e.comm.Rank() == 0 {
		effort := func(t copyTask) int { return t.effort }
		err = share(e, cores, nil, nil, batched(c.tasks(pairs, committers), effort, sliceBytes), func(w *worker, t *copyTask) error {
			return c.run(w, t, func(tile []int, stored []byte, mask uint32) error { return w.storeEncoded(t.dst, tile, stored, mask) })
		})
		err = cmp.Or(err, c.failure)
	}
	for range cores {
		(<-c.lanes).flush()
	}
	return c.finish(routes, cmp.Or(e.writeFailure(err), context.Cause(c.Context)))
}

// finish leaves all ranks with the committer's view of the copies and of the file's space.
func (c *Copy) finish(routes []route, failure error) error {
	e := c.To
	if e.alone() {
		return failure
	}
	var places []int
	for i := 0; i < len(routes) && e.comm.Rank() == 0; i++ {
		d := routes[i].dst
		if failure = cmp.Or(failure, e.store.Fail(d.writeIndex())); d.chunked() {
			places = append(places, d.layout.Addr)
		} else {
			places = append(places, d.start)
		}
	}
	agreed := e.comm.Agree(copyOp, "elements", cmp.Or(failure, e.store.Offer()), nil, nil)
	if errors.Is(agreed, errs.ErrMismatch) {
		return agreed
	}
	places, err := e.store.ShareSpace(places)
	for i := 0; i < len(places) && err == nil && e.comm.Rank() != 0; i++ {
		if d := routes[i].dst; !d.chunked() {
			d.start, err = places[i], d.change()
		} else if places[i] != d.layout.Addr {
			err = e.followIndex(d.addr, places[i])
		}
	}
	return cmp.Or(failure, agreed, e.store.Fail(err))
}

// inRounds deals the tasks out among the ranks, a few megabytes for each at a time.
func (c *Copy) inRounds(tasks iter.Seq[copyTask], routes []route) error {
	ranks := c.To.comm.Size()
	var round []copyTask
	effort := 0
	for t := range tasks {
		round = append(round, t)
		if effort += t.effort + runEffort; effort >= ranks*roundBytes && len(round) >= ranks {
			if err := c.round(round, effort, routes); err != nil {
				return err
			}
			round, effort = round[:0], 0
		}
	}
	return c.round(round, effort, routes)
}

// made is the chunks that one task has encoded.
type made struct {
	task   *copyTask
	data   []byte
	chunks []chunkindex.Chunk // with addresses that count from the start of data
	addr   int
}

func (m *made) add(tile []int, stored []byte, mask uint32) error {
	m.chunks = append(m.chunks, chunkindex.Chunk{Tile: tile, Entry: chunkindex.Entry{Addr: len(m.data), Size: len(stored), Mask: mask}})
	m.data = append(m.data, stored...)
	return nil
}

func (c *Copy) round(tasks []copyTask, effort int, routes []route) error {
	e := c.To
	var mine []made
	portion, before := effort/e.comm.Size()+1, 0
	for i := range tasks {
		cost := tasks[i].effort + runEffort
		if (before+cost/2)/portion == e.comm.Rank() {
			mine = append(mine, made{task: &tasks[i]})
		}
		before += cost
	}
	err := cmp.Or(c.failure, each(e, nil, mine, func(w *worker, m *made) error { return c.run(w, m.task, m.add) }))
	var offset [1]int
	for i := range mine {
		mine[i].addr = offset[0]
		offset[0] += len(mine[i].data)
	}
	size, total := offset[0], offset
	if c.Lost != nil { // ranks that could read different things would no longer allocate alike
		e.comm.Record(copyOp, "what is readable", uint64(effort), nil)
	}
	if err := e.comm.Agree(copyOp, "elements", e.writeFailure(err), total[:], nil); err != nil || total[0] == 0 {
		return err
	}
	if err := comm.Exscan(e.comm, offset[:], comm.Sum); err != nil {
		return err
	}
	base, _ := e.store.AllocData(total[0])
	if base += offset[0]; size > 0 {
		e.store.Prepare(base, size)
	}
	// A failure here waits in the store, or in c, for the exchange below.
	_ = e.store.Fail(each(e, nil, mine, func(w *worker, m *made) error { return w.writeAt(m.data, base+m.addr, true) }))
	var records []int
	for _, m := range mine {
		for _, chunk := range m.chunks {
			records = append(append(records, m.task.number, base+m.addr+chunk.Addr, chunk.Size, int(chunk.Mask)), chunk.Tile...)
		}
	}
	all, err := comm.Gather(e.comm, records, 0)
	for rest := slices.Concat(all...); len(rest) > 0 && c.failure == nil; {
		d := routes[rest[0]].dst
		end := 4 + len(d.tile)
		c.failure, rest = d.record(rest[4:end], chunkindex.Entry{Addr: rest[1], Size: rest[2], Mask: uint32(rest[3])}), rest[end:]
	}
	if err != nil {
		return err
	}
	return e.comm.Agree(copyOp, "elements", cmp.Or(e.store.Err(), c.failure), nil, nil)
}
