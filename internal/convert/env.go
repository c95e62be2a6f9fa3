package convert

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// Heap is a file's global heap (specification III.E).
type Heap interface {
	// Get returns an object's bytes, read-only and valid until the Env is dropped.
	Get(addr, index int) ([]byte, error)
	// Put stores a copy of data.
	Put(data []byte) (addr, index int, err error)
}

// Env is what conversions need of a file. Each goroutine has its own.
type Env struct {
	Heap  Heap
	Sizes format.Sizes // zero means format.Native
	// Shape returns the shape of the dataset that a region reference points at.
	Shape func(addr int) ([]int, error)

	arena []byte   // decoded values are carved from its spare capacity
	spare [][]byte // buffers for encoding, one for each level of nesting
}

// maxArena bounds the memory that one surviving string can keep alive.
const maxArena = 64 << 10

// carve returns size zeroed bytes that the caller may keep, aligned to a power of
// two. About more values like it are still to come.
func (e *Env) carve(size, align, more int) []byte {
	start := (len(e.arena) + align - 1) &^ (align - 1)
	if start+size > cap(e.arena) {
		if size > maxArena/8 {
			return make([]byte, size)
		}
		// The allocator aligns a block to 8 bytes if its size is a multiple of 8.
		room := min(max(size*more, 2*cap(e.arena)), maxArena)
		e.arena, start = make([]byte, 0, (room+7)&^7), 0
	}
	e.arena = e.arena[:start+size]
	return e.arena[start : start+size : start+size]
}

// borrow returns a buffer of arbitrary content, to be handed back by release.
func (e *Env) borrow(size int) []byte {
	var b []byte
	if last := len(e.spare) - 1; last >= 0 {
		b, e.spare = e.spare[last], e.spare[:last]
	}
	return slices.Grow(b[:0], size)[:size]
}

func (e *Env) release(b []byte) { e.spare = append(e.spare, b) }

func (e *Env) sizes() format.Sizes {
	if e.Sizes == (format.Sizes{}) {
		return format.Native
	}
	return e.Sizes
}

var errNoHeap = errors.New("variable-length data needs a global heap")

// address decodes a file address of any width. Null and undefined ones give 0.
func address(b []byte) int {
	var word [8]byte
	if len(b) >= 8 {
		word = [8]byte(b)
	} else {
		copy(word[:], b)
	}
	addr := binary.LittleEndian.Uint64(word[:])
	if addr == math.MaxUint64>>(64-8*min(len(b), 8)) {
		return 0
	}
	return int(addr)
}

func putAddress(b []byte, addr int) error {
	if len(b) == 8 {
		binary.LittleEndian.PutUint64(b, uint64(addr))
		return nil
	}
	for i := range b {
		b[i] = byte(addr >> (8 * i))
	}
	if address(b) != addr {
		return errs.Limit("address %#x does not fit the file's %d-byte offsets", addr, len(b))
	}
	return nil
}

// splitID takes apart a global heap ID (specification III.E): an address and a 4-byte index.
func splitID(id []byte) (addr []byte, index int) {
	width := len(id) - 4
	return id[:width], int(binary.LittleEndian.Uint32(id[width:]))
}

// get returns the object with the given ID, or nil if the ID is null.
func (e *Env) get(id []byte) ([]byte, error) {
	field, index := splitID(id)
	addr := address(field)
	if addr == 0 {
		return nil, nil
	}
	if e.Heap == nil {
		return nil, errNoHeap
	}
	data, err := e.Heap.Get(addr, index)
	if data == nil {
		data = []byte{}
	}
	return data, err
}

// put stores data and fills in its ID.
func (e *Env) put(id, data []byte) error {
	if e.Heap == nil {
		return errNoHeap
	}
	addr, index, err := e.Heap.Put(data)
	if err != nil {
		return err
	}
	width := len(id) - 4
	binary.LittleEndian.PutUint32(id[width:], uint32(index))
	return putAddress(id[:width], addr)
}

// getList returns the bytes of a variable-length value, which is stored as a
// 4-byte count of elements and a heap ID (specification IV.B). They are nil if the
// value is null.
func (e *Env) getList(stored []byte, elemSize int) ([]byte, error) {
	count := binary.LittleEndian.Uint32(stored)
	if count == 0 {
		if addr, _ := splitID(stored[4:]); address(addr) != 0 {
			return []byte{}, nil
		}
		return nil, nil
	}
	data, err := e.get(stored[4:])
	if err != nil || data == nil {
		return nil, err
	}
	size := uint64(count) * uint64(elemSize)
	if size > uint64(len(data)) {
		addr, index := splitID(stored[4:])
		return nil, errs.Corrupt("global heap at %#x: object %d has %d bytes, too few for %d elements of %d",
			address(addr), index, len(data), count, elemSize)
	}
	return data[:size], nil
}

// putList is the reverse of getList for a value that is not null.
func (e *Env) putList(stored, data []byte, count int) error {
	if count > math.MaxUint32 {
		return errs.New(errs.ErrRange, "a variable-length value of %d elements is over the format's limit of 2^32-1", count)
	}
	binary.LittleEndian.PutUint32(stored, uint32(count))
	return e.put(stored[4:], data)
}
