package view

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/peer"
)

const int8Type = `{"class":0,"order":0,"sign":1,"size":1}`

func TestMetaDescribesObjectsAndLinks(t *testing.T) {
	s := serve(t, create(t, "a.h5", map[string]any{"g/sub/x": int8(1)}, func(f *h5.File) {
		d := must(f.WriteDataset("g/d", []int8{1, 2}, h5.Chunks(2), h5.Filters(filter.Fletcher32())))
		check(t, d.SetAttr("a", int8(3)))
		must(f.CreateDataset("g/null", dtype.Int8, nil, h5.Null()))
		must(f.CommitType("g/type", dtype.Int8))
		check(t, f.Symlink("/nowhere", "g/dangling"))
		check(t, f.Symlink("/g/loop", "g/loop"))
		check(t, f.Symlink("/g/sub", "g/soft"))
	}), Config{})
	dangling := `{"kind":"soft_link","name":"dangling","target_path":"/nowhere"}`
	s.get("/meta", "/g").is(t, `{"attributes":[],"children":[`+
		`{"attributes":[{"name":"a","shape":[],"type":`+int8Type+`}],"chunks":[2],"filters":[{"id":3,"name":"fletcher32"}],"kind":"dataset","name":"d","shape":[2],"type":`+int8Type+`},`+
		dangling+`,{"kind":"soft_link","name":"loop","target_path":"/g/loop"},`+
		`{"attributes":[],"chunks":null,"filters":null,"kind":"dataset","name":"null","shape":null,"type":`+int8Type+`},`+
		`{"attributes":[],"kind":"group","name":"soft"},{"attributes":[],"kind":"group","name":"sub"},`+
		`{"attributes":[],"kind":"datatype","name":"type","type":`+int8Type+`}],"kind":"group","name":"g"}`)
	s.get("/meta", "/g/dangling").is(t, dangling)
	s.get("/meta", "/g/soft/x").is(t, `{"attributes":[],"chunks":null,"filters":null,"kind":"dataset","name":"x","shape":[],"type":`+int8Type+`}`)
	s.get("/paths", "/").is(t, `["/","/g","/g/d","/g/null","/g/sub","/g/sub/x","/g/type"]`)
	s.get("/paths", "/g/sub").is(t, `["/g/sub","/g/sub/x"]`)
	s.get("/data", "/g/null").is(t, "null")
}

func TestEveryClassIsDescribedAndSentAsH5WebReadsIt(t *testing.T) {
	const float32Type = `"order":0,"size":4}`
	const complexType = `{"class":6,"members":[{"class":1,"name":"r",` + float32Type + `,{"class":1,"name":"i",` + float32Type + `],"size":8}`
	type bands struct {
		I float32 `h5:"i"`
		R float32 `h5:"r"`
	}
	for _, c := range []struct {
		t           dtype.Type
		data        any
		meta, value string
	}{
		{dtype.WithOrder(dtype.Uint64, dtype.BigEndian), []uint64{math.MaxUint64}, `{"class":0,"order":1,"sign":0,"size":8}`, `[18446744073709551615]`},
		{dtype.Integer{Bytes: 16, Signed: true, Precision: 128}, []int{-1 << 62}, `{"class":0,"order":0,"sign":1,"size":16}`, `[-4.611686018427388e+18]`},
		{dtype.Float16, []float64{0.5, math.NaN(), math.Inf(1), math.Inf(-1)}, `{"class":1,"order":0,"size":2}`, `[0.5,null,1e999,-1e999]`},
		{dtype.Time{Bytes: 4, Precision: 32}, []int32{7}, `{"class":2,"size":4}`, `[7]`},
		{dtype.FixedString(4), []string{"<b>"}, `{"class":3,"cset":0,"size":4,"strPad":1,"vlen":false}`, `["\u003cb\u003e"]`},
		{dtype.String, []string{"é", ""}, `{"class":3,"cset":1,"size":16,"strPad":0,"vlen":true}`, `["é",""]`},
		{dtype.Bitfield{Bytes: 1, Precision: 8}, []uint8{5}, `{"class":4,"order":0,"size":1}`, `[5]`},
		{dtype.Opaque{Bytes: 2, Tag: "t"}, [][2]byte{{1, 255}}, `{"class":5,"size":2,"tag":"t"}`, `["01ff"]`},
		{dtype.Complex64, []complex64{1 + 2i}, complexType, `[[1,2]]`},
		{dtype.Complex{Part: dtype.Float32.(dtype.Float)}, []complex64{1 + 2i}, complexType, `[[1,2]]`},
		{dtype.Of[bands](), []bands{{1, 2}}, `{"class":6,"members":[{"class":1,"name":"i",` + float32Type + `,{"class":1,"name":"r ",` + float32Type + `],"size":8}`, `[[1,2]]`},
		{dtype.ObjectReference, []dtype.Ref{{}}, `{"class":7,"size":8}`, `[""]`},
		{dtype.Bool, []bool{true}, `{"base":` + int8Type + `,"class":8,"members":{"FALSE":0,"TRUE":1},"size":1}`, `[1]`},
		{dtype.SequenceOf(dtype.Int8), [][]int8{{1, 2}, {}}, `{"base":` + int8Type + `,"class":9,"size":16}`, `[[1,2],[]]`},
		{dtype.ArrayOf(dtype.Int8, 2, 2), [][2][2]int8{{{1, 2}, {3, 4}}}, `{"base":` + int8Type + `,"class":10,"dims":[2,2],"size":4}`, `[[1,2,3,4]]`},
	} {
		t.Run(c.t.String(), func(t *testing.T) {
			value := h5.Value{Data: c.data, Type: c.t}
			s := serve(t, create(t, "a.h5", map[string]any{"d": value}, func(f *h5.File) { check(t, f.SetAttr("a", value)) }), Config{})
			if meta := s.get("/meta", "/d").body; !strings.HasSuffix(meta, `"type":`+c.meta+"}") {
				t.Errorf("got %s\nwant the type %s", meta, c.meta)
			}
			s.get("/data", "/d", "flatten=true").is(t, c.value)
			s.get("/attr", "/").is(t, `{"a":`+c.value+`}`)
		})
	}
}

