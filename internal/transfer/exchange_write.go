package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/recycle"
)

// write, on all ranks, stores the log and then the jobs. With closing, chunks that were written in
// place enter their indexes too.
func (x *exchange) write(closing bool) error {
	e := x.e
	replicated := x.replicated()
	most, heapBytes := [...]int{x.gather()}, e.log.heap.finish()
	x.fail(e.store.Offer())
	totals := [...]int{most[0] + len(replicated), len(replicated), heapBytes}
	err := x.agreeOn(totals[:], most[:])
	if err == nil && totals[0] > 0 {
		x.fail(e.store.Accept())
	}
	if err == nil && totals[2] > 0 {
		err = x.placeHeaps(totals[2])
	}
	if err == nil && totals[1] > 0 {
		err = x.replicate(replicated)
	}
	if err != nil || totals[0] == 0 && !closing {
		return err
	}
	return x.inWaves(totals[0], most[0], func(last bool) (err error) {
		var records chunkRecords
		if totals[0] > 0 {
			if records, err = x.writeRounds(); err != nil {
				return err
			}
		}
		if err = x.index(records, last && closing); err == nil && last {
			e.log.clear()
		}
		return err
	})
}

// inOrder returns fragments in the order in which they are to be applied.
func inOrder(list []received) []fragment {
	slices.SortStableFunc(list, func(a, b received) int { return cmp.Or(a.epoch-b.epoch, a.rank-b.rank) })
	fragments := make([]fragment, len(list))
	for i := range list {
		fragments[i] = list[i].fragment
	}
	return fragments
}

// packWrite packs a stake's logged fragments and then its parts.
func (w *worker) packWrite(b []byte, s *stake) (_ []byte, err error) {
	b = appendInts(b, len(s.logged)+len(s.parts))
	for _, f := range s.logged {
		if err := w.e.log.recall(&f); err != nil {
			return nil, err
		}
		b = appendFragment(b, &f)
	}
	for i := 0; i < len(s.parts) && err == nil; i++ {
		if err = s.parts[i].j.cancelled(); err == nil {
			b, err = w.appendPart(b, &s.parts[i])
		}
	}
	return b, err
}

// latest is the epoch of the collective call under way.
const latest = 1 << 50

// writeRounds has the owners store every tile of a wave.
func (x *exchange) writeRounds() (records chunkRecords, err error) {
	if err := x.assign(); err != nil {
		return nil, err
	}
	var placed []*task // of the last round, and not yet stored
	wait := func() {}
	defer func() { wait() }()
	for p := unpaced; ; {
		if err := x.round((*worker).packWrite, p.quota); err != nil {
			return nil, err
		}
		done, mine := x.encode(p, placed)
		all, err := x.compare(mine)
		if err == nil && all.stored > 0 {
			err = x.place(done, mine.stored, all.stored, &records)
		}
		if err != nil {
			return nil, err
		}
		wait()
		switch wait, placed = func() {}, nil; {
		case all.most == 0 || x.turns() > 1:
			if err := x.inTurns(func() error { return x.e.storeTasks(done, x.report) }); err != nil || all.most == 0 {
				return records, err
			}
		case x.e.store.Mapped() && all.encoded > 0: // storing needs the very cores that encode
			placed = done
		default:
			wait = x.storeBehind(done)
		}
		if p, err = x.plan(all); err != nil {
			return nil, err
		}
	}
}

// place gives a round's chunks, mine bytes of total, their addresses, in rank order.
func (x *exchange) place(ready []*task, mine, total int, records *chunkRecords) error {
	before := [1]int{mine}
	if err := comm.Exscan(x.e.comm, before[:], comm.Sum); err != nil {
		return err
	}
	addr := x.e.store.Alloc(total) + before[0]
	x.e.store.Prepare(addr, mine)
	for _, t := range ready {
		if !t.inPlace && !t.dropped {
			t.addr, addr = addr, addr+len(t.stored)
			records.add(t.id, chunkindex.Entry{Addr: t.addr, Size: len(t.stored), Mask: t.mask})
		}
	}
	return nil
}

// storeBehind starts to store tasks, and returns a function, to be called once, that waits for that.
func (x *exchange) storeBehind(tasks []*task) (wait func()) {
	var counts *Report // of its own, since the exchange goes on adding to the caller's
	if x.report != nil {
		counts = new(Report)
	}
	done := make(chan error, 1)
	go func() { done <- x.e.storeTasks(tasks, counts) }()
	return func() {
		if x.fail(<-done); counts != nil {
			x.report.add(counts)
		}
	}
}

func (e *Engine) storeTasks(tasks []*task, report *Report) error {
	return cmp.Or(each(e, report, tasks, (*worker).storeTask), e.store.Drain())
}

