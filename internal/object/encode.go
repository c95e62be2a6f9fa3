package object

import (
	"slices"

	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/store"
)

// EmptyRoot returns the store.AnchorSize bytes of an empty root group.
func EmptyRoot() []byte {
	info := noStorage
	info.TrackOrder = true
	var e encoder
	return e.anchor(store.AnchorSize, headerTracksOrder, nil, []message{
		{kind: uint16(format.MsgLinkInfo), data: info.Append(nil)}, defaultGroupInfo,
	})
}

var defaultGroupInfo = message{kind: uint16(format.MsgGroupInfo), flags: flagConstant, data: format.GroupInfo{}.Append(nil)}

// encoder lays out headers. What it returns is valid until its next call.
type encoder struct {
	store       *store.Store
	head, block []byte
	written     extent // the continuation of the last header, if it has one
}

// padding returns how many zeros follow a message of the given size.
func (f framing) padding(size int) int {
	if f.old {
		return -size & 7
	}
	return 0
}

// appendHead appends what goes in front of a message's data.
func (f framing) appendHead(b []byte, m *message, size int) []byte {
	flags := m.flags
	if flags&flagMarkIfUnknown != 0 && m.unknown() {
		flags |= flagWasUnknown
	}
	switch {
	case f.old:
		return append(b, byte(m.kind), byte(m.kind>>8), byte(size), byte(size>>8), flags, 0, 0, 0)
	case f.tracksOrder():
		return append(b, byte(m.kind), byte(size), byte(size>>8), flags, byte(m.order), byte(m.order>>8))
	}
	return append(b, byte(m.kind), byte(size), byte(size>>8), flags)
}

func (f framing) appendAll(b []byte, messages []message) []byte {
	for i := range messages {
		m := &messages[i]
		padding := f.padding(len(m.data))
		b = append(f.appendHead(b, m, len(m.data)+padding), m.data...)
		b = append(b, make([]byte, padding)...)
	}
	return b
}

// fill pads b to a length, with a null message if there is room for one, and otherwise a gap.
func (f framing) fill(b []byte, length int) []byte {
	if size := length - len(b) - f.overhead(); size >= 0 {
		b = f.appendHead(b, &message{}, size)
	}
	return append(b, make([]byte, length-len(b))...)
}

// roomy adds a null message to those of a block that a continuation message could not replace.
// libhdf5 damages such a block when it extends the header.
func (f framing) roomy(messages []message) []message {
	lack := f.overhead() + continuationSize
	for i := 0; i < len(messages) && lack > 0; i++ {
		size := len(messages[i].data)
		lack -= f.overhead() + size + f.padding(size)
	}
	if lack <= 0 {
		return messages
	}
	return append(slices.Clip(messages), message{data: make([]byte, max(lack-f.overhead(), 0))})
}

// continuation writes messages to a fresh block, and returns the message that points at it.
func (e *encoder) continuation(f framing, messages []message) message {
	if messages = f.roomy(messages); f.old {
		e.block = f.appendAll(e.block[:0], messages)
	} else {
		e.block = format.AppendChecksum(f.appendAll(append(e.block[:0], blockSignature...), messages), 0)
	}
	e.written = extent{e.store.Alloc(len(e.block)), len(e.block)}
	e.store.Write(e.written.addr, e.block)
	data := format.Continuation{Addr: e.written.addr, Size: e.written.size}.Append(e.block[:0])
	return message{kind: uint16(format.MsgContinuation), data: data}
}

// anchor returns the first chunk of a version 2 header (IV.A.1.b), with the messages that fit.
func (e *encoder) anchor(size int, flags uint8, extras []byte, messages []message) []byte {
	f, end := framing{flags: flags}, size-checksumSize
	b := append(append(append(e.head[:0], headerSignature...), 2, flags), extras...)
	b = append(b, byte(end-len(b)-1))
	fitting, used := 0, len(b)
	for i := range messages {
		if used += f.overhead() + len(messages[i].data); used+f.overhead()+continuationSize <= end {
			fitting = i + 1
		}
	}
	if e.written = (extent{}); used <= end {
		b = f.appendAll(b, messages)
	} else {
		b = f.appendAll(b, messages[:fitting])
		b = f.appendAll(b, []message{e.continuation(f, messages[fitting:])})
	}
	e.head = format.AppendChecksum(f.fill(b, end), 0)
	return e.head
}

// split returns a header that differs from h only past the end of its first sector, and its number
// of messages. In version 1 the prefix is left as it was.
func (e *encoder) split(h *header, s spot, messages []message) (image []byte, count int) {
	b := append(e.head[:0], h.first[:s.pinnedEnd]...)
	messages = slices.Clone(messages)
	var pointer []byte // the data of a pinned continuation
	for pinned := b[h.start:]; len(pinned) > 0; count++ {
		var m message
		m, pinned, _ = h.next(pinned) // parsed before
		if m.is(format.MsgContinuation) {
			pointer = m.data
		} else if i := slices.IndexFunc(messages, func(x message) bool { return x.kind == m.kind }); i >= 0 {
			clear(m.data[copy(m.data, messages[i].data):])
			messages = slices.Delete(messages, i, i+1)
		}
	}
	if e.written = (extent{}); len(messages) > 0 || s.continued {
		next := e.continuation(h.framing, messages)
		if count += len(h.roomy(messages)); s.continued {
			copy(pointer, next.data)
		} else {
			b, count = h.appendAll(b, []message{next}), count+1
		}
	}
	used, end := len(b), int(h.start)+len(h.body())
	if b = h.fill(b, end); !h.old {
		b = h.seal(b, s.split)
	} else if used < end { // what a null message holds does not matter
		b, count = b[:used+h.overhead()], count+1
	}
	e.head = b
	return b, count
}