func TestSlicesComeNestedFlatOrAsTypedArrays(t *testing.T) {
	grid := [][]int16{{1, 2, 3}, {4, 5, 6}}
	s := serve(t, create(t, "a.h5", map[string]any{
		"grid":  h5.Value{Data: grid, Type: dtype.WithOrder(dtype.Int16, dtype.BigEndian)},
		"half":  h5.Value{Data: 1.5, Type: dtype.Float16},
		"blob":  h5.Value{Data: [][2]byte{{1, 2}, {3, 4}}, Type: dtype.Opaque{Bytes: 2}},
		"flags": []bool{true, false},
		"\xe9":  "Latin-1",
	}, func(f *h5.File) {
		d := must(f.OpenDataset("grid"))
		check(t, d.SetAttr("grid", grid))
		check(t, d.SetAttr("null", h5.Value{Type: dtype.Int8}))
		check(t, d.SetAttr("self", d.Ref()))
	}), Config{})
	s.get("/data", "/grid").is(t, "[[1,2,3],[4,5,6]]")
	s.get("/data", "/grid", "flatten=true", "selection=:,::-2").is(t, "[3,1,6,4]")
	s.get("/data", "/grid", "flatten=true", "selection=1,2").is(t, "6")
	s.get("/data", "/grid", "selection=0:0").is(t, "[]")
	s.get("/data", "/grid", "format=bin", "dtype=safe", "selection=:,1").is(t, "\x02\x00\x05\x00")
	s.get("/data", "/grid", "format=bin", "dtype=safe", "selection=0:0").is(t, "")
	s.get("/data", "/half", "format=bin", "dtype=safe").is(t, string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(1.5))))
	s.get("/data", "/flags", "format=bin", "dtype=safe").is(t, "\x01\x00")
	s.get("/data", "/blob", "format=bin", "selection=1").is(t, "\x03\x04")
	s.get("/data", "/\ufffd").is(t, `"Latin-1"`)
	s.get("/attr", "/grid").is(t, `{"grid":[[1,2,3],[4,5,6]],"null":null,"self":"/grid"}`)
}

func TestTextReadInPiecesMatchesAPlainArray(t *testing.T) {
	var cube [5][6][7]string
	for i := range 5 * 6 * 7 {
		cube[i/42][i/7%6][i%7] = fmt.Sprint(i)
	}
	s := serve(t, create(t, "a.h5", map[string]any{"d": cube}), Config{})
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		z, y, step := random.IntN(5), random.IntN(6), 1+random.IntN(4)
		var want [][][]string
		for _, plane := range cube[z:] {
			var rows [][]string
			for _, row := range plane[:y+1] {
				var backwards []string
				for x := 6; x >= 0; x -= step {
					backwards = append(backwards, row[x])
				}
				rows = append(rows, backwards)
			}
			want = append(want, rows)
		}
		s.get("/data", "/d", fmt.Sprintf("selection=%d:,:%d,::-%d", z, y+1, step)).is(t, string(must(json.Marshal(want))))
	}
}

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	s := serve(t, create(t, "a.h5", map[string]any{"x": []int{1, 2}, "text": "a"}), Config{})
	for _, route := range []string{"/meta", "/data", "/attr", "/paths"} {
		s.get(route, "/missing").fails(t, http.StatusNotFound, "/missing is not a valid path")
	}
	const unprocessable = http.StatusUnprocessableEntity
	s.get("/data", "/").fails(t, unprocessable, "not a dataset")
	s.get("/data", "/x", "format=tiff").fails(t, unprocessable, "tiff")
	s.get("/data", "/text", "format=bin").fails(t, unprocessable, "only as JSON")
	for _, selection := range []string{"2", "0,0", "one", "::0"} {
		s.get("/data", "/x", "selection="+selection).fails(t, unprocessable, "/x: ")
	}

	unknown := serve(t, filepath.Join(fixtures, "unknown_filter.h5"), Config{})
	var paths []string
	check(t, json.Unmarshal([]byte(unknown.get("/paths", "/").body), &paths))
	var said string
	for _, path := range paths {
		said += unknown.get("/data", path).body
	}
	if !strings.Contains(said, "is not available") {
		t.Errorf("the filter is not named: %.500s", said)
	}
}

