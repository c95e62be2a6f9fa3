package filter

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/peer"
)

//go:embed testdata/chunks.py
var chunksScript string

// A sample is one chunk, in the form that testdata/chunks.py writes and reads.
type sample struct {
	Name        string
	Filters     []Filter
	Count       int
	Mask        uint32
	Stored, Raw []byte
}

func (c sample) pipeline() *Pipeline { return NewPipeline(c.Filters, Chunk{}) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func loadSamples(t testing.TB, path string) (samples []sample) {
	t.Helper()
	r := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))
	if err := json.NewDecoder(r).Decode(&samples); err != nil || len(samples) == 0 {
		t.Fatalf("%s: %d samples: %v", path, len(samples), err)
	}
	return samples
}

func keptSamples(t testing.TB) []sample { return loadSamples(t, "testdata/chunks.json.gz") }

func checkDecoding(t *testing.T, samples []sample) {
	t.Helper()
	var s Scratch
	for _, c := range samples {
		got := bytes.Repeat([]byte{0xa5}, len(c.Raw))
		if err := c.pipeline().Decode(got, c.Stored, c.Mask, &s); err != nil || !bytes.Equal(got, c.Raw) {
			t.Errorf("%s: wrong values, error %v", c.Name, err)
		}
	}
}

func TestDecodesKeptChunksOfLibhdf5(t *testing.T) { checkDecoding(t, keptSamples(t)) }

func TestExchangesChunksWithLibhdf5(t *testing.T) {
	python := peer.Current(t)
	for _, count := range []string{"77", "70000"} {
		t.Run(count, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "chunks.json.gz")
			python.Run(t, chunksScript, "make", count, path)
			samples := loadSamples(t, path)
			checkDecoding(t, samples)

			var s Scratch
			samples = slices.DeleteFunc(samples, func(c sample) bool { return c.pipeline().CanEncode() != nil })
			for i := range samples {
				c := &samples[i]
				var err error
				if c.Stored, c.Mask, err = c.pipeline().Encode(nil, c.Raw, &s); err != nil {
					t.Fatalf("%s: %v", c.Name, err)
				}
				if c.Filters[0].ID == IDScaleOffset && c.Filters[0].Params[scaleIsFloat] == 1 {
					// Lossy: libhdf5 must read what we read.
					err = c.pipeline().Decode(c.Raw, c.Stored, c.Mask, &s)
				}
				if err != nil {
					t.Fatalf("%s: %v", c.Name, err)
				}
			}
			var packed bytes.Buffer
			w := must(gzip.NewWriterLevel(&packed, gzip.NoCompression))
			if err := errors.Join(json.NewEncoder(w).Encode(samples), w.Close(), os.WriteFile(path, packed.Bytes(), 0o600)); err != nil {
				t.Fatal(err)
			}
			if complaints := python.Run(t, chunksScript, "check", count, path); len(complaints) > 0 {
				t.Errorf("libhdf5 reads our chunks wrongly:\n%s", complaints)
			}
		})
	}
}

func TestBindGivesTheParametersOfLibhdf5(t *testing.T) {
	record := &dtype.Compound{Bytes: 20, Members: []dtype.Member{
		{Name: "a", Type: dtype.Integer{Bytes: 4, Order: dtype.BigEndian, Signed: true, Precision: 17, Offset: 4}},
		{Name: "b", Offset: 5, Type: &dtype.Array{Dims: []int{3}, Elem: dtype.Integer{Bytes: 2, Precision: 9, Offset: 2}}},
		{Name: "c", Offset: 11, Type: dtype.FixedString(5)},
		{Name: "d", Offset: 16, Type: dtype.Float32},
	}}
	bigInt16 := dtype.Integer{Bytes: 2, Order: dtype.BigEndian, Signed: true, Precision: 16}
	samples := keptSamples(t)
	for name, c := range map[string]struct {
		t       dtype.Type
		fill    []byte
		filters []Filter
	}{
		"gzip >i2":             {bigInt16, nil, []Filter{Gzip(4), Shuffle()}},
		"gzip9-fletcher <f4":   {dtype.Float32, nil, []Filter{Fletcher32(), Gzip(9)}},
		"zstd u1":              {dtype.Uint8, nil, []Filter{Shuffle(), Zstd(3)}},
		"lzf <f4":              {dtype.Float32, nil, []Filter{LZF(), Shuffle()}},
		"blosc-zstd-2 <f4":     {dtype.Float32, nil, []Filter{Blosc(WithZstd, 5, BitShuffle)}},
		"scaleoffset <f8":      {dtype.Float64, nil, []Filter{ScaleOffset(2)}},
		"scaleoffset fill >i2": {bigInt16, []byte{0, 8}, []Filter{ScaleOffset(0)}},
		"nbit full":            {dtype.Int16, nil, []Filter{NBit()}},
		"nbit record":          {record, nil, []Filter{NBit()}},
		"nbit records":         {&dtype.Array{Dims: []int{2}, Elem: record}, nil, []Filter{NBit()}},
	} {
		i := slices.IndexFunc(samples, func(c sample) bool { return c.Name == name })
		if i < 0 {
			t.Errorf("no sample %q", name)
			continue
		}
		want := samples[i]
		if f := want.Filters[0]; f.ID == IDBlosc {
			copy(f.Params, []uint32{2, bloscVersion}) // not every build of the plugin fills these in
		}
		chunk := Chunk{Type: c.t, Shape: []int{want.Count}, Fill: c.fill}
		for _, filters := range [][]Filter{c.filters, want.Filters} {
			got := must(Bind(filters, chunk))
			if !slices.EqualFunc(got, want.Filters, func(a, b Filter) bool {
				return a.ID == b.ID && a.Optional == b.Optional && slices.Equal(a.Params, b.Params)
			}) {
				t.Errorf("%s: got %#v, want %#v", name, got, want.Filters)
			}
		}
	}
}

