package series_test

import (
	"fmt"
	"log"

	"github.com/h5/h5/domain"
	"github.com/h5/h5/series"
)

// A box of a mesh that four ranks wrote, each to a file of its own.
func Example() {
	s, err := series.Open("../splash/testdata/serial")
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close() //nolint:errcheck // read-only
	fmt.Println(s.Convention, s.Layout, s.Steps)

	err = s.WithStep(2, func(step *series.Step) error {
		rho, err := step.Record("rho")
		if err != nil {
			return err
		}
		parts, err := rho.Select(domain.Box{Offset: domain.XYZ(102, 201, 0), Size: domain.XYZ(3, 2, 1)})
		if err != nil {
			return err
		}
		values, err := series.Read[float64](parts...)
		fmt.Println(rho.Domain, values)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// splash a file per rank [2 10]
	// (100,200,0)+(8,6,1) [102 103 104 202 203 204]
}
