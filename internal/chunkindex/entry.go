package chunkindex

import (
	"encoding/binary"
	"math"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// codec encodes the entries of arrays and version 2 B-trees: an address and, with filters, a size
// and a mask (specification VII.C to VII.E).
type codec struct {
	addrWidth  int
	sizeWidth  int // 0 without filters
	chunkBytes int
}

const maskWidth = 4

// codecFor returns the codec of entries that take size bytes, and whether the dataset can have such.
func (d *dataset) codecFor(size int, filtered bool) (codec, bool) {
	c := codec{addrWidth: d.store.Sizes().Offset, chunkBytes: d.chunkBytes}
	if filtered {
		c.sizeWidth = size - c.addrWidth - maskWidth
	}
	return c, filtered == d.Filtered && c.size() == size && (c.sizeWidth > 0) == filtered
}

// newCodec returns the codec that libhdf5 derives for a layout of the given version.
func (d *dataset) newCodec(version int) codec {
	c := codec{addrWidth: d.store.Sizes().Offset, chunkBytes: d.chunkBytes}
	switch {
	case !d.Filtered:
	case version > layoutVersion:
		c.sizeWidth = d.store.Sizes().Length
	default: // a byte more than the unfiltered size takes
		c.sizeWidth = min(format.Width(d.chunkBytes)+1, 8)
	}
	return c
}

func (c codec) size() int {
	if c.sizeWidth == 0 {
		return c.addrWidth
	}
	return c.addrWidth + c.sizeWidth + maskWidth
}

// decode reads the entry that starts b, in the index at the given address.
func (c codec) decode(b []byte, index int) (Entry, error) {
	e := Entry{Addr: decodeAddr(b[:c.addrWidth]), Size: c.chunkBytes}
	if e.Addr == format.Undefined {
		return missing, nil
	}
	if c.sizeWidth > 0 {
		b = b[c.addrWidth:]
		e.Size, e.Mask = decodeInt(b[:c.sizeWidth]), binary.LittleEndian.Uint32(b[c.sizeWidth:])
	}
	if e.Addr < 0 || e.Size < 0 || e.Size > math.MaxInt-e.Addr {
		return missing, errs.Corrupt("chunk index at %#x: a chunk has an impossible address or size", index)
	}
	return e, nil
}

// decodeInt returns a negative number for a value that an int cannot hold.
func decodeInt(b []byte) int {
	if len(b) == 8 {
		return int(binary.LittleEndian.Uint64(b))
	}
	v := 0
	for i := len(b) - 1; i >= 0; i-- {
		if v > math.MaxInt>>8 {
			return math.MinInt
		}
		v = v<<8 | int(b[i])
	}
	return v
}

func decodeAddr(b []byte) int {
	for _, digit := range b {
		if digit != 0xff {
			return decodeInt(b)
		}
	}
	return format.Undefined
}

// check reports a chunk whose size the index cannot store.
func (c codec) check(tile []int, e Entry) error {
	if c.sizeWidth > 0 && (e.Size < 0 || e.Size>>(8*c.sizeWidth) != 0) {
		return errs.Limit("chunk %v grew from %d to %d bytes in its filters, more than the index's %d-byte size field holds: use larger chunks or other filters",
			tile, c.chunkBytes, e.Size, c.sizeWidth)
	}
	return nil
}

func (c codec) append(b []byte, e Entry) []byte {
	b = format.AppendUint(b, e.Addr, c.addrWidth)
	if c.sizeWidth == 0 {
		return b
	}
	return binary.LittleEndian.AppendUint32(format.AppendUint(b, e.Size, c.sizeWidth), e.Mask)
}
