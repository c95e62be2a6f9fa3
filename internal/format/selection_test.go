package format_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
)

func sameElements(a, b space.Selection) bool {
	differ := space.Xor(a, b)
	return differ.Err() == nil && differ.Len() == 0 && a.Len() == b.Len()
}

// regions are the selections that the reference fixtures make in their 6 x 8 dataset.
func regions() []space.Selection {
	return []space.Selection{
		space.All([]int{6, 8}),
		space.None(),
		space.Box([]int{1, 2}, []int{2, 3}),
		space.Hyperslab([]int{0, 1}, []int{2, 4}, []int{3, 2}, []int{1, 2}),
		space.Union(space.Box([]int{0, 0}, []int{2, 2}), space.Box([]int{1, 1}, []int{3, 4})),
		space.Points(2, []int{5, 7, 0, 0, 2, 3}),
	}
}

func regionShape(int) ([]int, error) { return []int{6, 8}, nil }

// objectsInOrder returns the objects of a file that has one global heap collection.
func objectsInOrder(f image) [][]byte {
	byID := f.heapObjects()
	all := make([][]byte, len(byID))
	for id, object := range byID {
		all[id[1]-1] = object
	}
	return all
}

func TestRegionsOfBothEncodingsDecode(t *testing.T) {
	for _, name := range []string{"references_earliest.h5", "references_v112.h5"} {
		// The heap holds a string, the old regions, an attribute reference and the revised regions.
		objects := objectsInOrder(fixture(t, name))
		for i, want := range regions() {
			stored, _, err := format.DecodeSelection(objects[1+i][8:])
			if got := stored.Resolve([]int{6, 8}); err != nil || !sameElements(got, want) {
				t.Errorf("%s: old region %d is %v, %v", name, i, got, err)
			}
			ref, err := format.DecodeRef(append([]byte{3, 0}, objects[8+i]...), regionShape)
			if err != nil || ref.Region == nil || !sameElements(*ref.Region, want) {
				t.Errorf("%s: revised region %d is %+v, %v", name, i, ref, err)
			}
		}
	}
}

func TestReferencesEncodeAsLibhdf5Does(t *testing.T) {
	objects := objectsInOrder(fixture(t, "references_earliest.h5"))
	for _, c := range []struct {
		header     []byte
		object     int
		file, attr string
	}{
		{[]byte{4, 0}, 7, "", "unit"},
		{[]byte{3, 0}, 13, "", ""},
		{[]byte{2, 1}, 14, "superblock0.h5", ""},
		{[]byte{4, 1}, 15, "superblock0.h5", "title"},
	} {
		theirs := append(c.header, objects[c.object]...)
		ref, err := format.DecodeRef(theirs, regionShape)
		if err != nil || ref.File != c.file || ref.Attr != c.attr || format.RefInline(theirs) {
			t.Errorf("% x is %+v, %v", theirs, ref, err)
		}
		if ours := format.AppendRef(nil, ref); !bytes.HasPrefix(theirs, ours) {
			t.Errorf("libhdf5 % x\nours    % x", theirs, ours)
		}
	}
	if b := format.AppendRef(nil, dtype.Ref{Addr: 96}); !format.RefInline(b) {
		t.Errorf("% x is not inline", b)
	}
}

func TestLibhdf5ReadsOurSelections(t *testing.T) {
	const describe = `
import sys
from h5py import h5s
extent = h5s.create_simple((6, 8)).encode()[:-16]  # less its selection of everything
for text in sys.argv[1:]:
    space = h5s.decode(extent + bytes.fromhex(text))
    n = space.get_select_npoints()
    print(n, *(x for corner in (space.get_select_bounds() if n else ()) for x in corner))
`
	var args []string
	var want strings.Builder
	for _, sel := range regions() {
		args = append(args, fmt.Sprintf("%x", format.AppendSelection(nil, format.SelectionOf(sel))))
		if fmt.Fprint(&want, sel.Len()); sel.Len() > 0 {
			start, size := sel.Bounds()
			fmt.Fprint(&want, " ", start[0], start[1], start[0]+size[0]-1, start[1]+size[1]-1)
		}
		want.WriteByte('\n')
	}
	peer.Each(t, func(t *testing.T, python peer.Python) {
		if got := string(python.Run(t, describe, args...)); got != want.String() {
			t.Errorf("got\n%swant\n%s", got, &want)
		}
	})
}

