package format

// Shared stands in for a message that is kept elsewhere (IV.A.2): in the header of a committed
// datatype, or in the file's heap of shared messages.
type Shared struct {
	InHeap bool
	HeapID [8]byte // if InHeap
	Addr   int     // of the object header, unless InHeap
}

const (
	sharedInHeap    = 1
	sharedCommitted = 2
)

// DecodeShared reads a shared message of version 1 to 3.
func DecodeShared(b []byte, s Sizes) (Shared, error) {
	c := NewCursor(b, s)
	version, kind := c.version(1, 3), c.U8()
	m := Shared{InHeap: version == 3 && kind == sharedInHeap}
	if m.InHeap {
		copy(m.HeapID[:], c.Bytes(len(m.HeapID)))
	} else {
		c.Skip(flag(version == 1, 6+s.Length)) // a symbol table entry, whose name the specification omits
		m.Addr = c.Addr()
	}
	return m, c.errorIn("shared message")
}

// Append encodes the message.
func (m Shared) Append(b []byte) []byte {
	if m.InHeap {
		return append(append(b, 3, sharedInHeap), m.HeapID[:]...)
	}
	return AppendAddr(append(b, 2, sharedCommitted), m.Addr)
}

// Continuation locates a further chunk of an object header (IV.A.2.q).
type Continuation struct{ Addr, Size int }

// DecodeContinuation reads a continuation message.
func DecodeContinuation(b []byte, s Sizes) (Continuation, error) {
	c := NewCursor(b, s)
	return Continuation{Addr: c.Addr(), Size: c.Length()}, c.errorIn("continuation message")
}

// Append encodes the message.
func (m Continuation) Append(b []byte) []byte { return AppendUint(AppendAddr(b, m.Addr), m.Size, 8) }

// RefCount is the number of hard links to an object (IV.A.2.w). Without the message it is one.
type RefCount int

// DecodeRefCount reads a reference count message.
func DecodeRefCount(b []byte, s Sizes) (RefCount, error) {
	c := NewCursor(b, s)
	c.version(0, 0)
	return RefCount(c.U32()), c.errorIn("reference count message")
}

// Append encodes the message.
func (n RefCount) Append(b []byte) []byte { return AppendUint(append(b, 0), int(n), 4) }

// Comment describes an object (IV.A.2.n).
type Comment string

// DecodeComment reads a comment message.
func DecodeComment(b []byte, _ Sizes) (Comment, error) { return Comment(untilNUL(b)), nil }

// Append encodes the message.
func (m Comment) Append(b []byte) []byte { return appendCString(b, string(m)) }
