package robusttest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/cli"
	"github.com/h5/h5/vfs"
)

// wrapped is the operating system's storage with its files changed.
type wrapped struct {
	vfs.FS
	wrap func(vfs.File) vfs.File
}

func (w wrapped) Open(path string, mode vfs.Mode) (vfs.File, error) {
	f, err := w.FS.Open(path, mode)
	if err != nil {
		return nil, err
	}
	return w.wrap(f), nil
}

// stingy returns a storage that writes no more than most bytes in a call.
func stingy(most int) vfs.FS {
	return wrapped{vfs.OS(), func(f vfs.File) vfs.File { return shortWriter{f, most} }}
}

type shortWriter struct {
	vfs.File
	most int
}

func (s shortWriter) WriteAt(p []byte, at int64) (int, error) {
	return s.File.WriteAt(p[:min(len(p), s.most)], at)
}

// lacking is a file that has only the capabilities that are set, and answers as the operating
// system's does on a file system without the others.
type lacking struct {
	vfs.File
	locks, mmap, fallocate bool
}

func (l lacking) fs() vfs.FS {
	return wrapped{vfs.OS(), func(f vfs.File) vfs.File { return lacking{f, l.locks, l.mmap, l.fallocate} }}
}

func (l lacking) LockReader() error { return l.lock(vfs.Locker.LockReader) }
func (l lacking) LockWriter() error { return l.lock(vfs.Locker.LockWriter) }
func (l lacking) Alone() bool       { return l.locks && l.File.(vfs.Locker).Alone() }

func (l lacking) lock(take func(vfs.Locker) error) error {
	if !l.locks {
		return nil
	}
	return take(l.File.(vfs.Locker))
}

func (l lacking) Map(length int) ([]byte, error) {
	if !l.mmap {
		return nil, errors.ErrUnsupported
	}
	return l.File.(vfs.Mapper).Map(length)
}

func (l lacking) Allocate(offset, length int64) error {
	if !l.fallocate {
		return errors.ErrUnsupported
	}
	return l.File.(vfs.Mapper).Allocate(offset, length)
}

// lifeCycle creates a file, replaces it, edits it and follows it with a reader.
func lifeCycle(t *testing.T, path string, storage h5.FileOption) {
	const each = 300_000 // enough for mapped writes
	for ranks := 1; ranks <= 2; ranks++ {
		onRanks(t, ranks, func(c *comm.Comm) {
			f, start := must(h5.Create(path, h5.Parallel(c), storage, h5.NoSync())), c.Rank()*each
			try(must(f.CreateDataset("plain", dtype.Int32, []int{ranks * each})).Write(ramp(start, each), span(start, each)))
			must(f.WriteDataset("journal é", ramp(0, 10), h5.MaxShape(h5.Unlimited), h5.Filters(filter.Zstd(1))))
			try(f.Close())
		})
	}
	reader, writer := sound(t, path, storage), must(h5.Open(path, h5.ReadWrite(), storage))
	holds(reader, "plain", ramp(0, 2*each))
	must(must(writer.OpenDataset("journal é")).Append(ramp(10, 10)))
	try(writer.Remove("plain"))
	try(writer.Flush())
	must(writer.WriteDataset("other", ramp(7, 2*each)))
	try(writer.Close())
	holds(reader, "plain", ramp(0, 2*each)) // its space was not reused under the reader
	try(reader.Refresh())
	holds(reader, "journal é", ramp(0, 20))
	holds(sound(t, path, storage), "other", ramp(7, 2*each))
}

func command(t *testing.T, args ...string) int {
	return cli.Run(t.Context(), args, io.Discard, io.Discard)
}

