package filter

import (
	"errors"

	"github.com/h5/h5/internal/simd"
)

// Fletcher32 adds a checksum to each chunk, which every read verifies.
func Fletcher32() Filter { return Filter{ID: IDFletcher32, Name: "fletcher32"} }

var errChecksum = errors.New("checksum mismatch")

var fletcher32Kind = kind{
	name: "fletcher32", place: placeChecksum, trims: true,
	encode: func(dst, src []byte, _ *stage, _ *Scratch) ([]byte, error) {
		return le.AppendUint32(append(dst, src...), simd.Fletcher32(src)), nil
	},
	decode: func(_, src []byte, _ *stage, _ *Scratch) ([]byte, error) {
		if len(src) < 4 {
			return nil, errTruncated
		}
		data := src[:len(src)-4]
		stored, sum := le.Uint32(src[len(data):]), simd.Fletcher32(data)
		// Before 1.6.3, libhdf5 swapped the bytes of each half on little-endian machines.
		legacy := sum&0x00ff00ff<<8 | sum>>8&0x00ff00ff
		if stored != sum && stored != legacy {
			return nil, errChecksum
		}
		return data, nil
	},
}
