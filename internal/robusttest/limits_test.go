package robusttest

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

// image returns the bytes of the file that build makes.
func image(build func(*h5.File)) []byte {
	disk := vfs.Memory()
	f := must(h5.Create("f", h5.Storage(disk)))
	build(f)
	try(f.Close())
	return must(disk.ReadFile("f"))
}

func openImage(data []byte, opts ...h5.FileOption) *h5.File {
	disk := vfs.Memory()
	disk.WriteFile("f", data)
	return must(h5.Open("f", append(opts, h5.Storage(disk))...))
}

func readAll[T any](f *h5.File) error {
	d, err := f.OpenDataset("d")
	if err != nil {
		return err
	}
	return second(h5.Read[T](d))
}

func walk(f *h5.File) error {
	for _, err := range f.Walk() {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestEachLimitNamesItselfAndCanBeRaised(t *testing.T) {
	zeros := func(chunk int) func(*h5.File) {
		return func(f *h5.File) {
			must(f.WriteDataset("d", []byte{1}, h5.MaxShape(h5.Unlimited), h5.Chunks(chunk), h5.Filters(filter.LZ4())))
		}
	}
	nested := func(f *h5.File) { must(f.CreateGroup(strings.Repeat("g/", 1100))) }
	for _, c := range []struct {
		limit     string
		low, high int // zero is the default
		build     func(*h5.File)
		use       func(*h5.File) error
	}{
		{"ChunkBytes", 1000, 0, zeros(1001), readAll[byte]},
		{"Expansion", 10, 0, zeros(65 << 20), readAll[byte]},
		{"ElementBytes", 0, 1 << 30, func(f *h5.File) {
			must(f.CreateDataset("d", dtype.FixedString(1<<30), []int{0}))
		}, readAll[string]},
		{"RepeatBytes", 1 << 20, 0, func(f *h5.File) {
			must(f.CreateDataset("d", dtype.String, []int{20000}, h5.Chunks(100), h5.Fill(strings.Repeat("x", 1000))))
		}, readAll[string]},
		{"ReadBytes", 39, 40, func(f *h5.File) { must(f.WriteDataset("d", ramp(0, 10))) }, readAll[int32]},
		{"Depth", 0, 1100, nested, walk},
		{"Depth", 0, 1100, nested, func(f *h5.File) error {
			return must(h5.Create("copy", h5.Storage(vfs.Memory()))).Copy(f, "/")
		}},
		{"LinkChain", 1, 2, func(f *h5.File) {
			must(f.WriteDataset("b", 1))
			try(f.Symlink("b", "c"))
			try(f.Symlink("c", "d"))
		}, readAll[int]},
	} {
		run(t, c.limit, func(*testing.T) {
			data := image(c.build)
			with := func(n int) error {
				var limits h5.Limits
				reflect.ValueOf(&limits).Elem().FieldByName(c.limit).SetInt(int64(n))
				return c.use(openImage(data, h5.WithLimits(limits)))
			}
			refused(with(c.low), h5.ErrLimit, "Limits."+c.limit)
			try(with(c.high))
		})
	}
	run(t, "negative", func(*testing.T) {
		refused(second(h5.Create("f", h5.Storage(vfs.Memory()), h5.WithLimits(h5.Limits{Depth: -1}))), fs.ErrInvalid)
	})
	run(t, "on the command line", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "f.h5")
		try(os.WriteFile(path, image(nested), 0o600))
		for setting, want := range map[string]int{"ChunkBytes=1GiB": 1, "Depth=2000": 0, "Depth=-1": 2, "Height=1": 2} {
			got := command(t, "dump", "--json", path, "--set-limit", setting)
			assert(got == want, "%s gives status %d, want %d", setting, got, want)
		}
	})
	run(t, "documented", func(*testing.T) {
		page := string(must(os.ReadFile("../../docs/reliability.md")))
		for field := range reflect.TypeFor[h5.Limits]().Fields() {
			assert(strings.Contains(page, "| `"+field.Name+"` |"), "the table lacks %s", field.Name)
		}
	})
}

