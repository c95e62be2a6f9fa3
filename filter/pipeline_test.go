package filter

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/simd"
)

func bound(c Chunk, filters ...Filter) *Pipeline { return NewPipeline(must(Bind(filters, c)), c) }

// roundTrip also checks that Encode appends, and leaves its input alone.
func roundTrip(t *testing.T, p *Pipeline, raw []byte, s *Scratch) (stored, back []byte, mask uint32) {
	t.Helper()
	before := slices.Clone(raw)
	stored, mask, err := p.Encode([]byte("head"), raw, s)
	stored, appended := bytes.CutPrefix(stored, []byte("head"))
	if err != nil || !appended || !bytes.Equal(raw, before) {
		t.Fatalf("encode: error %v, appended %v", err, appended)
	}
	back = make([]byte, len(raw))
	if err := p.Decode(back, stored, mask, s); err != nil {
		t.Fatal(err)
	}
	return stored, back, mask
}

// mixedPlanes makes elements in which each byte is constant, noisy, skewed, periodic or slow.
func mixedPlanes(r *rand.Rand, count, size int) []byte {
	raw := make([]byte, count*size)
	for j := range size {
		style, period := r.IntN(6), 1+r.IntN(9000)
		for i := range count {
			styles := [...]int{j, r.Int(), r.IntN(16), (i % period) * (i % period) >> 3, i / 300, int(raw[i*size])}
			raw[i*size+j] = byte(styles[style])
		}
	}
	return raw
}

func TestEveryMixOfPlanesSurvivesEveryFilter(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var s Scratch
	for range 300 {
		size, count := 1+r.IntN(9), 1+r.IntN(1<<r.IntN(17))
		compressor := []Filter{
			Gzip(r.IntN(8)), Zstd(r.IntN(8)), Zstd(3), LZ4(), LZF(),
			Blosc(Compressor(r.IntN(6)), r.IntN(4), Shuffling(r.IntN(3))), Bitshuffle(bitshuffleMethods[r.IntN(4)]),
		}[r.IntN(7)]
		filters := []Filter{compressor, Shuffle(), Fletcher32()}[:1+r.IntN(3)]
		raw := mixedPlanes(r, count, size)
		p := bound(Chunk{Type: dtype.Opaque{Bytes: size}, Shape: []int{count}}, filters...)
		if _, back, _ := roundTrip(t, p, raw, &s); !bytes.Equal(back, raw) {
			t.Fatalf("%v changed %d elements of %d bytes", filters, count, size)
		}
	}
}

func TestPlanesJoinIntoOneSmallZlibStream(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	const count, size, perPlane = 40000, 4, 128 // each plane may add code tables
	p := bound(Chunk{Type: dtype.Float32, Shape: []int{count}}, Shuffle(), Gzip(4))
	var s Scratch
	for i := range 20 {
		raw, shuffled := mixedPlanes(r, count, size), make([]byte, count*size)
		simd.Shuffle(shuffled, raw, size)
		stored, _, mask := roundTrip(t, p, raw, &s)
		if mask == 0 && !bytes.Equal(must(io.ReadAll(must(zlib.NewReader(bytes.NewReader(stored))))), shuffled) {
			t.Fatalf("chunk %d: the standard library reads other bytes", i)
		}
		var plain bytes.Buffer
		w := must(zlib.NewWriterLevel(&plain, 4))
		must(w.Write(shuffled))
		if err := w.Close(); err != nil || len(stored) > plain.Len()*103/100+perPlane*size {
			t.Errorf("chunk %d: %d bytes, against %d at level 4 throughout; error %v", i, len(stored), plain.Len(), err)
		}
	}
}

