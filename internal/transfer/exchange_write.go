package transfer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/format"
)

// chunkRecord tells the committer where a chunk has been stored.
type chunkRecord struct{ Dataset, Key, Addr, Size, Mask int }

// write, on all ranks, stores the stakes and the log. With closing, chunks that were written in
// place enter their indexes too.
func (x *exchange) write(closing bool) error {
	e := x.e
	replicated := 0
	for id, fragments := range e.log.tiles {
		d := e.datasets[id.dataset]
		s := x.stake(d, id.key)
		s.logged = fragments
		for i := range fragments {
			s.bytes += fragments[i].size()
		}
		if d.replicated() {
			replicated++
		}
	}
	x.fail(e.store.Offer())
	totals := [...]int{len(x.stakes), replicated, e.heaps.privateBytes()}
	err := x.agree(totals[:])
	if err == nil && totals[0] > 0 {
		x.fail(e.store.Accept())
	}
	if err == nil && totals[2] > 0 {
		err = x.placeHeaps(totals[2])
	}
	if err == nil && totals[1] > 0 {
		err = x.replicate()
	}
	var records []chunkRecord
	if err == nil && totals[0] > 0 {
		records, err = x.writeRounds()
	}
	if err != nil || totals[0] == 0 && !closing {
		return err
	}
	if closing {
		e.reservations.takeTouched(func(r *reservation, key int) {
			records = append(records, chunkRecord{r.dataset, key, r.addr + (key-r.first)*r.size, r.size, 0})
		})
	}
	return x.index(records)
}

// replicated reports whether a write to d changes what every rank holds: data in the header, or
// an address yet to be allocated.
func (d *Dataset) replicated() bool { return d.desc.Layout.Class == format.Compact || d.unallocated() }

