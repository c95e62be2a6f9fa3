package robusttest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/vfs"
)

// small bounds the datasets that are read whole.
var small = h5.WithLimits(h5.Limits{ReadBytes: 1 << 20, ChunkBytes: 1 << 20, ElementBytes: 1 << 16})

// contents returns an object's attributes and elements as text, less those that depend on other objects.
func contents(o h5.Object) (string, error) {
	var text strings.Builder
	for a, err := range o.Attrs(h5.ByName) {
		if err == nil && !dtype.HasRefs(a.Type) {
			var value any
			value, err = h5.ReadAttr[any](o, a.Name)
			fmt.Fprintln(&text, a.Name, value)
		}
		if err != nil {
			return "", err
		}
	}
	if d, ok := o.(*h5.Dataset); ok && d.Layout() != "virtual" && !dtype.HasRefs(d.Type()) && d.Len() < 1<<20/d.Type().Size() {
		values, err := h5.Read[any](d)
		return fmt.Sprint(&text, d.Shape(), values), err
	}
	return text.String(), nil
}

// readable returns the contents of up to 100 objects, by path.
func readable(data []byte) map[string]string {
	found := map[string]string{}
	f, err := h5.NewReader(bytes.NewReader(data), int64(len(data)), small)
	if err != nil {
		return found
	}
	defer func() { try(f.Close()) }()
	for o, err := range f.Walk() {
		if err == nil {
			o, err = f.OpenObject(o.Path()) // a search can miss what a listing finds
		}
		if err != nil {
			continue
		}
		if text, err := contents(o); err == nil {
			if found[o.Path()] = text; len(found) == 100 {
				break
			}
		}
	}
	return found
}

// edit removes and overwrites objects, fills the space that this frees, and deletes from kept what
// it has changed on purpose. Any step may be refused.
func edit(disk vfs.FS, r *rand.Rand, paths []string, kept map[string]string) (edited bool) {
	f, err := h5.Open("f", h5.Storage(disk), h5.ReadWrite(), small)
	if err != nil {
		return false
	}
	for range 1 + len(paths)/3 {
		path := paths[r.IntN(len(paths))]
		maps.DeleteFunc(kept, func(p, _ string) bool { return strings.HasPrefix(p+"/", path+"/") })
		if d, err := f.OpenDataset(path); err == nil && r.IntN(2) == 0 && d.Len() < 1<<20/d.Type().Size() {
			_ = d.Write(make(dtype.Raw, d.Len()*d.Type().Size()))
			_ = d.SetAttr("edited", "yes")
		} else {
			_ = f.Remove(path)
		}
	}
	for size := 1 << 13; size >= 16; size /= 2 {
		for range 3 {
			_, _ = f.WriteDataset(fmt.Sprint("added/", r.Int()), bytes.Repeat([]byte{0xa5}, size))
		}
	}
	return f.Close() == nil
}

func TestEditingADamagedFileKeepsWhatWasReadable(t *testing.T) {
	first, end := mutations(500)
	pristine, edits := map[*fixture]map[string]string{}, 0
	for seed := first; seed < end; seed++ {
		m := mutate(seed)
		if pristine[m.of] == nil {
			pristine[m.of] = readable(m.of.data)
		}
		kept := readable(m.data)
		paths := slices.Sorted(maps.Keys(kept))
		// Damage that changes a value unseen, or comes with a good checksum, is beyond any promise.
		maps.DeleteFunc(kept, func(path, text string) bool {
			want, found := pristine[m.of][path]
			return !found || text != want || m.forged
		})
		if len(paths) == 0 {
			continue
		}
		disk, r := vfs.Memory(), rand.New(rand.NewPCG(uint64(seed), 1))
		disk.WriteFile("f", m.data)
		bounded(m.story, stuck, func() {
			freed := edit(disk, r, paths, kept)
			if freed && edit(disk, r, paths, kept) { // which reuses that space
				edits++
			}
		})
		if err := caught(func() { stillHolds(disk, kept) }); err != nil {
			t.Errorf("%s: %v", m.story, err)
		}
	}
	if t.Logf("%d of %d damaged files took both edits", edits, end-first); edits < (end-first)/10 {
		t.Error("that is too few to prove anything")
	}
}

