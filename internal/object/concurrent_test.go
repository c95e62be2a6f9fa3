package object

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/vfs"
)

func TestNoEditIsLostAmongReadersAndEviction(t *testing.T) {
	const workers, edits = 4, 50
	g := inMemory(t)
	g.cacheLimit = 2000
	var refs [20]Ref
	for i := range refs {
		refs[i] = link(must(g.Root()), fmt.Sprint(i), g.NewGroup()).Ref()
	}
	flush(g)
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for i := range edits {
				check(must(refs[i/5].Node()).SetAttr(bytesAttr(fmt.Sprint(w, i), 1, 1)))
				must(walk(g, readEverything))
			}
		})
	}
	wg.Wait()
	flush(g)
	total := 0
	for i := range refs {
		total += len(must(must(refs[i].Node()).Attrs(ByName)))
	}
	if total != workers*edits {
		t.Errorf("%d attributes, want %d", total, workers*edits)
	}
}

// torn spoils the first reads of the root's anchor.
type torn struct {
	vfs.File
	reads int
	vary  bool
}

func (f *torn) ReadAt(p []byte, off int64) (int, error) {
	n, err := f.File.ReadAt(p, off)
	if off == store.AnchorSize && f.reads > 0 {
		if p[100] = 1; f.vary {
			p[100] = byte(f.reads)
		}
		f.reads--
	}
	return n, err
}

func TestHeaderIsRereadOnlyWhileItChanges(t *testing.T) {
	memory := vfs.Memory()
	finish(open(t, store.Options{FS: memory, Path: "f", Mode: store.Create}))
	for vary, want := range map[bool]error{true: nil, false: errs.ErrCorrupt} {
		file := &torn{File: must(memory.Open("f", vfs.ReadOnly)), reads: 5, vary: vary}
		if _, err := open(t, store.Options{File: file}).Root(); !errors.Is(err, want) {
			t.Errorf("changing: %v; got %v, want %v", vary, err, want)
		}
	}
}
