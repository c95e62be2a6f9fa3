package filter

import (
	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"

	"github.com/h5/h5/filter/internal/probe"
)

// Zstd compresses with Zstandard. Levels run from 1 to 22; 3 is the usual choice.
func Zstd(level int) Filter { return optional(IDZstd, "zstd", level) }

const (
	defaultZstdLevel = 3
	minZstdLevel     = -1 << 17 // the reference library's; below 1 all are the same here
	zstdWindowLog    = 22
	zstdWindow       = 1 << zstdWindowLog
	maxZstdLevel     = 22
)

// A chunk is one frame (RFC 8878) that states its size. The one parameter is the level.
var zstdKind = kind{
	name: "zstd", place: placeCompress,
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
	planner  probe.Planner
	huffman  huff0.Scratch
	inner    []byte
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
			zstd.WithWindowSize(zstdWindow), zstd.WithEncoderCRC(false),
			zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
	}
	return z.encoders[speed], err
}

// appendPlain writes a frame at one level throughout.
func (z *zstdState) appendPlain(dst, src []byte, speed zstd.EncoderLevel) ([]byte, error) {
	e, err := z.encoder(speed)
	if err != nil {
		return nil, err
	}
	return e.EncodeAll(src, dst), nil
}

// appendFrame writes one frame in which only the planes that gain from matches are searched for
// them. Those must be one stretch: a match refers to the offsets of the matches before it, which
// blocks without matches leave as they are at the start of a frame.
func (z *zstdState) appendFrame(dst, src []byte, level, planes int) ([]byte, error) {
	speed := zstd.SpeedDefault
	if level != 0 {
		speed = zstd.EncoderLevelFromZstd(level)
	}
	segments := z.planner.Plan(src, planes, zstdWindow)
	first, last, size, effort := len(segments), -1, 0, probe.Quick
	for i, s := range segments {
		if s.Coding >= probe.Quick {
			first, last, effort = min(first, i), i, max(effort, s.Coding)
		}
	}
	if effort < probe.Usual {
		speed = max(speed-1, zstd.SpeedFastest)
	} else if effort == probe.Thorough && speed == zstd.SpeedDefault {
		speed++
	}
	// The encoder leaves the size out of a frame under 256 bytes, and libhdf5's plugin needs it.
	if first == 0 && last == len(segments)-1 && len(src) >= 256 {
		return z.appendPlain(dst, src, speed)
	}

	f := zstdFrame{out: dst, huffman: &z.huffman}
	f.begin(len(src))
	for i, s := range segments {
		if i < first || i > last {
			f.addUnmatched(s)
			continue
		}
		if size += len(s.Data); i == last {
			inner, err := z.appendPlain(z.inner[:0], segments[first].Data[:size], speed)
			if err != nil {
				return nil, err
			}
			z.inner = inner
			if err := f.addBlocksOf(inner); err != nil {
				return nil, err
			}
		}
	}
	return f.end(), nil
}
