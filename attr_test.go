package h5_test

import (
	"io/fs"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
)

type sample struct {
	ID   int32
	Name string `h5:"name"`
	Path []float64
}

func roundTrip[T any](o h5.Object, name string, want T) {
	got := must(h5.ReadAttr[T](o, name))
	assert(reflect.DeepEqual(got, want), "%s as %T is %#v, want %#v", name, want, got, want)
}

func TestValuesComeBackAsTheGoTypeAskedFor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "values.h5")
	samples := []sample{{1, "één", []float64{0.5}}, {2, "", []float64{1, 2}}}
	check := func(f *h5.File) {
		roundTrip(f, "count", 7)
		roundTrip(f, "count", 7.0)
		roundTrip(f, "count", []int8{7})
		roundTrip[any](f, "count", int64(7))
		roundTrip(f, "title", "héllo")
		roundTrip(f, "on", true)
		roundTrip(f, "wave", 1+2i)
		roundTrip(f, "grid", [][]float32{{1, 2, 3}, {4, 5, 6}})
		roundTrip(f, "grid", [][3]int{{1, 2, 3}, {4, 5, 6}})
		roundTrip(f, "grid", [2][3]int{{1, 2, 3}, {4, 5, 6}})
		roundTrip[any](f, "grid", []float32{1, 2, 3, 4, 5, 6})
		roundTrip(f, "samples", samples)
		roundTrip(f, "fixed", []string{"ab", "c"})
		roundTrip(f, "nothing", []int32{})
		assert(must(f.Attr("nothing")).Shape == nil, "a null attribute has a shape")
		assertFails(errorOf(h5.ReadAttr[int](f, "grid")), fs.ErrInvalid, "/@grid", "6 elements")
		assertFails(errorOf(h5.ReadAttr[int](f, "absent")), fs.ErrNotExist, "absent")
		got := must(h5.Read[sample](must(f.OpenDataset("a/b/samples"))))
		assert(reflect.DeepEqual(got, samples), "the dataset holds %v", got)
		assertEqual("scalar", must(h5.Read[string](must(f.OpenDataset("note")))), []string{"once"})
	}
	onRanks(t, 2, func(c *comm.Comm) {
		f := must(h5.Create(path, h5.Parallel(c)))
		for name, value := range sortedPairs(map[string]any{
			"count": 7, "title": "héllo", "on": true, "wave": 1 + 2i, "grid": [][]float32{{1, 2, 3}, {4, 5, 6}},
			"samples": samples, "fixed": h5.Value{Data: []string{"ab", "c"}, Type: dtype.FixedString(2)},
			"nothing": h5.Value{Type: dtype.Int32},
		}) {
			try(f.SetAttr(name, value))
		}
		must(f.WriteDataset("a/b/samples", samples))
		must(f.WriteDataset("note", "once"))
		check(f)
		try(f.Close())
		f = must(h5.Open(path))
		check(f)
		try(f.Close())
	})
	peer.Each(t, func(t *testing.T, python peer.Python) {
		python.Run(t, `
import sys, h5py
f = h5py.File(sys.argv[1], "r")
a = f.attrs
assert (a["count"], a["title"], a["on"], a["wave"]) == (7, "h\u00e9llo", True, 1 + 2j)
assert a["grid"].tolist() == [[1, 2, 3], [4, 5, 6]] and a["fixed"].tolist() == [b"ab", b"c"]
assert isinstance(a["nothing"], h5py.Empty) and f["note"][()] == b"once"
rows = f["a/b/samples"][...]
assert rows["ID"].tolist() == [1, 2] and rows["name"][0].decode() == "\u00e9\u00e9n" and rows["Path"][1].tolist() == [1, 2]
`, path)
	})
}
