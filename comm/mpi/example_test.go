package mpi_test

import (
	"fmt"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
)

// Run alone, this program has four goroutine ranks. Under mpirun -n 64 it has 64 processes.
func ExampleMain() {
	mpi.Main(4, func(c *comm.Comm) error {
		offset := []int{100}
		if err := comm.Exscan(c, offset, comm.Sum); err != nil {
			return err
		}
		fmt.Printf("rank %d of %d starts at %d\n", c.Rank(), c.Size(), offset[0])
		return nil
	})
}

func ExampleIO() {
	storage := mpi.IO(map[string]string{"cb_nodes": "8"})
	fmt.Println(storage.Name())
	// Output: mpi-io
}
