package object

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/heap"
	"github.com/h5/h5/internal/store"
)

// The fields of an attribute's record that a link's lacks (III.A.2, type 8).
const (
	recordFlagsAt = 8
	recordOrderAt = 9
)

// dense is a fractal heap of messages with a B-tree of the hashes of their names (IV.A.2.c, v).
type dense struct {
	g     *Graph
	kind  *tableKind
	info  format.LinkInfo
	heap  *heap.Fractal
	names *btree.Tree
}

// mostCarried is how many of the tables that a commit has appended to stay open for the next. A program
// that flushes each step would otherwise read the same paths of the same few trees again every time.
const mostCarried = 8

// carry offers d, whose edits have been stored, to the first who opens it after Reset.
func (g *Graph) carry(d *dense, info format.LinkInfo) {
	if d.info = info; len(g.applied) < mostCarried {
		g.applied = append(g.applied, d)
	}
}

func (g *Graph) takeCarried(kind *tableKind, info format.LinkInfo) *dense {
	g.cacheMu.Lock()
	defer g.cacheMu.Unlock()
	for i, d := range g.carried {
		if d.kind == kind && d.info.Heap == info.Heap && d.info.NameIndex == info.NameIndex {
			d.info, g.carried = info, slices.Delete(g.carried, i, i+1)
			return d
		}
	}
	return nil
}

func (g *Graph) openDense(kind *tableKind, info format.LinkInfo) (base, error) {
	if d := g.takeCarried(kind, info); d != nil {
		return d, nil
	}
	h, err := heap.OpenFractal(g.store, info.Heap)
	if err != nil {
		return nil, err
	}
	names, err := btree.Open(g.store, info.NameIndex)
	if err != nil {
		return nil, err
	}
	if p := names.Params(); p.Type != kind.treeType || p.RecordSize != kind.recordSize {
		return nil, errs.Corrupt("the B-tree at %#x is not an index of %s names", info.NameIndex, kind.what)
	}
	return &dense{g, kind, info, h, names}, nil
}

// appendable reports whether the storage can change by appending and copying paths.
func (d *dense) appendable() bool {
	return d.heap.Appendable() && d.heap.IDSize() == d.kind.idSize && !d.info.IndexOrder &&
		(d.info.TrackOrder || d.kind == attributeTable)
}

func hashName(name string) uint32 {
	return format.Checksum(unsafe.Slice(unsafe.StringData(name), len(name)))
}

func (k *tableKind) id(record []byte) []byte { return record[k.idAt:][:k.idSize] }

func (d *dense) entry(record []byte) (entry, error) {
	id := d.kind.id(record)
	m := message{kind: uint16(d.kind.item)}
	order := 0
	if d.kind == attributeTable {
		m.flags, order = record[recordFlagsAt], int(binary.LittleEndian.Uint32(record[recordOrderAt:]))
	}
	if m.flags&flagShared != 0 {
		m.data = format.Shared{InHeap: true, HeapID: [8]byte(id)}.Append(nil)
	} else {
		var err error
		if m.data, err = d.heap.Get(id); err != nil {
			return entry{}, err
		}
	}
	e, err := d.g.parse(d.kind, &m)
	if d.kind == attributeTable {
		e.order = order
	}
	return e, err
}

// seek compares records with a name, and leaves the entry that has it in found.
func (d *dense) seek(name string, read func(record []byte) (entry, error), found *entry) btree.Compare {
	hash := hashName(name)
	return func(record []byte) (order int, err error) {
		if order = cmp.Compare(binary.LittleEndian.Uint32(record[d.kind.hashAt:]), hash); order != 0 {
			return order, nil
		}
		e, err := read(record)
		if order = strings.Compare(e.name, name); order == 0 { // others with its hash may be read after it
			*found = e
		}
		return order, err
	}
}

func (d *dense) find(name string) (entry, bool, error) { return d.findBy(name, d.entry) }

func (d *dense) findBy(name string, read func(record []byte) (entry, error)) (entry, bool, error) {
	var e entry
	record, err := d.names.Find(d.seek(name, read, &e))
	if record == nil || err != nil {
		return entry{}, false, err
	}
	return e, true, nil
}

