package heap

import (
	"encoding/binary"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// A global heap collection (specification III.E) is a header and then objects, each with a header
// of its own and padded to 8 bytes. Both headers are 8 bytes and a length, padded likewise. An
// object with index 0 is the free space at the end.
const (
	collectionStart = "GCOL\x01"
	leastCollection = 4 << 10
	globalHeader    = 16 // with lengths of up to 8 bytes

	readerBudget = 32 << 20 // bytes of collections that a GlobalReader keeps
)

func roundUp8(n int) int { return (n + 7) &^ 7 }

// GlobalReader reads global heap objects for one goroutine. It is fastest when they are asked for
// in the order in which they were written.
type GlobalReader struct {
	s      *store.Store
	mapped bool
	last   *collection
	recent map[int]*collection
	cost   int
}

// NewGlobalReader returns a reader whose results are copies.
func NewGlobalReader(s *store.Store) *GlobalReader { return &GlobalReader{s: s} }

// NewMappedGlobalReader returns a faster reader, whose results may point into the file's mapping.
// Call Get, and use its results, only under store.CatchFault and before the file is closed.
func NewMappedGlobalReader(s *store.Store) *GlobalReader { return &GlobalReader{s: s, mapped: true} }

type collection struct {
	addr, size int
	header     int    // the size of an object's header
	lengthSize int    // of the length in it
	data       []byte // as much of the start as has been needed
	cost       int

	next, index int   // the position after the object last found, and that object's index
	positions   []int // by index, once an object was wanted out of order
}

// Get returns an object of the collection at addr. The bytes are read-only, and later calls leave them be.
//
// An object that directly follows the one numbered before it is taken as it is. Any other may bear
// the index of another, so it is found by listing the whole collection, where a repeat is damage.
func (r *GlobalReader) Get(addr, index int) ([]byte, error) {
	if c := r.last; c != nil && c.addr == addr && c.lengthSize == 8 && c.next <= len(c.data)-globalHeader {
		rest := c.data[c.next:]
		size := binary.LittleEndian.Uint64(rest[8:])
		if int(binary.LittleEndian.Uint16(rest)) == index && index == c.index+1 && size <= uint64(len(rest)-globalHeader) {
			end := globalHeader + int(size)
			c.next, c.index = c.next+roundUp8(end), index
			return rest[globalHeader:end:end], nil
		}
	}
	object, err := r.search(addr, index)
	return object, located("global heap collection", addr, err)
}

func (r *GlobalReader) search(addr, index int) ([]byte, error) {
	c, err := r.open(addr)
	if err != nil {
		return nil, err
	}
	pos := 0
	if c.positions == nil && index > c.index {
		previous := c.index
		err = r.scan(c, c.next, func(i, at int) bool {
			if i == index && i == previous+1 {
				pos = at
			}
			previous = i
			return i < index
		})
	}
	if err == nil && pos == 0 {
		pos, err = r.lookUp(c, index)
	}
	if err != nil {
		return nil, err
	}
	_, size := objectHeader(c.data[pos:], c.lengthSize)
	end := pos + c.header + size
	if size < 0 || size > c.size-pos-c.header {
		return nil, errs.Corrupt("object %d changed while it was read", index)
	}
	if err := r.load(c, end); err != nil {
		return nil, err
	}
	c.next, c.index = roundUp8(end), index
	return c.data[end-size : end : end], nil
}

// list builds the collection's table of positions, unless it has one.
func (r *GlobalReader) list(c *collection) error {
	if c.positions != nil {
		return nil
	}
	positions, repeated := []int{0}, 0
	err := r.scan(c, c.header, func(i, at int) bool {
		positions = append(positions, make([]int, max(i+1-len(positions), 0))...)
		if positions[i] != 0 {
			repeated = i
		}
		positions[i] = at
		return repeated == 0
	})
	if err != nil {
		return err
	}
	if repeated != 0 {
		return errs.Corrupt("two objects have index %d", repeated)
	}
	c.positions = positions
	r.charge(c, 8*len(positions))
	return nil
}

// lookUp finds an object through the collection's table of positions.
func (r *GlobalReader) lookUp(c *collection, index int) (int, error) {
	if err := r.list(c); err != nil {
		return 0, err
	}
	if index < 0 || index >= len(c.positions) || c.positions[index] == 0 {
		return 0, errs.Corrupt("no object %d", index)
	}
	return c.positions[index], nil
}

// scan yields the index and position of each object from pos on.
func (r *GlobalReader) scan(c *collection, pos int, yield func(index, pos int) bool) error {
	for pos <= c.size-c.header {
		if err := r.load(c, pos+c.header); err != nil {
			return err
		}
		index, size := objectHeader(c.data[pos:], c.lengthSize)
		if index == 0 { // free space, whose size includes its header
			if size < c.header || size > c.size-pos {
				return nil
			}
			pos += size
			continue
		}
		if size < 0 || size > c.size-pos-c.header {
			return errs.Corrupt("object %d runs past the end", index)
		}
		if !yield(index, pos) {
			return nil
		}
		pos += c.header + roundUp8(size)
	}
	return nil
}

func objectHeader(b []byte, lengthSize int) (index, size int) {
	size = int(binary.LittleEndian.Uint64(b[8:]))
	if lengthSize < 8 {
		size &= 1<<(8*lengthSize) - 1
	}
	return int(binary.LittleEndian.Uint16(b)), size
}

// load makes the first n bytes of a collection available.
func (r *GlobalReader) load(c *collection, n int) error {
	if n <= len(c.data) {
		return nil
	}
	const growth = 16
	data, err := r.s.Read(c.addr, min(max(n, growth*len(c.data)), c.size))
	if err == nil {
		r.charge(c, len(data)-len(c.data))
		c.data = data
	}
	return err
}

// charge counts memory that c has taken, and drops other collections at random to make room.
func (r *GlobalReader) charge(c *collection, n int) {
	c.cost += n
	if r.cost += n; r.cost <= readerBudget {
		return
	}
	for addr, other := range r.recent {
		if other != c {
			delete(r.recent, addr)
			if r.cost -= other.cost; r.cost <= readerBudget {
				return
			}
		}
	}
}

func (r *GlobalReader) open(addr int) (*collection, error) {
	if r.last != nil && r.last.addr == addr {
		return r.last, nil
	}
	c, fresh := r.recent[addr], 0
	if c == nil {
		var err error
		if c, fresh, err = r.read(addr); err != nil {
			return nil, err
		}
	}
	if r.last != nil { // a reader of one collection needs no map
		if r.recent == nil {
			r.recent = map[int]*collection{r.last.addr: r.last}
		}
		r.recent[addr] = c
	}
	r.last = c
	r.charge(c, fresh)
	return c, nil
}

func (r *GlobalReader) read(addr int) (c *collection, cost int, err error) {
	const overhead = 256
	sizes := r.s.Sizes()
	c = &collection{addr: addr, header: roundUp8(8 + sizes.Length), lengthSize: sizes.Length}
	c.next = c.header
	first := leastCollection
	if r.mapped && r.s.Mapped() {
		first = c.header
	}
	if c.data, err = r.s.ReadUpTo(addr, first); err != nil {
		return nil, 0, err
	}
	cursor := format.NewCursor(c.data, sizes)
	expect(&cursor, collectionStart)
	cursor.Skip(3)
	if c.size = cursor.Length(); c.size < c.header {
		cursor.Fail(errs.Corrupt("a size of %d leaves no room for the header", c.size))
	}
	cursor.Fail(r.s.Check(addr, c.size))
	c.data = c.data[:min(len(c.data), c.size)]
	cost = overhead + len(c.data)
	if r.mapped && cursor.Err() == nil {
		if view := r.s.View(addr, c.size); view != nil {
			c.data = view
		}
	}
	return c, cost, cursor.Err()
}

// Visit verifies the collection at addr and lists it.
func (r *GlobalReader) Visit(addr int, fn store.Visit) error {
	c, err := r.open(addr)
	if err == nil {
		err = r.list(c)
	}
	if err == nil {
		fn("global heap collection", addr, c.size)
	}
	return located("global heap collection", addr, err)
}
