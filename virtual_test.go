package h5_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
)

func countFrom(first int32, n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = first + int32(i)
	}
	return values
}

func stretch(start, size int) space.Selection { return space.Box([]int{start}, []int{size}) }

// saveData makes a file whose dataset "data" holds value.
func saveData(path string, value any, opts ...h5.FileOption) {
	f := must(h5.Create(path, opts...))
	must(f.WriteDataset("data", value))
	try(f.Close())
}

func readInts(g *h5.Group, path string, opts ...h5.TransferOption) ([]int32, error) {
	d, err := g.OpenDataset(path)
	if err != nil {
		return nil, err
	}
	return h5.Read[int32](d, opts...)
}

func TestLibhdf5ReadsVirtualDatasets(t *testing.T) {
	dir := t.TempDir()
	for _, ranks := range []int{1, 3} {
		path := filepath.Join(dir, fmt.Sprint("virtual", ranks, ".h5"))
		onRanks(t, ranks, func(c *comm.Comm) {
			saveData(filepath.Join(dir, "part0.h5"), countFrom(10, 3), h5.Parallel(c))
			saveData(filepath.Join(dir, "part1.h5"), countFrom(20, 3), h5.Parallel(c))
			saveData(filepath.Join(dir, "100%.h5"), []int16{7, 8}, h5.Parallel(c))
			f := must(h5.Create(path, h5.Parallel(c)))
			must(f.WriteDataset("local", countFrom(1, 5), h5.MaxShape(h5.Unlimited)))
			wanted := map[string][]int32{}
			add := func(name string, want []int32, size, most int, sources ...h5.Source) {
				d := must(f.CreateDataset(name, dtype.Int32, []int{size}, h5.MaxShape(most), h5.Fill(-1), h5.Virtual(sources...)))
				assert(fmt.Sprint(must(d.Sources())) == fmt.Sprint(sources), "sources %v, want %v", must(d.Sources()), sources)
				assertEqual(name, must(h5.Read[int32](d, h5.Collective())), want)
				expect(c, path, name, want)
				wanted[name] = want
			}
			add("empty", []int32{-1, -1}, 2, 2)
			add("whole", countFrom(10, 3), 3, 3, h5.Source{File: "part0.h5", Dataset: "data"})
			add("mixed", []int32{2, 7, 3, 8, -1, -1, 21, -1, 22}, 9, 9,
				h5.Source{File: ".", Dataset: "local", From: stretch(1, 2), To: space.Hyperslab([]int{0}, []int{2}, []int{2}, nil)},
				h5.Source{File: "100%.h5", Dataset: "data", To: space.Union(stretch(1, 1), stretch(3, 1))},
				h5.Source{File: "missing.h5", Dataset: "data", To: stretch(4, 2)},
				h5.Source{File: "part1.h5", Dataset: "/data", From: stretch(1, 2), To: space.Union(stretch(6, 1), stretch(8, 1))})
			add("numbered", []int32{10, 11, 12, -1, 20, 21, 22}, 0, h5.Unlimited,
				h5.Source{File: "part%b.h5", Dataset: "data", To: stretch(0, 3), ToRepeat: h5.Repeat{Stride: 4}})
			add("growing", []int32{1, 2, -1, 3, 4, -1, 5}, 0, h5.Unlimited, h5.Source{
				File: ".", Dataset: "local", From: stretch(0, 1), FromRepeat: h5.Repeat{Stride: 1},
				To: stretch(0, 2), ToRepeat: h5.Repeat{Stride: 3},
			})
			try(f.Close())
			f = must(h5.Open(path))
			for name, want := range wanted {
				assertEqual(name, must(readInts(f.Group, name)), want)
			}
			try(f.Close())
		})
	}
	judge(t, dir)
}

