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

const makeMany = `
import sys, h5py, numpy as np
with h5py.File(sys.argv[1], "w", libver=(sys.argv[2], "v110")) as f:
    for i in range(300):
        f.create_group(f"g{i}", track_order=i % 5 == 0)["kept"] = h5py.SoftLink("/")
        d = f.create_dataset(f"d{i}", data=np.arange(3), maxshape=(None,), chunks=(2,))
        for j in range(i % 4):
            d.attrs[f"a{j}"] = np.arange(i % 9)
            if i % 3 == 0:
                f[f"g{i}"].attrs[f"a{j}"] = j
`

const readAndEditMany = `
import glob, sys, h5py, numpy as np
for path in glob.glob(glob.escape(sys.argv[1]) + "/*.h5"):
    with h5py.File(path, "r+") as f:
        for name, o in f.items():
            assert o.attrs.get("text", "edited") == "edited", (path, name)
            o.attrs["peer"] = np.arange(20)
            if isinstance(o, h5py.Group):
                assert "kept" in list(o), (path, name)
                o["peer"] = h5py.SoftLink("/")
            else:
                assert len(o) >= 3 and np.array_equal(o[:], np.arange(len(o))), (path, name)
                o.resize(len(o) + 1, axis=0)
                o[-1] = len(o) - 1
`

// keepStraddlers removes every object but those whose header starts just before the end of a sector.
func keepStraddlers(path string) (kept []string) {
	f := must(h5.Open(path, h5.ReadWrite(), h5.NoSync()))
	for link, err := range f.Links(h5.ByName) {
		if try(err); link.Ref.Addr%512 > 512-33 {
			kept = append(kept, link.Name)
		} else {
			try(f.Remove(link.Name))
		}
	}
	try(f.Close())
	return kept
}

func editStraddler(o h5.Object, round int) error {
	if err := o.SetAttr("text", "edited"); err != nil {
		return err
	}
	if d, ok := o.(*h5.Dataset); ok {
		_, err := d.Append([]int{d.Len()})
		return err
	}
	if round == 0 {
		return nil
	}
	return o.(*h5.Group).Symlink("/", "added")
}

func verifyStraddlers(path string, names []string, opts ...h5.FileOption) error {
	return caught(func() {
		f := must(h5.Open(path, opts...))
		defer release(f)
		try(errors.Join(slices.Collect(f.Check())...))
		for _, name := range names {
			switch o := must(f.OpenObject(name)).(type) {
			case *h5.Group:
				must(o.Link("kept"))
			case *h5.Dataset:
				values := must(h5.Read[int](o))
				assert(len(values) >= 3 && slices.IsSorted(values) && values[len(values)-1] == len(values)-1, "%s is %v", name, values)
			}
		}
	})
}

func TestHeadersThatStraddleSectorsAreEditedSafely(t *testing.T) {
	peer.Each(t, func(t *testing.T, python peer.Python) {
		t.Parallel()
		for _, version := range []string{"earliest", "v108", "v110"} {
			path, dir, disk := filepath.Join(t.TempDir(), name), t.TempDir(), vfs.NewRecorder()
			python.Run(t, makeMany, path, version)
			names, refused := keepStraddlers(path), 0
			disk.WriteFile(name, must(os.ReadFile(path)))
			start, f := disk.Len(), must(h5.Open(name, h5.Storage(disk), h5.ReadWrite()))
			for round := range 2 {
				for _, name := range names {
					if !allowed(editStraddler(must(f.OpenObject(name)), round)) && round == 0 {
						refused++
					}
				}
				try(f.Flush())
			}
			try(f.Close())
			if t.Logf("%s: %d of %d refused", version, refused, len(names)); refused*8 > len(names) || len(names) == 0 {
				t.Error("too few were edited")
			}
			for n := start; n <= disk.Len(); n++ {
				image := disk.PowerCut(n, 1)
				if err := errors.Join(verifyStraddlers(name, names, h5.Storage(image)), verifyStraddlers(name, names, h5.Storage(disk.Kill(n)))); err != nil {
					t.Fatalf("%s, after %d events: %v", version, n, err)
				}
				if (disk.Len()-n)%max(24/scaled(2), 1) == 0 {
					try(os.WriteFile(filepath.Join(dir, fmt.Sprint(n, ".h5")), must(image.ReadFile(name)), 0o600))
				}
			}
			python.Run(t, readAndEditMany, dir)
			for _, path := range must(filepath.Glob(filepath.Join(dir, "*.h5"))) {
				try(verifyStraddlers(path, names))
			}
		}
	})
}
