package format_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/errs"
	"github.com/h5/h5/internal/format"
)

// A codec decodes a structure and encodes it again.
type codec func(b []byte, s format.Sizes) (encoded []byte, err error)

func pair[T any](decode func([]byte, format.Sizes) (T, error), encode func([]byte, T) []byte) codec {
	return func(b []byte, s format.Sizes) ([]byte, error) {
		v, err := decode(b, s)
		if err != nil {
			return nil, err
		}
		const before = "kept" // encoders patch lengths in, and must count from where they start
		return encode([]byte(before), v)[len(before):], nil
	}
}

func method[T interface{ Append([]byte) []byte }](decode func([]byte, format.Sizes) (T, error)) codec {
	return pair(decode, func(b []byte, v T) []byte { return v.Append(b) })
}

func decodeType(b []byte, s format.Sizes) (dtype.Type, error) {
	t, _, err := format.DecodeDatatype(b, s)
	return t, err
}

var codecs = map[format.MessageType]codec{
	format.MsgDataspace:     method(format.DecodeDataspace),
	format.MsgLinkInfo:      method(format.DecodeLinkInfo),
	format.MsgDatatype:      pair(decodeType, format.AppendDatatype),
	format.MsgOldFillValue:  method(format.DecodeOldFillValue),
	format.MsgFillValue:     method(format.DecodeFillValue),
	format.MsgLink:          method(format.DecodeLink),
	format.MsgExternalFiles: method(format.DecodeExternalFiles),
	format.MsgLayout:        method(format.DecodeLayout),
	format.MsgGroupInfo:     method(format.DecodeGroupInfo),
	format.MsgPipeline:      pair(format.DecodePipeline, format.AppendPipeline),
	format.MsgAttribute:     method(format.DecodeAttribute),
	format.MsgComment:       method(format.DecodeComment),
	format.MsgSharedTable:   method(format.DecodeSharedTable),
	format.MsgContinuation:  method(format.DecodeContinuation),
	format.MsgSymbolTable:   method(format.DecodeSymbolTable),
	format.MsgBTreeK:        method(format.DecodeBTreeK),
	format.MsgAttributeInfo: method(format.DecodeAttributeInfo),
	format.MsgRefCount:      method(format.DecodeRefCount),
	format.MsgFileSpaceInfo: method(format.DecodeFileSpaceInfo),
}

func (m message) codec() codec {
	if m.shared {
		return method(format.DecodeShared)
	}
	return codecs[m.kind]
}

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(s), ""))
	if err != nil {
		panic(err)
	}
	return b
}

// sameVersion reports whether we encode m in the version, at every level, that libhdf5 chose.
func sameVersion(m message, ours []byte) bool {
	switch {
	case m.sizes != format.Native || m.kind == format.MsgOldFillValue || m.body[0] != ours[0]:
		return false
	case m.kind == format.MsgAttribute:
		typeAt := 9 + int(m.body[2])
		return m.body[typeAt] == ours[typeAt] && m.body[6] == ours[6]
	}
	return true
}

func TestMessagesEncodeAsLibhdf5Does(t *testing.T) {
	identical := map[format.MessageType]int{}
	for _, f := range allFixtures(t) {
		for _, m := range f.messages() {
			if m.codec() == nil {
				continue
			}
			ours, err := m.codec()(m.body, m.sizes)
			switch {
			case err != nil:
				t.Errorf("%s: %v: % x", m.file, err, m.body)
			case !sameVersion(m, ours):
			case bytes.HasPrefix(m.body, ours): // libhdf5 may pad
				identical[m.kind]++
			default:
				t.Errorf("%s: message %d\nlibhdf5 % x\nours    % x", m.file, m.kind, m.body, ours)
			}
		}
	}
	for kind := range codecs {
		if identical[kind] == 0 && kind != format.MsgOldFillValue {
			t.Errorf("no message of type %d was compared", kind)
		}
	}
}

