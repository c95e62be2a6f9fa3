package filter

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
)

// printChunks ends a script that has defined cases, a list of names, values and options.
const printChunks = `
import json
samples = []
with h5py.File("chunks", "w", driver="core", backing_store=False) as file:
    for name, values, options in cases:
        file.create_dataset(name, data=values, chunks=values.shape, **options).id.close()
        samples.append(describe(name, file[name].id))
print(json.dumps(samples))
`

// chunksOf has libhdf5 write one chunk for each of the cases that script defines.
func chunksOf(t *testing.T, script string) (samples []sample) {
	t.Helper()
	printed := peer.Current(t).Run(t, "__name__ = 'cases'\n"+chunksScript+script+printChunks)
	if err := json.Unmarshal(printed, &samples); err != nil || len(samples) == 0 {
		t.Fatalf("%d samples: %v", len(samples), err)
	}
	return samples
}

func TestOrdinaryDataIsAtMostThreePercentLargerThanInLibhdf5(t *testing.T) {
	t.Parallel()
	var s Scratch
	for _, c := range chunksOf(t, `
import argparse
r, n = np.random.default_rng(1), 1 << 16
z, y, x = np.mgrid[0:16, 0:64, 0:64].reshape(3, -1)
field = 24 + 14 * np.sin(x / 38) + 9 * np.sin(y / 51) + 6 * np.sin(z / 64)
sparse = np.where(r.random(n) < 0.1, r.normal(size=n), 0).astype("f4")
shuffled = {
    "field": (field + r.uniform(-1, 1, n) / 64).astype("f4"),
    "smooth": field,
    "normal": r.normal(size=n).astype("f4"),
    "sparse": sparse,
    "counts": r.poisson(0.1, 4 * n).astype("u2"),
    "prices": np.round(100 + r.normal(0, 0.02, n).cumsum(), 2),
    "times": 17 * 10**17 + r.exponential(1e5, n).astype("i8").cumsum(),
}
shuffled["small field"] = shuffled["field"].reshape(-1, 64)[:16, :16].flatten()
plain = {
    "ids": r.permutation(16 * n)[:n],
    "sparse": np.where(r.random(4 * n) < 0.01, r.normal(size=4 * n), 0).astype("f4"),
    "labels": (field / 3).astype("u4"),
    "steps": 10**9 + 7 * np.arange(4096),
    "text": np.frombuffer(open(argparse.__file__, "rb").read(), "u1"),
}
codecs = {"gzip": {"compression": 4}, "zstd": hdf5plugin.Zstd(3)}
cases = [
    (f"{name} {codec} shuffle={shuffle}", values, {"shuffle": shuffle, **options})
    for shuffle, arrays in ((True, shuffled), (False, plain))
    for name, values in arrays.items()
    for codec, options in codecs.items()
] + [("sparse lzf", sparse, {"shuffle": True, "compression": "lzf"})]
`) {
		stored, back, _ := roundTrip(t, c.pipeline(), c.Raw, &s)
		if !bytes.Equal(back, c.Raw) || len(stored) > len(c.Stored)*103/100 {
			t.Errorf("%s: %d bytes against %d, same values %v", c.Name, len(stored), len(c.Stored), bytes.Equal(back, c.Raw))
		}
	}
}

func TestAChunksBytesDoNotDependOnEarlierChunks(t *testing.T) {
	const count = 1 << 15
	r := rand.New(rand.NewPCG(7, 8))
	noise := make([]byte, count)
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	chunks := [][]byte{noise, bytes.Repeat(noise[:count/4+1], 4)[:count]} // alike in a sample
	for range 20 {
		chunks = append(chunks, mixedPlanes(r, count/4, 4))
	}
	for _, filters := range [][]Filter{{Gzip(4)}, {Zstd(3)}, {Shuffle(), Gzip(4)}, {Shuffle(), Zstd(3)}} {
		p, used := bound(Chunk{Type: dtype.Float32, Shape: []int{count / 4}}, filters...), new(Scratch)
		for i, raw := range chunks {
			got, _, _ := roundTrip(t, p, raw, used)
			if want, _, _ := roundTrip(t, p, raw, new(Scratch)); !bytes.Equal(got, want) {
				t.Errorf("%v, chunk %d: %d bytes, and %d by itself", filters, i, len(got), len(want))
			}
		}
	}
}
