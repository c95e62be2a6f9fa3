package store

import (
	"bytes"
	"encoding/binary"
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
		if spansAddresses(head) {
			return errMulti
		}
		return err
	}
	s.super = super
	if err := s.measure(); err != nil {
		return err
	}
	if s.opts.Truncated {
		return nil
	}
	size := int(s.size.Load())
	short := size < s.endAddress() && super.Flags&swmrWrite == 0
	driver, err := s.driverInfo(size)
	switch {
	case err != nil:
		return err
	case bytes.Contains(driver, []byte(multiDriver)):
		return errMulti
	case !short: // a family may have one member
		return nil
	case bytes.Contains(driver, []byte(familyDriver)):
		return errFamily
	case super.DriverInfo != format.Undefined:
		return errs.Unsupported("it belongs to a set of files; join them with libhdf5's h5repack")
	}
	return errs.Corrupt("truncated: %d bytes of %d are there", s.base+size, s.base+s.endAddress())
}

// How libhdf5's drivers identify themselves (II.B, IV.A.2.u). A zero comes first in both places.
const familyDriver, multiDriver = "\x00NCSAfami", "\x00NCSAmult"

var (
	errFamily = errs.Unsupported("it is the first of a family of files; " +
		"join them with libhdf5's h5repack, giving their name with %%d for the number")
	errMulti = errs.Unsupported("it is one of the files of libhdf5's split or multi driver; " +
		"join them with libhdf5's h5repack, giving their name without the ending such as -m.h5 or -s.h5")
)

// driverInfo returns the bytes that would name the file's driver: the start of the driver information
// block, or of the superblock extension, which libhdf5 puts just before the root group.
func (s *Store) driverInfo(size int) ([]byte, error) {
	at, n := s.super.DriverInfo, 16
	if s.super.Version >= 2 {
		at, n = s.super.Extension, min(s.super.Root-s.super.Extension, 2*SectorSize)
	}
	if at == format.Undefined || at >= size || n <= 0 {
		return nil, nil
	}
	b := make([]byte, min(n, size-at))
	if n, err := s.file.ReadAt(b, int64(s.base+at)); n < len(b) && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return b, nil
}

// spansAddresses recognises a superblock that does not decode because the multi driver has shared all
// 2^64 addresses out among its files. From version 2 on, only the root's address tells of that.
func spansAddresses(head []byte) bool {
	const versionAt, rootEnd, size = 8, 44, 48 // with addresses of 8 bytes
	switch {
	case len(head) < size:
		return false
	case head[versionAt] < 2:
		return bytes.Contains(head, []byte(multiDriver))
	}
	root := int64(binary.LittleEndian.Uint64(head[rootEnd-8:]))
	return head[versionAt] <= 3 && format.Verify(head[:size]) && root < -1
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
