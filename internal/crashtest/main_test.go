package crashtest

import (
	"flag"
	"fmt"
	"log"
	"os"
	"testing"

	"github.com/h5/h5"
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

// failure carries an error out of code that then need not check every call.
type failure struct{ error }

func try(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	try(err)
	return v
}

func assert(ok bool, format string, args ...any) {
	if !ok {
		try(fmt.Errorf(format, args...))
	}
}

// caught returns the error with which try, must or assert ended body.
func caught(body func()) (err error) {
	defer func() {
		if r := recover(); r != nil {
			failed, ok := r.(failure)
			if !ok {
				panic(r)
			}
			err = failed.error
		}
	}()
	body()
	return nil
}

// release lets go of a file whose outcome is of no interest, or that is closed already.
func release(f *h5.File) { _ = f.Abort() }
