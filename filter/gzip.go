package filter

import (
	"bytes"
	"encoding/binary"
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
	name: "deflate", place: placeCompress, shrinks: true,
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
	if src[0]&0x8f != methodDeflate || src[1]&presetDictionary != 0 || binary.BigEndian.Uint16(src)%31 != 0 {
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
	if binary.BigEndian.Uint32(z.in.Bytes()) != simd.Adler32(out) {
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

type deflater struct {
	out     appender
	writers map[int]*flate.Writer
}

type appender struct{ b []byte }

func (a *appender) Write(p []byte) (int, error) {
	a.b = append(a.b, p...)
	return len(p), nil
}

func (z *deflater) appendZlib(dst, src []byte, level, _ int) ([]byte, error) {
	if z.writers == nil {
		z.writers = map[int]*flate.Writer{}
	}
	if z.writers[level] == nil {
		z.writers[level], _ = flate.NewWriter(nil, level)
	}
	w := z.writers[level]
	z.out.b = append(dst, 0x78, 0x5e)
	w.Reset(&z.out)
	w.Write(src)
	err := w.Close()
	return binary.BigEndian.AppendUint32(z.out.b, simd.Adler32(src)), err
}
