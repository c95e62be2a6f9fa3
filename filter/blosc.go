package filter

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/simd"
)

// Shuffling is how [Blosc] rearranges a block before compressing it.
type Shuffling int

// The shufflings.
const (
	NoShuffle Shuffling = iota
	ByteShuffle
	BitShuffle
)

// Blosc shuffles and compresses a chunk in blocks that fit the processor's cache. Levels run from
// 0 (none) to 9. It needs no other filter.
func Blosc(c Compressor, level int, s Shuffling) Filter {
	return optional(IDBlosc, "blosc", 0, 0, 0, 0, level, int(s), int(c))
}

// A chunk is a 16-byte header (two versions, flags, the size of an element, and in 4 bytes each the
// sizes of the chunk, of a block and of all that is stored), the offset of each block, and the
// blocks. A block is one compressed stream, or one for each byte plane.
var bloscKind = kind{
	name: "blosc", place: placeCompress, shrinks: true,
	bind: bindBlosc, encode: encodeBlosc, decode: decodeBlosc,
}

const (
	bloscVersion = 2
	bloscHeader  = 16

	bloscByteShuffled = 1 << 0
	bloscCopied       = 1 << 1
	bloscBitShuffled  = 1 << 2
	bloscUnsplit      = 1 << 4
	bloscFormatShift  = 5
)

// bloscFormats lists compressors by their number in the flags.
var bloscFormats = []Compressor{withBloscLZ, WithLZ4, WithSnappy, WithZlib, WithZstd}

// bloscOptions reads the user's parameters. They follow two versions and the sizes of an element
// and a chunk.
func bloscOptions(f Filter) (Compressor, int, Shuffling) {
	return Compressor(int32(f.param(6, int(withBloscLZ)))), f.param(4, 5), Shuffling(f.param(5, int(ByteShuffle)))
}

func checkBlosc(c Compressor, level int, s Shuffling) error {
	if c < withBloscLZ || c > WithZstd {
		return fmt.Errorf("%v is not one of its compressors", c)
	}
	return errors.Join(checkRange("level", level, 0, 9), checkRange("shuffling", int(s), 0, int(BitShuffle)))
}

func bindBlosc(f Filter, chunk Chunk) ([]uint32, error) {
	size := chunk.elementSize()
	if array, ok := chunk.Type.(*dtype.Array); ok {
		size = array.Elem.Size()
	}
	if size > math.MaxUint8 {
		size = 1
	}
	c, level, s := bloscOptions(f)
	return []uint32{2, bloscVersion, uint32(size), chunk.bytes(), uint32(level), uint32(s), uint32(c)}, checkBlosc(c, level, s)
}

// bloscLayout is what a header says of the blocks.
type bloscLayout struct {
	flags, size, block int
}

// streamSize gives the size of each stream of a block of n bytes.
func (l bloscLayout) streamSize(n int) int {
	if l.flags&bloscUnsplit == 0 && n == l.block && l.size <= 16 && n/l.size >= 128 {
		return n / l.size
	}
	return n
}

// shuffling gives that of a block of n bytes.
func (l bloscLayout) shuffling(n int) Shuffling {
	switch {
	case l.flags&bloscByteShuffled != 0 && l.size > 1:
		return ByteShuffle
	case l.flags&bloscBitShuffled != 0 && n >= l.size && n/l.size%8 == 0:
		return BitShuffle
	}
	return NoShuffle
}

// bitPermute applies a bit shuffle, or its inverse, to the whole elements of src and copies the rest.
func (l bloscLayout) bitPermute(permute func(dst, src, tmp []byte, size int), dst, src []byte, s *Scratch) {
	n := len(src) - len(src)%l.size
	permute(dst[:n], src[:n], sized(&s.block[1], n), l.size)
	copy(dst[n:], src[n:])
}

