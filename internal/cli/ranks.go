package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
)

// mostRanks bounds --ranks, each of which holds all of the file's metadata.
const mostRanks = 1024

// runRanks runs rank on that many goroutines, or under a launcher as this process's rank, and then ends the process.
func runRanks(cmd *cobra.Command, ranks int, rank func(*comm.Comm) error) error {
	switch {
	case ranks < 1 || ranks > mostRanks:
		return usagef("--ranks %d is not between 1 and %d", ranks, mostRanks)
	case mpi.Launched():
		mpi.Main(ranks, rank)
	case ranks == 1:
		return rank(comm.Self())
	}
	// Ctrl-C reaches the ranks through the copy, so that they end together and clean up.
	var first error // which says the same as the job's error, without naming a rank
	err := comm.Run(context.WithoutCancel(cmd.Context()), ranks, func(c *comm.Comm) error {
		err := rank(c)
		if c.Rank() == 0 {
			first = err
		}
		return err
	})
	return cmp.Or(first, err)
}
