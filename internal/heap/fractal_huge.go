package heap

import (
	"cmp"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// hugeObject lies outside the heap's blocks. Its location is in its ID if that has room, and in any
// case in a B-tree record of type 1 to 4 (specification III.A.2).
type hugeObject struct {
	entry
	size int
}

// hugeParams describes the B-tree's records, and tells whether IDs hold a location, not a key.
func (h *Fractal) hugeParams() (p btree.Params, direct bool) {
	sizes := h.s.Sizes()
	keyed, unkeyed, size := btree.HugeObjects, btree.DirectHugeObjects, sizes.Offset+sizes.Length
	if h.pipeline != nil {
		keyed, unkeyed, size = btree.FilteredHugeObjects, btree.DirectFilteredHugeObjects, size+4+sizes.Length
	}
	if size < h.idSize {
		return btree.Params{Type: unkeyed, RecordSize: size}, true
	}
	return btree.Params{Type: keyed, RecordSize: size + sizes.Length}, false
}

func (h *Fractal) hugeKeySize() int { return min(h.idSize-1, 8) }

func (h *Fractal) decodeHuge(c *format.Cursor) (hugeObject, error) {
	var o hugeObject
	o.addr, o.stored = c.Addr(), c.Length()
	if o.size = o.stored; h.pipeline != nil {
		o.mask, o.size = uint32(c.U32()), c.Length()
	}
	c.Fail(h.s.Check(o.addr, o.stored))
	return o, located("huge object", o.addr, c.Err())
}

func (h *Fractal) openHuge() error {
	if h.huge != nil {
		return nil
	}
	want, _ := h.hugeParams()
	if h.hugeTree == format.Undefined {
		h.huge = btree.New(h.s, want)
		return nil
	}
	tree, err := btree.Open(h.s, h.hugeTree)
	if err != nil {
		return err
	}
	if got := tree.Params(); got.Type != want.Type || got.RecordSize != want.RecordSize {
		return errs.Corrupt("the B-tree of huge objects at %#x has %d-byte records of type %d", h.hugeTree, got.RecordSize, got.Type)
	}
	h.huge = tree
	return nil
}

// findHuge takes a cursor that is past the first byte of an ID.
func (h *Fractal) findHuge(id *format.Cursor) (hugeObject, error) {
	if _, direct := h.hugeParams(); direct {
		return h.decodeHuge(id)
	}
	key, sizes := id.Uint(h.hugeKeySize()), h.s.Sizes()
	if err := cmp.Or(id.Err(), h.openHuge()); err != nil {
		return hugeObject{}, err
	}
	record, err := h.huge.Find(func(stored []byte) (int, error) {
		c := format.NewCursor(stored[len(stored)-sizes.Length:], sizes)
		return cmp.Compare(uint(c.Uint(sizes.Length)), uint(key)), nil
	})
	if err != nil {
		return hugeObject{}, err
	}
	if record == nil {
		return hugeObject{}, errs.Corrupt("no huge object %d", key)
	}
	c := format.NewCursor(record, sizes)
	return h.decodeHuge(&c)
}

// Outside returns where an object lies, if that is outside the heap's blocks and it is not filtered.
// Otherwise, and if it cannot be found, the size is 0.
func (h *Fractal) Outside(id []byte) (addr, size int) {
	if len(id) == 0 || id[0]&0xf0 != hugeID || h.pipeline != nil {
		return 0, 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	c := format.NewCursor(id[1:], h.s.Sizes())
	object, err := h.findHuge(&c)
	if err != nil {
		return 0, 0
	}
	return object.addr, object.size
}

func (h *Fractal) insertHuge(id, object []byte) ([]byte, error) {
	if err := h.openHuge(); err != nil {
		return nil, err
	}
	addr, key := h.s.Alloc(len(object)), h.lastHugeID+1
	h.s.Write(addr, object)
	record := format.AppendUint(format.AppendUint(format.AppendAddr(nil, addr), len(object), 8), key, 8)
	if err := h.huge.Append(record); err != nil {
		return nil, err
	}
	h.lastHugeID, h.hugeSize, h.hugeCount = key, h.hugeSize+len(object), h.hugeCount+1
	h.gainedHuge = true
	return format.AppendUint(append(id, hugeID), key, h.hugeKeySize()), nil
}

func (h *Fractal) visitHuge(fn store.Visit) error {
	if h.hugeTree == format.Undefined {
		return nil
	}
	if err := h.openHuge(); err != nil {
		return err
	}
	for record, err := range h.huge.All() {
		c := format.NewCursor(record, h.s.Sizes())
		c.Fail(err)
		object, err := h.decodeHuge(&c)
		if err != nil {
			return err
		}
		fn("fractal heap huge object", object.addr, object.stored)
	}
	return h.huge.Visit(fn)
}
