package splash

import (
	"fmt"
	"reflect"

	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
)

// Vec2 is stored as libSplash's Int2, Float2 or Double2, for int32, float32 and float64.
// Go arrays, such as [2]float32, are stored as the types whose names end in Array.
type Vec2[T any] struct {
	X T `h5:"x"`
	Y T `h5:"y"`
}

// Vec3 is stored as libSplash's Int3, Float3 or Double3.
type Vec3[T any] struct {
	X T `h5:"x"`
	Y T `h5:"y"`
	Z T `h5:"z"`
}

// Vec4 is stored as libSplash's Int4, Float4 or Double4.
type Vec4[T any] struct {
	X T `h5:"x"`
	Y T `h5:"y"`
	Z T `h5:"z"`
	U T `h5:"u"`
}

// Dim is a triple as libSplash stores it.
type Dim = Vec3[uint64]

// VLString is an attribute value that is stored with variable length. A string has fixed length.
type VLString string

// Bool is how a bool is stored. libSplash knows it only with its members in this order.
var Bool dtype.Type = &dtype.Enum{
	Base:    dtype.Int8.(dtype.Integer),
	Members: []dtype.EnumMember{{Name: "TRUE", Value: []byte{1}}, {Name: "FALSE", Value: []byte{0}}},
}

var variableString dtype.Type = dtype.Text{Bytes: dtype.String.Size(), Variable: true}

func fixedString(length int) dtype.Type { return dtype.Text{Bytes: length + 1} }

func dimOf(v Vec) Dim { return Dim{uint64(v.X), uint64(v.Y), uint64(v.Z)} }

// typeFor returns how elements of a Go type are stored.
func typeFor(t reflect.Type) (dtype.Type, error) {
	switch t.Kind() {
	case reflect.Bool:
		return Bool, nil
	case reflect.String:
		return variableString, nil
	}
	return dtype.For(t)
}

// TypeName returns libSplash's name for a stored type, without "ColType": "Int32", "Float3",
// "Double2Array", "String" and so on. It is "Unknown" for a type that libSplash lacks.
func TypeName(t dtype.Type) string {
	if t == nil {
		return "Unknown"
	}
	if t.Class() == dtype.ClassString {
		return "String"
	}
	for name, known := range typeNames {
		if dtype.Equal(t, known) {
			return name
		}
	}
	return "Unknown"
}

var typeNames = func() map[string]dtype.Type {
	names := map[string]dtype.Type{
		"Int8": dtype.Int8, "Int16": dtype.Int16, "Int32": dtype.Int32, "Int64": dtype.Int64,
		"UInt8": dtype.Uint8, "UInt16": dtype.Uint16, "UInt32": dtype.Uint32, "UInt64": dtype.Uint64,
		"Float": dtype.Float32, "Double": dtype.Float64, "Bool": Bool,
		"Dim": dtype.Of[Dim](), "DimArray": dtype.ArrayOf(dtype.Uint64, 3),
	}
	for name, t := range map[string]dtype.Type{"Int": dtype.Int32, "Float": dtype.Float32, "Double": dtype.Float64} {
		members := []dtype.Member{{Name: "x", Type: t}, {Name: "y", Type: t}, {Name: "z", Type: t}, {Name: "u", Type: t}}
		for n := 2; n <= len(members); n++ {
			names[fmt.Sprint(name, n)] = dtype.CompoundOf(members[:n]...)
			names[fmt.Sprint(name, n, "Array")] = dtype.ArrayOf(t, n)
		}
	}
	return names
}()

type (
	// Vec is libSplash's Dimensions.
	Vec = domain.Vec
	// Box is libSplash's Domain.
	Box = domain.Box
)

var one = domain.XYZ(1, 1, 1)
