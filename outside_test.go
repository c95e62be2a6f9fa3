package h5_test

import (
	"bytes"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/vfs"
)

// saveNaming makes a file in which "link" and "virtual" both lead to the dataset "data" of another.
func saveNaming(path, other string, opts ...h5.FileOption) {
	f := must(h5.Create(path, opts...))
	try(f.LinkExternal(other, "/data", "link"))
	must(f.CreateDataset("virtual", dtype.Int32, []int{1}, h5.Virtual(h5.Source{File: other, Dataset: "data"})))
	try(f.Close())
}

// expectNamed checks the value that a file from saveNaming leads to; 0 means that it must be refused.
func expectNamed(f *h5.File, what string, want int32) {
	for _, name := range []string{"link", "virtual"} {
		got, err := readInts(f.Group, name)
		if want == 0 {
			assert(errors.Is(err, fs.ErrPermission) && strings.Contains(err.Error(), "AllowOutside"), "%s, %s: %v, %v", what, name, got, err)
		} else {
			assert(err == nil && got[0] == want, "%s, %s: %v, %v; want %d", what, name, got, err, want)
		}
	}
	try(f.Close())
}

func TestOtherFilesAreConfinedToTheDirectory(t *testing.T) {
	top := t.TempDir()
	inner := filepath.Join(top, "inner")
	if err := errors.Join(os.MkdirAll(filepath.Join(inner, "sub"), 0o700), os.Symlink(top, filepath.Join(inner, "up")),
		os.Symlink(filepath.Join(inner, "beside.h5"), filepath.Join(inner, "alias.h5"))); err != nil {
		t.Skip(err)
	}
	server := httptest.NewServer(http.FileServer(http.Dir(top)))
	defer server.Close()
	onRanks(t, 1, func(*comm.Comm) {
		saveData(filepath.Join(inner, "beside.h5"), []int32{1})
		saveData(filepath.Join(inner, "sub", "a b#.h5"), []int32{2})
		saveData(filepath.Join(top, "above.h5"), []int32{3})
		path, url := filepath.Join(inner, "main.h5"), server.URL+"/inner/main.h5"
		for _, c := range []struct {
			name                 string
			confined, widened    int32
			served, servedWidely int32 // -1: the server's own affair
		}{
			{"beside.h5", 1, 1, 1, 1},
			{"sub/a b#.h5", 2, 2, 2, 2},
			{"alias.h5", 1, 1, 1, 1},
			{filepath.Join(inner, "sub", "a b#.h5"), 2, 2, -1, -1},
			{"/no/such/folder/beside.h5", 1, 1, 1, 1},
			{`C:\data\beside.h5`, 1, 1, 1, 1},
			{"../above.h5", 0, 3, 0, 3},
			{"sub/../../above.h5", 0, 3, 0, 3},
			{"up/above.h5", 0, 3, -1, -1},
			{filepath.Join(top, "above.h5"), 0, 3, 0, -1},
			{server.URL + "/above.h5", 0, -1, 0, 3},
		} {
			saveNaming(path, c.name)
			check := func(want int32, path string, opts ...h5.FileOption) {
				if want >= 0 {
					expectNamed(must(h5.Open(path, opts...)), path+" naming "+c.name, want)
				}
			}
			check(c.confined, path)
			check(c.widened, path, h5.AllowOutside(top))
			check(c.served, url)
			check(c.servedWidely, url, h5.AllowOutside(server.URL))
		}
		saveNaming(path, "beside.h5")
		latest := filepath.Join(t.TempDir(), "latest.h5")
		try(os.Symlink(path, latest))
		expectNamed(must(h5.Open(latest)), "through a symbolic link", 1)
		data := must(os.ReadFile(path))
		expectNamed(must(h5.NewReader(bytes.NewReader(data), int64(len(data)))), "reader", 0)
		expectNamed(must(h5.NewReader(bytes.NewReader(data), int64(len(data)), h5.AllowOutside(inner))), "widened reader", 1)
	})
}

func TestOtherFilesComeFromTheSameStorage(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		memory := h5.Storage(vfs.Memory())
		saveData("run/beside.h5", []int32{1}, memory)
		saveData("above.h5", []int32{3}, memory)
		saveNaming("run/main.h5", "beside.h5", memory)
		expectNamed(must(h5.Open("run/main.h5", memory)), "beside", 1)
		saveNaming("run/main.h5", "../above.h5", memory)
		expectNamed(must(h5.Open("run/main.h5", memory)), "above", 0)
		expectNamed(must(h5.Open("run/main.h5", memory, h5.AllowOutside("."))), "allowed", 3)
	})
}

func TestExternalStorageIsConfined(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		const dir = "testdata/fixtures"
		data := must(os.ReadFile(dir + "/external_storage.h5"))
		for _, opts := range [][]h5.FileOption{nil, {h5.AllowOutside(dir)}} {
			f, stretches := must(h5.NewReader(bytes.NewReader(data), int64(len(data)), opts...)), 0
			for o, err := range f.Walk() {
				d := must(o, err).(*h5.Dataset)
				stretches += len(d.ExternalFiles())
				_, err := h5.Read[any](d)
				assert(opts == nil && errors.Is(err, fs.ErrPermission) || opts != nil && err == nil, "%s: %v", d.Path(), err)
			}
			assert(stretches >= 2, "%d stretches of external storage", stretches)
			try(f.Close())
		}
	})
}

func TestLinkedFilesAreSharedBoundedAndClosedWithTheirParent(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		dir := t.TempDir()
		saveData(filepath.Join(dir, "a.h5"), []int32{1})
		saveData(filepath.Join(dir, "b.h5"), []int32{2})
		f := must(h5.Create(filepath.Join(dir, "main.h5"), h5.WithLimits(h5.Limits{OpenFiles: 1})))
		for name, file := range map[string]string{"a": "a.h5", "again": "./a.h5", "b": "b.h5", "missing": "missing.h5"} {
			try(f.LinkExternal(file, "/", name))
		}
		try(f.LinkExternal("main.h5", "loop", "loop"))
		a, again := must(f.OpenDataset("a/data")), must(f.OpenDataset("again/data"))
		assert(a.File().Group == again.File().Group, "one file was opened twice")
		assert(errors.Is(a.Write([]int32{9}), fs.ErrPermission), "a linked file is writable")
		assert(!must(f.Exists("missing")), "a link to a missing file exists")
		for _, name := range []string{"loop", "b"} {
			_, err := f.OpenObject(name)
			assert(errors.Is(err, h5.ErrLimit), "%s: %v", name, err)
		}
		try(a.File().Close())
		b := must(f.OpenDataset("b/data"))
		assertEqual("b", must(h5.Read[int32](b)), []int32{2})
		try(f.Close())
		_, err := h5.Read[int32](b)
		assert(errors.Is(err, fs.ErrClosed), "after the parent's Close: %v", err)
	})
}

func TestReferencesLeadIntoOtherFiles(t *testing.T) {
	onRanks(t, 1, func(*comm.Comm) {
		f, followed := must(h5.Open("testdata/fixtures/references_v112.h5")), 0
		for _, ref := range must(h5.Read[dtype.Ref](must(f.OpenDataset("any")))) {
			if ref.File != "" {
				o := must(f.Deref(ref))
				assert(filepath.Base(o.File().Name()) == ref.File, "%v leads into %s", ref, o.File().Name())
				followed++
			}
		}
		assert(followed == 3, "%d references into other files", followed)
		try(f.Close())
	})
}
