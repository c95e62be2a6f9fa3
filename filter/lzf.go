package filter

import (
	"errors"
	"math"
	"math/bits"
)

// LZF is the fast, light compressor that comes with h5py.
func LZF() Filter { return optional(IDLZF, "lzf") }

// The parameters are the versions of h5py's filter and of LZF, and the size of a chunk.
var lzfKind = kind{
	name: "lzf", place: placeCompress, shrinks: true,
	bind: func(_ Filter, c Chunk) ([]uint32, error) { return []uint32{4, 0x0105, c.bytes()}, nil },
	encode: func(dst, src []byte, _ *stage, s *Scratch) ([]byte, error) {
		if len(src) > math.MaxInt32 {
			return nil, errCannotEncode
		}
		if s.lzf == nil {
			s.lzf = new(lzfTable)
		}
		return s.lzf.encode(dst, src), nil
	},
	decode: func(dst, src []byte, _ *stage, _ *Scratch) ([]byte, error) { return decodeLZ(dst, src, false) },
}

// An LZF stream is a series of items. A control byte under 32 is followed by that many literals,
// plus one. Otherwise its top 3 bits are the length of a match less 2, with one more byte to add
// if they are all set; its low 5 bits and the next byte are the distance less 1.
const (
	lzfMaxLiterals = 32
	lzfMaxDistance = 1 << 13
	lzfMaxMatch    = 2 + 7 + 255
	lzfTableBits   = 14
)

// lzfTable holds the last position of each hash of 3 bytes.
type lzfTable [1 << lzfTableBits]int32

// slot takes the 3 bytes at the top of key.
func (t *lzfTable) slot(key uint32) *int32 { return &t[key*0x9e3779b1>>(32-lzfTableBits)] }

func (t *lzfTable) encode(dst, src []byte) []byte {
	clear(t[:])
	literals := 0 // where those not yet written start
	for at := 1; at+4 <= len(src); {
		key := le.Uint32(src[at:]) << 8
		slot := t.slot(key)
		from := int(*slot)
		*slot = int32(at)
		if at-from > lzfMaxDistance || le.Uint32(src[from:])<<8 != key {
			at += 1 + min((at-literals)>>7, 16) // hurry through noise
			continue
		}
		length, most := 3, min(lzfMaxMatch, len(src)-at)
		for length+8 <= most {
			same := bits.TrailingZeros64(le.Uint64(src[from+length:])^le.Uint64(src[at+length:])) / 8
			if length += same; same < 8 {
				break
			}
		}
		for length < most && src[from+length] == src[at+length] {
			length++
		}
		dst = appendLZFLiterals(dst, src[literals:at])
		if back := at - from - 1; length-2 < 7 {
			dst = append(dst, byte((length-2)<<5|back>>8), byte(back))
		} else {
			dst = append(dst, byte(7<<5|back>>8), byte(length-2-7), byte(back))
		}
		at += length
		if literals = at; at+4 <= len(src) { // the end of a match often starts a later one
			end := le.Uint32(src[at-2:])
			*t.slot(end << 8), *t.slot(end &^ 0xff) = int32(at-2), int32(at-1)
		}
	}
	return appendLZFLiterals(dst, src[literals:])
}

func appendLZFLiterals(dst, literals []byte) []byte {
	for len(literals) > 0 {
		n := min(len(literals), lzfMaxLiterals)
		dst = append(append(dst, byte(n-1)), literals[:n]...)
		literals = literals[n:]
	}
	return dst
}

var errDistance = errors.New("a match starts before the data")

// decodeLZ decodes LZF, or else BloscLZ. That differs in three ways: the first control byte's top
// bits are ignored, a length goes on while its bytes are 255, and the greatest distance means that
// two more bytes are to be added to it.
func decodeLZ(dst, src []byte, blosc bool) ([]byte, error) {
	in, out := 0, 0
	for in < len(src) {
		control := int(src[in])
		if in++; blosc && in == 1 {
			control &= lzfMaxLiterals - 1
		}
		if control < lzfMaxLiterals {
			n := control + 1
			switch {
			case in+32 <= len(src) && out+32 <= len(dst): // a fixed size needs no call
				*(*[16]byte)(dst[out : out+16]) = [16]byte(src[in : in+16])
				*(*[16]byte)(dst[out+16 : out+32]) = [16]byte(src[in+16 : in+32])
			case in+n > len(src):
				return nil, errTruncated
			case copy(dst[out:], src[in:in+n]) < n:
				return nil, errTooLong
			}
			in, out = in+n, out+n
			continue
		}
		length := control>>5 + 2
		for more := control >= 7<<5; more && in < len(src); in++ {
			length += int(src[in])
			more = blosc && src[in] == 255
		}
		if in >= len(src) {
			return nil, errTruncated
		}
		distance := control&31<<8 + int(src[in]) + 1
		if in++; blosc && distance == lzfMaxDistance {
			if in+2 > len(src) {
				return nil, errTruncated
			}
			distance += int(be.Uint16(src[in:]))
			in += 2
		}
		from, end := out-distance, out+length
		switch {
		case from < 0:
			return nil, errDistance
		case length <= 16 && length <= distance && out+16 <= len(dst):
			*(*[16]byte)(dst[out : out+16]) = [16]byte(dst[from : from+16])
		case end > len(dst):
			return nil, errTooLong
		case length <= 16:
			for ; out < end; out++ {
				dst[out] = dst[out-distance]
			}
		default:
			for out < end { // a match that overlaps itself doubles each time
				out += copy(dst[out:end], dst[from:out])
			}
		}
		out = end
	}
	return dst[:out], nil
}
