package heap

import "encoding/binary"

// largestShared is the size at which collections stop growing. It has room for exactly the 65,535
// objects that an index can name.
const largestShared = 1 << 20

// Finding an object means stepping over those before it. So that this stays short, a collection's
// slice has the position of every markEvery'th object in its spare capacity, which is never written out.
const markEvery, markSize = 16, 4

func markOf(index int) int { return (index - 1) / markEvery * markSize }

func withMarks(size int) int { return size + markOf(min(size, largestShared)/globalHeader) + markSize }

// GlobalWriter packs objects into global heap collections (specification III.E), for one goroutine.
type GlobalWriter struct {
	// Closed, if not nil, is told of each collection just before it is emitted.
	Closed func(addr, size, objects int)

	alloc func(size int) int
	emit  func(addr int, collection []byte)

	open  []byte // the whole open collection, or nil
	addr  int
	used  int
	count int
	spare []byte
}

// NewGlobalWriter returns a writer that takes each collection's address from alloc, and gives the
// finished collection to emit, which then owns the bytes.
func NewGlobalWriter(alloc func(size int) int, emit func(addr int, collection []byte)) *GlobalWriter {
	return &GlobalWriter{alloc: alloc, emit: emit}
}

// Put copies data into a collection, and returns that collection's address and the index there.
func (w *GlobalWriter) Put(data []byte) (addr, index int) {
	need := globalHeader + roundUp8(len(data))
	if need > len(w.open)-w.used {
		if globalHeader+need >= leastCollection { // alone, it wastes nothing
			return w.putAlone(data, globalHeader+need)
		}
		size := min(max(2*len(w.open), leastCollection), largestShared)
		w.Flush()
		w.start(size)
	}
	object := w.open[w.used : w.used+need]
	if w.count++; w.count&(markEvery-1) == 1 {
		binary.LittleEndian.PutUint32(w.open[len(w.open):cap(w.open)][markOf(w.count):], uint32(w.used))
	}
	w.used += need
	binary.LittleEndian.PutUint64(object[need-8:], 0)      // the padding
	binary.LittleEndian.PutUint64(object, uint64(w.count)) // and a reference count of 0
	binary.LittleEndian.PutUint64(object[8:], uint64(len(data)))
	copy(object[globalHeader:], data)
	return w.addr, w.count
}

func (w *GlobalWriter) putAlone(data []byte, size int) (addr, index int) {
	own := GlobalWriter{Closed: w.Closed, alloc: w.alloc, emit: w.emit}
	own.start(size)
	defer own.Flush()
	return own.Put(data)
}

func (w *GlobalWriter) start(size int) {
	if room := withMarks(size); cap(w.spare) >= room {
		w.open, w.spare = w.spare[:size], nil
		clear(w.open[size:cap(w.open)])
	} else {
		w.open = make([]byte, size, room)
	}
	w.addr, w.used, w.count = w.alloc(size), globalHeader, 0
	copy(w.open, collectionStart+"\x00\x00\x00")
	binary.LittleEndian.PutUint64(w.open[8:], uint64(size))
}

// Get returns an object of the open collection, if that is the one at addr.
func (w *GlobalWriter) Get(addr, index int) ([]byte, bool) {
	if w.open == nil || addr != w.addr || index > w.count {
		return nil, false
	}
	return GlobalObject(w.open, index)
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
	if w.open, w.used = nil, 0; w.Closed != nil {
		w.Closed(w.addr, len(done), w.count)
	}
	w.emit(w.addr, done)
}

// Recycle hands back the bytes of an emitted collection that nobody uses any more, which saves
// allocating the next. It may be called from emit.
func (w *GlobalWriter) Recycle(collection []byte) {
	if cap(collection) > cap(w.spare) && cap(collection) <= withMarks(largestShared) {
		w.spare = collection
	}
}

// GlobalObject returns an object of a collection that a GlobalWriter emitted.
func GlobalObject(collection []byte, index int) ([]byte, bool) {
	pos := globalHeader
	if marks, at := collection[len(collection):cap(collection)], markOf(index); index > 0 && at+markSize <= len(marks) {
		pos = max(int(binary.LittleEndian.Uint32(marks[at:])), pos)
	}
	for pos <= len(collection)-globalHeader {
		i, size := objectHeader(collection[pos:], 8)
		if i == 0 || size < 0 || size > len(collection)-pos-globalHeader {
			break
		}
		end := pos + globalHeader + size
		if i == index {
			return collection[end-size : end : end], true
		}
		pos = roundUp8(end)
	}
	return nil, false
}