// reshaped returns a file whose dataset has the given shape, and 1 to 4 in its first two rows and columns.
func reshaped(rows, columns int) []byte {
	numbers := func(values ...int64) []byte { return must(binary.Append(nil, binary.LittleEndian, values)) }
	f := newFixture("", image(func(f *h5.File) {
		d := must(f.CreateDataset("d", dtype.Int32, []int{1111, 2222}, h5.Chunks(2, 2)))
		try(d.Write(ramp(1, 4), h5.At(space.Box([]int{0, 0}, []int{2, 2}))))
	}))
	data := bytes.ReplaceAll(f.data, numbers(1111, 2222), numbers(int64(rows), int64(columns)))
	f.repair(data)
	return data
}

func TestSmallFilesThatDeclareVastThings(t *testing.T) {
	survives := func(t *testing.T, data []byte) {
		dir := t.TempDir()
		bounded(t.Name(), stuck, func() { throughCommands(dir, data) })
	}
	for _, side := range []int{1 << 40, math.MaxInt} {
		run(t, "more elements than an int counts", func(t *testing.T) {
			data := reshaped(side, side)
			d := must(openImage(data, h5.ReadWrite()).OpenDataset("d"))
			assert(slices.Equal(d.Shape(), []int{side, side}), "the shape is %v", d.Shape())
			for row, want := range map[int]int32{0: 1, 1: 3, 1 << 24: 0, side - 1: 0} {
				at := h5.At(space.Box([]int{row, 0}, []int{1, 1}))
				got := must(h5.Read[int32](d, at))
				assert(got[0] == want, "row %d starts with %d, want %d", row, got[0], want)
				refused(d.Write(got, at), h5.ErrLimit)
			}
			refused(second(h5.Read[int32](d)), h5.ErrLimit)
			var first []int32
			for block, err := range h5.Blocks[int32](d) {
				try(err)
				first = block.Data
				break
			}
			assert(len(first) > 0 && first[0] == 1, "Blocks misses the first element")
			survives(t, data)
		})
	}
	run(t, "a chunk of 1 GiB in 20 bytes", func(t *testing.T) {
		data := image(func(f *h5.File) {
			d := must(f.CreateDataset("d", dtype.Uint8, []int{1}, h5.MaxShape(h5.Unlimited), h5.Chunks(1<<30), h5.Filters(filter.Gzip(1))))
			try(d.WriteChunk([]int{0}, make([]byte, 20), 0))
		})
		refused(readAll[byte](openImage(data)), h5.ErrLimit, "Limits.Expansion")
		survives(t, data)
	})
	run(t, "a terabyte of one string", func(*testing.T) {
		data := image(func(f *h5.File) {
			must(f.CreateDataset("d", dtype.String, []int{1 << 20}, h5.Fill(strings.Repeat("x", 1<<20))))
		})
		refused(readAll[string](openImage(data)), h5.ErrLimit, "Limits.RepeatBytes")
	})
	run(t, "a sequence of 1 GiB integers", func(t *testing.T) {
		f := newFixture("", image(func(f *h5.File) { must(f.CreateDataset("d", dtype.SequenceOf(dtype.Int32), []int{1})) }))
		data := bytes.Replace(f.data, []byte{4, 0, 0, 0, 0, 0, 32, 0}, []byte{0, 0, 0, 64, 0, 0, 32, 0}, 1)
		f.repair(data)
		refused(readAll[[]int](openImage(data)), h5.ErrLimit, "a number of")
		survives(t, data)
	})
	run(t, "groups 20,000 deep", func(t *testing.T) {
		survives(t, image(func(f *h5.File) { must(f.CreateGroup(strings.Repeat("g/", 20000))) }))
	})
	run(t, "links in circles", func(t *testing.T) {
		data := image(func(f *h5.File) {
			try(must(f.CreateGroup("a/b")).LinkObject(f, "up"))
			try(f.Symlink("/d", "d"))
			must(f.CreateDataset("v", dtype.Int8, []int{1}, h5.Virtual(h5.Source{File: ".", Dataset: "v", To: space.All([]int{1})})))
		})
		f := openImage(data)
		try(walk(f))
		refused(readAll[int](f), h5.ErrLimit, "loop")
		refused(second(h5.Read[int8](must(f.OpenDataset("v")))), h5.ErrLimit, "loop")
		survives(t, data)
	})
}
