package chunkindex

import (
	"math/bits"
	"slices"
)

// list holds chunks without an allocation for each.
type list struct {
	rank    int
	tiles   []int
	entries []Entry
}

func (l *list) len() int         { return len(l.entries) }
func (l *list) tile(i int) []int { return l.tiles[i*l.rank : (i+1)*l.rank : (i+1)*l.rank] }
func (l *list) at(i int) Chunk   { return Chunk{l.tile(i), l.entries[i]} }

func (l *list) add(tile []int, e Entry) {
	if n := l.len(); n == cap(l.entries) { // doubling copies far less than append's growth does
		l.entries = slices.Grow(l.entries, n+1)
		l.tiles = slices.Grow(l.tiles, (n+1)*l.rank)
	}
	l.tiles = append(l.tiles, tile...)
	l.entries = append(l.entries, e)
}

// sorted returns a copy in row-major order.
func (l *list) sorted() list {
	out := list{l.rank, make([]int, len(l.tiles)), make([]Entry, l.len())}
	for to, from := range l.order() {
		out.entries[to] = l.entries[from]
		for axis := range l.rank {
			out.tiles[to*l.rank+axis] = l.tiles[from*l.rank+axis]
		}
	}
	return out
}

// order returns the positions of the chunks in row-major order. It is a radix sort, on only those
// digits of the coordinates that differ.
func (l *list) order() []int {
	const digitBits, digits = 8, 1 << 8
	order, spare := make([]int, l.len()), make([]int, l.len())
	for i := range order {
		order[i] = i
	}
	for axis := l.rank - 1; axis >= 0 && l.len() > 1; axis-- {
		column, differing := l.tiles[axis:], 0
		for i := range order {
			differing |= column[i*l.rank] ^ column[0]
		}
		for shift := 0; differing>>shift != 0; shift += digitBits {
			var starts [digits]int
			for i := range order {
				starts[byte(column[i*l.rank]>>shift)]++
			}
			total := 0
			for digit, n := range starts[:] {
				starts[digit], total = total, total+n
			}
			for _, i := range order {
				start := &starts[byte(column[i*l.rank]>>shift)]
				spare[*start] = i
				*start++
			}
			order, spare = spare, order
		}
	}
	return order
}

// edits holds the entries put since the last Flush; a missing one is a deletion. While they arrive
// in row-major order they need neither a hash table nor a sort.
type edits struct {
	list
	table []int // by hash of the tile, a position in list plus one; nil while list is in order
}

// find returns the position of tile, or -1 and the slot of the table, if any, where it belongs.
func (e *edits) find(tile []int) (position int, slot *int) {
	if e.table == nil {
		if e.len() == 0 || slices.Compare(e.tile(e.len()-1), tile) < 0 {
			return -1, nil
		}
		e.rehash()
	}
	for i := hash(tile); ; i++ {
		slot = &e.table[i&(len(e.table)-1)]
		if *slot == 0 || slices.Equal(e.tile(*slot-1), tile) {
			return *slot - 1, slot
		}
	}
}

func hash(tile []int) int {
	const odd = 0x9e3779b97f4a7c15
	h := uint64(odd)
	for _, at := range tile {
		high, low := bits.Mul64(h^uint64(at), odd)
		h = high ^ low
	}
	return int(h)
}

func (e *edits) rehash() {
	e.table = make([]int, 4<<bits.Len(uint(e.len()-1)))
	mask := len(e.table) - 1
	for position := range e.len() {
		i := hash(e.tile(position))
		for e.table[i&mask] != 0 {
			i++
		}
		e.table[i&mask] = position + 1
	}
}

func (e *edits) get(tile []int) (Entry, bool) {
	if position, _ := e.find(tile); position >= 0 {
		return e.entries[position], true
	}
	return missing, false
}

func (e *edits) put(tile []int, entry Entry) {
	position, slot := e.find(tile)
	if position >= 0 {
		e.entries[position] = entry
		return
	}
	e.add(tile, entry)
	if slot != nil {
		if *slot = e.len(); 2*e.len() >= len(e.table) {
			e.rehash()
		}
	}
}

// inOrder returns the edits in row-major order, valid until the next one.
func (e *edits) inOrder() list {
	if e.table == nil {
		return e.list
	}
	return e.sorted()
}
