package chunkindex

import (
	"iter"
	"slices"

	"github.com/h5/h5/internal/errs"
)

// batchSize is how many chunks a listing reads each time it takes the lock.
const batchSize = 4096

// All yields the chunks that exist, in row-major order; their tiles stay valid. An error ends the
// sequence. The index may be edited and flushed meanwhile; such edits may or may not show.
func (x *Index) All() iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		x.mu.Lock()
		edited := x.edits.sorted()
		x.mu.Unlock()
		locked := func(after []int) (list, bool, error) {
			x.mu.Lock()
			defer x.mu.Unlock()
			return x.batch(after)
		}
		if err := x.merge(locked, edited, func(c Chunk) bool { return yield(c, nil) }); err != nil {
			yield(Chunk{}, err)
		}
	}
}

// merge yields the stored chunks, as next returns them, with sorted edits applied.
func (x *Index) merge(next func(after []int) (list, bool, error), edited list, yield func(Chunk) bool) error {
	emit := func(c Chunk) bool { return c.Entry == missing || yield(c) }
	var after []int
	e, total := 0, 0
	for more := true; more; {
		var stored list
		var err error
		if stored, more, err = next(after); err != nil {
			return err
		}
		if total += stored.len(); x.store.Check(0, total) != nil {
			return errs.Corrupt("chunk index: more chunks than the file has bytes")
		}
		for i := range stored.len() {
			c, order := stored.at(i), 1
			for ; order != 0 && e < edited.len(); e++ {
				if order = slices.Compare(edited.tile(e), c.Tile); order > 0 {
					break
				}
				if !emit(edited.at(e)) {
					return nil
				}
			}
			if order != 0 && !emit(c) {
				return nil
			}
		}
		if more {
			after = slices.Clone(stored.tile(stored.len() - 1))
		}
	}
	for e < edited.len() && emit(edited.at(e)) {
		e++
	}
	return nil
}

// batch returns some of the stored chunks that follow a tile, or the first ones if that is nil.
func (x *Index) batch(after []int) (chunks list, more bool, err error) {
	chunks.rank = x.rank
	s, err := x.source()
	if err != nil {
		return chunks, false, err
	}
	a, ok := s.(*array)
	shuffled := ok && a.grid.shuffled
	from := after
	if from == nil {
		from = make([]int, x.rank)
	}
	err = s.scan(from, func(tile []int, e Entry) bool {
		if after == nil || slices.Compare(tile, after) > 0 {
			chunks.add(tile, e)
		}
		more = chunks.len() == batchSize && !shuffled
		return !more
	})
	if shuffled {
		chunks = chunks.sorted()
	}
	return chunks, more, err
}

// ascending checks that a tree's chunks come in order.
type ascending struct{ previous []int }

func (a *ascending) check(tile []int, addr int) error {
	if a.previous != nil && slices.Compare(a.previous, tile) >= 0 {
		return errs.Corrupt("chunk B-tree at %#x: chunk %v follows chunk %v", addr, tile, a.previous)
	}
	a.previous = append(a.previous[:0], tile...)
	return nil
}

// verify reads all of a source.
func verify(s source, rank int) error {
	return s.scan(make([]int, rank), func([]int, Entry) bool { return true })
}
