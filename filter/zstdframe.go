package filter

import (
	"slices"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"

	"github.com/h5/h5/filter/internal/probe"
)

// zstdFrame assembles one frame from blocks (RFC 8878, 3.1.1). Several frames would be simpler,
// but libhdf5's plugin takes the size of the chunk from the first.
type zstdFrame struct {
	out       []byte
	lastBlock int // where its header is
	huffman   *huff0.Scratch
}

// Block types, and the most that a block holds.
const (
	zstdRaw = iota
	zstdRLE
	zstdCompressed
	zstdMaxBlock = 128 << 10
)

// begin writes a header that states the size, in as few bytes as hold it. libhdf5's plugin needs it.
func (f *zstdFrame) begin(size int) {
	const magic, singleSegment, sizeFlag = 0xfd2fb528, 1 << 5, 1 << 6
	f.out = le.AppendUint32(f.out, magic)
	switch {
	case size < 256:
		f.out = append(f.out, singleSegment, byte(size))
	case size < 256+1<<16:
		f.out = le.AppendUint16(append(f.out, singleSegment|1*sizeFlag), uint16(size-256))
	case size <= zstdWindow:
		f.out = le.AppendUint32(append(f.out, singleSegment|2*sizeFlag), uint32(size))
	default:
		f.out = le.AppendUint64(append(f.out, 3*sizeFlag, (zstdWindowLog-10)<<3), uint64(size))
	}
}

func (f *zstdFrame) header(blockType, size int) {
	h := size<<3 | blockType<<1
	f.lastBlock = len(f.out)
	f.out = append(f.out, byte(h), byte(h>>8), byte(h>>16))
}

// addUnmatched adds a segment whose coding uses no matches.
func (f *zstdFrame) addUnmatched(s probe.Segment) {
	for block := range slices.Chunk(s.Data, zstdMaxBlock) {
		switch {
		case s.Coding == probe.Constant:
			f.header(zstdRLE, len(block))
			f.out = append(f.out, block[0])
		case s.Coding == probe.Stored || !f.addLiterals(block):
			f.header(zstdRaw, len(block))
			f.out = append(f.out, block...)
		}
	}
}

// addLiterals adds a block of four Huffman streams and no sequences, if that is smaller than block.
func (f *zstdFrame) addLiterals(block []byte) bool {
	const compressedWith18BitSizes, overhead = 2 | 3<<2, 6
	f.huffman.Reuse = huff0.ReusePolicyNone
	coded, _, err := huff0.Compress4X(block, f.huffman)
	if err != nil || len(coded)+overhead >= len(block) {
		return false
	}
	f.header(zstdCompressed, len(coded)+overhead)
	h := compressedWith18BitSizes | len(block)<<4 | len(coded)<<22
	f.out = append(le.AppendUint32(f.out, uint32(h)), byte(h>>32))
	f.out = append(append(f.out, coded...), 0)
	return true
}

// addBlocksOf adds the blocks of a frame that has no checksum.
func (f *zstdFrame) addBlocksOf(frame []byte) error {
	var h zstd.Header
	blocks, err := h.DecodeAndStrip(frame)
	if err != nil {
		return err
	}
	at := len(f.out)
	f.out = append(f.out, blocks...)
	for at < len(f.out) {
		header := int(le.Uint16(f.out[at:])) | int(f.out[at+2])<<16
		f.out[at] &^= 1
		f.lastBlock = at
		if header>>1&3 == zstdRLE {
			at += 3 + 1
		} else {
			at += 3 + header>>3
		}
	}
	return nil
}

func (f *zstdFrame) end() []byte {
	f.out[f.lastBlock] |= 1
	return f.out
}
