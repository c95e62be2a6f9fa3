package vfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func mustOpen(t testing.TB, storage FS, path string, mode Mode) File {
	t.Helper()
	f, err := storage.Open(path, mode)
	check(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(b)
	return b
}

// readsLike compares one read with the same read of a model.
func readsLike(t testing.TB, f File, model []byte, offset, n int) {
	t.Helper()
	got, want := bytes.Repeat([]byte{0xee}, n), model[min(offset, len(model)):min(offset+n, len(model))]
	count, err := f.ReadAt(got, int64(offset))
	if !bytes.Equal(got[:count], want) || (err != nil) != (len(want) < n) || err != nil && !errors.Is(err, io.EOF) {
		t.Errorf("read of %d at %d gave %d bytes (want %d), equal: %t, error: %v", n, offset, count, len(want), bytes.Equal(got[:count], want), err)
	}
}

func eachWritable(t *testing.T, fn func(t *testing.T, storage FS, path string)) {
	for name, storage := range map[string]FS{"os": OS(), "memory": Memory(), "recorder": NewRecorder(), "faulty": NewFaulty(OS())} {
		t.Run(name, func(t *testing.T) { fn(t, storage, filepath.Join(t.TempDir(), "f")) })
	}
}

func TestFilesBehaveLikeByteSlices(t *testing.T) {
	eachWritable(t, func(t *testing.T, storage FS, path string) {
		f, r := mustOpen(t, storage, path, CreateNew), rand.New(rand.NewPCG(1, 1))
		var model []byte
		for range 300 {
			offset, data := r.IntN(100_000), noise(1+r.IntN(40_000))
			model = append(model, make([]byte, max(offset-len(model), 0))...)
			if r.IntN(3) == 0 {
				check(t, f.Truncate(int64(offset)))
				model = model[:offset]
			} else {
				check(t, errorOf(f.WriteAt(data, int64(offset))))
				model = append(model, data[copy(model[offset:], data):]...)
			}
			readsLike(t, f, model, r.IntN(100_000), r.IntN(60_000))
			if size, err := f.Size(); size != int64(len(model)) {
				t.Fatalf("size %d, want %d: %v", size, len(model), err)
			}
		}
		check(t, errors.Join(f.Sync(), storage.SyncDir(path), f.Close()))
		wantError(t, "read after Close", errorOf(f.ReadAt(make([]byte, 1), 0)), fs.ErrClosed)
		wantError(t, "sync after Close", f.Sync(), fs.ErrClosed)
	})
}

func TestReplacingAFileLeavesItsReadersAlone(t *testing.T) {
	eachWritable(t, func(t *testing.T, storage FS, path string) {
		wantError(t, "missing", errorOf(storage.Open(path, ReadWrite)), fs.ErrNotExist)
		for _, name := range []string{path, path + ".new"} {
			check(t, errorOf(mustOpen(t, storage, name, CreateNew).WriteAt([]byte(name), 0)))
		}
		wantError(t, "existing", errorOf(storage.Open(path, CreateNew)), fs.ErrExist)
		old := mustOpen(t, storage, path, ReadOnly)
		if errorOf(old.WriteAt([]byte("x"), 0)) == nil {
			t.Error("wrote through a read-only handle")
		}
		check(t, storage.Rename(path+".new", path))
		readsLike(t, old, []byte(path), 0, 1000)
		readsLike(t, mustOpen(t, storage, path, ReadOnly), []byte(path+".new"), 0, 1000)
		wantError(t, "old name", storage.Remove(path+".new"), fs.ErrNotExist)
	})
}

func TestOneWriterAndAnyReaders(t *testing.T) {
	eachWritable(t, func(t *testing.T, storage FS, path string) {
		first, second := mustOpen(t, storage, path, CreateNew), mustOpen(t, storage, path, ReadWrite)
		writer := first.(Locker)
		check(t, writer.LockWriter())
		wantError(t, "second writer", second.(Locker).LockWriter(), ErrLocked)
		reader := mustOpen(t, storage, path, ReadOnly)
		check(t, reader.(Locker).LockReader())
		if writer.Alone() {
			t.Error("alone beside a reader")
		}
		check(t, reader.Close())
		if kindOfPath(path) == localFS && !writer.Alone() {
			t.Error("not alone after the reader left")
		}
		wantError(t, "second writer after probes", second.(Locker).LockWriter(), ErrLocked)
		check(t, first.Close())
		check(t, second.(Locker).LockWriter())
	})
}

func TestFaultyFailsExactlyTheChosenCall(t *testing.T) {
	run := func(storage FS) []error {
		f, err := storage.Open("a", CreateNew)
		if err != nil {
			return []error{err}
		}
		p := []byte("x")
		return []error{
			nil, f.Truncate(1), errorOf(f.WriteAt(p, 0)), errorOf(f.Size()), f.Sync(), errorOf(f.ReadAt(p, 0)), f.Close(),
			storage.Rename("a", "a"), storage.SyncDir("a"), storage.Remove("a"),
		}
	}
	counter := NewFaulty(Memory())
	if results := run(counter); errors.Join(results...) != nil || counter.Calls() != len(results) {
		t.Fatalf("%d calls gave %v", counter.Calls(), results)
	}
	for n := range counter.Calls() {
		faulty := NewFaulty(Memory())
		faulty.FailAt(n + 1)
		results := run(faulty)
		wantError(t, "the chosen call", results[n], ErrInjected)
		check(t, errors.Join(slices.Delete(results, n, n+1)...))
	}
}

func TestAFullDiskCutsWritesShort(t *testing.T) {
	faulty := NewFaulty(Memory())
	faulty.FullAt(600)
	f := mustOpen(t, faulty, "f", CreateNew)
	wantError(t, "crossing", errorOf(f.WriteAt([]byte("abcdef"), 509)), syscall.ENOSPC)
	wantError(t, "beyond", errorOf(f.WriteAt([]byte("x"), 550)), syscall.ENOSPC)
	check(t, errorOf(f.WriteAt([]byte("AB"), 507)))
	readsLike(t, f, append(make([]byte, 507), "ABabc"...), 0, 1000)
}

func TestCrashesLoseOnlyWhatWasNotSynced(t *testing.T) {
	disk := NewRecorder()
	sectors := func(letters string) (b []byte) {
		for _, letter := range []byte(letters) {
			b = append(b, bytes.Repeat([]byte{letter}, 512)...)
		}
		return b
	}
	disk.WriteFile("f", sectors("aa"))
	f, start := mustOpen(t, disk, "f", ReadWrite), disk.Len()
	check(t, errors.Join(errorOf(f.WriteAt(sectors("bbb"), 0)), errorOf(f.WriteAt(sectors("c"), 0))))
	for i, want := range []string{"aa", "bbb", "cbb"} {
		readsLike(t, mustOpen(t, disk.Kill(start+i), "f", ReadOnly), sectors(want), 0, 2000)
	}
	outcomes := func(want int) {
		t.Helper()
		seen := map[string]bool{}
		for seed := range uint64(2000) {
			image, err := disk.PowerCut(disk.Len(), seed).ReadFile("f")
			check(t, err)
			seen[string(image)] = true
		}
		if len(seen) != want {
			t.Errorf("%d different images, want %d", len(seen), want)
		}
	}
	outcomes(3 * 2 * 3) // a, b or c; a or b; absent, zeros or b
	check(t, f.Sync())
	outcomes(1)
	mustOpen(t, disk, "g", CreateNew)
	check(t, disk.Rename("g", "f"))
	outcomes(2)
	check(t, disk.SyncDir("f"))
	outcomes(1)
}
