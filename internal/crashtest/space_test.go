package crashtest

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func removeIfThere(f *h5.File, path string) {
	if must(f.Exists(path)) {
		try(f.Remove(path))
	}
}

// noise returns n values that compress by a varying amount.
func noise(step, n int) []int32 {
	rng := rand.New(rand.NewPCG(uint64(step), 0))
	values := make([]int32, n)
	for i := range rng.IntN(n) {
		values[i] = rng.Int32()
	}
	return values
}

func words(step, n int) (list []string) {
	for i := range n {
		list = append(list, fmt.Sprint(step, strings.Repeat("x", (step+i)%20)))
	}
	return list
}

// rewrites each leave as much in the file as they found, more or less.
var rewrites = map[string]func(f *h5.File, step int){
	"contiguous": func(f *h5.File, step int) {
		removeIfThere(f, "d")
		must(f.WriteDataset("d", noise(step, 1000+step*37%999)))
	},
	"chunks": func(f *h5.File, step int) {
		removeIfThere(f, "d")
		must(f.WriteDataset("d", noise(step, 2000), h5.Chunks(100)))
	},
	"chunks written in part": func(f *h5.File, _ int) {
		removeIfThere(f, "d")
		d := must(f.CreateDataset("d", dtype.Int32, []int{4000}, h5.Chunks(100)))
		try(d.Write([]int32{1}, h5.At(space.Box([]int{555}, []int{1}))))
	},
	"compressed chunks": func(f *h5.File, step int) {
		if step == 0 {
			must(f.CreateDataset("d", dtype.Int32, []int{2000}, h5.Chunks(200), h5.Filters(filters["lz4"]...)))
		}
		try(must(f.OpenDataset("d")).Write(noise(step, 2000)))
	},
	"append and shrink": func(f *h5.File, step int) {
		if step == 0 {
			must(f.CreateDataset("d", dtype.Int32, []int{0}, h5.Chunks(100), h5.MaxShape(h5.Unlimited)))
		}
		try(must(f.OpenDataset("d")).Resize(step % 7))
		must(must(f.OpenDataset("d")).Append(noise(step, 500)))
	},
	"attributes": func(f *h5.File, step int) {
		for i := range 12 {
			try(f.SetAttr(fmt.Sprint((step+i)%30), noise(step, 1+(step*i)%200)))
		}
	},
	"string attributes": func(f *h5.File, step int) {
		for i := range 3 { // they share collections, but not lifetimes
			if step%(i+1) == 0 {
				try(f.SetAttr(fmt.Sprint(i), strings.Repeat("x", 1+step%50)))
			}
		}
		try(f.SetAttr("nested", h5.Value{Data: [][]string{{"a", "b"}, {"c"}}, Type: dtype.SequenceOf(dtype.String)}))
	},
	"strings removed": func(f *h5.File, step int) {
		removeIfThere(f, "d")
		try(must(f.WriteDataset("d", words(step, 100))).SetAttr("unit", "m"))
	},
	"strings overwritten": func(f *h5.File, step int) {
		removeIfThere(f, "ranks")
		rank := must(must(f.CreateDataset("ranks", dtype.Int32, []int{0}, h5.Chunks(4), h5.MaxShape(h5.Unlimited))).Append([]int32{0}))
		at := h5.At(space.Hyperslab([]int{3*rank + step%3}, []int{9}, []int{12}, nil))
		for name, layout := range []h5.DatasetOption{nil, h5.Compact(), h5.Chunks(7), h5.Filters(filters["lz4"]...)} {
			if step == 0 {
				must(f.CreateDataset(fmt.Sprint(name), dtype.String, []int{120}, layout, h5.Fill("none")))
			}
			try(must(f.OpenDataset(fmt.Sprint(name))).Write(words(step, 12), at))
		}
	},
	"nested strings cut off": func(f *h5.File, step int) {
		if step == 0 {
			must(f.CreateDataset("d", dtype.SequenceOf(dtype.String), []int{0}, h5.Chunks(4), h5.MaxShape(h5.Unlimited)))
		}
		try(must(f.OpenDataset("d")).Resize(step % 7))
		must(must(f.OpenDataset("d")).Append([][]string{words(step, 30), nil, words(step, 3)}))
	},
	"groups": func(f *h5.File, step int) {
		for i := range 12 {
			try(must(f.CreateGroup(fmt.Sprint("next/", i))).SetAttr("unit", "m"))
		}
		removeIfThere(f, "g")
		try(f.Rename("next", "g"))
	},
	"exchanges": func(f *h5.File, step int) {
		for i := 0; i < 24 && step == 0; i++ {
			must(f.CreateGroup(fmt.Sprint(i%2, "/", i/2)))
		}
		try(errors.Join(f.Rename("0/0", "spare"), f.Rename("1/0", "0/0"), f.Rename("spare", "1/0")))
	},
}

