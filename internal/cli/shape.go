package cli

import (
	"math/big"
	"slices"

	"github.com/h5/h5/space"
)

// clipBox returns the size of the part of a box that lies within a shape.
func clipBox(start, size, shape []int) []int {
	clipped := make([]int, len(size))
	for i := range clipped {
		clipped[i] = max(min(size[i], shape[i]-start[i]), 0)
	}
	return clipped
}

// elementsIn returns the volume of a box that is known to fit an int.
func elementsIn(size []int) int {
	n := 1
	for _, s := range size {
		n *= s
	}
	return n
}

// bigVolume returns the number of elements in a shape, however vast, times each.
func bigVolume(shape []int, each int) *big.Int {
	if shape == nil {
		each = 0
	}
	n := big.NewInt(int64(each))
	for _, s := range shape {
		n.Mul(n, big.NewInt(int64(s)))
	}
	return n
}

// unravel sets index to the coordinates of element i of a row-major box.
func unravel(index, size []int, i int) []int {
	for axis := len(size) - 1; axis >= 0; axis-- {
		index[axis], i = i%size[axis], i/size[axis]
	}
	return index
}

// oneElement selects the element at the given coordinates.
func oneElement(at []int) space.Selection { return space.Box(at, slices.Repeat([]int{1}, len(at))) }
