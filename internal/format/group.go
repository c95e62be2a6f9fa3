package format

// LinkInfo says how a group keeps its links (IV.A.2.c).
type LinkInfo struct {
	TrackOrder, IndexOrder bool
	MaxOrder               int // the next creation order to give out, if TrackOrder

	// The fractal heap and version 2 B-trees of dense storage. Each may be Undefined.
	Heap, NameIndex, OrderIndex int
}

// AttributeInfo says how an object keeps its attributes (IV.A.2.v). Its MaxOrder has 16 bits.
type AttributeInfo LinkInfo

const (
	orderTracked = 1 << iota
	orderIndexed
)

// DecodeLinkInfo reads a link info message.
func DecodeLinkInfo(b []byte, s Sizes) (LinkInfo, error) {
	c := NewCursor(b, s)
	return c.storageInfo(8), c.errorIn("link info message")
}

// Append encodes the message.
func (l LinkInfo) Append(b []byte) []byte { return l.append(b, 8) }

// DecodeAttributeInfo reads an attribute info message.
func DecodeAttributeInfo(b []byte, s Sizes) (AttributeInfo, error) {
	c := NewCursor(b, s)
	return AttributeInfo(c.storageInfo(2)), c.errorIn("attribute info message")
}

// Append encodes the message.
func (a AttributeInfo) Append(b []byte) []byte { return LinkInfo(a).append(b, 2) }

func (c *Cursor) storageInfo(orderWidth int) LinkInfo {
	c.version(0, 0)
	flags := c.flags(orderTracked | orderIndexed)
	l := LinkInfo{TrackOrder: flags&orderTracked != 0, IndexOrder: flags&orderIndexed != 0, OrderIndex: Undefined}
	if l.TrackOrder {
		l.MaxOrder = c.count(orderWidth)
	}
	l.Heap, l.NameIndex = c.Addr(), c.Addr()
	if l.IndexOrder {
		l.OrderIndex = c.Addr()
	}
	return l
}

func (l LinkInfo) append(b []byte, orderWidth int) []byte {
	b = append(b, 0, byte(flag(l.TrackOrder, orderTracked)|flag(l.IndexOrder, orderIndexed)))
	if l.TrackOrder {
		b = AppendUint(b, l.MaxOrder, orderWidth)
	}
	b = AppendAddr(AppendAddr(b, l.Heap), l.NameIndex)
	if l.IndexOrder {
		b = AppendAddr(b, l.OrderIndex)
	}
	return b
}

// GroupInfo holds a group's tuning (IV.A.2.k). The zero value stands for libhdf5's defaults.
type GroupInfo struct {
	HasLimits            bool
	MaxCompact, MinDense int // link counts at which storage changes form

	HasEstimates        bool
	Entries, NameLength int
}

const (
	groupHasLimits = 1 << iota
	groupHasEstimates
)

// Append encodes the message.
func (g GroupInfo) Append(b []byte) []byte {
	b = append(b, 0, byte(flag(g.HasLimits, groupHasLimits)|flag(g.HasEstimates, groupHasEstimates)))
	if g.HasLimits {
		b = appendUints(b, []int{g.MaxCompact, g.MinDense}, 2)
	}
	if g.HasEstimates {
		b = appendUints(b, []int{g.Entries, g.NameLength}, 2)
	}
	return b
}

// SymbolTable locates the version 1 B-tree and local heap of an old-style group (IV.A.2.r).
type SymbolTable struct{ BTree, Heap int }

// DecodeSymbolTable reads a symbol table message.
func DecodeSymbolTable(b []byte, s Sizes) (SymbolTable, error) {
	c := NewCursor(b, s)
	return SymbolTable{BTree: c.Addr(), Heap: c.Addr()}, c.errorIn("symbol table message")
}

// Append encodes the message.
func (t SymbolTable) Append(b []byte) []byte { return AppendAddr(AppendAddr(b, t.BTree), t.Heap) }
