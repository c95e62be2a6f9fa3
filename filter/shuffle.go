package filter

import (
	"errors"

	"github.com/h5/h5/internal/simd"
)

// Shuffle groups the first bytes of all elements, then the second bytes, and so on. That helps the
// compressor which follows it on most numeric data.
func Shuffle() Filter { return optional(IDShuffle, "shuffle") }

// The one parameter is the size of an element.
var shuffleKind = kind{
	name: "shuffle", place: placeShuffle,
	bind: func(_ Filter, c Chunk) ([]uint32, error) { return []uint32{uint32(c.elementSize())}, nil },
	encode: func(dst, src []byte, st *stage, _ *Scratch) ([]byte, error) {
		if st.param(0, 0) == 0 {
			return nil, unusable(errNoElementSize)
		}
		dst, out := extend(dst, len(src))
		simd.Shuffle(out, src, st.param(0, 0))
		return dst, nil
	},
	decode: func(dst, src []byte, st *stage, _ *Scratch) ([]byte, error) {
		if st.param(0, 0) == 0 {
			return nil, errNoElementSize
		}
		if len(src) > len(dst) {
			return nil, errTooLong
		}
		simd.Unshuffle(dst, src, st.param(0, 0))
		return dst[:len(src)], nil
	},
}

var errNoElementSize = errors.New("the parameters give no element size")
