package transfer

import (
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/recycle"
)

// read, on all ranks, does the jobs. Each tile is read and decoded once, by its owner.
func (x *exchange) read() error {
	total := [...]int{x.gather()}
	most := total
	if err := x.agreeOn(total[:], most[:]); err != nil {
		return err
	}
	return x.inWaves(total[0], most[0], func(bool) error { return x.readRounds() })
}

func (x *exchange) readRounds() error {
	if err := x.assign(); err != nil {
		return err
	}
	for {
		if err := x.round((*worker).packRead, roundBytes); err != nil {
			return err
		}
		ready := x.take(func(*task) bool { return true })
		var replies []order
		var sizes []int
		for _, t := range ready {
			t.addr = len(replies)
			for _, want := range t.received {
				replies = append(replies, order{id: t.id, rank: want.rank})
				sizes = append(sizes, want.elements()*t.d.size)
			}
		}
		x.lend(replies, func(i int) int { return sizes[i] })
		if x.err == nil {
			x.fail(each(x.e, x.report, ready, func(w *worker, t **task) error {
				return w.finishRead(*t, replies[(*t).addr:])
			}))
		}
		in, err := x.deliver(replies)
		if err != nil {
			return err
		}
		var answers []order
		for _, m := range in {
			for in := (wire{m.Data}); len(in.b) > 0; {
				answers = append(answers, order{id: in.tileID(), rank: in.int(), body: in.bytes()})
			}
		}
		x.fail(each(x.e, x.report, answers, func(w *worker, answer *order) error {
			wanted := &x.stakes[answer.id].parts[answer.rank] // here, which of the stake's parts
			w.take(wanted.j)
			p := pieceOf(&wanted.part)
			return w.movePacked(&p, answer.body)
		}))
		for _, m := range in {
			recycle.Put(m.Data)
		}
		unfinished := [...]int{x.unfinished()}
		if err := x.agree(unfinished[:]); err != nil || unfinished[0] == 0 {
			return err
		}
	}
}

// packRead packs the outlines of a stake's parts. Their epochs number them.
func (w *worker) packRead(b []byte, s *stake) ([]byte, error) {
	b = appendInts(b, len(s.parts))
	for i := range s.parts {
		p := pieceOf(&s.parts[i].part)
		b = appendFragment(b, &fragment{epoch: i, runs: w.outline(&p)})
	}
	return b, s.parts[0].j.cancelled()
}

// elements returns how many a fragment's runs name.
func (f *fragment) elements() (n int) {
	for r := range f.eachRun() {
		n += r.Len * r.Count
	}
	return n
}

// finishRead reads a tile, keeps this rank's parts and writes a reply to each other rank's.
func (w *worker) finishRead(t *task, replies []order) error {
	d := t.d
	var own []jobPart
	if t.own != nil {
		own = t.own.parts
	}
	var data []byte
	if len(t.received) > 0 {
		var err error
		if data, err = w.loadWanted(t, own); err != nil {
			return err
		}
	}
	for i, want := range t.received {
		head := appendInts(replies[i].body, t.id.dataset, t.id.key, want.epoch, want.elements()*d.size)
		replies[i].body = want.gather(head, data, d.size)
	}
	t.release()
	for i := range own {
		w.take(own[i].j)
		p := pieceOf(&own[i].part)
		err := w.j.cancelled()
		switch {
		case err != nil:
		case data == nil:
			err = w.readPiece(p)
		default:
			err = w.move(&p, data, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// loadWanted returns a tile of which at least the wanted elements are valid.
func (w *worker) loadWanted(t *task, own []jobPart) ([]byte, error) {
	d, tile := t.d, t.d.tileAt(t.id.key)
	entry, _, err := d.locate(tile, t.id.key)
	if err != nil {
		return nil, err
	}
	if d.pipeline != nil || entry.Addr == format.Undefined {
		return w.assemble(d, tile, nil, nil)
	}
	lo, hi := spanOf(inOrder(append([]received(nil), t.received...)))
	for i := range own {
		_, first, end := own[i].part.Measure()
		lo, hi = min(lo, first), max(hi, end)
	}
	if err := d.holdable(); err != nil {
		return nil, err
	}
	data := sized(&w.tile, hi*d.size)
	return data, w.readAt(w.e.store, data[lo*d.size:], entry.Addr+lo*d.size)
}
