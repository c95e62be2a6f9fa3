package filter

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
)

// ScaleOffset stores each number as its distance from the least in its chunk, in as few bits as
// the chunk needs. Floats are first rounded to digits decimal places, which loses precision.
// Integers lose nothing; pass 0 for them.
func ScaleOffset(digits int) Filter { return optional(IDScaleOffset, "scaleoffset", 0, digits) }

// A chunk is a header (the width of a code in 4 bytes, the size of the minimum in 1, the minimum in
// 16) and a code for each element. With a fill value, the code of all ones stands for it. At full
// width, the elements follow as they are, little-endian.
var scaleOffsetKind = kind{
	name: "scaleoffset", place: placePack,
	bind: bindScaleOffset, encode: encodeScaleOffset, decode: decodeScaleOffset,
}

// The parameters.
const (
	scaleMethod = iota
	scaleFactor // decimal places, or for integers a fixed width
	scaleCount
	scaleIsFloat
	scaleSize
	scaleSigned
	scaleOrder
	scaleHasFill
	scaleFill
	scaleParams = 20
)

const (
	scaleByDecimals = 0
	scaleIntegers   = 2
	scaleHeader     = 21
)

func bindScaleOffset(f Filter, c Chunk) ([]uint32, error) {
	p := make([]uint32, scaleParams)
	size, factor := c.elementSize(), f.param(scaleFactor, 0)
	var err error
	switch t := c.Type.(type) {
	case dtype.Integer:
		p[scaleMethod], p[scaleOrder] = scaleIntegers, uint32(orderParam(t.Order))
		if t.Signed {
			p[scaleSigned] = 1
		}
		err = checkRange("width", factor, 0, 8*size)
	case dtype.Float:
		p[scaleIsFloat], p[scaleOrder] = 1, uint32(orderParam(t.Order))
		err = checkRange("number of decimal places", factor, -300, 300)
		if t.Order == dtype.BigEndian {
			t.Order = dtype.LittleEndian
		}
		if t != dtype.Float32 && t != dtype.Float64 {
			size = 0
		}
	default:
		size = 0
	}
	if !isWordSize(size) || c.elements() > math.MaxUint32 {
		return nil, errs.Unsupported("it needs integers, float32 or float64, fewer than 2^32 in a chunk, not %v", c.Type)
	}
	p[scaleFactor], p[scaleCount], p[scaleSize], p[scaleHasFill] = uint32(factor), uint32(c.elements()), uint32(size), 1
	var fill [8]byte // zero, if none is defined, as in libhdf5
	copy(fill[:size], c.Fill)
	if p[scaleOrder] == 1 {
		slices.Reverse(fill[:size])
	}
	p[scaleFill], p[scaleFill+1] = le.Uint32(fill[:]), le.Uint32(fill[4:])
	return p, err
}

// scaler holds the parameters. Elements are handled as the bits of little-endian words.
type scaler struct {
	count, size                       int
	float, signed, bigEndian, hasFill bool
	unchanged                         bool // the fixed width is the full one, and there is no header
	fill                              uint64
	scale                             float64
}

func newScaler(f Filter) (scaler, error) {
	factor := int(int32(f.param(scaleFactor, 0)))
	k := scaler{
		count: f.param(scaleCount, 0), size: f.param(scaleSize, 0),
		float: f.param(scaleIsFloat, 0) == 1, signed: f.param(scaleSigned, 0) == 1,
		bigEndian: f.param(scaleOrder, 0) == 1, hasFill: f.param(scaleHasFill, 0) == 1,
		scale: math.Pow10(factor),
	}
	if !isWordSize(k.size) || k.float && (k.size < 4 || f.param(scaleMethod, 0) != scaleByDecimals) {
		return k, fmt.Errorf("bad parameters %v", f.Params)
	}
	k.unchanged = !k.float && factor == 8*k.size
	k.fill = (uint64(f.param(scaleFill, 0)) | uint64(f.param(scaleFill+1, 0))<<32) & (1<<(8*k.size) - 1)
	if k.size == 4 {
		k.scale = float64(float32(k.scale))
	}
	return k, nil
}

func (k *scaler) isFill(word uint64) bool { return k.hasFill && word == k.fill }

func (k *scaler) toFloat(word uint64) float64 {
	if k.size == 4 {
		return float64(math.Float32frombits(uint32(word)))
	}
	return math.Float64frombits(word)
}

