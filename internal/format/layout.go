package format

import (
	"math"
	"slices"
)

// LayoutClass says where a dataset's elements are kept.
type LayoutClass int

// The layout classes.
const (
	Compact LayoutClass = iota
	Contiguous
	Chunked
	Virtual
)

// IndexKind is the structure that finds a dataset's chunks (III.A.1, and VII.A to VII.E).
type IndexKind int

// The chunk indexes, numbered as on disk.
const (
	BTreeV1 IndexKind = iota
	SingleChunk
	Implicit
	FixedArray
	ExtensibleArray
	BTreeV2
)

// Layout is the data layout message (IV.A.2.i).
type Layout struct {
	// Version is as stored. From version 5 on, indexes give the size of a filtered chunk in a
	// field as wide as a length. Append raises it to the least that holds the other fields.
	Version int
	Class   LayoutClass

	// Addr locates the contiguous data, the chunk index (the chunks themselves for SingleChunk and
	// Implicit) or the global heap collection of a virtual dataset. It may be Undefined.
	Addr int
	// Size is the length of compact or contiguous data, or of the single chunk if SingleFiltered.
	// For contiguous data before version 3 it derives from dimensions cut to 32 bits, and libhdf5
	// goes by the dataspace instead.
	Size int
	Data []byte // compact data

	Chunk           []int // shape of a chunk, without the element size
	ElemSize        int
	Index           IndexKind
	UnfilteredEdges bool   // chunks that cross the dataset's edge skip the filters
	SingleFiltered  bool   // Size and Mask describe the single chunk
	Mask            uint32 // filters that the single chunk skipped

	PageBits int // FixedArray, ExtensibleArray: log2 of the elements in a data block page

	// ExtensibleArray.
	MaxBits, IndexElements, MinPointers, MinElements int

	// BTreeV2.
	NodeSize, SplitPercent, MergePercent int

	HeapIndex int // Virtual: the object in the collection at Addr
}

const (
	layoutUnfilteredEdges = 1 << iota
	layoutSingleFiltered
)

// DecodeLayout reads a layout message of version 1 to 5.
func DecodeLayout(b []byte, s Sizes) (Layout, error) {
	c := NewCursor(b, s)
	l := Layout{Version: c.version(1, 5), Addr: Undefined}
	if l.Version < 3 {
		l.decodeOld(&c)
		return l, c.errorIn("layout message")
	}
	switch l.Class = LayoutClass(c.U8()); {
	case l.Class == Compact:
		l.Size = c.U16()
		l.Data = c.Bytes(l.Size)
	case l.Class == Contiguous:
		l.Addr, l.Size = c.Addr(), c.Length()
	case l.Class == Chunked && l.Version == 3:
		n := c.U8()
		l.Addr = c.Addr()
		l.decodeChunk(&c, n, 4)
	case l.Class == Chunked:
		l.decodeIndexed(&c)
	case l.Class == Virtual && l.Version > 3:
		l.Addr, l.HeapIndex = c.Addr(), c.U32()
	default:
		c.corrupt("class %d in version %d", l.Class, l.Version)
	}
	return l, c.errorIn("layout message")
}

func (l *Layout) decodeOld(c *Cursor) {
	n := c.within("dimensionality", c.U8(), 0, MaxRank+1)
	l.Class = LayoutClass(c.within("class", c.U8(), 0, int(Chunked)))
	c.Skip(5)
	switch l.Class {
	case Compact:
		c.Skip(4 * n)
		l.Size = c.U32()
		l.Data = c.Bytes(l.Size)
	case Contiguous:
		l.Addr, l.Size = c.Addr(), 1
		for range n {
			l.Size = Product(l.Size, c.U32())
		}
	default:
		l.Addr = c.Addr()
		l.decodeChunk(c, n, 4)
	}
}

