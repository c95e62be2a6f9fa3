package h5hut

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/internal/convention"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/vfs"
)

// Mode says what may be done with a file.
type Mode int

// The modes. ReadWrite and AppendOnly create a file that is missing.
const (
	ReadOnly   Mode = iota
	WriteOnly       // replaces the file when the first step ends; what is written can be read back
	ReadWrite       // may overwrite data and attributes
	AppendOnly      // may add, but neither overwrite nor delete
)

// Options are H5hut's file properties. The zero value suits a serial program.
type Options struct {
	Comm *comm.Comm // the ranks that share the file; nil for one

	// Independent has each rank move its own bytes. Reads are then local, unless there is a Throttle,
	// and see other ranks' writes once their step has ended.
	Independent bool
	// InMemory keeps the file of one rank in memory. Only Flush and Close write it to the disk.
	InMemory bool
	// Align starts data of at least half that many bytes on a multiple of it.
	Align int
	// Throttle lets at most that many ranks at once write uncompressed data or, if Independent, read.
	Throttle int
	// FlushAfterWrite commits after every write, and not only as a step ends.
	FlushAfterWrite bool

	Filters []filter.Filter // compress particles and fields
	File    []h5.FileOption // such as h5.NoSync or h5.Storage

	OnError func(error)  // is told of each error before it is returned
	Log     *slog.Logger // gets calls at the debug level, and their failures at the error level
}

// File is one rank's handle on an H5hut file. It remembers the current step and views.
type File struct {
	name   string
	mode   Mode
	opts   Options
	comm   *comm.Comm
	file   *h5.File
	closed bool
	dirty  bool // changed since the last commit; the same on all ranks
	last   error

	format StepNameFormat
	number int
	step   *h5.Group // nil before SetStep

	particles particleView
	declared  int // by SetNumParticles in this step, or -1
	chunk     int

	field      fieldView
	grid       Vec
	fieldChunk Vec
}

// OpenFile opens or creates a file, and infers the format of its step names.
func OpenFile(path string, mode Mode, opts Options) (*File, error) {
	f := &File{name: vfs.Redact(path), mode: mode, opts: opts, comm: opts.Comm, declared: -1}
	if f.comm == nil {
		f.comm = comm.Self()
	}
	err := f.comm.Agree("open", f.name, f.checkOptions(), nil, nil)
	if err == nil {
		f.file, err = f.open(path)
	}
	if err == nil {
		f.format, err = inferFormat(f.file.Group)
		if err = f.comm.Agree("list the steps of", f.name, err, nil, nil); err != nil {
			err = errors.Join(err, f.file.Abort())
		}
	}
	if err := f.done("open", "", err); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) checkOptions() error {
	switch {
	case f.mode < ReadOnly || f.mode > AppendOnly:
		return errs.Invalid("there is no mode %d", f.mode)
	case f.opts.Align < 0 || f.opts.Throttle < 0:
		return errs.Invalid("the alignment and the throttle cannot be negative")
	case f.opts.InMemory && f.comm.Size() > 1:
		return errs.Unsupported("a file in memory cannot be shared by %d ranks", f.comm.Size())
	}
	return nil
}

func (f *File) fileOptions() []h5.FileOption {
	opts := append(slices.Clip(f.opts.File), h5.Parallel(f.comm))
	if f.opts.Align > 0 {
		opts = append(opts, h5.Align(f.opts.Align))
	}
	if f.opts.Throttle > 0 {
		opts = append(opts, h5.MaxWriters(f.opts.Throttle))
	}
	return opts
}

func (f *File) open(path string) (*h5.File, error) {
	opts := f.fileOptions()
	if f.opts.InMemory {
		memory := vfs.Memory()
		opts = append(opts, h5.Storage(memory))
		if f.mode != WriteOnly {
			if image, err := os.ReadFile(path); err == nil {
				memory.WriteFile(path, image)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	switch f.mode {
	case ReadOnly:
		return h5.Open(path, opts...)
	case ReadWrite, AppendOnly:
		if file, err := h5.Open(path, append(opts, h5.ReadWrite())...); !errors.Is(err, fs.ErrNotExist) {
			return file, err
		}
	}
	return h5.Create(path, opts...)
}

// HDF5 returns the underlying file, for what the convention has no call.
func (f *File) HDF5() *h5.File { return f.file }

// GetNumProcs returns the number of ranks that share the file.
func (f *File) GetNumProcs() int { return f.comm.Size() }

// LastError returns the error of the latest call that failed, or nil.
func (f *File) LastError() error { return f.last }

// Check returns an error if the file has been closed.
func (f *File) Check() error {
	if f.closed {
		return f.done("check", "", fs.ErrClosed)
	}
	return nil
}

// Flush commits everything so far, the unfinished step included.
func (f *File) Flush() error {
	err := f.commit()
	if err == nil {
		err = f.save()
	}
	return f.done("flush", "", err)
}

// Close commits and releases the file.
func (f *File) Close() error {
	f.closed = true
	return f.done("close", "", errors.Join(f.save(), f.file.Close()))
}

// Abort releases the file and drops the changes since the last commit. It does not wait for other ranks.
func (f *File) Abort() error {
	f.closed = true
	return f.done("abort", "", f.file.Abort())
}

func (f *File) commit() error {
	f.dirty = false
	return f.file.Flush()
}

// save replaces the file on disk with the one in memory, whole or not at all.
func (f *File) save() error {
	if !f.opts.InMemory || f.mode == ReadOnly {
		return nil
	}
	disk, err := h5.Create(f.name, f.fileOptions()...)
	if err != nil {
		return err
	}
	if err := disk.Copy(f.file.Group, "/"); err != nil {
		return errors.Join(err, disk.Abort())
	}
	return disk.Close()
}

// changed ends a call that writes.
func (f *File) changed(op, object string, err error) error {
	if err == nil {
		if f.dirty = true; f.opts.FlushAfterWrite {
			err = f.commit()
		}
	}
	return f.done(op, object, err)
}

// done ends a call: it reports its outcome, and makes an error name the call and its object.
func (f *File) done(op, object string, err error) error {
	if log := f.opts.Log; log != nil && err == nil {
		log.Debug(op, "file", f.name, "object", object, "rank", f.comm.Rank())
	}
	if err == nil {
		return nil
	}
	err = convention.Wrap("h5hut", op, f.name, object, err)
	if f.last = err; f.opts.Log != nil {
		f.opts.Log.Error(op, "rank", f.comm.Rank(), "err", err)
	}
	if f.opts.OnError != nil {
		f.opts.OnError(err)
	}
	return err
}

// mayReplace says whether something that exists may be overwritten or deleted.
func (f *File) mayReplace(name string) error {
	if f.mode == AppendOnly {
		return errs.New(fs.ErrExist, "%s exists, and the file is open for appending only", name)
	}
	return nil
}