func (w *worker) storeTask(p **task) error {
	t := *p
	if t.dropped {
		return nil
	}
	if !t.inPlace {
		stored := t.stored
		t.stored = nil
		defer recycle.Put(stored)
		return w.writeStored(t.d, stored, t.addr)
	}
	defer t.release()
	fragments, err := w.collect(t, t.own)
	if err != nil {
		return err
	}
	t.d.touch(t.id.key)
	return w.mergeInPlace(t.d, fragments, t.addr)
}

// collect returns a task's fragments, and those of own, if any. They last until w is next used.
func (w *worker) collect(t *task, own *stake) ([]fragment, error) {
	list := t.received
	if own == nil {
		return inOrder(list), nil
	}
	for _, f := range own.logged {
		if err := w.e.log.recall(&f); err != nil {
			return nil, err
		}
		list = append(list, received{f, w.e.comm.Rank()})
	}
	packed, err := w.packWrite(w.window[:0], &stake{parts: own.parts})
	if err != nil {
		return nil, err
	}
	w.window = packed
	return inOrder((&wire{packed}).appendReceived(list, w.e.comm.Rank())), nil
}

// finishOrDrop is finishWrite, but gives up logged writes to a damaged chunk, and leaves the error to the
// commit. They could never be stored, and would keep everything else from being published.
func (w *worker) finishOrDrop(t *task) error {
	logged := (t.own == nil || len(t.own.parts) == 0) && !slices.ContainsFunc(t.received, func(r received) bool { return r.epoch == latest })
	err := w.finishWrite(t)
	if !logged || !errors.Is(err, errs.ErrCorrupt) {
		return err
	}
	lost := fmt.Errorf("all is stored but the independent writes to the dataset at %#x, %w", t.id.dataset, err)
	w.e.dropped.CompareAndSwap(nil, &lost)
	t.dropped, t.stored = true, nil
	return nil
}

// finishWrite finds the address of a tile that has its place, and puts any other together in t.stored.
func (w *worker) finishWrite(t *task) error {
	d := t.d
	if t.id.key >= firstWindow {
		t.inPlace, t.addr = true, d.start+d.windowStart(t.id.key-firstWindow)*d.size
		return nil
	}
	tile := d.tileAt(t.id.key)
	entry, inPlace, err := d.locate(tile, t.id.key)
	if t.inPlace, t.addr = inPlace, entry.Addr; err != nil || inPlace {
		return err
	}
	defer t.release()
	t.stored = recycle.Get(d.tileBytes() + d.tileBytes()/16)[:0]
	var last *jobPart // needs no packing
	own := t.own
	if own != nil && len(own.parts) > 0 {
		n := len(own.parts) - 1
		last, own = &own.parts[n], &stake{logged: own.logged, parts: own.parts[:n]}
	}
	fragments, err := w.collect(t, own)
	if err != nil {
		return err
	}
	var top *piece
	if last != nil {
		p := pieceOf(&last.part)
		top = &p
		if w.take(last.j); last.j.cancelled() != nil {
			return last.j.cancelled()
		}
	} else if f := &fragments[len(fragments)-1]; f.encoded {
		t.stored, t.mask = append(t.stored, f.data...), f.mask
		return nil
	}
	data, err := w.assemble(d, tile, fragments, top)
	if err != nil {
		return err
	}
	if d.pipeline == nil {
		t.stored = append(t.stored, data...)
		return nil
	}
	t.stored, t.mask, err = w.encode(d, t.stored, data)
	return chunkError(tile, chunkindex.Entry{}, err)
}

// mergeInPlace writes fragments to the unfiltered tile at addr in one call. No other rank is writing
// there, so any gaps can be read and written back.
func (w *worker) mergeInPlace(d *Dataset, fragments []fragment, addr int) error {
	lo, hi := spanOf(fragments)
	if f := &fragments[0]; len(fragments) == 1 && f.oneBlock() {
		return w.writeAt(f.data, addr+lo*d.size, true)
	}
	tile := sized(&w.tile, hi*d.size)
	if !coverAll(fragments, lo, hi) {
		if err := w.readAt(w.e.store, tile[lo*d.size:], addr+lo*d.size); err != nil {
			return err
		}
	}
	for i := range fragments {
		if err := w.apply(d, &fragments[i], tile); err != nil {
			return err
		}
	}
	return w.writeAt(tile[lo*d.size:], addr+lo*d.size, true)
}

// oneBlock reports whether a fragment's data is one range of its tile, in order.
func (f *fragment) oneBlock() bool {
	next := -1
	for r := range f.eachRun() {
		if next >= 0 && r.Offset != next || r.Count > 1 && r.OffsetStep != r.Len {
			return false
		}
		next = r.Offset + r.Len*r.Count
	}
	return next >= 0
}