// decodeChunk reads n dimensions, of which the last is the element size.
func (l *Layout) decodeChunk(c *Cursor, n, width int) {
	dims := make([]int, c.within("dimensionality", n, 1, MaxRank+1))
	size := 1
	for i := range dims {
		dims[i] = c.within("chunk dimension", c.Uint(width), 1, math.MaxInt)
		size = Product(size, dims[i])
	}
	if size == math.MaxInt {
		c.corrupt("the chunk size overflows")
	}
	last := len(dims) - 1
	l.Chunk, l.ElemSize = dims[:last:last], dims[last]
}

func (l *Layout) decodeIndexed(c *Cursor) {
	flags := c.flags(layoutUnfilteredEdges | layoutSingleFiltered)
	l.UnfilteredEdges = flags&layoutUnfilteredEdges != 0
	n := c.U8()
	l.decodeChunk(c, n, c.within("width of a chunk dimension", c.U8(), 1, 8))
	switch l.Index = IndexKind(c.within("chunk index type", c.U8(), int(SingleChunk), int(BTreeV2))); l.Index {
	case SingleChunk:
		if l.SingleFiltered = flags&layoutSingleFiltered != 0; l.SingleFiltered {
			l.Size, l.Mask = c.Length(), uint32(c.U32())
		}
	case FixedArray:
		l.PageBits = c.within("page bits", c.U8(), 1, 255)
	case ExtensibleArray:
		for _, p := range [...]*int{&l.MaxBits, &l.IndexElements, &l.MinPointers, &l.MinElements, &l.PageBits} {
			*p = c.within("extensible array parameter", c.U8(), 1, 255)
		}
	case BTreeV2:
		l.NodeSize, l.SplitPercent, l.MergePercent = c.U32(), c.U8(), c.U8()
	}
	l.Addr = c.Addr()
}

// Append encodes the message in version 3, or 4 for virtual datasets and the newer indexes. A
// chunked layout of version 5 keeps it, since its index depends on that.
func (l Layout) Append(b []byte) []byte {
	switch {
	case l.Class == Compact:
		return append(AppendUint(append(b, 3, byte(Compact)), len(l.Data), 2), l.Data...)
	case l.Class == Contiguous:
		return AppendUint(AppendAddr(append(b, 3, byte(Contiguous)), l.Addr), l.Size, 8)
	case l.Class == Virtual:
		return AppendUint(AppendAddr(append(b, 4, byte(Virtual)), l.Addr), l.HeapIndex, 4)
	case l.Index == BTreeV1:
		b = AppendAddr(append(b, 3, byte(Chunked), byte(len(l.Chunk)+1)), l.Addr)
		return AppendUint(appendUints(b, l.Chunk, 4), l.ElemSize, 4)
	}
	// libhdf5 2 rejects any width but the least that holds every dimension and the element size.
	width := Width(l.ElemSize)
	if len(l.Chunk) > 0 {
		width = max(width, Width(slices.Max(l.Chunk)))
	}
	flags := flag(l.UnfilteredEdges, layoutUnfilteredEdges) | flag(l.SingleFiltered, layoutSingleFiltered)
	b = append(b, byte(max(4, l.Version)), byte(Chunked), byte(flags), byte(len(l.Chunk)+1), byte(width))
	b = append(AppendUint(appendUints(b, l.Chunk, width), l.ElemSize, width), byte(l.Index))
	switch l.Index {
	case SingleChunk:
		if l.SingleFiltered {
			b = AppendUint(AppendUint(b, l.Size, 8), int(l.Mask), 4)
		}
	case FixedArray:
		b = append(b, byte(l.PageBits))
	case ExtensibleArray:
		b = appendUints(b, []int{l.MaxBits, l.IndexElements, l.MinPointers, l.MinElements, l.PageBits}, 1)
	case BTreeV2:
		b = append(AppendUint(b, l.NodeSize, 4), byte(l.SplitPercent), byte(l.MergePercent))
	}
	return AppendAddr(b, l.Addr)
}
