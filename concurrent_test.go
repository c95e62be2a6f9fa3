package h5_test

import (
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
