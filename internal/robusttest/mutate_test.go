package robusttest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/h5/h5/internal/format"
)

const fixtureDir = "../../testdata/fixtures"

// fixture is a sound file to make damaged ones from.
type fixture struct {
	name   string
	data   []byte
	starts func() []int // of the structures that have a signature
	sealed func() []sealedBlock
}

// sealedBlock is a range of a file, and the place of its checksum.
type sealedBlock struct{ start, end, sum int }

var signature = regexp.MustCompile(`HDF\r\n|OHDR|OCHK|FRHP|FH[ID]B|BT(HD|IN|LF)|[EF]A(HD|[ISD]B)|SM(TB|LI)|MDCI|TREE|SNOD|HEAP|GCOL`)

var fixtures = sync.OnceValue(func() (all []*fixture) {
	for _, path := range must(filepath.Glob(filepath.Join(fixtureDir, "*.h5"))) {
		all = append(all, newFixture(filepath.Base(path), must(os.ReadFile(path))))
	}
	return all
})

func newFixture(name string, data []byte) *fixture {
	f := &fixture{name: name, data: data}
	f.starts, f.sealed = sync.OnceValue(f.findStarts), sync.OnceValue(f.findSealed)
	return f
}

func (f *fixture) findStarts() (starts []int) {
	for _, at := range signature.FindAllIndex(f.data, -1) {
		if f.data[at[0]+3] == '\r' {
			at[0]-- // the superblock's signature starts with a byte that is not text
		}
		starts = append(starts, at[0])
	}
	return starts
}

// findSealed tries every length of every structure until a checksum fits.
func (f *fixture) findSealed() (blocks []sealedBlock) {
	const longest = 4200
	for _, start := range f.starts() {
		rest := f.data[start:]
		switch string(rest[:4]) {
		case "TREE", "SNOD", "HEAP", "GCOL":
		case "FHDB": // its checksum is in its head, and covers all of it
			for size := 256; size <= min(len(rest), longest); size *= 2 {
				for sum := 9; sum <= 21; sum++ {
					block := slices.Clone(rest[:size])
					if (sealedBlock{0, size, sum}).seal(block); bytes.Equal(block, rest[:size]) {
						blocks = append(blocks, sealedBlock{start, start + size, start + sum})
					}
				}
			}
		default:
			for size := 8; size <= min(len(rest), longest); size++ {
				if format.Verify(rest[:size]) {
					blocks = append(blocks, sealedBlock{start, start + size, start + size - 4})
					break
				}
			}
		}
	}
	return blocks
}

func (b sealedBlock) seal(data []byte) {
	end := b.sum
	if b.sum+4 < b.end {
		end = b.end
		clear(data[b.sum:][:4])
	}
	binary.LittleEndian.PutUint32(data[b.sum:], format.Checksum(data[b.start:end]))
}

// repair makes the checksums of a changed copy of f fit again, so that parsers see the changes.
func (f *fixture) repair(data []byte) (changed bool) {
	for _, b := range f.sealed() {
		if b.end <= len(data) && !bytes.Equal(data[b.start:b.end], f.data[b.start:b.end]) {
			b.seal(data)
			changed = true
		}
	}
	return changed
}

// mutant is a damaged file.
type mutant struct {
	of     *fixture
	data   []byte
	forged bool // checksums vouch for some of the damage
	story  string
}

// mutate returns the damaged file of that number.
func mutate(seed int) mutant {
	r := rand.New(rand.NewPCG(uint64(seed), 0))
	all := fixtures()
	f, other := all[r.IntN(len(all))], all[r.IntN(len(all))]
	if len(other.data) < len(f.data) && len(f.data) > 32<<10 { // large ones mostly repeat themselves
		f = other
	}
	m, repair := mutant{of: f, data: slices.Clone(f.data)}, r.IntN(4) > 0
	m.story = fmt.Sprintf("mutant %d of %s", seed, f.name)
	for range 1 + r.IntN(6) {
		at := f.site(r)
		n := copy(m.data[at:], f.damage(r, at))
		m.story += fmt.Sprintf(", %x at %#x", m.data[at:at+n], at)
	}
	if m.forged = repair && f.repair(m.data); m.forged {
		m.story += ", checksums repaired"
	}
	if r.IntN(16) == 0 {
		m.data = m.data[:r.IntN(len(m.data))]
		m.story += fmt.Sprintf(", cut to %d bytes", len(m.data))
	}
	return m
}

// site picks an offset, mostly in or beside a field that is in use.
func (f *fixture) site(r *rand.Rand) (at int) {
	for range 8 {
		if at = r.IntN(len(f.data)); r.IntN(2) == 0 {
			starts := f.starts()
			at = min(starts[r.IntN(len(starts))]+4+int(r.ExpFloat64()*48), len(f.data)-1)
		}
		if f.data[at] != 0 {
			break
		}
	}
	return min(at+r.IntN(2)*r.IntN(8), len(f.data)-1)
}

// damage returns bytes to put at an offset: noise, a size near a boundary, or another structure's address.
func (f *fixture) damage(r *rand.Rand, at int) []byte {
	number := func(v uint64) []byte { return binary.LittleEndian.AppendUint64(nil, v) }
	switch r.IntN(7) {
	case 0:
		return []byte{f.data[at] ^ 1<<r.IntN(8)}
	case 1:
		return []byte{f.data[at] + byte(r.IntN(9)-4)}
	case 2:
		return []byte{byte(r.Uint32())}
	case 3:
		return bytes.Repeat([]byte{byte(-r.IntN(2))}, 1<<r.IntN(4))
	case 4:
		width := 1 << r.IntN(4)
		return number(1<<(8*width-1-r.IntN(8)) - r.Uint64N(2))[:width]
	case 5:
		starts := f.starts()
		return number(uint64(starts[r.IntN(len(starts))]))[:2]
	}
	from := f.site(r)
	return f.data[from:min(from+1+r.IntN(8), len(f.data))]
}
