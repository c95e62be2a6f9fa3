package h5_test

import (
	"fmt"
	"log"

	"github.com/h5/h5"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func ExampleVirtual() {
	f, err := h5.Create("steps.h5", h5.Storage(vfs.Memory()))
	if err != nil {
		log.Fatal(err)
	}
	for step := range 3 {
		if _, err := f.WriteDataset(fmt.Sprint("step", step), []int{step, 10 * step}); err != nil {
			log.Fatal(err)
		}
	}
	all, err := f.CreateDataset("all", dtype.Int64, []int{0, 2}, h5.MaxShape(h5.Unlimited, 2), h5.Virtual(h5.Source{
		Dataset: "step%b", To: space.Box([]int{0, 0}, []int{1, 2}), ToRepeat: h5.Repeat{Axis: 0, Stride: 1},
	}))
	if err != nil {
		log.Fatal(err)
	}
	values, err := h5.Read[int](all)
	fmt.Println(all.Shape(), values, err, f.Close())
	// Output: [3 2] [0 0 1 10 2 20] <nil> <nil>
}
