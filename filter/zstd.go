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
	inner    [2]appender // frames whose blocks go into the chunk's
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
		z.encoders[speed], err = zstd.NewWriter(nil, zstd.WithWindowSize(zstdWindow), zstd.WithEncoderLevel(speed),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
	}
	return z.encoders[speed], err
}

// match codes neighbouring segments as a frame of their own, in which each starts a block.
func (z *zstdState) match(frame *appender, segments []probe.Segment, speed zstd.EncoderLevel) error {
	e, err := z.encoder(speed)
	if err != nil {
		return err
	}
	size, aligned := 0, true
	for _, s := range segments {
		size, aligned = size+len(s.Data), aligned && size%zstdMaxBlock == 0
	}
	if frame.b = frame.b[:0]; aligned { // saves a copy
		frame.b = e.EncodeAll(segments[0].Data[:size], frame.b)
		return nil
	}
	e.Reset(frame)
	for i, s := range segments {
		if err := writeSegment(e, s.Data, i == len(segments)-1); err != nil {
			return err
		}
	}
	return nil
}

// search is match at the speed that suits the segments and the level. The result is valid until
// the next call.
func (z *zstdState) search(segments []probe.Segment, level int) ([]byte, error) {
	const sparse = 0.2 // below this ratio the next speed gains most, and costs least
	speed := zstd.SpeedDefault
	if level != 0 {
		speed = zstd.EncoderLevelFromZstd(level)
	}
	var length, size, most, distant float64
	effort := probe.Quick
	for _, s := range segments {
		length, size, most, effort = length+float64(len(s.Data)), size+s.Size, most+s.Most, max(effort, s.Coding)
		if s.Distant {
			distant += s.Size
		}
	}
	if effort < probe.Usual {
		speed = max(speed-1, zstd.SpeedFastest)
	} else if speed <= zstd.SpeedDefault && (size < sparse*length || distant > size/2) {
		speed++
	}
	first, second := &z.inner[0], &z.inner[1]
	err := z.match(first, segments, speed)
	if err == nil && speed <= zstd.SpeedDefault && float64(len(first.b)) > most {
		if err = z.match(second, segments, speed+1); len(second.b) < len(first.b) {
			return second.b, err
		}
	}
	return first.b, err
}

// appendFrame writes one frame in which only the planes that gain from matches are searched for
// them. Those must be one stretch: a match refers to the offsets of the matches before it, which
// blocks without matches leave as they are at the start of a frame.
func (z *zstdState) appendFrame(dst, src []byte, level, planes int) ([]byte, error) {
	segments := z.planner.Plan(src, planes, zstdWindow)
	first, last := len(segments), -1
	for i, s := range segments {
		if s.Coding >= probe.Quick {
			first, last = min(first, i), i
		}
	}
	f := zstdFrame{out: dst, huffman: &z.huffman}
	f.begin(len(src))
	for i, s := range segments {
		if i < first || i > last {
			f.addUnmatched(s)
		} else if i == last {
			inner, err := z.search(segments[first:last+1], level)
			if err != nil {
				return nil, err
			}
			if err := f.addBlocksOf(inner); err != nil {
				return nil, err
			}
		}
	}
	return f.end(), nil
}