// rank maps a word to one that sorts, unsigned, as the element does.
func (k *scaler) rank(word uint64) uint64 {
	sign := uint64(1) << (8*k.size - 1)
	switch {
	case k.float && word&sign != 0:
		return ^word & (sign - 1)
	case k.float || k.signed:
		return word ^ sign
	}
	return word
}

// code gives the distance of an element from the minimum. It is MaxUint64 for floats that have none.
func (k *scaler) code(word, least uint64) uint64 {
	if !k.float {
		return k.rank(word) - k.rank(least)
	}
	if steps := math.Round((k.toFloat(word) - k.toFloat(least)) * k.scale); steps < 1<<62 && k.scale > 0 {
		return uint64(steps)
	}
	return math.MaxUint64
}

// floatFrom is the inverse of code. It rounds at the same steps as libhdf5, to give the same bits.
func (k *scaler) floatFrom(code, least uint64) uint64 {
	if k.size == 4 {
		return uint64(math.Float32bits(float32(int32(code))/float32(k.scale) + math.Float32frombits(uint32(least))))
	}
	return math.Float64bits(float64(int64(code))/k.scale + math.Float64frombits(least))
}

// measure returns the least element and the width of a code. A NaN or an infinity sorts to one end,
// and so gives the full width, which keeps it.
func (k *scaler) measure(words []byte) (least uint64, width int) {
	var most, lo, hi uint64
	found := false
	for at := 0; at < len(words); at += k.size {
		word := loadLE(words[at:], k.size)
		if k.isFill(word) {
			continue
		}
		rank := k.rank(word)
		if rank < lo || !found {
			lo, least = rank, word
		}
		if rank > hi || !found {
			hi, most = rank, word
		}
		found = true
	}
	top := k.code(most, least)
	if k.hasFill && top < math.MaxUint64 {
		top++
	}
	return least, min(bits.Len64(top), 8*k.size)
}

// encodeScaleOffset ignores a fixed width: readers go by the header, and values that did not fit would be lost.
func encodeScaleOffset(dst, src []byte, st *stage, s *Scratch) ([]byte, error) {
	k, err := newScaler(st.Filter)
	switch {
	case err != nil:
		return nil, unusable(err)
	case k.unchanged:
		return append(dst, src...), nil
	case len(src) != k.count*k.size:
		return nil, errCannotEncode
	case k.bigEndian:
		src = append(sized(&s.block[0], len(src))[:0], src...)
		swapWords(src, k.size)
	}
	least, width := k.measure(src)
	dst = append(le.AppendUint32(dst, uint32(width)), 8)
	dst = le.AppendUint64(le.AppendUint64(dst, least), 0)
	if width == 8*k.size {
		return append(dst, src...), nil
	}
	w := bitWriter{out: dst}
	for at := 0; at < len(src); at += k.size {
		code := uint64(math.MaxUint64)
		if word := loadLE(src[at:], k.size); !k.isFill(word) {
			code = k.code(word, least)
		}
		w.write(code, uint(width))
	}
	return w.finish(), nil
}

func decodeScaleOffset(dst, src []byte, st *stage, _ *Scratch) ([]byte, error) {
	k, err := newScaler(st.Filter)
	switch {
	case err != nil:
		return nil, err
	case k.unchanged:
		return src, nil
	case k.count*k.size > len(dst):
		return nil, errTooLong
	case len(src) < scaleHeader:
		return nil, errTruncated
	}
	width, least := uint(le.Uint32(src)), le.Uint64(src[5:])&(1<<(8*uint(src[4]))-1)
	dst, src = dst[:k.count*k.size], src[scaleHeader:]
	switch {
	case int(width) > 8*k.size:
		return nil, errors.New("codes are wider than the elements")
	case k.count*int(width) > 8*len(src):
		return nil, errTruncated
	case int(width) == 8*k.size:
		copy(dst, src)
	default:
		k.unpack(dst, src, width, least)
	}
	if k.bigEndian {
		swapWords(dst, k.size)
	}
	return dst, nil
}

func (k *scaler) unpack(dst, src []byte, width uint, least uint64) {
	fillCode := uint64(math.MaxUint64) // no code is so wide
	if k.hasFill {
		fillCode = 1<<width - 1
	}
	var batch [256]uint64
	r := bitReader{data: src}
	for part := range slices.Chunk(dst, len(batch)*k.size) {
		words := batch[:len(part)/k.size]
		r.readAll(words, width)
		for i, code := range words {
			switch {
			case code == fillCode:
				words[i] = k.fill
			case k.float:
				words[i] = k.floatFrom(code, least)
			default:
				words[i] = code + least
			}
		}
		storeAllLE(part, k.size, words)
	}
}
