package domain_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/dtype"
	"github.com/h5/h5/vfs"
)

// Two ranks write a line without their ghost cells, and read it back with them.
func Example() {
	storage, whole := vfs.Memory(), domain.Line(0, 6)
	err := comm.Run(context.Background(), 2, func(c *comm.Comm) error {
		owned := domain.Split(whole, domain.XYZ(2, 1, 1), c.Rank())
		view := domain.Ghosted(owned, domain.XYZ(1, 0, 0))
		buf := make([]float64, view.Box.Len())
		for i := range owned.Len() {
			buf[1+i] = float64(10 + owned.Offset.X + i)
		}
		f, err := h5.Create("line.h5", h5.Parallel(c), h5.Storage(storage))
		if err != nil {
			return err
		}
		d, err := f.CreateDataset("u", dtype.Float64, whole.Size.Shape(1))
		if err != nil {
			return err
		}
		err = errors.Join(domain.Write(d, buf, view, h5.Collective()), domain.Read(d, buf, view, h5.Collective()), f.Close())
		if c.Rank() == 1 {
			fmt.Println(view.Box, buf)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: (2,0,0)+(5,1,1) [12 13 14 15 0]
}

func ExampleDissolve() {
	fmt.Println(domain.Dissolve([]domain.Box{domain.Line(0, 6), domain.Line(4, 6)}))
	// Output: [[(0,0,0)+(5,1,1)] [(5,0,0)+(5,1,1)]]
}
