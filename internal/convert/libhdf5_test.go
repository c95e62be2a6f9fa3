package convert_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/peer"
)

// H5Tdecode takes a datatype message after two bytes: its number and a version.
const convertScript = `
import base64, json, sys
import h5py, numpy as np

def decode(text):
    return h5py.h5t.decode(b"\x03\x00" + base64.b64decode(text))

results = []
for job in json.load(open(sys.argv[1])):
    src, dst, data = decode(job["From"]), decode(job["To"]), base64.b64decode(job["Data"])
    n = len(data) // src.get_size()
    buffer = np.frombuffer(data + bytes(n * dst.get_size()), "u1").copy()
    h5py.h5t.convert(src, dst, n, buffer)
    results.append(base64.b64encode(buffer[: n * dst.get_size()].tobytes()).decode())
print(json.dumps(results))
`

// Only values that both formats hold exactly are compared: libhdf5 rounds ties
// away from zero, and overflows to infinity.
func TestOddFormatsAgreeWithLibhdf5(t *testing.T) {
	python := peer.Current(t)
	type job struct{ From, To, Data []byte }
	var jobs []job
	var converters []converter
	rng := rand.New(rand.NewPCG(5, 6))
	for _, stored := range oddNumbers() {
		mem := reflect.TypeFor[float64]()
		if stored.Class() == dtype.ClassInteger {
			mem = reflect.TypeFor[int64]()
		}
		read, write := converter{stored, mem, false}, converter{stored, mem, true}
		values := must(read.run(sample(rng, stored, 300), true))
		for _, c := range []converter{read, write} {
			to, from := c.types()
			if to == vax32 || to == vax64 {
				continue // libhdf5 2.2 reads VAX order, here from our bytes, but converts to it unswapped
			}
			data := values
			if !c.encode {
				data = must(write.run(values, true))
			}
			converters = append(converters, c)
			jobs = append(jobs, job{format.AppendDatatype(nil, from), format.AppendDatatype(nil, to), data})
		}
	}
	path := filepath.Join(t.TempDir(), "jobs.json")
	if err := os.WriteFile(path, must(json.Marshal(jobs)), 0o600); err != nil {
		t.Fatal(err)
	}
	var results [][]byte
	if err := json.Unmarshal(python.Run(t, convertScript, path), &results); err != nil {
		t.Fatal(err)
	}
	for j, c := range converters {
		to, from := c.types()
		ours, compared := must(c.run(jobs[j].Data, true)), 0
		for i := range len(ours) / to.Size() {
			in, got, want := element(jobs[j].Data, from, i), element(ours, to, i), element(results[j], to, i)
			if v := model(from, in); !same(model(to, got), v) {
				continue
			}
			compared++
			if !same(model(to, got), model(to, want)) || to.Class() == dtype.ClassInteger && !bytes.Equal(got, want) {
				t.Errorf("%v %x (%v) as %v: got %x, libhdf5 gives %x", from, in, model(from, in), to, got, want)
				break
			}
		}
		if compared < 100 {
			t.Errorf("%v as %v: only %d values were comparable", from, to, compared)
		}
	}
}
