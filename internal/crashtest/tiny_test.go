package crashtest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/vfs"
)

// makeTiny leaves the objects whose header starts a given number of bytes before the end of a sector.
const makeTiny = `
import random, sys, h5py, numpy as np
path, version, kind, nearest, farthest = sys.argv[1:]
random.seed(1)
with h5py.File(path, "w", libver=(version, "v110"), meta_block_size=1) as f:
    kept, others = 0, f.create_group("others")
    for i in range(3000):
        name = f"o{i}"
        if kind == "group":
            others.create_group(name)["kept"] = h5py.SoftLink("/")
        else:
            others[name] = np.dtype("i4")
            if kind == "type":  # its header cannot grow where it is
                others[name + "next"] = np.dtype("i4")
            others[name + "twin"] = others[name]
            if version == "earliest":
                others[name].attrs["first"] = 1
        if int(nearest) <= -h5py.h5o.get_info(others[name].id).addr % 512 <= int(farthest):
            f[name], kept = others[name], kept + 1
        if kept == 10:
            break
        others.create_dataset(f"pad{i}", data=bytearray(random.randrange(2049, 2099)))
`

// readAndEditTiny also extends the headers, which libhdf5 does right only if every block can hold a continuation.
const readAndEditTiny = `
import glob, sys, h5py, numpy as np
for path in glob.glob(glob.escape(sys.argv[1]) + "/*.h5"):
    with h5py.File(path, "r+") as f:
        for name in set(f) & set(sys.argv[2:]):
            o = f[name]
            assert "kept" in list(o) if isinstance(o, h5py.Group) else o.dtype == "i4", (path, name)
            assert len(o.attrs) == len(list(o.attrs)), (path, name)
            if path.endswith("last.h5"):
                assert [o.attrs[f"a{i}"] for i in range(12)] == list(range(12)), name
                assert h5py.h5o.get_info(o.id).rc == 2 and f[name + "alias"] == o, name
            o.attrs["peer"] = np.arange(20)
`

func verifyTiny(path string, names []string, opts ...h5.FileOption) error {
	return caught(func() {
		f := must(h5.Open(path, opts...))
		defer release(f)
		try(errors.Join(slices.Collect(f.Check())...))
		for _, name := range names {
			if g, ok := must(f.OpenObject(name)).(*h5.Group); ok {
				must(g.Link("kept"))
			}
		}
	})
}

func TestTinyHeadersAtTheEndOfASectorAreEditedSafely(t *testing.T) {
	for what, args := range map[string][]string{
		"no room for a null message":      {"earliest", "group", "17", "19"},
		"two messages become three":       {"earliest", "grown type", "25", "30"},
		"old continuation across sectors": {"earliest", "type", "25", "30"},
		"new continuation across sectors": {"v110", "type", "28", "30"},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			path, dir, disk := filepath.Join(t.TempDir(), name), t.TempDir(), vfs.NewRecorder()
			peer.Current(t).Run(t, makeTiny, append([]string{path}, args...)...)
			f := must(h5.Open(path, h5.ReadWrite(), h5.NoSync()))
			try(f.Remove("others"))
			var names []string
			for link, err := range f.Links(h5.ByName) {
				try(err)
				names = append(names, link.Name)
			}
			try(f.Close())
			disk.WriteFile(name, must(os.ReadFile(path)))
			start, f := disk.Len(), must(h5.Open(name, h5.Storage(disk), h5.ReadWrite()))
			names = slices.DeleteFunc(names, func(name string) bool { return !allowed(must(f.OpenObject(name)).SetAttr("a0", 0)) })
			if t.Logf("%d of 10 are edited", len(names)); len(names) < 6 {
				t.Fatal("too few")
			}
			try(f.Flush())
			for _, name := range names {
				o := must(f.OpenObject(name))
				for i := range 12 {
					try(o.SetAttr(fmt.Sprint("a", i), i))
				}
				if try(f.LinkObject(o, name+"alias")); args[1] == "group" {
					try(o.(*h5.Group).Symlink("/", "added"))
				}
			}
			try(f.Close())
			for n := start; n <= disk.Len(); n++ {
				image := disk.PowerCut(n, 1)
				if err := errors.Join(verifyTiny(name, names, h5.Storage(image)), verifyTiny(name, names, h5.Storage(disk.Kill(n)))); err != nil {
					t.Fatalf("after %d events: %v", n, err)
				}
				try(os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".h5")), must(image.ReadFile(name)), 0o600))
			}
			try(os.WriteFile(filepath.Join(dir, "last.h5"), must(disk.ReadFile(name)), 0o600))
			peer.Each(t, func(t *testing.T, python peer.Python) {
				python.Run(t, readAndEditTiny, append([]string{dir}, names...)...)
			})
			for _, path := range must(filepath.Glob(filepath.Join(dir, "*.h5"))) {
				try(verifyTiny(path, names))
			}
		})
	}
}
