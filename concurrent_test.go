package h5_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/h5/h5"
	"github.com/h5/h5/vfs"
)

// A large write stores its chunks before the strings that they point at.
func TestStringsReadDuringALargeWriteAreOldOrNew(t *testing.T) {
	const n, chunk = 1 << 15, 1 << 12
	var watching, busy atomic.Bool
	var d *h5.Dataset
	var reads []chan error
	f := must(h5.Create("f", h5.Storage(hookedFS{vfs.Memory(), func(write bool) error {
		if !write || !watching.Load() || busy.Swap(true) {
			return nil
		}
		defer busy.Store(false)
		for first := chunk - 1; first < n; first += chunk {
			done := make(chan error, 1)
			reads = append(reads, done)
			go func() { done <- errorOf(h5.Read[string](d, h5.At(stretch(first, 1)))) }()
		}
		time.Sleep(5 * time.Millisecond) // lets those that need not wait finish
		return nil
	}})))
	d = must(f.WriteDataset("d", slices.Repeat([]string{"old"}, n), h5.Chunks(chunk)))
	try(f.Flush())
	watching.Store(true)
	texts := slices.Repeat([]string{"new"}, n)
	try(d.Write(texts))
	watching.Store(false)
	for _, done := range reads {
		try(<-done)
	}
	assert(len(reads) > 0, "nothing was read meanwhile")
	assertEqual("afterwards", must(h5.Read[string](d)), texts)
	try(f.Close())
}

// watchedContext calls look whenever a transfer asks whether it may go on.
type watchedContext struct {
	context.Context
	look func()
}

func (c watchedContext) Err() error {
	c.look()
	return c.Context.Err()
}

func TestStoredRegionLeavesOutTheRowsOfAnAppendUnderWay(t *testing.T) {
	f := must(h5.Create("f", h5.Storage(vfs.Memory())))
	d := must(f.WriteDataset("d", countFrom(0, 3), h5.Chunks(8), h5.MaxShape(h5.Unlimited)))
	looks := 0
	must(d.Append(countFrom(3, 2), h5.Context(watchedContext{t.Context(), func() {
		looks++
		assertEqual("the stored region", must(h5.Read[int32](d, h5.At(must(d.StoredRegion())))), countFrom(0, 3))
	}})))
	assert(looks > 1, "no look came after the dataset had grown")
	try(f.Close())
}
