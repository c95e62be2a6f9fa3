package crashtest

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/peer"
	"github.com/h5/h5/vfs"
)

//go:embed testdata/peer.py
var peerScript string

func idOf(o h5.Object) int {
	if o.Ref() == o.File().Ref() {
		return 0
	}
	return must(h5.ReadAttr[int](o, idAttr))
}

func readAll[T any](n int, read func(any) error) []T {
	values := make([]T, n)
	try(read(values))
	return values
}

func digestOf(f *h5.File, t dtype.Type, n int, read func(any) error) string {
	switch t.(type) {
	case dtype.Text:
		return digest(readAll[string](n, read))
	case *dtype.Sequence:
		return digest(readAll[[]int32](n, read))
	case *dtype.Compound:
		return digest(readAll[record](n, read))
	case dtype.Reference:
		return digest(mapped(readAll[dtype.Ref](n, read), func(ref dtype.Ref) int32 {
			if ref.Addr == 0 {
				return 0
			}
			return int32(idOf(must(f.Deref(ref)))) + 1
		}))
	}
	return digest(readAll[int32](n, read))
}

// add enters o, and all below it, and returns its number.
func (v view) add(o h5.Object) int {
	id := idOf(o)
	if _, known := v[id]; known {
		return id
	}
	seen := objectView{Attrs: map[string]string{}, Links: map[string]string{}}
	v[id] = seen
	for a, err := range o.Attrs(h5.ByName) {
		if try(err); a.Name != idAttr {
			seen.Attrs[a.Name] = digestOf(o.File(), a.Type, a.Len(), a.Read)
		}
	}
	switch o := o.(type) {
	case *h5.Dataset:
		seen.Shape = o.Shape()
		seen.Digest = digestOf(o.File(), o.Type(), o.Len(), func(buf any) error { return o.Read(buf) })
		v[id] = seen
	case *h5.Group:
		for link, err := range o.Links(h5.ByName) {
			switch try(err); link.Kind {
			case h5.HardLink:
				seen.Links[link.Name] = hardLink(v.add(must(o.OpenObject(link.Name))))
			case h5.SoftLink:
				seen.Links[link.Name] = "soft " + link.Target
			default:
				seen.Links[link.Name] = "external " + link.File + " " + link.Target
			}
		}
	}
	return id
}

// observe checks a file and reads all of it.
func observe(path string, opts ...h5.FileOption) (view, error) {
	v := view{}
	return v, caught(func() {
		f := must(h5.Open(path, opts...))
		defer release(f)
		try(errors.Join(slices.Collect(f.Check())...))
		v.add(f.Group)
	})
}

// exhibit is a file that has to lie between two states.
type exhibit struct {
	what, path    string
	before, after view
}

// exhibit is for a file of which at least the first done commits, one or more, have returned.
func (h *history) exhibit(what, path string, done int) exhibit {
	return exhibit{what, path, h.states[done-1], h.states[min(done, len(h.states)-1)]}
}

func (e exhibit) verify(opts ...h5.FileOption) error {
	got, err := observe(e.path, opts...)
	if err == nil {
		err = got.between(e.before, e.after)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e.what, err)
	}
	return nil
}

// court has h5 judge files at once, and libhdf5 all of them together.
type court struct {
	t        *testing.T
	dir      string
	exhibits []exhibit
	seed     maphash.Seed
	known    map[uint64]string // the path of an image, by its hash
	failures int
}

func newCourt(t *testing.T) *court {
	return &court{t: t, dir: t.TempDir(), seed: maphash.MakeSeed(), known: map[uint64]string{}}
}

func (c *court) fail(err error) {
	c.t.Helper()
	c.t.Error(err)
	if c.failures++; c.failures == 5 {
		c.t.FailNow()
	}
}

func (c *court) admit(e exhibit, opts ...h5.FileOption) {
	c.t.Helper()
	if err := e.verify(opts...); err != nil {
		c.fail(err)
	} else {
		c.exhibits = append(c.exhibits, e)
	}
}

// admitImage is admit for a file in memory.
func (c *court) admitImage(e exhibit, disk *vfs.MemFS) {
	c.t.Helper()
	if err := e.verify(h5.Storage(disk)); err != nil {
		c.fail(err)
		return
	}
	image := must(disk.ReadFile(e.path))
	hash := maphash.Bytes(c.seed, image)
	if c.known[hash] == "" {
		c.known[hash] = filepath.Join(c.dir, fmt.Sprint(len(c.known), ".h5"))
		try(os.WriteFile(c.known[hash], bytes.TrimRight(image, "\x00"), 0o600))
		try(os.Truncate(c.known[hash], int64(len(image))))
	}
	e.path = c.known[hash]
	c.exhibits = append(c.exhibits, e)
}

// callPeer runs a command of testdata/peer.py.
func callPeer(t *testing.T, python peer.Python, command string, input, output any) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.json")
	try(os.WriteFile(path, must(json.Marshal(input)), 0o600))
	try(json.Unmarshal(python.Run(t, peerScript, command, path), output))
}

// adjourn has both versions of libhdf5 read every exhibit.
func (c *court) adjourn() {
	peer.Each(c.t, func(t *testing.T, python peer.Python) {
		t.Parallel()
		c.ask(t, python)
	})
}

func (c *court) ask(t *testing.T, python peer.Python) {
	var views map[string]struct {
		View  view
		Error string
	}
	callPeer(t, python, "observe", mapped(c.exhibits, func(e exhibit) string { return e.path }), &views)
	failures := 0
	for _, e := range c.exhibits {
		err := views[e.path].View.between(e.before, e.after)
		if text := views[e.path].Error; text != "" {
			err = errors.New(text)
		}
		if err != nil {
			if failures++; failures <= 3 {
				t.Errorf("%s: %v", e.what, err)
			}
		}
	}
	t.Logf("%d files, %d of them different, %d wrong", len(c.exhibits), len(views), failures)
}
