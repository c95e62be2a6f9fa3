package h5_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/space"
)

type meteredReader struct {
	io.ReaderAt
	calls, bytes atomic.Int64
}

func (m *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	m.calls.Add(1)
	m.bytes.Add(int64(len(p)))
	return m.ReaderAt.ReadAt(p, offset)
}

var formatVersions = []string{"earliest", "latest"}

func TestASmallReadTouchesLittleOfALargeFile(t *testing.T) {
	dir := t.TempDir()
	peer.Current(t).Run(t, `
import sys, h5py, numpy as np
for version in sys.argv[2:]:
    with h5py.File(f"{sys.argv[1]}/{version}", "w", libver=version) as f:
        for i in range(20000):
            h5py.h5g.create(f.id, b"group%05d" % i)
        f["small"] = np.arange(4, dtype="i4")
        for name, most in ("fixed", (250, 200)), ("rows", (None, 200)), ("both", (None, None)):
            f.create_dataset(name, data=np.arange(50000, dtype="i4").reshape(250, 200), chunks=(1, 1), maxshape=most)
`, append([]string{dir}, formatVersions...)...)
	onRanks(t, 1, func(*comm.Comm) {
		for _, version := range formatVersions {
			data := must(os.ReadFile(filepath.Join(dir, version)))
			corner := space.Box([]int{100, 7}, []int{1, 2})
			for name, sel := range map[string]space.Selection{"small": stretch(1, 2), "fixed": corner, "rows": corner, "both": corner} {
				r := &meteredReader{ReaderAt: bytes.NewReader(data)}
				f := must(h5.NewReader(r, int64(len(data))))
				want := countFrom(20007, 2)
				if name == "small" {
					want = countFrom(1, 2)
				}
				assertEqual(name, must(readInts(f.Group, name, h5.At(sel))), want)
				try(f.Close())
				t.Logf("%s, %s: %d reads, %d of %d bytes", version, name, r.calls.Load(), r.bytes.Load(), len(data))
				assert(r.calls.Load() <= 64 && r.bytes.Load() <= 128<<10, "%s, %s: too much was read", version, name)
			}
		}
	})
}

func TestListingAThousandObjectsOverHTTPTakesTenRequests(t *testing.T) {
	dir := t.TempDir()
	peer.Current(t).Run(t, `
import sys, h5py, numpy as np
for version in sys.argv[2:]:
    with h5py.File(f"{sys.argv[1]}/{version}", "w", libver=version) as f:
        for i in range(960):
            d = f.create_dataset(f"group{i % 40}/data{i}", data=np.arange(100.0), chunks=(50,) if i % 2 else None)
            d.attrs["unit"] = "m"
`, append([]string{dir}, formatVersions...)...)
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	defer server.Close()
	onRanks(t, 1, func(*comm.Comm) {
		for _, version := range formatVersions {
			requests.Store(0)
			f, objects := must(h5.Open(server.URL+"/"+version)), 0
			for o, err := range f.Walk() {
				if d, ok := must(o, err).(*h5.Dataset); ok {
					assert(must(d.StoredSize()) == 800 && must(h5.ReadAttr[string](d, "unit")) == "m", "%s is wrong", d.Path())
				}
				objects++
			}
			try(f.Close())
			t.Logf("%s: %d requests", version, requests.Load())
			assert(objects == 1000 && requests.Load() <= 10, "%s: %d objects in %d requests", version, objects, requests.Load())
		}
	})
}

// firstReadError reads all that a file holds.
func firstReadError(data []byte) error {
	f, err := h5.NewReader(bytes.NewReader(data), int64(len(data)), h5.AllowOutside("testdata/fixtures"))
	if err != nil {
		return err
	}
	defer func() { try(f.Close()) }()
	read := func(o h5.Object) error {
		for a, err := range o.Attrs(h5.ByName) {
			if err == nil {
				_, err = h5.ReadAttr[any](o, a.Name)
			}
			if err != nil {
				return err
			}
		}
		if d, ok := o.(*h5.Dataset); ok {
			_, err := h5.Read[any](d)
			return err
		}
		return nil
	}
	for o, err := range f.Walk() {
		if err == nil {
			err = read(o)
		}
		if err != nil {
			return err
		}
	}
	return read(f)
}

