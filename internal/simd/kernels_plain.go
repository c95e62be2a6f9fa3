//go:build purego || !(amd64 || arm64)

package simd

import "unsafe"

// Without vector kernels, each hook reports that it did nothing.

func copyVector(_, _ []byte) int                         { return 0 }
func swapVector(_, _ []byte, _ int) int                  { return 0 }
func shuffleVector(_, _ []byte, _, _ int) int            { return 0 }
func unshuffleVector(_, _ []byte, _, _ int) int          { return 0 }
func transposeVector([]byte) int                         { return 0 }
func adlerVector([]byte) (done int, sum, sums uint64)    { return 0, 0, 0 }
func fletcherVector([]byte) (done int, sum, sums uint64) { return 0, 0, 0 }

func rowsVector(_, _ unsafe.Pointer, _, _, _, _ int, _ bool) int { return 0 }
