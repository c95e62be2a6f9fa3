package splash

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/h5/h5"
	"github.com/h5/h5/internal/errs"
)

// The versions of libSplash and of its format that the files match.
const (
	libraryVersion = "1.7.0"
	formatVersion  = "4.0"
)

// output is the one file that a collector has open for writing.
type output struct {
	name   string
	file   *h5.File
	header *h5.Group

	id   int
	step *h5.Group // of id; nil before the first write
}

// agree opens a call that writes. It fails on all ranks if any has a problem, before anything changes.
func (c *Collector) agree(op, path string, id int, problem error) error {
	switch {
	case c.closed:
		return fs.ErrClosed
	case !c.writable():
		return errs.New(fs.ErrPermission, "the collector is open for reading only")
	}
	return c.comm.Agree(op, path, errors.Join(checkID(id), problem), nil, nil)
}

// step returns the group of an iteration for writing, and commits the iteration before it.
func (c *Collector) step(id int) (*h5.Group, error) {
	if c.out != nil && c.out.step != nil {
		if c.out.id == id {
			return c.out.step, nil
		}
		end := c.Flush
		if c.filePerID() {
			end = func() error { return c.endOutput((*h5.File).Close) }
		}
		if err := end(); err != nil {
			return nil, err
		}
	}
	if c.out == nil {
		if err := c.openOutput(c.fileName(id)); err != nil {
			return nil, err
		}
	}
	out := c.out
	g, err := out.file.CreateGroup(pathOf(id, ""))
	if err == nil {
		err = c.raiseMaxID(id)
	} else if errors.Is(err, fs.ErrExist) {
		g, err = out.file.OpenGroup(pathOf(id, ""))
	}
	if err != nil {
		return nil, err
	}
	out.id, out.step = id, g
	return g, nil
}

func (c *Collector) raiseMaxID(id int) error {
	if !c.filePerID() {
		if highest, err := h5.ReadAttr[int](c.out.header, "max_id"); err == nil && highest >= id {
			return nil
		}
	}
	return c.out.header.SetAttr("max_id", int32(id))
}

func (c *Collector) openOutput(name string) error {
	_ = c.readers.Forget(name) // a reader that fails to close has lost nothing
	opts := append(c.opts.File, h5.Parallel(c.comm))
	out := &output{name: name}
	err := fs.ErrNotExist
	if c.mode == ModeWrite || c.written[name] {
		out.file, err = h5.Open(name, append(opts, h5.ReadWrite())...)
	}
	fresh := errors.Is(err, fs.ErrNotExist)
	if fresh {
		out.file, err = h5.Create(name, opts...)
	}
	if err != nil {
		return err
	}
	if fresh {
		err = c.writeHeader(out)
	} else {
		out.header, err = out.file.OpenGroup("header")
	}
	if err != nil {
		return errors.Join(err, out.file.Abort())
	}
	c.out = out
	return nil
}

func (c *Collector) writeHeader(out *output) (err error) {
	if out.header, err = out.file.CreateGroup("header"); err != nil {
		return err
	}
	h := out.header
	err = errors.Join(
		h.SetAttr("mpi_size", dimOf(c.opts.Topology)),
		h.SetAttr("compression", h5.Value{Data: c.opts.Compression, Type: Bool}),
		h.SetAttr("splashVersion", h5.Value{Data: libraryVersion, Type: fixedString(len(libraryVersion))}),
		h.SetAttr("splashFormat", h5.Value{Data: formatVersion, Type: fixedString(len(formatVersion))}),
	)
	if !c.parallel {
		err = errors.Join(err, h.SetAttr("mpi_position", dimOf(c.position)))
	}
	if err != nil || c.filePerID() {
		return err
	}
	_, err = out.file.RequireGroup("data")
	return errors.Join(err, h.SetAttr("max_id", int32(-1)))
}

func (c *Collector) endOutput(end func(*h5.File) error) error {
	out := c.out
	if out == nil {
		return nil
	}
	c.out = nil
	err := end(out.file)
	if err == nil {
		c.written[out.name] = true
	}
	return err
}

// RemoveID deletes an iteration, and its file if it has one to itself. All ranks call it.
func (c *Collector) RemoveID(id int) error {
	path := pathOf(id, "")
	err := c.agree("remove", path, id, nil)
	switch {
	case err != nil:
	case c.filePerID():
		err = c.removeFile(c.fileName(id))
	default:
		err = c.removeGroup(id)
	}
	return c.wrap("remove", path, err)
}

func (c *Collector) removeFile(name string) error {
	if c.out != nil && c.out.name == name {
		if err := c.endOutput((*h5.File).Close); err != nil {
			return err
		}
	}
	err := c.comm.Agree("release", name, c.readers.Forget(name), nil, nil)
	if err != nil {
		return err
	}
	if c.comm.Rank() == 0 {
		err = os.Remove(name)
	}
	return c.comm.Agree("remove", name, err, nil, nil)
}

func (c *Collector) removeGroup(id int) error {
	out := c.out
	if err := out.file.Remove(pathOf(id, "")); err != nil {
		return err
	}
	if out.id == id {
		out.step = nil
	}
	ids, err := idsInFile(out.file)
	if err != nil {
		return err
	}
	return out.header.SetAttr("max_id", int32(highest(ids)))
}

func highest(ids []int) int {
	if len(ids) == 0 {
		return -1
	}
	return slices.Max(ids)
}

// Remove deletes a dataset or group of an iteration. All ranks call it.
func (c *Collector) Remove(id int, name string) error {
	problem := checkName(name)
	if problem == nil {
		problem = c.withObject(id, name, func(h5.Object) error { return nil })
	}
	return c.edit("remove", id, name, problem, func(step *h5.Group) error { return step.Remove(pathOf(id, name)) })
}

// edit runs a call of all ranks that changes an iteration.
func (c *Collector) edit(op string, id int, name string, problem error, fn func(step *h5.Group) error) error {
	path := pathOf(id, name)
	err := c.agree(op, path, id, problem)
	if err == nil {
		var step *h5.Group
		if step, err = c.step(id); err == nil {
			err = fn(step)
		}
	}
	return c.wrap(op, path, err)
}
