package heap

import "encoding/binary"

// largestShared is the size at which collections stop growing. It has room for exactly the 65,535
// objects that an index can name.
const largestShared = 1 << 20

// GlobalWriter packs objects into global heap collections, for one goroutine.
type GlobalWriter struct {
	alloc func(size int) int
	emit  func(addr int, collection []byte)

	open  []byte // the whole open collection, or nil
	addr  int
	used  int
	count int
	spare []byte

	found, foundAt int // where Get last ended
}

// NewGlobalWriter returns a writer that takes each collection's address from alloc, and gives the
// finished collection to emit, which then owns the bytes.
func NewGlobalWriter(alloc func(size int) int, emit func(addr int, collection []byte)) *GlobalWriter {
	return &GlobalWriter{alloc: alloc, emit: emit}
}

// Put copies data into a collection, and returns that collection's address and the index there.
func (w *GlobalWriter) Put(data []byte) (addr, index int) {
	need := globalHeader + pad8(len(data))
	if need > len(w.open)-w.used {
		if globalHeader+need >= leastCollection { // alone, it wastes nothing
			own := GlobalWriter{alloc: w.alloc, emit: w.emit}
			own.start(globalHeader + need)
			defer own.Flush()
			return own.Put(data)
		}
		size := min(max(2*len(w.open), leastCollection), largestShared)
		w.Flush()
		w.start(size)
	}
	return w.add(data, need)
}

func (w *GlobalWriter) add(data []byte, need int) (addr, index int) {
	object := w.open[w.used : w.used+need]
	w.used += need
	w.count++
	binary.LittleEndian.PutUint64(object[need-8:], 0)      // the padding
	binary.LittleEndian.PutUint64(object, uint64(w.count)) // and a reference count of 0
	binary.LittleEndian.PutUint64(object[8:], uint64(len(data)))
	copy(object[globalHeader:], data)
	return w.addr, w.count
}

func (w *GlobalWriter) start(size int) {
	if cap(w.spare) >= size {
		w.open, w.spare = w.spare[:size], nil
	} else {
		w.open = make([]byte, size)
	}
	w.addr, w.used, w.count = w.alloc(size), globalHeader, 0
	w.found, w.foundAt = 1, globalHeader
	copy(w.open, collectionStart+"\x00\x00\x00")
	binary.LittleEndian.PutUint64(w.open[8:], uint64(size))
}

// Get returns an object of the open collection, if that is the one at addr.
func (w *GlobalWriter) Get(addr, index int) ([]byte, bool) {
	if w.open == nil || addr != w.addr {
		return nil, false
	}
	if index < w.found {
		w.found, w.foundAt = 1, globalHeader
	}
	object, at, ok := findObject(w.open[:w.used], w.foundAt, index)
	if ok {
		w.found, w.foundAt = index, at
	}
	return object, ok
}

// Flush emits the open collection, if there is one. The next starts small again.
func (w *GlobalWriter) Flush() {
	if w.open == nil {
		return
	}
	done, free := w.open, w.open[w.used:]
	clear(free)
	if len(free) >= globalHeader {
		binary.LittleEndian.PutUint64(free[8:], uint64(len(free)))
	}
	w.open, w.used = nil, 0
	w.emit(w.addr, done)
}

// Recycle hands back the bytes of an emitted collection that nobody uses any more, which saves
// allocating the next. It may be called from emit.
func (w *GlobalWriter) Recycle(collection []byte) {
	if cap(collection) > cap(w.spare) && cap(collection) <= largestShared {
		w.spare = collection
	}
}

// GlobalObject returns an object of an emitted collection, in time proportional to index.
func GlobalObject(collection []byte, index int) ([]byte, bool) {
	object, _, ok := findObject(collection, globalHeader, index)
	return object, ok
}

func findObject(data []byte, pos, index int) (object []byte, at int, ok bool) {
	c := collection{data: data, header: globalHeader, lengthSize: 8}
	for pos <= len(data)-globalHeader {
		i, size := c.objectAt(pos)
		if i == 0 || size < 0 || size > len(data)-pos-globalHeader {
			break
		}
		end := pos + globalHeader + size
		if i == index {
			return data[end-size : end : end], pos, true
		}
		pos = pad8(end)
	}
	return nil, 0, false
}
