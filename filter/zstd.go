package filter

import (
	"github.com/klauspost/compress/zstd"
)

// Zstd compresses with Zstandard. Levels run from 1 to 22; 3 is the usual choice.
func Zstd(level int) Filter { return optional(IDZstd, "zstd", level) }

const (
	defaultZstdLevel = 3
	minZstdLevel     = -1 << 17 // the reference library's; below 1 all are the same here
	maxZstdLevel     = 22
)

// A chunk is one frame (RFC 8878) that states its size. The one parameter is the level.
var zstdKind = kind{
	name: "zstd", place: placeCompress, shrinks: true,
	bind: func(f Filter, _ Chunk) ([]uint32, error) {
		level := f.param(0, defaultZstdLevel)
		return []uint32{uint32(level)}, checkRange("level", level, minZstdLevel, maxZstdLevel)
	},
	encode: func(dst, src []byte, st *stage, s *Scratch) ([]byte, error) {
		return s.zstd.appendFrame(dst, src, int(int32(st.param(0, defaultZstdLevel))), st.planes)
	},
	decode: func(dst, src []byte, _ *stage, s *Scratch) ([]byte, error) { return s.zstd.decode(dst, src) },
}

// zstdState holds coders that start no goroutines, and so need no closing.
type zstdState struct {
	decoder  *zstd.Decoder
	encoders [zstd.SpeedUltraCompression + 1]*zstd.Encoder
}

func (z *zstdState) decode(dst, src []byte) (_ []byte, err error) {
	if z.decoder == nil {
		z.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true),
			zstd.WithDecoderLowmem(false), zstd.WithDecoderMaxWindow(1<<40))
		if err != nil {
			return nil, err
		}
	}
	// A fault on a mapped src would leave the decoder waiting for itself, so it is kept only on return.
	decoder := z.decoder
	z.decoder = nil
	out, err := decoder.DecodeAll(src, dst[:0:len(dst)])
	z.decoder = decoder
	switch {
	case err != nil:
		return nil, err
	case len(out) > len(dst):
		return nil, errTooLong
	case !sameStart(out, dst):
		copy(dst, out)
	}
	return dst[:len(out)], nil
}

func (z *zstdState) encoder(speed zstd.EncoderLevel) (_ *zstd.Encoder, err error) {
	if z.encoders[speed] == nil {
		z.encoders[speed], err = zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
	}
	return z.encoders[speed], err
}

func (z *zstdState) appendFrame(dst, src []byte, level, _ int) ([]byte, error) {
	e, err := z.encoder(zstd.EncoderLevelFromZstd(level))
	if err != nil {
		return nil, err
	}
	return e.EncodeAll(src, dst), nil
}
