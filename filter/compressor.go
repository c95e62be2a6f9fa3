package filter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// Compressor is the method that [Blosc] or [Bitshuffle] applies to each block of a chunk.
type Compressor int

// The compressors. Blosc takes all but Uncompressed; Bitshuffle takes Uncompressed, WithLZ4 and WithZstd.
const (
	Uncompressed Compressor = iota - 1
	withBloscLZ             // from here on, the values are Blosc's
	WithLZ4
	WithLZ4HC
	WithSnappy
	WithZlib
	WithZstd
)

var compressorNames = []string{"none", "blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"}

// String returns the name that [Parse] takes.
func (c Compressor) String() string {
	if c < Uncompressed || c > WithZstd {
		return fmt.Sprintf("compressor %d", int(c))
	}
	return compressorNames[c-Uncompressed]
}

type lz4State struct {
	fast *lz4.CompressorCCompat
	high *lz4.CompressorHC
}

// compress appends the compressed form of a block that holds the given number of planes, or 0.
func (c Compressor) compress(dst, block []byte, level, planes int, s *Scratch) ([]byte, error) {
	switch c {
	case WithZlib:
		return s.deflater.appendZlib(dst, block, level, planes)
	case WithZstd:
		return s.zstd.appendFrame(dst, block, level, planes)
	case WithSnappy:
		all, room := extend(dst, s2.MaxEncodedLen(len(block)))
		return append(all[:len(dst)], s2.EncodeSnappy(room, block)...), nil
	}
	all, room := extend(dst, lz4.CompressBlockBound(len(block)))
	var n int
	var err error
	if c == WithLZ4HC {
		if s.lz4.high == nil {
			s.lz4.high = new(lz4.CompressorHC)
		}
		s.lz4.high.Level = 1 << level // the depth of the search
		n, err = s.lz4.high.CompressBlock(block, room)
	} else {
		if s.lz4.fast == nil {
			s.lz4.fast = new(lz4.CompressorCCompat)
		}
		n, err = s.lz4.fast.CompressBlock(block, room)
	}
	return all[:len(dst)+n], err
}

var errBlockSize = errors.New("a block has the wrong size")

// slack is the room after its output that lets the zstd decoder copy in whole vectors.
const slack = 32

// roomy is sized with slack as spare capacity.
func roomy(buf *[]byte, n int) []byte { return sized(buf, n+slack)[:n] }

// decompress fills block exactly. It may overwrite the start of block's spare capacity.
func (c Compressor) decompress(block, src []byte, s *Scratch) (err error) {
	room := block[:min(len(block)+slack, cap(block))]
	block = slices.Clip(block)
	var out []byte
	switch c {
	case withBloscLZ:
		out, err = decodeLZ(block, src, true)
	case WithZlib:
		out, err = s.inflater.decode(block, src)
	case WithZstd:
		out, err = s.zstd.decode(room, src)
	case WithSnappy:
		// Decode would allocate whatever length src claims.
		if n, _ := s2.DecodedLen(src); n == len(block) {
			out, err = s2.Decode(block, src)
		}
	default:
		var n int
		n, err = lz4.UncompressBlock(src, block)
		out = block[:max(n, 0)]
	}
	if err == nil && len(out) != len(block) {
		return errBlockSize
	}
	return err
}

// A framing is how a filter stores compressed blocks: each after its length, in 4 bytes.
type framing struct {
	compressor Compressor
	level      int
	order      binary.ByteOrder
	mayStore   bool // a block whose length is unchanged is not compressed
}

func (f framing) appendBlock(dst, block []byte, planes int, s *Scratch) ([]byte, error) {
	start := len(dst) + 4
	dst, err := f.compressor.compress(append(dst, 0, 0, 0, 0), block, f.level, planes, s)
	if err != nil {
		return nil, err
	}
	if f.mayStore && len(dst)-start >= len(block) {
		dst = append(dst[:start], block...)
	}
	f.order.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, nil
}

// readBlock fills block from the start of src, and returns the rest of src.
func (f framing) readBlock(block, src []byte, s *Scratch) ([]byte, error) {
	if len(src) < 4 || int(f.order.Uint32(src)) > len(src)-4 {
		return nil, errTruncated
	}
	end := 4 + int(f.order.Uint32(src))
	if f.mayStore && end-4 == len(block) {
		copy(block, src[4:end])
		return src[end:], nil
	}
	return src[end:], f.compressor.decompress(block, src[4:end], s)
}
