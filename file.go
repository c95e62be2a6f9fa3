package h5

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/store"
	"github.com/h5/h5/internal/transfer"
	"github.com/h5/h5/internal/verify"
	"github.com/h5/h5/vfs"
)

// File is an open HDF5 file, and its root group.
type File struct{ *Group }

// file is what every handle of one File shares.
type file struct {
	*family
	location string   // in the family's territory; "" for a reader
	sources  sync.Map // of virtual datasets: *transfer.Dataset by path

	name   string
	driver string
	opts   fileOptions
	comm   *comm.Comm
	watch  comm.Watch
	id     uint64 // keeps calls on two files from passing as the same

	store  *store.Store
	graph  *object.Graph
	engine *transfer.Engine
	root   *Group

	edits  sync.Mutex // orders the structural calls that hold gate shared
	forms  forms
	scales sync.Mutex // orders the calls that rewrite dimension scales; taken before gate
	// filling is held shared while a dataset lacks the value that it was created with; taken before gate.
	filling sync.RWMutex
	closed  bool
	meeting singleCall // the one under way, while gate is held exclusively
}

// Create makes an empty file. One that exists at path stays as it is until the first Flush or Close
// replaces it.
func Create(path string, opts ...FileOption) (*File, error) {
	return open("create", store.Options{Path: path, Mode: store.Create, Root: object.EmptyRoot()}, opts)
}

// Open opens a file, or an HTTP(S) URL, for reading; with ReadWrite, for editing too.
func Open(path string, opts ...FileOption) (*File, error) {
	return open("open", store.Options{Path: path}, opts)
}

// NewReader opens the size bytes of r as a read-only file. Close does not close r.
func NewReader(r io.ReaderAt, size int64, opts ...FileOption) (*File, error) {
	if r == nil || size < 0 {
		return nil, &Error{Op: "open", File: "reader", Err: errs.Invalid("the reader is nil or its size negative")}
	}
	return open("open", store.Options{Path: "reader", File: vfs.Reader(r, size)}, opts)
}

func open(op string, base store.Options, opts []FileOption) (*File, error) {
	f := &file{family: new(family), name: vfs.Redact(base.Path), opts: fileOptions{Options: base, cacheGrowth: defaultCacheGrowth}}
	for _, apply := range opts {
		if apply != nil {
			apply(&f.opts)
		}
	}
	if err := f.open(); err != nil {
		return nil, f.wrap(op, "", err)
	}
	f.found()
	return &File{f.root}, nil
}

func (f *file) open() (err error) {
	o := &f.opts
	if o.Comm == nil {
		o.Comm = comm.Self()
	}
	f.comm, f.watch, o.limits = o.Comm, o.Comm.Watch(), o.limits.withDefaults()
	f.id = uint64(crc32.ChecksumIEEE([]byte(o.Path))) << 32
	if o.readWrite && o.Mode == store.ReadOnly {
		if o.Mode = store.ReadWrite; o.File != nil {
			o.err = errs.Invalid("a reader cannot be written to")
		} else if o.Truncated {
			o.err = errs.Invalid("a truncated file cannot be written to; copy what is left with h5 check --salvage")
		}
	}
	if o.FS != nil {
		f.driver = o.FS.Name()
	}
	alike := [...]int{int(o.Mode), o.Align, o.maxWriters, boolInt(o.NoSync)}
	f.comm.Record("open", f.name, digestInts(digestText(0, f.driver), alike[:]), nil)
	if err := f.comm.Agree("open", f.name, o.err, nil, nil); err != nil {
		return err
	}
	switch {
	case o.File != nil:
		f.driver = "reader"
	case o.FS == nil:
		if o.FS, err = vfs.Default(f.comm, o.Path); err != nil {
			return err
		}
		f.driver = o.FS.Name()
	}
	o.Path = anchored(o.FS, o.Path)
	if f.store, err = store.Open(o.Options); err != nil {
		return err
	}
	f.graph = object.NewGraph(f.store)
	f.engine = transfer.New(f.store, f.graph, transfer.Options{
		MaxChunk: o.limits.ChunkBytes, Limits: o.limits.ofTransfers(), MaxWriters: o.maxWriters, CacheGrowth: o.cacheGrowth,
		Sources: sources{f}, FileID: f.id,
	})
	var root *object.Node
	if err = object.LoadCacheImage(f.graph); err == nil {
		root, err = f.graph.Root()
	}
	if err == nil && root.Kind() != object.KindGroup {
		err = errRootKind
	}
	if err == nil && o.Mode == store.ReadWrite {
		f.store.SetAuditor(verify.Auditor(f.store, f.engine))
		err = object.CheckWritable(f.graph)
	}
	if err = f.comm.Agree("open", f.name, err, nil, nil); err != nil {
		return errors.Join(err, f.store.Abort())
	}
	f.root = &Group{f.handle(root, "/")}
	return nil
}

