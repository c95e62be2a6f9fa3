package transfer

import (
	"iter"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/convert"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/space"
)

// worker is one goroutine's scratch space for moving elements.
type worker struct {
	e      *Engine
	clock  stopwatch
	counts Report

	j       job // the transfer in hand
	locator space.Locator
	env     convert.Env
	heap    heapView
	trial   trial
	part    space.Part

	runs, memoryRuns [128]space.Run
	group            []space.Run
	coords           [32]int
	tile             []byte // a chunk being assembled or decoded
	stored           []byte // a chunk as it is in the file
	window           []byte // a stretch of unfiltered storage
	staged, held     []byte // elements gathered for a conversion: as stored, and as in memory
	codec            filter.Scratch
}

var workers = sync.Pool{New: func() any { return new(worker) }}

func (e *Engine) worker(report *Report) *worker {
	w := workers.Get().(*worker)
	w.e, w.clock = e, report != nil
	return w
}

// take makes j the job in hand.
func (w *worker) take(j *job) {
	w.j = *j
	if !j.dense {
		w.locator = j.memory.Locator(j.shape)
	}
	if j.plan != nil {
		w.needEnv()
		w.heap.bulk, w.heap.tally.total = j.bulk(), j.tally
	}
}

func (w *worker) needEnv() {
	if w.env.Heap == nil {
		w.heap = heapView{heaps: &w.e.heaps, tally: heapTally{repeat: w.e.opts.Limits.Repeat}}
		w.env = w.e.env(&w.heap)
	}
}

var reportMu sync.Mutex

// done returns w to the pool, without anything that would keep the caller's memory alive.
func (w *worker) done(report *Report) {
	if w.env.Heap != nil {
		w.heap.close()
		w.env = convert.Env{}
	}
	if report != nil {
		reportMu.Lock()
		report.add(&w.counts)
		reportMu.Unlock()
	}
	if !w.j.dense {
		w.locator = space.Locator{}
	}
	w.e, w.j, w.counts, w.trial, w.part = nil, job{}, Report{}, trial{}, space.Part{}
	workers.Put(w)
}

// sized returns *b with length n, growing it if need be. The contents are arbitrary.
func sized(b *[]byte, n int) []byte {
	if cap(*b) < n {
		*b = make([]byte, n)
	}
	return (*b)[:n]
}

func guarded[T any](w *worker, items []T, fn func(*worker, *T) error) (err error) {
	defer store.CatchFault(debug.SetPanicOnFault(true), &err)
	for i := range items {
		if err := fn(w, &items[i]); err != nil {
			return err
		}
	}
	return nil
}

// share runs fn on every item of every batch, on up to cores goroutines, and returns the first error.
// Each goroutine takes j, if there is one.
func share[T any](e *Engine, cores int, j *job, report *Report, batches iter.Seq[[]T], fn func(*worker, *T) error) error {
	var failure atomic.Pointer[error]
	work := func(batches iter.Seq[[]T]) {
		w := e.worker(report)
		defer w.done(report)
		if j != nil {
			w.take(j)
		}
		for batch := range batches {
			if failure.Load() != nil {
				continue
			}
			err := w.j.cancelled()
			if err == nil {
				err = guarded(w, batch, fn)
			}
			if err != nil {
				first := err
				failure.CompareAndSwap(nil, &first)
			}
		}
	}
	untilFailure := func(yield func([]T) bool) {
		for batch := range batches {
			if failure.Load() != nil || !yield(batch) {
				return
			}
		}
	}
	if cores <= 1 {
		work(untilFailure)
	} else {
		queue := make(batchQueue[T], 4*cores)
		var group sync.WaitGroup
		work(queue.feed(untilFailure, cores-1, func() { group.Go(func() { work(queue.drain) }) }))
		group.Wait()
	}
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

// A batchQueue hands batches to goroutines. The one that feeds it works too, since waking
// another in its place, and being woken at the end, would cost as much as a small transfer.
type batchQueue[T any] chan []T

func (q batchQueue[T]) drain(yield func([]T) bool) {
	for batch := range q {
		yield(batch)
	}
}

// feed queues all batches, and yields those that the feeder takes back: the oldest, whenever the queue is full.
// It starts a helper for each batch but the first, up to the number given.
func (q batchQueue[T]) feed(batches iter.Seq[[]T], helpers int, start func()) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		queued := 0
		for batch := range batches {
			if queued++; queued > 1 && queued <= helpers+1 {
				start()
			}
			if len(q) == cap(q) {
				select {
				case oldest := <-q:
					yield(oldest)
				default:
				}
			}
			q <- batch
		}
		close(q)
		q.drain(yield)
	}
}

