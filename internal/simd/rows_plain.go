//go:build purego || !amd64

package simd

import "unsafe"

func copyRowsVector(_, _ unsafe.Pointer, _, _, _, _ int) bool { return false }