func TestASliceTooLargeForABrowserIsRefused(t *testing.T) {
	s := serve(t, create(t, "a.h5", nil, func(f *h5.File) {
		must(f.CreateDataset("vast", dtype.Float32, []int{1 << 29, 1 << 29}, h5.Chunks(8, 8), h5.Fill(7)))
		must(f.CreateDataset("wide", dtype.FixedString(1<<20), []int{1000}, h5.Chunks(1)))
		must(f.CreateDataset("long", dtype.String, []int{40}, h5.Chunks(1)))
		check(t, must(f.OpenDataset("long")).Write(strings.Split(strings.Repeat(strings.Repeat("\x01", 600_000)+" ", 40), " ")[:40]))
	}), Config{})
	for _, request := range [][]string{{"/vast"}, {"/vast", "selection=0,:5000000"}, {"/vast", "format=bin", "dtype=safe", "selection=0"}, {"/wide"}, {"/long"}} {
		s.get("/data", request[0], request[1:]...).fails(t, http.StatusRequestEntityTooLarge, "too large for a browser")
	}
	s.get("/data", "/vast", "selection=-1,:2").is(t, "[7,7]")
}

type countingReader struct {
	*bytes.Reader
	bytes atomic.Int64
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.bytes.Add(int64(len(p)))
	return r.Reader.ReadAt(p, offset)
}

func TestASliceIsReadWithoutTheRest(t *testing.T) {
	const side, planeBytes = 256, 256 * 256
	stored := must(os.ReadFile(create(t, "a.h5", map[string]any{"d": h5.Value{Data: bytes.Repeat([]byte{9}, side*planeBytes), Shape: []int{side, side, side}}})))
	r := &countingReader{Reader: bytes.NewReader(stored)}
	s := serveFile(t, must(h5.NewReader(r, r.Size())), Config{})
	s.get("/meta", "/")
	s.get("/data", "/d", "format=bin", "dtype=safe", "selection=100,:,:").is(t, strings.Repeat("\x09", planeBytes))
	if read := r.bytes.Load(); read > 4*planeBytes {
		t.Errorf("read %d bytes for a plane of %d", read, planeBytes)
	}
}

func TestReloadingThePageCatchesUpWithAWriter(t *testing.T) {
	path := create(t, "a.h5", nil)
	s := serve(t, path, Config{})
	s.get("/paths", "/").is(t, `["/"]`)
	writer := must(h5.Open(path, h5.ReadWrite(), h5.NoSync()))
	must(writer.WriteDataset("later", 1))
	check(t, writer.Close())
	s.get("/", "")
	s.get("/paths", "/").is(t, `["/","/later"]`)
}

// compareWithH5py takes pairs of a file and a URL. It asks for numbers as H5Web does, and for all else as JSON.
const compareWithH5py = `
import json, sys, urllib.parse, urllib.request, h5py, numpy as np
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
compared = 0
for name, link in zip(sys.argv[1::2], sys.argv[2::2]):
    def get(route, **params):
        return opener.open(link.replace("/?", route + "?") + "&" + urllib.parse.urlencode(params)).read()
    def visit(path, d):
        global compared
        meta = json.loads(get("/meta", path=path))
        assert sorted(a["name"] for a in meta["attributes"]) == sorted(d.attrs) == sorted(json.loads(get("/attr", path=path))), path
        if not isinstance(d, h5py.Dataset):
            return
        t = d.id.get_type()
        assert meta["shape"] == (None if d.shape is None else list(d.shape)), path
        assert meta["type"]["class"] == {11: 6}.get(t.get_class(), t.get_class()), path
        values = json.loads(get("/data", path=path))
        if t.get_class() in (0, 1, 8) and t.get_size() in (1, 2, 4, 8) and d.size:
            kind = "f%d" % max(4, t.get_size()) if t.get_class() == 1 else "ui"[meta["type"].get("base", meta["type"])["sign"]] + str(t.get_size())
            want = np.zeros(d.shape, kind)
            d.id.read(h5py.h5s.ALL, h5py.h5s.ALL, want)
            np.testing.assert_array_equal(np.frombuffer(get("/data", path=path, format="bin", dtype="safe"), "<" + kind), np.ravel(want), path)
            np.testing.assert_array_equal(np.array(values, kind), want, path)
            compared += 1
    h5py.File(name).visititems(visit)
assert compared > 40, compared
`

func TestFilesOfLibhdf5AreServedAsH5pyReadsThem(t *testing.T) {
	var args []string
	for _, name := range []string{"datatypes_earliest", "datatypes_v112", "complex", "references_earliest", "attributes_new", "dimension_scales", "layouts_v110"} {
		path := filepath.Join(fixtures, name+".h5")
		args = append(args, path, serve(t, path, Config{}).link())
	}
	peer.Current(t).Run(t, compareWithH5py, args...)
}
