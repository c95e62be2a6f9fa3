package transfer

import (
	"context"
	"errors"
	"iter"
	"reflect"
	"slices"

	"github.com/h5/h5/internal/chunkindex"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/space"
)

const (
	// mostBlock bounds what is read at once to be cut into other chunks.
	mostBlock = 16 << 20
	// mostSearched is how many chunks are looked for, one by one, in a damaged index.
	mostSearched = 1 << 22
)

// lister lists the tasks of one route. The first error ends them.
type lister struct {
	*Copy
	*route
	yield   func(copyTask) bool
	pending copyTask // a range that the next may extend
}

// tasks opens each route's source in turn, allocates what has a known size, and yields the work.
// It leaves any error in c.failure.
func (c *Copy) tasks(pairs []Pair, routes []*route) iter.Seq[copyTask] {
	return func(yield func(copyTask) bool) {
		for _, kept := range routes {
			r := *kept // so that the source's caches go with its tasks
			l := lister{Copy: c, route: &r, yield: yield}
			if err := l.list(pairs[r.number].From); err != nil {
				if !errors.Is(err, errStop) {
					c.failure = err
				}
				return
			}
		}
	}
}

// skip is lose for what every rank finds.
func (l *lister) skip(err error) error { return l.lose(l.route, err, l.To.comm.Rank() == 0) }

func (l *lister) list(addr int) (err error) {
	if l.src, err = l.From.at(addr); err == nil {
		err = l.src.checkStorage()
	}
	if err == nil && l.src.isVirtual() {
		err = l.src.view(nil).err
	}
	if err != nil {
		return l.skip(err)
	}
	src, dst := l.src, l.dst
	if src.desc.Space.Null || slices.Contains(dst.shape, 0) || src.unallocated() && len(src.desc.External) == 0 {
		return nil
	}
	if err := dst.change(); err != nil {
		return err
	}
	if !dst.chunked() {
		n, err := dst.bytes()
		if err == nil && src.start != format.Undefined && l.Lost == nil {
			err = src.e.store.Check(src.start, n/dst.size*src.size)
		}
		if err != nil {
			return l.skip(err)
		}
		dst.start, _ = l.To.store.AllocData(n)
	}
	switch same := !Addressed(src.desc.Type); {
	case same && src.start != format.Undefined && !dst.chunked():
		err = l.contiguous()
	case same && src.chunked() && dst.chunked() && slices.Equal(src.tile, dst.tile) &&
		reflect.DeepEqual(src.desc.Filters, dst.desc.Filters):
		err = l.chunks(l.moveChunk)
	default:
		err = l.blocks()
	}
	if err != nil {
		return err
	}
	return l.move(copyTask{})
}

func (l *lister) emit(t copyTask) error {
	if t.route = l.route; !l.yield(t) {
		return errStop
	}
	return nil
}

// move yields a range in pieces, joined to the one before if they are neighbours in both files.
// An empty range flushes.
func (l *lister) move(t copyTask) error {
	p := &l.pending
	if t.size > 0 && p.size > 0 && t.from != format.Undefined && p.from+p.size == t.from && p.to+p.size == t.to {
		t.from, t.to, t.size, p.size = p.from, p.to, p.size+t.size, 0
	}
	piece := sliceBytes
	if t.from == format.Undefined {
		piece = max(piece/l.dst.size, 1) * l.dst.size
	}
	for p.size > 0 || t.size >= piece {
		if p.size == 0 {
			*p = copyTask{from: t.from, to: t.to, size: piece}
			if t.to, t.size = t.to+piece, t.size-piece; t.from != format.Undefined {
				t.from += piece
			}
		}
		if p.effort = p.size; p.from != format.Undefined {
			p.weight = p.size
		}
		if err := l.emit(*p); err != nil {
			return err
		}
		p.size = 0
	}
	*p = t
	return nil
}

func (l *lister) contiguous() error {
	src, dst := l.src, l.dst
	n, _ := dst.bytes() // list has
	there := n
	if err := src.e.store.Check(src.start, n); err != nil {
		there = min(max(src.e.store.Size()-max(src.start, 0), 0), n) / src.size * src.size
		if err := l.skip(errs.Corrupt("elements from %d on: %w", there/src.size, err)); err != nil {
			return err
		}
	}
	if there > sliceBytes && l.To.alone() {
		l.To.store.Prepare(dst.start, there)
	}
	if err := l.move(copyTask{from: src.start, to: dst.start, size: there}); err != nil || there == n {
		return err
	}
	return l.move(copyTask{from: format.Undefined, to: dst.start + there, size: n - there})
}

// chunks calls fn for each stored chunk of the source that lies inside its extent.
func (l *lister) chunks(fn func(chunkindex.Chunk) error) error {
	var last []int
	use := func(chunk chunkindex.Chunk) error {
		if last = chunk.Tile; !l.src.within(chunk.Tile) {
			return nil
		}
		if err := l.src.checkEntry(chunk); err != nil {
			return l.skip(err)
		}
		return fn(chunk)
	}
	for chunk, err := range l.src.index.All() {
		if err != nil {
			if err := l.skip(err); err != nil {
				return err
			}
			return l.search(last, use)
		}
		if err := use(chunk); err != nil {
			return err
		}
	}
	return nil
}