func TestTruncatedMessagesAreCorrupt(t *testing.T) {
	for _, name := range []string{"superblock3.h5", "layouts_v110.h5", "datatypes_v112.h5", "external_storage.h5"} {
		for _, m := range fixture(t, name).messages() {
			if m.codec() == nil || m.kind == format.MsgOldFillValue {
				continue
			}
			whole, _ := m.codec()(m.body, m.sizes)
			for n := range whole {
				if _, err := m.codec()(whole[:n], m.sizes); !errors.Is(err, errs.ErrCorrupt) {
					t.Fatalf("%s: message %d cut to %d of %d bytes: %v", name, m.kind, n, len(whole), err)
				}
			}
		}
	}
}

func TestFixturesHoldEveryLayout(t *testing.T) {
	type form struct {
		version int
		class   format.LayoutClass
		index   format.IndexKind
		edges   bool
	}
	found := map[form]bool{}
	for _, f := range allFixtures(t) {
		for _, m := range f.messages() {
			if l, err := format.DecodeLayout(m.body, m.sizes); m.kind == format.MsgLayout && err == nil {
				found[form{l.Version, l.Class, l.Index, l.UnfilteredEdges}] = true
			}
		}
	}
	want := []form{
		{3, format.Compact, 0, false}, {3, format.Contiguous, 0, false}, {4, format.Virtual, 0, false},
		{3, format.Chunked, format.BTreeV1, false}, {4, format.Chunked, format.Implicit, false},
		{4, format.Chunked, format.FixedArray, true},
	}
	for _, index := range []format.IndexKind{format.SingleChunk, format.FixedArray, format.ExtensibleArray, format.BTreeV2} {
		want = append(want, form{4, format.Chunked, index, false}, form{5, format.Chunked, index, false})
	}
	for _, w := range want {
		if !found[w] {
			t.Errorf("missing %+v", w)
		}
	}
}

func decodesTo[T any](t *testing.T, decode func([]byte, format.Sizes) (T, error), hexBytes string, want T) {
	t.Helper()
	got, err := decode(unhex(hexBytes), format.Sizes{Offset: 4, Length: 4})
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %+v, %v\nwant %+v", hexBytes, got, err, want)
	}
}

// Today's libhdf5 cannot write these, so the bytes follow the specification.
func TestRetiredVersionsDecode(t *testing.T) {
	decodesTo(t, format.DecodeLayout, "01 03 01 0000000000 00080000 02000000 03000000 04000000",
		format.Layout{Version: 1, Class: format.Contiguous, Addr: 0x800, Size: 24})
	decodesTo(t, format.DecodeLayout, "02 02 02 0000000000 ffffffff 05000000 08000000",
		format.Layout{Version: 2, Class: format.Chunked, Addr: format.Undefined, Chunk: []int{5}, ElemSize: 8})
	decodesTo(t, format.DecodeLayout, "02 01 00 0000000000 02000000 02000000 abcd",
		format.Layout{Version: 2, Class: format.Compact, Addr: format.Undefined, Size: 2, Data: []byte{0xab, 0xcd}})
	decodesTo(t, format.DecodeFillValue, "01 02 02 01 01000000 07",
		format.FillValue{AllocTime: format.AllocLate, WriteTime: format.FillIfSet, Defined: true, Value: []byte{7}})
	decodesTo(t, format.DecodeFillValue, "01 01 00 00 ffffffff",
		format.FillValue{AllocTime: format.AllocEarly, Undefined: true})
	decodesTo(t, format.DecodeShared, "01 00 000000000000 00000000 20030000", format.Shared{Addr: 0x320})
	decodesTo(t, format.DecodeFileSpaceInfo, "00 03 01000000",
		format.FileSpaceInfo{Strategy: format.Aggregators, Threshold: 1, PageSize: 4096, EOA: format.Undefined})
	decodesTo(t, decodeType, `16010000 06000000 6100000000000000 00000000 02000000 00000000 00000000
		02000000 03000000 00000000 00000000 10000000 01000000 0000 0800`,
		dtype.CompoundOf(dtype.Member{Name: "a", Type: dtype.ArrayOf(dtype.Uint8, 2, 3)}))
}

func TestMaximumSizePast63BitsIsTheLargestInt(t *testing.T) {
	got, err := format.DecodeDataspace(unhex(`02030101 0200000000000000 0200000000000000 0200000000000000
		0000000000000080 feffffffffffffff ffffffffffffffff`), format.Native)
	if want := []int{math.MaxInt, math.MaxInt, format.Unlimited}; err != nil || !reflect.DeepEqual(got.MaxDims, want) {
		t.Errorf("got %v, %v", got.MaxDims, err)
	}
}

