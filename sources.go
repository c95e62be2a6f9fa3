package h5

import (
	"errors"
	"io"
	"io/fs"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/object"
	"github.com/h5/h5/internal/transfer"
)

// sources gives the engine of a file the others that it names.
type sources struct{ *file }

func (s sources) Bytes(name string, use func(io.ReaderAt) error) error {
	o, err := s.borrow(name, true)
	if err != nil {
		return err
	}
	defer s.giveBack(o)
	return use(o.raw)
}

func (s sources) Dataset(name, path string, use func(*transfer.Dataset) error) error {
	source, err := s.file, error(nil)
	if name != "." {
		var o *other
		if o, err = s.borrow(name, false); err == nil {
			defer s.giveBack(o)
			source = o.file
		}
	}
	var d *transfer.Dataset
	if err == nil {
		d, err = source.source(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return use(d)
}

// source opens a dataset for a virtual one. Where names cannot change, it is kept for the next read.
func (f *file) source(path string) (*transfer.Dataset, error) {
	if known, ok := f.sources.Load(path); ok && known.(*transfer.Dataset).Current() {
		return known.(*transfer.Dataset), nil
	}
	at, err := f.top()
	if err == nil {
		at, err = new(resolver).resolve(at, path)
	}
	if err != nil {
		return nil, err
	}
	if at.node.Kind() != object.KindDataset {
		return nil, errs.Invalid("it is not a dataset")
	}
	d, err := at.file.engine.OpenSource(at.node)
	if err == nil && !f.store.Writable() && !at.file.store.Writable() {
		f.sources.Store(path, d)
	}
	return d, err
}
