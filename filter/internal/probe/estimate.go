package probe

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	tableBits = 12
	strip     = 256 // bytes in one piece of the sample
	matchBits = 24  // about what a length and a distance cost
)

var le = binary.LittleEndian

// An estimate gives costs in bits per byte.
type estimate struct {
	entropy float64 // with Huffman codes only
	matched float64 // with matches too
	drifts  bool    // neighbouring bytes are far more alike than the plane as a whole
}

// sample looks at strips spread over the plane, and so finds runs and short periods.
func (p *Planner) sample(plane []byte) estimate {
	strips := min(max(len(plane)/(32*strip), 4), 16)
	// The odd step keeps the strips from all falling on the same columns of an array.
	step := (len(plane)-strip-8)/(strips-1) - 1 | 1
	var counts [256]int
	alike := 0 // pairs of equal bytes within a strip
	for i := range strips {
		var local [256]uint16
		for _, b := range plane[i*step:][:strip] {
			local[b]++
		}
		for b, n := range local {
			counts[b] += int(n)
			alike += int(n) * (int(n) - 1)
		}
	}
	n := float64(strips * strip)
	var e estimate
	var pairs float64
	for _, c := range counts {
		if c > 0 {
			// The second term undoes the low bias of a small sample (Miller and Madow).
			e.entropy += (float64(c)*math.Log2(n/float64(c)) + 0.5/math.Ln2) / n
			pairs += float64(c * (c - 1))
		}
	}
	e.entropy = min(e.entropy, 8)
	e.drifts = float64(alike)/(n*(strip-1)) > 1.4*pairs/(n*(n-1))

	// A Huffman code spends a whole bit on even the commonest byte.
	literal := max(e.entropy, 1)
	clear(p.seen[:])
	shift, saved := keyShift(literal), 0.0
	for i := range strips {
		for at, end := i*step, i*step+strip; at < end; at++ {
			if from := p.swap(plane, at, shift); from >= 0 {
				length := matchLength(plane[from:], plane[at:end])
				saved += max(float64(length)*literal-matchBits, 0)
				at += max(length-1, 0)
			}
		}
	}
	e.matched = literal - saved/n
	return e
}

// distant estimates the cost per byte with matches at any distance up to window. It visits only
// the places where one short pattern occurs: a repeat holds the pattern wherever its source does,
// so a few hundred visits measure the whole plane.
func (p *Planner) distant(plane []byte, entropy float64, window int) float64 {
	const ones, reach = 0x0101010101010101, 64
	middle := plane[len(plane)/2:]
	// The pattern has 1 to 3 bytes, so as to be about as rare as one byte is in noise.
	second, third := 0, 0
	if entropy < 6.5 {
		second = 1
	}
	if entropy < 3.3 {
		third = 2
	}
	a, b, c := ones*uint64(middle[0]), ones*uint64(middle[second]), ones*uint64(middle[third])
	clear(p.seen[:])
	shift := keyShift(entropy)
	visits, saved := 0, 0.0
	for i := 0; visits < len(plane)/32; i += 8 {
		var hits uint64
		if i, hits = nextPattern(plane, i, second, third, a, b, c); hits == 0 {
			break
		}
		for ; hits != 0; hits &= hits - 1 {
			at := i + bits.TrailingZeros64(hits)/8
			visits++
			from := p.swap(plane, at, shift)
			if from < 0 || at-from > window {
				continue
			}
			length := matchLength(plane[from:], plane[at:min(at+reach, len(plane))])
			for back := 1; back <= min(from, reach) && plane[from-back] == plane[at-back]; back++ {
				length++
			}
			saved += max(entropy-matchBits/float64(length), 0)
		}
	}
	return entropy - saved/float64(max(visits, 1))
}

// nextPattern scans from i for the first 8 positions among which the pattern starts, and marks
// those in the top bits of hits. a, b and c repeat the bytes wanted at offsets 0, second and third.
func nextPattern(plane []byte, i, second, third int, a, b, c uint64) (at int, hits uint64) {
	const low = 0x7f7f7f7f7f7f7f7f
	for ; i+16 <= len(plane); i += 8 {
		w := (*[16]byte)(plane[i : i+16])
		x := (le.Uint64(w[:]) ^ a) | (le.Uint64(w[second&3:]) ^ b) | (le.Uint64(w[third&3:]) ^ c)
		if hits = ^(x&low + low | x | low); hits != 0 {
			break
		}
	}
	return i, hits
}

// keyShift drops from 8 bytes all but the shortest match that is worth coding.
func keyShift(entropy float64) uint {
	return 64 - 8*uint(min(max(matchBits/entropy+1, 4), 8))
}

// swap records position at, and returns an earlier one that starts with the same bytes, or -1.
func (p *Planner) swap(plane []byte, at int, shift uint) int {
	key := le.Uint64(plane[at:]) << (shift & 63)
	slot := &p.seen[key*0x9e3779b97f4a7c15>>(64-tableBits)]
	from := int(*slot) - 1
	*slot = uint32(at + 1)
	if le.Uint64(plane[max(from, 0):])<<(shift&63) != key {
		return -1
	}
	return from
}

// matchLength counts the bytes that b shares with the start of a, which is at least as long.
func matchLength(a, b []byte) int {
	n := 0
	for ; n+8 <= len(b); n += 8 {
		if x := le.Uint64(a[n:]) ^ le.Uint64(b[n:]); x != 0 {
			return n + bits.TrailingZeros64(x)/8
		}
	}
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
