//go:build !purego

package simd

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2

//go:noescape
func sumBytes(data *byte, n int) (sum, sums uint64)
