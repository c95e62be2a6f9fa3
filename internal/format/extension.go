package format

// BTreeK holds half the capacities of version 1 B-tree nodes (IV.A.2.t).
type BTreeK struct{ ChunkInternal, GroupInternal, GroupLeaf int }

// DefaultBTreeK applies to files that store no other values.
var DefaultBTreeK = BTreeK{ChunkInternal: 32, GroupInternal: 16, GroupLeaf: 4}

// DecodeBTreeK reads a B-tree 'K' values message.
func DecodeBTreeK(b []byte, s Sizes) (BTreeK, error) {
	c := NewCursor(b, s)
	c.version(0, 0)
	k := BTreeK{ChunkInternal: c.U16(), GroupInternal: c.U16(), GroupLeaf: c.U16()}
	return k, c.errorIn("B-tree K message")
}

// SharedTable locates a file's table of shared messages (IV.A.2.p).
type SharedTable struct{ Addr, Indexes int }

// DecodeSharedTable reads a shared message table message.
func DecodeSharedTable(b []byte, s Sizes) (SharedTable, error) {
	c := NewCursor(b, s)
	c.version(0, 0)
	t := SharedTable{Addr: c.Addr(), Indexes: c.U8()}
	return t, c.errorIn("shared message table message")
}

// SpaceStrategy is how libhdf5 manages a file's free space.
type SpaceStrategy int

// The strategies, numbered as in version 1 of the message.
const (
	ManagersAndAggregators SpaceStrategy = iota
	Paged
	Aggregators
	Untracked
)

// FileSpaceInfo describes the management of free space (IV.A.2.x).
type FileSpaceInfo struct {
	Strategy         SpaceStrategy
	Persist          bool // free-space managers are kept in the file
	Threshold        int
	PageSize         int
	PageEndThreshold int
	EOA              int   // end of the allocated space before the managers were stored
	Managers         []int // header addresses, if Persist
}

const (
	spaceManagers    = 12 // small and large, for each of six kinds of allocation
	defaultSpacePage = 4096
)

// DecodeFileSpaceInfo reads a file space info message. Version 0 is mapped onto version 1.
func DecodeFileSpaceInfo(b []byte, s Sizes) (FileSpaceInfo, error) {
	c := NewCursor(b, s)
	f := FileSpaceInfo{PageSize: defaultSpacePage, EOA: Undefined}
	managers := spaceManagers
	if c.version(0, 1) == 0 {
		old := c.within("strategy", c.U8(), 1, 4)
		f.Strategy = [...]SpaceStrategy{3: Aggregators, 4: Untracked}[old]
		f.Persist, f.Threshold = old == 1, c.Length()
		managers /= 2
	} else {
		f.Strategy, f.Persist = SpaceStrategy(c.U8()), c.U8() != 0
		f.Threshold, f.PageSize, f.PageEndThreshold, f.EOA = c.Length(), c.Length(), c.U16(), c.Addr()
	}
	if f.Persist {
		f.Managers = make([]int, spaceManagers)
		for i := range f.Managers {
			if f.Managers[i] = Undefined; i < managers {
				f.Managers[i] = c.Addr()
			}
		}
	}
	return f, c.errorIn("file space info message")
}

// Append encodes the message in version 1.
func (f FileSpaceInfo) Append(b []byte) []byte {
	b = append(b, 1, byte(f.Strategy), byte(flag(f.Persist, 1)))
	b = appendUints(b, []int{f.Threshold, f.PageSize}, 8)
	b = AppendAddr(AppendUint(b, f.PageEndThreshold, 2), f.EOA)
	if f.Persist {
		b = appendUints(b, f.Managers, 8)
	}
	return b
}
