package probe

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"sync"
)

const (
	tableBits = 12
	strip     = 256 // bytes in one piece of the sample
	maxStrips = 16
	matchBits = 24   // about what a length and a distant offset cost
	noise     = 7.92 // the entropy, in bits a byte, above which Huffman codes do not pay
)

var le = binary.LittleEndian

// An estimate gives costs in bits per byte.
type estimate struct {
	entropy float64 // with Huffman codes only
	steps   float64 // with the short matches that small steps between neighbours give by chance
	near    float64 // with the matches within the sample
	far     float64 // with repeats at any distance
}

// matched counts only the matches that were seen.
func (e estimate) matched() float64 { return min(e.entropy, e.near, e.far) }

// few reports whether the plane has so few symbols that many of its matches are chance.
func (e estimate) few() bool { return e.entropy < 4.3 }

// expected is what a match finder should reach. It takes chance matches too, at a loss.
func (e estimate) expected() float64 {
	if e.few() {
		return e.near
	}
	return e.matched()
}

// unmatched reports whether Huffman codes alone do about as well as a match finder.
func (e estimate) unmatched() bool {
	near, far := 0.975*e.entropy, 0.975*e.entropy
	if e.few() { // matches that nearly break even are not chance
		near, far = near+0.4*(4.3-e.entropy), 0.96*e.entropy
	} else if e.entropy > 7 {
		near, far = 0.996*e.entropy, 0.996*e.entropy
	}
	return e.near > near && e.far > far && e.steps > 0.97*e.entropy
}

// strips spreads the pieces of a sample over a plane, each with 8 more bytes after it.
func strips(plane []byte) (count, step int) {
	count = min(max(len(plane)/(32*strip), 4), maxStrips, len(plane)/(strip+8))
	// The odd step keeps the strips from all falling on the same columns of an array.
	return count, (len(plane)-strip-8)/max(count-1, 1) - 1 | 1
}

func (p *Planner) estimate(plane []byte, window int) estimate {
	count, step := strips(plane)
	var values, differences [256]uint16
	for i := range count {
		piece := (*[strip + 1]byte)(plane[i*step:])
		for j := range strip {
			values[piece[j]]++
			differences[piece[j+1]-piece[j]]++
		}
	}
	n := float64(count * strip)
	entropy := min(information(values[:])/n, 8)
	perStep := min(information(differences[:])/n, entropy)
	if entropy > 3 && entropy < 5.5 { // few enough pairs to count
		perStep = min(perStep, pairInformation(plane)/n-entropy)
	}
	// In 2^15 bytes, the longest match is about as long as takes 15 bits to describe: a first byte
	// and some steps. It costs those bits for its distance, and 3 for its length.
	e := estimate{entropy: entropy, steps: 18 / (1 + (15-entropy)/max(perStep, 1)), near: entropy, far: entropy}
	if perStep < noise {
		e.near = p.parse(plane)
	}
	if e.near > 1.5 {
		e.far = p.distant(plane, entropy, window)
	}
	return e
}

// pairInformation gives the bits that the sample's pairs of neighbours take in all.
func pairInformation(plane []byte) float64 {
	var pairs [1 << tableBits]uint16
	count, step := strips(plane)
	for i := range count {
		piece := (*[strip + 1]byte)(plane[i*step:])
		for j := range strip {
			pairs[uint32(le.Uint16(piece[j:]))*0x9e3779b1>>(32-tableBits)]++
		}
	}
	return information(pairs[:])
}

// weights holds n log2 n for every count that a sample can have.
var weights = sync.OnceValue(func() []float32 {
	w := make([]float32, maxStrips*strip+1)
	for n := 1; n < len(w); n++ {
		w[n] = float32(float64(n) * math.Log2(float64(n)))
	}
	return w
})

// information gives the bits that symbols with these counts take in all.
func information(counts []uint16) float64 {
	w, total, used, sum := weights(), 0, 0, float32(0)
	for _, c := range counts {
		total, used, sum = total+int(c), used+int(min(c, 1)), sum+w[c]
	}
	// The second term undoes the low bias of a small sample (Miller and Madow).
	return float64(w[total]-sum) + float64(used)*0.5/math.Ln2
}

// parse takes every match of 4 bytes or more in the strips, and prices them and the other bytes.
func (p *Planner) parse(plane []byte) float64 {
	const lengthCodes, shift = 64, 64 - 8*4
	var symbols [256 + lengthCodes]uint16
	var magnitudes [33]uint16
	clear(p.seen[:])
	count, step := strips(plane)
	lowBits := 0
	for i := range count {
		for at, end := i*step, i*step+strip; at < end; {
			from := p.swap(plane, at, shift)
			if from < 0 {
				symbols[plane[at]]++
				at++
				continue
			}
			length, magnitude := matchLength(plane[from:], plane[at:end]), bits.Len32(uint32(at-from))
			symbols[256+min(length, lengthCodes-1)]++
			magnitudes[magnitude]++
			lowBits += max(min(magnitude, 15)-2, 0)
			at += length
		}
	}
	return (information(symbols[:]) + information(magnitudes[:]) + float64(lowBits)) / float64(count*strip)
}

// distant estimates the cost per byte with matches at any distance up to window. It visits only
// the places where one short pattern occurs: a repeat holds the pattern wherever its source does,
// so a few hundred visits measure the whole plane.
func (p *Planner) distant(plane []byte, entropy float64, window int) float64 {
	const reach = 64
	// The pattern is about as rare as one byte is in noise.
	pattern := plane[len(plane)/2:][:int(min(6.5/max(entropy, 1), 2))+1]
	// The key is the shortest match that is worth coding.
	shift := 64 - 8*uint(min(max(matchBits/entropy+1, 4), 8))
	clear(p.seen[:])
	visits, saved := 0, 0.0
	for at := 0; visits < len(plane)/32; at++ {
		ahead := bytes.Index(plane[at:len(plane)-7], pattern)
		if ahead < 0 {
			break
		}
		at += ahead
		visits++
		from := p.swap(plane, at, shift)
		if from < 0 || at-from > window {
			continue
		}
		length := matchLength(plane[from:], plane[at:min(at+reach, len(plane))])
		for back := 8; back <= min(from, reach); back += 8 {
			same := bits.LeadingZeros64(le.Uint64(plane[from-back:])^le.Uint64(plane[at-back:])) / 8
			if length += same; same < 8 {
				break
			}
		}
		saved += max(entropy-matchBits/float64(length), 0)
	}
	return entropy - saved/float64(max(visits, 1))
}

// A sighting is the last place where bytes with some hash were seen.
type sighting struct {
	check uint32 // more bits of the hash, so that a miss does not read the plane; 0 for no place
	at    uint32
}

// swap records position at, and returns an earlier one that starts with the same bytes, or -1.
// The bytes compared are those that shift leaves of 8.
func (p *Planner) swap(plane []byte, at int, shift uint) int {
	key := le.Uint64(plane[at:]) << (shift & 63)
	hash := (key >> (shift & 63)) * 0x9e3779b97f4a7c15
	slot, now := &p.seen[hash>>(64-tableBits)], sighting{uint32(hash>>20) | 1, uint32(at)}
	last := *slot
	if *slot = now; last.check != now.check || le.Uint64(plane[last.at:])<<(shift&63) != key {
		return -1
	}
	return int(last.at)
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
