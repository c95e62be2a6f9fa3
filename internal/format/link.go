package format

import (
	"math"
	"math/bits"
)

// LinkKind is the type of a link. Values above External are user-defined.
type LinkKind int

// The kinds of link that libhdf5 itself knows.
const (
	Hard     LinkKind = 0
	Soft     LinkKind = 1
	External LinkKind = 64
)

// Link is one name in a group (IV.A.2.g).
type Link struct {
	Name     string
	Kind     LinkKind
	Addr     int    // Hard: the object's header
	Target   string // Soft, External: a path
	File     string // External
	Data     []byte // user-defined kinds
	Order    int    // creation order, if HasOrder
	HasOrder bool
	UTF8     bool
}

const (
	linkNameWidth  = 3 // log2 of the width of the name's length
	linkHasOrder   = 1 << 2
	linkHasKind    = 1 << 3
	linkHasCharset = 1 << 4
)

// LinkName returns only the name in a link message, without allocating.
func LinkName(b []byte) ([]byte, error) {
	c := NewCursor(b, Sizes{})
	var l Link
	name := l.decodeHead(&c)
	return name, c.errorIn("link message")
}

// decodeHead reads as far as the name, which it returns.
func (l *Link) decodeHead(c *Cursor) []byte {
	c.version(1, 1)
	flags := c.flags(linkNameWidth | linkHasOrder | linkHasKind | linkHasCharset)
	if flags&linkHasKind != 0 {
		l.Kind = LinkKind(c.U8())
	}
	if l.HasOrder = flags&linkHasOrder != 0; l.HasOrder {
		l.Order = c.U64()
	}
	if flags&linkHasCharset != 0 {
		l.UTF8 = c.within("character set", c.U8(), 0, 1) == 1
	}
	return c.Bytes(c.within("length of the name", c.Uint(1<<(flags&linkNameWidth)), 1, math.MaxInt))
}

// DecodeLink reads a link message.
func DecodeLink(b []byte, s Sizes) (l Link, err error) {
	name, err := l.Decode(b, s)
	l.Name = string(name)
	return l, err
}

// Decode is DecodeLink into a zero Link, but returns the name rather than copy it.
func (l *Link) Decode(b []byte, s Sizes) (name []byte, err error) {
	c := NewCursor(b, s)
	name = l.decodeHead(&c)
	switch {
	case l.Kind == Hard:
		l.Addr = c.Addr()
	case l.Kind == Soft:
		l.Target = string(untilNUL(c.Bytes(c.U16())))
	case l.Kind == External:
		value := NewCursor(c.Bytes(c.U16()), s)
		value.within("version of an external link", value.U8()>>4, 0, 0)
		l.File, l.Target = value.CString(), value.CString()
		c.Fail(value.err)
	case l.Kind > External:
		l.Data = c.Bytes(c.U16())
	default:
		c.corrupt("unknown kind of link %d", l.Kind)
	}
	return name, c.errorIn("link message")
}

// Append encodes the message. What a link that is not Hard points to must fit in 65,535 bytes.
func (l Link) Append(b []byte) []byte {
	logWidth := bits.Len(uint(Width(len(l.Name)) - 1))
	flags := logWidth | flag(l.HasOrder, linkHasOrder) | flag(l.Kind != Hard, linkHasKind) | flag(l.UTF8, linkHasCharset)
	b = append(b, 1, byte(flags))
	if l.Kind != Hard {
		b = append(b, byte(l.Kind))
	}
	if l.HasOrder {
		b = AppendUint(b, l.Order, 8)
	}
	if l.UTF8 {
		b = append(b, 1)
	}
	b = append(AppendUint(b, len(l.Name), 1<<logWidth), l.Name...)
	switch l.Kind {
	case Hard:
		return AppendAddr(b, l.Addr)
	case Soft:
		return append(AppendUint(b, len(l.Target), 2), l.Target...)
	case External:
		b = append(AppendUint(b, len(l.File)+len(l.Target)+3, 2), 0)
		return appendCString(appendCString(b, l.File), l.Target)
	}
	return append(AppendUint(b, len(l.Data), 2), l.Data...)
}