// Szip drops the bytes after its last whole sample, and libhdf5 then reads whatever is in memory.
func TestSzipAfterScaleOffsetIsReadUnlessItLostData(t *testing.T) {
	samples := chunksOf(t, `
cases = []
for count in (24 + 4096, 4096):  # 1 bit each, after 21 bytes and before 1
    dcpl = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    dcpl.set_scaleoffset(h5py.h5z.SO_INT, 0)
    dcpl.set_szip(h5py.h5z.SZIP_NN_OPTION_MASK, 8)
    cases.append((str(count), np.full(count, 7, "i4"), {"dcpl": dcpl}))
`)
	checkDecoding(t, samples[:1])
	lost := samples[1]
	if err := lost.pipeline().Decode(lost.Raw, lost.Stored, lost.Mask, new(Scratch)); !errors.Is(err, errs.ErrCorrupt) {
		t.Errorf("error %v", err)
	}
}

func TestTruncatedChunksAreCorrupt(t *testing.T) {
	var s Scratch
	for _, c := range keptSamples(t) {
		for _, n := range []int{0, 1, 3, len(c.Stored) / 2} {
			if err := c.pipeline().Decode(make([]byte, len(c.Raw)), c.Stored[:n], c.Mask, &s); !errors.Is(err, errs.ErrCorrupt) {
				t.Errorf("%s cut to %d bytes: error %v", c.Name, n, err)
			}
		}
		for _, n := range []int{len(c.Raw) - 8, len(c.Raw) + 8} {
			if err := c.pipeline().Decode(make([]byte, n), c.Stored, c.Mask, &s); !errors.Is(err, errs.ErrCorrupt) {
				t.Errorf("%s into %d bytes: error %v", c.Name, n, err)
			}
		}
	}
}

// fuzzFraming decodes changed chunks and parameters, starting from the samples with the given prefix.
func fuzzFraming(f *testing.F, prefix string, id int) {
	for _, c := range keptSamples(f) {
		if i := slices.IndexFunc(c.Filters, func(f Filter) bool { return f.ID == id }); i >= 0 && strings.HasPrefix(c.Name, prefix) {
			var params []byte
			for _, p := range c.Filters[i].Params {
				params = le.AppendUint32(params, p)
			}
			f.Add(c.Stored, params, uint16(len(c.Raw)))
		}
	}
	var s Scratch
	f.Fuzz(func(t *testing.T, stored, params []byte, size uint16) {
		filter := Filter{ID: id}
		for ; len(params) >= 4; params = params[4:] {
			filter.Params = append(filter.Params, le.Uint32(params))
		}
		p, raw := NewPipeline([]Filter{filter}, Chunk{}), make([]byte, int(size)+64)
		err := p.Decode(raw[:size], stored, 0, &s)
		if err != nil && !errors.Is(err, errs.ErrCorrupt) && !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("error of no known kind: %v", err)
		}
		if !bytes.Equal(raw[size:], make([]byte, 64)) {
			t.Error("wrote past the chunk")
		}
		// Editing a damaged file encodes with its parameters.
		if out, mask, err := p.Encode(nil, raw[:size], &s); err == nil && size > 0 {
			if err := p.Decode(raw[:size], out, mask, &s); err != nil {
				t.Errorf("cannot decode what was encoded: %v", err)
			}
		}
	})
}

func FuzzGzip(f *testing.F)        { fuzzFraming(f, "gzip", IDGzip) }
func FuzzShuffle(f *testing.F)     { fuzzFraming(f, "gzip", IDShuffle) }
func FuzzFletcher32(f *testing.F)  { fuzzFraming(f, "fletcher", IDFletcher32) }
func FuzzSzip(f *testing.F)        { fuzzFraming(f, "szip", IDSzip) }
func FuzzNBit(f *testing.F)        { fuzzFraming(f, "nbit", IDNBit) }
func FuzzScaleOffset(f *testing.F) { fuzzFraming(f, "scaleoffset", IDScaleOffset) }
func FuzzBzip2(f *testing.F)       { fuzzFraming(f, "bzip2", IDBzip2) }
func FuzzLZF(f *testing.F)         { fuzzFraming(f, "lzf", IDLZF) }
func FuzzBlosc(f *testing.F)       { fuzzFraming(f, "blosc", IDBlosc) }
func FuzzLZ4(f *testing.F)         { fuzzFraming(f, "lz4", IDLZ4) }
func FuzzBitshuffle(f *testing.F)  { fuzzFraming(f, "bitshuffle", IDBitshuffle) }
func FuzzZstd(f *testing.F)        { fuzzFraming(f, "zstd", IDZstd) }
