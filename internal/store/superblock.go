package store

import (
	"bytes"
	"errors"
	"io"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/vfs"
)

// readSuperblock finds the superblock at offset 0, 512, 1024... (specification II.A).
func (s *Store) readSuperblock() error {
	var last []byte
	for {
		head, err := s.findSuperblock()
		if err != nil {
			return err
		}
		if err = s.useSuperblock(head); !errors.Is(err, errs.ErrCorrupt) || bytes.Equal(head, last) {
			return err
		}
		last = head // a live writer may have been changing it
	}
}

func (s *Store) findSuperblock() ([]byte, error) {
	size, err := s.file.Size()
	if err != nil {
		return nil, err
	}
	var first []byte
	for at := int64(0); at < size; at = max(2*at, SectorSize) {
		head := make([]byte, min(format.MaxSuperblockSize, size-at))
		n, err := s.file.ReadAt(head, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if bytes.HasPrefix(head[:n], []byte(format.Signature)) {
			s.base = int(at)
			return head[:n], nil
		}
		if at == 0 {
			first = head[:n]
		}
	}
	return nil, notHDF5(first)
}

// notHDF5 explains a file that starts with head and has no superblock.
func notHDF5(head []byte) error {
	why := "no signature found"
	switch string(head[:min(len(head), 4)]) {
	case "CDF\x01", "CDF\x02", "CDF\x05":
		why = "it is classic netCDF, which nccopy -k nc4 converts"
	case "\x0e\x03\x13\x01":
		why = "it is HDF4, which h4toh5 converts"
	}
	return errs.Corrupt("not an HDF5 file: %s", why)
}

func (s *Store) useSuperblock(head []byte) error {
	const swmrWrite = 4 // such a writer records the end before the file reaches it
	super, err := format.DecodeSuperblock(head)
	if err != nil {
		return err
	}
	s.super = super
	if err := s.measure(); err != nil {
		return err
	}
	if size := int(s.size.Load()); size < s.endAddress() && super.Flags&swmrWrite == 0 && !s.opts.Truncated {
		if super.DriverInfo != format.Undefined {
			return errs.Unsupported("it belongs to a set of files; join them with h5repart")
		}
		return errs.Corrupt("truncated: %d bytes of %d are there", s.base+size, s.base+s.endAddress())
	}
	return nil
}

// Refresh lets a reader see what a writer has committed since.
func (s *Store) Refresh() error {
	if overlaid, ok := s.file.(*overlay); ok {
		s.file = overlaid.File
	}
	s.opened = nil
	if refresher, ok := s.file.(vfs.Refresher); ok {
		if err := refresher.Refresh(); err != nil {
			return err
		}
	}
	return s.readSuperblock()
}
