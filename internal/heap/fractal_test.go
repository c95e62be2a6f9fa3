package heap

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

func TestObjectsSurviveFlushesAndReopening(t *testing.T) {
	for _, kind := range []Kind{Links, Attributes} {
		r, s := rand.New(rand.NewPCG(1, uint64(kind))), store.NewScratch()
		h := NewFractal(s, kind)
		var objects []stored
		for round := range 150 {
			before := len(objects)
			objects = insertSome(h, r, objects, r.IntN(1+round*round/25))
			check(t, holds(h, objects[max(before-20, 0):]))
			check(t, h.Flush())
			if r.IntN(4) > 0 {
				commit(t, s, false)
				if r.IntN(2) == 0 {
					h = must(OpenFractal(s, h.Addr()))
				}
			}
		}
		commit(t, s, false)
		h = must(OpenFractal(s, h.Addr()))
		check(t, holds(h, objects))
		if n := checkAllocations(t, h)["fractal heap indirect block"]; n < 10 || len(objects[0].id) != 7+int(kind) {
			t.Errorf("%d indirect blocks, IDs of %d bytes", n, len(objects[0].id))
		}
	}
}

func TestRemovedObjectsCountAsDeadButStayReadable(t *testing.T) {
	s := store.NewScratch()
	h := NewFractal(s, Attributes)
	objects := insertSome(h, rand.New(rand.NewPCG(2, 2)), nil, 200)
	var wantTotal, wantDead int
	for i, o := range objects {
		if wantTotal += len(o.object); i%3 > 0 {
			check(t, h.Remove(o.id))
			wantDead += len(o.object)
		}
	}
	check(t, h.Flush())
	h = must(OpenFractal(s, h.Addr()))
	if total, dead := h.Usage(); total != wantTotal || dead != wantDead {
		t.Errorf("usage is %d, %d; want %d, %d", total, dead, wantTotal, wantDead)
	}
	check(t, holds(h, objects))
}

// publish stands in for an object header: it records how many objects are reachable.
func publish(t *testing.T, s *store.Store, h *Fractal, count int) {
	check(t, h.Flush())
	check(t, s.Flip(store.Publish, s.Superblock().Root, format.AppendUint(nil, count, 8)))
	commit(t, s, false)
}

func TestAppendingAfterAnyCrashKeepsPublishedObjects(t *testing.T) {
	r, disk := rand.New(rand.NewPCG(3, 3)), vfs.NewRecorder()
	s := open(t, disk, "f", store.Create)
	h := NewFractal(s, Links)
	var objects []stored
	flushedAt := map[int]int{} // the count that is durable from each event on
	for range 40 {
		objects = insertSome(h, r, objects, 1+r.IntN(3))
		if r.IntN(3) == 0 { // a second Flush in one commit
			check(t, h.Flush())
			objects = insertSome(h, r, objects, 1)
		}
		publish(t, s, h, len(objects))
		flushedAt[disk.Len()] = len(objects)
	}
	durable := 0
	for n := range disk.Len() + 1 {
		if durable = max(durable, flushedAt[n]); durable == 0 {
			continue
		}
		for _, crashed := range []vfs.FS{disk.Kill(n), disk.PowerCut(n, 1), disk.PowerCut(n, 2), disk.PowerCut(n, 3)} {
			s := open(t, crashed, "f", store.ReadWrite)
			root := format.NewCursor(must(s.Read(s.Superblock().Root, 8)), format.Native)
			count := root.U64()
			if count < durable {
				t.Fatalf("after event %d: %d objects of %d are left", n, count, durable)
			}
			again := must(OpenFractal(s, h.Addr()))
			live := insertSome(again, r, objects[:count:count], 5)
			publish(t, s, again, len(live))
			again = must(OpenFractal(s, h.Addr()))
			check(t, holds(again, live))
			checkAllocations(t, again)
		}
	}
}

type syncCounter struct {
	vfs.File
	syncs int
}

func (c *syncCounter) Sync() error { c.syncs++; return nil }

