package chunkindex

import (
	"cmp"
	"encoding/binary"

	"github.com/h5/h5/internal/btree"
)

// leaf is the B-tree leaf that the latest lookup reached, which answers those of its neighbours.
// Its records hold a key of 8-byte coordinates.
type leaf struct {
	size, keyAt int // of a record, and of the key in it
	records     []byte
	count       int
	next        int // the record that a lookup in row-major order would want
}

func (l *leaf) set(records []byte) {
	l.records, l.count, l.next = records, len(records)/l.size, 0
}

func (l *leaf) record(i int) []byte { return l.records[i*l.size:] }

func (l *leaf) compare(record []byte, key []int) int {
	record = record[l.keyAt:]
	for i, at := range key {
		if stored := binary.LittleEndian.Uint64(record[8*i:]); stored != uint64(at) {
			return cmp.Compare(stored, uint64(at))
		}
	}
	return 0
}

func (l *leaf) seek(key []int) btree.Compare {
	return func(record []byte) (int, error) { return l.compare(record, key), nil }
}

// decodeKey fills key from a record, and reports whether ints can hold it.
func (l *leaf) decodeKey(key []int, record []byte) bool {
	signs := 0
	for i := range key {
		key[i] = int(binary.LittleEndian.Uint64(record[l.keyAt+8*i:]))
		signs |= key[i]
	}
	return signs >= 0
}

// find returns the position of key, or -1 and whether the leaf shows that the tree lacks it.
func (l *leaf) find(key []int) (position int, known bool) {
	if l.next < l.count && l.compare(l.record(l.next), key) == 0 {
		l.next++
		return l.next - 1, true
	}
	if l.count == 0 || l.compare(l.record(l.count-1), key) < 0 || l.compare(l.records, key) > 0 {
		return -1, false
	}
	for low, end := 0, l.count; low < end; {
		middle := (low + end) / 2
		switch order := l.compare(l.record(middle), key); {
		case order == 0:
			l.next = middle + 1
			return middle, true
		case order < 0:
			low = middle + 1
		default:
			end = middle
		}
	}
	return -1, true
}
