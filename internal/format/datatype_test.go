package format_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/peer"
)

// fixtureTypes returns the datatypes in the fixtures that have native widths, by their bytes.
func fixtureTypes(t testing.TB) map[string]dtype.Type {
	all := map[string]dtype.Type{}
	for _, f := range allFixtures(t) {
		for _, m := range f.messages() {
			if m.kind != format.MsgDatatype || m.shared || m.sizes != format.Native {
				continue
			}
			typ, n, err := format.DecodeDatatype(m.body, m.sizes)
			if err != nil {
				t.Fatalf("%s: %v", f.name, err)
			}
			all[string(m.body[:n])] = typ
		}
	}
	return all
}

func TestFixturesDecodeToTheTypesTheyWereGiven(t *testing.T) {
	point := dtype.CompoundOf(dtype.Member{Name: "x", Type: dtype.Float32}, dtype.Member{Name: "y", Type: dtype.Int16})
	found := slices.Collect(maps.Values(fixtureTypes(t)))
	for _, want := range []dtype.Type{
		dtype.Int8, dtype.WithOrder(dtype.Uint64, dtype.BigEndian), dtype.Float16, dtype.BFloat16, dtype.Float64,
		dtype.Integer{Bytes: 4, Order: dtype.BigEndian, Signed: true, Offset: 5, Precision: 21, LowPad: true, HighPad: true},
		dtype.Float{
			Bytes: 4, Order: dtype.VAX, Precision: 32, SignBit: 31, ExpOffset: 23, ExpBits: 8, MantBits: 23,
			Bias: 129, Norm: dtype.NormImplied,
		},
		dtype.Bitfield{Bytes: 2, Order: dtype.BigEndian, Offset: 3, Precision: 11},
		dtype.Time{Bytes: 8, Order: dtype.BigEndian, Precision: 64},
		dtype.Opaque{Bytes: 3, Tag: "eight ch"}, dtype.Text{Bytes: 7, Pad: dtype.SpacePadded}, dtype.String,
		dtype.Bool, dtype.Complex128, dtype.Complex{Part: dtype.Float32.(dtype.Float)},
		dtype.ObjectReference, dtype.RegionReference, dtype.AnyReference,
		dtype.ArrayOf(dtype.Float32, 2, 3), dtype.ArrayOf(point, 2), dtype.ArrayOf(dtype.String, 2),
		dtype.SequenceOf(point), dtype.SequenceOf(dtype.SequenceOf(dtype.Int32)),
	} {
		if !slices.ContainsFunc(found, func(got dtype.Type) bool { return dtype.Equal(got, want) }) {
			t.Errorf("no fixture decodes to %v", want)
		}
	}
	for _, typ := range found {
		if err := dtype.Validate(typ); err != nil {
			t.Errorf("%v: %v", typ, err)
		}
	}
}

func TestLibhdf5TakesOurTypesForItsOwn(t *testing.T) {
	const compare = `
import sys
from h5py import h5t
for pair in sys.argv[1:]:
    ours, theirs = (h5t.decode(b"\x03\x00" + bytes.fromhex(text)) for text in pair.split())
    if ours != theirs:
        print(pair)
`
	peer.Each(t, func(t *testing.T, python peer.Python) {
		var pairs []string
		for theirs, typ := range fixtureTypes(t) {
			// h5py has no class for complex numbers, and libhdf5 1.10 stops at version 3.
			if version := theirs[0] >> 4; version <= 3 {
				pairs = append(pairs, fmt.Sprintf("%x %x", format.AppendDatatype(nil, typ), theirs))
			}
		}
		if out := python.Run(t, compare, pairs...); len(out) > 0 {
			t.Errorf("libhdf5 finds these different:\n%s", out)
		}
	})
}

func TestSizesStatedForMemoryBecomeThoseOfTheFile(t *testing.T) {
	// H5Tencode of struct { char *s; uint8_t n; }, with the string in 8 bytes.
	stated := unhex(`36020000 09000000 7300 00 19010100 08000000 10000000 01000000 0000 0800
		6e00 08 10000000 01000000 0000 0800`)
	want := dtype.CompoundOf(dtype.Member{Name: "s", Type: dtype.String}, dtype.Member{Name: "n", Type: dtype.Uint8})
	if got, err := decodeType(stated, format.Native); err != nil || !dtype.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestNestingIsLimited(t *testing.T) {
	nested := func(level string, depth int) error {
		_, err := decodeType(unhex(strings.Repeat(level, depth)+"10000000 01000000 0000 0800"), format.Native)
		return err
	}
	for _, level := range []string{"19000000 10000000", "3a000000 01000000 01 01000000", "36010000 01000000 6100 00"} {
		if err := nested(level, format.MaxNesting); err != nil {
			t.Errorf("%s at the limit: %v", level, err)
		}
		if err := nested(level, format.MaxNesting+1); !errors.Is(err, errs.ErrLimit) {
			t.Errorf("%s past the limit: %v", level, err)
		}
	}
	if err := nested("19010000 10000000", 1000); !errors.Is(err, errs.ErrLimit) {
		t.Errorf("strings of strings: %v", err)
	}
}

func TestCommonTypesDecodeWithoutAllocating(t *testing.T) {
	for _, want := range []dtype.Type{
		dtype.Uint8, dtype.Int64, dtype.WithOrder(dtype.Int16, dtype.BigEndian), dtype.Float32, dtype.Float64,
		dtype.String, dtype.FixedString(12), dtype.ObjectReference,
	} {
		b := format.AppendDatatype(nil, want)
		var got dtype.Type
		if n := testing.AllocsPerRun(5, func() { got, _ = decodeType(b, format.Native) }); n != 0 || got != want {
			t.Errorf("%v: got %v with %v allocations", want, got, n)
		}
	}
}

func FuzzDatatype(f *testing.F) {
	for b := range fixtureTypes(f) {
		f.Add([]byte(b))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		typ, err := decodeType(bytes.Clone(b), format.Native)
		if err != nil {
			return
		}
		if again, err := decodeType(format.AppendDatatype(nil, typ), format.Native); err != nil || !dtype.Equal(typ, again) {
			t.Fatalf("%#v became %#v, %v", typ, again, err)
		}
	})
}