// search finds the chunks after a given one that a damaged index can still reach.
func (l *lister) search(after []int, fn func(chunkindex.Chunk) error) error {
	if n, ok := l.src.chunkCount(); !ok || n > mostSearched {
		return nil
	}
	for tile := range tilesOf(l.src.shape, l.src.tile) {
		if slices.Compare(tile, after) <= 0 {
			continue
		}
		err := context.Cause(l.Context)
		if entry, missed := l.src.index.Lookup(tile); err == nil && missed == nil && entry.Addr != format.Undefined {
			err = fn(chunkindex.Chunk{Tile: tile, Entry: entry})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// moveChunk places a chunk that keeps its stored bytes.
func (l *lister) moveChunk(chunk chunkindex.Chunk) error {
	src, entry := l.src, chunk.Entry
	switch {
	case src.pipeline == nil:
		entry.Addr, _ = l.To.store.AllocData(entry.Size)
		return l.place(chunk, entry)
	case !src.filtered(chunk.Tile):
		entry.Mask = 1<<len(src.desc.Filters) - 1
	case l.Lost != nil:
		err := l.From.withEnv(func(w *worker) error {
			_, err := w.loadWhole(src, chunk)
			return err
		})
		if err != nil && !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, errs.ErrLimit) {
			return l.skip(err)
		}
	}
	entry.Addr = l.To.store.Alloc(entry.Size)
	return l.place(chunk, entry)
}

func (l *lister) place(chunk chunkindex.Chunk, entry chunkindex.Entry) error {
	if l.To.comm.Rank() == 0 {
		if err := l.skip(l.dst.record(chunk.Tile, entry)); err != nil {
			return err
		}
	}
	return l.move(copyTask{from: chunk.Addr, to: entry.Addr, size: chunk.Size})
}

// blocks lists the parts of a dataset whose elements are read and stored again.
func (l *lister) blocks() error {
	src, dst := l.src, l.dst
	if err := dst.holdable(); err != nil {
		return l.skip(err)
	}
	l.chooseBlock()
	fill, sameTiles := dst.desc.Fill, src.chunked() && slices.Equal(src.tile, l.block)
	l.sparse = dst.chunked() && (src.chunked() && !slices.Equal(src.tile, dst.tile) || src.isVirtual()) &&
		fill.WriteTime != format.FillNever && !fill.Undefined
	volume, _ := Volume(l.block, dst.size)
	emit := func(at []int, weight int) error { return l.emit(copyTask{at: at, weight: weight, effort: volume}) }
	switch {
	case !src.chunked() || !dst.chunked():
		for at := range l.blocksToRead() {
			_, size := clipped(dst.shape, l.block, at)
			weight, _ := Volume(size, src.size)
			if err := emit(at, weight); err != nil {
				return err
			}
		}
		return nil
	case sameTiles:
		return l.chunks(func(c chunkindex.Chunk) error { return emit(c.Tile, c.Size) })
	}
	// Chunks come in row-major order, so blocks that end above one are complete.
	var touched []copyTask
	flush := func(above int) error {
		slices.SortFunc(touched, func(a, b copyTask) int { return slices.Compare(a.at, b.at) })
		for len(touched) > 0 && touched[0].at[0] < above {
			t := touched[0]
			for touched = touched[1:]; len(touched) > 0 && slices.Equal(touched[0].at, t.at); touched = touched[1:] {
				t.weight += touched[0].weight
			}
			if err := emit(t.at, t.weight); err != nil {
				return err
			}
		}
		return nil
	}
	row := 0
	err := l.chunks(func(c chunkindex.Chunk) (err error) {
		start, size := clipped(src.shape, src.tile, c.Tile)
		if start[0]/l.block[0] > row {
			row = start[0] / l.block[0]
			err = flush(row)
		}
		for part := range space.Box(start, size).Split(l.block) {
			if n := len(touched); n > 0 && slices.Equal(touched[n-1].at, part.Tile) {
				touched[n-1].weight += c.Size
			} else {
				touched = append(touched, copyTask{at: part.Tile, weight: c.Size})
			}
			c.Size = 0
		}
		return err
	})
	if err != nil {
		return err
	}
	return flush(dst.shape[0])
}

// blocksToRead yields every block, but those of a virtual dataset that would stay unwritten anyway.
func (l *lister) blocksToRead() iter.Seq[[]int] {
	if l.sparse {
		if region, err := l.src.StoredRegion(); err == nil { // otherwise the reads say what is wrong
			return func(yield func([]int) bool) {
				for part := range region.Split(l.block) {
					if !yield(part.Tile) {
						return
					}
				}
			}
		}
	}
	return tilesOf(l.dst.shape, l.block)
}

// chooseBlock picks whole tiles of the copy that, memory allowing, span a tile of the source, so
// that few of its chunks are decoded twice.
func (l *lister) chooseBlock() {
	src, dst := l.src, l.dst
	l.block = slices.Clone(dst.tile)
	if l.Lost != nil || src.chunked() && slices.Equal(src.tile, dst.tile) {
		return
	}
	counts, most := make([]int, len(l.block)), max(mostBlock/dst.tileBytes(), 1)
	for i, n := range dst.tile {
		counts[i] = (min(src.tile[i], dst.shape[i])-1)/n + 1
	}
	if !src.chunked() && src.e.store.Mapped() { // any box is as cheap to read as any other
		most = max(leastShare/dst.tileBytes(), 1)
	}
	for {
		if n, ok := Volume(counts, 1); ok && n <= most {
			break
		}
		longest := slices.Index(counts, slices.Max(counts))
		counts[longest] = (counts[longest] + 1) / 2
	}
	for i, n := range counts {
		l.block[i] *= n
	}
}
