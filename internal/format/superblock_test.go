package format_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

func TestChecksumMatchesPublishedValues(t *testing.T) {
	for text, want := range map[string]uint32{"": 0xdeadbeef, "Four score and seven years ago": 0x17770551} {
		if got := format.Checksum([]byte(text)); got != want {
			t.Errorf("Checksum(%q) = %#x, want %#x", text, got, want)
		}
	}
}

func TestHeadersOfEveryLengthVerify(t *testing.T) {
	tails := map[int]bool{}
	for _, f := range allFixtures(t) {
		for _, m := range f.messages() {
			next, _ := format.DecodeContinuation(m.body, m.sizes)
			c := f.at(next.Addr)
			if chunk := c.Bytes(next.Size); m.kind == format.MsgContinuation && bytes.HasPrefix(chunk, []byte("OCHK")) {
				if tails[len(chunk)%12] = true; !format.Verify(chunk) {
					t.Errorf("%s: chunk at %#x fails", f.name, next.Addr)
				}
			}
		}
	}
	if len(tails) < 12 {
		t.Errorf("only %d lengths of the last block were tried", len(tails))
	}
}

func TestSuperblocksEncodeLosslessly(t *testing.T) {
	versions := map[int]bool{}
	for _, f := range allFixtures(t) {
		versions[f.super.Version] = true
		if ours := f.super.Append(nil); !bytes.HasPrefix(f.bytes, ours) {
			t.Errorf("%s:\nlibhdf5 % x\nours    % x", f.name, f.bytes[:len(ours)], ours)
		}
		if size := f.super.EOF - f.super.Base; size != len(f.bytes) {
			t.Errorf("%s: ends at %d, has %d bytes", f.name, size, len(f.bytes))
		}
	}
	if len(versions) != 4 {
		t.Errorf("versions met: %v", versions)
	}
}

func TestAnyDamageToAChecksummedSuperblockIsFound(t *testing.T) {
	good := fixture(t, "superblock3.h5").super.Append(nil)
	for bit := range 8 * len(good) {
		bad := bytes.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		if _, err := format.DecodeSuperblock(bad); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("bit %d: %v", bit, err)
		}
	}
}

func TestCursorKeepsItsFirstError(t *testing.T) {
	c := format.NewCursor(unhex("ffff 0102 61"), format.Sizes{Offset: 2, Length: 2})
	if addr, n := c.Addr(), c.Length(); addr != format.Undefined || n != 0x201 || c.Err() != nil {
		t.Fatalf("read %d, %d, %v", addr, n, c.Err())
	}
	unterminated := c.CString()
	c.Fail(errors.New("later"))
	if unterminated != "" || c.U8() != 0 || c.Remaining() != 0 || !errors.Is(c.Err(), errs.ErrCorrupt) {
		t.Errorf("read %q, with %d left and %v", unterminated, c.Remaining(), c.Err())
	}
}

func FuzzSuperblock(f *testing.F) {
	for _, file := range allFixtures(f) {
		f.Add(file.super.Append(nil))
	}
	c := method(func(b []byte, _ format.Sizes) (format.Superblock, error) { return format.DecodeSuperblock(b) })
	f.Fuzz(func(t *testing.T, b []byte) { fuzzCodec(t, c, b) })
}

func BenchmarkChecksum(b *testing.B) {
	data := make([]byte, 512)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		format.Checksum(data)
	}
}
