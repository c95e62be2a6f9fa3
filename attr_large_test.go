package h5_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
)

func TestLargeAttributesAreReadFromWhereTheyLie(t *testing.T) {
	const n = 30_000
	path, long := filepath.Join(t.TempDir(), "f.h5"), strings.Repeat("n", 600)
	peer.Current(t).Run(t, `import h5py, numpy, sys
with h5py.File(sys.argv[1], "w", libver="latest") as f:
    f.attrs["same"] = f.attrs["n" * 600] = numpy.arange(30000)
    f.attrs["swapped"] = numpy.arange(30000, dtype=">i4")
    f.attrs["text"] = [str(i) for i in range(30000)]`, path)
	numbers, text := make([]int, n), make([]string, n)
	for i := range n {
		numbers[i], text[i] = i, fmt.Sprint(i)
	}
	f := must(h5.Open(path))
	for _, name := range []string{"same", "swapped", long} {
		assertEqual(name, must(h5.ReadAttr[[]int](f, name)), numbers)
	}
	assertEqual("text", must(h5.ReadAttr[[]string](f, "text")), text)
	if raw := must(h5.ReadAttr[dtype.Raw](f, "swapped")); len(raw) != 4*n || raw[7] != 1 {
		t.Errorf("%d raw bytes start %x", len(raw), raw[:8])
	}
	a := must(f.Attr("same"))
	try(f.Close())
	if err := a.Read(numbers); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}