// replicate shows every rank the logged writes to such datasets.
func (x *exchange) replicate() error {
	var mine []byte
	for id, s := range x.stakes {
		if !s.d.replicated() {
			continue
		}
		var fragments []fragment
		if !s.d.unallocated() {
			var err error
			fragments, err = x.e.log.recallAll(s.logged)
			x.fail(err)
			delete(x.stakes, id)
		}
		mine = appendInts(mine, id.dataset, len(fragments))
		for i := range fragments {
			mine = appendFragment(mine, &fragments[i])
		}
	}
	all, err := comm.Allgather(x.e.comm, mine)
	if err != nil {
		return err
	}
	writes := map[int][]received{}
	for rank, b := range all {
		for in := (wire{b}); len(in.b) > 0; {
			addr := in.int()
			list := writes[addr]
			for range in.int() {
				list = append(list, received{in.fragment(), rank})
			}
			writes[addr] = list
		}
	}
	var datasets []*Dataset
	for _, addr := range slices.Sorted(maps.Keys(writes)) {
		d, err := x.e.at(addr)
		if err == nil {
			err = d.change()
		}
		x.fail(err)
		datasets = append(datasets, d)
	}
	if err := x.agree(nil); err != nil {
		return err
	}
	for _, d := range datasets {
		if d.unallocated() {
			if err := d.allocate(); err != nil {
				return err
			}
		}
		for _, f := range inOrder(writes[d.addr]) {
			f.copyTo(d.ownCompact(), d.size)
		}
	}
	return nil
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

// packWrite returns a stake as fragments in memory.
func (w *worker) packWrite(s *stake) ([]fragment, error) {
	fragments, err := w.e.log.recallAll(s.logged)
	for i := 0; i < len(s.parts) && err == nil; i++ {
		w.take(s.parts[i].j)
		p := pieceOf(&s.parts[i].part)
		var f fragment
		f, err = w.detach(&p, latest)
		fragments = append(fragments, f)
	}
	return fragments, err
}

// latest is the epoch of the collective call under way.
const latest = 1 << 50

func (x *exchange) writeRounds() (records []chunkRecord, err error) {
	if err := x.assign(); err != nil {
		return nil, err
	}
	var buffers [][]byte
	for {
		ready, err := x.round((*worker).packWrite)
		if err != nil {
			return nil, err
		}
		for i, t := range ready[:min(len(ready), len(buffers))] {
			t.stored = buffers[i][:0]
		}
		if x.err == nil {
			x.fail(each(x.e, x.report, ready, func(w *worker, t **task) error { return w.finishWrite(*t) }))
		}
		mine := [1]int{}
		for _, t := range ready {
			t.addr, t.received = mine[0], nil
			mine[0] += len(t.stored)
		}
		totals := [...]int{x.unfinished(), mine[0]}
		if err := x.agree(totals[:]); err != nil {
			return nil, err
		}
		if totals[1] > 0 {
			if records, err = x.storeChunks(ready, mine, totals[1], records); err != nil {
				return nil, err
			}
		}
		if totals[0] == 0 {
			return records, nil
		}
		buffers = buffers[:0]
		for _, t := range ready {
			buffers = append(buffers, t.stored)
		}
	}
}

// storeChunks gives a round's chunks, mine bytes of total, their place in the file, in rank order.
func (x *exchange) storeChunks(ready []*task, mine [1]int, total int, records []chunkRecord) ([]chunkRecord, error) {
	size := mine[0]
	if err := comm.Exscan(x.e.comm, mine[:], comm.Sum); err != nil {
		return nil, err
	}
	base := x.e.store.Alloc(total) + mine[0]
	if size > 0 {
		x.e.store.Prepare(base, size, size)
	}
	x.fail(each(x.e, x.report, ready, func(w *worker, t **task) error {
		if len((*t).stored) == 0 {
			return nil
		}
		return w.writeAt((*t).stored, base+(*t).addr, true)
	}))
	for _, t := range ready {
		if len(t.stored) > 0 {
			records = append(records, chunkRecord{t.id.dataset, t.id.key, base + t.addr, len(t.stored), int(t.mask)})
		}
	}
	return records, nil
}

// finishWrite puts a tile together. It writes one that has its place, and leaves another in t.stored.
func (w *worker) finishWrite(t *task) error {
	d, tile := t.d, t.d.tileAt(t.id.key)
	entry, inPlace, err := d.locate(tile, t.id.key)
	if err != nil {
		return err
	}
	var last *piece // this rank's own elements need no packing
	if t.own != nil {
		own := *t.own
		if n := len(own.parts); n > 0 && !inPlace {
			own.parts = own.parts[:n-1]
			p := pieceOf(&t.own.parts[n-1].part)
			last = &p
		}
		fragments, err := w.packWrite(&own)
		if err != nil {
			return err
		}
		for _, f := range fragments {
			t.received = append(t.received, received{f, w.e.comm.Rank()})
		}
		if last != nil {
			w.take(t.own.parts[len(own.parts)].j)
		}
	}
	if err := w.j.cancelled(); err != nil {
		return err
	}
	fragments := inOrder(t.received)
	if inPlace {
		d.touch(t.id.key)
		return w.mergeInPlace(d, fragments, entry.Addr)
	}
	if n := len(fragments); last == nil && fragments[n-1].encoded {
		t.stored, t.mask = append(t.stored, fragments[n-1].data...), fragments[n-1].mask
		return nil
	}
	data, err := w.assemble(d, tile, fragments, last)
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

// index has the committer enter every rank's chunks, and tells all ranks where the indexes now are.
func (x *exchange) index(records []chunkRecord) error {
	e := x.e
	x.fail(e.store.Offer())
	if err := x.agree(nil); err != nil {
		return err
	}
	all, err := comm.Gather(e.comm, records, 0)
	if err != nil {
		return err
	}
	var moved []int // dataset, index address
	if e.comm.Rank() == 0 {
		moved, err = e.enter(all)
		x.fail(e.store.Fail(err))
	}
	if err := x.agree(nil); err != nil {
		return err
	}
	if moved, err = e.store.ShareSpace(moved); err != nil {
		return e.store.Fail(err)
	}
	e.log.clear()
	e.decoded.clear()
	for pair := range slices.Chunk(moved, 2) {
		if e.comm.Rank() != 0 {
			_ = e.store.Fail(e.followIndex(pair[0], pair[1])) // all ranks hear of it at the next exchange
		}
	}
	return nil
}

func (e *Engine) enter(all [][]chunkRecord) (moved []int, err error) {
	var d *Dataset
	var edited []*Dataset
	for _, records := range all {
		for _, r := range records {
			if d == nil || d.addr != r.Dataset {
				if d, err = e.at(r.Dataset); err != nil {
					return nil, err
				}
				if err := d.change(); err != nil {
					return nil, err
				}
				if !d.reindex.Load() {
					edited = append(edited, d)
				}
			}
			if err := d.record(d.tileAt(r.Key), chunkindex.Entry{Addr: r.Addr, Size: r.Size, Mask: uint32(r.Mask)}); err != nil {
				return nil, err
			}
		}
	}
	for _, d := range edited {
		if err := d.writeIndex(); err != nil {
			return nil, err
		}
		moved = append(moved, d.addr, d.layout.Addr)
	}
	return moved, e.store.Offer()
}

// followIndex opens the index that the committer has written for a dataset.
func (e *Engine) followIndex(dataset, addr int) error {
	d, err := e.at(dataset)
	if err != nil {
		return err
	}
	layout := *d.layout
	if layout.Index != format.BTreeV2 {
		layout = chunkindex.NewLayout(d.tile, d.size)
	}
	layout.Addr = addr
	if err := d.change(); err != nil {
		return err
	}
	return d.openIndex(layout)
}
