// Package probe decides, from small samples, how each byte plane of a shuffled chunk should be
// compressed. The planes of numeric data differ widely: low bytes are often noise, on which a match
// finder wastes most of its time, and high bytes are often almost constant.
//
// A plan affects only speed and size. Any coding of any plane decodes to the same bytes.
package probe

import (
	"bytes"
	"math"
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
	Thorough               // rare matches among noise, which match finders that skip ahead miss
)

// Segment is a part of a chunk and the coding that suits it.
type Segment struct {
	Data   []byte
	Coding Coding
	bits   float64 // estimated size once coded
}

// Planner holds the tables of one goroutine. The zero value is ready to use.
type Planner struct {
	segments []Segment
	recent   [8]finding             // by plane
	seen     [1 << tableBits]uint32 // by hash of the bytes there, a position plus one
}

// minPlane is the least plane that repays a probe and a code table of its own.
const minPlane = 2 << 10

// Plan cuts a chunk of equal planes into segments, for a format whose matches reach back window
// bytes. The result is valid until the next call.
func (p *Planner) Plan(chunk []byte, planes, window int) []Segment {
	n := len(chunk) / planes
	p.segments = p.segments[:0]
	if n < minPlane || n >= 1<<32 {
		return append(p.segments, Segment{Data: chunk, Coding: Usual})
	}
	for i := range planes {
		plane := chunk[i*n : (i+1)*n]
		if i == planes-1 {
			plane = chunk[i*n:]
		}
		p.segments = append(p.segments, p.classify(plane, window, &p.recent[i%len(p.recent)]))
	}
	p.joinTwins(n, window)
	p.economise()
	return p.merged()
}

// finding is what the search for distant matches, the costly part of a probe, found in a plane. The
// same plane of the next few chunks is taken to be alike, for as long as its samples are.
type finding struct {
	sample       estimate
	size, window int
	distant      float64
	lifetime     int
}

func (f *finding) fits(s estimate, size, window int) bool {
	const tolerance = 0.15 // bits a byte
	f.lifetime--
	return f.lifetime >= 0 && f.size == size && f.window == window &&
		math.Abs(f.sample.entropy-s.entropy) < tolerance && math.Abs(f.sample.matched-s.matched) < tolerance
}

func (p *Planner) classify(plane []byte, window int, recent *finding) Segment {
	if bytes.Equal(plane[1:], plane[:len(plane)-1]) {
		return Segment{Data: plane, Coding: Constant}
	}
	s := p.sample(plane)
	matched := s.matched
	if matched > 1.5 {
		if !recent.fits(s, len(plane), window) {
			*recent = finding{s, len(plane), window, p.distant(plane, s.entropy, window), 3}
		}
		matched = min(matched, recent.distant)
	}
	coding := Usual
	switch unmatched := matched > 0.985*s.entropy && s.entropy > 1.5 && !s.drifts; {
	case unmatched && s.entropy > 7.92:
		coding = Stored
	case unmatched:
		coding = Literals
	case s.entropy > 5.5 && s.matched > 0.87*s.entropy:
		coding = Thorough
	}
	return Segment{Data: plane, Coding: coding, bits: matched * float64(len(plane))}
}

// joinTwins finds planes that copy an earlier one, as the repeating fractions of short decimals do.
// One match finder must then see both, and all between them.
func (p *Planner) joinTwins(n, window int) {
	const reach, spots = 8, 8
	for i, plane := range p.segments {
		for j := max(i-min(reach, window/n), 0); j < i && plane.bits > float64(n); j++ {
			same := 0
			for at := n / (2 * spots); at < n-8; at += n / spots {
				if w := le.Uint64(plane.Data[at:]); w == le.Uint64(p.segments[j].Data[at:]) && w>>8 != w<<8>>8 {
					same++
				}
			}
			for k := j; k <= i && same >= 2; k++ {
				p.segments[k].Coding = Usual
			}
		}
	}
}

// economise spends less effort where the few bytes lost are little beside the whole output.
func (p *Planner) economise() {
	var total, matched float64
	for _, s := range p.segments {
		total += s.bits
		if s.Coding >= Usual {
			matched += s.bits
		}
	}
	spare := total / 50
	for i := range p.segments {
		switch s := &p.segments[i]; {
		case s.Coding != Usual:
		case s.bits <= spare:
			s.Coding, spare = Quick, spare-s.bits
		case matched <= 0.28*total:
			s.Coding = Reduced
		}
	}
}

// merged joins neighbours that use the same match finder, so that matches can cross between them.
// Long planes with much to code stay apart, to get code tables of their own.
func (p *Planner) merged() []Segment {
	out := p.segments[:1]
	for _, s := range p.segments[1:] {
		last := &out[len(out)-1]
		if s.Coding == last.Coding && s.Coding >= Quick && (len(s.Data) < 32<<10 || s.bits < float64(len(s.Data))) {
			last.Data = last.Data[:len(last.Data)+len(s.Data)]
		} else {
			out = append(out, s)
		}
	}
	return out
}
