package h5_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/filter"
	"github.com/h5/h5/space"
	"github.com/h5/h5/vfs"
)

func Example() {
	inMemory := h5.Storage(vfs.Memory()) // leave it out for a file on disk
	f, err := h5.Create("run.h5", inMemory)
	if err != nil {
		log.Fatal(err)
	}
	d, err := f.WriteDataset("fields/rho", [][]float64{{1, 2, 3}, {4, 5, 6}})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(d.SetAttr("unit", "kg/m³"), f.Close()); err != nil {
		log.Fatal(err)
	}

	if f, err = h5.Open("run.h5", inMemory); err != nil {
		log.Fatal(err)
	}
	if d, err = f.OpenDataset("fields/rho"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Path(), d.Shape(), d.Type())
	fmt.Println(h5.ReadAttr[string](d, "unit"))
	fmt.Println(h5.Read[float32](d, h5.At(space.Box([]int{1, 0}, []int{1, 3}))))
	fmt.Println(f.Close())
	// Output:
	// /fields/rho [2 3] float64
	// kg/m³ <nil>
	// [4 5 6] <nil>
	// <nil>
}

// Three ranks each write a row of one compressed dataset.
func ExampleParallel() {
	inMemory := h5.Storage(vfs.Memory())
	err := comm.Run(context.Background(), 3, func(c *comm.Comm) error {
		f, err := h5.Create("rows.h5", h5.Parallel(c), inMemory)
		if err != nil {
			return err
		}
		d, err := f.CreateDataset("rows", dtype.Int32, []int{c.Size(), 2}, h5.Filters(filter.Gzip(4)))
		if err != nil {
			return errors.Join(err, f.Abort())
		}
		mine := space.Box([]int{c.Rank(), 0}, []int{1, 2})
		if err := d.Write([]int{c.Rank(), 10 * c.Rank()}, h5.At(mine), h5.Collective()); err != nil {
			return errors.Join(err, f.Abort())
		}
		all, err := h5.Read[int](d, h5.Collective())
		if c.Rank() == 0 {
			fmt.Println(all)
		}
		return errors.Join(err, f.Close())
	})
	fmt.Println(err)
	// Output:
	// [0 0 1 10 2 20]
	// <nil>
}

// Ranks that disagree get an error, not a hang.
func ExampleParallel_mismatch() {
	inMemory := h5.Storage(vfs.Memory())
	err := comm.Run(context.Background(), 2, func(c *comm.Comm) error {
		f, err := h5.Create("run.h5", h5.Parallel(c), inMemory)
		if err != nil {
			return err
		}
		return errors.Join(f.SetAttr("rank", c.Rank()), f.Close())
	})
	fmt.Println(errors.Is(err, h5.ErrMismatch))
	// Output: true
}

// A table of structs grows by rows, and is read back by the members that matter.
func ExampleDataset_Append() {
	type sample struct {
		Time  float64 `h5:"time"`
		Label string  `h5:"label"`
	}
	f, err := h5.Create("log.h5", h5.Storage(vfs.Memory()))
	if err != nil {
		log.Fatal(err)
	}
	d, err := f.CreateDataset("log", dtype.Of[sample](), []int{0}, h5.MaxShape(h5.Unlimited))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(d.Append([]sample{{0.5, "start"}, {1, "run"}}))
	fmt.Println(d.Append([]sample{{2, "stop"}}))

	type label struct {
		Text string `h5:"label"`
	}
	fmt.Println(h5.Read[label](d))
	fmt.Println(f.Close())
	// Output:
	// 0 <nil>
	// 2 <nil>
	// [{start} {run} {stop}] <nil>
	// <nil>
}

// The interior of a buffer is written without its ghost cells.
func ExampleMemory() {
	f, err := h5.Create("run.h5", h5.Storage(vfs.Memory()))
	if err != nil {
		log.Fatal(err)
	}
	d, err := f.CreateDataset("u", dtype.Float64, []int{2, 2})
	if err != nil {
		log.Fatal(err)
	}
	u := []float64{
		9, 9, 9, 9,
		9, 1, 2, 9,
		9, 3, 4, 9,
		9, 9, 9, 9,
	}
	var report h5.Report
	if err := d.Write(u, h5.Memory([]int{4, 4}, space.Box([]int{1, 1}, []int{2, 2})), h5.Explain(&report)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Mode, report.Layout, report.Elements)
	values, err := h5.Read[float64](d)
	fmt.Println(values, err, f.Close())
	// Output:
	// independent contiguous 4
	// [1 2 3 4] <nil> <nil>
}

func ExampleGroup_Links() {
	f, err := h5.Create("run.h5", h5.Storage(vfs.Memory()))
	if err != nil {
		log.Fatal(err)
	}
	_, err = f.CreateGroup("steps/100")
	if err := errors.Join(err, f.Symlink("/steps/100", "latest")); err != nil {
		log.Fatal(err)
	}
	for link, err := range f.Links(h5.ByName) {
		fmt.Println(link.Name, link.Kind, err)
	}
	fmt.Println(f.Close())
	// Output:
	// latest soft <nil>
	// steps hard <nil>
	// <nil>
}
