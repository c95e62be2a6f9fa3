package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/h5/h5"
	"github.com/h5/h5/comm"
	"github.com/h5/h5/comm/mpi"
)

const (
	benchMostBytes      = 16 << 30 // that the ranks of one process hold
	benchMostGoroutines = 1024
	benchLine           = "%5v  %-7s  %-13s  %8s  %10s  %8s  %11s\n"
)

// benchSettings are the arguments of h5 bench.
type benchSettings struct {
	dir         string
	ranks       []int
	bytes       int // for each rank
	repeat      int
	aggregators int
	mpiIO       bool
}

func benchCommand() *cobra.Command {
	var s benchSettings
	var size string
	cmd := &cobra.Command{
		Use:   "bench [DIR]",
		Short: "Measure a file system by rank count and strategy",
		Long: `Measure how fast ranks write and read one shared file in DIR, by default the current folder.

Ranks are goroutines, or the job's processes under mpirun or srun. Each moves its own
rows of 1 KiB: as one run of the file (slabs), or interleaved with the others' (pencils).
The files are removed at the end, and on Ctrl-C.`,
		Example: `  h5 bench /scratch
  mpirun -n 64 h5 bench --size 1GiB --ranks 16,64 /lustre/run`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			s.dir = append(args, ".")[0]
			if err := s.validate(size); err != nil {
				return err
			}
			run := func(c *comm.Comm) error { return s.run(cmd.Context(), c, cmd.OutOrStdout()) }
			if mpi.Launched() {
				mpi.Main(1, run) // does not return
			}
			return comm.Run(cmd.Context(), slices.Max(s.ranks), run)
		},
	}
	flags := cmd.Flags()
	flags.IntSliceVar(&s.ranks, "ranks", nil, "rank counts to try (default 1, 2, 4, ... up to the job's ranks, or the cores but at most 8)")
	flags.StringVar(&size, "size", "128MiB", "data for each rank")
	flags.IntVar(&s.repeat, "repeat", 3, "runs of each measurement, of which the best counts")
	flags.IntVar(&s.aggregators, "aggregators", 0, "ranks that do the I/O in two-phase (default one in four)")
	flags.BoolVar(&s.mpiIO, "mpi-io", false, "use MPI-IO as the storage, under mpirun or srun")
	return cmd
}

func (s *benchSettings) validate(size string) error {
	together := 1 // ranks in this process
	if !mpi.Launched() {
		if s.ranks == nil {
			s.ranks = doublingUpTo(min(max(runtime.GOMAXPROCS(0), 2), 8))
		}
		together = slices.Max(s.ranks)
	}
	bytes, err := humanize.ParseBytes(size)
	switch {
	case s.ranks != nil && slices.Min(s.ranks) < 1:
		return usagef("--ranks must be positive")
	case together > benchMostGoroutines:
		return usagef("more than %d ranks need mpirun or srun", benchMostGoroutines)
	case err != nil || bytes < benchRowBytes || bytes > benchMostBytes/uint64(together):
		return usagef("--size must be from 1 KiB to %s, such as 64MiB, not %q", byteSize(benchMostBytes/together), size)
	case s.repeat < 1 || s.aggregators < 0:
		return usagef("--repeat and --aggregators must be positive")
	case s.mpiIO && !mpi.Launched():
		return usagef("--mpi-io needs mpirun or srun")
	}
	s.bytes = int(bytes) / benchRowBytes * benchRowBytes
	return nil
}

// doublingUpTo returns 1, 2, 4, ... and last.
func doublingUpTo(last int) (counts []int) {
	for n := 1; n < last; n *= 2 {
		counts = append(counts, n)
	}
	return append(counts, last)
}

// run is one rank's part of the whole command. Rank 0 prints.
func (s benchSettings) run(ctx context.Context, world *comm.Comm, out io.Writer) (err error) {
	if s.ranks == nil {
		s.ranks = doublingUpTo(world.Size())
	}
	if most := slices.Max(s.ranks); most > world.Size() {
		return fmt.Errorf("--ranks asks for %d, but the job has %d", most, world.Size())
	}
	var scratch string
	if world.Rank() != 0 {
		out = io.Discard
	} else if scratch, err = os.MkdirTemp(s.dir, "h5-bench-"); err != nil {
		return fmt.Errorf("make a folder in %s: %w", s.dir, errors.Unwrap(err))
	} else {
		// Also at once on Ctrl-C, because a launcher soon kills its ranks.
		defer context.AfterFunc(ctx, func() { _ = os.RemoveAll(scratch) })()
		defer func() {
			if removeErr := os.RemoveAll(scratch); ctx.Err() != nil {
				err = errors.Join(errors.New("interrupted"), removeErr)
			} else {
				err = errors.Join(err, removeErr)
			}
		}()
	}
	shared, err := comm.BcastSlice(world, []byte(scratch), 0)
	if err != nil {
		return err
	}
	printf(out, "MiB/s in %s, from open to close, with %s for each rank; best of %d\n\n", escape(s.dir), byteSize(s.bytes), s.repeat)
	printf(out, benchLine, "ranks", "pattern", "strategy", "write", "write+sync", "read", "cached read")
	for _, n := range s.ranks {
		team, err := world.Split(min(world.Rank()/n, 1), world.Rank())
		if err != nil {
			return err
		}
		if world.Rank() < n {
			if err := s.runTeam(ctx, team, string(shared), out); err != nil {
				return err
			}
		}
		if err := errors.Join(team.Free(), world.Barrier()); err != nil {
			return err
		}
	}
	return nil
}

// runTeam prints a line for each pattern and strategy. For one rank they are all the same.
func (s benchSettings) runTeam(ctx context.Context, team *comm.Comm, scratch string, out io.Writer) error {
	aggregators := min(s.aggregators, team.Size())
	if aggregators == 0 {
		aggregators = (team.Size() + 3) / 4
	}
	strategies := []struct {
		name   string
		option h5.TransferOption
	}{{name: "independent"}, {"direct", h5.Direct()}, {fmt.Sprint("two-phase/", aggregators), h5.TwoPhase(aggregators)}}
	patterns := []string{"slabs", "pencils"} // by the axis that the ranks divide
	if team.Size() == 1 {
		strategies, patterns = strategies[:1], patterns[:1]
	}
	t := newBenchTrial(team, scratch, s)
	for axis, pattern := range patterns {
		for _, strategy := range strategies {
			cells := []any{team.Size(), pattern, strategy.name}
			rates, err := t.measure(ctx, axis, strategy.option)
			if err != nil {
				return err
			}
			for _, rate := range rates {
				cells = append(cells, formatRate(rate))
			}
			if _, err := fmt.Fprintf(out, benchLine, cells...); err != nil {
				return err
			}
		}
	}
	return nil
}

func formatRate(rate float64) string {
	switch {
	case rate == 0:
		return "-"
	case rate < 10:
		return fmt.Sprintf("%.2g", rate)
	}
	return fmt.Sprintf("%.0f", rate)
}
