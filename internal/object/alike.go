package object

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"sync/atomic"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
)

// Most objects of a large file are much like those before them. What has been decoded of one serves
// for the next whose bytes are the same.

// AttrForm is the type and shape of an attribute. It is read-only.
type AttrForm struct {
	Type  dtype.Type
	Space format.Dataspace
	Size  int // of the value

	datatype, dataspace string // as encoded
}

// attrForms holds recent ones, by a hash of their encoding.
type attrForms [64]atomic.Pointer[AttrForm]

// of returns the form of an attribute, or nil if part of it is shared or damaged.
func (forms *attrForms) of(p *format.AttributeParts, sizes format.Sizes) *AttrForm {
	if p.Shares() {
		return nil
	}
	slot := &forms[(sample(p.Type)+3*sample(p.Space))*0x9e3779b97f4a7c15>>58]
	if f := slot.Load(); f != nil && f.datatype == string(p.Type) && f.dataspace == string(p.Space) {
		return f
	}
	a, err := p.Decode(sizes)
	if err != nil {
		return nil
	}
	f := &AttrForm{a.Type, a.Space, format.Product(a.Space.Len(), a.Type.Size()), string(p.Type), string(p.Space)}
	slot.Store(f)
	return f
}

// sample adds up the first words of a message, in which common types and shapes differ.
func sample(b []byte) uint64 {
	sum := uint64(len(b))
	for b = b[:min(len(b), 24)]; len(b) >= 4; b = b[4:] {
		sum = 31*sum + uint64(binary.LittleEndian.Uint32(b))
	}
	return sum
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
