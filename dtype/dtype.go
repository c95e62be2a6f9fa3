// Package dtype describes how the elements of a dataset or attribute are stored.
//
// Most programs need only the predefined types, [FixedString] and [Of]. The
// concrete types mirror the datatype message (specification IV.A.2.d) field by
// field. Those without parts are comparable values, so t == dtype.Float32
// works; compounds, enums, arrays and sequences are pointers, compared with
// [Equal]. A type must not be changed once it has been used.
package dtype

import "github.com/h5/h5/space"

// Type is an [Integer], [Float], [Time], [Text], [Bitfield], [Opaque],
// [Reference] or [Complex], or a pointer to a [Compound], [Enum], [Sequence]
// or [Array].
type Type interface {
	// Size is the number of bytes that one element takes in the file.
	Size() int
	// Class tells the kind of type.
	Class() Class
	// String describes the type for people.
	String() string

	// check reports why the type, not counting its parts, cannot be stored.
	check() error
}

// Class is a kind of type, numbered as in the file.
type Class int

// The classes. Text is ClassString whether its length is fixed or variable.
const (
	ClassInteger Class = iota
	ClassFloat
	ClassTime
	ClassString
	ClassBitfield
	ClassOpaque
	ClassCompound
	ClassReference
	ClassEnum
	ClassSequence
	ClassArray
	ClassComplex
)

// ByteOrder is the order of a number's bytes.
type ByteOrder int

// The byte orders. VAX, for floats only, has little-endian 16-bit words, most
// significant word first.
const (
	LittleEndian ByteOrder = iota
	BigEndian
	VAX
)

// Norm says how a float stores the leading bit of its mantissa. It is numbered
// as in the file.
type Norm int

// The normalisations.
const (
	NormNone    Norm = iota // stored, and may be clear
	NormMSBSet              // stored, and always set
	NormImplied             // not stored, as in IEEE 754
)

// Padding says what fills a string that is shorter than its type. It is
// numbered as in the file.
type Padding int

// The paddings.
const (
	NullTerminated Padding = iota
	NullPadded
	SpacePadded
)

// Charset is the declared encoding of a string, numbered as in the file.
type Charset int

// The character sets.
const (
	ASCII Charset = iota
	UTF8
)

// RefKind is the encoding of a reference, numbered as in the file.
type RefKind int

// The encodings of references.
const (
	ObjectRef RefKind = iota // an object's address
	RegionRef                // a dataset and a selection in it
	AnyRef                   // an object, region or attribute, in any file; since HDF5 1.12
)

// Integer is a whole number in Precision bits that start at bit Offset.
// LowPad and HighPad are the value of the bits below and above them.
type Integer struct {
	Bytes             int
	Order             ByteOrder
	Signed            bool
	Offset, Precision int
	LowPad, HighPad   bool
}

// Float is a binary floating-point number. SignBit, ExpOffset and MantOffset
// count from the least significant bit of the whole element.
type Float struct {
	Bytes                     int
	Order                     ByteOrder
	Offset, Precision         int
	SignBit                   int
	ExpOffset, ExpBits        int
	MantOffset, MantBits      int
	Bias                      int
	Norm                      Norm
	LowPad, HighPad, InnerPad bool
}

// Bitfield is a set of Precision bits that start at bit Offset.
type Bitfield struct {
	Bytes             int
	Order             ByteOrder
	Offset, Precision int
	LowPad, HighPad   bool
}

// Time is a signed count of seconds since 1970.
type Time struct {
	Bytes     int
	Order     ByteOrder
	Precision int
}

// Opaque is uninterpreted bytes, described by Tag.
type Opaque struct {
	Bytes int
	Tag   string
}

// Text is a string. If it is Variable, Bytes is the size of its heap ID.
type Text struct {
	Bytes    int
	Variable bool
	Pad      Padding
	Charset  Charset
}

// Reference points at an object, a region or an attribute. Its Go value is a [Ref].
type Reference struct {
	Bytes int
	Kind  RefKind
}

// Complex is the complex class of HDF5 2.0: a real and an imaginary Part.
// Older libraries cannot read it; all can read [Complex64] and [Complex128].
type Complex struct {
	Part Float
}

// Compound is a record of named members.
type Compound struct {
	Bytes   int
	Members []Member
}

// Member is one field of a [Compound], Offset bytes from its start.
type Member struct {
	Name   string
	Offset int
	Type   Type
}

// Enum is an integer with names for some of its values.
type Enum struct {
	Base    Integer
	Members []EnumMember
}

// EnumMember is one name of an [Enum]. Value holds its bytes as stored.
type EnumMember struct {
	Name  string
	Value []byte
}

// Array is a fixed-size, row-major array within each element.
type Array struct {
	Dims []int
	Elem Type
}

// Sequence is a list of any length. Bytes is the size of its heap ID.
type Sequence struct {
	Bytes int
	Elem  Type
}

// Ref is the Go value of any reference. The zero value is the null reference.
type Ref struct {
	Addr   int              // of the object's header
	Region *space.Selection // of a region reference, or nil
	Attr   string           // the name in an attribute reference
	File   string           // the file that holds the object, if it is another
}

// Raw is a transfer buffer that holds elements as they are stored, unconverted.
type Raw []byte
