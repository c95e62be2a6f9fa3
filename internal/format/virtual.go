package format

// Mapping says where some of a virtual dataset's elements come from (III.F).
type Mapping struct {
	// File and Dataset name the source; "." is the virtual dataset's own file. In both, %b stands
	// for the number of a block along Virtual's unlimited axis, and %% for a percent sign.
	File, Dataset   string
	Source, Virtual Selection
}

// In version 1, a mapping may refer to an earlier one for a name.
const (
	mappingSharesFile = 1 << iota
	mappingSharesDataset
	mappingInSameFile
)

const minMappingSize = 32 // two selections

// DecodeMappings reads the global heap object of a virtual dataset (III.F), in version 0 or 1, and
// verifies its checksum.
func DecodeMappings(b []byte, s Sizes) ([]Mapping, error) {
	c := NewCursor(b, s)
	version := c.version(0, 1)
	var all []Mapping
	if n := c.Length(); c.fits(n, minMappingSize) {
		all = make([]Mapping, n)
	}
	for i := 0; i < len(all) && c.err == nil; i++ {
		m, flags := &all[i], 0
		earlier := func() *Mapping { return &all[c.within("mapping that holds a name", c.Length(), 0, i-1)] }
		if version == 1 {
			flags = c.flags(mappingSharesFile | mappingSharesDataset | mappingInSameFile)
		}
		switch {
		case flags&mappingInSameFile != 0:
			m.File = "."
		case flags&mappingSharesFile != 0:
			m.File = earlier().File
		default:
			m.File = c.CString()
		}
		if flags&mappingSharesDataset != 0 {
			m.Dataset = earlier().Dataset
		} else {
			m.Dataset = c.CString()
		}
		m.Source, m.Virtual = c.selection(), c.selection()
	}
	if c.Skip(4); !Verify(b[:c.pos]) {
		c.corrupt("checksum mismatch")
	}
	return all, c.errorIn("virtual dataset mappings")
}

// AppendMappings encodes the heap object in version 0.
func AppendMappings(b []byte, all []Mapping) []byte {
	from := len(b)
	b = AppendUint(append(b, 0), len(all), 8)
	for _, m := range all {
		b = appendCString(appendCString(b, m.File), m.Dataset)
		b = AppendSelection(AppendSelection(b, m.Source), m.Virtual)
	}
	return AppendChecksum(b, from)
}
