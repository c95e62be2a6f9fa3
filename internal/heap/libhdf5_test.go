package heap

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/btree"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

// text is the value of link or attribute i, in Go and in Python.
func text(i int) string {
	n := 1 + i*37%460
	if i%100 == 99 {
		n = 5000
	}
	return strings.Repeat(string(rune('a'+i%26)), n)
}

const prelude = `
import sys, ctypes, h5py, numpy as np
path, n = sys.argv[1], int(sys.argv[2])
def text(i): return chr(97 + i % 26) * (5000 if i % 100 == 99 else 1 + i * 37 % 460)
def add(g, i, attrs=True):
    g[f"n{i}"] = h5py.SoftLink(text(i))
    if attrs: g.attrs[f"n{i}"] = np.bytes_(text(i))
`

// writeDenseRoot gives a root group n soft links, and attributes for the first third of them, over
// several commits. Every other attribute is a variable-length string.
func writeDenseRoot(t *testing.T, path string, n int) (linkHeap int) {
	s := open(t, vfs.OS(), path, store.Create)
	links, attributes := NewFractal(s, Links), NewFractal(s, Attributes)
	linkNames := btree.New(s, btree.Params{Type: btree.LinkNames, RecordSize: 11})
	attributeNames := btree.New(s, btree.Params{Type: btree.AttributeNames, RecordSize: 17})
	global := NewGlobalWriter(s.Alloc, s.Write)
	for i := range n {
		name := "n" + strconv.Itoa(i)
		hash := format.Checksum([]byte(name))
		hashAt := func(at int) btree.Compare {
			return func(stored []byte) (int, error) {
				return cmp.Compare(binary.LittleEndian.Uint32(stored[at:]), hash), nil
			}
		}
		link := format.Link{Name: name, Kind: format.Soft, Target: text(i)}.Append(nil)
		must(linkNames.Put(hashAt(0), must(links.Insert(binary.LittleEndian.AppendUint32(nil, hash), link))))
		if i < n/3 {
			a := format.Attribute{Name: name, Type: dtype.FixedString(len(text(i))), Data: []byte(text(i))}
			if i%2 == 0 {
				addr, index := global.Put(a.Data)
				a.Type, a.Data = dtype.String, format.AppendUint(format.AppendAddr(format.AppendUint(nil, len(a.Data), 4), addr), index, 4)
			}
			record := append(must(attributes.Insert(nil, a.Append(nil))), 0, 0, 0, 0, 0)
			must(attributeNames.Put(hashAt(13), binary.LittleEndian.AppendUint32(record, hash)))
		}
		if i%499 == 1 || i == n-1 {
			check(t, errors.Join(links.Flush(), attributes.Flush()))
			commit(t, s, false)
			links, attributes = must(OpenFractal(s, links.Addr())), must(OpenFractal(s, attributes.Addr()))
		}
	}
	global.Flush()
	root := []byte("OHDR\x02\x00\xf5")
	message := func(kind byte, body []byte) {
		root = append(append(root, kind, byte(len(body)), 0, 0), body...)
	}
	message(0x02, format.LinkInfo{Heap: links.Addr(), NameIndex: must(linkNames.Flush()), OrderIndex: format.Undefined}.Append(nil))
	message(0x0a, format.GroupInfo{}.Append(nil))
	message(0x15, format.AttributeInfo{Heap: attributes.Addr(), NameIndex: must(attributeNames.Flush()), OrderIndex: format.Undefined}.Append(nil))
	message(0, make([]byte, store.AnchorSize-len(root)-8))
	check(t, s.Flip(store.Publish, s.Superblock().Root, format.AppendChecksum(root, 0)))
	commit(t, s, true)
	return links.Addr()
}

const verifyAndEdit = prelude + `
def verify(f, links, attrs):
    assert set(f) == {f"n{i}" for i in links} and set(f.attrs) == {f"n{i}" for i in attrs}
    for i in links: assert f.id.links.get_val(b"n%d" % i).decode() == text(i), i
    for i in attrs: assert f.attrs[f"n{i}"] in (text(i), text(i).encode()), i
links, attrs = set(range(n)), set(range(n // 3))
def edit(remove, insert):
    with h5py.File(path, "r+", libver="v110") as f:
        for i in remove:
            if i in links: del f[f"n{i}"]; links.remove(i)
            if i in attrs: del f.attrs[f"n{i}"]; attrs.remove(i)
        for i in insert: add(f, i); links.add(i); attrs.add(i)
    with h5py.File(path) as f: verify(f, links, attrs)
more = range(n, n + min(n, 400))
if sys.argv[3] == "grow":
    edit([], more)
    edit(range(0, n, 3), [2 * n])
else:
    edit([*range(n - 1, n // 2, -1), *range(n // 20, n // 4)], more)
    if sys.argv[3] == "empty": edit(sorted(links), range(20))
`

