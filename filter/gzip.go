package filter

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/h5/h5/internal/simd"
)

// Gzip compresses with deflate, which every HDF5 reader has. Levels run from 0 (none) to 9 (smallest).
func Gzip(level int) Filter { return optional(IDGzip, "deflate", level) }

const defaultGzipLevel = 4

// A chunk is one zlib stream (RFC 1950). The one parameter is the level.
var gzipKind = kind{
	name: "deflate", place: placeCompress,
	bind: func(f Filter, _ Chunk) ([]uint32, error) {
		level := f.param(0, defaultGzipLevel)
		return []uint32{uint32(level)}, checkRange("level", level, 0, 9)
	},
	encode: func(dst, src []byte, st *stage, s *Scratch) ([]byte, error) {
		return s.deflater.appendZlib(dst, src, min(st.param(0, defaultGzipLevel), 9), st.planes)
	},
	decode: func(dst, src []byte, _ *stage, s *Scratch) ([]byte, error) { return s.inflater.decode(dst, src) },
}

type inflater struct {
	in bytes.Buffer // the one source that flate reads without copying
	r  io.ReadCloser
}

// decode reads a zlib stream. The framing is done here because Adler-32 in plain Go would take a
// third of the time.
func (z *inflater) decode(dst, src []byte) ([]byte, error) {
	const methodDeflate, presetDictionary = 8, 0x20
	if len(src) < 2 {
		return nil, errTruncated
	}
	if src[0]&0x8f != methodDeflate || src[1]&presetDictionary != 0 || be.Uint16(src)%31 != 0 {
		return nil, errors.New("bad zlib header")
	}
	z.in = *bytes.NewBuffer(src[2:])
	defer func() { z.in = bytes.Buffer{} }()
	if z.r == nil {
		z.r = flate.NewReader(&z.in)
	} else if err := z.r.(flate.Resetter).Reset(&z.in, nil); err != nil {
		return nil, err
	}
	out, err := readAll(dst, z.r)
	if err != nil {
		return nil, err
	}
	if z.in.Len() < 4 {
		return nil, errTruncated
	}
	if be.Uint32(z.in.Bytes()) != simd.Adler32(out) {
		return nil, errChecksum
	}
	return out, nil
}

// readAll reads r to its end, which must come within len(dst) bytes.
func readAll(dst []byte, r io.Reader) ([]byte, error) {
	for n := 0; ; {
		into := dst[n:]
		if len(into) == 0 {
			into = make([]byte, 1)
		}
		got, err := r.Read(into)
		n += got
		switch {
		case n > len(dst):
			return nil, errTooLong
		case err == io.EOF:
			return dst[:n], nil
		case err != nil:
			return nil, err
		}
	}
}