func stillHolds(disk vfs.FS, kept map[string]string) {
	if len(kept) == 0 {
		return
	}
	f := must(h5.Open("f", h5.Storage(disk), small))
	defer func() { try(f.Close()) }()
	for path, want := range kept {
		assert(must(contents(must(f.OpenObject(path)))) == want, "%s has changed", path)
	}
}

func TestEditsDoNotTrustPointersThatHaveNoChecksum(t *testing.T) {
	old := must(os.ReadFile(filepath.Join(fixtureDir, "attributes_old.h5")))
	// editWith changes a damaged copy, and adds to it in a second session.
	editWith := func(data []byte, change func(f *h5.File, damaged []string)) {
		kept, pristine := readable(data), readable(old)
		damaged := slices.DeleteFunc(slices.Sorted(maps.Keys(kept)), func(path string) bool { return kept[path] == pristine[path] })
		maps.DeleteFunc(kept, func(path, _ string) bool { return slices.Contains(damaged, path) })
		assert(len(kept) > 1, "too little is readable")
		disk := vfs.Memory()
		disk.WriteFile("f", data)
		f := must(h5.Open("f", h5.Storage(disk), h5.ReadWrite()))
		change(f, damaged)
		try(f.Close())
		f = must(h5.Open("f", h5.Storage(disk), h5.ReadWrite()))
		for i := range 500 {
			must(f.WriteDataset(fmt.Sprint("added/", i), -1))
		}
		try(f.Close())
		stillHolds(disk, kept)
	}
	// Every contiguous layout of 8 bytes is made to point into the global heap.
	astray, heap := slices.Clone(old), bytes.Index(old, []byte("GCOL"))
	for i, at := range regexp.MustCompile(`(?s)\x03\x01..\x00{6}\x08\x00{7}`).FindAllIndex(old, -1) {
		binary.LittleEndian.PutUint64(astray[at[0]+2:], uint64(heap+8*i))
	}
	run(t, "overwriting", func(*testing.T) {
		editWith(astray, func(f *h5.File, damaged []string) {
			refused(must(f.OpenDataset(damaged[0])).Write([]int{-1}), h5.ErrCorrupt, "overlaps")
		})
	})
	for name, mode := range map[string]h5.TransferOption{"independently": {}, "collectively": h5.Collective()} {
		run(t, "overwriting on several ranks, "+name, func(t *testing.T) {
			kept, pristine, disk := readable(astray), readable(old), vfs.Memory()
			paths := slices.Sorted(maps.Keys(kept))
			damaged := paths[slices.IndexFunc(paths, func(path string) bool { return kept[path] != pristine[path] })]
			disk.WriteFile("f", astray)
			try(comm.Run(t.Context(), 3, func(c *comm.Comm) error {
				return caught(func() {
					f := must(h5.Open("f", h5.Storage(disk), h5.ReadWrite(), h5.Parallel(c)))
					refused(must(f.OpenDataset(damaged)).Write([]int{-1}, mode), h5.ErrCorrupt, "overlaps")
					try(f.Close())
				})
			}))
			stillHolds(disk, kept)
		})
	}
	run(t, "removing", func(*testing.T) {
		editWith(astray, func(f *h5.File, damaged []string) {
			assert(len(damaged) > 4, "only %v are damaged", damaged)
			for _, path := range damaged {
				try(f.Remove(path))
			}
		})
	})
	run(t, "an end-of-file address that is too low", func(*testing.T) {
		const field = 40
		short := slices.Clone(old)
		binary.LittleEndian.PutUint64(short[field:], uint64(heap))
		editWith(short, func(*h5.File, []string) {})
	})
}
