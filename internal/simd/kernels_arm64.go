//go:build !purego

package simd

// NEON is part of every arm64 processor that Go runs on.
var hasVectors = true

func sumBytes(data *byte, n int) (sum, sums uint64) {
	var l lanes
	sumByteLanes(&l, data, n)
	return l.total()
}

//go:noescape
func sumByteLanes(l *lanes, data *byte, n int)
