package transfer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/object"
)

// Among several ranks each lists its own collections and writes, and the committer sweeps for all.

// place gives a rank's own collections the addresses that they have been moved to.
func (l *litter) place(shift int) {
	for addr, c := range l.unplaced {
		l.list(addr+shift, c.size, c.objects)
	}
	l.unplaced = nil
}

// poolLitter, on all ranks, hands their lists to the committer. A rank's writes to a dataset may have
// replaced another's if their rows overlap.
func (e *Engine) poolLitter(removed map[int]*object.Dataset) error {
	l := &e.heaps.litter
	mine := []int{vote(l.suspected.Load()), 3 * len(l.made)}
	for addr, c := range l.made {
		mine = append(mine, addr, c.size, c.objects)
	}
	for addr, p := range e.heaps.pasts {
		mine = append(mine, addr, p.firstRow, p.rows)
	}
	all, err := comm.Gather(e.comm, mine, 0)
	if err != nil || e.comm.Rank() != 0 {
		return err
	}
	rows := map[int][][]int{} // by dataset
	for _, list := range all {
		l.suspected.CompareAndSwap(false, list[0] > 0)
		for c := range slices.Chunk(list[2:][:list[1]], 3) {
			l.list(c[0], c[1], c[2])
		}
		for d := range slices.Chunk(list[2+list[1]:], 3) {
			rows[d[0]] = append(rows[d[0]], d[1:])
		}
	}
	for _, spans := range rows {
		l.suspected.CompareAndSwap(false, overlap(spans))
	}
	if l.suspected.Load() && e.graph.Leaks(cmp.Or(e.store.Accept(), e.adopt(slices.Sorted(maps.Keys(rows)), removed))) {
		l.made = nil
	}
	return nil
}

// overlap reports whether any two ranges, each a start and an end, do. Those that end at 0 are empty.
func overlap(spans [][]int) bool {
	slices.SortFunc(spans, slices.Compare)
	reached := 0
	for _, s := range spans {
		if s[1] > 0 && s[0] < reached {
			return true
		}
		reached = max(reached, s[1])
	}
	return false
}

// adopt gives a past to the datasets that only other ranks have written, where they lie.
func (e *Engine) adopt(datasets []int, removed map[int]*object.Dataset) error {
	for _, addr := range datasets {
		if e.heaps.pasts[addr] != nil {
			continue
		}
		d, err := e.atOr(addr, removed[addr])
		if err != nil {
			return err
		}
		e.remember(d).was = nil // the committer has a part in every change to what is published
	}
	return nil
}
