package object

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
	"unsafe"

	"github.com/h5/h5/internal/format"
)

// Most objects of a large file are much like those before them. What has been decoded of one serves
// for the next whose bytes are the same.

// attributeForm is an attribute but for its value.
type attributeForm struct {
	format.Attribute
	head []byte // the message up to the value
	size int    // of the value
}

// attributeForms holds recent forms, by a hash of the name.
type attributeForms [64]atomic.Pointer[attributeForm]

// decode is format.DecodeAttribute, but with the data apart from the rest, which may be shared.
func (forms *attributeForms) decode(e *entry, sizes format.Sizes) (*format.Attribute, []byte, error) {
	const longestHead = 4 << 10
	slot := &forms[nameHash(e.name)%uint64(len(forms))]
	if f := slot.Load(); f != nil && len(e.raw)-len(f.head) >= f.size && bytes.HasPrefix(e.raw, f.head) {
		return &f.Attribute, e.raw[len(f.head):][:f.size:f.size], nil
	}
	a, err := format.DecodeAttribute(e.raw, sizes)
	f, data := &attributeForm{Attribute: a, size: len(a.Data)}, a.Data
	if f.Data = nil; err == nil && a.TypeRef == nil && a.SpaceRef == nil && len(data) > 0 {
		if head := uintptr(unsafe.Pointer(&data[0])) - uintptr(unsafe.Pointer(&e.raw[0])); head <= longestHead {
			f.head = bytes.Clone(e.raw[:head])
			slot.Store(f)
		}
	}
	return &f.Attribute, data, err
}

// outline is the description of a placed dataset, and the messages that it came from, but for the layout.
type outline struct {
	*Dataset
	messages []byte
}

// outlines holds recent ones, by a hash of the messages.
type outlines [16]atomic.Pointer[outline]

// Outline is Dataset, except that if the result is Placed it may be that of another dataset, which
// differs only in the address and size of its layout.
func (n *Node) Outline() (*Dataset, error) {
	var room [192]byte
	key := n.outlineKey(room[:0])
	if key == nil {
		return n.Dataset()
	}
	slot := &n.g.outlines[maphash.Bytes(nameSeed, key)%uint64(len(n.g.outlines))]
	if o := slot.Load(); o != nil && bytes.Equal(o.messages, key) {
		return o.Dataset, nil
	}
	d, err := n.Dataset()
	if err == nil && d.Placed() {
		slot.Store(&outline{d, bytes.Clone(key)})
	}
	return d, err
}

// outlineKey appends the messages that describe a placed dataset which nothing can edit, and has yet
// to be decoded. It returns nil for any other object, and if they do not fit in key.
func (n *Node) outlineKey(key []byte) []byte {
	if !n.frozen() || n.dataset.Load() != nil {
		return nil
	}
	placed := false
	for i := range n.messages {
		switch m := &n.messages[i]; format.MessageType(m.kind) {
		case format.MsgLayout:
			layout, err := format.DecodeLayout(m.data, n.g.sizes)
			if placed = err == nil && m.flags&flagShared == 0 && isPlaced(&layout); !placed {
				return nil
			}
		case format.MsgDataspace, format.MsgDatatype, format.MsgFillValue, format.MsgOldFillValue:
			if m.flags&flagShared != 0 || len(m.data)+2 > cap(key)-len(key) {
				return nil
			}
			key = append(append(key, byte(m.kind), byte(len(m.data))), m.data...)
		case format.MsgPipeline, format.MsgExternalFiles:
			return nil
		}
	}
	if !placed {
		return nil
	}
	return key
}
