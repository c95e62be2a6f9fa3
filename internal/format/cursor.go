package format

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/h5/h5/internal/errs"
)

var (
	errTruncated = errs.Corrupt("a field runs past the end")
	errTooLarge  = errs.Corrupt("an address or length exceeds 63 bits")
)

// A Cursor reads little-endian fields in order. It keeps its first error, after which it is
// empty and every read gives zero, so a decoder checks Err once.
type Cursor struct {
	b     []byte
	pos   int
	sizes Sizes
	err   error
}

// NewCursor returns a cursor at the start of b.
func NewCursor(b []byte, sizes Sizes) Cursor { return Cursor{b: b, sizes: sizes} }

// Err returns the first failure. Those of the cursor itself are errs.ErrCorrupt.
func (c *Cursor) Err() error { return c.err }

// Fail records err unless it is nil or an earlier error is recorded.
func (c *Cursor) Fail(err error) {
	if c.err == nil && err != nil {
		c.err, c.b = err, c.b[:c.pos]
	}
}

// Pos returns the number of bytes consumed.
func (c *Cursor) Pos() int { return c.pos }

// Remaining returns the number of bytes left.
func (c *Cursor) Remaining() int { return len(c.b) - c.pos }

// Bytes returns the next n bytes without copying them, or nil if there are fewer.
func (c *Cursor) Bytes(n int) []byte {
	if uint(n) > uint(len(c.b)-c.pos) {
		c.truncated()
		return nil
	}
	c.pos += n
	return c.b[c.pos-n : c.pos : c.pos]
}

// truncated is Fail(errTruncated), small enough to keep its callers inlinable.
func (c *Cursor) truncated() {
	if c.err == nil {
		c.err, c.b = errTruncated, c.b[:c.pos]
	}
}

// Skip passes over n bytes.
func (c *Cursor) Skip(n int) { c.Bytes(n) }

// U8 reads one byte.
func (c *Cursor) U8() int {
	if c.pos >= len(c.b) {
		c.truncated()
		return 0
	}
	c.pos++
	return int(c.b[c.pos-1])
}

// U16 reads a 2-byte unsigned integer.
func (c *Cursor) U16() int {
	if len(c.b)-c.pos < 2 {
		c.truncated()
		return 0
	}
	c.pos += 2
	return int(binary.LittleEndian.Uint16(c.b[c.pos-2:]))
}

// U32 reads a 4-byte unsigned integer.
func (c *Cursor) U32() int {
	if len(c.b)-c.pos < 4 {
		c.truncated()
		return 0
	}
	c.pos += 4
	return int(binary.LittleEndian.Uint32(c.b[c.pos-4:]))
}

// U64 reads 8 bytes as they are: the result is negative if the top bit is set.
func (c *Cursor) U64() int {
	if len(c.b)-c.pos < 8 {
		c.truncated()
		return 0
	}
	c.pos += 8
	return int(binary.LittleEndian.Uint64(c.b[c.pos-8:]))
}

// Uint reads an integer of n bytes. As with U64, it is negative if bit 63 is set.
func (c *Cursor) Uint(n int) int {
	if n == 8 {
		return c.U64()
	}
	v := 0
	for i, x := range c.Bytes(n) {
		if i >= 8 && x != 0 {
			c.Fail(errTooLarge)
			return 0
		}
		v |= int(x) << (8 * i)
	}
	return v
}

// Addr reads a file address, which is Undefined or not negative.
func (c *Cursor) Addr() int { return c.orAllOnes(c.sizes.Offset) }

// Length reads a length, which is never negative.
func (c *Cursor) Length() int { return c.count(c.sizes.Length) }

// Extent reads a length that may be Unlimited.
func (c *Cursor) Extent() int { return c.orAllOnes(c.sizes.Length) }

// count reads an integer of n bytes that must not be negative.
func (c *Cursor) count(n int) int {
	v := c.Uint(n)
	if v < 0 {
		c.Fail(errTooLarge)
		return 0
	}
	return v
}

// counts reads n such integers. It returns nil if n is zero or they are not there.
func (c *Cursor) counts(n, width int) []int {
	if n == 0 || !c.fits(n, width) {
		return nil
	}
	values := make([]int, n)
	for i := range values {
		values[i] = c.count(width)
	}
	return values
}

// orAllOnes is like count, but gives -1 if every bit is set.
func (c *Cursor) orAllOnes(n int) int {
	if 0 < n && n <= c.Remaining() && c.b[c.pos] == 0xff && bytes.Count(c.b[c.pos:c.pos+n], []byte{0xff}) == n {
		c.pos += n
		return -1
	}
	return c.count(n)
}

// CString reads text and the NUL that ends it.
func (c *Cursor) CString() string {
	s := c.Bytes(bytes.IndexByte(c.b[c.pos:], 0))
	c.Skip(1)
	return string(s)
}

// fits reports whether n items of at least size bytes each remain, and fails if not.
func (c *Cursor) fits(n, size int) bool {
	if n < 0 || size > 0 && n > c.Remaining()/size {
		c.truncated()
	}
	return c.err == nil
}

// corrupt fails with errs.ErrCorrupt.
func (c *Cursor) corrupt(format string, args ...any) {
	if c.err == nil {
		c.Fail(errs.Corrupt(format, args...))
	}
}

// version reads a one-byte version number, which must lie in lo..hi.
func (c *Cursor) version(lo, hi int) int { return c.within("version", c.U8(), lo, hi) }

// within returns v if it lies in lo..hi. Otherwise it fails and returns lo.
func (c *Cursor) within(field string, v, lo, hi int) int {
	if v < lo || v > hi {
		c.corrupt("%s is %d, not in %d..%d", field, v, lo, hi)
		return lo
	}
	return v
}

// flags reads a byte in which only the known bits may be set.
func (c *Cursor) flags(known int) int {
	v := c.U8()
	if v&^known != 0 {
		c.corrupt("unknown flags %#x", v&^known)
	}
	return v
}

// errorIn returns Err, prefixed with the name of the structure.
func (c *Cursor) errorIn(structure string) error {
	if c.err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", structure, c.err)
}

// untilNUL returns b up to its first NUL, or all of it.
func untilNUL(b []byte) []byte {
	if i := bytes.IndexByte(b, 0); i >= 0 {
		return b[:i]
	}
	return b
}

// AppendUint appends the low n bytes of v, little-endian. Past 8 bytes the sign is extended.
func AppendUint(b []byte, v, n int) []byte {
	switch n {
	case 8:
		return binary.LittleEndian.AppendUint64(b, uint64(v))
	case 4:
		return binary.LittleEndian.AppendUint32(b, uint32(v))
	}
	for range n {
		b = append(b, byte(v))
		v >>= 8
	}
	return b
}

// AppendAddr appends an 8-byte address, which may be Undefined.
func AppendAddr(b []byte, addr int) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(addr))
}

// Width returns the fewest bytes, at least one, that hold v.
func Width(v int) int { return max(1, (bits.Len(uint(v))+7)/8) }

func appendCString(b []byte, s string) []byte { return append(append(b, s...), 0) }

func appendZeros(b []byte, n int) []byte { return append(b, make([]byte, n)...) }

// appendUints appends each of values in n bytes.
func appendUints(b []byte, values []int, n int) []byte {
	for _, v := range values {
		b = AppendUint(b, v, n)
	}
	return b
}
