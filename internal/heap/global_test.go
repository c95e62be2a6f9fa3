package heap

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

type globalObject struct {
	addr, index int
	data        []byte
}

func TestGlobalObjectsReadBackInAnyOrder(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	s := open(t, vfs.OS(), filepath.Join(t.TempDir(), "f"), store.Create)
	emitted := map[int][]byte{}
	w := NewGlobalWriter(s.Alloc, func(addr int, collection []byte) {
		s.Write(addr, collection)
		emitted[addr] = collection
	})
	var objects []globalObject
	for i := range 200_000 {
		size := 0 // at first, so that a collection fills with as many objects as it can
		if i > 140_000 {
			size = r.IntN(40)
		}
		if i > 140_000 && i%3000 == 0 {
			size = []int{4056, 4057, 4064, 70_000, largestShared}[r.IntN(5)]
		}
		o := globalObject{data: randomBytes(r, size)}
		o.addr, o.index = w.Put(o.data)
		objects = append(objects, o)
		o = objects[len(objects)-1-r.IntN(min(len(objects), 500))]
		got, ok := w.Get(o.addr, o.index)
		if !ok {
			got, ok = GlobalObject(emitted[o.addr], o.index)
		}
		if !ok || !bytes.Equal(got, o.data) {
			t.Fatalf("object %d at %#x is wrong before Flush", o.index, o.addr)
		}
		if i == 190_000 {
			w.Flush()
		}
	}
	w.Flush()
	for range 2 {
		for _, reader := range []*GlobalReader{NewGlobalReader(s), NewMappedGlobalReader(s)} {
			for _, o := range objects {
				if got, err := reader.Get(o.addr, o.index); err != nil || !bytes.Equal(got, o.data) {
					t.Fatalf("object %d at %#x: %v", o.index, o.addr, err)
				}
			}
			for _, index := range []int{0, -1, 5000, 1 << 40} {
				if _, err := reader.Get(s.Superblock().Root*2, index); !errors.Is(err, errs.ErrCorrupt) {
					t.Errorf("missing object %d: %v", index, err)
				}
			}
		}
		r.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
	}
}

func TestRepeatedGlobalIndexNeverGivesAnotherObject(t *testing.T) {
	const count, objectSize = 6, globalHeader + 8
	for pair := range count * count {
		victim, twin := 1+pair/count, 1+pair%count
		if victim == twin {
			continue
		}
		s := store.NewScratch()
		w := NewGlobalWriter(s.Alloc, func(addr int, collection []byte) {
			collection[globalHeader+(victim-1)*objectSize] = byte(twin)
			s.Write(addr, collection)
		})
		var addr int
		for i := range count {
			addr, _ = w.Put([]byte{byte(i + 1)})
		}
		w.Flush()
		for before := range count + 1 {
			for index := 1; index <= count; index++ {
				r := NewGlobalReader(s)
				_, _ = r.Get(addr, before)
				got, err := r.Get(addr, index)
				if !errors.Is(err, errs.ErrCorrupt) && !bytes.Equal(got, []byte{byte(index)}) {
					t.Fatalf("object %d bears index %d: after %d, object %d is %v, %v", victim, twin, before, index, got, err)
				}
			}
		}
		if err := NewGlobalReader(s).Visit(addr, func(string, int, int) {}); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("object %d bears index %d: Visit gives %v", victim, twin, err)
		}
	}
}

func TestRecycledCollectionsKeepNoOldBytes(t *testing.T) {
	var images [2][]byte
	for i := range images {
		w := NewGlobalWriter(func(int) int { return 8 }, func(_ int, b []byte) { images[i] = b })
		if i == 1 {
			w.Recycle(bytes.Repeat([]byte{0xff}, 9000))
		}
		w.Put([]byte("abc"))
		w.Put(nil)
		w.Flush()
	}
	if !bytes.Equal(images[0], images[1]) {
		t.Error("a recycled buffer changed the collection")
	}
}

func FuzzGlobalAndLocal(f *testing.F) {
	w := NewGlobalWriter(func(int) int { return 8 }, func(_ int, b []byte) {
		f.Add(append(format.AppendUint(b[:8:8], 96, 8), b[16:96]...), 2)
	})
	w.Put([]byte("first"))
	w.Put([]byte("the second"))
	w.Flush()
	local := format.AppendUint(format.AppendAddr([]byte("HEAP\x00\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00"), 1), 512+32, 8)
	f.Add(append(local, "\x00name\x00\x00\x00"...), 1)
	f.Fuzz(func(_ *testing.T, data []byte, index int) {
		s := store.NewScratch()
		addr := s.Alloc(len(data))
		s.Write(addr, data)
		r := NewGlobalReader(s)
		for _, i := range []int{1, 2, index, 1} {
			_, _ = r.Get(addr, i)
			GlobalObject(data, i)
		}
		_ = r.Visit(addr, func(string, int, int) {})
		if h, err := OpenLocal(s, addr); err == nil {
			_, _ = h.String(index)
		}
	})
}

func millionStrings() []globalObject {
	objects, text := make([]globalObject, 1_000_000), make([]byte, 0, 16<<20)
	for i := range objects {
		start := len(text)
		text = fmt.Appendf(text, "item-%d", i)
		objects[i].data = text[start:]
	}
	return objects
}

func BenchmarkPutMillionStrings(b *testing.B) {
	objects := millionStrings()
	for _, recycle := range []bool{false, true} {
		b.Run(fmt.Sprint("recycle=", recycle), func(b *testing.B) {
			for b.Loop() {
				var w *GlobalWriter
				w = NewGlobalWriter(func(int) int { return 8 }, func(_ int, collection []byte) {
					if recycle {
						w.Recycle(collection)
					}
				})
				for i := range objects {
					w.Put(objects[i].data)
				}
				w.Flush()
			}
		})
	}
}

func BenchmarkGetStrings(b *testing.B) {
	s := open(b, vfs.OS(), filepath.Join(b.TempDir(), "f"), store.Create)
	w := NewGlobalWriter(s.Alloc, s.Write)
	var ids [][2]int
	for _, o := range millionStrings() {
		addr, index := w.Put(o.data)
		ids = append(ids, [2]int{addr, index})
	}
	w.Flush()
	for name, newReader := range map[string]func(*store.Store) *GlobalReader{"copied": NewGlobalReader, "mapped": NewMappedGlobalReader} {
		for what, ids := range map[string][][2]int{"million": ids, "one-of-4KiB": ids[50:51], "one-of-1MiB": ids[500_000:500_001]} {
			b.Run(name+"/"+what, func(b *testing.B) {
				for b.Loop() {
					r := newReader(s)
					for _, id := range ids {
						must(r.Get(id[0], id[1]))
					}
				}
			})
		}
	}
}