func TestVirtualReadsMatchAModel(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		const rows, columns = 9, 11
		random := rand.New(rand.NewPCG(1, 2))
		slab := func() (space.Selection, []int) {
			start, stride := []int{random.IntN(5), random.IntN(5)}, []int{1 + random.IntN(2), 1 + random.IntN(3)}
			count := []int{1 + random.IntN((rows-start[0])/stride[0]), 1 + random.IntN((columns-start[1])/stride[1])}
			var offsets []int
			for i := range count[0] * count[1] {
				offsets = append(offsets, (start[0]+i/count[1]*stride[0])*columns+start[1]+i%count[1]*stride[1])
			}
			return space.Hyperslab(start, stride, count, nil), offsets
		}
		f := must(h5.Create(filepath.Join(t.TempDir(), "model.h5")))
		defer func() { try(f.Abort()) }()
		must(f.WriteDataset("narrow", h5.Value{Data: countFrom(0, 400), Type: dtype.Int16}, h5.Chunks(16)))
		must(f.WriteDataset("same", countFrom(0, 400)))
		for round := range 200 {
			model := slices.Repeat([]int32{-1}, rows*columns)
			var sources []h5.Source
			for range random.IntN(5) {
				to, offsets := slab()
				name, first := []string{"narrow", "same", "missing"}[random.IntN(3)], random.IntN(300)
				sources = append(sources, h5.Source{Dataset: name, From: stretch(first, len(offsets)), To: to})
				for i := 0; i < len(offsets) && name != "missing"; i++ {
					model[offsets[i]] = int32(first + i)
				}
			}
			d := must(f.CreateDataset(fmt.Sprint(round), dtype.Int32, []int{rows, columns}, h5.Fill(-1), h5.Virtual(sources...)))
			sel, offsets := slab()
			if round%3 == 0 {
				var coords []int
				for i := range offsets {
					offsets[i] = random.IntN(len(model))
					coords = append(coords, offsets[i]/columns, offsets[i]%columns)
				}
				sel = space.Points(2, coords)
			}
			n := len(offsets)
			everyOther := h5.Memory([]int{n, 2}, space.Box([]int{0, 1}, []int{n, 1}))
			dense, spaced := must(h5.Read[int32](d, h5.At(sel))), must(h5.Read[any](d, h5.At(sel), everyOther))
			raw := make(dtype.Raw, 4*n)
			try(d.Read(raw, h5.At(sel)))
			for i, offset := range offsets {
				want := model[offset]
				assert(dense[i] == want && spaced[2*i] == nil && spaced[2*i+1] == any(want) && raw[4*i] == byte(want) && raw[4*i+3] == byte(want>>24),
					"round %d, element %d: %v, %#v and %v, want %v", round, i, dense[i], spaced[2*i+1], raw[4*i:][:4], want)
			}
		}
	})
}

func TestVirtualStringsComeFromTheirOwnFiles(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		dir := t.TempDir()
		saveData(filepath.Join(dir, "words.h5"), []string{"one", "two"})
		f := must(h5.Create(filepath.Join(dir, "virtual.h5")))
		d := must(f.CreateDataset("v", dtype.String, []int{3}, h5.Fill("none"),
			h5.Virtual(h5.Source{File: "words.h5", Dataset: "data", To: stretch(1, 2)})))
		assertEqual("strings", must(h5.Read[string](d)), []string{"none", "one", "two"})
		try(f.Close())
	})
}

func TestVirtualDatasetHasMoreSourcesThanOpenFiles(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		const files, each = 20, 8 << 10
		dir := t.TempDir()
		part := func(i int) { saveData(filepath.Join(dir, fmt.Sprint(i, ".h5")), countFrom(int32(i*each), each)) }
		for i := range files {
			part(i)
		}
		path := filepath.Join(dir, "all.h5")
		f := must(h5.Create(path))
		must(f.CreateDataset("v", dtype.Int32, []int{0}, h5.MaxShape(h5.Unlimited),
			h5.Virtual(h5.Source{File: "%b.h5", Dataset: "data", To: stretch(0, each), ToRepeat: h5.Repeat{Stride: each}})))
		try(f.Close())
		f = must(h5.Open(path, h5.WithLimits(h5.Limits{OpenFiles: 1})))
		d := must(f.OpenDataset("v"))
		assertEqual("all", must(h5.Read[int32](d)), countFrom(0, files*each))
		part(files)
		try(f.Refresh())
		assertEqual("after Refresh", must(h5.Read[int32](d)), countFrom(0, (files+1)*each))
		try(f.Close())
	})
}

