package filter

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/h5/h5/internal/simd"
)

// A chunk is its size, in 4 bytes, and a stream of adaptive Rice codes (CCSDS 121.0-B). The
// parameters are options, samples in a block, bits in a sample and samples in a scan line.
var szipKind = kind{name: "szip", decode: decodeSzip}

// Options.
const (
	szipBigEndian = 16
	szipPredicted = 32 // samples are coded as differences from the one before
)

// riceDecoder reads scan lines. Each is padded to whole blocks, and is one reference interval.
type riceDecoder struct {
	bitReader
	block      int  // samples in one
	sampleBits uint // 1 to 32
	optionBits uint
	predicted  bool
}

func decodeSzip(dst, src []byte, st *stage, s *Scratch) ([]byte, error) {
	options, block, sampleBits, line := st.param(0, 0), st.param(1, 0), st.param(2, 0), st.param(3, 0)
	planes := 1
	if sampleBits == 32 || sampleBits == 64 { // coded as planes of bytes
		planes, sampleBits = sampleBits/8, 8
	}
	switch {
	case block < 2 || block > 64 || block%2 != 0 || sampleBits < 1 || sampleBits > 32 || line < 1 || line > 4096*block:
		return nil, fmt.Errorf("bad parameters %v", st.Params)
	case len(src) < 4:
		return nil, errTruncated
	case int(le.Uint32(src)) > len(dst):
		return nil, errTooLong
	}
	d := riceDecoder{bitReader{data: src[4:]}, block, uint(sampleBits), 3, options&szipPredicted != 0}
	size := 1
	for ; 8*size < sampleBits; size *= 2 {
		d.optionBits++
	}
	// The encoder loses the bytes after the last whole sample. They may be only the padding of an earlier filter.
	dst = dst[:int(le.Uint32(src))/(size*planes)*(size*planes)]
	out := dst
	if planes > 1 {
		out = sized(&s.block[0], len(dst))
	}
	padded := (line + block - 1) / block * block
	if cap(s.samples) < padded {
		s.samples = make([]uint32, padded)
	}
	for at := 0; at < len(out); at += line * size {
		n := min(line, (len(out)-at)/size)
		if err := d.readLine(s.samples[:padded], n); err != nil {
			return nil, err
		}
		if d.predicted {
			undoPrediction(s.samples[:n], 1<<d.sampleBits-1)
		}
		storeAllLE(out[at:], size, s.samples[:n])
	}
	if options&szipBigEndian != 0 {
		swapWords(out, size)
	}
	if planes > 1 {
		simd.Unshuffle(dst, out, planes)
	}
	return dst, nil
}

// readLine decodes blocks into line until it has n samples.
func (d *riceDecoder) readLine(line []uint32, n int) error {
	for at := 0; at < n; {
		option := uint(d.read(d.optionBits))
		paired := option == 0 && d.read(1) == 1
		block, end := line[at:at+d.block], at+d.block
		if at == 0 && d.predicted {
			block[0] = uint32(d.read(d.sampleBits))
			block = block[1:]
		}
		switch {
		case paired:
			d.readPairs(block)
		case option == 0:
			if end = at + d.block*d.zeroBlocks(at/d.block, len(line)/d.block); end > len(line) {
				return errors.New("a run of zeros passes the end of its scan line")
			}
			clear(line[at+d.block-len(block) : end])
		case option == 1<<d.optionBits-1:
			clear(block)
			d.readLowBits(block, d.sampleBits)
		default:
			d.readHighBits(block)
			d.readLowBits(block, option-1)
		}
		if d.overrun() {
			return errTruncated
		}
		at = end
	}
	return nil
}

// readHighBits reads a unary number for each sample, as many as it can from each word.
func (d *riceDecoder) readHighBits(block []uint32) {
	for i := 0; i < len(block); {
		word := d.peek()
		if word == 0 {
			block[i] = uint32(d.unary())
			i++
			continue
		}
		// With the bits reversed, clearing the lowest one steps from code to code.
		used := 0
		for ones := bits.Reverse64(word); ones != 0 && i < len(block); ones &= ones - 1 {
			end := bits.TrailingZeros64(ones)
			block[i], used = uint32(end-used), end+1
			i++
		}
		d.pos += uint(used)
	}
}

// readLowBits appends k bits to each sample.
func (d *riceDecoder) readLowBits(block []uint32, k uint) {
	for i := 0; i < len(block) && k > 0; {
		word, used := d.peek(), uint(0)
		for ; used+k <= peekBits && i < len(block); used += k {
			block[i] = uint32(uint64(block[i])<<(k&63) | word>>((64-k)&63))
			word <<= k & 63
			i++
		}
		d.pos += used
	}
}

// readPairs reads the second extension, which numbers pairs of samples along the diagonals of a
// table. After a reference sample, the first pair gives only its second half.
func (d *riceDecoder) readPairs(block []uint32) {
	for i := -(len(block) % 2); i < len(block); i += 2 {
		second, sum := d.unary(), uint(0)
		for second > sum {
			sum++
			second -= sum
		}
		if i >= 0 {
			block[i] = uint32(sum - second)
		}
		block[i+1] = uint32(second)
	}
}

// zeroBlocks reads the length of a run of zero blocks that starts at block at of total.
func (d *riceDecoder) zeroBlocks(at, total int) int {
	const restOfSegment, segment = 4, 64
	switch code := int(min(d.unary(), math.MaxInt32)); {
	case code < restOfSegment:
		return code + 1
	case code == restOfSegment:
		return min(total-at, segment-at%segment)
	default:
		return code
	}
}

// undoPrediction turns mapped differences into samples. Differences alternate in sign (0, -1, 1,
// ...) while both signs stay within 0..top; past that, a code is the distance from the nearer end.
func undoPrediction(samples []uint32, top uint32) {
	x := samples[0]
	for i, code := range samples[1:] {
		// Written so that it compiles without branches, which noise would mispredict.
		room, far := x, code
		if x > top/2 {
			room, far = top-x, top-code
		}
		if x += code>>1 ^ -(code & 1); code>>1+code&1 > room {
			x = far
		}
		samples[i+1] = x
	}
}