func TestOnlyNewBlocksCostAnExtraSync(t *testing.T) {
	disk := vfs.Memory()
	s := open(t, disk, "f", store.Create)
	h := NewFractal(s, Links)
	must(h.Insert(nil, []byte("first")))
	publish(t, s, h, 1)
	file := &syncCounter{File: must(disk.Open("f", vfs.ReadWrite))}
	s = must(store.Open(store.Options{File: file, Mode: store.ReadWrite}))
	commit(t, s, false) // the first moves the end-of-file address
	for _, step := range []struct{ size, syncs int }{{10, 2}, {490, 3}, {5, 2}, {5000, 3}} {
		h, file.syncs = must(OpenFractal(s, h.Addr())), 0
		must(h.Insert(nil, make([]byte, step.size)))
		if publish(t, s, h, 1); file.syncs != step.syncs {
			t.Errorf("an object of %d bytes took %d syncs, want %d", step.size, file.syncs, step.syncs)
		}
	}
}

// writeHeader stores a header with no ledger, as another program would.
func writeHeader(s *store.Store, h header) *Fractal {
	addr := s.AllocAnchor()
	s.Write(addr, h.encode(format.Native)[:store.AnchorSize])
	return must(OpenFractal(s, addr))
}

func TestIDsThatHoldTheObjectOrItsLocation(t *testing.T) {
	s := store.NewScratch()
	long := bytes.Repeat([]byte("x"), 0x123+1)
	addr := s.Alloc(len(long))
	s.Write(addr, long)
	for _, c := range []struct {
		idSize int
		stored
	}{
		{8, stored{[]byte("\x22abc\x00\x00\x00\x00"), []byte("abc")}},
		{18, stored{append([]byte{0x2f}, long[:17]...), long[:16]}},
		{400, stored{append([]byte{0x21, 0x23}, long...), long}},
		{17, stored{format.AppendUint(format.AppendAddr([]byte{0x10}, addr), len(long), 8), long}},
	} {
		header := blank(Attributes)
		header.idSize = c.idSize
		check(t, holds(writeHeader(s, header), []stored{c.stored}))
	}
}

func TestBadIDsAreCorrupt(t *testing.T) {
	h := NewFractal(store.NewScratch(), Links)
	insertSome(h, rand.New(rand.NewPCG(4, 4)), nil, 3)
	for _, id := range []string{
		"", "\x00\x20", "\x30abcdef", "\x40abcdef", "\x2fabcdef", "\x10\x09\x00\x00\x00\x00\x00",
		"\x00\x01\x00\x00\x00\x05\x00", "\x00\x20\x00\x00\x00\xff\xff", "\x00\xff\xff\xff\xff\x01\x00",
	} {
		if _, err := h.Get([]byte(id)); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("ID %x: %v", id, err)
		}
	}
}

// FuzzFractal patches a heap and repairs its checksums, so that the damage reaches the decoders.
func FuzzFractal(f *testing.F) {
	disk := vfs.Memory()
	s := open(f, disk, "f", store.Create)
	h := NewFractal(s, Links)
	objects := insertSome(h, rand.New(rand.NewPCG(5, 5)), nil, 40)
	check(f, h.Flush())
	commit(f, s, true)
	image := must(disk.ReadFile("f"))
	size := headerSize(format.Native)
	regions := [][2]int{{h.addr, size + ledgerSize}, {h.root.addr, h.indirectSize(h.rootRows)}, {h.open.addr, 32}}
	for at := range size + ledgerSize {
		f.Add(uint8(0), uint8(at), []byte{0xff}, objects[0].id)
		f.Add(uint8(0), uint8(at), []byte{0, 1}, objects[1].id)
		f.Add(uint8(1+at%2), uint8(at/2), []byte{0x40}, objects[2].id)
	}
	f.Fuzz(func(t *testing.T, which, at uint8, patch, id []byte) {
		damaged, region := bytes.Clone(image), regions[int(which)%len(regions)]
		copy(damaged[region[0]+int(at)%region[1]:region[0]+region[1]], patch)
		for _, sealed := range [][2]int{{h.addr, size}, regions[0], regions[1]} {
			format.AppendChecksum(damaged[:sealed[0]+sealed[1]-checksumSize], sealed[0])
		}
		disk := vfs.Memory()
		disk.WriteFile("f", damaged)
		h, err := OpenFractal(open(t, disk, "f", store.ReadWrite), h.addr)
		if err != nil {
			return
		}
		_ = h.Visit(func(string, int, int) {})
		_, _ = h.Get(id)
		_ = h.Remove(id)
		for _, o := range objects {
			_, _ = h.Get(o.id)
			if id, err := h.Insert(nil, o.object); err == nil {
				_, _ = h.Get(id)
			}
		}
		_ = h.Flush()
	})
}
