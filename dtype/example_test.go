package dtype_test

import (
	"fmt"

	"github.com/h5/h5/dtype"
)

func ExampleOf() {
	type Particle struct {
		Position [3]float64 `h5:"position"`
		Species  string     `h5:"species"`
		Hits     []int32
		Energy   float64 `h5:"-"`
	}
	fmt.Println(dtype.Of[Particle]())
	// Output: {position [3]float64, species string, Hits []int32}
}

func ExampleCompoundOf() {
	t := dtype.CompoundOf(
		dtype.Member{Name: "name", Type: dtype.FixedString(8)},
		dtype.Member{Name: "count", Type: dtype.WithOrder(dtype.Int16, dtype.BigEndian)},
	)
	fmt.Println(t, t.Size())
	// Output: {name string(8), count int16be} 10
}

func ExampleEnumOf() {
	fmt.Println(dtype.EnumOf(dtype.Uint8, map[string]int{"solid": 0, "liquid": 1, "gas": 2}))
	// Output: enum uint8{solid=0, liquid=1, gas=2}
}

func ExampleGoType() {
	fmt.Println(dtype.GoType(dtype.ArrayOf(dtype.Float16, 2, 2)), dtype.GoType(dtype.Complex64))
	// Output: []float32 complex64
}

func ExampleValidate() {
	fmt.Println(dtype.Validate(dtype.Of[map[string]int]()))
	// Output: invalid datatype: cannot store Go type map[string]int: HDF5 has no type for map[string]int (kind map)
}