// sizeAfter rewrites a file up to a step, in sessions that end as given.
func sizeAfter(t *testing.T, disk *vfs.MemFS, ranks int, ending string, from, to int, rewrite func(*h5.File, int)) int {
	err := comm.Run(t.Context(), ranks, func(c *comm.Comm) error {
		return caught(func() {
			open := func() *h5.File { return must(h5.Open(name, h5.ReadWrite(), h5.Parallel(c), h5.Storage(disk))) }
			f := open()
			for step := from; step < to; step++ {
				rewrite(f, step)
				switch ending {
				case "flush":
					try(f.Flush())
				case "close":
					try(f.Close())
					f = open()
				case "abort":
					try(f.Flush())
					must(f.WriteDataset("dropped", noise(step, 500)))
					try(f.Abort())
					f = open()
				}
			}
			try(f.Close())
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	f := must(h5.Open(name, h5.Storage(disk)))
	defer release(f)
	try(errors.Join(slices.Collect(f.Check())...))
	return len(must(disk.ReadFile(name)))
}

func TestAFileRewrittenInALoopStaysBounded(t *testing.T) {
	for what, rewrite := range rewrites {
		for _, way := range []struct {
			ranks  int
			ending string
		}{{1, "flush"}, {3, "flush"}, {1, "close"}, {3, "close"}, {1, "abort"}} {
			t.Run(fmt.Sprint(what, ", ", way), func(t *testing.T) {
				const warm = 300 // steps in which each rewrite frees enough for reuse to start
				disk, steps := vfs.Memory(), scaled(600)
				try(must(h5.Create(name, h5.Storage(disk))).Close())
				early := sizeAfter(t, disk, way.ranks, way.ending, 0, warm, rewrite)
				late := sizeAfter(t, disk, way.ranks, way.ending, warm, warm+steps, rewrite)
				if t.Logf("%d bytes, then %d", early, late); late > early+early/4+16<<10 || early > 600<<10 {
					t.Error("it grows")
				}
			})
		}
	}
}

func TestAReplacedAttributeNeverShowsReusedSpace(t *testing.T) {
	f := must(h5.Create(name, h5.Storage(vfs.Memory())))
	defer release(f)
	try(errors.Join(f.SetAttr("kept", "kept"), f.Flush(), f.SetAttr("a", "first"), f.Flush()))
	kept, first := must(f.Attr("kept")), must(f.Attr("a"))
	for step := range 200 {
		try(errors.Join(f.SetAttr("a", fmt.Sprint("step ", step)), f.Flush()))
		var text string
		if err := first.Read(&text); !errors.Is(err, fs.ErrNotExist) && text != "first" {
			t.Fatalf("step %d: the old attribute reads %q, %v", step, text, err)
		}
		if err := kept.Read(&text); text != "kept" {
			t.Fatalf("step %d: the other attribute reads %q, %v", step, text, err)
		}
	}
}
