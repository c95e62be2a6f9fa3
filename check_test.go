package h5_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/vfs"
)

func ExampleFile_Check() {
	f, _ := h5.Open("testdata/fixtures/unknown_filter.h5")
	defer func() { _ = f.Close() }()
	damaged := false
	for err := range f.Check() {
		damaged = damaged || !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, h5.ErrLimit)
	}
	fmt.Println("damaged:", damaged)
	// Output: damaged: false
}

func countingTo(n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(i)
	}
	return values
}

func bytesOf(values any) []byte { return must(binary.Append(nil, binary.LittleEndian, values)) }

func firstChunk(d *h5.Dataset) []byte {
	data, _, err := d.ReadChunk([]int{0})
	return must(data, err)
}

// offsetOf returns the last place in a file that holds part.
func offsetOf(path string, part []byte) int {
	at := bytes.LastIndex(must(os.ReadFile(path)), part)
	assert(at >= 0, "%s does not hold %q", path, part)
	return at
}

// damage makes a file, and changes the last of the bytes that build returns where the file holds them.
func damage(t *testing.T, path string, build func(*h5.File) []byte) {
	t.Helper()
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create(path, h5.NoSync()))
		part := build(f)
		try(f.Close())
		data := must(os.ReadFile(path))
		data[offsetOf(path, part)+len(part)-1] ^= 1
		try(os.WriteFile(path, data, 0o600))
	})
}

func faultsIn(image []byte) []error {
	f := must(h5.NewReader(bytes.NewReader(image), int64(len(image))))
	defer func() { try(f.Close()) }()
	return slices.Collect(f.Check())
}

func TestCheckNamesTheObjectAndGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		build    func(*h5.File) []byte
		mentions []string
	}{
		"chunk": {func(f *h5.File) []byte {
			return firstChunk(must(f.WriteDataset("g/d", countingTo(100), h5.Chunks(10), h5.Filters(filter.Fletcher32()))))
		}, []string{":/g/d: chunk [0] at 0x", "checksum"}},
		"header": {func(f *h5.File) []byte {
			try(must(f.CreateGroup("g")).SetAttr("marker", 1))
			return []byte("marker")
		}, []string{":/g: object header at 0x"}},
		"index": {func(f *h5.File) []byte {
			must(f.WriteDataset("d", countingTo(100), h5.Chunks(10)))
			return []byte("BTLF")
		}, []string{":/d: ", " at 0x"}},
		"heap": {func(f *h5.File) []byte {
			must(f.WriteDataset("d", []string{"text"}))
			return []byte("GCOL")
		}, []string{":/d: global heap collection at 0x"}},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "f.h5")
			damage(t, path, func(f *h5.File) []byte {
				must(f.WriteDataset("z", countingTo(100)))
				return c.build(f)
			})
			onRanks(t, 1, func(*comm.Comm) {
				faults := faultsIn(must(os.ReadFile(path)))
				assert(len(faults) == 1, "faults: %v", faults)
				assertFails(faults[0], h5.ErrCorrupt, c.mentions...)
			})
		})
	}
}

// A file of the first format has no checksums, so its pointers and counts can be changed freely.
func TestCheckFindsLowLinkCountsAndOverlaps(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		const path = "testdata/fixtures/datatypes_earliest.h5"
		f, sound := must(h5.Open(path)), must(os.ReadFile(path))
		var headers, fields []int // of contiguous datasets, and of the addresses of their data
		for o := range f.Walk() {
			if d, ok := o.(*h5.Dataset); ok && d.Layout() == "contiguous" && must(d.StoredSize()) > 0 {
				layout := bytes.Index(sound[d.Ref().Addr:], bytesOf([]uint16{8, 24}))
				headers, fields = append(headers, d.Ref().Addr), append(fields, d.Ref().Addr+layout+10)
			}
		}
		try(f.Close())
		image := slices.Clone(sound)
		image[headers[0]+4] = 9
		assert(faultsIn(image) == nil, "a count that is too high only leaks")
		image[headers[0]+4] = 0
		assertFails(errors.Join(faultsIn(image)...), h5.ErrCorrupt, "counts 0 links, but there are 1")
		image = slices.Clone(sound)
		copy(image[fields[0]:][:8], image[fields[1]:])
		assertFails(errors.Join(faultsIn(image)...), h5.ErrCorrupt, "overlaps contiguous data of /")
	})
}

func TestCheckSeesAnOpenFileAsOfItsLastFlush(t *testing.T) {
	disk := h5.Storage(vfs.Memory())
	onRanks(t, 2, func(c *comm.Comm) {
		f := must(h5.Create("f", disk, h5.Parallel(c)))
		for i := range 3 {
			must(f.WriteDataset(fmt.Sprint(i), []string{"a", "b"}, h5.Filters(filter.Gzip(1))))
			assertNoFaults(f)
			try(f.Flush())
			assertNoFaults(f)
		}
		try(f.Close())
	})
}

func TestSalvageOfRandomDamageGivesASoundFile(t *testing.T) {
	small := h5.WithLimits(h5.Limits{ChunkBytes: 1 << 20})
	for _, name := range []string{"superblock0", "references_earliest", "references_v112", "layouts_earliest", "sizes44_old", "dimension_scales"} {
		onRanks(t, 1, func(*comm.Comm) {
			sound := must(os.ReadFile("testdata/fixtures/" + name + ".h5"))
			for seed := range uint64(40) {
				image, r := slices.Clone(sound), rand.New(rand.NewPCG(seed, 4))
				for range 1 + len(image)/500 {
					image[100+r.IntN(len(image)-100)] ^= 1 << r.IntN(8)
				}
				in, err := h5.NewReader(bytes.NewReader(image), int64(len(image)), small)
				if err != nil {
					continue
				}
				for range in.Check() { // which must end, whatever it finds
				}
				out := must(h5.Create("out", h5.Storage(vfs.Memory()), small))
				err = errors.Join(out.Copy(in, "/", h5.Salvage(func(error) {})), out.Flush())
				for fault := range out.Check() {
					if !errors.Is(fault, errors.ErrUnsupported) && !errors.Is(fault, h5.ErrLimit) {
						err = errors.Join(err, fault)
					}
				}
				if err != nil {
					t.Errorf("%s, seed %d: %v", name, seed, err)
				}
				try(errors.Join(in.Close(), out.Close()))
			}
		})
	}
}
