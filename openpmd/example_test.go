package openpmd_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/openpmd"
	"github.com/h5/h5/vfs"
)

// Four ranks write a mesh with a constant component, and a serial program reads it.
func Example() {
	storage := []h5.FileOption{h5.Storage(vfs.Memory())}
	err := comm.Run(context.Background(), 4, func(c *comm.Comm) error {
		series, err := openpmd.Create("run.h5", openpmd.Options{Comm: c, File: storage})
		if err != nil {
			return err
		}
		it, err := series.WriteIteration(100, openpmd.Clock{Time: 50, Dt: 0.5})
		if err != nil {
			return err
		}
		e := openpmd.Record{Name: "E", UnitDimension: openpmd.ElectricField, Components: []openpmd.Component{
			openpmd.Values("x", []float32{float32(c.Rank())}),
			openpmd.Constant("y", float32(9)),
		}}
		err = it.WriteMesh(openpmd.Mesh{Record: e, Shape: []int{4}}, domain.View{Box: domain.Line(c.Rank(), 1)})
		return errors.Join(err, series.Close())
	})
	if err != nil {
		log.Fatal(err)
	}

	series, err := openpmd.Open("run.h5", openpmd.Options{File: storage})
	if err != nil {
		log.Fatal(err)
	}
	it, err := series.ReadIteration(100)
	if err != nil {
		log.Fatal(err)
	}
	e, err := it.Mesh("E")
	for _, component := range e.Components {
		fmt.Println(openpmd.Read[float64](component))
	}
	if err := errors.Join(err, series.Close()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// [0 1 2 3] <nil>
	// [9 9 9 9] <nil>
}
