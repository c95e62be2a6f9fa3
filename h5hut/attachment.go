package h5hut

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/h5/h5"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

const (
	attachmentGroup = "/Attachment"
	attachmentBlock = 4 << 20 // bytes that are copied at a time
)

// AddAttachment stores the file at path, which rank 0 reads, under its base name. It replaces an
// attachment of that name.
func (f *File) AddAttachment(path string) error {
	name := filepath.Base(path)
	return f.changed("attach", attachmentGroup+"/"+name, f.attach(path, name))
}

func (f *File) attach(path, name string) error {
	target := attachmentGroup + "/" + name
	exists, err := f.file.Exists(target)
	if err = errors.Join(err, checkName(name)); err == nil && exists {
		err = f.mayReplace("the attachment")
	}
	var source *os.File
	size := []int{0}
	if err == nil && f.comm.Rank() == 0 {
		if source, size[0], err = openRegular(path); err == nil {
			defer source.Close() //nolint:errcheck // only read
		}
	}
	if err := f.comm.Agree("attach", name, err, nil, size); err != nil {
		return err
	}
	// The old attachment stays until the new one is whole. No name that checkName allows is this long.
	draft := attachmentGroup + "/" + name + draftSuffix
	d, err := f.file.CreateDataset(draft, dtype.Int8, size)
	if err != nil {
		return err
	}
	if source != nil {
		err = eachBlock(size[0], func(block dtype.Raw, at h5.TransferOption) error {
			if _, err := io.ReadFull(source, block); err != nil {
				return err
			}
			return d.Write(block, at)
		})
	}
	if err = f.comm.Agree("copy", name, err, nil, nil); err == nil && exists {
		err = f.file.Remove(target)
	}
	if err != nil {
		return errors.Join(err, f.file.Remove(draft))
	}
	return f.file.Rename(draft, target)
}

const draftSuffix = ".this-attachment-is-still-being-written-and-is-renamed-when-whole"

func openRegular(path string) (*os.File, int, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, errs.Invalid("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	return file, int(info.Size()), err
}

func eachBlock(size int, move func(block dtype.Raw, at h5.TransferOption) error) error {
	buf := make(dtype.Raw, min(size, attachmentBlock))
	for start := 0; start < size; start += len(buf) {
		n := min(len(buf), size-start)
		if err := move(buf[:n], h5.At(domain.Line(start, n).Selection(1))); err != nil {
			return err
		}
	}
	return nil
}

// ExtractAttachment has rank 0 write an attachment to the file of its name in dir. It never writes
// outside dir, whatever the name spells, and never over a file that exists.
func (f *File) ExtractAttachment(name, dir string) error {
	d, err := f.openAttachment(name)
	if !filepath.IsLocal(name) {
		err = errs.New(fs.ErrPermission, "the name leads outside %s", dir)
	}
	if err == nil && f.comm.Rank() == 0 {
		err = extract(d, name, dir)
	}
	return f.done("extract", attachmentGroup+"/"+name, f.comm.Agree("extract", name, err, nil, nil))
}

func extract(d *h5.Dataset, name, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close() //nolint:errcheck // holds no data
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	err = eachBlock(d.Len(), func(block dtype.Raw, at h5.TransferOption) error {
		if err := d.Read(block, at); err != nil {
			return err
		}
		_, err := out.Write(block)
		return err
	})
	if err = errors.Join(err, out.Close()); err != nil {
		return errors.Join(err, root.Remove(name))
	}
	return nil
}

func (f *File) openAttachment(name string) (*h5.Dataset, error) {
	d, err := f.file.OpenDataset(attachmentGroup + "/" + name)
	if err == nil && (len(d.Shape()) != 1 || d.Type().Size() != 1) {
		return nil, errs.Corrupt("the attachment is %v of shape %v, not a row of bytes", d.Type(), d.Shape())
	}
	return d, err
}

// DeleteAttachment removes an attachment.
func (f *File) DeleteAttachment(name string) error {
	d, err := f.openAttachment(name)
	if err == nil {
		err = f.remove(d.Path())
	}
	return f.changed("delete", attachmentGroup+"/"+name, err)
}

// HasAttachment reports whether there is an attachment of that name.
func (f *File) HasAttachment(name string) (bool, error) {
	has, err := found(f.openAttachment(name))
	return has, f.done("look up", attachmentGroup+"/"+name, err)
}

// GetAttachmentInfo describes an attachment. Its Len is in bytes.
func (f *File) GetAttachmentInfo(name string) (Info, error) {
	d, err := f.openAttachment(name)
	if err != nil {
		return Info{}, f.done("describe", attachmentGroup+"/"+name, err)
	}
	return datasetInfos(d)[0], nil
}

// Attachments describes the attachments in the order of their names, which is that of H5hut's indices.
func (f *File) Attachments() ([]Info, error) {
	datasets, err := members[*h5.Dataset](f.file.Group, attachmentGroup, nil)
	return datasetInfos(datasets...), f.done("list", attachmentGroup, err)
}
