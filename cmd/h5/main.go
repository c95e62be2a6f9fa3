// H5 lists, prints, exports, compares, checks, repacks and views HDF5 files.
//
// Run "h5 help" for its commands.
package main

import (
	"os"

	"github.com/h5/h5/internal/cli"
)

func main() { os.Exit(cli.Main()) }
