package object

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// A split header whose pinned messages bar some edit is unpinned first, by two flips that each leave
// its meaning as it was:
//
//	before    prefix  pinned ┊ pinned  other messages                            checksum
//	Clear     prefix  pinned ┊ pinned  continuation  null( tail )                checksum
//	Unpin     prefix' null(  ┊                           ) tail
//
// The tail, a continuation to all messages and in version 2 a checksum, is laid where nothing looks.
// The second flip changes the size in the prefix and the head of the first message, which makes all
// before the tail one null message.
//
// The header of an old-style group is too short to hide a tail. It usually has its B-tree's root
// right behind it, so the tail goes in the unused end of that, and the group gets a copy of the root.
// If the first sector ends too soon for a null message of version 1, the header becomes one of
// version 2, whose prefix is shorter.

const oldSizeOffset = 8 // of the first chunk's size in a version 1 prefix

// tailSize is that of a continuation message and what must follow it in the first chunk.
func (h *header) tailSize() int {
	return h.overhead() + continuationSize + len(h.first) - int(h.start) - len(h.body())
}

// canNullify reports whether a flip of the first sector can make the first message a null one of any size.
func (h *header) canNullify(room int) bool {
	const typeAndSize = 4 // in version 1, where flags and reserved bytes follow
	end := int(h.start) + h.overhead()
	return room >= end || h.old && room >= int(h.start)+typeAndSize && end <= len(h.first) &&
		len(bytes.Trim(h.first[room:end], "\x00")) == 0
}

// findTail sets n.tail, if the header needs unpinning and allows it.
func (n *Node) findTail() error {
	h, room := n.disk, n.room()
	bare := h.old && room > oldPrefixSize && len(h.messages) == 1 && len(h.blocks) == 0
	if room >= len(h.first) || !h.canNullify(room) && !bare || n.g.sizes != format.Native {
		return nil
	}
	s := n.spot()
	if s.split == 0 || s.denied == 0 {
		return nil
	}
	tail, end := s.pinnedEnd+2*h.overhead()+continuationSize, int(h.start)+len(h.body())
	switch {
	case h.old && s.pinnedEnd%8 != 0, end-tail > maxMessage:
		return nil
	case tail+h.tailSize() <= end:
		if !h.canNullify(room) {
			return nil
		}
	default:
		root, used, err := n.adjacentRoot()
		if tail, end = end+used, end+len(root); err != nil {
			return err
		}
	}
	// Later flips have to reach the tail within the second sector.
	if tail+h.tailSize() <= min(end, h.reach(room)-h.overhead()) {
		n.tail = int32(tail)
	}
	return nil
}

// adjacentRoot returns the root of an old-style group's B-tree (III.A.1) and how much of it is in
// use, if it starts where the header ends.
func (n *Node) adjacentRoot() (root []byte, used int, err error) {
	const empty, perEntry = 32, 16 // the head with the first key; a child with a key
	h, super := n.disk, n.g.store.Superblock()
	m, addr := find(h.messages, format.MsgSymbolTable), n.addr+len(h.first)
	if m == nil || !h.old || len(h.first)%8 != 0 || super.Version >= 2 || n.addr == super.Root ||
		!bytes.HasPrefix(m.data, format.AppendUint(nil, addr, 8)) {
		return nil, 0, nil
	}
	root, err = n.g.store.Read(addr, empty+2*super.K.GroupInternal*perEntry)
	if errors.Is(err, errs.ErrCorrupt) || err == nil && !bytes.HasPrefix(root, []byte("TREE\x00")) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	return root, empty + perEntry*int(binary.LittleEndian.Uint16(root[6:])), nil
}

// unpin queues the two flips, and makes n.disk.first the header that they leave.
func (p *publisher) unpin() {
	h, room, tail := p.n.disk, p.spot.split, int(p.n.tail)
	var cleared []byte
	if tail < len(h.first) {
		cleared = p.clear()
	} else if cleared = p.annexRoot(); p.err != nil {
		return
	}
	image, wasOld := slices.Clone(cleared[:tail]), h.old
	if !h.canNullify(room) {
		const twoByteSize = 1
		h.framing, h.start, p.old = framing{flags: twoByteSize}, uint8(prefixSize+1), false
		copy(image, append([]byte(headerSignature), 2, h.flags))
	}
	messages := h.messages
	if !h.old {
		messages = withCount(slices.Clone(messages), h.count)
	}
	next := p.continuation(h.framing, messages)
	p.block, p.replaced, p.messages = p.written, true, h.messages

	start := int(h.start)
	size := tail + h.overhead() + continuationSize - start
	if h.old {
		binary.LittleEndian.PutUint16(image[oldTotalOffset:], uint16(len(h.roomy(messages))+2))
		binary.LittleEndian.PutUint32(image[oldSizeOffset:], uint32(size))
	} else {
		width := 1 << (h.flags & headerSizeWidth)
		copy(image[start-width:], format.AppendUint(nil, size, width))
	}
	copy(image[start:], h.appendHead(nil, &message{}, tail-start-h.overhead()))
	if image = h.appendAll(image, []message{next}); !h.old {
		image = format.AppendChecksum(image, 0)
	}
	if copy(cleared[tail:], image[tail:]); wasOld {
		cleared = cleared[:len(image)]
	} else {
		cleared = h.seal(cleared, room)
	}
	p.flip(store.Clear, room, cleared[room:])
	p.flip(store.Unpin, 0, image[:room])
	h.first = image
}

// clear returns the first chunk, without a checksum, after all that is not pinned has moved out.
func (p *publisher) clear() []byte {
	h := p.n.disk
	pinnedEnd, end := int(p.n.tail)-2*h.overhead()-continuationSize, int(h.start)+len(h.body())
	var moved []message
	for rest := h.first[pinnedEnd:end]; len(rest) >= h.overhead(); {
		var m message
		m, rest, _ = h.next(rest) // parsed before
		moved = append(moved, m)
	}
	b := h.appendAll(slices.Clone(h.first[:pinnedEnd]), []message{p.continuation(h.framing, moved)})
	p.store.FreeAfterCommit(p.written.addr, p.written.size)
	return h.fill(b, end)
}

// annexRoot gives a group a copy of its B-tree's root, and returns the header with the original.
func (p *publisher) annexRoot() []byte {
	n := p.n
	root, _, err := n.adjacentRoot()
	if p.err = err; root == nil {
		p.err = cmp.Or(err, errs.Corrupt("the group's B-tree has changed"))
		return nil
	}
	addr := p.store.Alloc(len(root))
	p.store.Write(addr, root)
	for _, list := range [][]message{n.disk.messages, n.messages} {
		m := find(list, format.MsgSymbolTable)
		m.data = append(format.AppendUint(nil, addr, 8), m.data[8:]...)
	}
	return slices.Concat(n.disk.first, root)
}
