package format

// Signature starts every superblock.
const Signature = "\x89HDF\r\n\x1a\n"

// MaxSuperblockSize is the size of the largest superblock: version 1 with 32-byte fields.
const MaxSuperblockSize = 28 + 6*32 + 24

// Superblock describes a file (II.A).
type Superblock struct {
	Version int
	Sizes   Sizes
	Flags   int // file consistency flags

	Base       int // where addresses count from, as stored
	Extension  int // object header of the superblock extension, or Undefined
	EOF        int // end of the file's data; unlike other addresses it includes Base
	Root       int // object header of the root group
	DriverInfo int // driver information block, or Undefined

	// K is stored by versions 0 and 1. Later versions decode with the defaults, which a message in
	// the extension overrides.
	K BTreeK

	// The rest of the root's symbol table entry (III.C) in versions 0 and 1.
	rootName  int
	rootCache [24]byte
}

// DecodeSuperblock reads the superblock at the start of b and verifies its checksum, if it has one.
func DecodeSuperblock(b []byte) (Superblock, error) {
	c := NewCursor(b, Sizes{})
	if string(c.Bytes(len(Signature))) != Signature {
		c.corrupt("no HDF5 signature")
	}
	s := Superblock{Version: c.version(0, 3), DriverInfo: Undefined, K: DefaultBTreeK}
	if s.Version < 2 {
		s.decodeOld(&c)
		return s, c.errorIn("superblock")
	}
	s.Sizes = c.readSizes()
	s.Flags = c.U8()
	s.Base, s.Extension, s.EOF, s.Root = c.Addr(), c.Addr(), c.Addr(), c.Addr()
	c.Skip(4)
	if !Verify(b[:c.pos]) {
		c.corrupt("checksum mismatch")
	}
	s.checkAddresses(&c)
	return s, c.errorIn("superblock")
}

func (s *Superblock) decodeOld(c *Cursor) {
	c.within("free-space version", c.U8(), 0, 0)
	c.within("symbol table version", c.U8(), 0, 0)
	c.Skip(1)
	c.within("shared header version", c.U8(), 0, 0)
	s.Sizes = c.readSizes()
	c.Skip(1)
	s.K.GroupLeaf = c.within("group leaf K", c.U16(), 1, 0xffff)
	s.K.GroupInternal = c.within("group internal K", c.U16(), 1, 0xffff)
	s.Flags = c.U32()
	if s.Version == 1 {
		s.K.ChunkInternal = c.U16()
		c.Skip(2)
	}
	s.Base, s.Extension, s.EOF, s.DriverInfo = c.Addr(), c.Addr(), c.Addr(), c.Addr()
	s.rootName = c.Extent()
	s.Root = c.Addr()
	copy(s.rootCache[:], c.Bytes(len(s.rootCache)))
	s.checkAddresses(c)
}

func (s *Superblock) checkAddresses(c *Cursor) {
	if s.Base == Undefined || s.EOF == Undefined || s.Root == Undefined {
		c.corrupt("the base, end-of-file or root address is undefined")
	}
}

// readSizes reads the widths of addresses and lengths, and adopts them.
func (c *Cursor) readSizes() Sizes {
	s := Sizes{Offset: c.U8(), Length: c.U8()}
	for _, n := range [...]int{s.Offset, s.Length} {
		if n < 2 || n > 32 || n&(n-1) != 0 {
			c.corrupt("addresses or lengths are %d bytes wide", n)
		}
	}
	c.sizes = s
	return s
}

// Append encodes s in its own version and widths, so a decoded superblock loses nothing.
func (s Superblock) Append(b []byte) []byte {
	from := len(b)
	b = append(append(b, Signature...), byte(s.Version))
	if s.Version >= 2 {
		b = append(b, byte(s.Sizes.Offset), byte(s.Sizes.Length), byte(s.Flags))
		b = appendUints(b, []int{s.Base, s.Extension, s.EOF, s.Root}, s.Sizes.Offset)
		return AppendChecksum(b, from)
	}
	b = append(b, 0, 0, 0, 0, byte(s.Sizes.Offset), byte(s.Sizes.Length), 0)
	b = appendUints(b, []int{s.K.GroupLeaf, s.K.GroupInternal}, 2)
	b = AppendUint(b, s.Flags, 4)
	if s.Version == 1 {
		b = appendUints(b, []int{s.K.ChunkInternal, 0}, 2)
	}
	b = appendUints(b, []int{s.Base, s.Extension, s.EOF, s.DriverInfo}, s.Sizes.Offset)
	b = AppendUint(b, s.rootName, s.Sizes.Length)
	b = AppendUint(b, s.Root, s.Sizes.Offset)
	return append(b, s.rootCache[:]...)
}