// all goes by heap offset, which is the order of storage and reads each block once.
func (d *dense) all() ([]entry, error) {
	type located struct{ offset, at int }
	expected := min(d.names.Len(), 1<<12) // the stored number is not to be trusted
	records, places := make([]byte, 0, expected*d.kind.recordSize), make([]located, 0, expected)
	for record, err := range d.names.All() {
		if err != nil {
			return nil, err
		}
		// An ID is its type, an offset and a length of two bytes.
		c := format.NewCursor(d.kind.id(record), format.Native)
		places = append(places, located{c.U8()<<48 | c.Uint(d.kind.idSize-3), len(records)})
		records = append(records, record...)
	}
	slices.SortFunc(places, func(a, b located) int { return cmp.Or(cmp.Compare(a.offset, b.offset), a.at-b.at) })
	all := make([]entry, len(places))
	for i, p := range places {
		var err error
		if all[i], err = d.entry(records[p.at:]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (d *dense) visit(fn store.Visit) error {
	if err := cmp.Or(d.heap.Visit(fn), d.names.Visit(fn)); err != nil || d.info.OrderIndex == format.Undefined {
		return err
	}
	orders, err := btree.Open(d.g.store, d.info.OrderIndex)
	if err != nil {
		return err
	}
	return orders.Visit(fn)
}

// worthRebuilding reports whether the heap is mostly garbage, or the edits outnumber what is there.
// Either way the cost of a rebuild is in proportion to the edits that led to it.
func (d *dense) worthRebuilding(edits []entry) bool {
	const tolerated = 4 << 10
	total, dead := d.heap.Usage()
	return dead > total/2+tolerated || len(edits) >= d.names.Len()
}

// insert puts e in the heap, and fills in its record.
func (d *dense) insert(record []byte, e *entry, hash uint32) error {
	binary.LittleEndian.PutUint32(record[d.kind.hashAt:], hash)
	if d.kind == attributeTable {
		record[recordFlagsAt] = e.flags
		binary.LittleEndian.PutUint32(record[recordOrderAt:], uint32(min(e.order, math.MaxInt32)))
	}
	_, err := d.heap.Insert(d.kind.id(record)[:0], e.raw)
	return err
}

// apply stores edits, and returns where the result is.
func (d *dense) apply(edits []entry) (format.LinkInfo, error) {
	record := make([]byte, d.kind.recordSize)
	var passed entry
	for i := range edits {
		e := &edits[i]
		var old []byte
		var err error
		if e.raw != nil {
			if err = d.insert(record, e, hashName(e.name)); err == nil {
				old, err = d.names.Put(d.seek(e.name, d.entry, &passed), record)
			}
		} else if e.shadows {
			old, err = d.names.Delete(d.seek(e.name, d.entry, &passed))
		}
		if err == nil && old != nil {
			err = d.heap.Remove(d.kind.id(old))
		}
		if err != nil {
			return noStorage, err
		}
	}
	return d.flush()
}

func (d *dense) flush() (info format.LinkInfo, err error) {
	info = format.LinkInfo{Heap: d.heap.Addr(), OrderIndex: format.Undefined}
	if err = d.heap.Flush(); err == nil {
		info.NameIndex, err = d.names.Flush()
	}
	return info, err
}

// sortedByHash sorts keys whose upper half is a hash, in linear time if there are many. It overwrites them.
func sortedByHash(keys []uint64) []uint64 {
	const few = 256
	if len(keys) < few {
		slices.Sort(keys)
		return keys
	}
	spare := make([]uint64, len(keys))
	for shift := 32; shift < 64; shift += 8 {
		var next [256]int
		for _, key := range keys {
			next[byte(key>>shift)]++
		}
		at := 0
		for digit, count := range next {
			next[digit], at = at, at+count
		}
		for _, key := range keys {
			spare[next[byte(key>>shift)]] = key
			next[byte(key>>shift)]++
		}
		keys, spare = spare, keys
	}
	return keys
}

// buildDense stores entries afresh, in their order.
func (g *Graph) buildDense(kind *tableKind, entries []entry) (format.LinkInfo, error) {
	size := kind.recordSize
	d := dense{g: g, kind: kind, heap: heap.NewFractal(g.store, kind.heap)}
	d.names = btree.New(g.store, btree.Params{Type: kind.treeType, RecordSize: size})
	records := make([]byte, 2*len(entries)*size)
	keys := make([]uint64, len(entries)) // a hash above a position
	for i := range entries {
		hash := hashName(entries[i].name)
		keys[i] = uint64(hash)<<32 | uint64(i)
		if err := d.insert(records[i*size:], &entries[i], hash); err != nil {
			return noStorage, err
		}
	}
	keys = sortedByHash(keys)
	for i := 1; i < len(keys); i++ { // names with one hash go by name
		for j := i; j > 0 && keys[j]>>32 == keys[j-1]>>32 && entries[uint32(keys[j])].name < entries[uint32(keys[j-1])].name; j-- {
			keys[j], keys[j-1] = keys[j-1], keys[j]
		}
	}
	sorted := records[len(entries)*size:][:0]
	for _, key := range keys {
		sorted = append(sorted, records[int(uint32(key))*size:][:size]...)
	}
	if err := d.names.Append(sorted); err != nil {
		return noStorage, err
	}
	return d.flush()
}
