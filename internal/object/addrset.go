package object

// AddrSet is a set of the addresses of headers. The zero value is empty.
//
// Headers that are met together mostly lie together, so the set keeps stretches of the file, with
// a byte for the first address that is added in each grain.
type AddrSet struct {
	stretches map[int]*stretch
	last      *stretch
	lastKey   int
	others    map[int]bool // those whose grain was taken
}

const (
	grain  = 128
	grains = 32
)

// stretch holds, for each grain, 0 or one more than an offset in it.
type stretch [grains]uint8

// Has reports whether addr is in the set.
func (s *AddrSet) Has(addr int) bool {
	at := uint(addr)
	in := s.stretches[int(at/grain/grains)]
	return in != nil && in[at/grain%grains] == uint8(at%grain+1) || s.others[addr]
}

// Add puts addr in the set, and reports whether it was missing.
func (s *AddrSet) Add(addr int) bool {
	at := uint(addr)
	if key := int(at / grain / grains); s.last == nil || key != s.lastKey {
		if s.stretches == nil {
			s.stretches, s.others = map[int]*stretch{}, map[int]bool{}
		}
		if s.last, s.lastKey = s.stretches[key], key; s.last == nil {
			s.last = new(stretch)
			s.stretches[key] = s.last
		}
	}
	slot, mark := &s.last[at/grain%grains], uint8(at%grain+1)
	switch {
	case *slot == 0:
		*slot = mark
	case *slot == mark || s.others[addr]:
		return false
	default:
		s.others[addr] = true
	}
	return true
}