// Name returns the path that the file was opened by.
func (f *File) Name() string { return orNone(f).shared().name }

// Driver names the storage in use, such as "posix", "mpi-io", "http" or "memory".
func (f *File) Driver() string { return orNone(f).shared().driver }

// UserBlock returns the bytes that precede the HDF5 data, if any.
func (f *File) UserBlock() (data []byte, err error) {
	err = orNone(f).view("read the user block of", func(*object.Node) error {
		data = make([]byte, f.file.store.Base())
		if n, err := f.file.store.File().ReadAt(data, 0); n < len(data) {
			return err
		}
		return nil
	})
	return data, err
}

// Flush publishes every change so far, and waits until it is on the disk. All ranks call it.
// On a read-only file it does nothing.
func (f *File) Flush() error {
	return f.atRest("flush", func(f *file) error { return f.commit("flush", false) })
}

// Close is Flush, and then releases the file. After ErrMismatch or a failed write it acts as Abort
// and returns that error. It also returns a read error that has only kept space from being freed.
// All ranks call it.
func (f *File) Close() error {
	return f.atRest("close", func(f *file) error {
		err := f.commit("close", true)
		together := f.watch.Err() == nil
		released := f.engine.Dropped()
		if views, ok := f.store.File().(vfs.Collective); ok && together {
			released = errors.Join(released, views.CloseAll(f.comm))
		}
		released = errors.Join(released, f.release(err == nil))
		if together { // so that no rank goes on while another still holds the locks
			released = f.comm.Agree("release", f.name, released, nil, nil)
		}
		if err != nil {
			return err
		}
		return released
	})
}

// Abort releases the file and drops every change since the last Flush. A created file that was
// never flushed is removed, and one that it was to replace stays. Abort does not wait for other ranks.
func (f *File) Abort() error {
	return f.atRest("abort", func(f *file) error {
		if f.watch.Err() == nil {
			f.comm.Record("abort", f.name, 0, nil)
		}
		return f.release(false)
	})
}

// Refresh lets a reader see what a live writer has flushed since. Its handles stay valid. It is local.
func (f *File) Refresh() error {
	return f.atRest("refresh", func(f *file) error {
		return errors.Join(f.refresh(), f.refreshOthers())
	})
}

func (f *file) refresh() error {
	if f.store.Writable() {
		return f.usable()
	}
	f.graph.Reset()
	f.engine.Reset()
	if err := f.store.Refresh(); err != nil {
		return err
	}
	return object.LoadCacheImage(f.graph)
}

func (f *File) atRest(op string, fn func(*file) error) error {
	if f == nil || f.Group == nil || f.file == nil {
		return errNoHandle
	}
	f.file.filling.Lock()
	defer f.file.filling.Unlock()
	f.file.gate.Lock()
	defer f.file.gate.Unlock()
	if f.file.closed {
		return f.file.wrap(op, "", fs.ErrClosed)
	}
	return f.file.wrap(op, "", fn(f.file))
}

func (f *file) release(committed bool) error {
	defer f.releaseOthers()
	return f.shut(committed)
}

func (f *file) shut(committed bool) error {
	f.closed = true
	err := errors.Join(f.graph.Leaked(), f.engine.Close())
	if committed {
		return errors.Join(err, f.store.Close())
	}
	return errors.Join(err, f.store.Abort())
}

// usable returns the reason why the file takes no more calls, if there is one.
func (f *file) usable() error {
	if f.closed {
		return fs.ErrClosed
	}
	if err := f.watch.Err(); err != nil {
		return err
	}
	return f.store.Err()
}

// apart reports whether the ranks can no longer be expected to meet in calls on this file.
func (f *file) apart() bool { return f.closed || f.watch.Err() != nil }

// heard makes another rank's failed write this rank's too.
func (f *file) heard(err error) error {
	if err != nil && errors.Is(err, store.ErrFailed) {
		_ = f.store.Fail(err) // returned below
	}
	return err
}

func (f *file) commit(op string, closing bool) error {
	if f.apart() {
		return f.usable()
	}
	return f.heard(f.engine.Commit(op, f.name, closing))
}

func boolInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

// anchored returns a path that names the same file after the working directory has changed.
func anchored(fsys vfs.FS, path string) string {
	if replacer, ok := fsys.(vfs.Replacer); ok && path != "" && !filepath.IsAbs(path) && !os.IsPathSeparator(path[0]) && filepath.VolumeName(path) == "" {
		if dir, err := replacer.Resolve("."); err == nil && filepath.IsAbs(dir) {
			return dir + string(filepath.Separator) + path // not cleaned, since ".." may follow a symbolic link
		}
	}
	return path
}