func TestLibhdf5ReadsAndEditsOurHeaps(t *testing.T) {
	peer.Each(t, func(t *testing.T, python peer.Python) {
		t.Parallel()
		for _, c := range []struct {
			n    int
			edit string
		}{{4, "grow"}, {30, "empty"}, {300, "grow"}, {2500, "grow"}, {2500, "empty"}, {17000, "shrink"}} {
			path := filepath.Join(t.TempDir(), "f.h5")
			addr := writeDenseRoot(t, path, c.n)
			python.Run(t, verifyAndEdit, path, strconv.Itoa(c.n), c.edit)
			if c.edit == "empty" {
				continue // libhdf5 has deleted the heap
			}
			links := must(OpenFractal(open(t, vfs.OS(), path, store.ReadWrite), addr))
			checkAllocations(t, links)
			if _, err := links.Insert(nil, []byte("x")); links.Appendable() || !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("appending to a heap that libhdf5 has edited: %v", err)
			}
		}
	})
}

const writeGroup = prelude + `
fcpl = h5py.h5p.create(h5py.h5p.FILE_CREATE)
fcpl.set_sizes(int(sys.argv[4]), int(sys.argv[4]))
fapl = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
fapl.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST if sys.argv[3] == "old" else h5py.h5f.LIBVER_V18, h5py.h5f.LIBVER_V110)
with h5py.File(h5py.h5f.create(path.encode(), fcpl=fcpl, fapl=fapl)) as f:
    gcpl = h5py.h5p.create(h5py.h5p.GROUP_CREATE)
    if sys.argv[3] == "gzip": assert ctypes.CDLL(h5py.h5p.__file__).H5Pset_deflate(ctypes.c_int64(gcpl.id), 4) == 0
    g = h5py.Group(h5py.h5g.create(f.id, b"g", gcpl=gcpl))
    for i in range(n): add(g, i, attrs=False)
    if sys.argv[3] == "old": f["strings"] = [text(i) for i in range(n)]
`

func libhdf5Group(t *testing.T, n int, style string, width int) *store.Store {
	path := filepath.Join(t.TempDir(), "f.h5")
	peer.Current(t).Run(t, writeGroup, path, strconv.Itoa(n), style, strconv.Itoa(width))
	return open(t, vfs.OS(), path, store.ReadOnly)
}

// readLinks checks every link of the file's one dense group, and returns how many there are.
func readLinks(s *store.Store, h *Fractal) (n int, err error) {
	for record, err := range must(btree.Open(s, signatures(s, "BTHD\x00\x05")[0])).All() {
		object, failed := h.Get(record[4:])
		if err = cmp.Or(err, failed); err != nil {
			return n, err
		}
		link := must(format.DecodeLink(object, s.Sizes()))
		if n++; link.Target != text(must(strconv.Atoi(link.Name[1:]))) {
			return n, fmt.Errorf("link %s is wrong", link.Name)
		}
	}
	return n, nil
}

func TestFractalHeapsOfLibhdf5(t *testing.T) {
	for _, c := range []struct {
		n     int
		style string
		width int
	}{{18000, "plain", 8}, {3000, "gzip", 8}, {9, "gzip", 8}, {300, "plain", 4}} {
		s := libhdf5Group(t, c.n, c.style, c.width)
		h := must(OpenFractal(s, signatures(s, headerStart)[0]))
		if n, err := readLinks(s, h); n != c.n || err != nil || h.Appendable() || (c.style == "gzip") != (h.filters != nil) {
			t.Errorf("%v: read %d links: %v", c, n, err)
		}
		kinds := checkAllocations(t, h)
		if kinds["fractal heap huge object"] != c.n/100 || kinds["free-space manager"] != 1 ||
			c.style == "plain" && kinds["fractal heap direct block"] != len(signatures(s, directStart)) {
			t.Errorf("%v: visited %v", c, kinds)
		}
	}
}

func TestDamagedBlocksFailTheirChecksums(t *testing.T) {
	s := libhdf5Group(t, 50, "plain", 8)
	for _, start := range []string{headerStart, indirectStart, directStart} {
		image, disk := must(s.Read(0, s.Size())), vfs.Memory()
		image[signatures(s, start)[0]+30] ^= 1
		disk.WriteFile("f", image)
		damaged := open(t, disk, "f", store.ReadOnly)
		h, err := OpenFractal(damaged, signatures(s, headerStart)[0])
		if err == nil {
			_, err = readLinks(damaged, h)
		}
		if !errors.Is(err, errs.ErrCorrupt) || !strings.Contains(err.Error(), "checksum") {
			t.Errorf("%q: %v", start, err)
		}
	}
}

func TestLocalAndGlobalHeapsOfLibhdf5(t *testing.T) {
	const n = 400
	for _, width := range []int{8, 4} {
		s := libhdf5Group(t, n, "old", width)
		local := must(OpenLocal(s, signatures(s, "HEAP\x00")[1]))
		data := must(s.Read(local.dataAddr, local.size))
		for i := range n {
			if got, err := local.String(bytes.Index(data, []byte("\x00"+text(i)+"\x00")) + 1); got != text(i) {
				t.Fatalf("target %d: %v", i, err)
			}
		}
		if _, err := local.String(local.size); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("past the end: %v", err)
		}

		found, r := map[string]bool{}, NewGlobalReader(s)
		for _, addr := range signatures(s, collectionStart) {
			check(t, r.Visit(addr, func(string, int, int) {}))
			for index := 1; index <= n; index++ {
				object, _ := r.Get(addr, index)
				found[string(object)] = true
			}
		}
		for i := range n {
			if !found[text(i)] {
				t.Fatalf("string %d is in no collection", i)
			}
		}
	}
}
