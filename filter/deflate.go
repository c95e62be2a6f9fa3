package filter

import (
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/h5/h5/filter/internal/probe"
	"github.com/h5/h5/internal/simd"
)

type deflater struct {
	planner probe.Planner
	out     appender
	writers [flate.BestCompression - flate.HuffmanOnly + 1]*flate.Writer
	current *flate.Writer // wrote the end of out, so that its matches may reach into that
}

type appender struct{ b []byte }

func (a *appender) Write(p []byte) (int, error) {
	a.b = append(a.b, p...)
	return len(p), nil
}

// A flusher is a compressor that can end a block.
type flusher interface {
	io.WriteCloser
	Flush() error
}

// writeSegment writes data and ends the block, or after the last data the stream.
func writeSegment(w flusher, data []byte, last bool) error {
	if _, err := w.Write(data); err != nil {
		return err
	}
	if last {
		return w.Close()
	}
	return w.Flush()
}

// exhaustive is the first of flate's levels that looks for a match at every byte. Those below it
// skip ahead, and store a block in which they find nothing, even if Huffman codes would shrink it.
const exhaustive = 7

// flateLevels gives, for each of zlib's levels, those of flate that compress about as well with the
// codings Quick, Reduced, Usual and Thorough.
var flateLevels = [10][4]int{
	1: {1, 2, 4, 4}, 2: {1, 4, 4, 6}, 3: {1, 4, 6, 7}, 4: {1, 4, 6, 7}, 5: {1, 6, 7, 7},
	6: {6, 7, 7, 8}, 7: {7, 7, 8, 8}, 8: {7, 8, 8, 8}, 9: {9, 9, 9, 9},
}

// flateLevel picks flate's level for one segment of a chunk.
func flateLevel(coding probe.Coding, asked int) int {
	switch {
	case asked == 0 || coding == probe.Stored:
		return flate.NoCompression
	case coding == probe.Literals:
		return flate.HuffmanOnly
	}
	return flateLevels[asked][max(coding, probe.Quick)-probe.Quick]
}

// appendZlib writes one zlib stream in which each byte plane has the coding that suits it. Every
// segment but the last ends on a byte boundary without a final block, so that they simply join.
func (z *deflater) appendZlib(dst, src []byte, level, planes int) (_ []byte, err error) {
	const window = 32 << 10
	z.out.b, z.current = append(dst, 0x78, 0x5e), nil // deflate with a 32 KiB window; the level shown is only a hint
	defer func() { z.out.b = nil }()
	segments := z.planner.Plan(src, planes, window)
	for i, s := range segments {
		chosen := flateLevel(s.Coding, level)
		if chosen == exhaustive && planes <= 1 && len(src) >= 256<<10 {
			if chosen, err = z.audition(src); err != nil {
				return nil, err
			}
		}
		if err := z.add(s, chosen, i == len(segments)-1); err != nil {
			return nil, err
		}
	}
	return be.AppendUint32(z.out.b, simd.Adler32(src)), nil
}

// add writes a segment at the given level, or at the exhaustive one if that level misses much.
func (z *deflater) add(s probe.Segment, level int, last bool) error {
	size, err := z.deflate(s.Data, level, last)
	if err == nil && s.Coding >= probe.Quick && level > 0 && level < exhaustive && (float64(size) > s.Most || size > len(s.Data)) {
		z.discard(size)
		_, err = z.deflate(s.Data, exhaustive, last)
	}
	return err
}

// audition picks the fastest level that does about as well as the exhaustive one on a part of data.
func (z *deflater) audition(data []byte) (best int, err error) {
	n := min(len(data)/8, 48<<10)
	least := 2 * n
	for _, level := range []int{4, 6, exhaustive} {
		z.current = nil
		size, err := z.deflate(data[(len(data)-n)/2:][:n], level, false)
		if err != nil {
			return 0, err
		}
		if z.discard(size); size+size/64 < least {
			best, least = level, size
		}
	}
	return best, nil
}

// discard takes back the end of the output.
func (z *deflater) discard(size int) { z.out.b, z.current = z.out.b[:len(z.out.b)-size], nil }

// deflate adds data to the output, and returns the bytes that it takes there.
func (z *deflater) deflate(data []byte, level int, last bool) (size int, err error) {
	w, start := &z.writers[level-flate.HuffmanOnly], len(z.out.b)
	if *w == nil {
		if *w, err = flate.NewWriter(&z.out, level); err != nil {
			return 0, err
		}
	}
	if z.current != *w {
		z.current = *w
		z.current.Reset(&z.out)
	}
	err = writeSegment(z.current, data, last)
	return len(z.out.b) - start, err
}
