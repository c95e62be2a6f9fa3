// Package probe decides, from small samples, how each byte plane of a shuffled chunk should be
// compressed. The planes of numeric data differ widely: low bytes are often noise, on which a match
// finder wastes most of its time, and high bytes are often almost constant.
//
// A plan depends on its chunk alone, and affects only speed and size. Any coding of any plane
// decodes to the same bytes.
package probe

import (
	"bytes"
	"math"
	"slices"
)

// Coding is a way to compress a segment. Later ones take more time.
type Coding int

// The codings.
const (
	Stored   Coding = iota // noise
	Constant               // one byte, repeated
	Literals               // some values are more common, but matches do not pay: Huffman codes only
	Quick                  // too small a part of the output to matter: the fastest match finder
	Reduced                // a minor part of the output: one step below the level asked for
	Usual                  // the level asked for
	Thorough               // short or rare matches, which match finders that skip ahead miss
)

// Segment is a part of a chunk and the coding that suits it.
type Segment struct {
	Data   []byte
	Coding Coding
	Size   float64 // an estimate of the output, in bytes
	// Output of more than Most shows that the match finder missed much, and that a slower one may not.
	Most float64
	// Distant marks a plane that is noise but for repeats from far back.
	Distant bool

	expected float64 // the output of a match finder that misses little
	twin     bool    // its matches are in another plane
}

// Planner holds the tables of one goroutine. The zero value is ready to use.
type Planner struct {
	segments []Segment
	seen     [1 << tableBits]sighting
}

// Sizes in bytes.
const (
	tables     = 64      // about what the code tables of a segment take
	minPlane   = 1 << 10 // the least plane that repays a probe
	minSegment = 1 << 10 // the least output that repays code tables of its own
	minOutput  = 3 << 10 // the least output beside which the headers of segments do not matter
)

// Plan cuts a chunk of equal planes into segments, for a format whose matches reach back window
// bytes. A chunk that is not shuffled has 0 planes. The result is valid until the next call.
func (p *Planner) Plan(chunk []byte, planes, window int) []Segment {
	mixed, planes := planes == 0, max(planes, 1)
	n := len(chunk) / planes
	p.segments = p.segments[:0]
	if n < minPlane {
		return p.small(chunk, n)
	}
	if n >= 1<<32 {
		return p.whole(chunk, float64(len(chunk)))
	}
	var total float64
	for i := range planes {
		plane := chunk[i*n : (i+1)*n]
		if i == planes-1 {
			plane = chunk[i*n:]
		}
		s := p.classify(plane, window, mixed)
		p.segments, total = append(p.segments, s), total+s.Size
	}
	if total > 0 && total < float64(min(minOutput, len(chunk)/8)) {
		return p.whole(chunk, total)
	}
	p.joinTwins(n, window)
	p.economise(total)
	return p.merged()
}

// whole plans one segment for all of a chunk.
func (p *Planner) whole(chunk []byte, size float64) []Segment {
	p.segments = append(p.segments[:0], segment(chunk, Thorough, size, size))
	return p.segments
}

// small plans a chunk whose planes of n bytes are too short to probe. It only sets apart the leading
// planes that have as many different bytes as noise, which would spoil the others' Huffman codes.
func (p *Planner) small(chunk []byte, n int) []Segment {
	const shortest = 128
	cut := 0
	for ; n >= shortest && cut+2*n <= len(chunk) && varied(chunk[cut:cut+n]); cut += n {
	}
	p.whole(chunk[cut:], float64(len(chunk)-cut))
	if cut > 0 {
		p.segments = slices.Insert(p.segments, 0, segment(chunk[:cut], Thorough, float64(cut), float64(cut)))
	}
	return p.segments
}

func varied(plane []byte) bool {
	var seen [256]byte
	for _, b := range plane {
		seen[b] = 1
	}
	ofNoise := 256 * (1 - math.Exp(-float64(len(plane))/256))
	return float64(bytes.Count(seen[:], []byte{1})) >= 0.85*ofNoise
}

func segment(data []byte, coding Coding, size, expected float64) Segment {
	missed := min(expected/4, max(float64(len(data))-expected, 0)/3) // of the output, or of the saving
	return Segment{Data: data, Coding: coding, Size: size, Most: expected + missed + tables, expected: expected}
}

// classify picks the coding of one plane. One that is mixed may hold all the bytes of its elements,
// which repeat in short stretches that a sample underrates.
func (p *Planner) classify(plane []byte, window int, mixed bool) Segment {
	if bytes.Equal(plane[1:], plane[:len(plane)-1]) {
		return segment(plane, Constant, 0, 0)
	}
	e, coding := p.estimate(plane, window), Usual
	switch {
	case e.unmatched() && e.entropy > noise:
		coding = Stored
	// A Huffman code spends a whole bit on even the commonest byte.
	case e.unmatched() && e.entropy > 1.1 && (!mixed || e.entropy > 6.3):
		coding = Literals
	case mixed || !e.few() && e.matched() > 0.62*e.entropy:
		coding = Thorough
	}
	perBit := float64(len(plane)) / 8
	s := segment(plane, coding, perBit*e.matched(), perBit*e.expected())
	s.Distant = !mixed && e.steps > e.entropy && e.far < 0.85*e.near
	if coding == Thorough {
		s.expected = min(s.expected, perBit*e.steps)
	}
	return s
}

// joinTwins finds planes that copy an earlier one, as the repeating fractions of short decimals do.
// One match finder must then see both, and all between them.
func (p *Planner) joinTwins(n, window int) {
	const reach, spots = 8, 8
	for i, plane := range p.segments {
		for j := max(i-min(reach, window/n), 0); j < i && 8*plane.Size > float64(n); j++ {
			same := 0
			for at := n / (2 * spots); at < n-8; at += n / spots {
				if w := le.Uint64(plane.Data[at:]); w == le.Uint64(p.segments[j].Data[at:]) && w>>8 != w<<8>>8 {
					same++
				}
			}
			for k := j; k <= i && same >= 2; k++ {
				p.segments[k].Coding, p.segments[k].twin = Thorough, true
			}
		}
	}
}

// economise spends less effort where the few bytes lost are little beside the whole output.
func (p *Planner) economise(total float64) {
	var matched float64
	for _, s := range p.segments {
		if s.Coding >= Usual {
			matched += s.Size
		}
	}
	spare := total / 50
	for i := range p.segments {
		s := &p.segments[i]
		switch {
		case s.Coding < Usual || s.twin:
			continue
		case s.Size <= spare:
			s.Coding, spare = Quick, spare-s.Size
		case matched <= 0.32*total:
			s.Coding = Reduced
		default:
			continue
		}
		s.Most = s.expected + total/50 + tables
	}
}

// merged joins neighbours that are too small, once coded, to repay code tables of their own.
func (p *Planner) merged() []Segment {
	out := p.segments[:1]
	for _, s := range p.segments[1:] {
		last := &out[len(out)-1]
		if s.Coding == last.Coding && s.Coding >= Quick && max(s.Size, last.Size) < minSegment {
			last.Data, last.Size, last.Most = last.Data[:len(last.Data)+len(s.Data)], last.Size+s.Size, last.Most+s.Most
		} else {
			out = append(out, s)
		}
	}
	return out
}