func encodeBlosc(dst, src []byte, st *stage, s *Scratch) (_ []byte, err error) {
	c, level, shuffling := bloscOptions(st.Filter)
	if err := checkBlosc(c, level, shuffling); err != nil {
		return nil, unusable(err)
	}
	if len(src) == 0 || len(src) > math.MaxInt32-bloscHeader {
		return nil, errCannotEncode
	}
	if c == withBloscLZ {
		c = WithLZ4 // as fast and as small; readers go by each chunk's header
	}
	l := bloscLayout{size: st.param(2, 1)}
	if l.size < 1 || l.size > min(math.MaxUint8, len(src)) {
		l.size = 1
	}
	l.block = min(len(src)/l.size, (512<<10)/l.size&^7) * l.size
	l.flags = max(slices.Index(bloscFormats, c), 1) << bloscFormatShift // LZ4HC's format is LZ4
	l.flags |= [...]int{NoShuffle: bloscUnsplit, ByteShuffle: bloscByteShuffled, BitShuffle: bloscBitShuffled}[shuffling]
	f := framing{compressor: c, level: level, order: le, mayStore: true}
	if c == WithZstd {
		l.flags |= bloscUnsplit
		f.level = 2*level - 1 // as Blosc maps it
	}

	start := len(dst)
	dst, _ = extend(dst, bloscHeader+4*((len(src)-1)/l.block+1))
	for at := 0; at < len(src) && level > 0; at += l.block {
		le.PutUint32(dst[start+bloscHeader+at/l.block*4:], uint32(len(dst)-start))
		if dst, err = l.appendBlock(dst, src[at:min(at+l.block, len(src))], f, s); err != nil {
			return nil, err
		}
	}
	if level == 0 || len(dst)-start > bloscHeader+len(src) {
		l.flags |= bloscCopied
		dst = append(dst[:start+bloscHeader], src...)
	}
	header := append(dst[:start], bloscVersion, 1, byte(l.flags), byte(l.size))
	for _, size := range []int{len(src), l.block, len(dst) - start} {
		header = le.AppendUint32(header, uint32(size))
	}
	return dst, nil
}

func (l bloscLayout) appendBlock(dst, block []byte, f framing, s *Scratch) (_ []byte, err error) {
	shuffled, stream, planes := sized(&s.block[0], len(block)), l.streamSize(len(block)), 0
	switch l.shuffling(len(block)) {
	case ByteShuffle:
		simd.Shuffle(shuffled, block, l.size)
		if planes = 1; stream == len(block) {
			planes = l.size
		}
	case BitShuffle:
		l.bitPermute(simd.BitShuffle, shuffled, block, s)
	default:
		shuffled = block
	}
	for part := range slices.Chunk(shuffled, stream) {
		if dst, err = f.appendBlock(dst, part, planes, s); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

func decodeBlosc(dst, src []byte, _ *stage, s *Scratch) ([]byte, error) {
	if len(src) < bloscHeader || int(le.Uint32(src[12:])) > len(src) {
		return nil, errTruncated
	}
	l := bloscLayout{flags: int(src[2]), size: int(src[3]), block: int(le.Uint32(src[8:]))}
	total, format := int(le.Uint32(src[4:])), l.flags>>bloscFormatShift
	switch {
	case src[0] > bloscVersion || format >= len(bloscFormats):
		return nil, errs.Unsupported("format version %d with compressor %d", src[0], format)
	case total > len(dst):
		return nil, errTooLong
	case l.flags&bloscCopied != 0:
		return dst[:copy(dst[:total], src[bloscHeader:])], nil
	case l.size == 0 || l.block == 0:
		return nil, errBlockSize
	case bloscHeader+4*((total+l.block-1)/l.block) > len(src):
		return nil, errTruncated
	}
	f := framing{compressor: bloscFormats[format], order: le, mayStore: true}
	unread := len(src)
	for at := 0; at < total; at += l.block {
		offset := min(int(le.Uint32(src[bloscHeader+at/l.block*4:])), len(src))
		rest, err := l.readBlock(dst[at:min(at+l.block, total)], src[offset:], f, s)
		if err != nil {
			return nil, err
		}
		// Blocks that shared their bytes could take time quadratic in the size of the chunk.
		if unread -= len(src) - offset - len(rest); unread < 0 {
			return nil, errors.New("blocks overlap")
		}
	}
	return dst[:total], nil
}

func (l bloscLayout) readBlock(block, src []byte, f framing, s *Scratch) (rest []byte, err error) {
	shuffled, shuffling := block, l.shuffling(len(block))
	if shuffling != NoShuffle {
		shuffled = roomy(&s.block[0], len(block))
	}
	for at, n := 0, l.streamSize(len(block)); at < len(block); at += n {
		if src, err = f.readBlock(shuffled[at:min(at+n, len(block))], src, s); err != nil {
			return nil, err
		}
	}
	switch shuffling {
	case ByteShuffle:
		simd.Unshuffle(block, shuffled, l.size)
	case BitShuffle:
		l.bitPermute(simd.BitUnshuffle, block, shuffled, s)
	}
	return src, nil
}