func TestDamageIsErrCorruptWithObjectAndAddress(t *testing.T) {
	address := regexp.MustCompile(`0x[0-9a-f]+`)
	for file, signatures := range map[string]string{
		"groups_old":       "TREE SNOD HEAP",
		"groups_new":       "OHDR FRHP FHDB BTHD BTLF BTIN",
		"attributes_new":   "FRHP FHDB",
		"layouts_earliest": "TREE",
		"layouts_v110":     "OHDR FAHD FADB EAHD EAIB EADB BTHD BTLF",
		"virtual_v200":     "GCOL",
		"cache_image":      "MDCI",
	} {
		onRanks(t, 1, func(*comm.Comm) {
			sound := must(os.ReadFile("testdata/fixtures/" + file + ".h5"))
			try(firstReadError(sound))
			for signature := range strings.FieldsSeq(signatures) {
				data := bytes.ReplaceAll(sound, []byte(signature), []byte("JUNK"))
				err, e := firstReadError(data), new(h5.Error)
				assert(errors.Is(err, h5.ErrCorrupt) && errors.As(err, &e) && (e.Path != "" || e.Op == "open") && address.MatchString(err.Error()),
					"%s without %s: %v", file, signature, err)
			}
			for _, size := range []int{0, 20, len(sound) / 2, len(sound) - 1} {
				err := firstReadError(sound[:size])
				assert(errors.Is(err, h5.ErrCorrupt), "%s cut to %d bytes: %v", file, size, err)
			}
		})
	}
}

const filteredFilesScript = `
import sys, time, h5py, numpy as np
sys.dont_write_bytecode = True
sys.path.insert(0, "testdata/fixtures")
from filters import pipelines, call, creation_list, narrowed
path, name = sys.argv[1:]
x = np.linspace(0, 40, 2048)
data = (1000 * np.sin(x)[:, None] * np.cos(x) + np.random.default_rng(1).normal(0, 4, (2048, 2048))).astype("i4")
options = pipelines() | {"none": {}, "scaleoffset": {"scaleoffset": 0}}
with h5py.File(path, "w") as f:
    if name == "nbit":
        p = creation_list()
        p.set_chunk((256, 512))
        call("H5Pset_nbit", p)
        stored = narrowed(h5py.h5t.STD_I32LE, 17, 0, 4)
        h5py.Dataset(h5py.h5d.create(f.id, b"data", stored, h5py.h5s.create_simple(data.shape), p))[...] = data
    else:
        f.create_dataset("data", data=data, chunks=(256, 512), **options[name])
best = 1e9
for _ in range(4):
    start = time.perf_counter()
    with h5py.File(path) as f:
        f["data"].read_direct(data)
    best = min(best, time.perf_counter() - start)
print(best, data.sum())
`

// BenchmarkFilteredRead opens a file and reads 16 MiB into a buffer. Its figure "x-libhdf5" is
// h5py's best time for the same over h5's best.
func BenchmarkFilteredRead(b *testing.B) {
	python := peer.Current(b)
	for name := range strings.FieldsSeq(`none gzip shuffle fletcher32 shuffle_gzip_fletcher32 szip_nn szip_ec nbit scaleoffset
		lzf lz4 zstd bzip2 bitshuffle_none bitshuffle_lz4 bitshuffle_zstd blosc_blosclz blosc_lz4 blosc_snappy blosc_zlib blosc_zstd blosc_bitshuffle`) {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "data.h5")
			printed := strings.Fields(string(python.Run(b, filteredFilesScript, path, name)))
			values, best := make([]int32, 2048*2048), 1e9
			b.SetBytes(int64(4 * len(values)))
			for b.Loop() {
				start := b.Elapsed()
				f := must(h5.Open(path))
				try(must(f.OpenDataset("data")).Read(values))
				try(f.Close())
				best = min(best, (b.Elapsed() - start).Seconds())
			}
			sum := 0
			for _, v := range values {
				sum += int(v)
			}
			if strconv.Itoa(sum) != printed[1] {
				b.Fatalf("the sum is %d, and h5py's %s", sum, printed[1])
			}
			b.ReportMetric(must(strconv.ParseFloat(printed[0], 64))/best, "x-libhdf5")
		})
	}
}