func TestCoordinatesPast32BitsSurvive(t *testing.T) {
	for _, kind := range []format.SelectionKind{format.SelectPoints, format.SelectHyperslab} {
		want := format.Selection{Kind: kind, Rank: 1, Coords: []int{1, 2, 1 << 40, 1<<40 + 5}}
		b := format.AppendSelection(nil, want)
		if got, n, err := format.DecodeSelection(b); err != nil || n != len(b) || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %d, %v", got, n, err)
		}
	}
}

func TestUnlimitedSelectionsEndWithTheShape(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		start, block, size := r.IntN(5), 1+r.IntN(4), r.IntN(30)
		stride := block + r.IntN(3)
		s := format.Selection{
			Kind: format.SelectHyperslab, Rank: 2,
			Start: []int{1, start}, Stride: []int{1, stride}, Count: []int{1, format.Unlimited}, Block: []int{1, block},
		}
		if r.IntN(4) == 0 {
			s.Count[1], s.Block[1], block = 1, format.Unlimited, stride
		}
		var coords []int
		for x := start; x < size; x++ {
			if (x-start)%stride < block {
				coords = append(coords, 1, x)
			}
		}
		if got := s.Resolve([]int{2, size}); !sameElements(got, space.Points(2, coords)) {
			t.Fatalf("%+v within %d: %v", s, size, got)
		}
	}
}

// mappingBlocks returns the heap objects of a file's virtual datasets.
func mappingBlocks(f image) (all [][]byte) {
	objects := f.heapObjects()
	for _, m := range f.messages() {
		if l, _ := format.DecodeLayout(m.body, m.sizes); m.kind == format.MsgLayout && l.Class == format.Virtual {
			all = append(all, objects[[2]int{l.Addr, l.HeapIndex}])
		}
	}
	return all
}

func TestMappingsOfBothVersionsDecode(t *testing.T) {
	want := []string{
		"virtual_source.h5:block0 virtual_source.h5:block1 .:local missing.h5:block0 virtual_source.h5:missing",
		"virtual_source.h5:long (unlimited) virtual_source.h5:short (unlimited)",
		"virtual_part%b.h5:100%% (unlimited)",
	}
	for version, name := range []string{"virtual_earliest.h5", "virtual_v200.h5"} {
		var got []string
		newest := 0
		for _, block := range mappingBlocks(fixture(t, name)) {
			newest = max(newest, int(block[0]))
			all, err := format.DecodeMappings(block, format.Native)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			var sources []string
			for _, m := range all {
				if sources = append(sources, m.File+":"+m.Dataset); m.Virtual.UnlimitedAxis() == 0 {
					sources = append(sources, "(unlimited)")
				}
			}
			got = append(got, strings.Join(sources, " "))
			if ours := format.AppendMappings(nil, all); version == 0 && !bytes.Equal(ours, block) {
				t.Errorf("libhdf5 % x\nours    % x", block, ours)
			}
			block[len(block)-5] ^= 1
			if _, err := format.DecodeMappings(block, format.Native); !errors.Is(err, errs.ErrCorrupt) {
				t.Errorf("%s, damaged: %v", name, err)
			}
		}
		for _, w := range want {
			if newest != version || !slices.Contains(got, w) {
				t.Errorf("%s, of version %d, lacks %q: %q", name, newest, w, got)
			}
		}
	}
}

func FuzzMappings(f *testing.F) {
	for _, name := range []string{"virtual_earliest.h5", "virtual_v200.h5"} {
		for _, block := range mappingBlocks(fixture(f, name)) {
			f.Add(block[:len(block)-4])
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		fuzzCodec(t, pair(format.DecodeMappings, format.AppendMappings), format.AppendChecksum(slices.Clip(b), 0))
	})
}

func FuzzSelection(f *testing.F) {
	for _, object := range objectsInOrder(fixture(f, "references_v112.h5"))[1:7] {
		f.Add(object[8:])
	}
	decode := func(b []byte, _ format.Sizes) (format.Selection, error) {
		s, _, err := format.DecodeSelection(b)
		if err == nil {
			s.Resolve([]int{6, 8})
		}
		return s, err
	}
	f.Fuzz(func(t *testing.T, b []byte) { fuzzCodec(t, pair(decode, format.AppendSelection), b) })
}

func FuzzRef(f *testing.F) {
	for _, object := range objectsInOrder(fixture(f, "references_v112.h5"))[7:] {
		for _, header := range [][]byte{{3, 0}, {4, 1}} {
			f.Add(append(header, object...))
		}
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if _, err := format.DecodeRef(b, regionShape); err != nil && !errors.Is(err, errs.ErrCorrupt) {
			t.Fatal(err)
		}
	})
}
