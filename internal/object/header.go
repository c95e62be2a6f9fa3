package object

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

const (
	headerSignature = "OHDR"
	blockSignature  = "OCHK"
	checksumSize    = 4
	oldPrefixSize   = 16
	oldTotalOffset  = 2 // of the number of messages in a version 1 prefix
	oldCountOffset  = 4 // of the link count there
	maxMessage      = math.MaxUint16 &^ 7
)

// The flags of a version 2 header.
const (
	headerSizeWidth    = 3
	headerTracksOrder  = 1 << 2
	headerIndexesOrder = 1 << 3
	headerHasLimits    = 1 << 4
	headerHasTimes     = 1 << 5
)

// The flags of a message.
const (
	flagConstant = 1 << iota
	flagShared
	flagUnshareable
	flagNeededToWrite
	flagMarkIfUnknown
	flagWasUnknown
	_
	flagNeededToRead
)

// message is an encoded header message.
type message struct {
	data  []byte
	kind  uint16
	order uint16 // of an attribute's creation
	flags uint8
}

func (m *message) is(t format.MessageType) bool { return m.kind == uint16(t) }

func (m *message) unknown() bool {
	return m.kind > uint16(format.MsgCacheImage) || m.is(format.MsgBogus)
}

func find(messages []message, t format.MessageType) *message {
	for i := range messages {
		if messages[i].is(t) {
			return &messages[i]
		}
	}
	return nil
}

func fits(what string, size int) error {
	if size > maxMessage {
		return errs.Limit("the %s takes %d bytes, and the format allows %d", what, size, maxMessage)
	}
	return nil
}

// framing is how a header wraps its messages.
type framing struct {
	old   bool  // version 1 (IV.A.1.a), and not 2 (IV.A.1.b)
	flags uint8 // of version 2
}

func (f framing) tracksOrder() bool { return f.flags&headerTracksOrder != 0 }

// overhead returns the number of bytes in front of each message.
func (f framing) overhead() int {
	switch {
	case f.old:
		return 8
	case f.tracksOrder():
		return 6
	}
	return 4
}

// next splits the first message off b, which is at least overhead long.
func (f framing) next(b []byte) (m message, rest []byte, err error) {
	var size uint16
	if f.old {
		m.kind, size, m.flags = binary.LittleEndian.Uint16(b), binary.LittleEndian.Uint16(b[2:]), b[4]
	} else {
		m.kind, size, m.flags = uint16(b[0]), binary.LittleEndian.Uint16(b[1:]), b[3]
		if f.tracksOrder() {
			m.order = binary.LittleEndian.Uint16(b[4:])
		}
	}
	b = b[f.overhead():]
	if int(size) > len(b) {
		return m, nil, errs.Corrupt("a message of type %d and %d bytes overruns its block", m.kind, size)
	}
	m.data = b[:size:size]
	return m, b[size:], nil
}

// header is an object header as it is on disk (IV.A.1).
type header struct {
	framing
	start    uint8     // of the messages in first
	first    []byte    // the first chunk, from the prefix to the checksum
	blocks   []extent  // continuations
	messages []message // without padding, continuations and the link count
	count    int
}

// weight estimates the memory that a node with this header takes.
func (h *header) weight() int {
	const node, perMessage = 512, 96
	weight := node + len(h.first) + perMessage*len(h.messages)
	for _, b := range h.blocks {
		weight += b.size
	}
	return weight
}

// load reads the header at addr. A live writer's flip can tear a read, so a damaged header is read
// again for as long as its bytes keep changing.
func (h *header) load(s *store.Store, addr, guess int) error {
	const patience = 1000
	var last []byte
	for try := 0; ; try++ {
		*h = header{}
		err := h.read(s, addr, guess)
		if err == nil || !errors.Is(err, errs.ErrCorrupt) || bytes.Equal(h.first, last) || try == patience {
			return err
		}
		last = h.first
	}
}

