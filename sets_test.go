package h5_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/peer"
)

const makeSets = `
import ctypes, os, sys, h5py
os.chdir(sys.argv[1])
for version, low in (("earliest", h5py.h5f.LIBVER_EARLIEST), ("v110", h5py.h5f.LIBVER_V110)):
    multi = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    multi.set_libver_bounds(low, h5py.h5f.LIBVER_V110)
    assert ctypes.CDLL(h5py.h5p.__file__).H5Pset_fapl_multi(ctypes.c_int64(multi.id), None, None, None, None, 1) >= 0
    for f in (
        h5py.File(version + "-family%d", "w", "family", (version, "v110"), memb_size=4096),
        h5py.File(version + "-single%d", "w", "family", (version, "v110"), memb_size=1 << 20),
        h5py.File(version + "-split", "w", "split", (version, "v110")),
        h5py.File(h5py.h5f.create(f"{version}-multi".encode(), fapl=multi)),
    ):
        with f:
            f["d"] = range(3000)
`

func TestSetsOfFilesAreNamedForWhatTheyAre(t *testing.T) {
	dir := t.TempDir()
	peer.Current(t).Run(t, makeSets, dir)
	for _, version := range []string{"earliest", "v110"} {
		for name, kind := range map[string]string{"-family0": "a family", "-split-m.h5": "split or multi", "-multi-s.h5": "split or multi"} {
			assertFails(errorOf(h5.Open(filepath.Join(dir, version+name))), errors.ErrUnsupported, kind, "h5repack")
		}
		f := must(h5.Open(filepath.Join(dir, version+"-single0")))
		assertEqual("a family of one", must(h5.Read[int32](must(f.OpenDataset("d")))), countFrom(0, 3000))
		try(f.Close())
	}
}
