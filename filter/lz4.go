package filter

import (
	"math"
	"slices"
)

// LZ4 compresses less than gzip, and much faster.
func LZ4() Filter { return optional(IDLZ4, "lz4", 0) }

const lz4MaxBlock = 1 << 30

var lz4Framing = framing{compressor: WithLZ4, order: be, mayStore: true}

// A chunk is a size header and blocks. The one parameter is the size of a block, or 0.
var lz4Kind = kind{
	name: "lz4", place: placeCompress,
	encode: func(dst, src []byte, st *stage, s *Scratch) (_ []byte, err error) {
		if len(src) > math.MaxInt32 || len(src) == 0 {
			return nil, errCannotEncode
		}
		size := min(len(src), lz4MaxBlock)
		if asked := st.param(0, 0); asked > 0 {
			size = min(size, asked)
		}
		dst = appendSizeHeader(dst, len(src), size)
		for block := range slices.Chunk(src, size) {
			if dst, err = lz4Framing.appendBlock(dst, block, 0, s); err != nil {
				return nil, err
			}
		}
		return dst, nil
	},
	decode: func(dst, src []byte, _ *stage, s *Scratch) ([]byte, error) {
		dst, src, size, err := readSizeHeader(dst, src)
		if err != nil {
			return nil, err
		}
		if size == 0 {
			return nil, errBlockSize
		}
		for block := range slices.Chunk(dst, size) {
			if src, err = lz4Framing.readBlock(block, src, s); err != nil {
				return nil, err
			}
		}
		return dst, nil
	},
}

// appendSizeHeader starts an LZ4 or bitshuffle chunk with its size and that of its blocks.
func appendSizeHeader(dst []byte, total, block int) []byte {
	return be.AppendUint32(be.AppendUint64(dst, uint64(total)), uint32(block))
}

// readSizeHeader cuts dst to the size of the chunk, and the header off src.
func readSizeHeader(dst, src []byte) (out, rest []byte, block int, err error) {
	if len(src) < 12 {
		return nil, nil, 0, errTruncated
	}
	total := be.Uint64(src)
	if total > uint64(len(dst)) {
		return nil, nil, 0, errTooLong
	}
	return dst[:total], src[12:], int(be.Uint32(src[8:])), nil
}