func (h *header) read(s *store.Store, addr, guess int) (err error) {
	if h.first, err = s.ReadUpTo(addr, guess); err != nil {
		return err
	}
	size, err := h.readPrefix()
	if err != nil {
		return err
	}
	if size > len(h.first) {
		whole, err := s.Read(addr, size)
		if err != nil {
			return err
		}
		if !bytes.HasPrefix(whole, h.first[:h.start]) {
			return errs.Corrupt("it keeps changing")
		}
		h.first = whole
	}
	h.first = h.first[:size]
	if h.old {
		s.Distrust()
	} else if !format.Verify(h.first) {
		return errs.Corrupt("checksum mismatch")
	}
	var few [16]message
	messages, err := h.parse(few[:0], h.body(), s.Sizes())
	if err == nil && len(h.blocks) > 0 {
		messages, err = h.readBlocks(messages, s, addr)
	}
	h.messages = make([]message, len(messages))
	copy(h.messages, messages)
	return err
}

// readPrefix returns the size of the first chunk.
func (h *header) readPrefix() (int, error) {
	c := format.NewCursor(h.first, format.Native)
	size, rest := 0, 0
	switch {
	case bytes.HasPrefix(h.first, []byte(headerSignature+"\x02")):
		c.Skip(len(headerSignature) + 1)
		h.flags, h.count = uint8(c.U8()), 1
		if h.flags >= headerHasTimes<<1 {
			return 0, errs.Corrupt("unknown flags %#x", h.flags)
		}
		c.Skip(extrasSize(h.flags))
		size, rest = c.Uint(1<<(h.flags&headerSizeWidth)), checksumSize
	case c.U8() == 1:
		c.Skip(oldCountOffset - 1)
		h.old, h.count, size = true, c.U32(), c.U32()
		c.Skip(oldPrefixSize - c.Pos())
	default:
		return 0, errs.Corrupt("no signature or known version")
	}
	if size < 0 || size > math.MaxInt/2 {
		return 0, errs.Corrupt("impossible size")
	}
	h.start = uint8(c.Pos())
	return c.Pos() + size + rest, c.Err()
}

// extrasSize returns the length of the times and attribute storage limits in a prefix.
func extrasSize(flags uint8) (size int) {
	if flags&headerHasTimes != 0 {
		size += 16
	}
	if flags&headerHasLimits != 0 {
		size += 4
	}
	return size
}

// body returns the messages of the first chunk.
func (h *header) body() []byte {
	if h.old {
		return h.first[h.start:]
	}
	return h.first[h.start : len(h.first)-checksumSize]
}

// readBlocks follows the continuations, whose list grows meanwhile.
func (h *header) readBlocks(messages []message, s *store.Store, addr int) ([]message, error) {
	var seen map[int]bool
	total := 0
	for i := 0; i < len(h.blocks); i++ {
		block := h.blocks[i]
		b, err := s.Read(block.addr, block.size)
		if err != nil {
			return nil, err
		}
		if total += block.size; block.addr == addr || seen[block.addr] || total > s.Size() {
			return nil, errs.Corrupt("the continuation at %#x overlaps another", block.addr)
		}
		if i == 1 {
			seen = map[int]bool{h.blocks[0].addr: true}
		}
		if seen != nil {
			seen[block.addr] = true
		}
		if !h.old {
			if len(b) < len(blockSignature)+checksumSize || !bytes.HasPrefix(b, []byte(blockSignature)) || !format.Verify(b) {
				return nil, errs.Corrupt("continuation at %#x: wrong signature or checksum", block.addr)
			}
			b = b[len(blockSignature) : len(b)-checksumSize]
		}
		if messages, err = h.parse(messages, b, s.Sizes()); err != nil {
			return nil, err
		}
	}
	return messages, nil
}

// parse appends the messages of one chunk. What is too short for another is a gap.
func (h *header) parse(messages []message, b []byte, sizes format.Sizes) ([]message, error) {
	for len(b) >= h.overhead() {
		m, rest, err := h.next(b)
		if err != nil {
			return nil, err
		}
		b = rest
		switch format.MessageType(m.kind) {
		case format.MsgNil:
		case format.MsgContinuation:
			var next format.Continuation
			next, err = format.DecodeContinuation(m.data, sizes)
			h.blocks = append(h.blocks, extent{next.Addr, next.Size})
		case format.MsgRefCount:
			var count format.RefCount
			if count, err = format.DecodeRefCount(m.data, sizes); !h.old {
				h.count = int(count)
			}
		default:
			if m.flags&flagNeededToRead != 0 && m.unknown() {
				err = errs.Unsupported("it cannot be read without knowing message type %d", m.kind)
			}
			messages = append(messages, m)
		}
		if err != nil {
			return nil, err
		}
	}
	return messages, nil
}