func TestOnlyLZFAndBloscSkipChunksTheyCannotShrink(t *testing.T) {
	raw := make([]byte, 9000)
	must(rand.NewChaCha8([32]byte{}).Read(raw))
	c := Chunk{Type: dtype.Uint8, Shape: []int{len(raw)}}
	for i, f := range []Filter{LZF(), Blosc(WithLZ4, 5, ByteShuffle), Gzip(4), Zstd(3), LZ4()} {
		for _, optional := range []bool{false, true} {
			var want uint32
			if f.Optional = optional; optional && i < 2 {
				want = 2
			}
			stored, back, mask := roundTrip(t, bound(c, Shuffle(), f, Fletcher32()), raw, new(Scratch))
			if mask != want || !bytes.Equal(back, raw) || want != 0 && len(stored) != len(raw)+4 {
				t.Errorf("%v, optional %v: mask %b, %d bytes", f, optional, mask, len(stored))
			}
		}
	}
}

// libhdf5 1.10 stores such filters for variable-length strings.
func TestOptionalFilterWithUnsetParametersIsSkipped(t *testing.T) {
	raw := bytes.Repeat([]byte("sixteen in a row"), 50)
	for _, f := range []Filter{{ID: IDShuffle}, {ID: IDBitshuffle, Params: []uint32{0, 2}}, {ID: IDScaleOffset, Params: []uint32{2, 0}}} {
		if _, _, err := NewPipeline([]Filter{f}, Chunk{}).Encode(nil, raw, new(Scratch)); err == nil {
			t.Errorf("%v was skipped though it is mandatory", f)
		}
		f.Optional = true
		if _, back, mask := roundTrip(t, NewPipeline([]Filter{f, Gzip(4)}, Chunk{}), raw, new(Scratch)); mask != 1 || !bytes.Equal(back, raw) {
			t.Errorf("%v: mask %b", f, mask)
		}
	}
}

func TestBitshuffleStoresTheZstdLevelThatThePluginReads(t *testing.T) {
	if got := must(Bind([]Filter{Bitshuffle(WithZstd)}, Chunk{}))[0].Params; !slices.Equal(got[bitshuffleMethod:], []uint32{3, defaultZstdLevel}) {
		t.Errorf("parameters %v", got)
	}
}

func TestChecksumsAreVerified(t *testing.T) {
	raw := bytes.Repeat([]byte("odd"), 99)
	for _, f := range []Filter{Fletcher32(), Gzip(4)} {
		p := bound(Chunk{}, f)
		stored, back, _ := roundTrip(t, p, raw, new(Scratch))
		stored[len(stored)-1]++
		if err := p.Decode(back, stored, 0, new(Scratch)); !errors.Is(err, errs.ErrCorrupt) || !errors.Is(err, errChecksum) {
			t.Errorf("%v: error %v", f, err)
		}
	}
}

func TestFletcher32AcceptsTheLegacyByteOrder(t *testing.T) {
	p := bound(Chunk{}, Fletcher32())
	stored, back, _ := roundTrip(t, p, []byte("written in 2003"), new(Scratch))
	sum := stored[len(back):]
	sum[0], sum[1], sum[2], sum[3] = sum[1], sum[0], sum[3], sum[2]
	if err := p.Decode(back, stored, 0, new(Scratch)); err != nil {
		t.Error(err)
	}
}

func TestUnknownFilterFailsOnlyChunksThatNeedIt(t *testing.T) {
	p := NewPipeline([]Filter{{ID: 399, Name: "homemade", Optional: true}}, Chunk{})
	for _, err := range []error{p.CanEncode(), p.Decode(make([]byte, 2), []byte{1, 2}, 0, new(Scratch))} {
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), `"homemade" (399)`) {
			t.Errorf("error %v", err)
		}
	}
	if err := p.Decode(make([]byte, 2), []byte{1, 2}, 1, new(Scratch)); err != nil {
		t.Errorf("masked: %v", err)
	}
}

