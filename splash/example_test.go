package splash_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/domain"
	"github.com/h5/h5/splash"
)

// Four ranks write particles, and one reads back those of a corner of the domain.
func Example() {
	dir, err := os.MkdirTemp("", "splash")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder

	type particle struct {
		ID     uint64  `h5:"id"`
		Weight float32 `h5:"weight"`
	}
	base, topology, global := filepath.Join(dir, "run"), domain.XYZ(2, 2, 1), splash.Box{Size: domain.XYZ(8, 8, 1)}
	err = comm.Run(context.Background(), 4, func(c *comm.Comm) error {
		out, err := splash.OpenParallel(c, base, splash.ModeCreate, splash.Options{Topology: topology})
		if err != nil {
			return err
		}
		mine := []particle{{ID: uint64(c.Rank()), Weight: 0.5}}
		where := splash.Domain{Global: global, Local: domain.Split(global, topology, c.Rank())}
		return errors.Join(splash.WriteParticles(out, 100, "particles/e", mine, where), out.Close())
	})
	if err != nil {
		log.Fatal(err)
	}

	in, err := splash.OpenParallel(comm.Self(), base, splash.ModeRead, splash.Options{})
	if err != nil {
		log.Fatal(err)
	}
	corner := splash.Box{Offset: domain.XYZ(6, 6, 0), Size: domain.XYZ(2, 2, 1)}
	found, err := splash.ReadParticles[particle](in, 100, "particles/e", corner)
	fmt.Println(found, errors.Join(err, in.Close()))
	// Output: [{3 0.5}] <nil>
}

// A box is gathered from the files that four ranks wrote with libSplash's serial collector.
func ExampleReadDomain() {
	in, err := splash.OpenSerial("testdata/serial", splash.ModeReadMerged, splash.Options{})
	if err != nil {
		log.Fatal(err)
	}
	answer, err := splash.ReadDomain[int32](in, 2, "rho", splash.Box{Offset: domain.XYZ(102, 201, 0), Size: domain.XYZ(3, 2, 1)})
	if err = errors.Join(err, in.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.Class, answer.Parts[0].Data)
	// Output: Grid [102 103 104 202 203 204]
}
