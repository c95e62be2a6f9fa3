package h5_test

import (
	"fmt"

	"github.com/h5/h5"
)

func ExampleBoxes() {
	shape, chunk := []int{5, 6}, []int{2, 3}
	for start, size := range h5.Boxes(shape, chunk, 12) {
		fmt.Println(start, size)
	}
	// Output:
	// [0 0] [2 6]
	// [2 0] [2 6]
	// [4 0] [1 6]
}
