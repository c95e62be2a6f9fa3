package object

import (
	"hash/maphash"
	"math/bits"
)

var nameSeed = maphash.MakeSeed()

// nameIndex finds the entries of a table by name. It is a hash table with linear probing, whose
// slots hold half a hash above a position plus one. Unlike a map, it has no pointers to be scanned.
type nameIndex []uint64

func nameHash(name string) uint64 { return maphash.String(nameSeed, name) >> 32 }

// indexOf indexes entries. Of those with one name, the first is found.
func indexOf(entries []entry) nameIndex {
	x := make(nameIndex, 2<<bits.Len(uint(len(entries))))
	for i := range entries {
		if x.find(entries, entries[i].name) < 0 {
			x.place(nameHash(entries[i].name)<<32 | uint64(i+1))
		}
	}
	return x
}

func (x nameIndex) place(slot uint64) {
	mask := uint64(len(x) - 1)
	i := slot >> 32 & mask
	for x[i] != 0 {
		i = (i + 1) & mask
	}
	x[i] = slot
}

// find returns the position of name, or -1.
func (x nameIndex) find(entries []entry, name string) int {
	hash, mask := nameHash(name), uint64(len(x)-1)
	for i := hash & mask; x[i] != 0; i = (i + 1) & mask {
		if at := int(uint32(x[i])) - 1; x[i]>>32 == hash && entries[at].name == name {
			return at
		}
	}
	return -1
}

// add returns the index with a name that it lacks, whose position follows all others.
func (x nameIndex) add(name string, at int) nameIndex {
	if old := x; 2*at >= len(x) {
		x = make(nameIndex, 2*len(old))
		for _, slot := range old {
			if slot != 0 {
				x.place(slot)
			}
		}
	}
	x.place(nameHash(name)<<32 | uint64(at+1))
	return x
}
