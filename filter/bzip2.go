package filter

import (
	"errors"
	"hash/crc32"
	"math/bits"
	"slices"
)

var bzip2Kind = kind{
	name: "bzip2",
	decode: func(dst, src []byte, _ *stage, s *Scratch) ([]byte, error) {
		if s.bzip2 == nil {
			s.bzip2 = new(bzip2Decoder)
		}
		return s.bzip2.decode(dst, src)
	},
}

const (
	bzip2BlockMagic = 0x314159265359
	bzip2EndMagic   = 0x177245385090
	bzip2Group      = 50 // symbols that share a choice of code
)

var (
	errBzip2    = errors.New("the stream is damaged")
	errBzip2Sum = errors.New("checksum mismatch")
)

// bzip2Decoder stands in for compress/bzip2, which walks a tree for every bit and so is much slower
// than the reference library.
type bzip2Decoder struct {
	codes     [6]prefixCode
	selectors []byte
	column    []byte   // the last column of the sorted rotations
	links     []uint32 // for each row, the row that starts one byte earlier, and that byte
	counts    [256]uint32
}

// decode returns the start of dst, filled from the first stream in src.
func (d *bzip2Decoder) decode(dst, src []byte) ([]byte, error) {
	if len(src) < 4 || string(src[:3]) != "BZh" || src[3] < '1' || src[3] > '9' {
		return nil, errBzip2
	}
	// The first stage of the encoder turns four bytes into five at worst.
	most := min(100_000*int(src[3]-'0'), len(dst)+len(dst)/4+1)
	r := &bitReader{data: src[4:]}
	for n, total := 0, uint32(0); ; {
		magic, sum := r.read(48), uint32(r.read(32))
		switch {
		case r.overrun() || magic != bzip2BlockMagic && magic != bzip2EndMagic:
			return nil, errBzip2
		case magic == bzip2EndMagic && sum != total:
			return nil, errBzip2Sum
		case magic == bzip2EndMagic:
			return dst[:n], nil
		case r.read(1) == 1:
			return nil, errors.New("blocks that are randomised, as before version 0.9.5, are not supported")
		}
		origin := int(r.read(24))
		if !d.readColumn(r, most) || origin >= len(d.column) {
			return nil, errBzip2
		}
		d.unsort(origin)
		length, ok := expandRuns(dst[n:], d.column)
		if !ok {
			return nil, errTooLong
		}
		if bzip2Checksum(dst[n:n+length]) != sum {
			return nil, errBzip2Sum
		}
		n, total = n+length, bits.RotateLeft32(total, 1)^sum
	}
}

// readTables reads a block's selectors and codes, for an alphabet of that many symbols.
func (d *bzip2Decoder) readTables(r *bitReader, symbols int) bool {
	groups, selectors := int(r.read(3)), int(r.read(15))
	if groups < 2 || groups > len(d.codes) {
		return false
	}
	recent := [...]byte{0, 1, 2, 3, 4, 5}
	for d.selectors = d.selectors[:0]; len(d.selectors) < selectors; {
		rank := 0
		for r.read(1) == 1 {
			if rank++; rank == groups {
				return false
			}
		}
		d.selectors = append(d.selectors, toFront(recent[:], rank))
	}
	for i := range groups {
		if !d.codes[i].read(r, symbols) {
			return false
		}
	}
	return true
}

func toFront(recent []byte, rank int) byte {
	b := recent[rank]
	copy(recent[1:rank+1], recent[:rank])
	recent[0] = b
	return b
}

// readColumn undoes the Huffman, zero-run and move-to-front stages of a block of at most most bytes.
func (d *bzip2Decoder) readColumn(r *bitReader, most int) bool {
	var recent [256]byte
	used := 0
	for rows, row := int(r.read(16)), 0; row < 16; row++ {
		if rows<<row&0x8000 == 0 {
			continue
		}
		for present, i := int(r.read(16)), 0; i < 16; i++ {
			if present<<i&0x8000 != 0 {
				recent[used] = byte(16*row + i)
				used++
			}
		}
	}
	if used == 0 || !d.readTables(r, used+2) {
		return false
	}
	clear(d.counts[:])
	column := slices.Grow(d.column[:0], most)[:most]
	n, weight := 0, 1
	for _, selector := range d.selectors {
		code := &d.codes[selector]
		for range bzip2Group {
			word := r.peek()
			entry := code.quick[word>>(64-quickBits)]
			if entry == 0 {
				if entry = code.slow(word); entry == 0 {
					return false
				}
			}
			r.pos += uint(entry & lengthMask)
			switch symbol := int(entry >> lengthBits); {
			case symbol < 2: // a digit, 1 or 2, of the length of a run in bijective base 2
				run := weight << symbol
				if run > most-n {
					return false
				}
				for i := range run {
					column[n+i] = recent[0]
				}
				d.counts[recent[0]] += uint32(run)
				n, weight = n+run, 2*weight
			case symbol > used:
				d.column = column[:n]
				return !r.overrun()
			case n == most:
				return false
			default:
				b := toFront(recent[:], symbol-1)
				d.counts[b]++
				column[n] = b
				n, weight = n+1, 1
			}
		}
	}
	return false
}

// unsort undoes the Burrows-Wheeler transform of the column, in place.
func (d *bzip2Decoder) unsort(origin int) {
	column, next := d.column, uint32(0)
	for b, count := range d.counts {
		d.counts[b], next = next, next+count
	}
	links := slices.Grow(d.links[:0], len(column))[:len(column)]
	for i, b := range column {
		links[i] = d.counts[b]<<8 | uint32(b)
		d.counts[b]++
	}
	row := uint32(origin)
	for i := len(column) - 1; i >= 0; i-- {
		column[i], row = byte(links[row]), links[row]>>8
	}
	d.links = links
}

// expandRuns undoes the first stage, in which four equal bytes are followed by a count of more.
func expandRuns(dst, src []byte) (n int, ok bool) {
	recent, since := uint32(0), 0 // the last four bytes, and how many have come since a count
	for _, b := range src {
		if since >= 4 && recent == bits.RotateLeft32(recent, 8) {
			if int(b) > len(dst)-n {
				return 0, false
			}
			for i := range int(b) {
				dst[n+i] = byte(recent)
			}
			n, since = n+int(b), 0
			continue
		}
		if n == len(dst) {
			return 0, false
		}
		dst[n] = b
		n, since, recent = n+1, since+1, recent<<8|uint32(b)
	}
	return n, true
}

// bzip2Checksum is CRC-32 with the bits taken from the other end, so mirrored bytes can use the fast one.
func bzip2Checksum(data []byte) uint32 {
	sum, mirrored := uint32(0), make([]byte, min(len(data), 4<<10))
	for piece := range slices.Chunk(data, 4<<10) {
		for i, b := range piece {
			mirrored[i] = bits.Reverse8(b)
		}
		sum = crc32.Update(sum, crc32.IEEETable, mirrored[:len(piece)])
	}
	return bits.Reverse32(sum)
}
