package format_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/h5/h5/internal/format"
)

const fixtures = "../../testdata/fixtures"

// A message is the body of a header message that libhdf5 wrote.
type message struct {
	file   string
	kind   format.MessageType
	shared bool
	sizes  format.Sizes
	body   []byte
}

// An image is a file from its superblock on, so that addresses index it.
type image struct {
	name  string
	bytes []byte
	super format.Superblock
}

func load(t testing.TB, path string) image {
	t.Helper()
	b, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	b = b[max(0, bytes.Index(b, []byte(format.Signature))):]
	super, err := format.DecodeSuperblock(b)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return image{filepath.Base(path), b, super}
}

func fixture(t testing.TB, name string) image {
	t.Helper()
	return load(t, filepath.Join(fixtures, name))
}

func allFixtures(t testing.TB) (all []image) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(fixtures, "*.h5"))
	if len(paths) == 0 {
		t.Fatal("no fixtures")
	}
	for _, path := range paths {
		all = append(all, load(t, path))
	}
	return all
}

func (f image) at(addr int) format.Cursor {
	c := format.NewCursor(f.bytes, f.super.Sizes)
	c.Skip(addr)
	return c
}

// after returns a cursor just past each occurrence of a signature.
func (f image) after(signature string) (all []format.Cursor) {
	for at := 0; ; {
		i := bytes.Index(f.bytes[at:], []byte(signature))
		if i < 0 {
			return all
		}
		at += i + len(signature)
		all = append(all, f.at(at))
	}
}

// messages finds object headers by their signatures, or by those of the nodes that list them.
func (f image) messages() (all []message) {
	for _, c := range f.after("OHDR\x02") {
		flags := c.U8()
		c.Skip(flags>>5&1*16 + flags>>4&1*4)
		all = f.chunk(all, c.Bytes(c.Uint(1<<(flags&3))), 1, flags>>2&1*2)
	}
	old := []int{f.super.Root, f.super.Extension}
	for _, c := range f.after("SNOD\x01\x00") {
		for range c.U16() {
			c.Skip(f.super.Sizes.Length)
			old = append(old, c.Addr())
			c.Skip(24)
		}
	}
	seen := map[int]bool{}
	for _, addr := range old {
		if c := f.at(addr); !seen[addr] && c.U8() == 1 {
			seen[addr] = true
			c.Skip(7)
			all = f.chunk(all, c.Bytes(int(uint32(c.U64()))), 2, 3)
		}
	}
	return all
}

func (f image) chunk(all []message, b []byte, kindWidth, gap int) []message {
	for c := format.NewCursor(b, f.super.Sizes); c.Remaining() >= kindWidth+3+gap; {
		kind, size, flags := format.MessageType(c.Uint(kindWidth)), c.U16(), c.U8()
		c.Skip(gap)
		m := message{f.name, kind, flags&2 != 0, f.super.Sizes, c.Bytes(size)}
		all = append(all, m)
		if next, err := format.DecodeContinuation(m.body, m.sizes); kind == format.MsgContinuation && err == nil {
			frame := 4 * (2 - kindWidth) // a signature before and a checksum after
			more := f.at(next.Addr + frame)
			all = f.chunk(all, more.Bytes(next.Size-2*frame), kindWidth, gap)
		}
	}
	return all
}

// heapObjects returns the objects in every global heap collection, by address and index.
func (f image) heapObjects() map[[2]int][]byte {
	all := map[[2]int][]byte{}
	for _, c := range f.after("GCOL\x01\x00\x00\x00") {
		addr := c.Pos() - 8
		end := addr + c.Length()
		for c.Pos()+16 <= end {
			index := c.U16()
			if index == 0 {
				break
			}
			c.Skip(6)
			size := c.Length()
			all[[2]int{addr, index}] = c.Bytes(size)
			c.Skip(-size & 7)
		}
	}
	return all
}
