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

// index has the committer enter every rank's chunks, and tells all ranks where the indexes are.
func (x *exchange) index(records chunkRecords) error {
	e, total := x.e, [1]int{len(records)}
	x.fail(e.store.Offer())
	if err := x.agree(total[:]); err != nil {
		return err
	}
	if total[0] == 0 {
		e.log.clear()
		x.fail(e.store.Accept())
		return x.agree(nil)
	}
	all, err := x.send(outbox{0: records})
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
	e.log.clear()
	e.decoded.clear()
	for i := 0; i < len(moved) && err == nil && e.comm.Rank() != 0; i += 2 {
		err = e.followIndex(moved[i], moved[i+1])
	}
	x.fail(e.store.Fail(err))
	return x.agree(nil)
}

func (e *Engine) enter(all []comm.Message[byte]) (moved []int, err error) {
	var d *Dataset
	var edited []*Dataset
	for _, m := range all {
		for in := (wire{m.Data}); len(in.b) > 0; {
			id, entry := in.tileID(), chunkindex.Entry{Addr: in.int(), Size: in.int(), Mask: uint32(in.int())}
			if d == nil || d.addr != id.dataset {
				if d, err = e.changing(id.dataset); err != nil {
					return nil, err
				}
				if !d.reindex.Load() {
					edited = append(edited, d)
				}
			}
			if err := d.record(d.tileAt(id.key), entry); err != nil {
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

// replicate brings every rank up to date with the logged writes to such datasets.
func (x *exchange) replicate() error {
	all, err := x.send(outbox{0: x.takeReplicated()})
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
		} else {
			copy(d.ownCompact(), contents[i])
		}
	}
	return x.agree(nil)
}

// takeReplicated names the replicated datasets that this rank has written, and packs its stakes in
// the compact ones, which need no owner.
func (x *exchange) takeReplicated() (b []byte) {
	w, named := x.e.worker(nil), map[int]bool{}
	defer w.done(nil)
	for id, s := range x.stakes {
		switch {
		case !s.d.replicated() || named[id.dataset]:
		case s.d.homeless():
			b, named[id.dataset] = appendInts(b, id.dataset, 0), true
		default:
			var err error
			if b, err = w.packWrite(appendInts(b, id.dataset), s); err != nil {
				x.fail(err)
				return nil
			}
			delete(x.stakes, id)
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