func TestScaleOffsetKeepsTheDigitsAskedForAndSpecialValues(t *testing.T) {
	const fill = -9999.0
	for _, values := range [][]float64{
		{1.23456, -7.00049, fill, 1e5, 0}, {1.5, math.NaN()}, {1.5, math.Inf(1)}, {math.Inf(-1), 2}, {-1e300, 1e300}, {fill}, {4, 4},
	} {
		var raw []byte
		for _, v := range values {
			raw = le.AppendUint64(raw, math.Float64bits(v))
		}
		c := Chunk{Type: dtype.Float64, Shape: []int{len(values)}, Fill: le.AppendUint64(nil, math.Float64bits(fill))}
		_, back, _ := roundTrip(t, bound(c, ScaleOffset(3)), raw, new(Scratch))
		for i, want := range values {
			got := math.Float64frombits(le.Uint64(back[8*i:]))
			if near := want != fill && math.Abs(got-want) <= 0.0005; !near && math.Float64bits(got) != math.Float64bits(want) {
				t.Errorf("%v: %v became %v", values, want, got)
			}
		}
	}
}

func TestBindRejectsBadFilters(t *testing.T) {
	for want, filters := range map[string][]Filter{
		"level 10 is not in 0 to 9": {Gzip(10)},
		"level -1":                  {Gzip(-1)},
		"level 23":                  {Zstd(23)},
		"read but not written":      {{ID: IDSzip}},
		`"zfp" (32013)`:             {{ID: 32013}},
		"cannot follow":             {NBit(), ScaleOffset(0)},
		"none, lz4 or zstd":         {Bitshuffle(WithSnappy)},
		"not one of its":            {Blosc(Uncompressed, 5, NoShuffle)},
		"width 33":                  {ScaleOffset(33)},
	} {
		if _, err := Bind(filters, Chunk{Type: dtype.Int32, Shape: []int{8}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
}

func TestParseReadsWhatStringWrites(t *testing.T) {
	for text, want := range map[string]string{
		"gzip": "gzip:4", "GZIP:9": "gzip:9", "zstd:-5": "zstd:-5", "lz4": "lz4", "lzf": "lzf", "shuffle": "shuffle",
		"blosc": "blosc:lz4:5:byte", "blosc:zstd:9:bit": "blosc:zstd:9:bit", "bitshuffle:none": "bitshuffle:none",
		"fletcher32": "fletcher32", "nbit": "nbit", "scaleoffset:-2": "scaleoffset:-2",
	} {
		if got := must(Parse(text)).String(); got != want || must(Parse(got)).String() != got {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
	for _, text := range []string{"", "szip", "gzip:", "gzip:x", "gzip:10", "gzip:4294967300", "lz4:1", "blosc:lzma", "bitshuffle:zlib", "scaleoffset"} {
		if f, err := Parse(text); err == nil {
			t.Errorf("%q gives %v", text, f)
		}
	}
}

// BenchmarkChunk codes 64 x 64 x 64 floats of slow waves with noise.
func BenchmarkChunk(b *testing.B) {
	r := rand.New(rand.NewPCG(5, 6))
	var raw []byte
	for i := range 1 << 18 {
		v := 24 + 14*math.Sin(float64(i%64)/38) + 9*math.Sin(float64(i/64%64)/49) + 6*math.Cos(float64(i/4096)/67)
		raw = le.AppendUint32(raw, math.Float32bits(float32(v+(r.Float64()-0.5)/32)))
	}
	for _, text := range []string{"shuffle gzip", "shuffle zstd", "shuffle lz4", "shuffle lzf", "blosc", "bitshuffle", "scaleoffset:2", "fletcher32"} {
		var filters []Filter
		for word := range strings.FieldsSeq(text) {
			filters = append(filters, must(Parse(word)))
		}
		var s Scratch
		p, back := bound(Chunk{Type: dtype.Float32, Shape: []int{1 << 18}}, filters...), make([]byte, len(raw))
		stored, mask, err := p.Encode(nil, raw, &s)
		run := func(name string, step func()) {
			b.Run(text+" "+name, func(b *testing.B) {
				b.SetBytes(int64(len(raw)))
				for b.Loop() {
					if step(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("encode", func() { stored, mask, err = p.Encode(stored[:0], raw, &s) })
		run("decode", func() { err = p.Decode(back, stored, mask, &s) })
	}
}