func TestAnyPathAndFileSystemWorks(t *testing.T) {
	for _, name := range []string{"with spaces.h5", "données 数据 🌊.h5", "100%b #1 [a]&'.h5"} {
		run(t, name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), name+".d")
			try(os.Mkdir(dir, 0o700))
			path := filepath.Join(dir, name)
			lifeCycle(t, path, nil)
			f := must(h5.Create(filepath.Join(dir, "index.h5")))
			try(f.LinkExternal(name, "/journal é", "link"))
			holds(f, "link", ramp(0, 20))
			try(f.Close())
			assert(command(t, "repack", path, path+" 2") == 0 && command(t, "diff", path, path+" 2") == 0, "the copy differs")
		})
	}
	for name, has := range map[string]lacking{
		"no locks": {mmap: true, fallocate: true}, "no mmap": {locks: true, fallocate: true},
		"no fallocate": {locks: true, mmap: true}, "none of them": {},
	} {
		run(t, name, func(t *testing.T) { lifeCycle(t, filepath.Join(t.TempDir(), "f.h5"), h5.Storage(has.fs())) })
	}
	run(t, "short writes", func(t *testing.T) { lifeCycle(t, filepath.Join(t.TempDir(), "f.h5"), h5.Storage(stingy(4093))) })
	if runtime.GOOS == "windows" { // links need a privilege there, and folders have no mode
		return
	}
	run(t, "symbolic links", func(t *testing.T) {
		dir, elsewhere := t.TempDir(), t.TempDir()
		try(os.Symlink(elsewhere, filepath.Join(dir, "folder")))
		try(os.Symlink("folder/target.h5", filepath.Join(dir, "link.h5")))
		lifeCycle(t, filepath.Join(dir, "link.h5"), nil)
		must(os.Readlink(filepath.Join(dir, "link.h5")))
		holds(sound(t, filepath.Join(elsewhere, "target.h5")), "journal é", ramp(0, 20))
	})
	run(t, "a read-only folder", func(t *testing.T) {
		dir := t.TempDir()
		path := filepath.Join(dir, "f.h5")
		try(os.WriteFile(path, sample(), 0o600))
		try(os.Chmod(dir, 0o500))
		defer func() { try(os.Chmod(dir, 0o700)) }()
		before := must(os.Stat(dir)).ModTime()
		assert(command(t, "check", path) == 0 && command(t, "dump", path) == 0, "it cannot be read")
		f := must(h5.Open(path, h5.ReadWrite()))
		must(must(f.OpenDataset("g/d")).Append(ramp(4, 4)))
		try(f.Close())
		assert(must(os.Stat(dir)).ModTime().Equal(before), "the folder was written to") // as the superuser can
		if os.Geteuid() != 0 {
			refused(second(h5.Create(path)), fs.ErrPermission)
		}
		holds(sound(t, path), "g/d", ramp(0, 8))
	})
}

func TestAFileThatShrinksWhileOpenGivesErrors(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let it happen to a mapped file")
	}
	const n = 1 << 20
	layouts := map[string]h5.DatasetOption{"contiguous": nil, "chunked": h5.Chunks(1 << 14), "filtered": h5.Filters(filter.Shuffle())}
	for name, layout := range layouts {
		for user, mode := range map[string]h5.FileOption{"reader": nil, "writer": h5.ReadWrite()} {
			run(t, name+" "+user, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "f.h5")
				try(os.WriteFile(path, image(func(f *h5.File) {
					must(f.WriteDataset("d", ramp(0, n), layout))
					must(f.WriteDataset("text", []string{"a", "b"}))
				}), 0o600))
				f := must(h5.Open(path, mode))
				d, text := must(f.OpenDataset("d")), must(f.OpenDataset("text"))
				holds(f, "d", ramp(0, n))
				try(os.Truncate(path, 8192))
				refused(second(h5.Read[int32](d)), h5.ErrCorrupt)
				refused(second(h5.Read[float64](d, span(n-1, 1), h5.Collective())), h5.ErrCorrupt)
				refused(second(h5.Read[string](text)), h5.ErrCorrupt)
				refused(must(h5.Create("copy", h5.Storage(vfs.Memory()))).Copy(f, "/"), h5.ErrCorrupt)
				for err := range f.Check() {
					refused(err, h5.ErrCorrupt)
				}
				if mode == nil {
					try(f.Close())
					return
				}
				_ = d.Write(ramp(1, 10), span(n/2, 10)) // it may be buffered
				_ = f.SetAttr("a", 1)
				refused(f.Close(), h5.ErrCorrupt)
			})
		}
	}
}
