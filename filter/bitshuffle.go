package filter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/simd"
)

// Bitshuffle groups the first bits of all elements, then the second bits, and so on, in blocks that
// it compresses with c: [WithLZ4], [WithZstd] or [Uncompressed]. It needs no other filter.
func Bitshuffle(c Compressor) Filter {
	method := slices.Index(bitshuffleMethods, c)
	return optional(IDBitshuffle, "bitshuffle", 0, 5, 0, 0, method)
}

// The parameters, after two that give the version of the plugin.
const (
	bitshuffleSize   = 2 + iota // of an element
	bitshuffleBlock             // in elements; 0 for the default
	bitshuffleMethod            // an index of bitshuffleMethods
	bitshuffleLevel             // for zstd
)

var bitshuffleMethods = []Compressor{0: Uncompressed, 1: Uncompressed, 2: WithLZ4, 3: WithZstd}

// A compressed chunk is a size header, blocks of a multiple of 8 elements, and the elements left
// over as they are. An uncompressed one has no header or lengths.
var bitshuffleKind = kind{
	name: "bitshuffle", place: placeShuffle,
	bind: func(f Filter, c Chunk) ([]uint32, error) {
		f.Params = append(f.Params, make([]uint32, max(bitshuffleMethod+1-len(f.Params), 0))...)
		f.Params[bitshuffleSize] = uint32(c.elementSize())
		b, err := newBitshuffler(f)
		if b.compressor == WithZstd && len(f.Params) == bitshuffleLevel { // the plugin reads it, there or not
			f.Params = append(f.Params, defaultZstdLevel)
		}
		return f.Params, err
	},
	encode: encodeBitshuffle,
	decode: decodeBitshuffle,
}

type bitshuffler struct {
	framing
	size  int // of an element
	block int // in bytes
}

func newBitshuffler(f Filter) (b bitshuffler, err error) {
	if b.size = f.param(bitshuffleSize, 0); b.size == 0 {
		return b, errNoElementSize
	}
	method := f.param(bitshuffleMethod, 0)
	if method >= len(bitshuffleMethods) {
		return b, errs.Unsupported("the compressor must be none, lz4 or zstd")
	}
	b.framing = framing{compressor: bitshuffleMethods[method], level: int(int32(f.param(bitshuffleLevel, 0))), order: be}
	return b, b.setBlock(f.param(bitshuffleBlock, 0))
}

func (b *bitshuffler) setBlock(elements int) error {
	if elements == 0 {
		elements = max(8192/b.size&^7, 128) // part of the format, for uncompressed chunks
	}
	if elements%8 != 0 || elements > (1<<31-1)/b.size {
		return fmt.Errorf("a block of %d elements is not a multiple of 8, or is over 2 GiB", elements)
	}
	b.block = elements * b.size
	return nil
}

// split separates the bytes that go into blocks from those left over.
func (b *bitshuffler) split(chunk []byte) (blocks, rest []byte) {
	n := len(chunk) - len(chunk)%(8*b.size)
	return chunk[:n], chunk[n:]
}

func encodeBitshuffle(dst, src []byte, st *stage, s *Scratch) ([]byte, error) {
	b, err := newBitshuffler(st.Filter)
	if err != nil {
		return nil, unusable(err)
	}
	if len(src)%b.size != 0 {
		return nil, errCannotEncode
	}
	if b.compressor != Uncompressed {
		dst = appendSizeHeader(dst, len(src), b.block)
	}
	blocks, rest := b.split(src)
	for block := range slices.Chunk(blocks, b.block) {
		shuffled := sized(&s.block[0], len(block))
		simd.BitShuffle(shuffled, block, sized(&s.block[1], len(block)), b.size)
		if b.compressor == Uncompressed {
			dst = append(dst, shuffled...)
		} else if dst, err = b.appendBlock(dst, shuffled, 8*b.size, s); err != nil {
			return nil, err
		}
	}
	return append(dst, rest...), nil
}

func decodeBitshuffle(dst, src []byte, st *stage, s *Scratch) ([]byte, error) {
	b, err := newBitshuffler(st.Filter)
	switch {
	case err != nil:
	case b.compressor != Uncompressed:
		var block int
		if dst, src, block, err = readSizeHeader(dst, src); err == nil {
			err = b.setBlock(block / b.size)
		}
	case len(src) > len(dst):
		err = errTooLong
	default:
		dst = dst[:len(src)]
	}
	if err != nil {
		return nil, err
	}
	if len(dst)%b.size != 0 {
		return nil, errors.New("the chunk is not a whole number of elements")
	}
	blocks, rest := b.split(dst)
	for block := range slices.Chunk(blocks, b.block) {
		shuffled := roomy(&s.block[0], len(block))
		if b.compressor == Uncompressed {
			shuffled, src = src[:len(block)], src[len(block):]
		} else if src, err = b.readBlock(shuffled, src, s); err != nil {
			return nil, err
		}
		simd.BitUnshuffle(block, shuffled, sized(&s.block[1], len(block)), b.size)
	}
	if copy(rest, src) < len(rest) {
		return nil, errTruncated
	}
	return dst, nil
}
