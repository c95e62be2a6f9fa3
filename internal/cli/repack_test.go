package cli

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5/internal/mpitest"
	"github.com/h5/h5/internal/peer"
)

func succeed(t *testing.T, args ...string) (stdout string) {
	t.Helper()
	status, stdout, stderr := invoke(t.Context(), args...)
	if status != 0 {
		t.Errorf("h5 %s: status %d\n%.2000s%.2000s", strings.Join(args, " "), status, stdout, stderr)
	}
	return stdout
}

// sameForLibhdf5 holds each copy to whatever libhdf5 can tell of its original.
const sameForLibhdf5 = `
import sys, h5py, numpy as np

def plain(f, value):
    if isinstance(value, h5py.Reference):
        region = value and isinstance(value, h5py.RegionReference) and f[value][value].tolist()
        return value and (h5py.h5o.get_info(f[value].id).type, region) or None
    if isinstance(value, (np.ndarray, np.void)) and value.dtype.hasobject:
        return [plain(f, item) for item in value.reshape(-1).tolist()]
    if isinstance(value, (list, tuple)):
        return [plain(f, item) for item in value]
    return repr(value.tolist() if hasattr(value, "tolist") else value)

def facts(f, o, kept):
    yield "count", lambda: h5py.h5o.get_info(o.id).rc
    yield "comment", lambda: f.id.get_comment(o.name.encode() if isinstance(o.name, str) else o.name)
    yield "attributes", lambda: list(o.attrs)
    for name in list(o.attrs)[:40]:
        yield name, lambda: (plain(f, o.attrs[name]), o.attrs.get_id(name).get_type().committed())
    if isinstance(o, h5py.Group):
        yield "links", lambda: list(o)
        yield "user block", lambda: open(f.filename, "rb").read(f.userblock_size)
    elif isinstance(o, h5py.Dataset):
        yield "shape", lambda: (o.shape, o.maxshape, o.id.get_type().committed())
        yield "scales", lambda: [[s.name for s in axis.values()] for axis in o.dims] if o.shape else None
        if o.size and o.size < 1e5:
            yield "values", lambda: plain(f, o[()])
        if not o.dtype.hasobject:  # which crash old versions of h5py
            yield "fill", lambda: plain(f, o.fillvalue)
        if kept:
            yield "storage", lambda: (o.id.get_create_plist().get_layout(), o.chunks, o.external)
            yield "chunks", lambda: o.dtype.hasobject or (o._filters, o.id.get_storage_size())

def describe(name, kept):
    found = {}
    with h5py.File(name) as f:
        paths = ["/"]
        f.visit(paths.append)
        for path in paths[:300]:
            try:
                for what, get in facts(f, f[path], kept):
                    try:
                        found[path, what] = get()
                    except Exception:
                        pass
            except Exception:
                pass
    return found

compared, kept = 0, sys.argv[1] == "kept"
for original, copy in zip(sys.argv[2::2], sys.argv[3::2]):
    try:
        want = describe(original, kept)
    except (OSError, RuntimeError, KeyError):
        continue
    got = describe(copy, kept)
    compared += len(want)
    for key, value in want.items():
        if got.get(key, "unreadable") != value:
            print(original, key, str(got.get(key, "unreadable"))[:150], "want", str(value)[:150])
assert compared > 1000, compared
`

func TestRepackKeepsEveryFixture(t *testing.T) {
	dir := t.TempDir()
	noError(t, os.CopyFS(dir, os.DirFS(fixtureFolder)))
	names, err := filepath.Glob(filepath.Join(dir, "*.h5"))
	noError(t, err)
	kept, changed := []string{"kept"}, []string{"changed"}
	for _, in := range names {
		same, other := in+".same", in+".other"
		succeed(t, "repack", in, same)
		kept = append(kept, in, same)
		outputs := []string{same}
		if !strings.Contains(in, "unknown_filter") {
			succeed(t, "repack", "--ranks", "3", "--compress", "shuffle,gzip:1", "--chunks", "3,2", in, other)
			outputs, changed = append(outputs, other), append(changed, in, other)
		}
		_, want, _ := invoke(t.Context(), "dump", "--json", "--limit", "100000", in)
		for _, out := range outputs {
			succeed(t, "check", out)
			if _, got, _ := invoke(t.Context(), "dump", "--json", "--limit", "100000", out); got != want {
				if d := jsonDifference(jsonLines(t, []byte(got)), jsonLines(t, []byte(want))); d != "" {
					t.Errorf("%s: %s", filepath.Base(out), d)
				}
			}
		}
	}
	peer.Each(t, func(t *testing.T, python peer.Python) {
		t.Parallel()
		for _, args := range [][]string{kept, changed} {
			if out := python.Run(t, sameForLibhdf5, args...); len(out) > 0 {
				t.Errorf("%s:\n%s", args[0], strings.ReplaceAll(string(out), dir, ""))
			}
		}
	})
}