func TestImpossibleValuesAreCorrupt(t *testing.T) {
	for name, c := range map[string]struct {
		kind format.MessageType
		hex  string
	}{
		"size above its maximum": {format.MsgDataspace, "02010101 0500000000000000 0400000000000000"},
		"size past 63 bits":      {format.MsgDataspace, "02010001 0000000000000080"},
		"empty chunk":            {format.MsgLayout, "030202 0008000000000000 00000000 04000000"},
		"overflowing chunk":      {format.MsgLayout, "030203 0008000000000000 ffffffff ffffffff ffffffff"},
		"unnamed link":           {format.MsgLink, "0100 00 0008000000000000"},
		"precision past size":    {format.MsgDatatype, "10000000 01000000 0400 0800"},
		"member outside":         {format.MsgDatatype, "36010000 01000000 6100 01 10000000 01000000 0000 0800"},
		"more members than fit":  {format.MsgDatatype, "36ffff00 01000000 6100 00"},
		"overflowing array":      {format.MsgDatatype, "3a000000 01000000 02 ffffffff ffffffff 13000000 ff000000"},
	} {
		if _, err := codecs[c.kind](unhex(c.hex), format.Native); !errors.Is(err, errs.ErrCorrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNamesAloneAgreeWithWholeMessages(t *testing.T) {
	names := map[string]bool{}
	for _, file := range []string{"attributes_old.h5", "attributes_new.h5"} {
		for _, m := range fixture(t, file).messages() {
			var whole string
			var alone []byte
			switch m.kind {
			case format.MsgAttribute:
				a, _ := format.DecodeAttribute(m.body, m.sizes)
				whole = a.Name
				alone, _ = format.AttributeName(m.body)
			case format.MsgLink:
				l, _ := format.DecodeLink(m.body, m.sizes)
				whole = l.Name
				alone, _ = format.LinkName(m.body)
			}
			if names[whole] = true; whole != string(alone) {
				t.Errorf("%s: %q alone is %q", file, whole, alone)
			}
		}
	}
	if !names["☃"] || !names["spacer7"] {
		t.Errorf("names are missing from %v", names)
	}
}

// fuzzCodec checks that decoding fails only in the documented ways, and that what was decoded
// encodes to something that decodes to the same.
func fuzzCodec(t *testing.T, c codec, b []byte) {
	for _, width := range []int{2, 32} {
		_, _ = c(b, format.Sizes{Offset: width, Length: width}) // must only not panic
	}
	first, err := c(b, format.Native)
	if err != nil {
		if !errors.Is(err, errs.ErrCorrupt) && !errors.Is(err, errs.ErrLimit) && !errors.Is(err, errors.ErrUnsupported) {
			t.Fatalf("error of no kind: %v", err)
		}
		return
	}
	if second, err := c(first, format.Native); err != nil || !bytes.Equal(first, second) {
		t.Fatalf("% x\nbecame % x, %v", first, second, err)
	}
}

func FuzzMessages(f *testing.F) {
	const seedsEach = 3
	seeds := map[[3]int]int{}
	for _, file := range allFixtures(f) {
		for _, m := range file.messages() {
			if m.codec() == nil {
				continue
			}
			key := [3]int{int(m.kind), int(m.body[0]), min(len(m.body)/16, 4)}
			if seeds[key]++; seeds[key] <= seedsEach {
				f.Add(uint8(m.kind), m.shared, m.body)
			}
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, shared bool, b []byte) {
		m := message{kind: format.MessageType(kind), shared: shared}
		if m.kind == format.MsgOldFillValue && !shared {
			_, _ = format.DecodeOldFillValue(b, format.Native) // it encodes as the newer message
		} else if c := m.codec(); c != nil {
			fuzzCodec(t, c, b)
		}
	})
}

func BenchmarkDecodeAttribute(b *testing.B) {
	body := format.Attribute{Name: "unitSI", Type: dtype.Float64, Data: make([]byte, 8)}.Append(nil)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := format.DecodeAttribute(body, format.Native); err != nil {
			b.Fatal(err)
		}
	}
}
