// Package format turns the bytes of HDF5's superblock and header messages into values and back.
// It does no I/O. Section numbers refer to the HDF5 File Format Specification, version 4.0.
//
// Decoders read every version that libhdf5 has written. The byte slices in what they return point
// into their input. Their errors name the structure; the caller adds its address.
//
// Encoders write 8-byte offsets and lengths, in the oldest version that holds the value and goes
// with version 2 object headers.
package format

import (
	"math"
	"math/bits"
)

// Undefined is the address of something that does not exist. On disk it is all ones.
const Undefined = -1

// Unlimited is a size or count without bound. On disk it is all ones.
const Unlimited = -1

// MaxRank is the most dimensions that a dataspace, chunk or array type has.
const MaxRank = 32

// Sizes holds the widths in bytes of a file's addresses and lengths.
type Sizes struct{ Offset, Length int }

// Native holds the widths that encoders write.
var Native = Sizes{Offset: 8, Length: 8}

// MessageType identifies a header message (IV.A.2).
type MessageType int

// The header messages.
const (
	MsgNil MessageType = iota
	MsgDataspace
	MsgLinkInfo
	MsgDatatype
	MsgOldFillValue
	MsgFillValue
	MsgLink
	MsgExternalFiles
	MsgLayout
	MsgBogus
	MsgGroupInfo
	MsgPipeline
	MsgAttribute
	MsgComment
	MsgOldModTime
	MsgSharedTable
	MsgContinuation
	MsgSymbolTable
	MsgModTime
	MsgBTreeK
	MsgDriverInfo
	MsgAttributeInfo
	MsgRefCount
	MsgFileSpaceInfo
	MsgCacheImage
)

// flag returns bit if set, and otherwise zero.
func flag(set bool, bit int) int {
	if set {
		return bit
	}
	return 0
}

// pad8 returns how many bytes bring n up to a multiple of eight.
func pad8(n int) int { return -n & 7 }

// Product multiplies two values that are not negative, giving math.MaxInt on overflow.
func Product(a, b int) int {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	if hi != 0 || lo > math.MaxInt {
		return math.MaxInt
	}
	return int(lo)
}