// each runs fn on every item, on all of the rank's cores.
func each[T any](e *Engine, report *Report, items []T, fn func(*worker, *T) error) error {
	if len(items) == 0 {
		return nil
	}
	batch := max(len(items)/(16*e.cores), 1)
	return share(e, min(e.cores, len(items)), nil, report, slices.Chunk(items, batch), fn)
}

const (
	// leastShare is the effort, in bytes copied, that is worth a goroutine.
	leastShare = 256 << 10
	// mostShare keeps workers that follow each other through a file off each other's huge pages.
	mostShare = 8 << 20
	// runEffort and filterEffort are what a run, and a filtered byte, cost in bytes copied.
	runEffort    = 256
	filterEffort = 16
)

// effort estimates the cost of moving n elements of one tile.
func (j *job) effort(n int) int {
	d := j.d
	if d.pipeline != nil {
		return min(d.tileBytes(), mostShare) * filterEffort
	}
	return j.copyEffort(n, d.volume)
}

// copyEffort is effort without the filters, for elements that lie among span others.
func (j *job) copyEffort(n, span int) int {
	d := j.d
	if d.hasHeap {
		return n * runEffort
	}
	return max(n*max(d.size, j.elemSize), min(n*64, span*d.size)) + runEffort
}

// parts splits the job's selection by tile. Ranks whose writes interleave start at different places,
// or each would wait while another brings in the page that both want.
func (j *job) parts() iter.Seq[space.Part] {
	d, c := j.d, j.d.e.comm
	all := j.selection().Split(d.tile)
	places := min(c.Size(), 8)
	skip := j.n / places * (c.Rank() % places)
	if skip == 0 || !j.write || j.linear || d.chunked() || j.light() {
		return all
	}
	return func(yield func(space.Part) bool) {
		skipped, passed := 0, 0
		for part := range all {
			if passed < skip {
				skipped, passed = skipped+1, passed+part.Len()
			} else if !yield(part) {
				return
			}
		}
		for part := range all {
			if skipped--; skipped < 0 || !yield(part) {
				return
			}
		}
	}
}

// eachPart runs fn on every part of the job's selection but the first done, on as many cores as pays.
func (j *job) eachPart(done int, fn func(*worker, *space.Part) error) error {
	d := j.d
	total := min(j.n, 1<<40) * min(max(d.size, j.elemSize, 64), 1<<20)
	if d.pipeline != nil {
		total *= filterEffort
	}
	cores := min(d.e.cores, total/leastShare)
	if cores > 1 && j.writesByCalls() {
		cores = 1
	}
	limit := min(max(j.n*d.size/(8*d.e.cores), leastShare), mostShare)
	parts := j.parts()
	if d.hasHeap && cores > 1 {
		j.tally = new(atomic.Int64)
	}
	return share(d.e, cores, j, j.report, func(yield func([]space.Part) bool) {
		var batch []space.Part
		effort := 0
		for part := range parts {
			if done--; done >= 0 {
				continue
			}
			batch = append(batch, part)
			if effort += j.effort(part.Len()); effort < limit && len(batch) < 256 {
				continue
			}
			if !yield(batch) {
				return
			}
			if effort = 0; cores > 1 {
				batch = make([]space.Part, 0, len(batch))
			}
			batch = batch[:0]
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}, fn)
}
