package dtype_test

import (
	"encoding/hex"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/h5/h5/dtype"
	"github.com/h5/h5/internal/format"
	"github.com/h5/h5/internal/peer"
)

type (
	metres   float32
	position struct{ X, Y metres }
	particle struct {
		Flag bool `h5:"flag"`
		position
		ID uint
	}
	tree struct{ Children []tree }
)

func at(name string, offset int, t dtype.Type) dtype.Member {
	return dtype.Member{Name: name, Offset: offset, Type: t}
}

func compound(size int, members ...dtype.Member) dtype.Type {
	return &dtype.Compound{Bytes: size, Members: members}
}

func TestOfMapsGoTypes(t *testing.T) {
	for _, c := range [][2]dtype.Type{
		{dtype.Of[metres](), dtype.Float32},
		{dtype.Of[int](), dtype.Int64},
		{dtype.Of[[2][3]string](), dtype.ArrayOf(dtype.String, 2, 3)},
		{dtype.Of[[][]dtype.Ref](), dtype.SequenceOf(dtype.SequenceOf(dtype.ObjectReference))},
		{dtype.Of[particle](), compound(24, at("flag", 0, dtype.Bool), at("X", 4, dtype.Float32), at("Y", 8, dtype.Float32), at("ID", 16, dtype.Uint64))},
		{dtype.Of[struct {
			A int8
			S string
		}](), compound(17, at("A", 0, dtype.Int8), at("S", 1, dtype.String))},
		{dtype.Of[struct {
			_ [3]byte
			A int8
		}](), compound(4, at("A", 3, dtype.Int8))},
		{dtype.Of[struct {
			Cache [100]int `h5:"-"`
			A     int8
		}](), compound(1, at("A", 0, dtype.Int8))},
	} {
		if err := dtype.Validate(c[0]); err != nil || !dtype.Equal(c[0], c[1]) {
			t.Errorf("got %#v (%v), want %#v", c[0], err, c[1])
		}
	}
}

func TestValidateGivesTheReason(t *testing.T) {
	for words, invalid := range map[string]dtype.Type{
		"is nil":             dtype.SequenceOf(nil),
		"is recursive":       dtype.Of[tree](),
		"field P: HDF5 has":  dtype.Of[struct{ P *int }](),
		"no exported fields": dtype.Of[struct{ time.Time }](),
		"no fixed width":     dtype.Of[*big.Int](),
		"two fields named": dtype.Of[struct {
			position
			X int
		}](),
		"is empty":             dtype.Of[[0]int](),
		"over 4 GiB":           dtype.ArrayOf(dtype.Int8, 1<<32, 1<<32),
		"string of 0 bytes":    dtype.FixedString(0),
		"overlap":              compound(4, at("a", 0, dtype.Int16), at("b", 1, dtype.Int16)),
		"does not fit 4 bytes": compound(4, at("a", 3, dtype.Int16)),
		"two members":          compound(4, at("a", 0, dtype.Int16), at("a", 2, dtype.Int16)),
		"same value":           dtype.EnumOf(dtype.Int8, map[string]int{"a": 1, "b": 1}),
		"a = 128":              dtype.EnumOf(dtype.Int8, map[string]int{"a": 128}),
		"plain integer":        dtype.EnumOf(dtype.Float32, nil),
		"9 bits at bit 0":      dtype.Integer{Bytes: 1, Precision: 9},
		"VAX order":            dtype.WithOrder(dtype.Int32, dtype.VAX),
		"float field":          dtype.Float{Bytes: 4, Precision: 32},
		"usual size is 16":     dtype.Text{Variable: true},
		"used by pointer":      &dtype.Integer{Bytes: 1, Precision: 8},
	} {
		if err := dtype.Validate(invalid); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestTypesPrintAndPickTheirGoType(t *testing.T) {
	for _, c := range []struct {
		t             dtype.Type
		text, natural string
	}{
		{dtype.WithOrder(dtype.Uint16, dtype.BigEndian), "uint16be", "uint16"},
		{dtype.Integer{Bytes: 3, Signed: true, Offset: 2, Precision: 20}, "int24(20 bits at 2)", "int32"},
		{dtype.Integer{Bytes: 16, Precision: 128}, "uint128", "*big.Int"},
		{dtype.BFloat16, "bfloat16", "float32"},
		{dtype.Float{Bytes: 16, Precision: 80, SignBit: 79, ExpOffset: 64, ExpBits: 15, MantBits: 64, Bias: 16383}, "float128(e15m64)", "float64"},
		{dtype.Complex{Part: dtype.Float16.(dtype.Float)}, "complex(float16)", "complex64"},
		{dtype.Complex128, "{r float64, i float64}", "complex128"},
		{dtype.SequenceOf(dtype.Bool), "[]bool", "[]bool"},
		{dtype.WithOrder(dtype.EnumOf(dtype.Int16, map[string]int{"up": 1, "way down": -2}), dtype.BigEndian), `enum int16be{"way down"=-2, up=1}`, "int16"},
		{dtype.ArrayOf(dtype.Text{Bytes: 4}, 2, 3), "[2][3]string(4, null-terminated)", "[]string"},
		{dtype.Opaque{Bytes: 2, Tag: "x"}, `opaque(2, "x")`, "[]uint8"},
		{dtype.RegionReference, "region reference", "dtype.Ref"},
	} {
		if c.t.String() != c.text || dtype.GoType(c.t).String() != c.natural {
			t.Errorf("got %v as %v, want %s as %s", c.t, dtype.GoType(c.t), c.text, c.natural)
		}
	}
}

func TestLiteralTypeKeepsAnyMemberName(t *testing.T) {
	names := []string{"-", `"a",b`, "\xff\\", "`\n"}
	var members []dtype.Member
	for _, name := range names {
		members = append(members, at(name, 0, dtype.Bool))
	}
	fields, _, err := dtype.Fields(dtype.LiteralType(dtype.CompoundOf(members...)))
	if err != nil || len(fields) != len(names) {
		t.Fatal(fields, err)
	}
	for i, f := range fields {
		if f.Name != names[i] || f.Type.Kind() != reflect.Int8 {
			t.Errorf("got %q %v, want %q int8", f.Name, f.Type, names[i])
		}
	}
}

func TestPredefinedTypesAreThoseOfH5py(t *testing.T) {
	const script = `
import h5py, numpy as np
particle = np.dtype([("flag", "?"), ("X", "f4"), ("Y", "f4"), ("ID", "u8")], align=True)
for t in "?", "c8", "c16", "f2", ">f8", "S7", particle:
    print(h5py.h5t.py_create(np.dtype(t), logical=True).encode()[2:].hex())
`
	want := []dtype.Type{
		dtype.Bool, dtype.Complex64, dtype.Complex128, dtype.Float16,
		dtype.WithOrder(dtype.Float64, dtype.BigEndian), dtype.FixedString(7), dtype.Of[particle](),
	}
	lines := strings.Fields(string(peer.Current(t).Run(t, script)))
	for i, w := range want {
		message, _ := hex.DecodeString(lines[i])
		if got, _, err := format.DecodeDatatype(message, format.Native); err != nil || !dtype.Equal(got, w) {
			t.Errorf("h5py has %#v (%v), we have %#v", got, err, w)
		}
	}
}
