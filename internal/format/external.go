package format

// ExternalFiles lists the files that hold a contiguous dataset's bytes, in order (IV.A.2.h).
type ExternalFiles struct {
	Heap  int // local heap that holds the names
	Files []ExternalFile
}

// ExternalFile is one stretch of external storage: a slot of the message (IV.A.2.h).
type ExternalFile struct {
	NameOffset int // in the local heap
	Offset     int // in the file
	Size       int // may be Unlimited
}

// DecodeExternalFiles reads an external data files message.
func DecodeExternalFiles(b []byte, s Sizes) (ExternalFiles, error) {
	c := NewCursor(b, s)
	c.version(1, 1)
	c.Skip(3)
	slots := c.U16()
	used := c.within("number of files", c.U16(), 0, slots)
	e := ExternalFiles{Heap: c.Addr()}
	if c.fits(used, 3*s.Length) {
		e.Files = make([]ExternalFile, used)
	}
	for i := range e.Files {
		e.Files[i] = ExternalFile{NameOffset: c.Length(), Offset: c.Length(), Size: c.Extent()}
	}
	return e, c.errorIn("external files message")
}

// Append encodes the message.
func (e ExternalFiles) Append(b []byte) []byte {
	b = appendUints(append(b, 1, 0, 0, 0), []int{len(e.Files), len(e.Files)}, 2)
	b = AppendAddr(b, e.Heap)
	for _, f := range e.Files {
		b = appendUints(b, []int{f.NameOffset, f.Offset, f.Size}, 8)
	}
	return b
}