func TestRepackedNetCDFKeepsItsDimensionsAndGrows(t *testing.T) {
	python, dir := peer.Current(t), t.TempDir()
	in, out, part := filepath.Join(dir, "in.nc"), filepath.Join(dir, "out.nc"), filepath.Join(dir, "part.nc")
	python.Run(t, `
import sys, netCDF4
with netCDF4.Dataset(sys.argv[1], "w") as f:
    f.createDimension("time", None), f.createDimension("x", 300)
    f.createVariable("x", "f4", ("x",))[:] = range(300)
    for name in "v", "u":
        f.createVariable(name, "i4", ("time", "x"))[:2] = [range(300), range(1, 301)]
    f.createGroup("g").createVariable("w", str, ("time",))[0] = "text"
`, in)
	succeed(t, "repack", "--ranks", "2", "--compress", "gzip", in, out)
	succeed(t, "repack", "--exclude", "v", in, part)
	python.Run(t, `
import sys, h5py, netCDF4
for name, variables in (sys.argv[1], ["x", "v", "u"]), (sys.argv[2], ["x", "u"]):
    with netCDF4.Dataset(name, "a") as f:
        assert list(f.variables) == variables and f["u"].dimensions == ("time", "x"), f
        f["u"][2] = range(2, 302)
    with netCDF4.Dataset(name) as f:
        assert f["u"][:, 5].tolist() == [5, 6, 7] and f["g/w"][0] == "text" and f["g/w"].dimensions == ("time",)
    with h5py.File(name) as f:
        assert [f[ref].name[1:] for ref, _ in f["x"].attrs["REFERENCE_LIST"]] == variables[1:]
`, out, part)
	succeed(t, "check", out)
}

func TestInterruptedRepackLeavesNothing(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	for _, ranks := range []string{"1", "3"} {
		dir := t.TempDir()
		status, _, said := invoke(ctx, "repack", "--ranks", ranks, filepath.Join(fixtureFolder, "filters.h5"), filepath.Join(dir, "out.h5"))
		if left, _ := os.ReadDir(dir); status != 1 || said != "h5: interrupted\n" || len(left) > 0 {
			t.Errorf("%s ranks: status %d, %q, and %v is left", ranks, status, said, left)
		}
	}
}

func TestRepackUnderMPI(t *testing.T) {
	program, err := exec.LookPath("h5") // the test binary, under that name
	noError(t, err)
	mpitest.On(t, func(t *testing.T, on mpitest.Runtime) {
		in, out := filepath.Join(fixtureFolder, "layouts_v110.h5"), filepath.Join(t.TempDir(), "out.h5")
		result := on.Exec(t, 3, program, "repack", "-v", "--compress", "gzip", in, out)
		for rank := range 3 {
			if said := fmt.Sprintf("rank %d copied ", rank); result.Failed || !strings.Contains(result.Output, said) ||
				strings.Contains(result.Output, said+"0 B") {
				t.Fatal(result.Output)
			}
		}
		succeed(t, "check", out)
		succeed(t, "diff", in, out)
	}, mpitest.MPICH, mpitest.OpenMPI5)
}

func TestCheckAndRepackFailOnTheCorpusOnlyWhereLibhdf5Does(t *testing.T) {
	corpus, python, out := peer.Corpus(t), peer.Current(t), filepath.Join(t.TempDir(), "out.h5")
	var faulty []string
	noError(t, filepath.WalkDir(corpus+"/", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if data, err := os.ReadFile(name); err != nil || !bytes.Contains(data, []byte("\x89HDF\r\n\x1a\n")) {
			return err
		}
		if status, report, _ := invoke(t.Context(), "check", name); status != 0 {
			path, _, _ := strings.Cut(report, ": ")
			faulty = append(faulty, name, "/"+strings.TrimPrefix(path, "/"))
			return nil
		}
		succeed(t, "repack", name, out)
		succeed(t, "check", out)
		return os.Remove(out)
	}))
	if readable := python.Run(t, readableByLibhdf5, faulty...); len(readable) > 0 {
		t.Errorf("h5 check finds fault with what libhdf5 reads:\n%s", readable)
	}
}
