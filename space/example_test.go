package space_test

import (
	"fmt"

	"github.com/h5/h5/space"
)

func ExampleSubtract() {
	interior := space.Box([]int{1, 1}, []int{4, 4})
	border := space.Subtract(space.All([]int{6, 6}), interior)
	for start, size := range border.Boxes() {
		fmt.Println(start, size)
	}
	// Output:
	// [0 0] [1 6]
	// [1 0] [4 1]
	// [1 5] [4 1]
	// [5 0] [1 6]
}

func ExampleConcat() {
	column := func(x int) space.Selection { return space.Box([]int{0, x}, []int{3, 1}) }
	locator := space.Concat(column(7), column(2)).Locator([]int{3, 10})
	runs, _ := locator.Runs(0, 6, nil)
	for _, r := range runs {
		fmt.Printf("%d elements from offset %d, %d apart\n", r.Count, r.Offset, r.OffsetStep)
	}
	// Output:
	// 3 elements from offset 7, 10 apart
	// 3 elements from offset 2, 10 apart
}

func ExampleParseShape() {
	s, shape, err := space.ParseShape("10:20, ::2, -1", []int{100, 8, 3})
	fmt.Println(s)
	fmt.Println(shape, err)
	// Output:
	// hyperslab start [10 0 2] stride [1 2 1] count [1 4 1] block [10 1 1]
	// [10 4] <nil>
}

func ExampleSelection_Split() {
	s := space.Box([]int{1, 2}, []int{2, 4})
	for part := range s.Split([]int{4, 4}) {
		part.Runs(nil, func(runs []space.Run) bool {
			fmt.Printf("tile %v: %+v\n", part.Tile, runs)
			return true
		})
	}
	// Output:
	// tile [0 0]: [{Offset:6 Pos:0 Len:2 Count:2 OffsetStep:4 PosStep:4}]
	// tile [0 1]: [{Offset:4 Pos:2 Len:2 Count:2 OffsetStep:4 PosStep:4}]
}
