package object

import (
	"io/fs"
	"math"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// part is a set of things in a header that edits change.
type part uint8

const (
	partLinks part = 1 << iota
	partAttributes
	partDescription
	partCount
	partOthers
	allParts = 1<<iota - 1
)

const (
	prefixSize       = len(headerSignature) + 3 // with a one-byte size, and no times or limits
	continuationSize = 16
	// leastAnchor holds a prefix, one continuation and a checksum.
	leastAnchor = prefixSize + 4 + continuationSize + checksumSize
	// leastTrackingAnchor also has room for the creation order in front of the continuation.
	leastTrackingAnchor = leastAnchor + 2
)

// spot says how a header can be replaced by one write within a sector.
//
// Normally its first bytes become an anchor. If too few of them lie before the end of the sector,
// the header is split instead: it keeps its version, its size and all bytes in the first sector, and
// the write is confined to the second. Messages that start in the first sector are then pinned in
// their places, and all others go to the continuation. Where that would bar an edit, see unpin and relay.
type spot struct {
	size        int  // of the anchor
	split       int  // if not 0, the bytes that lie in the first sector
	pinnedEnd   int  // of the messages that start there
	relayed     int  // if not 0, the first block is flipped instead, and this many messages precede it
	continued   bool // one of them is a continuation
	denied      part
	tracks      part // may start to track creation order
	compactOnly part // can never go dense
	symbolic    bool // the group has to remain a symbol table
}

func (n *Node) spot() spot {
	s := spot{size: store.AnchorSize, tracks: allParts}
	if n.fresh {
		return s
	}
	h := n.disk
	room := n.room()
	s.size = min(s.size, room, len(h.first))
	switch {
	case s.size >= leastTrackingAnchor:
	case s.size >= leastAnchor && !h.tracksOrder():
		s.tracks = partLinks
	case n.tail > 0:
		if s = h.splitAt(room, int(n.tail)); !h.canNullify(room) { // it is about to be of version 2
			s.compactOnly = 0
		}
	case room < len(h.first):
		if s = n.splitSpot(room); s.denied == 0 {
			break
		}
		if relayed := n.relayed(); relayed > 0 {
			s = h.splitAt(room, 0)
			s.relayed = relayed
		}
	default:
		s.denied = allParts
	}
	if h.old { // the count is in the prefix, and no checksum covers it
		s.denied &^= partCount
	}
	return s
}

// room returns the distance from the header to the end of its sector.
func (n *Node) room() int { return n.g.roomAt(n.addr) }

func (g *Graph) roomAt(addr int) int {
	return store.SectorSize - (g.store.Base()+addr)%store.SectorSize
}

// overlong reports whether a split header has a checksum that ends past its second sector.
func (h *header) overlong(room int) bool { return !h.old && len(h.first) > room+store.SectorSize }

// reach returns up to where a flip of the second sector may set a split header's bytes as it likes.
func (h *header) reach(room int) int {
	if !h.overlong(room) {
		return room + store.SectorSize
	}
	return (min(room+store.SectorSize, len(h.first)-checksumSize)/format.ChecksumBlock - 1) * format.ChecksumBlock
}

// seal completes the next state of a split header of version 2, which has all but its checksum, and
// returns it up to the end of the flip. If the checksum is out of reach it is kept true instead, by
// bytes of the null message that ends b.
func (h *header) seal(b []byte, room int) []byte {
	if !h.overlong(room) {
		return format.AppendChecksum(b, 0)
	}
	format.MatchChecksum(b, h.first[:len(b)], h.reach(room))
	return b[:h.reach(room)+format.ChecksumBlock]
}

func (h *header) splitAt(room, pinnedEnd int) spot {
	s := spot{split: room, pinnedEnd: pinnedEnd, tracks: partLinks}
	if h.old {
		s.compactOnly = partAttributes
	}
	return s
}

func (n *Node) splitSpot(room int) spot {
	h := n.disk
	s := h.splitAt(room, int(h.start))
	rest, padded := h.body(), false
	for s.pinnedEnd < room && len(rest) >= h.overhead() {
		var m message
		m, rest, _ = h.next(rest) // parsed before
		s.pin(n, &m, room-s.pinnedEnd-h.overhead())
		s.pinnedEnd += h.overhead() + len(m.data)
		padded = padded || m.is(format.MsgNil)
	}
	spare := len(rest)
	if !s.continued {
		spare -= h.overhead() + continuationSize
	}
	gap := spare > 0 && spare < h.overhead()
	if s.pinnedEnd < room || spare < 0 || spare > maxMessage || gap && (padded || h.old) ||
		h.old && spare%8 != 0 || s.pinnedEnd+2*h.overhead()+continuationSize > h.reach(room) {
		s.denied = allParts
		if s.symbolic && len(h.messages) == 1 { // the message itself is all that has to change
			s.denied &^= partLinks
		}
	}
	return s
}

// pin notes what follows from m staying in its place, with its first bytes fixed.
func (s *spot) pin(n *Node, m *message, fixed int) {
	switch format.MessageType(m.kind) {
	case format.MsgContinuation:
		if fixed > 0 || s.continued {
			s.denied = allParts
		}
		s.continued = true
	case format.MsgRefCount:
		s.denied = allParts
	case format.MsgDataspace:
		var layout format.Layout
		var err error
		decodeInto(&layout, n, format.MsgLayout, format.DecodeLayout, &err)
		if fixed > dimsOffset(m.data) && layout.Class >= format.Chunked || m.flags&flagShared != 0 {
			s.denied |= partDescription
		}
	case format.MsgLinkInfo:
		s.tracks = 0
		info, err := format.DecodeLinkInfo(m.data, n.g.sizes)
		switch {
		case err != nil, info.IndexOrder && fixed > 1, fixed > 2 && (info.TrackOrder || info.Heap != format.Undefined):
			s.denied |= partLinks
		case fixed > 2:
			s.compactOnly |= partLinks
		}
	case format.MsgSymbolTable:
		if s.symbolic, s.tracks = fixed <= 0, 0; !s.symbolic {
			s.denied |= partLinks
		}
	case format.MsgLink:
		s.denied |= partLinks
	case format.MsgAttribute, format.MsgAttributeInfo:
		s.denied |= partAttributes
	case format.MsgLayout, format.MsgFillValue, format.MsgOldFillValue:
		s.denied |= partDescription
	case format.MsgComment:
		s.denied |= partOthers
	case format.MsgFileSpaceInfo:
		if fixed > 0 {
			s.denied |= partOthers
		}
	}
}

var errReadOnly = errs.New(fs.ErrPermission, "the file is open read-only")

// allow returns the reason why a part of the header cannot be changed, or nil.
func (n *Node) allow(p part) error {
	if n.fresh {
		return nil
	}
	if !n.g.store.Writable() {
		return errReadOnly
	}
	if err := n.g.checkSizes(); err != nil {
		return err
	}
	for _, m := range n.disk.messages {
		if m.unknown() && m.flags&flagNeededToWrite != 0 || m.kind > math.MaxUint8 {
			return needsRepack("the header at %#x cannot be changed without knowing message type %d", n.addr, m.kind)
		}
	}
	if n.spot().denied&p != 0 {
		return n.crossesSector()
	}
	return nil
}

func (n *Node) crossesSector() error {
	return needsRepack("the header at %#x is too small, or too near the end of a sector, to be changed safely", n.addr)
}