func TestEndlessVirtualNestingIsErrLimit(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create(filepath.Join(t.TempDir(), "loops.h5")))
		defer func() { try(f.Abort()) }()
		virtual := func(name string, sources ...h5.Source) {
			must(f.CreateDataset(name, dtype.Int32, []int{1}, h5.MaxShape(h5.Unlimited), h5.Virtual(sources...)))
		}
		virtual("a", h5.Source{Dataset: "b"})
		virtual("b", h5.Source{File: "loops.h5", Dataset: "a"})
		every := h5.Repeat{Stride: 1}
		virtual("growing", h5.Source{Dataset: "growing", From: stretch(0, 1), To: stretch(0, 1), FromRepeat: every, ToRepeat: every})
		for _, prefix := range []string{"chain", "doubled"} {
			must(f.WriteDataset(prefix+"0", []int32{5}))
		}
		for i := range 40 {
			virtual(fmt.Sprint("chain", i+1), h5.Source{Dataset: fmt.Sprint("chain", i)})
			twice := h5.Source{Dataset: fmt.Sprint("doubled", i)}
			virtual(fmt.Sprint("doubled", i+1), twice, twice)
		}
		for _, name := range []string{"a", "growing", "chain40", "doubled30"} {
			_, err := readInts(f.Group, name)
			assert(errors.Is(err, h5.ErrLimit), "%s: %v", name, err)
		}
		assertEqual("a shorter chain", must(readInts(f.Group, "chain30")), []int32{5})
	})
}

func TestBadVirtualSourcesAreRefused(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		f := must(h5.Create(filepath.Join(t.TempDir(), "bad.h5")))
		defer func() { try(f.Abort()) }()
		for what, s := range map[string]h5.Source{
			"no dataset":       {},
			"unequal counts":   {Dataset: "d", From: stretch(0, 2), To: stretch(0, 3)},
			"out of bounds":    {Dataset: "d", To: stretch(3, 2)},
			"wrong rank":       {Dataset: "d", To: space.All([]int{1, 1})},
			"points":           {Dataset: "d", To: space.Points(1, []int{2, 0})},
			"no number":        {Dataset: "d", To: stretch(0, 1), ToRepeat: h5.Repeat{Stride: 1}},
			"stray percent":    {Dataset: "d%b%x", To: stretch(0, 1), ToRepeat: h5.Repeat{Stride: 1}},
			"endless source":   {Dataset: "d", From: stretch(0, 1), FromRepeat: h5.Repeat{Stride: 1}},
			"repeats overlap":  {Dataset: "d%b", To: stretch(0, 2), ToRepeat: h5.Repeat{Stride: 1}},
			"repeats off axis": {Dataset: "d%b", To: stretch(0, 1), ToRepeat: h5.Repeat{Axis: 1, Stride: 1}},
		} {
			_, err := f.CreateDataset("v", dtype.Int32, []int{4}, h5.MaxShape(h5.Unlimited), h5.Virtual(s))
			assert(errors.Is(err, fs.ErrInvalid) || errors.Is(err, h5.ErrRange), "%s: %v", what, err)
		}
		assert(!must(f.Exists("v")), "a refused dataset exists")
	})
}

func TestScalarVirtualDatasetFollowsItsSource(t *testing.T) {
	path := filepath.Join(t.TempDir(), "scalar.h5")
	onRanks(t, 2, func(c *comm.Comm) {
		f := must(h5.Create(path, h5.Parallel(c)))
		d := must(f.CreateDataset("v", dtype.Int32, nil, h5.Fill(-1), h5.Virtual(h5.Source{Dataset: "one"})))
		assertEqual("before the source", must(h5.Read[int32](d)), []int32{-1})
		must(f.WriteDataset("one", int32(4)))
		assertEqual("with the source", must(h5.Read[int32](d)), []int32{4})
		try(errors.Join(f.Flush(), f.Remove("one")))
		assertEqual("after the source", must(h5.Read[int32](d)), []int32{-1})
		try(errors.Join(f.Remove("v"), f.Close()))
	})
}
