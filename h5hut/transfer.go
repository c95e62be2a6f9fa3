package h5hut

import (
	"errors"
	"io/fs"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
)

// writing is a write in progress. If it fails it leaves no dataset behind, so that the ranks need
// not meet beforehand to check their buffers.
type writing struct {
	*File
	created []string // below the step
}

// dataset creates a dataset below the step, or opens it to be overwritten.
func (w *writing) dataset(path string, t dtype.Type, size, chunk Vec, dims int) (d *h5.Dataset, isNew bool, err error) {
	var opts []h5.DatasetOption
	if size.Volume() > 0 {
		if chunk.Volume() > 0 {
			opts = append(opts, h5.Chunks(chunk.Shape(dims)...))
		}
		if len(w.opts.Filters) > 0 {
			opts = append(opts, h5.Filters(w.opts.Filters...))
		}
	}
	d, err = w.step.CreateDataset(path, t, size.Shape(dims), opts...)
	if !errors.Is(err, fs.ErrExist) {
		return d, err == nil, err
	}
	if err = w.mayReplace(path); err == nil {
		d, err = w.step.OpenDataset(path)
	}
	return d, false, err
}

func (w *writing) end(name string, err error) error {
	if err == nil && w.opts.Log == nil {
		return w.changed("write", "", nil)
	}
	for i := 0; err != nil && i < len(w.created); i++ {
		_ = w.step.Remove(w.created[i]) // fails only on a file that will publish nothing more
	}
	return w.changed("write", w.inStep(name), err)
}

func (f *File) writeMode() h5.TransferOption {
	if f.opts.Independent {
		return h5.Direct()
	}
	return h5.Collective()
}

// read runs fn, which reads collectively if it is told to, unless a rank has a problem.
func (f *File) read(name string, problem error, fn func(collective bool) error) error {
	path, err := f.inStep(name), problem
	switch throttle := f.opts.Throttle; {
	case !f.opts.Independent:
		if err = f.comm.Agree("read", path, problem, nil, nil); err == nil {
			err = fn(true)
		}
	case throttle > 0:
		err = f.comm.Agree("read", path, problem, nil, nil)
		for turn := 0; err == nil && turn <= (f.comm.Size()-1)/throttle; turn++ {
			if f.comm.Rank()/throttle == turn {
				err = fn(false)
			}
			err = f.comm.Agree("read", path, err, nil, nil)
		}
	case problem == nil:
		err = fn(false)
	}
	return f.done("read", path, err)
}

func (f *File) readAll(name string, problem error, transfers ...h5.Transfer) error {
	return f.read(name, problem, func(collective bool) error {
		if collective {
			return f.file.ReadAll(transfers)
		}
		for _, t := range transfers {
			if err := t.Dataset.Read(t.Buffer, t.Options...); err != nil {
				return err
			}
		}
		return nil
	})
}
