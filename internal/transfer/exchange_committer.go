package transfer

import (
	"maps"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/format"
)

// The steps of a write that pass through the committer. Ranks send to it directly: in a gather,
// those on the way would hold what grows with the number of ranks.

// chunkRecords tell the committer where chunks have been stored.
type chunkRecords []byte

func (r *chunkRecords) add(id tileID, entry chunkindex.Entry) {
	*r = appendInts(*r, id.dataset, id.key, entry.Addr, entry.Size, int(entry.Mask))
}

// mostEdits is how many entries the committer puts in indexes before it writes them out.
const mostEdits = 1 << 15

// index has the committer enter every rank's records, and with touched the chunks written in place,
// and tells all ranks where the indexes are.
func (x *exchange) index(records chunkRecords, touched bool) error {
	e := x.e
	total := [1]int{len(records)}
	if touched {
		total[0] += e.reservations.touched()
	}
	x.fail(e.store.Offer())
	if err := x.agree(total[:]); err != nil {
		return err
	}
	if total[0] == 0 {
		x.fail(e.store.Accept())
		return x.agree(nil)
	}
	var inPlace []byte
	if touched { // no sooner, since a failure so far may be tried again
		inPlace = e.reservations.takeTouched()
	}
	out := outbox{}
	if len(records)+len(inPlace) > 0 {
		out[0] = append(appendBytes(nil, inPlace), records...)
	}
	all, err := x.send(out)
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
	moved, err = e.store.ShareSpace(moved)
	e.decoded.clear()
	for i := 0; i < len(moved) && err == nil && e.comm.Rank() != 0; i += 2 {
		err = e.followIndex(moved[i], moved[i+1])
	}
	x.fail(e.store.Fail(err))
	return x.agree(nil)
}

func (e *Engine) enter(all []comm.Message[byte]) (moved []int, err error) {
	edit := indexEdit{e: e}
	for _, m := range all {
		in := wire{m.Data}
		e.reservations.addTouched(in.bytes())
		for len(in.b) > 0 {
			if err := edit.put(in.tileID(), chunkindex.Entry{Addr: in.int(), Size: in.int(), Mask: uint32(in.int())}); err != nil {
				return nil, err
			}
		}
	}
	if err := e.reservations.enterTouched(edit.put); err != nil {
		return nil, err
	}
	if err := edit.write(); err != nil {
		return nil, err
	}
	return edit.moved, e.store.Offer()
}

// indexEdit enters chunks in the indexes of their datasets.
type indexEdit struct {
	e      *Engine
	d      *Dataset // of the last chunk
	tile   []int
	edited []*Dataset
	count  int   // of entries not yet written
	moved  []int // dataset, index address; the last word on each counts
}

func (x *indexEdit) put(id tileID, entry chunkindex.Entry) (err error) {
	if x.d == nil || x.d.addr != id.dataset {
		if x.d, err = x.e.changing(id.dataset); err != nil {
			return err
		}
		if x.tile = make([]int, len(x.d.tile)); !x.d.reindex.Load() {
			x.edited = append(x.edited, x.d)
		}
	}
	if err := x.d.record(x.d.tileInto(x.tile, id.key), entry); err != nil {
		return err
	}
	if x.count++; x.count < mostEdits {
		return nil
	}
	return x.write()
}

func (x *indexEdit) write() error {
	for _, d := range x.edited {
		if err := d.writeIndex(); err != nil {
			return err
		}
		x.moved = append(x.moved, d.addr, d.layout.Addr)
	}
	x.d, x.edited, x.count = nil, nil, 0
	return nil
}

// changing returns a dataset that another rank has written to.
func (e *Engine) changing(addr int) (*Dataset, error) {
	d, err := e.at(addr)
	if err != nil {
		return nil, err
	}
	return d, d.change()
}

// followIndex opens the index that the committer has written for a dataset.
func (e *Engine) followIndex(dataset, addr int) error {
	d, err := e.changing(dataset)
	if err != nil {
		return err
	}
	layout := *d.layout
	if layout.Index != format.BTreeV2 {
		layout = chunkindex.NewLayout(d.tile, d.size)
	}
	layout.Addr = addr
	return d.openIndex(layout)
}

// replicated reports whether a write to d changes what every rank holds: data in the header, or
// an address yet to be allocated.
func (d *Dataset) replicated() bool { return d.desc.Layout.Class == format.Compact || d.homeless() }

// replicate brings every rank up to date with the logged writes to such datasets, of which this
// rank has written those in mine.
func (x *exchange) replicate(mine []*Dataset) error {
	all, err := x.send(outbox{0: x.packReplicated(mine)})
	if err != nil {
		return err
	}
	merged, err := comm.BcastSlice(x.e.comm, x.mergeReplicated(all), 0)
	if err != nil {
		return err
	}
	var datasets []*Dataset
	var contents [][]byte
	for in := (wire{merged}); len(in.b) > 0; {
		d, err := x.e.changing(in.int())
		x.fail(err)
		datasets, contents = append(datasets, d), append(contents, in.bytes())
	}
	if err := x.agree(nil); err != nil {
		return err
	}
	for i, d := range datasets {
		if d.homeless() {
			x.fail(d.allocate())
			d.awaited, x.e.log.awaited = true, append(x.e.log.awaited, d)
		} else {
			copy(d.ownCompact(), contents[i])
		}
	}
	return x.agree(nil)
}

// replicated returns the replicated datasets that this rank's log has writes to.
func (x *exchange) replicated() []*Dataset {
	found := map[*Dataset]bool{}
	for id := range x.e.log.tiles {
		if d := x.e.datasets[id.dataset]; d.replicated() {
			found[d] = true
		}
	}
	return slices.Collect(maps.Keys(found))
}

// packReplicated names datasets, with the logged writes to the compact ones, which need no owner.
func (x *exchange) packReplicated(datasets []*Dataset) (b []byte) {
	w := x.e.worker(nil)
	defer w.done(nil)
	for _, d := range datasets {
		var s stake
		if !d.homeless() {
			s.logged = x.e.log.find(d, 0)
		}
		var err error
		if b, err = w.packWrite(appendInts(b, d.addr), &s); err != nil {
			x.fail(err)
			return nil
		}
	}
	return b
}

// mergeReplicated lists the datasets that the messages name, each with its compact data as written.
func (x *exchange) mergeReplicated(all []comm.Message[byte]) (b []byte) {
	writes := map[int][]received{}
	for _, m := range all {
		for in := (wire{m.Data}); len(in.b) > 0; {
			addr := in.int()
			writes[addr] = in.appendReceived(writes[addr], m.Rank)
		}
	}
	for _, addr := range slices.Sorted(maps.Keys(writes)) {
		d, err := x.e.at(addr)
		if err != nil {
			x.fail(err)
			return nil
		}
		data := slices.Clone(d.compact)
		for _, f := range inOrder(writes[addr]) {
			f.copyTo(data, d.size)
		}
		b = appendBytes(appendInts(b, addr), data)
	}
	return b
}
