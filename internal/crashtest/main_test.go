package crashtest

import (
	"flag"
	"log"
	"os"
	"testing"

	"github.com/h5/h5/internal/mpitest"
)

var scale = flag.Int("scale", 1, "multiplies the number of histories, power cuts and kills")

// children are what a test can start this program for, without MPI, by the first argument.
var children = map[string]func(args []string) error{}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && children[os.Args[1]] != nil {
		if err := children[os.Args[1]](os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	mpitest.Main(m)
}

// scaled returns how often to do what an ordinary run does n times.
func scaled(n int) int {
	if testing.Short() {
		return (n + 3) / 4
	}
	return n * *scale
}
