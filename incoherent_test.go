package h5_test

import (
	"errors"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// incoherentFS gives each open file a cache of its own, as a client of NFS has. What it has read stays,
// and what it has written goes nowhere, until Sync or Close.
type incoherentFS struct {
	vfs.FS
	gathers bool // its files are vfs.Collective
}

func (incoherentFS) Name() string { return "incoherent" }

func (s incoherentFS) Open(path string, mode vfs.Mode) (vfs.File, error) {
	server, err := s.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	f := &cachingFile{server: server}
	if s.gathers {
		return gatheringFile{f}, f.Sync()
	}
	return f, f.Sync()
}

const cachePage = 4096

type cachingFile struct {
	mu     sync.Mutex
	server vfs.File
	size   int64
	pages  map[int64]*[cachePage]byte
	dirty  []vfs.Extent

	lagging bool // the next Sync lets the other ranks run ahead
}

func (f *cachingFile) Coherent() bool { return false }

// visit calls fn with each piece of p and the cached bytes at its place.
func (f *cachingFile) visit(p []byte, offset int64, fn func(piece, cached []byte)) error {
	for len(p) > 0 {
		page := f.pages[offset/cachePage]
		if page == nil {
			page = new([cachePage]byte)
			if _, err := f.server.ReadAt(page[:], offset/cachePage*cachePage); err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			f.pages[offset/cachePage] = page
		}
		cached := page[offset%cachePage:]
		n := min(len(p), len(cached))
		fn(p[:n], cached[:n])
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func fromCache(piece, cached []byte) { copy(piece, cached) }

func (f *cachingFile) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := int(min(int64(len(p)), max(f.size-offset, 0)))
	if err := f.visit(p[:n], offset, fromCache); err != nil || n == len(p) {
		return n, err
	}
	return n, io.EOF
}

func (f *cachingFile) WriteAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dirty = append(f.dirty, vfs.Extent{Offset: offset, Length: int64(len(p))})
	f.size = max(f.size, offset+int64(len(p)))
	return len(p), f.visit(p, offset, func(piece, cached []byte) { copy(cached, piece) })
}

func (f *cachingFile) Size() (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.size, nil
}

func (f *cachingFile) Sync() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lagging {
		time.Sleep(5 * time.Millisecond)
		f.lagging = false
	}
	for _, e := range f.dirty {
		data := make([]byte, e.Length)
		if err := f.visit(data, e.Offset, fromCache); err != nil {
			return err
		}
		if _, err := f.server.WriteAt(data, e.Offset); err != nil {
			return err
		}
	}
	f.dirty, f.pages = nil, map[int64]*[cachePage]byte{}
	f.size, err = f.server.Size()
	return err
}

func (f *cachingFile) Truncate(size int64) error {
	return errors.Join(f.Sync(), f.server.Truncate(size), f.Sync())
}

func (f *cachingFile) Close() error { return errors.Join(f.Sync(), f.server.Close()) }

// gatheringFile has the last rank do every collective write, as an aggregator of MPI-IO might.
type gatheringFile struct{ *cachingFile }

func eachExtent(extents []vfs.Extent, data []byte, move func([]byte, int64) (int, error)) error {
	for _, e := range extents {
		if _, err := move(data[:e.Length], e.Offset); err != nil {
			return err
		}
		data = data[e.Length:]
	}
	return nil
}

func (f gatheringFile) WriteAll(c *comm.Comm, extents []vfs.Extent, data []byte) error {
	allExtents, err := comm.Gather(c, extents, c.Size()-1)
	if err != nil {
		return err
	}
	allData, err := comm.Gather(c, data, c.Size()-1)
	if err != nil {
		return err
	}
	f.lagging = allData != nil
	return eachExtent(slices.Concat(allExtents...), slices.Concat(allData...), f.WriteAt)
}

func (f gatheringFile) ReadAll(_ *comm.Comm, extents []vfs.Extent, data []byte) error {
	return eachExtent(extents, data, f.ReadAt)
}

func (gatheringFile) CloseAll(c *comm.Comm) error { return c.Barrier() }

func TestStorageNeedNotBeCoherent(t *testing.T) {
	dir, histories := t.TempDir(), 20
	if testing.Short() {
		histories = 5
	}
	for ranks, gathers := range map[int]bool{2: true, 3: false, 5: true} {
		s := site{dir: dir, storage: incoherentFS{vfs.OS(), gathers}, driver: "incoherent", histories: histories, incoherent: true}
		onRanks(t, ranks, func(c *comm.Comm) {
			transferSuites(c, s)
			visibilitySuite(c, s)
		})
	}
	judge(t, dir)
}

// visibilitySuite looks for stale bytes where a cache is most likely to keep them.
func visibilitySuite(c *comm.Comm, s site) {
	const share = 3000
	n, mine := share*c.Size(), h5.At(space.Box([]int{share * c.Rank()}, []int{share}))
	path := s.path(c, "visibility")
	f := must(h5.Create(path, s.options(c)...))

	d := must(f.CreateDataset("own", dtype.Int32, []int{n}))
	for i, mode := range []h5.TransferOption{h5.Direct(), h5.TwoPhase(1), h5.Collective()} {
		values := slices.Repeat([]int32{int32(i + 1)}, share)
		try(d.Write(values, mine, mode))
		assertEqual("a rank's own write", must(h5.Read[int32](d, mine)), values)
	}

	// A write that is still in a cache when its dataset goes must not land on the next owner of the space.
	try(must(f.CreateDataset("removed", dtype.Int32, []int{n})).Write(slices.Repeat([]int32{-1}, share), mine))
	try(f.Remove("removed"))
	try(f.Flush())
	want := countFrom(0, n)
	for _, name := range []string{"first", "second"} {
		assertEqual(name, must(h5.Read[int32](must(f.WriteDataset(name, want)))), want)
		expect(c, path, name, want)
	}
	try(f.Close())
}
